
// Charts. Each element of class "chart" holds its description as JSON.

/** @type {Map<HTMLElement, any>} the rankbookCharts.Chart of each */
const drawn = new Map();

/** @param {?Set<number>} ranks the chosen ranks, or null for all */
function showCharts(ranks) {
  for (const [host, chart] of drawn) {
    if (!host.isConnected) {
      chart.dispose();
      drawn.delete(host);
    } else if (["heat", "lanes"].includes(chart.spec.kind)) {
      if (chart.spec.kind === "lanes") chart.zoom.splice(0, 2, ...zoomInAddress());
      chart.choose(linksFor(host, ranks));
    }
  }
  showNewCharts(ranks);
  showOptions();
  offerCircles();
}

/** @returns {number[]} the shown part of the timeline, in percent */
function zoomInAddress() {
  const [from, to] = (view.get("zoom") ?? "").split("_").map(Number);
  return from >= 0 && to > from && to <= 100 ? [from, to] : [0, 100];
}

/** Of charts that share a place, shows the one that the address names. */
function showOptions() {
  for (const group of all(".choices[role=radiogroup]")) {
    const radios = all("input", group), wanted = radios.find((radio) => radio.value === view.get(radio.name)) ?? radios[0];
    wanted.checked = true;
    all(":scope > .options > *", group.parentElement).forEach((option, i) => {
      option.hidden = radios[i] !== wanted;
      if (option.hidden) return;
      drawn.get(option.querySelector(".chart"))?.refresh();
      reveal(option);
    });
  }
}

const roofline = () => drawn.get(document.querySelector("#operators .chart"));

/** Gives each operator's row a button that finds its circle, if it has one. */
function offerCircles() {
  const circles = new Set(roofline()?.spec.series?.flatMap((series) => series.marks ?? []).map((mark) => mark.link));
  for (const row of all("tr[data-op]:not(:has(.locate))").filter((row) => circles.has(row.dataset.op))) {
    const button = Object.assign(document.createElement("button"), { className: "locate", title: "Show on the roofline" });
    button.onclick = () => {
      roofline().plot.scrollIntoView({ block: "center" });
      roofline().plot.focus({ preventScroll: true });
      roofline().point(row.dataset.op);
    };
    row.cells[0].insertBefore(button, row.cells[0].querySelector("small"));
  }
}

/** @param {string} link of an operator */
function showOperator(link) {
  const row = all("tr[data-op]").find((row) => row.dataset.op === link), host = document.querySelector(".table:has(tr[data-op])");
  if (row) return tables.get(host).pick(row);
  const { status } = tables.get(host);
  status.textContent = "That operator is not among the rows that this file holds.";
  status.scrollIntoView({ block: "center" });
}

/** @param {?Set<number>} ranks */
function showNewCharts(ranks) {
  for (const host of all(".chart").filter((host) => !drawn.has(host))) {
    drawn.set(host, new rankbookCharts.Chart(host, JSON.parse(host.querySelector("script").textContent), linksFor(host, ranks)));
  }
}

/** @param {HTMLElement} host @param {?Set<number>} ranks @returns {?Set<string>} the links that its chart is to stress */
function linksFor(host, ranks) {
  const timeline = host.closest(".timeline");
  return timeline ? tickLanes(timeline, ranks) : ranks && new Set([...ranks].map((rank) => `rank-${rank}`));
}

const MOST_TICKED = 8;

/** @param {HTMLElement} timeline @returns {Set<string>} */
const tickedLanes = (timeline) => new Set(all("input:checked", timeline).map((box) => `rank-${box.value}`));

/**
 * Ticks the chosen ranks among those that the timeline holds, or else those that Go picked.
 * @param {HTMLElement} timeline @param {?Set<number>} ranks @returns {Set<string>}
 */
function tickLanes(timeline, ranks) {
  const boxes = all("input", timeline);
  const held = boxes.filter((box) => ranks?.has(Number(box.value)));
  const ticked = held.toSorted((a, b) => b.defaultChecked - a.defaultChecked).slice(0, MOST_TICKED);
  const kept = boxes.filter((box) => view.get("lanes")?.split("_").includes(box.value));
  for (const box of boxes) box.checked = kept.length ? kept.includes(box) : held.length ? ticked.includes(box) : box.defaultChecked;
  const absent = timeline.querySelector(".absent");
  absent.hidden = !ranks || held.length > 0;
  if (ranks) absent.querySelector("var").textContent = [...ranks].slice(0, MOST_TICKED).join(",");
  return tickedLanes(timeline);
}

function setUpChartChoices() {
  document.addEventListener("change", ({ target }) => {
    const timeline = target.closest(".timeline");
    if (timeline) {
      if (!tickedLanes(timeline).size) target.checked = true;
      drawn.get(timeline.querySelector(".chart")).choose(tickedLanes(timeline));
      keep("lanes", all("input:checked", timeline).map((box) => box.value).join("_"), timeline);
    } else if (target.type === "radio") {
      keep(target.name, target.defaultChecked ? "" : target.value, target);
      showOptions();
    }
  });
  let pause;
  document.addEventListener("rankbook-zoom", ({ target }) => {
    // A drag zooms many times a second, and browsers limit how often the address may change.
    const [from, to] = drawn.get(target).zoom;
    if (to - from < 100) view.set("zoom", `${Number(from.toFixed(7))}_${Number(to.toFixed(7))}`);
    else view.delete("zoom");
    clearTimeout(pause);
    pause = setTimeout(() => keep("zoom", view.get("zoom"), target), 200);
  });
}
