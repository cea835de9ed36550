
/** @param {View} view @returns {Layout} */
function layOutHeat(view) {
  const { spec, option, paint, chosen } = view;
  const [x] = option.xAxis, [y] = option.yAxis;
  const area = frame(view, spec.height);
  const w = area.w / x.data.length, h = area.h / y.data.length;
  const paper = paint(PALETTE.Paper), ramp = spec.ramp.colors.map(paint);
  labelBands(x, spec.bands[0], w, widest(x.data) + 8, paper);
  labelBands(y, spec.bands[1], h, FONT_SIZE + 1, paper);
  /** @type {Target[]} */
  const targets = [];
  option.graphic = [];
  option.series.forEach((/** @type {any} */ series, /** @type {number} */ n) => {
    const { marks, captions } = spec.series[n];
    series.progressive = 0;
    series.itemStyle = { borderColor: paper, borderWidth: Math.min(w, h) > 6 ? 1 : 0 };
    series.data.forEach((/** @type {any} */ cell, /** @type {number} */ i) => {
      const [column, row, level] = cell.value, missing = series.name === "missing";
      targets.push({ ...marks[i], box: { x: area.x + column * w, y: area.y + row * h, w, h } });
      // Chosen cells get a frame. Fading the others would falsify their colours.
      if (chosen?.has(marks[i].link)) {
        const shape = { x: area.x + column * w, y: area.y + row * h, width: w, height: h };
        option.graphic.push({ type: "rect", z: 20, silent: true, shape, style: { fill: "none", stroke: paint(PALETTE.Chosen), lineWidth: Math.min(3, w / 6, h / 6) } });
      }
      const lines = missing ? ["×"] : (captions?.[i] ?? "").split("\n");
      while (!missing && lines.length && (lines.length * (FONT_SIZE + 3) > h || widest(lines) + 4 > w)) lines.shift();
      if (lines[0]) {
        const color = missing ? paint(PALETTE.Muted) : inkOn(echarts.color.lerp(level, ramp));
        cell.label = { show: true, color, fontSize: Math.min(FONT_SIZE, w + 2, h + 2), lineHeight: FONT_SIZE + 3, formatter: lines.join("\n") };
      }
    });
  });
  Object.assign(option.visualMap[0], { seriesIndex: 0, min: 0, inRange: { color: ramp } });
  option.visualMap.push({ show: false, seriesIndex: 1, inRange: { color: ["transparent", "transparent"] } });
  return { height: spec.height, targets: () => targets };
}

/**
 * Labels an axis once for each band of cells, at its middle, and parts the bands with a line.
 * @param {any} axis @param {number} size cells in a band @param {number} cell pixels in a cell
 * @param {number} room pixels that a label needs @param {string} paper
 */
function labelBands(axis, size, cell, room, paper) {
  const every = size * stride(size * cell, room), middle = Math.floor(size / 2);
  axis.axisLabel.interval = (/** @type {number} */ i) => i % every === middle;
  axis.axisLabel.showMinLabel = axis.axisLabel.showMaxLabel = undefined;
  if (size % 2 === 0) {
    // The middle of an even band is half a cell before the cell that carries the label.
    axis.axisLabel.padding = axis.inverse ? [0, 0, cell, 0] : [0, cell, 0, 0];
  }
  if (size > 1) {
    axis.z = 5;
    axis.splitLine = { show: true, interval: size - 1, lineStyle: { color: paper, width: Math.min(4, Math.max(1.5, cell / 3)) } };
  }
}
