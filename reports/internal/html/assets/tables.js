
// Tables: sorting, searching, and showing only the chosen ranks' rows.

/** A table of more than WHOLE_ROWS shows only its FIRST_ROWS until it is asked for all. */
const WHOLE_ROWS = 16, FIRST_ROWS = 12;

/** @type {WeakMap<HTMLElement, Table>} */
const tables = new WeakMap();

class Table {
  /** @param {HTMLElement} host an element of class "table" */
  constructor(host) {
    this.host = host;
    this.body = host.querySelector("tbody");
    this.search = host.querySelector("input");
    this.more = host.querySelector(".more");
    this.status = host.querySelector(".status");
    this.title = host.querySelector("table").getAttribute("aria-label");
    this.headings = all("thead th", host);
    this.unsorted = [...this.body.rows];
    this.order = "";
    this.expanded = false;
    /** @type {?Set<number>} */
    this.ranks = null;
    host.querySelector("thead").addEventListener("click", (event) => this.sort(event.target.closest("th")));
    this.search?.addEventListener("input", () => {
      keep(`find.${this.title}`, this.search.value, host);
      this.update();
    });
    this.more.addEventListener("click", () => {
      this.expanded = !this.expanded;
      this.update();
      if (!this.expanded) this.more.scrollIntoView({ block: "nearest" });
    });
    host.classList.add("ready");
  }

  /** Sorts by a column, numbers largest first, and the other way when asked again. @param {?HTMLTableCellElement} heading */
  sort(heading) {
    if (!heading) return;
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : !heading.classList.contains("t");
    keep(`sort.${this.title}`, (descending ? "-" : "") + heading.textContent, this.host);
    this.restore();
  }

  /** Takes its search and its order from the address. */
  restore() {
    if (this.search) this.search.value = view.get(`find.${this.title}`) ?? "";
    const order = view.get(`sort.${this.title}`) ?? "";
    if (order !== this.order) this.arrange(this.headings.find((th) => th.textContent === order.replace(/^-/, "")), order.startsWith("-"));
    this.order = order;
    this.update();
  }

  /** Unknown cells stay last. @param {HTMLTableCellElement|undefined} heading @param {boolean} descending */
  arrange(heading, descending) {
    for (const th of this.headings) th.ariaSort = null;
    if (!heading) return this.body.append(...this.unsorted);
    const words = heading.classList.contains("t");
    heading.ariaSort = descending ? "descending" : "ascending";
    const { compare } = new Intl.Collator("en", { numeric: true });
    const keyed = this.unsorted.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, text: cell.textContent, value: words ? 0 : Number(cell.dataset.v) };
    });
    const order = (a, b) => (words ? compare(a.text, b.text) : a.value - b.value) * (descending ? -1 : 1);
    keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value) || order(a, b) || 0);
    this.body.append(...keyed.map(({ row }) => row));
  }

  /** Brings a row into view, and marks it. @param {HTMLTableRowElement} row */
  pick(row) {
    if (row.hidden) {
      keep(`find.${this.title}`, "", this.host);
      this.expanded = true;
      this.restore();
    }
    for (const other of this.unsorted) other.ariaCurrent = other === row ? "true" : null;
    row.scrollIntoView({ block: "center" });
    row.querySelector(".locate")?.focus({ preventScroll: true });
  }

  /** @param {HTMLTableRowElement} row @returns {string} what a search looks through: the row, and its names in full */
  static words(row) {
    return [row.textContent, ...all("[data-full]", row).map((name) => name.dataset.full)].join(" ").toLowerCase();
  }

  update() {
    const wanted = (this.search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean), rows = [...this.body.rows];
    const matches = rows.filter((row) => {
      if (this.ranks && "rank" in row.dataset && !this.ranks.has(Number(row.dataset.rank))) return false;
      const words = wanted.length ? Table.words(row) : "";
      return wanted.every((word) => words.includes(word));
    });
    const long = matches.length > WHOLE_ROWS, count = matches.length.toLocaleString("en-US");
    const shown = new Set(long && !this.expanded ? matches.slice(0, FIRST_ROWS) : matches);
    for (const row of rows) row.hidden = !shown.has(row);
    this.more.hidden = !long;
    this.more.textContent = this.expanded ? "Show fewer" : `Show all ${count} rows`;
    if (!matches.length) this.status.textContent = wanted.length ? "No row matches." : "No row is about the chosen ranks.";
    else this.status.textContent = shown.size < matches.length ? `The first ${shown.size} of ${count} rows.` : "";
  }
}

/** @param {?Set<number>} ranks those whose rows to show, or null for all */
function showTables(ranks) {
  for (const host of all(".table:has(tbody)")) {
    if (!tables.has(host)) tables.set(host, new Table(host));
    tables.get(host).ranks = ranks;
    tables.get(host).restore();
  }
}
