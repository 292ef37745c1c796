// The comparison section: one group's genes, their volcano plot, and one gene sample by sample.

const [PLAIN, HIT, AMBIENT, NO_TEST] = range(4);
const NAMED_HITS = 12;

/** One comparison's genes as the columns of a table. */
function contrastColumns({ genes, foldZero, steps }, { genes: places, folds, logFdrs, verdicts }) {
  const fold = Array.from(folds, (value) => (value - foldZero) / steps);
  return {
    ...Object.fromEntries(Object.entries(genes).map(([name, values]) => [name, Array.from(places, (place) => values[place])])),
    fold,
    fdr: Array.from(logFdrs, (value, row) => (verdicts[row] === NO_TEST ? null : +(10 ** (-value / steps)).toPrecision(3))),
    verdict: Array.from(verdicts, (verdict, row) => ["", fold[row] > 0 ? "up" : "down", "ambient RNA", ""][verdict]),
  };
}

function volcano({ symbol, fold, fdr, verdict }, threshold, picked, onPick) {
  const heights = fdr.map((value) => -Math.log10(value));
  const reach = 1.15 * Math.max(highest(fold.map(Math.abs)), 1);
  const colours = { up: COLOURS.up, down: COLOURS.down };
  const marks = (x, y) => {
    const [covered, labels, cutoff] = [new Set(), [], y(-Math.log10(threshold))];
    const at = (row) => [x(fold[row]), y(heights[row])];
    // Of the dots of one colour that would cover each other, the first stands for all.
    const seen = range(fold.length).filter((row) => covered.size < covered.add(`${at(row).map((pixel) => pixel >> 1)}${verdict[row]}`).size);
    const named = [picked, ...seen.filter((row) => colours[verdict[row]]).slice(0, NAMED_HITS)].filter((row) => {
      const [left, top] = at(row);
      return labels.every((other) => Math.abs(other[0] - left) > 48 || Math.abs(other[1] - top) > 12) && labels.push([left, top]);
    });
    return [
      svg("line", { class: "axis", x1: x(-reach), x2: x(reach), y1: cutoff, y2: cutoff, "stroke-dasharray": "3 3" }),
      svg("g", { onclick: ({ target }) => onPick(+target.dataset.row) },
        seen.toReversed().map((row) => dot(...at(row), colours[verdict[row]] ?? COLOURS.off, colours[verdict[row]] && symbol[row], { r: 2.2, "data-row": row }))),
      dot(...at(picked), "none", null, { r: 5, stroke: COLOURS.ink, "stroke-width": 1.5 }),
      named.map((row) => svg("text", { x: at(row)[0], y: at(row)[1] - 7, "text-anchor": "middle" }, symbol[row])),
    ];
  };
  return [
    chart({ label: "log₂ fold change", low: -reach, high: reach }, { label: "−log₁₀ FDR", high: Math.max(highest(heights), 2) }, marks),
    key([[COLOURS.up, "Up"], [COLOURS.down, "Down"], [COLOURS.off, `Not called (dashed: ${+(100 * threshold).toFixed(1)}% FDR)`]]),
  ];
}

/** A gene's counts per million in each sample. Lines join paired samples. */
function sampleChart({ conditions, colour, samples: { sample: names, cells, size, treated, pair }, counts }, row) {
  const values = names.map((_, i) => (1e6 * counts[row * names.length + i]) / size[i]);
  const marks = (x, y) => {
    const spread = (i) => 0.4 * (((0.618 * (pair[i] == null ? i : pair.indexOf(pair[i]))) % 1) - 0.5);
    const at = (i) => [x(treated[i] + spread(i)), y(values[i])];
    return [
      pair.map((name, i) => name != null && pair.indexOf(name) < i && polyline([at(pair.indexOf(name)), at(i)], COLOURS.none, { "stroke-width": 1 })),
      names.map((name, i) => dot(...at(i), groupColour(treated[i] * colour), `${name}: ${number(values[i])}, in ${counted(cells[i], "cell")}`, { r: 4.5 })),
    ];
  };
  return [
    chart(namedAxis(conditions), { label: "Counts per million", high: highest(values) }, marks),
    html("p", { class: "key" }, "Each dot is a sample.", pair[0] != null && " Lines join pairs."),
  ];
}

function comparisonSection(container, { comparison, genes }, toMap) {
  const holder = html("div");
  const detail = html("div", { class: "card detail", id: "difference" });

  function showContrast(contrast) {
    const columns = contrastColumns(comparison, contrast);
    const tested = contrast.verdicts[0] !== NO_TEST;
    const showGene = (row) => show(detail,
      html("div", { class: "heading" }, html("h3", { "aria-live": "polite" }, columns.symbol[row]), toMap(genes?.find(columns.gene[row]))),
      contrast.verdicts[row] === AMBIENT && note("Ambient RNA can explain this difference, so it is not called."),
      tested && figure(contrast.title, volcano(columns, comparison.fdr, row, table.pick)),
      (row + 1) * contrast.samples.sample.length <= contrast.counts.length
        ? figure(`${columns.symbol[row]} in ${contrast.group}`, sampleChart(contrast, row))
        : note("To stay small, this page holds the samples' values of the leading genes only. All are in compared_counts.h5ad."));
    const fields = [
      { name: "symbol", title: "Gene" },
      { name: "fold", title: "log₂ fold change", format: (fold) => fold.toFixed(2), help: "Against the control." },
      { name: "fdr", title: "FDR", format: probability, help: "False discovery rate, over all groups." },
      { name: "verdict", title: "Change" },
    ];
    const rowsThatGo = (way) => range(columns.fold.length).filter((row) => columns.verdict[row] === way);
    const views = [{ title: "All genes" }, ...(tested ? ["up", "down"] : []).map((way) => ({ title: capital(way), rows: rowsThatGo(way) }))];
    const partial = contrast.tested > columns.fold.length;
    const whyAbsent = (name) => genes?.find(name) >= 0
      && `${name} ${partial ? "is not among the best genes tested" : "was too rarely detected to be tested"} in ${contrast.group}.`;
    const table = dataTable({
      name: "differential_expression_shown", columns, fields, views, detail, onPick: showGene, named: geneFinder(columns), whyAbsent,
      pageSize: 18, searchLabel: "Search tested genes",
    });
    show(holder, table.element, partial
      && note(`These are the best of the ${number(contrast.tested)} genes tested; differential_expression.csv has them all.`));
    table.pick(0, true);
  }

  show(container,
    html("div", { class: "card" }, html("div", { class: "controls" }, menu("Group and condition", comparison.contrasts, showContrast)), holder),
    detail);
  showContrast(comparison.contrasts[0]);
}
