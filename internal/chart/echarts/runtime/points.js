
/** @param {View} view @returns {Layout} */
function layOutPoints(view) {
  const { spec, option, paint, off } = view;
  const [x] = option.xAxis, [y] = option.yAxis;
  const area = frame(view, spec.height);
  const place = (/** @type {number[]} */ [a, b]) => [area.x + along(x, a) * area.w, area.y + (1 - along(y, b)) * area.h];
  /** @type {Target[]} */
  const targets = [];
  option.series.forEach((/** @type {any} */ series, /** @type {number} */ n) => {
    const extra = spec.series[n], color = paint(series.color);
    series.color = color;
    series.clip = false;
    series.showAllSymbol = true;
    series.itemStyle = extra.hatched
      ? { color: "transparent", borderColor: color, borderWidth: 1.5, opacity: 1 }
      : { color, borderColor: paint(PALETTE.Paper), borderWidth: series.type === "line" ? 0 : 0.75, opacity: 0.9 };
    if (off.has(series.name)) return;
    extra.marks?.forEach((mark, i) => {
      const { value, symbolSize } = series.data[i];
      if (typeof value[1] !== "number") return;
      const [px, py] = place(value), size = Math.max(symbolSize + 4, 12);
      targets.push({ ...mark, round: true, box: { x: px - size / 2, y: py - size / 2, w: size, h: size } });
    });
  });
  /** @type {Box[]} */
  const labels = [];
  option.graphic = option.series.flatMap((/** @type {any} */ series, /** @type {number} */ n) => {
    const text = spec.series[n].captions?.[0];
    const box = text && placeLabel(place(series.data[0].value), place(series.data.at(-1).value), measure(text), area, labels, targets.map((t) => t.box));
    if (!box) return [];
    labels.push(box);
    const style = { text, fill: paint(PALETTE.Ink), stroke: paint(PALETTE.Paper), lineWidth: 3, font: ruler.font };
    return [{ type: "text", x: box.x, y: box.y, z: 10, silent: true, style }];
  });
  for (const { label: text, box: dot } of targets.filter((t) => t.label).sort((a, b) => b.box.w - a.box.w)) {
    const found = placeBeside(dot, measure(text), area, labels, targets.map((t) => t.box));
    if (!found) continue;
    labels.push(found.box);
    option.graphic.push(
      { type: "line", z: 10, silent: true, shape: found.line, style: { stroke: paint(PALETTE.Muted), lineWidth: 0.75 } },
      { type: "text", x: found.box.x, y: found.box.y + 1, z: 10, silent: true, style: { text, fill: paint(PALETTE.Ink), stroke: paint(PALETTE.Paper), lineWidth: 3, font: ruler.font } },
    );
  }
  targets.sort((a, b) => a.box.x + a.box.w / 2 - (b.box.x + b.box.w / 2));
  return {
    height: spec.height,
    targets: () => targets,
    hit(px, py) {
      let best, least = Infinity;
      for (const target of targets) {
        const { box } = target, distance = Math.hypot(box.x + box.w / 2 - px, box.y + box.h / 2 - py);
        if (distance <= box.w / 2 + 4 && distance < least) [best, least] = [target, distance];
      }
      return best;
    },
  };
}

/**
 * Finds a place for a line's label, as labelGuides in package svg does.
 * @param {number[]} from @param {number[]} to the line's ends @param {number} w the label's width
 * @param {Box} area @param {Box[]} labels that it must not touch @param {Box[]} dots that it had better not
 * @returns {Box|undefined}
 */
function placeLabel([x0, y0], [x1, y1], w, area, labels, dots) {
  const h = FONT_SIZE + 1;
  const places = (y0 === y1 ? [1] : [0.55, 0.7, 0.85, 1]).flatMap((t) =>
    (t === 1 ? [-h - 3, -2 * h - 5, 3] : [-h - 3]).map((lift) => ({ x: x0 + t * (x1 - x0) - 3 - w, y: y0 + t * (y1 - y0) + lift, w, h })));
  const possible = places.filter((b) => b.x >= area.x && b.y >= 0 && b.y + h <= area.y + area.h && clear(b, labels));
  return possible.find((b) => clear(b, dots)) ?? possible[0];
}

/** @param {Box} b @param {Box[]} others @returns {boolean} whether b touches none of them */
const clear = (b, others) => !others.some((o) => b.x < o.x + o.w && o.x < b.x + b.w && b.y < o.y + o.h && o.y < b.y + b.h);

/**
 * Finds a place for a dot's label, as labelDot in package svg does.
 * @param {Box} dot @param {number} w the label's width
 * @param {Box} area @param {Box[]} labels that it must not touch @param {Box[]} dots that it had better not
 * @returns {{box: Box, line: {x1: number, y1: number, x2: number, y2: number}}|undefined}
 */
function placeBeside(dot, w, area, labels, dots) {
  const h = FONT_SIZE + 3, radius = dot.w / 2 - 2, x = dot.x + dot.w / 2, y = dot.y + dot.h / 2;
  const ways = [[1, 0], [0.7, 0.7], [0, 1], [-0.7, 0.7], [-1, 0], [-0.7, -0.7], [0, -1], [0.7, -0.7]];
  const possible = [7, 19, 35, 53, 75, 99].flatMap((distance) => ways.map(([dx, dy]) => {
    const line = { x1: x + dx * radius, y1: y + dy * radius, x2: x + dx * (radius + distance), y2: y + dy * (radius + distance) };
    return { line, box: { x: line.x2 - (w * (1 - Math.round(dx))) / 2, y: line.y2 - (h * (1 - Math.round(dy))) / 2, w, h } };
  })).filter(({ box: b }) => b.x >= area.x && b.x + w <= area.x + area.w && b.y >= area.y && b.y + h <= area.y + area.h &&
    clear({ x: b.x - 6, y: b.y - 5, w: w + 12, h: h + 10 }, labels)); // with room for the halo of each
  return possible.find(({ box }) => clear(box, dots)) ?? possible[0];
}
