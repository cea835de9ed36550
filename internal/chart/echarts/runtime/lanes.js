
/** @typedef {{start: number, end: number, kind: number, name: number, critical: boolean}} Span in nanoseconds */

const LANE_HEIGHT = 26, SLIDER_ROOM = 30;

/** @type {WeakMap<Lane, Span[]>} */
const unpacked = new WeakMap();

/** @param {Lane} lane @returns {Span[]} */
function spansOf(lane) {
  if (!unpacked.has(lane)) {
    const spans = [], v = lane.spans;
    for (let i = 0, start = 0; i < v.length; i += 4) {
      start += v[i];
      spans.push({ start, end: start + v[i + 1], kind: v[i + 2] >> 1, critical: (v[i + 2] & 1) === 1, name: v[i + 3] });
    }
    unpacked.set(lane, spans);
  }
  return unpacked.get(lane);
}

/** @param {number} ns @returns {string} as package text spells it */
function duration(ns) {
  if (ns < 1000) return ns === 0 ? "0" : `${Math.round(ns)} ns`;
  const [scale, unit] = ns < 999.5e3 ? [1e3, "µs"] : ns < 999.5e6 ? [1e6, "ms"] : [1e9, "s"];
  return `${ns / scale >= 999.5 ? Math.round(ns / scale).toLocaleString("en-US") : (ns / scale).toPrecision(3)} ${unit}`;
}

/**
 * Gives each pixel to the kind that is owed the most time, as eachRun in package
 * plot does, so that a million spans draw as fast as a thousand and keep their shares.
 * @param {Span[]} spans @param {(ns: number) => number} slotAt @param {number} slots
 * @param {number} kinds @param {(span: Span) => number} kindOf
 * @returns {number[][]} for each kind, the first and the last slot of each run
 */
function runsOf(spans, slotAt, slots, kinds, kindOf) {
  const cover = new Float64Array(slots * kinds);
  for (const span of spans) {
    const from = slotAt(span.start), to = slotAt(span.end), kind = kindOf(span);
    for (let s = Math.max(0, Math.floor(from)); s < Math.min(slots, to); s++) {
      cover[s * kinds + kind] += Math.min(to, s + 1) - Math.max(from, s);
    }
  }
  const idle = kinds, owed = new Float64Array(kinds + 1), runs = Array.from({ length: kinds + 1 }, () => []);
  for (let s = 0, current = -1; s < slots; s++) {
    const here = cover.subarray(s * kinds, (s + 1) * kinds), busy = here.reduce((a, b) => a + b, 0);
    let best = idle, most = busy < 1 - 1e-9 ? (owed[idle] += 1 - busy) : -Infinity;
    here.forEach((v, kind) => {
      owed[kind] += v / Math.max(1, busy);
      if (v > 0 && owed[kind] > most) [best, most] = [kind, owed[kind]];
    });
    owed[best]--;
    if (best === current) runs[best][runs[best].length - 1] = s;
    else runs[(current = best)].push(s, s);
  }
  return runs.slice(0, kinds);
}

