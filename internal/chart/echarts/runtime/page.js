
// What the charts of one page share: the theme, printing, and the way in.

/** @type {Set<Chart>} */
const charts = new Set();
/** The width of the text on A4 and on Letter, in pixels. A page has not yet been laid out when it announces printing. */
const PRINT_WIDTH = 690;
const PICTURE = "[data-rankbook-chart] > img";
let printing = false;

/** @param {HTMLElement} host @returns {boolean} whether the text around it is light, as on a dark page of any make */
const isDark = (host) => echarts.color.lum(getComputedStyle(host.parentElement).color, 0) > 0.6;

function drawAll() {
  for (const chart of charts) if (chart.host.isConnected) chart.draw();
}

/** Turns every notebook chart that is still a picture into an interactive one. */
function drawWaiting() {
  for (const chart of charts) if (!chart.host.isConnected && !chart.host.closest(".jp-Cell")) chart.dispose();
  // Going by the picture passes over a chart that the browser has only begun to read.
  for (const { parentElement: host } of document.querySelectorAll(PICTURE)) {
    new Chart(host, JSON.parse(host.dataset.rankbookChart));
  }
}

document.head.append(element("style", "", STYLE));
addEventListener("beforeprint", () => ((printing = true), drawAll()));
addEventListener("afterprint", () => ((printing = false), drawAll()));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
window.rankbookCharts = { Chart, drawAll, drawWaiting };

function watchPage() {
  // JupyterLab takes cells that are far from view out of the page, so some come in after their loader has run.
  document.addEventListener("pointerover", (event) => event.target.matches?.(PICTURE) && drawWaiting());
  drawWaiting();
}
if (document.body) watchPage();
else addEventListener("DOMContentLoaded", watchPage);
