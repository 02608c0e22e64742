// A tree is a flat table in depth-first order, since browsers limit how deeply elements may nest.
const ROWS_AT_FIRST = 40;
const CHANGES_AT_FIRST = 60;

for (const tree of document.querySelectorAll(".tree")) {
  const search = tree.querySelector("input");
  const above = [];
  const nodes = [...tree.querySelectorAll("tbody tr")].map((row) => {
    const depth = Number(row.dataset.depth);
    const name = row.cells[0].firstChild.textContent.toLowerCase();
    return (above[depth] = { row, depth, name, parent: above[depth - 1], button: row.querySelector("button") });
  });

  const changed = nodes.filter((node) => node.row.querySelector("mark")).slice(0, CHANGES_AT_FIRST);

  const draw = () => {
    for (const node of nodes) {
      const { parent } = node;
      node.isShown = !parent || (parent.isShown && (parent.isOpen || node.leadsToMatch));
      node.row.hidden = !node.isShown;
      node.row.classList.toggle("found", node.isMatch);
      node.button?.setAttribute("aria-expanded", node.isOpen);
    }
  };

  const openWhere = (isOpen) => {
    for (const node of nodes) node.isOpen = isOpen(node);
    draw();
  };

  const firstLevels = () => {
    const depths = nodes.map((node) => node.depth).sort((a, b) => a - b);
    return Math.max(1, (depths[ROWS_AT_FIRST] ?? Infinity) - 1);
  };

  const find = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const node of nodes) node.leadsToMatch = node.isMatch = wanted !== "" && node.name.includes(wanted);
    if (!wanted) for (const node of changed) node.leadsToMatch = true;
    for (const node of nodes.toReversed()) if (node.leadsToMatch && node.parent) node.parent.leadsToMatch = true;
    tree.querySelector("output").value = wanted && `${nodes.filter((node) => node.isMatch).length} found`;
    const levels = wanted ? 0 : firstLevels();
    openWhere((node) => node.depth < levels);
  };

  for (const node of nodes) {
    node.button?.addEventListener("click", () => {
      node.isOpen = !node.isOpen;
      for (const own of nodes) if (own.parent === node) own.leadsToMatch = false;
      draw();
    });
  }
  for (const button of tree.querySelectorAll("[data-open]")) {
    button.addEventListener("click", () => {
      for (const node of nodes) node.leadsToMatch = false;
      openWhere((node) => button.dataset.open === "true" || !node.parent);
    });
  }
  search.addEventListener("input", find);
  find();
}
