// One function for each kind of panel in panels.py.

const DASHES = [null, "6 3", "2 3"]; // so that a few curves differ in more than colour

function lines({ series, x: xAxis, y: yAxis }) {
  const spanned = (axis, values) => ({ low: axis.log ? lowest(values) : Math.min(lowest(values), 0), high: highest(values), ...axis });
  const curve = ({ x: xs, y: ys, faint }, place, x, y) => {
    const [colour, points] = [groupColour(place), xs.map((value, i) => [x(value), y(ys[i])])];
    if (faint) {
      const width = series.length > 4 ? 1.5 : 2.5;
      return points.slice(1).map((point, i) =>
        polyline([points[i], point], colour, { "stroke-width": width, opacity: faint[i + 1] ? 0.28 : 1 }));
    }
    const dots = points.length <= 10 ? points.map((point, i) => dot(...point, colour, number(ys[i]))) : [];
    return [polyline(points, colour, { "stroke-dasharray": DASHES[place % DASHES.length] }), dots];
  };
  return [
    chart(spanned(xAxis, series.flatMap((one) => one.x)), spanned(yAxis, series.flatMap((one) => one.y)),
      (x, y) => series.map((one, place) => curve(one, place, x, y))),
    series.length > 1 && key(series.map((one, place) => [groupColour(place), one.name])),
  ];
}

function histogram({ edges, heights, median, x: axis }) {
  const [text, inset] = axis.percent ? [percent, 0] : [number, 0.5]; // the edges of counts lie between them
  const yAxis = { label: "Cells", high: highest(heights), whole: true };
  return chart({ ...axis, low: edges[0], high: edges.at(-1) }, yAxis, (x, y) => {
    const middle = x(Math.max(median, edges[0]));
    const anchor = middle > x(edges.at(-1)) - 25 ? "end" : "middle";
    return [
      heights.map((height, i) => bar(x(edges[i]), x(edges[i + 1]), y(0), y(height), "#6aa9cf",
        `${text(edges[i] + inset)} to ${text(edges[i + 1] - inset)}: ${counted(height, "cell")}`)),
      polyline([[middle, 14], [middle, y(0)]], COLOURS.ink, { "stroke-width": 1, "stroke-dasharray": "3 3" }),
      svg("text", { x: middle, y: 10, "text-anchor": anchor }, `median ${text(median)}`),
    ];
  });
}

function bars({ names, values, total, coloured }) {
  return html("div", { class: "bars" }, names.map((name, i) => [
    html("span", {}, name),
    track(values[i] / (coloured ? highest(values) : total), groupColour(coloured ? i : 0)),
    html("span", { class: "number" }, number(values[i]), html("small", {}, ` · ${percent(values[i] / total)}`)),
  ]));
}

function findings({ items }) {
  return html("ul", { class: "findings" }, items.map(({ name, text, doubt }) =>
    html("li", { class: doubt ? "doubt" : null }, html("b", {}, name), " ", text)));
}

/** For each row, a dot for every sample, coloured by the sample's series. */
function strips({ rows, series, x: xAxis }) {
  const yAxis = { ...namedAxis(rows.toReversed()), room: 20 + 6.5 * highest(rows.map((name) => name.length)) };
  const high = highest(series.flatMap(({ values }) => values.flat()));
  const marks = (x, y) => series.map(({ samples, values }, place) => values.map((row, i) => row.map((value, sample) => {
    const middle = rows.length - 1 - i + (0.7 * (series.length / 2 - 0.5 - place)) / series.length;
    return dot(x(value), y(middle), groupColour(place), `${samples[sample]}: ${tickText(xAxis, value)}`, { opacity: 0.75 });
  })));
  return [
    chart({ ...xAxis, high }, yAxis, marks, `height: ${60 + rows.length * (10 + 9 * series.length)}px; max-width: 760px`),
    series.length > 1 && key(series.map(({ name }, place) => [groupColour(place), name])),
  ];
}

