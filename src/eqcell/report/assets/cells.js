// The cell map section: the map, its tree or legend, and what marks the selected cells.

const SUGGESTIONS = 12;

/** A box in which to name a gene. It calls `onAsk(gene, name)`, with -1 for a name that no gene has. */
function geneBox(genes, onAsk) {
  const symbols = genes.columns.symbol.map((symbol) => symbol.toLowerCase());
  const suggestions = html("datalist", { id: "gene-names" });
  const oninput = () => {
    const query = box.value.trim().toLowerCase();
    const found = new Set([genes.find(query), ...range(symbols.length).filter((gene) => symbols[gene].startsWith(query))]);
    show(suggestions, query && [...found].filter((gene) => gene >= 0).slice(0, SUGGESTIONS)
      .map((gene) => html("option", { value: genes.columns.symbol[gene] }, genes.columns.aliases[gene])));
  };
  const onchange = () => box.value.trim() && onAsk(genes.find(box.value), box.value.trim());
  const box = html("input", { type: "search", list: "gene-names", placeholder: "or a gene", "aria-label": "Colour by gene", oninput, onchange });
  return [box, suggestions];
}

/** Fill the section, and return a function that colours the map by a gene. */
function cellsSection(container, data) {
  const { cells, genes } = data;
  const kinds = colourings(data);
  const choices = Object.values(kinds).flat();
  const splitBy = (split) => ({ title: `Split by ${split.title[0].toLowerCase()}${split.title.slice(1)}`, split });
  const splits = [{ title: "Not split" }, ...cells.groupings.filter(({ types }) => !types).map(splitBy)];
  const state = { colouring: choices[0], grouping: cells.groupings[0], chosen: new Set(), embedding: cells.embeddings[0], split: null };

  const map = new CellMap(cells, { label: "Map of the cells", onSelect: (selection) => select(selection, []) });
  const geneOption = html("option", { hidden: "" });
  const chooser = html("select", { onchange: () => colour(choices[chooser.selectedIndex] ?? state.colouring) },
    Object.entries(kinds).map(([label, list]) =>
      list.length > 0 && html("optgroup", { label }, list.map(({ title }) => html("option", {}, title)))),
    geneOption);
  const finder = genes && geneBox(genes, (gene, name) => answer(gene < 0 ? noColouring(data, name) : geneColouring(data, gene, name), name));
  const treeBox = html("input", { type: "checkbox", onchange: () => redraw() });
  const caption = html("div", { id: "map-key", role: "status" });
  const picture = html("div", { class: "figure" }, caption, map.element);
  const list = html("ul", { class: "legend" });
  const [listTitle, saver] = [html("h3"), html("div")];
  const legend = html("div", { class: "card" }, listTitle, list, saver);
  const selected = html("div", { class: "card", id: "selection", "aria-live": "polite" });
  const colourByGene = (gene) => answer(geneColouring(data, gene));

  function redraw(changes = {}) {
    const { colouring, embedding, split } = Object.assign(state, changes);
    const painting = colouring.paint();
    const traced = treeBox.checked && !split;
    const overlays = [traced && trajectory(cells.trajectory, embedding), colouring.grouping?.types && !split && groupLabels(painting, embedding)];
    picture.classList.toggle("split", Boolean(split));
    map.set({ painting, embedding, split, overlay: (place) => overlays.map((overlay) => overlay && overlay(place)) });
    show(caption, html("div", { class: "heading" }, html("h3", {}, colouring.title, html("small", {}, ` · ${embedding.title}`)), saveButtons()),
      painting.key, traced && note("The trajectory joins subclusters, from the open circle; its longest path is bold."));
  }

  function colour(colouring, typed = "") {
    geneOption.hidden = choices.includes(colouring);
    geneOption.textContent = colouring.title;
    if (geneOption.hidden) chooser.selectedIndex = choices.indexOf(colouring);
    else geneOption.selected = true;
    if (finder) finder[0].value = typed;
    if (colouring.trajectory) treeBox.checked = Boolean(cells.trajectory);
    if (colouring.grouping && colouring.grouping !== state.grouping) {
      state.grouping = colouring.grouping;
      state.chosen.clear();
      drawList();
    }
    legend.classList.toggle("unpainted", !colouring.grouping);
    redraw({ colouring });
  }

  /** Draw a gene with its key in sight, and on all cells: faded outside a selection, it would seem to mark that. */
  function answer(colouring, typed) {
    map.state.selection = null;
    colour(colouring, typed);
    caption.scrollIntoView({ block: "nearest" });
  }

  /** List the nodes anew. The keyboard keeps its place. */
  function drawList() {
    const place = [...list.querySelectorAll("button")].indexOf(document.activeElement);
    show(listTitle, state.grouping.title);
    show(saver, editedNames(cells.groupings[0]));
    show(list, treeList(state.grouping, state.chosen, { onPick: toggle, onFold: fold }));
    list.querySelectorAll("button")[place]?.focus({ preventScroll: true });
  }

  function fold(node) {
    node.open = !node.open;
    cut(state.grouping);
    drawList();
    colour(choices.find(({ grouping }) => grouping === state.grouping));
  }

  function rename(node, name) {
    Object.assign(node, { name, edited: true });
    addEventListener("beforeunload", warnOfLoss);
    drawList();
    redraw();
  }

  /** A click picks one group; with Ctrl or Shift it adds one. */
  function toggle(node, adding) {
    const others = adding ? [...state.chosen].filter((other) => other !== node) : [];
    const nodes = state.chosen.has(node) && (adding || state.chosen.size === 1) ? others : [...others, node];
    select(nodes.length ? cellsOf(state.grouping, nodes) : null, nodes);
  }

  function select(selection, nodes) {
    state.chosen = new Set(nodes);
    drawList();
    map.set({ selection });
    show(selected, !selection ? leadingMarkers(data, colourByGene) : [
      selectionHeading(data, selection, () => select(null, [])),
      nodes.length === 1 && nodes[0].evidence && evidenceOf(nodes[0], genes, { onGene: colourByGene, onRename: rename }),
      selectionMarkers(data, selection, colourByGene),
    ]);
  }

  show(container,
    html("div", { class: "card" },
      html("div", { class: "controls" }, html("label", {}, "Colour by", chooser), finder,
        splits.length > 1 && menu("Split the map", splits, ({ split }) => redraw({ split })),
        cells.embeddings.length > 1 && menu("Embedding", cells.embeddings, (embedding) => redraw({ embedding })),
        cells.trajectory && html("label", {}, treeBox, "Trajectory")),
      picture),
    html("div", { class: "stack" }, legend, selected));
  colour(choices[0]);
  select(null, []);
  return colourByGene;
}
