// The threshold slider. Its table has the counts at each step, and last the model's own.
for (const slider of all(".slider")) {
  const [tables, notes, OWN] = [dataOf(slider), all("[data-when]", slider), -1];
  const [choice, range, reset, output] = ["select", "input", "button", "output"].map((tag) =>
    slider.querySelector(tag),
  );
  const count = (rows) => rows.toLocaleString("en-US", { maximumFractionDigits: 1 });
  const percent = (share) => (isNaN(share) ? "–" : `${(100 * share).toFixed(1)}%`);

  const marker = (title) => {
    const figure = slider.parentNode.querySelector(`[data-chart="${title}"]`);
    const plot = figure.querySelector(".plot");
    const [left, right, bottom, top] = plot.dataset.frame.split(" ").map(Number);
    const dot = svgElement("circle", { r: 5, fill: "#fff", stroke: "#1f2933", "stroke-width": 2 });
    const key = svgElement("svg", { class: "key", viewBox: "-12 -6 24 12", "aria-hidden": true });
    const entry = document.createElement("span");
    key.append(dot.cloneNode());
    entry.append(key, "");
    figure.querySelector(".legend").append(entry);
    plot.append(dot);
    return (x, y, name) => {
      entry.lastChild.textContent = name;
      dot.style.display = isNaN(y) ? "none" : "";
      dot.setAttribute("cx", left + x * (right - left));
      dot.setAttribute("cy", bottom + ((y || 0) / figure.dataset.top) * (top - bottom));
    };
  };
  const [onRoc, onPrecision] = ["ROC curve", "Precision and recall"].map(marker);

  const update = (step) => {
    const { thresholds, own, caught, alarms, positives, negatives } = tables[choice.selectedIndex];
    const [tp, fp, isMoved] = [caught.at(step), alarms.at(step), step !== OWN];
    const counts = { tp, fp, fn: positives - tp, tn: negatives - fp };
    const ratios = {
      flagged: [tp + fp, positives + negatives],
      recall: [tp, positives],
      precision: [tp, tp + fp],
      specificity: [counts.tn, negatives],
    };
    const threshold = isMoved ? thresholds[step] : own;
    show(slider, "threshold", threshold ?? output.dataset.unset);
    output.classList.toggle("figure", threshold !== null);
    range.setAttribute("aria-valuetext", output.textContent);
    reset.disabled = !isMoved;
    for (const name in counts) show(slider, name, count(counts[name]));
    for (const [name, [part, whole]] of Object.entries(ratios)) {
      show(slider, name, percent(part / whole));
      show(slider, `${name} of`, `${count(part)} of ${count(whole)}`);
    }
    for (const note of notes) note.hidden = isMoved !== (note.dataset.when === "moved");
    const name = isMoved || notes.length < 2 ? `threshold ${threshold}` : "the model's answers";
    const about = tables.length > 1 ? ` (${choice.value})` : "";
    onRoc(fp / negatives, tp / positives, name + about);
    onPrecision(tp / positives, tp / (tp + fp), name + about);
  };

  const start = () => {
    const { thresholds, step, sides, start } = tables[choice.selectedIndex];
    Object.assign(range, { min: thresholds[0], max: thresholds.at(-1), step });
    range.value = start;
    for (const name of all("[data-side]", slider)) name.textContent = sides[name.dataset.side];
    update(OWN);
  };

  range.addEventListener("input", () => update(Math.round((range.value - range.min) / range.step)));
  choice.addEventListener("change", start);
  reset.addEventListener("click", start);
  start();
  slider.hidden = false;
}
