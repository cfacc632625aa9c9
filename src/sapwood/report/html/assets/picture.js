// Zooming and folding the tree. A tree that runs to the right closes up around what is folded.
const picture = (() => {
  const [GAP, CORNER] = [7, 12];
  const [LEGIBLE, COMFORTABLE] = [0.56, 0.75];
  const frame = document.querySelector(".picture");
  const view = frame.querySelector(".view");
  const svg = view.querySelector("svg");
  // On a phone a tall tree would open on empty space, with its root far below.
  const MOST_ENDS_AT_FIRST = innerWidth < 500 && frame.matches(".screen-only") ? 10 : 32;
  const { width, height } = svg.viewBox.baseVal;

  const card = (element) => {
    const { e: x, f: y } = element.transform.baseVal[0].matrix;
    const size = (name) => Number(element.querySelector("rect")?.getAttribute(name));
    return { element, x, y, width: size("width"), height: size("height") };
  };
  const put = ({ element, x }, y) => element.setAttribute("transform", `translate(${x} ${y})`);

  const nodes = new Map();
  for (const element of all(".node", svg)) {
    const id = element.dataset.node;
    const parent = nodes.get(element.dataset.parent);
    const node = { ...card(element), id, parent, children: [], depth: parent ? parent.depth + 1 : 0 };
    if (parent) {
      node.answer = card(svg.querySelector(`[data-answer="${id}"]`));
      node.edge = svg.querySelector(`[data-edge="${id}"]`);
      parent.children.push(node);
    }
    nodes.set(id, node);
  }
  const everyNode = [...nodes.values()];
  const [root] = everyNode;
  const ends = everyNode.filter((node) => !node.children.length);
  const notes = card(all(".caption", svg).at(-1));
  const top = Math.min(...everyNode.map((node) => Math.min(node.y, node.answer?.y ?? Infinity)));
  const canFold = ends.length > 2 && ends.every((end) => end.x === ends[0].x);

  const isShown = (node) => !node.parent || (!node.parent.folded && isShown(node.parent));
  const openSplits = () => everyNode.filter((n) => n.children.length && !n.folded && isShown(n));

  // How far each subtree reaches above and below its node, and each child's offset from it.
  function measure(node) {
    node.above = node.below = Math.max(node.height, node.answer?.height ?? 0) / 2;
    const family = node.folded ? [] : node.children;
    if (!family.length) return;
    const inner = [(family.length - 1) >> 1, family.length >> 1].map((place) => family[place]);
    // Answers may be tucked in beside the question, so its neighbours must clear it.
    const clear = node.height + Math.max(...inner.map((child) => child.answer.height)) + 8;
    let reached = -GAP;
    for (const child of family) {
      measure(child);
      child.offset = reached + GAP + child.above;
      if (child === inner[1] && child !== inner[0])
        child.offset = Math.max(child.offset, inner[0].offset + clear);
      reached = child.offset + child.below;
    }
    const centre = (inner[0].offset + inner[1].offset) / 2;
    for (const child of family) child.offset -= centre;
    node.above = Math.max(node.above, centre);
    node.below = Math.max(node.below, reached - centre);
  }

  function place(node) {
    const { parent } = node;
    const y = (node.middle = parent ? parent.middle + node.offset : top + node.above);
    put(node, y - node.height / 2);
    node.more?.setAttribute("y", y + 4);
    if (!parent) return;
    put(node.answer, y - node.answer.height / 2);
    const x = parent.x + parent.width / 2;
    const radius = Math.min(CORNER, Math.abs(node.offset));
    const bend = `${y - Math.sign(node.offset) * radius}Q${x} ${y} ${x + radius} ${y}`;
    node.edge.setAttribute("d", `M${x} ${parent.middle}V${bend}H${node.x + node.width / 2}`);
  }

  function arrange() {
    measure(root);
    for (const node of everyNode) {
      const shown = isShown(node);
      for (const part of [node.element, node.edge, node.answer?.element])
        if (part) part.style.display = shown ? "" : "none";
      if (node.more) {
        node.more.style.display = shown && node.folded ? "" : "none";
        node.element.setAttribute("aria-expanded", !node.folded);
      }
      if (shown) place(node);
    }
    const bottom = top + root.above + root.below + 16;
    put(notes, bottom);
    svg.setAttribute("viewBox", `0 0 ${width} ${bottom + height - notes.y}`);
    svg.setAttribute("height", bottom + height - notes.y);
  }

  // Rearrange the tree, and scroll so that the element stays where it was on the screen.
  function arrangeAround(element) {
    const before = element.getBoundingClientRect().top;
    arrange();
    scrollBy(0, element.getBoundingClientRect().top - before);
  }

  const foldOnly = (chosen) => everyNode.forEach((node) => (node.folded = chosen.includes(node)));

  function foldLevel() {
    const open = openSplits();
    const deepest = Math.max(1, ...open.map((node) => node.depth));
    for (const node of open) node.folded = node.depth === deepest;
    return open.some((node) => node.folded);
  }

  let scale;
  const fitting = () => Math.min(1, view.clientWidth / width);
  function zoom(to) {
    const centre = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    scale = Math.min(Math.max(to, Math.min(0.2, fitting())), 3);
    Object.assign(svg.style, { maxWidth: "none", width: `${Math.floor(width * scale)}px` });
    frame.querySelector(".sideways").hidden = view.scrollWidth <= view.clientWidth;
    view.scrollLeft = centre * view.scrollWidth - view.clientWidth / 2;
  }

  const actions = {
    in: () => zoom(scale * 1.25),
    out: () => zoom(scale / 1.25),
    fit: () => zoom(fitting()),
    fold: () => (foldLevel(), arrange()),
    unfold: () => (foldOnly([]), arrange()),
  };
  for (const button of all("[data-do]", frame))
    button.addEventListener("click", actions[button.dataset.do]);
  frame.querySelector(".tools").hidden = !root.children.length;
  frame.querySelector(".folding").hidden = !canFold;

  for (const node of canFold ? openSplits() : []) {
    const toggle = () => ((node.folded = !node.folded), arrangeAround(node.element));
    node.more = svgElement("text", { x: node.x + node.width + 8, "font-size": 12, fill: "#0072b2" });
    node.more.textContent = `+ leaves ${node.element.dataset.segments}`;
    node.more.style.cursor = "pointer";
    node.more.addEventListener("click", toggle);
    svg.append(node.more);
    node.element.setAttribute("role", "button");
    node.element.setAttribute("tabindex", 0);
    node.element.addEventListener("click", toggle);
    node.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" || event.key === " ") event.preventDefault(), toggle();
    });
  }
  if (canFold) {
    const nEnds = () => openSplits().reduce((sum, node) => sum + node.children.length - 1, 1);
    while (nEnds() > MOST_ENDS_AT_FIRST && foldLevel());
    arrange();
  }
  frame.classList.toggle("wide", fitting() < 0.85);
  zoom(fitting() < LEGIBLE ? COMFORTABLE : fitting());
  view.scrollLeft = canFold ? 0 : (root.x + root.width / 2) * scale - view.clientWidth / 2;

  let foldedOnScreen = [];
  addEventListener("beforeprint", () => {
    foldedOnScreen = everyNode.filter((node) => node.folded);
    if (canFold) actions.unfold();
  });
  addEventListener("afterprint", () => canFold && (foldOnly(foldedOnScreen), arrange()));

  // Bring the marked path into view, folding the branches beside it if it is taller than the window.
  function showPath() {
    const path = everyNode.filter((node) => node.element.matches(".on-path"));
    const menu = document.querySelector("nav").offsetHeight;
    const boxOf = (node) => node.element.getBoundingClientRect();
    const extent = () => [
      Math.min(...path.map((node) => boxOf(node).top)),
      Math.max(...path.map((node) => boxOf(node).bottom)),
    ];
    const spare = ([first, last]) => innerHeight - menu - (last - first);
    if (canFold && spare(extent()) < 0) {
      foldOnly(everyNode.filter((node) => !path.includes(node) && path.includes(node.parent)));
      arrange();
    }
    // Where all of it cannot be seen, its end is.
    const [, last] = extent();
    scrollBy(0, last - innerHeight + Math.max(spare(extent()) / 2, GAP));
    const leaf = boxOf(path.at(-1));
    view.scrollLeft += leaf.left + leaf.width / 2 - innerWidth / 2;
    path.at(-1).element.scrollIntoView({ block: "nearest" });
    view.focus({ preventScroll: true });
  }
  for (const link of all('.trial a[href="#tree"]'))
    link.addEventListener("click", (event) => {
      // An untouched form has marked no path yet.
      link.closest(".trial").querySelector("form").dispatchEvent(new Event("input"));
      if (svg.querySelector(".on-path")) event.preventDefault(), showPath();
    });

  // Mark the way to a leaf, and unfold it. Nodes that are not drawn are passed over.
  function mark(path) {
    for (const part of all(".on-path", svg)) part.classList.remove("on-path");
    for (const node of path.map((id) => nodes.get(String(id))).filter(Boolean)) {
      node.folded = false;
      for (const part of [node.element, node.edge]) part?.classList.add("on-path");
    }
    if (canFold) arrangeAround(document.activeElement);
  }
  return { mark };
})();
