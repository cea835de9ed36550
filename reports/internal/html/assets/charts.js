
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
      chart.choose(linksFor(host, ranks));
    }
  }
  showNewCharts(ranks);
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
  for (const box of boxes) box.checked = held.length ? ticked.includes(box) : box.defaultChecked;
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
    } else if (target.type === "radio") {
      all(":scope > .options > *", target.closest(".panel")).forEach((option, i) => {
        option.hidden = i !== Number(target.value);
        if (option.hidden) return;
        drawn.get(option.querySelector(".chart"))?.draw();
        reveal(option);
      });
    }
  });
}
