
const LAYOUTS = { bars: layOutBars, points: layOutPoints, heat: layOutHeat, lanes: layOutLanes };

/**
 * A chart on the page: title, legend, plot, tooltip and note. Clicking a mark
 * that has a link sends a "rankbook-choose" event up from the host, with the link as its detail.
 */
class Chart {
  /** @param {HTMLElement} host whose content it replaces @param {Spec} spec @param {?Set<string>} [chosen] */
  constructor(host, spec, chosen = null) {
    this.host = host;
    this.spec = spec;
    this.chosen = chosen;
    /** @type {Set<string>} */
    this.off = new Set();
    /** @type {[number, number]} */
    this.zoom = [0, 100];
    this.legend = element("div", "rb-legend");
    this.surface = element("div", "rb-surface");
    this.outline = element("div", "rb-outline");
    this.tip = element("div", "rb-tip");
    this.plot = element("div", "rb-plot", this.surface, this.outline, this.tip);
    host.classList.add("rb-chart");
    host.replaceChildren(element("div", "rb-title", spec.title));
    if (!spec.kind) {
      host.append(element("p", "rb-empty", spec.note ?? ""));
      host.dataset.drawn = "empty";
      return;
    }
    host.append(this.legend, this.plot);
    if (spec.note) host.append(element("p", "rb-note", spec.note));
    this.plot.tabIndex = 0;
    this.plot.role = "group";
    this.plot.ariaLabel = `${spec.title}. The arrow keys move through the values.${spec.kind === "lanes" ? " Plus and minus zoom, and Shift with an arrow moves the view." : ""}`;
    this.tip.ariaLive = "polite";
    this.surface.ariaHidden = "true";
    this.listen();
    charts.add(this);
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.refresh()));
    this.observer.observe(this.plot);
    // JupyterLab announces a theme before it has loaded it. The title inherits the page's colour through
    // a transition, whose end tells when that has really changed. A chart out of view has none, and looks on its return.
    host.addEventListener("transitionend", () => this.refresh());
    this.visibility = new IntersectionObserver(() => this.refresh());
    this.visibility.observe(host);
    this.draw();
  }

  /** Draws the chart again if its width or the page's theme has changed. */
  refresh() {
    if (!printing && this.host.isConnected && (this.plot.clientWidth !== this.width || isDark(this.host) !== this.dark)) this.draw();
  }

  /** Draws the chart for the present width and theme. A hidden chart is drawn once it shows. */
  draw() {
    if (!this.plot?.clientWidth) return;
    const dark = (this.dark = !printing && isDark(this.host));
    const paint = (/** @type {string} */ color) => (dark && PALETTE.OnDark[color]) || color;
    const { spec, off, chosen, zoom } = this;
    const width = (this.width = printing ? PRINT_WIDTH : this.plot.clientWidth);
    const option = structuredClone(spec.option);
    this.paint = paint;
    for (const name of ["Paper", "Ink", "Muted", "Rule", "Accent"]) this.host.style.setProperty(`--rb-${name.toLowerCase()}`, paint(PALETTE[name]));
    /** @type {Layout} */
    this.layout = LAYOUTS[spec.kind]({ spec, option, width, paint, off, chosen, zoom });
    option.series = option.series.filter((/** @type {any} */ s) => !off.has(s.name)).map((/** @type {any} */ s) => ({ ...s, silent: true }));
    Object.assign(option, { animation: false, textStyle: { fontFamily: FONT_FAMILY } });
    const size = { width, height: this.layout.height };
    if (this.echart) {
      this.echart.clear();
      this.echart.resize(size);
    } else {
      this.echart = echarts.init(this.surface, null, { renderer: "svg", ...size });
      // The lanes read the zoom while they are drawn, which is before ECharts announces it.
      if (spec.kind === "lanes") this.echart.on("datazoom", (/** @type {any} */ e) => this.zoomTo((e.batch?.[0] ?? e).start, (e.batch?.[0] ?? e).end));
    }
    this.echart.setOption(option);
    this.echart.getZr().flush();
    this.drawLegend();
    this.show(undefined);
    this.host.dataset.drawn = spec.kind;
  }

  /** Stresses the marks with these links, or on a timeline shows only their lanes. @param {?Set<string>} links */
  choose(links) {
    this.chosen = links;
    this.draw();
  }

  dispose() {
    this.observer?.disconnect();
    this.visibility?.disconnect();
    this.echart?.dispose();
    charts.delete(this);
  }

  /** @param {string} color @param {boolean} [hatched] @returns {HTMLElement} */
  swatch(color, hatched) {
    const swatch = element("i", hatched ? "rb-swatch rb-hatched" : "rb-swatch");
    swatch.style.backgroundColor = this.paint(color);
    return swatch;
  }

  drawLegend() {
    const { legend = [], ramp, kind } = this.spec;
    const buttons = () => [...this.legend.querySelectorAll("button")], focused = buttons().indexOf(document.activeElement);
    const entries = legend.map((entry) => {
      const hollow = entry.hatched && kind === "points";
      const swatch = hollow ? element("i", "rb-swatch rb-hollow") : this.swatch(entry.color, entry.hatched);
      if (!entry.series) return element("span", "", swatch, entry.label);
      const button = element("button", "", swatch, entry.label), on = entry.series.some((name) => !this.off.has(name));
      button.ariaPressed = String(on);
      button.onclick = () => {
        entry.series.forEach((name) => (on ? this.off.add(name) : this.off.delete(name)));
        this.draw();
      };
      return button;
    });
    if (ramp) {
      const bar = element("i", "rb-ramp");
      bar.style.backgroundImage = `linear-gradient(to right, ${ramp.colors.map(this.paint).join()})`;
      entries.push(element("span", "", ramp.low, bar, ramp.high));
      if (ramp.missing) entries.push(element("span", "", `× ${ramp.missing}`));
    }
    if (kind === "lanes") {
      entries.push(element("span", "rb-zoom"));
      for (const [label, factor] of [["Zoom in", 0.4], ["Zoom out", 2.5], ["Whole step", Infinity]]) {
        const button = element("button", "", label);
        button.onclick = () => this.zoomBy(factor);
        entries.at(-1).append(button);
      }
    }
    this.legend.replaceChildren(...entries);
    buttons()[focused]?.focus();
  }

  /** @param {number} start @param {number} end in percent of the whole */
  zoomTo(start, end) {
    this.zoom.splice(0, 2, start, end);
    this.echart.setOption({ series: [{}] });
    this.show(undefined);
    this.host.dispatchEvent(new CustomEvent("rankbook-zoom", { bubbles: true }));
  }

  /** Zooms about the mark that is shown, or else the middle. @param {number} factor */
  zoomBy(factor) {
    const [from, to] = this.zoom, span = Math.min(100, Math.max(1e-5, (to - from) * factor)), box = this.target?.box;
    const middle = box ? (this.echart.convertFromPixel({ xAxisIndex: 0 }, box.x + box.w / 2) / this.spec.option.xAxis[0].max) * 100 : (from + to) / 2;
    const start = Math.max(0, Math.min(100 - span, middle - span / 2));
    this.echart.dispatchAction({ type: "dataZoom", start, end: start + span });
  }

  /** Moves a zoomed timeline by half of what it shows. @param {number} way 1 or -1 */
  panBy(way) {
    const [from, to] = this.zoom, start = Math.max(0, Math.min(100 - (to - from), from + (way * (to - from)) / 2));
    if (start !== from) this.echart.dispatchAction({ type: "dataZoom", start, end: start + to - from });
  }

  listen() {
    /** @param {MouseEvent} event */
    const point = (event) => {
      const origin = this.plot.getBoundingClientRect(), x = event.clientX - origin.left, y = event.clientY - origin.top;
      const inside = (/** @type {Target} */ { box }) => x >= box.x && x < box.x + box.w && y >= box.y && y < box.y + box.h;
      this.show(this.layout.hit ? this.layout.hit(x, y) : this.layout.targets().find(inside), x, y);
    };
    this.plot.addEventListener("mousemove", point);
    this.plot.addEventListener("click", (event) => (point(event), this.follow()));
    this.plot.addEventListener("mouseleave", () => this.show(undefined));
    this.plot.addEventListener("blur", () => this.show(undefined));
    // The wheel scrolls the page. Only with Ctrl, or as a pinch, does it reach ECharts and zoom.
    this.plot.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), { capture: true, passive: true });
    this.plot.addEventListener("keydown", (event) => {
      const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      const factor = this.spec.kind === "lanes" && { "+": 0.4, "=": 0.4, "-": 2.5, 0: Infinity }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (move && event.shiftKey && this.spec.kind === "lanes") this.panBy(move);
      else if (move) this.move(move, event.key === "ArrowDown" || event.key === "ArrowUp");
      else if (factor) this.zoomBy(factor);
      else if (event.key === "Enter") this.follow();
      else if (event.key === "Escape" && this.target) this.show(undefined);
      else return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  /** Shows the next mark or the one before. In a grid or a timeline, that is the nearest in the arrow's direction. @param {number} way 1 or -1 @param {boolean} vertical */
  move(way, vertical) {
    const targets = this.layout.targets(), box = this.target?.box, { kind } = this.spec;
    const at = targets.findIndex((t) => t.box.x === box?.x && t.box.y === box.y && t.tip === this.target.tip);
    if (targets.length && (at < 0 || (kind !== "heat" && kind !== "lanes"))) return this.show(targets[at < 0 ? 0 : (at + way + targets.length) % targets.length]);
    const middle = (/** @type {Box} */ b) => b.x + b.w / 2;
    const [next] = targets
      .filter(({ box: b }) => (vertical ? (b.y - box.y) * way > 0 : b.y === box.y && (middle(b) - middle(box)) * way > 0))
      .sort(({ box: a }, { box: b }) => (a.y - b.y) * way || Math.abs(middle(a) - middle(box)) - Math.abs(middle(b) - middle(box)));
    if (next) this.show(next);
    else if (kind === "lanes" && !vertical) this.panBy(way);
  }

  /** Shows the mark with a link, or none. @param {string} [link] @returns {boolean} whether there is one */
  point(link) {
    if (this.layout) this.show(link ? this.layout.targets().find((t) => t.link === link) : undefined);
    return Boolean(this.target);
  }

  follow() {
    if (this.target?.link) this.host.dispatchEvent(new CustomEvent("rankbook-choose", { bubbles: true, detail: this.target.link }));
  }

  /** Outlines a mark and shows its tooltip, beside the pointer if given. @param {Target|undefined} target @param {number} [x] @param {number} [y] */
  show(target, x, y) {
    this.target = target;
    this.tip.hidden = this.outline.hidden = !target;
    this.plot.classList.toggle("rb-linked", Boolean(target?.link));
    if (!target) return;
    const { box } = target;
    Object.assign(this.outline.style, { left: `${box.x}px`, top: `${box.y}px`, width: `${box.w}px`, height: `${box.h}px`, borderRadius: target.round ? "50%" : "2px" });
    const [heading, ...lines] = target.tip.split("\n");
    const rows = lines.map((line) => {
      const [label, value, color, hatched] = line.split("\t");
      return element("div", "", element("span", "", ...(color ? [this.swatch(color, Boolean(hatched))] : []), label), element("b", "", value ?? ""));
    });
    this.tip.replaceChildren(element("strong", "", heading), ...rows);
    x ??= box.x + box.w / 2;
    y ??= box.y + box.h;
    this.tip.style.left = "0";
    const w = this.tip.offsetWidth, h = this.tip.offsetHeight;
    const fitsBelow = y + 14 + h <= Math.min(this.layout.height + 24, innerHeight - this.plot.getBoundingClientRect().top);
    this.tip.style.left = `${Math.max(0, x + 14 + w > this.width ? x - 14 - w : x + 14)}px`;
    this.tip.style.top = `${fitsBelow ? y + 14 : Math.max(-48, y - 14 - h)}px`;
  }
}
