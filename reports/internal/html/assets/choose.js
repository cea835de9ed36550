
// Choosing ranks. A scope is a set of ranks: one rank, a tree node, a stage or
// those of a finding. Go has written every panel of class "scoped" for every
// scope, packed in blocks, and choosing one swaps those panels' contents. The
// address holds the choice, as in "#operators/rank-3", so Back and links work.

/**
 * @typedef {{id: string, label: string, about: string, ranks: number[]}} Scope
 * @typedef {{scopes: Scope[], perBlock: number, blocks: string[]}} Scopes
 */

/** @type {Scopes} */
const packed = JSON.parse(document.getElementById("scopes")?.textContent ?? '{"scopes":[]}');
const scopedPanels = all(".panel.scoped");
const wholeJob = scopedPanels.map((panel) => panel.innerHTML);
/** @type {Scope|undefined} */
let chosen;
let latestRequest = 0;

/** @param {number} index of a scope @returns {Promise<string[]>} the HTML of each scoped panel */
async function unpack(index) {
  const block = await unzip(packed.blocks[Math.floor(index / packed.perBlock)]);
  return block.split("\f").map((panel) => panel.split("\v")[index % packed.perBlock]);
}

/** @param {string} base64 @returns {Promise<string>} */
function unzip(base64) {
  const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

/** Unpacks what Go deferred in an element that has come into view. @param {HTMLElement} within */
async function reveal(within) {
  const holder = within.querySelector(":scope > [data-packed]");
  if (!holder) return;
  const data = holder.dataset.packed;
  delete holder.dataset.packed;
  holder.innerHTML = await unzip(data);
  showTables(chosenRanks());
  showNewCharts(chosenRanks());
}

/** @returns {?Set<number>} */
const chosenRanks = () => (chosen ? new Set(chosen.ranks) : null);

/** @returns {{section: string, id: string}} */
function address() {
  const [section = "", id = ""] = location.hash.slice(1).split("/");
  return { section, id };
}

/** Shows a scope, keeping still the panel that is at the top of the window. @param {string} id */
async function showScope(id) {
  const index = packed.scopes.findIndex((scope) => scope.id === id), request = ++latestRequest;
  if (packed.scopes[index] === chosen) return;
  const contents = index < 0 ? wholeJob : await unpack(index);
  if (request !== latestRequest) return;
  chosen = packed.scopes[index];
  const focused = document.activeElement.closest("main .panel");
  const anchor = [focused, ...all("main .panel")].find((panel) => panel?.getBoundingClientRect().bottom > 120 && panel.getBoundingClientRect().top < innerHeight);
  const before = anchor?.getBoundingClientRect().top;
  scopedPanels.forEach((panel, i) => {
    const open = all("details", panel).map((details) => details.open), query = panel.querySelector("input[type=search]")?.value;
    panel.innerHTML = contents[i];
    all("details", panel).forEach((details, n) => (details.open = open[n] ?? false));
    if (query) all("input[type=search]", panel).forEach((input) => (input.value = query));
  });
  showChoice();
  if (focused && !focused.contains(document.activeElement)) focused.querySelector("[tabindex]")?.focus({ preventScroll: true });
  if (anchor && scrollY > 0) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function showChoice() {
  const ranks = chosenRanks(), banner = document.querySelector(".chosen");
  root.classList.toggle("narrowed", Boolean(chosen));
  if (banner) {
    banner.hidden = !chosen;
    banner.querySelector("b").textContent = chosen?.label ?? "";
    banner.querySelector("span").textContent = chosen?.about ?? "";
    document.getElementById("scope").value = chosen?.id ?? "all";
    root.style.setProperty("--bar-height", `${banner.parentElement.offsetHeight}px`);
  }
  for (const link of all(".tree [aria-current]")) link.ariaCurrent = null;
  for (const link of chosen ? all(`.tree [data-choose="${chosen.id}"]`) : []) {
    link.ariaCurrent = "true";
    const row = link.closest(".row"), tree = link.closest(".tree");
    for (let node = (row.matches("summary") ? row.parentElement : row).parentElement; node !== tree; node = node.parentElement) node.open = true;
    const offset = row.getBoundingClientRect().top - tree.getBoundingClientRect().top;
    if (offset < 40 || offset > tree.clientHeight - 30) tree.scrollTop += offset - tree.clientHeight / 2;
  }
  showTables(ranks);
  showCharts(ranks);
  root.dataset.showing = chosen?.id ?? "all";
}

/** @param {string} section */
function goTo(section) {
  const target = document.getElementById(section);
  target?.scrollIntoView();
  target?.focus({ preventScroll: true });
}

/** @param {string} id of a scope, or "all" @param {string} [section] to go to, if any */
async function choose(id, section) {
  const hash = `#${section ?? ""}${id === "all" ? "" : `/${id}`}`;
  try {
    if (hash !== location.hash) history.pushState(null, "", hash);
  } catch {
    // A sandboxed frame has no address to keep the choice in.
  }
  await showScope(id);
  if (section) goTo(section);
}

function setUpChoosing() {
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const [section, id] = link.hash.slice(1).split("/");
    choose(link.dataset.choose ?? id ?? chosen?.id ?? "all", section || undefined);
  });
  document.addEventListener("rankbook-choose", ({ detail }) => choose(detail === chosen?.id ? "all" : detail));
  document.getElementById("scope")?.addEventListener("change", ({ target }) => choose(target.value));
  document.addEventListener("toggle", ({ target }) => target.open && reveal(target), true);
  const follow = () => showScope(address().id).then(() => goTo(address().section));
  addEventListener("popstate", follow);
  showChoice();
  if (location.hash) follow();
}

setUpTheme();
setUpHelp();
setUpMenu();
setUpPrinting();
setUpChartChoices();
setUpChoosing();