function plate({ rows, columns, range: [low, high], wells }) {
  const [pitch, margin, every] = [330 / columns, 20, columns / 12];
  const centre = (place) => margin + (place + 0.5) * pitch;
  const letters = (row) => (row > 25 ? "A" : "") + String.fromCharCode(65 + (row % 26));
  const well = (row, column, look, title) =>
    svg("circle", { cx: centre(column), cy: centre(row), r: pitch * 0.42, ...look }, title && svg("title", {}, title));
  const filled = wells.cell.map((cell, i) => {
    const [row, column, counts, reason] = [wells.row[i], wells.column[i], wells.counts[i], wells.reason[i]];
    const title = `${wells.well[i]}, ${cell}: ${counted(counts, "count")}${reason && `; dropped for ${reason}`}`;
    const colour = reason ? COLOURS.none : shade(Math.log(Math.max(counts, 1) / low) / (Math.log(high / low) || 1));
    const arm = pitch * 0.2;
    const cross = `M${centre(column) - arm} ${centre(row) - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`;
    return [
      well(row, column, { fill: colour, class: reason ? "dropped" : "kept" }, title),
      reason !== "" && svg("path", { d: cross, stroke: COLOURS.ink, "stroke-width": 1.4, "pointer-events": "none" }),
    ];
  });
  const labelled = (count) => range(count).filter((place) => place % Math.ceil(every) === 0);
  return [
    svg("svg", { class: "plate", viewBox: `0 0 350 ${margin + rows * pitch}`, role: "img", "aria-label": "Counts by well" },
      labelled(rows).map((row) => svg("text", { x: 8, y: centre(row) + 4, "text-anchor": "middle" }, letters(row))),
      labelled(columns).map((column) => svg("text", { x: centre(column), y: 13, "text-anchor": "middle" }, column + 1)),
      range(rows).map((row) => range(columns).map((column) => well(row, column, { fill: "none", class: "rule" }))),
      filled),
    rampKey(number(low), `${number(high)} counts`),
  ];
}

function stacks({ corner, rows, columns, values }) {
  const part = (cells, total, place) => {
    const [colour, title] = [groupColour(place), `${columns[place]}: ${counted(cells, "cell")}, ${percent(cells / total)}`];
    const style = `flex: ${cells} 0 0; background: ${colour}; color: ${inkOn(colour)}`;
    return cells > 0 && html("span", { style, title }, cells > 0.04 * total && columns[place].split(" ")[0]);
  };
  return [
    html("div", { class: "stacks" }, rows.map((name, row) => [
      html("span", {}, name),
      html("div", { class: "track" }, values[row].map((cells, place) => part(cells, sum(values[row]), place))),
      html("span", { class: "number" }, counted(sum(values[row]), "cell")),
    ])),
    key(columns.map((name, place) => [groupColour(place), name.includes(" ") ? name : `${corner} ${name}`])),
  ];
}

function grid(kind, { corner, rows, columns, values }, cell) {
  return html("div", { class: "scroll", tabindex: 0 }, html("table", { class: `grid ${kind}` },
    html("thead", {}, html("tr", {}, html("th", { scope: "col" }, corner),
      columns.map((name) => html("th", { scope: "col" }, html("span", {}, name))))),
    html("tbody", {}, rows.map((name, row) =>
      html("tr", {}, html("th", { scope: "row" }, name), values[row].map((value, column) => cell(value, row, column)))))));
}

function dots(data) {
  const disc = (share, fill) =>
    svg("svg", { class: "disc", viewBox: "-1 -1 2 2", role: "img", "aria-label": percent(share) }, svg("circle", { r: Math.sqrt(share), fill }));
  return [
    grid("dots", data, (share, row, column) =>
      html("td", { title: percent(share) }, disc(share, data.levels ? shade(data.levels[row][column]) : groupColour(row)))),
    html("p", { class: "key" }, data.meaning, [0.1, 0.5, 1].map((share) => html("span", {}, disc(share, COLOURS.off), percent(share)))),
    data.levels && rampKey("Mean expression: 0", "the gene's highest"),
  ];
}

function heat(data) {
  const blue = (share) => `rgb(${[245, 248, 251].map((pale, i) => Math.round(pale + share * ([0, 95, 150][i] - pale)))})`;
  const cell = (cells, row) => {
    const share = cells / (sum(data.values[row]) || 1);
    return html("td", { style: `background: ${blue(share)}; color: ${share > 0.65 ? "#fff" : "inherit"}` }, cells > 0 && number(cells));
  };
  return [grid("heat", data, cell), rampKey("0%", "100% of the row", null, blue)];
}

const FIGURES = { lines, histogram, bars, strips, plate, stacks, dots, heat };
const PANELS = { ...FIGURES, findings, table: (data) => dataTable(data).element };
