// One chart, with its readout, zoom, pan and export. The server renders it.

/** @import { Chart, ChartView } from "./protocol.js" */
import { createElement, createSmallButton, parseSvg, renderIfChanged } from "./dom.js";
import { chartViews, refresh, select, sendCommand, sendRequest, showToast } from "./client.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** The limits of an axis stay at least this far apart, relative to their magnitude. */
const MIN_RELATIVE_SPAN = 1e-10;
const MAX_SPAN = 1e30;

export class ChartFigure {
  #chart;
  #container = createElement("div", {});
  #markers = createElement("div", { className: "markers" });
  #resetButton = createSmallButton("Reset zoom", () => this.#updateView({ x: undefined, y: undefined }));
  #kindSelect = createElement("select", { ariaLabel: "Kind of plot" });
  #hasDragged = false;
  #isHovered = false;

  /**
   * @param {Chart} chart
   * @param {HTMLElement} sizeButton The button that enlarges the chart, or closes the large view.
   * @param {boolean} isEnlarged
   */
  constructor(chart, sizeButton, isEnlarged) {
    this.#chart = chart;
    const { target } = chart;
    const kinds = [["", "Over time"], ["count", "Histogram by count"], ["time", "Histogram by time"]];
    this.#kindSelect.append(...kinds.map(([value, label]) => createElement("option", { value }, label)));
    this.#kindSelect.onchange = () => {
      this.#updateView({ histogram: this.#kindSelect.value || undefined, x: undefined, y: undefined });
      this.#kindSelect.blur();
    };
    const tools = [
      this.#resetButton,
      ...(target ? [this.#kindSelect] : []),
      ...["svg", "csv"].map((format) => createSmallButton(format.toUpperCase(), () => this.#download(format), { title: "Save what is visible" })),
      sizeButton,
      ...(target && !isEnlarged ? [createSmallButton("×", () => sendCommand({ type: "plot", target }), { ariaLabel: "Remove the plot" })] : []),
    ];
    this.element = createElement("figure", {}, this.#container, this.#markers, createElement("div", { className: "tools" }, ...tools));
    this.#handlePointer(isEnlarged);
  }

  /** @param {Chart} chart */
  show(chart) {
    this.#chart = chart;
    const hint = chart.isEmpty ? [createElement("p", {}, "This port has had no messages yet.")] : [];
    renderIfChanged(this.#container, chart.svg, () => [parseSvg(chart.svg), ...hint]);
    this.#resetButton.hidden = !this.element.classList.toggle("zoomed", Boolean(this.#view.x));
    if (document.activeElement !== this.#kindSelect) this.#kindSelect.value = this.#view.histogram ?? "";
  }

  /** @returns {ChartView} */
  get #view() {
    return chartViews.get()[this.#chart.key] ?? {};
  }

  /** The limits of both axes. The view is ahead of the latest frame during a zoom. */
  get #ranges() {
    return [this.#view.x ?? this.#chart.bounds.ranges[0], this.#view.y ?? this.#chart.bounds.ranges[1]];
  }

  /** @param {ChartView} changes */
  #updateView(changes) {
    chartViews.set({ ...chartViews.get(), [this.#chart.key]: { ...this.#view, ...changes } });
    refresh();
  }

  /** Returns the position of `pointer` on each axis, where 0 and 1 are its limits. @param {MouseEvent} pointer */
  #getFractions(pointer) {
    const { x, y } = new DOMPoint(pointer.x, pointer.y).matrixTransform(this.#container.querySelector("svg")?.getScreenCTM()?.inverse());
    return this.#chart.bounds.pixels.map(([start, end], axis) => ([x, y][axis] - start) / (end - start));
  }

  /** @param {(range: number[], axis: number) => number[]} transform */
  #transformRanges(transform) {
    const [x, y] = this.#ranges.map(transform);
    const isValid = (/** @type {number[]} */ [low, high]) => high - low > MIN_RELATIVE_SPAN * Math.max(Math.abs(low), 1e-20) && high - low < MAX_SPAN;
    if (isValid(x) && (!this.#chart.isPlanar || isValid(y))) this.#updateView({ x, y: this.#chart.isPlanar ? y : undefined });
  }

  /** @param {boolean} isEnlarged */
  #handlePointer(isEnlarged) {
    const container = this.#container;
    /** @type {MouseEvent} */
    let last;
    container.addEventListener("wheel", (event) => {
      // In the sidebar, the plain wheel scrolls.
      if (!isEnlarged && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const [factor, fractions] = [Math.exp(Math.max(-0.5, Math.min(0.5, event.deltaY * 0.003))), this.#getFractions(event)];
      this.#transformRanges(([low, high], axis) => {
        const center = low + fractions[axis] * (high - low);
        return [center + (low - center) * factor, center + (high - center) * factor];
      });
    }, { passive: false });
    container.onpointerdown = (down) => ([last, this.#hasDragged] = [down, false]);
    container.onpointermove = (move) => {
      this.#isHovered = true;
      if (!move.buttons || !this.#view.x || !last) return showTooltip(move, () => this.#fetchReadout(move));
      if (!this.#hasDragged && Math.hypot(move.x - last.x, move.y - last.y) < 4) return;
      const [from, to] = [this.#getFractions(last), this.#getFractions(move)];
      this.#transformRanges(([low, high], axis) => [low, high].map((limit) => limit + (from[axis] - to[axis]) * (high - low)));
      [last, this.#hasDragged] = [move, true];
      container.setPointerCapture(move.pointerId);
      this.#hideReadout();
    };
    container.onpointerleave = () => this.#hideReadout();
    container.ondblclick = () => this.#resetButton.click();
    container.onclick = async (event) => {
      const cell = !this.#hasDragged && (await this.#fetchCell(event));
      if (cell) select(cell[0]);
    };
  }

  #hideReadout() {
    this.#isHovered = false;
    this.#markers.replaceChildren();
    hideTooltip();
  }

  /** Fetches the path and state of the cell under the pointer. @param {MouseEvent} pointer @returns {Promise<[string, string] | null>} */
  async #fetchCell(pointer) {
    const image = this.#container.querySelector("image")?.getBoundingClientRect();
    const position = image && [(pointer.x - image.left) / image.width, (pointer.y - image.top) / image.height];
    const isInside = position && [...position, ...this.#getFractions(pointer)].every((fraction) => fraction >= 0 && fraction < 1);
    return isInside ? sendRequest({ request: "cell", chart: Number(this.#chart.key), position }) : null;
  }

  /** Fetches the values under the pointer, and marks their points. @param {MouseEvent} pointer @returns {Promise<[string, string] | null>} */
  async #fetchReadout(pointer) {
    if (this.#container.querySelector("image")) return this.#fetchCell(pointer);
    const [{ key, title, bounds }, fractions] = [this.#chart, this.#getFractions(pointer)];
    const position = bounds.ranges.map(([low, high], axis) => low + Math.max(0, Math.min(1, fractions[axis])) * (high - low));
    const pixelSize = bounds.ranges.map(([low, high], axis) => (high - low) / (bounds.pixels[axis][1] - bounds.pixels[axis][0]));
    const isInside = fractions.every((fraction) => fraction > -0.02 && fraction < 1.02);
    /** @type {{ lines: string[], points: (number | null)[][] }} */
    const { lines, points } = isInside ? await sendRequest({ request: "readout", key, view: this.#view, position, pixelSize }) : { lines: [], points: [] };
    const svg = this.#container.querySelector("svg");
    const scale = svg ? svg.clientWidth / svg.width.baseVal.value : 1;
    const isVisible = (/** @type {(number | null)[]} */ point) => bounds.ranges.every(([low, high], axis) => (point[axis] ?? NaN) >= low && (point[axis] ?? NaN) <= high);
    this.#markers.replaceChildren(...points.filter((point) => this.#isHovered && isVisible(point)).map((point) => {
      const [left, top] = point.map((value, axis) => `${scale * (bounds.pixels[axis][0] + (Number(value) - bounds.ranges[axis][0]) / pixelSize[axis])}px`);
      const marker = createElement("span", {});
      Object.assign(marker.style, { left, top });
      return marker;
    }));
    return lines.length ? [title, lines.join("\n")] : null;
  }

  /** @param {string} format */
  async #download(format) {
    const { key, title } = this.#chart;
    try {
      const text = await sendRequest({ request: "export", key, view: this.#view, format });
      const href = URL.createObjectURL(new Blob([text], { type: format === "svg" ? "image/svg+xml" : "text/csv" }));
      createElement("a", { href, download: `${title.replace(/[^\p{L}\p{N}._[\]-]+/gu, "_") || "plot"}.${format}` }).click();
      setTimeout(URL.revokeObjectURL, 60_000, href);
    } catch (error) {
      showToast(/** @type {Error} */ (error).message);
    }
  }
}
