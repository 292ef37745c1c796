// A grouping of the cells is a tree, flat for all but the clusters. Its `nodes` are listed from the top down, each with
// its `depth` and its `leaves`; the cells' `codes` are leaves, from 1. The map shows the nodes at which it is closed.

const nameOf = ({ id, name }) => (name ? `${id} ${name}` : id);

/** Return the nodes that no closed node hides. */
function unfolded({ nodes }) {
  let closedAt = Infinity;
  return nodes.filter(({ depth, open }) => {
    if (depth > closedAt) return false;
    closedAt = open ? Infinity : depth;
    return true;
  });
}

/** Note the closed nodes as the grouping's `groups`, and in `ends` the one in which each leaf lies. */
function cut(grouping) {
  Object.assign(grouping, { groups: unfolded(grouping).filter(({ open }) => !open), ends: [] });
  for (const node of grouping.groups) for (const leaf of node.leaves) grouping.ends[leaf] = node;
}

function groupPainting({ groups, ends, codes }) {
  const places = [0, ...Array.from(ends, (node) => groups.indexOf(node) + 1)];
  const colours = groups.map(({ colour }) => groupColour(colour));
  const legend = groups.toSorted((a, b) => a.colour - b.colour).map((node) => [groupColour(node.colour), nameOf(node)]);
  return {
    groups, codes: new Uint16Array(codes).map((code) => places[code]), colours: [COLOURS.none, ...colours],
    key: html("div", { class: "groups-key on-paper" }, key(legend)),
  };
}

function cellsOf({ codes }, nodes) {
  const wanted = [];
  for (const node of nodes) for (const leaf of node.leaves) wanted[leaf + 1] = 1;
  return new Uint8Array(codes.length).map((_, cell) => wanted[codes[cell]] ?? 0);
}

/** The list of a grouping's nodes, to pick and to open. */
function treeList(grouping, chosen, { onPick, onFold }) {
  const deep = grouping.nodes.some(({ depth }) => depth);
  return unfolded(grouping).map((node) =>
    html("li", { style: `--depth: ${node.depth}`, class: node.open ? "opened" : null, "data-node": node.id },
      deep && button("", () => onFold(node),
        { class: "fold", "aria-expanded": Boolean(node.open), "aria-label": `Parts of ${node.id}`, disabled: node.leaves.length > 1 ? null : "" }),
      html("button", { class: "pick", "aria-pressed": chosen.has(node), onclick: (event) => onPick(node, event.ctrlKey || event.metaKey || event.shiftKey) },
        !node.open && swatch(groupColour(node.colour)), html("b", { title: nameOf(node) }, nameOf(node)),
        html("small", {}, node.doublets ? doubletFlag() : !node.open && node.markers.join(", ")),
        html("span", { class: "number" }, number(node.size)))));
}

/** Why a node has its name and its place, from pairs of a title and either text or genes. The name can be edited. */
function evidenceOf(node, genes, { onGene, onRename }) {
  const oninput = ({ target }) => onRename(node, target.value.trim());
  const pairs = node.evidence.filter(([, value]) => value.length);
  return [
    html("div", { class: "controls" }, html("label", { for: "name" }, `Name of ${node.id}`),
      html("input", { type: "text", id: "name", value: node.name, oninput })),
    html("dl", { class: "evidence" }, pairs.map(([title, value]) =>
      [html("dt", {}, title), html("dd", {}, Array.isArray(value) ? geneLinks(genes, value, onGene) : value)])),
  ];
}

const warnOfLoss = (event) => event.preventDefault();

/** An offer to save the names that were edited, if any were, as the table that `eqcell rename` reads. */
function editedNames({ nodes }) {
  const edited = nodes.filter((node) => node.edited);
  const save = () => {
    downloadTable("names", [["cluster", "name"], ...edited.map(({ id, name }) => [id, name])]);
    removeEventListener("beforeunload", warnOfLoss);
  };
  return edited.length > 0 && html("p", { class: "note on-screen" }, link("Save names", save),
    ` (${edited.length} edited), then run `, html("code", {}, "eqcell rename results names.csv"), " to put them in every table and figure.");
}
