// A table to search, sort, page through and download.

const PRINTED_ROWS = 200;

/** One field of a CSV. As in the results' own tables, an apostrophe keeps a spreadsheet from running text. */
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadTable(name, lines) {
  const text = lines.map((fields) => `${fields.map(csvField).join(",")}\n`).join("");
  download(`${name}.csv`, new Blob(["\ufeff", text], { type: "text/csv" }));
}

/** How to show a column about which only its name and values are known. */
function plainField(name, values) {
  const numeric = values.some((value) => typeof value === "number");
  const isShare = numeric && /(^|_)(share|rate|error|saturation|inside|outside)$/.test(name) && values.every((value) => value <= 1);
  const title = name.replaceAll("_", " ").replace(/\b(ari|auc|fdr|sd|tpm)\b/g, (word) => word.toUpperCase());
  const isScore = numeric && /(^|_)(ari|auc|stability|confidence)$/.test(name);
  const format = isShare ? percent : isScore ? (score) => (Math.round(100 * score) / 100).toFixed(2) : name === "fdr" ? probability : number;
  return { name, title: capital(title.replace("spike in", "spike-in")).replace("Log2", "log₂"), format };
}

/**
 * `fields` are the columns shown and downloaded, each with a `name`, a `title` and optionally `format`, `help` and
 * `long`; a search covers all `columns`. `views` are subsets of the rows, each with a `title` and `rows`. One with
 * `heading(row)` is a digest in groups, which gives way to all rows on searching or sorting.
 *
 * With a `detail`, rows can be picked, which calls `onPick(row)`; `named(query)` gives the row of exactly that name,
 * and `whyAbsent(query)` may say why there is none.
 */
