// The form. It walks the tree exactly as `predict` does, with times in UTC microseconds.
for (const trial of all(".trial")) {
  const nodes = dataOf(trial);
  const form = trial.querySelector("form");
  const fields = new Map(all("[data-feature]", form).map((f) => [Number(f.dataset.feature), f]));

  // The field's encoded value, or null for a gap.
  const cellOf = (field) => {
    const { kind } = field.dataset;
    if (field.value === "") return null;
    if (kind === "typed") {
      const option = all("option", field.list).find(({ value }) => value === field.value);
      return Number(option?.dataset.code ?? -1);
    }
    if (kind === "long") return field.validity.valid ? BigInt(field.value) : null;
    return kind.startsWith("date") ? field.valueAsNumber * 1000 : Number(field.value);
  };

  const childOf = (node, cell) => {
    if (cell === null) return node.gap;
    if (node.levels) return node.to[node.levels.indexOf(cell)] ?? node.gap;
    const bound = typeof cell === "bigint" ? BigInt : Number;
    return node.to.at(node.cuts.findIndex((cut) => cell <= bound(cut)));
  };

  const stepWords = (field, cell, child) => {
    const [item, name] = ["li", "b"].map((tag) => document.createElement(tag));
    name.textContent = field.parentNode.firstChild.textContent;
    const chosen = field.selectedOptions?.[0].text ?? field.value;
    const isLevel = ["level", "typed"].includes(field.dataset.kind);
    const words = isLevel ? chosen : `${chosen}, which is ${child.way}`;
    item.append(name, ` is ${cell === null ? "missing" : words}`);
    return item;
  };

  const update = (isTouched) => {
    const [path, steps, blanks] = [[0], [], new Set()];
    for (const part of all("label.on-path, tr.on-path")) part.classList.remove("on-path");
    let node = nodes[0];
    while ("asks" in node) {
      const field = fields.get(node.asks);
      const cell = cellOf(field);
      if (cell === null) blanks.add(field);
      path.push(childOf(node, cell));
      node = nodes[path.at(-1)];
      steps.push(stepWords(field, cell, node));
      field.parentNode.classList.add("on-path");
    }
    const beyond = `This row goes on into a branch of ${node.folded} leaves, too many for this page. Use EXPLAIN_COMMAND.`;
    trial.querySelector("ol").replaceChildren(...steps);
    trial.dataset.leaf = path.at(-1);
    show(trial, "prediction", node.says ?? "not on this page");
    show(trial, "evidence", node.folded ? beyond : `In training: ${node.why}.`);
    trial.querySelector(".blanks").hidden = !blanks.size;
    picture.mark(isTouched ? path : []);
    if (isTouched) document.querySelector(`tr[data-leaf="${path.at(-1)}"]`)?.classList.add("on-path");
  };

  form.addEventListener("input", () => update(true));
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
  update(false);
}
