// What is drawn over the map: the names of groups, and the trajectory.

const MOST_LABELS = 60;
const JUDGED_CELLS = 100; // of a group; the cells come in a random order
const SURROUNDINGS = 0.03; // of the map's width
const LEAST_PURITY = 0.6;

/** Return where each group is densest, so that one of several islands is named on its largest. `codes` are from 1. */
function groupCentres(codes, count, { x: xs, y: ys }) {
  const members = range(count).map(() => []);
  codes.forEach((code, cell) => members[code - 1]?.length < JUDGED_CELLS && members[code - 1].push(cell));
  return members.map((cells) => {
    const crowding = cells.map((cell) => {
      let near = 0;
      for (const other of cells) near += 1 / (1 + ((xs[cell] - xs[other]) ** 2 + (ys[cell] - ys[other]) ** 2) / (0.1 * GRID) ** 2);
      return near;
    });
    const centre = cells[crowding.indexOf(highest(crowding))];
    return cells.length ? [xs[centre], ys[centre]] : null;
  });
}

/** Tell whether most cells around a place are of one group. Else its name there would claim the others' cells. */
function isOwn(codes, code, [x, y], { x: xs, y: ys }) {
  let own = 0, all = 0;
  for (let cell = 0, reach = SURROUNDINGS * GRID; cell < codes.length && all < JUDGED_CELLS; cell++) {
    if (Math.abs(xs[cell] - x) > reach || Math.abs(ys[cell] - y) > reach) continue;
    all++;
    own += codes[cell] === code;
  }
  return own >= LEAST_PURITY * all;
}

/** Return an overlay that names groups, largest first. A name that would collide is moved, cut to its number, or left out. */
function groupLabels({ groups, codes }, embedding) {
  const [centres, total] = [groupCentres(codes, groups.length, embedding), sum(groups.map(({ size }) => size))];
  const named = range(groups.length).sort((a, b) => groups[b].size - groups[a].size).slice(0, MOST_LABELS)
    .filter((group) => centres[group] && isOwn(codes, group + 1, centres[group], embedding));
  const isTiny = (group) => groups[group].size < Math.max(0.02 * total, 10); // a name would hide it
  return (place) => {
    const right = place(GRID, 0)[0] + place(0, 0)[0];
    const taken = named.filter(isTiny).map((group) => place(...centres[group])).map(([x, y]) => ({ x, y, reach: 4 }));
    const label = (group, text) => {
      const [[centre, middle], reach] = [place(...centres[group]), 3.7 * text.length + 2];
      const x = centre > 0 && centre < right ? Math.min(Math.max(centre, reach), right - reach) : centre;
      const y = (isTiny(group) ? [-15, 15] : [0, 15, -15]).map((shift) => middle + shift).find((y) =>
        taken.every((other) => Math.abs(other.x - x) > other.reach + reach || Math.abs(other.y - y) > 14));
      return y !== undefined && taken.push({ x, y, reach }) && svg("text", { x, y }, text);
    };
    return named.map((group) => label(group, shortened(nameOf(groups[group]), 32)) || (groups[group].name ? label(group, groups[group].id) : null));
  };
}

/** Frame and name the parts of a split map. */
function partNames({ nodes }, across, side) {
  return nodes.map((node, part) => {
    const [x, y] = [(part % across) * side, Math.floor(part / across) * side];
    return [
      svg("rect", { class: "rule", x, y, width: side, height: side, fill: "none" }),
      svg("text", { class: "part", x: x + 5, y: y + 10 }, shortened(nameOf(node), Math.floor(side / 7))),
    ];
  });
}

/** Return an overlay of the `edges` between the centres of the groups of `codes`. */
function trajectory({ edges, codes, count }, embedding) {
  const centres = groupCentres(codes, count, embedding);
  const ends = [...new Set(edges.flatMap(({ from, to }) => [from, to]))];
  const isRoot = (group) => edges.every(({ to }) => to !== group);
  return (place) => svg("g", { class: "trajectory" },
    edges.map(({ from, to, main }) => polyline([place(...centres[from]), place(...centres[to])], COLOURS.ink, { "stroke-width": main ? 2.5 : 1 })),
    ends.map((group) => dot(...place(...centres[group]), isRoot(group) ? "#fff" : COLOURS.ink, null, { r: isRoot(group) ? 6 : 3, stroke: COLOURS.ink, "stroke-width": 2 })));
}
