
// Choosing ranks. A scope is a set of ranks: one rank, a tree node, a stage or
// those of a finding. Go has written every panel of class "scoped" for every
// scope, packed in blocks, and choosing one swaps those panels' contents. The
// address holds the section, the scope and the rest of the view, as in
// "#ranks/rank-3?metric=wait", so Back, links and reloading work.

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
/** The three parts of the address. */
let place = "", wantedId = "all", view = new URLSearchParams();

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

/** @param {string} hash @returns {{section: string, id: string, settings: URLSearchParams}} */
function address(hash) {
  const [path, query] = hash.slice(1).split("?"), [section = "", id = ""] = path.split("/");
  return { section, id, settings: new URLSearchParams(query) };
}

/** @param {boolean} [anew] whether Back is to return to the view before */
function writeAddress(anew) {
  const hash = `#${place}${wantedId === "all" ? "" : `/${wantedId}`}${String(view) && `?${view}`}`;
  try {
    if (hash !== (location.hash || "#")) history[anew ? "pushState" : "replaceState"](null, "", hash);
  } catch {
    // A sandboxed frame has no address to keep the view in.
  }
}

/** @param {Element} [used] a control @returns {string} the section that the reader is in */
function sectionAt(used) {
  const box = document.getElementById(place)?.getBoundingClientRect();
  const stillThere = box && place !== "top" && box.top < innerHeight && box.bottom > 120;
  return used?.closest("section")?.id ?? (stillThere ? place : (document.querySelector("nav [aria-current]")?.hash.slice(1) ?? ""));
}

/** Puts one setting of the view in the address, or takes it out. @param {string} key @param {?string} value @param {Element} used */
function keep(key, value, used) {
  if (value) view.set(key, value);
  else view.delete(key);
  place = sectionAt(used);
  writeAddress();
}

/** @param {HTMLDetailsElement} details that has been opened or closed */
function keepFold(details) {
  const { key } = details.dataset, open = view.getAll("open");
  if (!key || !details.isConnected || open.includes(key) === details.open) return;
  view.delete("open");
  for (const other of details.open ? [...open, key] : open.filter((other) => other !== key)) view.append("open", other);
  place = sectionAt(details);
  writeAddress();
}

/** Shows a scope, keeping still the panel that is at the top of the window. @param {string} id */
async function showScope(id) {
  const index = packed.scopes.findIndex((scope) => scope.id === id), request = ++latestRequest;
  const notice = document.querySelector(".notice");
  notice.hidden = index >= 0 || id === "all" || id === notice.dataset.only;
  notice.querySelector("b").textContent = id.slice(0, 60).replaceAll("-", " ");
  if (packed.scopes[index] === chosen) return showChoice();
  const contents = index < 0 ? wholeJob : await unpack(index);
  if (request !== latestRequest) return;
  chosen = packed.scopes[index];
  const focused = document.activeElement.closest("main .panel");
  const anchor = [focused, ...all("main .panel")].find((panel) => panel?.getBoundingClientRect().bottom > 120 && panel.getBoundingClientRect().top < innerHeight);
  const before = anchor?.getBoundingClientRect().top;
  scopedPanels.forEach((panel, i) => (panel.innerHTML = contents[i]));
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
  }
  root.style.setProperty("--bar-height", `${document.querySelector(".bar").offsetHeight}px`);
  for (const details of all("details[data-key]")) details.open = view.getAll("open").includes(details.dataset.key);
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

/** @param {string} id of a scope, or "all" @param {string} section @param {boolean} [anew] as for writeAddress */
function choose(id, section, anew = true) {
  if (id !== wantedId) view.delete("lanes");
  [place, wantedId] = [section, id];
  writeAddress(anew);
  return showScope(id);
}

function setUpChoosing() {
  document.addEventListener("click", async (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const { section, id, settings } = address(link.hash);
    for (const [key, value] of settings) view.set(key, value);
    await choose(link.dataset.choose ?? (id || (chosen?.id ?? "all")), section || sectionAt(link));
    if (link.dataset.op) showOperator(link.dataset.op);
    else if (section) goTo(section);
  });
  document.addEventListener("rankbook-choose", ({ detail, target }) => {
    if (detail.startsWith("op-")) showOperator(detail);
    else choose(detail === chosen?.id ? "all" : detail, sectionAt(target));
  });
  // Each arrow key changes the list's value. A run of them is one step back.
  const list = document.getElementById("scope");
  let inRun = false;
  for (const type of ["blur", "pointerdown"]) list?.addEventListener(type, () => (inRun = false));
  list?.addEventListener("change", () => {
    choose(list.value, sectionAt(), !inRun);
    inRun = true;
  });
  document.addEventListener("toggle", ({ target }) => (keepFold(target), target.open && reveal(target)), true);
  const follow = async () => {
    const { section, id, settings } = address(location.hash);
    [place, wantedId, view, inRun] = [section, id || "all", settings, false];
    await showScope(wantedId);
    goTo(section);
  };
  addEventListener("popstate", follow);
  if (location.hash) {
    showNewCharts(null); // so that the first view has its heights
    follow();
  } else showChoice();
}

setUpTheme();
setUpHelp();
setUpMenu();
setUpPrinting();
setUpChartChoices();
setUpChoosing();
