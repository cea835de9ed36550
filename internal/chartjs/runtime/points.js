
/** @param {View} view @returns {Layout} */
function layOutPoints(view) {
  const { spec, option, paint, off } = view;
  const [x] = option.xAxis, [y] = option.yAxis;
  const area = frame(view, spec.height);
  const place = (/** @type {number[]} */ [a, b]) => [area.x + along(x, a) * area.w, area.y + (1 - along(y, b)) * area.h];
  /** @type {Target[]} */
  const targets = [];
  /** @type {Box[]} */
  const labels = [];
  option.graphic = [];
  option.series.forEach((/** @type {any} */ series, /** @type {number} */ n) => {
    const extra = spec.series[n], color = paint(series.color);
    series.color = color;
    series.clip = false;
    series.showAllSymbol = true;
    series.itemStyle = extra.hatched
      ? { color: "transparent", borderColor: color, borderWidth: 1.5, opacity: 1 }
      : { color, borderColor: paint(PALETTE.Paper), borderWidth: series.type === "line" ? 0 : 0.75, opacity: 0.9 };
    if (extra.captions) {
      const [right, level] = place(series.data.at(-1).value), text = extra.captions[0], w = measure(text);
      const box = [level - FONT_SIZE - 4, level + 3]
        .map((top) => ({ x: right - 3 - w, y: top, w, h: FONT_SIZE + 1 }))
        .find((b) => b.x >= area.x && !labels.some((o) => b.x < o.x + o.w && o.x < b.x + b.w && b.y < o.y + o.h && o.y < b.y + b.h));
      if (box) {
        labels.push(box);
        const style = { text, fill: paint(PALETTE.Ink), stroke: paint(PALETTE.Paper), lineWidth: 3, font: ruler.font };
        option.graphic.push({ type: "text", x: box.x, y: box.y, z: 10, silent: true, style });
      }
    }
    if (off.has(series.name)) return;
    extra.marks?.forEach((mark, i) => {
      const { value, symbolSize } = series.data[i];
      if (typeof value[1] !== "number") return;
      const [px, py] = place(value), size = Math.max(symbolSize + 4, 12);
      targets.push({ ...mark, round: true, box: { x: px - size / 2, y: py - size / 2, w: size, h: size } });
    });
  });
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
