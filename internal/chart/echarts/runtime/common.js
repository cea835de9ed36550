// What all kinds of chart share. The files of this folder are joined into one
// function, after echarts, PALETTE and STYLE. No figure is computed here: values,
// captions and tooltips come from Go.

/**
 * @typedef {{label: string, color: string, hatched?: boolean, series?: string[]}} LegendEntry
 * @typedef {{tip: string, link?: string, label?: string}} Mark
 * @typedef {{hatched?: boolean, ink?: string, captions?: string[], marks?: Mark[]}} SeriesExtra
 * @typedef {{label: string, link?: string, spans: number[]}} Lane
 * @typedef {{low: string, high: string, colors: string[], missing?: string}} Ramp
 *
 * @typedef {object} Spec A chart, as package echarts writes it.
 * @property {""|"bars"|"points"|"heat"|"lanes"} kind
 * @property {string} title
 * @property {string} [note]
 * @property {number} [height] in pixels
 * @property {any} [option] for ECharts
 * @property {LegendEntry[]} [legend]
 * @property {Ramp} [ramp]
 * @property {SeriesExtra[]} [series] one for each series of the option
 * @property {Mark[]} [marks] one for each label of a bar chart
 * @property {{at: number, text: string}[]} [ends] the total to write after each bar
 * @property {number} [thickness] the share of its label's room that a bar takes
 * @property {[number, number]} lowest where the x and y axes start if they are logarithmic, or 0; such an axis counts decades
 * @property {number} [slant] the pixels that the x axis needs to write its labels aslant
 * @property {[number, number]} [bands] cells in each band of a heat map, across and down
 * @property {{lanes: Lane[], kinds: LegendEntry[], names: string[], critical: string, divisor: number}} [timeline]
 *
 * @typedef {{x: number, y: number, w: number, h: number}} Box
 * @typedef {Mark & {box: Box, round?: boolean}} Target A mark and its place in pixels.
 *
 * @typedef {object} View What a kind of chart draws with.
 * @property {Spec} spec
 * @property {any} option a copy of the spec's, to be completed
 * @property {number} width
 * @property {(color: string) => string} paint gives a colour for the page's theme
 * @property {Set<string>} off the series that the legend has switched off
 * @property {?Set<string>} chosen the links to show or stress, or null for all
 * @property {[number, number]} zoom the shown part of the x axis, in percent
 *
 * @typedef {object} Layout What it answers.
 * @property {number} height
 * @property {() => Target[]} targets in the order in which the arrow keys visit them
 * @property {(x: number, y: number) => Target|undefined} [hit] defaults to the smallest target there
 */

