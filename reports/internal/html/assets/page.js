// The page itself: its theme, the definitions that show on pointing, and the
// menu. The files of this folder are joined into one function, after the chart
// script. They compute no figures: those all come from Go.

const root = document.documentElement;

/** @param {string} selector @param {ParentNode} [within] @returns {HTMLElement[]} */
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)"), button = document.getElementById("theme");
  /** @param {boolean} dark */
  const apply = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light" : "Dark";
    rankbookCharts.drawAll();
  };
  system.addEventListener("change", () => apply(system.matches));
  button.addEventListener("click", () => apply(root.dataset.theme !== "dark"));
  apply(system.matches);
}

function setUpHelp() {
  const help = document.getElementById("help");
  /** @type {?HTMLElement} */
  let shown = null;
  /** @param {?HTMLElement} target */
  const show = (target) => {
    shown?.removeAttribute("aria-describedby");
    shown = target;
    help.hidden = !target;
    if (!target) return;
    target.setAttribute("aria-describedby", "help");
    help.textContent = target.dataset.help ?? target.dataset.full;
    help.style.left = "0";
    const box = target.getBoundingClientRect(), { offsetWidth: w, offsetHeight: h } = help;
    help.style.left = `${Math.max(8, Math.min(box.left, root.clientWidth - w - 8))}px`;
    help.style.top = `${box.bottom + h + 14 < innerHeight ? box.bottom + 6 : Math.max(8, box.top - h - 6)}px`;
  };
  for (const type of ["mouseover", "focusin"]) {
    document.addEventListener(type, (event) => show(event.target.closest?.("[data-help], [data-full]:not([data-short])")));
  }
  document.addEventListener("focusout", () => show(null));
  addEventListener("scroll", () => show(shown === document.activeElement ? shown : null), { passive: true });

  // A shortened name opens to its full length in place, where it can be copied, and closes the same way.
  /** @param {Event} event */
  const expand = (event) => {
    const { target } = event, data = target.dataset;
    if (!data?.full) return;
    event.preventDefault(); // in a tree, the row would fold too
    if (event.type === "click" && data.short && !getSelection().isCollapsed) return;
    const shown = target.textContent;
    target.textContent = data.short ?? data.full;
    if (data.short) delete data.short;
    else data.short = shown;
    show(null);
  };
  document.addEventListener("click", expand);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") show(null);
    if (event.key === "Enter") expand(event);
  });
}

function setUpMenu() {
  const bar = document.querySelector(".bar"), links = all("nav a");
  new ResizeObserver(() => root.style.setProperty("--bar-height", `${bar.offsetHeight}px`)).observe(bar);
  const mark = () => {
    const top = (/** @type {HTMLAnchorElement} */ a) => document.getElementById(a.hash.slice(1)).getBoundingClientRect().top;
    const current = links.findLast((a) => top(a) < innerHeight / 3);
    for (const a of links) a.ariaCurrent = a === current ? "true" : null;
  };
  addEventListener("scroll", mark, { passive: true });
}

/** Paper cannot unfold anything, so a finding's evidence is opened for it. */
function setUpPrinting() {
  /** @type {HTMLDetailsElement[]} */
  let opened = [];
  addEventListener("beforeprint", () => (opened = all(".finding details:not([open])")).forEach((d) => (d.open = true)));
  addEventListener("afterprint", () => opened.forEach((d) => (d.open = false)));
}
