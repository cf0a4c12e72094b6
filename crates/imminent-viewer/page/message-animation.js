// Animates messages along their wires. Each stays at its final position until the next step.

/** @import { MessageAnimation, Frame } from "./protocol.js" */
import { LabelPlacer } from "./label-placement.js";

const MAX_DURATION_MS = 550;
const MAX_LABEL_LENGTH = 24;
const LABEL_HEIGHT = 20;
const OBSTACLES = ".node:not(.open) .body, .open > text, .open > .button, .pin text, .delay";
/** If steps are less than this far apart, the wires are highlighted and no message is drawn. */
const MIN_INTERVAL_MS = 100;

let renderedKey = "";
let renderedAt = 0;
let wasRunning = false;

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 */
function appendSvgElement(parent, tag, attributes) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  return element;
}

/** @param {Element} canvas @param {Frame} frame */
export function animateMessages(canvas, frame) {
  const layer = /** @type {SVGGElement | null} */ (canvas.querySelector(".messages"));
  const [key, isRunning] = [JSON.stringify([frame.diagramVersion, frame.transitions, frame.animations]), frame.state === "running"];
  if (!layer || (key === renderedKey && (isRunning || layer.childElementCount))) return;
  const interval = isRunning && wasRunning ? performance.now() - renderedAt : Infinity;
  [renderedKey, renderedAt, wasRunning] = [key, performance.now(), isRunning];

  const busy = new Set(frame.animations.flatMap((animation) => animation.wires));
  /** @type {Element[]} */
  const wires = [];
  canvas.querySelectorAll("[data-wire]").forEach((wire) => (wires[Number(wire.getAttribute("data-wire"))] = wire));
  wires.forEach((wire, index) => wire.classList.toggle("busy", busy.has(index)));
  // Wires from one port overlap, so the highlighted ones are moved to the top.
  canvas.querySelector(".pin")?.before(...canvas.querySelectorAll(".busy"));
  layer.replaceChildren();

  if (interval < MIN_INTERVAL_MS || (isRunning && frame.speed === "unpaced")) return;
  const duration = matchMedia("(prefers-reduced-motion)").matches ? 0 : Math.min(MAX_DURATION_MS, 0.7 * interval);
  /** @type {Set<string>} */
  const labeled = new Set();
  const placer = new LabelPlacer(layer, frame.animations.length ? canvas.querySelectorAll(OBSTACLES) : []);
  for (const animation of frame.animations) {
    const pin = /** @type {SVGGElement | null} */ (canvas.querySelector(`[data-pin="${animation.pin}"]`))?.transform.baseVal[0].matrix;
    const segments = animation.wires.map((wire) => wires[wire].querySelector(".run")?.getAttribute("d"));
    const route = appendSvgElement(layer, "path", { d: pin ? `M${pin.e} ${pin.f}h8` : segments.join("") });
    // The copies of one message share one label.
    const source = `${wires[animation.wires[0]]?.getAttribute("data-from") ?? animation.pin} ${animation.text}`;
    const message = appendSvgElement(layer, "g", { class: "message" });
    const endDistance = drawMessage(message, labeled.has(source) ? "" : formatLabel(animation), route, placer);
    labeled.add(source);
    Object.assign(message.style, { offsetPath: `path("${route.getAttribute("d")}")`, offsetRotate: "0deg", offsetDistance: `${endDistance}px` });
    message.animate({ offsetDistance: ["0px", `${endDistance}px`] }, { duration, easing: "ease-in-out" });
    route.remove();
  }
}

/** @param {MessageAnimation} animation */
function formatLabel({ text, count }) {
  const rounded = text.replace(/\d+\.\d{4,}/g, (digits) => String(Number(Number(digits).toPrecision(digits.indexOf(".") + 3))));
  const short = rounded.replace(/^Job \{ id: \d+:(\d+), created: [\d.]+,?(.*) \}$/, (_, id, fields) => `job ${id}${fields.length < 16 ? fields : ""}`);
  return (short.length > MAX_LABEL_LENGTH ? `${short.slice(0, MAX_LABEL_LENGTH - 1)}…` : short) + (count > 1 ? ` ×${count}` : "");
}

/**
 * Draws a message with a label that covers no obstacle, and returns its final distance along `route`.
 * @param {SVGGElement} message
 * @param {string} text
 * @param {SVGPathElement} route
 * @param {LabelPlacer} placer
 */
function drawMessage(message, text, route, placer) {
  const stem = appendSvgElement(message, "path", {});
  const dot = appendSvgElement(message, "circle", { r: 5 });
  if (!text) return Math.max(route.getTotalLength() / 2, route.getTotalLength() - 18);
  const tag = appendSvgElement(message, "g", {});
  const [pill, caption] = [appendSvgElement(tag, "rect", { y: -LABEL_HEIGHT / 2, height: LABEL_HEIGHT, rx: LABEL_HEIGHT / 2 }), appendSvgElement(tag, "text", { y: 4 })];
  caption.textContent = text;
  const width = Math.max(LABEL_HEIGHT, caption.getComputedTextLength() + 14);
  pill.setAttribute("x", String(-width / 2));
  pill.setAttribute("width", String(width));

  const { distance, dx, dy } = placer.place(route, width, LABEL_HEIGHT);
  tag.setAttribute("transform", `translate(${dx} ${dy})`);
  stem.setAttribute("d", `M0 0L${Math.sign(dx) * LABEL_HEIGHT / 2} ${dy}`);
  if (!dy) dot.remove();
  return distance;
}