const FONT_SIZE = 12;
const FONT_FAMILY = 'system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif';
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${FONT_SIZE}px ${FONT_FAMILY}`;

/** @param {string} s @returns {number} its width in pixels */
const measure = (s) => ruler.measureText(s).width;

/** @param {string[]} labels @returns {number} */
const widest = (labels) => labels.reduce((w, s) => Math.max(w, measure(s)), 0);

/** @param {number} v @returns {string} */
const tickLabel = (v) =>
  Math.abs(v) >= 1e12 || (v !== 0 && Math.abs(v) < 1e-4) ? v.toExponential(0) : v.toLocaleString("en-US", { maximumSignificantDigits: 10 });

/**
 * Makes an element. Names from a trace only ever become text nodes.
 * @param {string} tag @param {string} className @param {...(Node|string)} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children);
  return e;
}

/**
 * Returns how many evenly spaced labels to step over so that they are room apart.
 * @param {number} spacing @param {number} room @returns {number}
 */
function stride(spacing, room) {
  let n = 1;
  while (n * spacing < room && n < 65536) n *= 2;
  return n;
}

/** @param {any} axis @returns {string[]} the labels that decide how much room an axis takes */
const labelsOf = (axis) => (axis.type === "category" ? axis.data : roundEnds(axis).map(labeller(axis)));

/** @param {any} axis @returns {(v: number) => string} */
const labeller = ({ lowest }) => (v) => tickLabel(lowest ? Number((lowest * 10 ** v).toPrecision(1)) : v);

/** @param {any} axis @returns {number[]} its longest ticks */
const roundEnds = ({ lowest, min, max, minInterval: step }) =>
  lowest ? Array.from({ length: max + 1 }, (_, i) => i) : step ? [min, min + step, Math.floor(max / step + 1e-6) * step] : [Math.round(max)];

/**
 * Styles both axes, makes room for their labels and returns the area left for the data.
 * @param {View} view @param {number} height @param {{below?: number, right?: number}} [room] to keep free
 * @returns {Box}
 */
function frame({ spec: { slant = 0, lowest }, option, width, paint }, height, { below = 0, right: kept = 0 } = {}) {
  const [x] = option.xAxis, [y] = option.yAxis;
  [x.lowest, y.lowest] = lowest;
  const muted = paint(PALETTE.Muted), rule = paint(PALETTE.Rule);
  for (const axis of [x, y]) {
    const numeric = axis.type !== "category";
    Object.assign(axis, {
      nameLocation: "middle",
      nameTextStyle: { color: muted, fontSize: FONT_SIZE },
      axisLine: { show: false },
      axisTick: { show: false },
      splitLine: { show: numeric, lineStyle: { color: rule } },
      axisLabel: { color: muted, fontSize: FONT_SIZE, hideOverlap: true, formatter: numeric ? labeller(axis) : (/** @type {string} */ s) => s },
    });
    if (axis.minInterval) {
      // An axis that ends with its data has no round number there.
      const steps = axis.max / axis.minInterval;
      axis.interval = axis.minInterval;
      if (Math.abs(steps - Math.round(steps)) > 1e-6) {
        axis.axisLabel.showMaxLabel = false;
        axis.splitLine.lineStyle.color = [...Array(Math.ceil((axis.max - axis.min) / axis.interval)).fill(rule), "transparent"];
      }
    }
  }
  const labelWidth = Math.ceil(Math.min(widest(labelsOf(y)) + 2, width * 0.42));
  if (y.type === "category") Object.assign(y.axisLabel, { width: labelWidth, overflow: "truncate", ellipsis: "…" });
  y.nameGap = labelWidth + 14;
  x.nameGap = 26 + slant;
  const underWidth = widest(labelsOf(x));
  const left = Math.max(slant, labelWidth + (y.name ? 32 : 10)), right = Math.max(kept, x.type === "category" ? 4 : underWidth / 2 + 6);
  const area = { x: left, y: 8, w: Math.max(1, width - left - right), h: Math.max(1, height - 8 - 44 - below - slant) };
  // A title too long to be centred under the data moves left, and is cut if the chart is narrower still.
  x.name = echarts.format.truncateText(x.name ?? "", width, ruler.font, "…");
  x.nameTextStyle.padding = [0, Math.max(0, 2 * (area.x + area.w / 2 - width) + measure(x.name) + 2), 0, 0];
  y.name = echarts.format.truncateText(y.name ?? "", area.h + 16, ruler.font, "…");
  if (slant) Object.assign(x.axisLabel, { rotate: 45, hideOverlap: false, interval: stride(area.w / x.data.length, FONT_SIZE + 2) - 1 });
  else if (x.type === "category") x.axisLabel.interval = stride(area.w / x.data.length, underWidth + 8) - 1;
  else if (x.interval) {
    const every = stride(area.w * along(x, x.min + x.interval), underWidth + 8);
    const place = (/** @type {number} */ v) => Math.round(v / x.interval);
    x.axisLabel.formatter = (/** @type {number} */ v) => (place(v) % every ? "" : labeller(x)(v));
  }
  if (y.type === "category") y.axisLabel.interval = stride(area.h / y.data.length, FONT_SIZE + 1) - 1;
  option.grid = [{ left: area.x, top: area.y, width: area.w, height: area.h }];
  return area;
}

/** @param {any} axis @param {number} v @returns {number} how far along the axis v lies, from 0 to 1 */
const along = (axis, v) =>
  axis.type === "category" ? (v + 0.5) / axis.data.length : (v - axis.min) / (axis.max - axis.min);