/** @param {View} view @returns {Layout} */
function layOutLanes(view) {
  const { spec, option, paint, chosen } = view;
  const { kinds, names, divisor } = spec.timeline;
  const lanes = spec.timeline.lanes.filter((lane) => !chosen || chosen.has(lane.link));
  const [x] = option.xAxis, height = lanes.length * LANE_HEIGHT + 52 + SLIDER_ROOM;
  option.yAxis[0].data = lanes.map((lane) => lane.label);
  const area = frame(view, height, { below: SLIDER_ROOM });
  x.splitNumber = Math.max(2, Math.floor(area.w / 110));
  x.axisLabel.showMinLabel = x.axisLabel.showMaxLabel = false;
  styleZoom(view, area);

  const length = x.max * divisor;
  const pixel = (/** @type {number} */ ns) => ((((ns / length) * 100 - view.zoom[0]) / (view.zoom[1] - view.zoom[0])) * area.w);
  const visible = (/** @type {Lane} */ lane) => spansOf(lane).filter((s) => pixel(s.end) > 0 && pixel(s.start) < area.w);
  /** @param {Span} span @param {number} row @returns {Box} */
  const boxOf = (span, row) => {
    const from = Math.max(0, pixel(span.start)), to = Math.min(area.w, pixel(span.end));
    return { x: area.x + from, y: area.y + row * LANE_HEIGHT + 3, w: Math.max(1, to - from), h: LANE_HEIGHT - 10 };
  };
  /** @param {number[]} runs @param {number} top @param {number} h @param {string} color */
  const path = (runs, top, h, color) => {
    let pathData = "M0 0";
    for (let i = 0; i < runs.length; i += 2) pathData += `M${area.x + runs[i]} ${top}H${area.x + runs[i + 1] + 1}v${h}H${area.x + runs[i]}z`;
    return { type: "path", shape: { pathData }, style: { fill: paint(color) } };
  };
  option.series[0].data = lanes.map((_, row) => [0, row]);
  option.series[0].renderItem = (/** @type {{dataIndex: number}} */ { dataIndex: row }) => {
    const spans = visible(lanes[row]), top = area.y + row * LANE_HEIGHT + 3, slots = Math.floor(area.w);
    const children = runsOf(spans, pixel, slots, kinds.length, (s) => s.kind).map((runs, kind) => path(runs, top, LANE_HEIGHT - 10, kinds[kind].color));
    const [critical] = runsOf(spans.filter((s) => s.critical), pixel, slots, 1, () => 0);
    children.push(path(critical, top + LANE_HEIGHT - 9, 3, spec.timeline.critical));
    if (row > 0 && lanes[row].link !== lanes[row - 1].link) {
      children.push({ type: "line", shape: { x1: 0, x2: area.x + area.w, y1: top - 3.5, y2: top - 3.5 }, style: { stroke: paint(PALETTE.Rule) } });
    }
    const edges = [];
    let taken = 0;
    for (const span of spans) {
      const box = boxOf(span, row), edge = Math.round(box.x - area.x);
      if (box.w >= 12 && edge > 0) edges.push(edge, edge - 0.5);
      if (box.w < 56 || box.x < taken) continue;
      taken = box.x + box.w - 1;
      const fill = inkOn(paint(kinds[span.kind].color)), text = echarts.format.truncateText(names[span.name].split("\n")[0], box.w - 8, `11px ${FONT_FAMILY}`, "…");
      children.push({ type: "text", z2: 2, style: { x: box.x + 4, y: top + box.h / 2, text, fill, font: `11px ${FONT_FAMILY}`, verticalAlign: "middle" } });
    }
    children.splice(kinds.length, 0, path(edges, top, LANE_HEIGHT - 10, PALETTE.Paper));
    return { type: "group", children };
  };

  /** @param {Span} span @param {number} row @returns {Target} */
  const target = (span, row) => ({
    box: boxOf(span, row),
    tip:
      `${names[span.name]}\n${kinds[span.kind].label}\t${duration(span.end - span.start)}\t${kinds[span.kind].color}` +
      `\nStarts at\t${duration(span.start)}\nLane\t${lanes[row].label}${span.critical ? "\nOn the critical path" : ""}`,
  });
  return {
    height,
    targets: () => lanes.flatMap((lane, row) => visible(lane).filter((s) => boxOf(s, row).w >= 3).map((s) => target(s, row))),
    hit(px, py) {
      const row = Math.floor((py - area.y) / LANE_HEIGHT);
      if (!lanes[row] || px < area.x || px > area.x + area.w) return undefined;
      const distance = (/** @type {Span} */ s) => Math.max(0, pixel(s.start) - (px - area.x), px - area.x - pixel(s.end));
      const span = spansOf(lanes[row]).reduce((a, b) => (distance(b) <= distance(a) ? b : a));
      return distance(span) <= 2 ? target(span, row) : undefined;
    },
  };
}

/** @param {View} view @param {Box} area */
function styleZoom({ option, paint, zoom: [start, end] }, area) {
  const [inside, slider] = option.dataZoom, accent = paint(PALETTE.Accent), rule = paint(PALETTE.Rule);
  Object.assign(inside, { start, end, throttle: 30 });
  Object.assign(slider, {
    start, end, show: !printing, left: area.x, width: area.w, bottom: 6, height: 16, brushSelect: false, showDetail: false, showDataShadow: false,
    borderColor: rule, fillerColor: echarts.color.modifyAlpha(accent, 0.15), handleStyle: { color: paint(PALETTE.Paper), borderColor: accent },
  });
}