function dataTable({ name, order, columns, fields, views = [], detail, onPick, named, whyAbsent, searchLabel = "Search", pageSize }) {
  fields ??= order.map((column) => plainField(column, columns[column]));
  const all = range(columns[fields[0].name].length);
  pageSize ??= all.length > 24 ? 10 : 24;
  const isNumeric = (column) => columns[column].some((value) => typeof value === "number");
  const texts = [...new Set([fields[0].name, ...Object.keys(columns)])].filter((column) => !isNumeric(column))
    .map((column) => columns[column].map((value) => String(value ?? "").toLowerCase()));
  const kinds = fields.map((field) => (isNumeric(field.name) ? "number" : field.long ? "long" : null));
  const collator = new Intl.Collator("en", { numeric: true });
  const state = { view: views[0], sort: null, direction: 1, page: 0, picked: null, rows: all, digest: false };

  const search = html("input", { type: "search", placeholder: searchLabel, "aria-label": searchLabel, oninput: update,
    onkeydown: (event) => event.key === "Enter" && detail && open() });
  const chooser = menu("Rows to show", views, (view) => setView(views.indexOf(view)));
  const shownRows = () => [fields.map(({ title }) => title), ...state.rows.map((row) => fields.map((field) => columns[field.name][row]))];
  const saver = button("Download CSV", () => downloadTable(name, shownRows()), { class: "control push" });
  const headers = fields.map((field, i) =>
    html("th", { scope: "col", class: kinds[i], title: field.help }, link(field.title, () => sortBy(field.name))));
  const body = html("tbody");
  const status = html("span", { role: "status" });
  const previous = button("Previous", () => turn(-1), { class: "control push" });
  const next = button("Next", () => turn(1));

  /** Rows that hold the query: the one that it names, then whole values, then those that start with it. */
  function matching(query) {
    const first = named?.(query) ?? -1;
    const tiers = [first < 0 ? [] : [first], [], []];
    for (const row of all) {
      if (row === first || !texts.some((values) => values[row].includes(query))) continue;
      const exact = texts.some((values) => values[row] === query);
      tiers[exact ? 0 : texts[0][row].startsWith(query) ? 1 : 2].push(row);
    }
    return tiers.flat();
  }

  /** Pick the row that the search names. Failing that, no earlier row may pass for the answer. */
  function open() {
    const query = search.value.trim();
    if (!query) return;
    if (named(query) >= 0) return pick(named(query));
    mark(null);
    const reason = whyAbsent?.(query) || `No gene in this table is named ${query}.`;
    show(detail, alarm(reason, state.rows.length > 0 && " The rows listed only contain those letters."));
    if (state.rows.length) bringIntoView(detail);
  }

  function compare(a, b) {
    const [x, y] = [columns[state.sort][a], columns[state.sort][b]];
    if (x == null || y == null) return (x == null) - (y == null);
    return state.direction * (typeof x === "number" ? x - y : collator.compare(x, y));
  }

  function update() {
    const query = search.value.trim().toLowerCase();
    if (views.length && (query || (state.sort && state.view.heading))) {
      chooser.selectedIndex = views.findIndex((view) => !view.rows);
      state.view = views[chooser.selectedIndex];
    }
    state.digest = Boolean(state.view?.heading);
    state.rows = query ? matching(query) : [...(state.view?.rows ?? all)];
    if (state.sort) state.rows.sort(compare);
    state.page = 0;
    fields.forEach((field, i) => {
      if (field.name === state.sort) headers[i].setAttribute("aria-sort", state.direction > 0 ? "ascending" : "descending");
      else headers[i].removeAttribute("aria-sort");
    });
    draw();
    if (detail && !state.rows.length) open();
  }

  function rowOf(row) {
    const cells = fields.map((field, i) => {
      const value = columns[field.name][row];
      const text = typeof value === "number" ? (field.format ?? number)(value) : typeof value === "boolean" ? ["no", "yes"][+value] : (value ?? "–");
      return html("td", { class: kinds[i], title: text.length > 20 ? text : null },
        onPick && i === 0 ? html("button", { class: "link" }, text) : text);
    });
    const picking = onPick && { class: "pickable", "data-row": row, "aria-current": row === state.picked, onclick: () => pick(row) };
    return html("tr", picking, cells);
  }

  function draw(printing = false) {
    const size = printing ? PRINTED_ROWS : (state.view?.pageSize ?? pageSize);
    const start = printing ? 0 : state.page * size;
    const rows = state.rows.slice(start, start + size);
    show(body, rows.map((row, i) => {
      const heading = state.digest && state.view.heading(row, rows[i - 1]);
      return [heading && html("tr", { class: "group" }, html("th", { colspan: fields.length }, heading)), rowOf(row)];
    }));
    const span = `${number(start + 1)}–${number(start + rows.length)} of ${number(state.rows.length)}`;
    status.textContent = rows.length ? span + (state.digest ? ` ${state.view.noun}` : "") : "Nothing matches.";
    previous.disabled = !start;
    next.disabled = start + size >= state.rows.length;
  }

  function turn(step) {
    state.page += step;
    draw();
  }

  function sortBy(column) {
    state.direction = state.sort === column ? -state.direction : 1;
    state.sort = column;
    update();
  }

  function setView(place) {
    chooser.selectedIndex = place;
    Object.assign(state, { view: views[place], sort: null });
    search.value = "";
    update();
  }

  function mark(row) {
    state.picked = row;
    for (const line of body.querySelectorAll(".pickable")) line.setAttribute("aria-current", +line.dataset.row === row);
  }

  function pick(row, quietly = false) {
    mark(row);
    onPick(row);
    if (!quietly) bringIntoView(detail);
  }

  update();
  const paged = all.length > pageSize || views.length > 0;
  const searchable = paged || Boolean(onPick);
  const top = html("div", { class: "controls" }, search, views.length > 1 && chooser, saver);
  const element = html("div", {},
    searchable && top,
    html("div", { class: "scroll" }, html("table", { class: "rows", onmedium: (event) => draw(event.detail === "beforeprint") },
      html("thead", {}, html("tr", {}, headers)), body)),
    html("div", { class: "controls pager" }, paged && [status, previous, next], !searchable && saver));
  return { element, pick, setView, chooser };
}

// Paper cannot be paged through, so tables are printed at length.
for (const detail of ["beforeprint", "afterprint"]) {
  addEventListener(detail, () => document.querySelectorAll(".rows").forEach((table) => table.dispatchEvent(new CustomEvent("medium", { detail }))));
}
