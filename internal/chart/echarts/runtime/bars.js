
/** @param {View} view @returns {Layout} */
function layOutBars(view) {
  const { spec, option, paint } = view;
  const upright = option.xAxis[0].type === "category";
  const valueAxis = upright ? option.yAxis[0] : option.xAxis[0];
  // A total is no longer true once the legend has switched a part off.
  const ends = view.off.size ? [] : (spec.ends ?? []);
  const area = frame(view, spec.height, { right: spec.ends ? widest(spec.ends.map((end) => end.text)) + 8 : 0 });
  const band = (upright ? area.w : area.h) / spec.marks.length;
  const thickness = Math.min(band * spec.thickness, 58) / (option.series[0].stack ? 1 : option.series.length);
  option.series.forEach((/** @type {any} */ series, /** @type {number} */ n) => {
    const extra = spec.series[n], color = paint(series.color);
    series.barWidth = thickness;
    series.barGap = 0;
    series.itemStyle = { color };
    if (extra.hatched) {
      series.itemStyle.decal = { color: echarts.color.modifyAlpha(paint(PALETTE.Paper), 0.7), dashArrayX: [1, 0], dashArrayY: [1, 5], rotation: -Math.PI / 4 };
    }
    series.label = {
      show: true,
      fontSize: FONT_SIZE - 1,
      color: color === series.color ? extra.ink : inkOn(color),
      textBorderColor: color,
      textBorderWidth: extra.hatched ? 4 : 0,
      formatter: (/** @type {{dataIndex: number, value: number}} */ { dataIndex, value }) => {
        const caption = extra.captions?.[dataIndex] ?? "";
        const length = (Math.abs(value) / (valueAxis.max - valueAxis.min)) * (upright ? area.h : area.w);
        const [w, h] = upright ? [thickness, length] : [length, thickness];
        return measure(caption) + 4 <= w && h >= FONT_SIZE ? caption : "";
      },
    };
  });
  option.graphic = ends.map(({ at, text }, i) => ({
    type: "text", silent: true, z: 10, x: area.x + along(valueAxis, at) * area.w + 6, y: area.y + (i + 0.5) * band,
    style: { text, fill: paint(PALETTE.Ink), font: ruler.font, verticalAlign: "middle" },
  }));
  const targets = spec.marks.map((mark, i) => ({
    ...mark,
    box: upright ? { ...area, x: area.x + i * band, w: band } : { ...area, y: area.y + i * band, h: band },
  }));
  return { height: spec.height, targets: () => targets };
}

/** @param {string} color @returns {string} the colour in which text on it can be read */
const inkOn = (color) => (echarts.color.lum(color, 0) < 0.53 ? PALETTE.Paper : PALETTE.Ink);
