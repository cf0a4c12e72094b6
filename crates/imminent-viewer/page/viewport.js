// Pan and zoom.

import { getElement, createStoredValue } from "./dom.js";

const canvas = getElement("canvas");
/** The margin in pixels that keeps the fitted diagram clear of the corner controls. */
const MARGIN = { x: 16, y: 48 };
const MAX_FIT_SCALE = 1.35;
/** Below this scale, the smallest text is under 9 pixels. */
const MIN_LEGIBLE_SCALE = 0.85;

/** The user's pan and zoom, or null to fit the diagram to the window. */
const userTransform = createStoredValue("view", /** @type {{ x: number, y: number, scale: number } | null} */ (null));
let hasDragged = false;

const getSvg = () => canvas.querySelector("svg");

const getTransform = () => userTransform.get() ?? getFitTransform();

function getFitTransform() {
  const [width, height] = [getSvg()?.width.baseVal.value ?? 1, getSvg()?.height.baseVal.value ?? 1];
  const fitScale = Math.min((canvas.clientWidth - 2 * MARGIN.x) / width, (canvas.clientHeight - 2 * MARGIN.y) / height);
  const scale = Math.max(0.02, Math.min(MAX_FIT_SCALE, fitScale));
  const centered = { x: (canvas.clientWidth - width * scale) / 2, y: (canvas.clientHeight - height * scale) / 2 };
  return { ...centered, scale };
}

export function applyTransform() {
  const { x, y, scale } = getTransform();
  getSvg()?.style.setProperty("transform", `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`);
}

export function zoomToFit() {
  userTransform.set(null);
  applyTransform();
}

/** @param {number} dx @param {number} dy */
function pan(dx, dy) {
  const { x, y, scale } = getTransform();
  userTransform.set({ x: x + dx, y: y + dy, scale });
  applyTransform();
}

/** @param {number} factor */
function zoom(factor, aroundX = canvas.clientWidth / 2, aroundY = canvas.clientHeight / 2) {
  const { x, y, scale } = getTransform();
  const ratio = Math.max(0.02, Math.min(4, scale * factor)) / scale;
  userTransform.set({ x: aroundX - (aroundX - x) * ratio, y: aroundY - (aroundY - y) * ratio, scale: scale * ratio });
  applyTransform();
}

/** Centers `nodeElement` at a legible scale, unless the fitted diagram is already legible. @param {Element} nodeElement */
export function bringIntoView(nodeElement) {
  if (!userTransform.get() && getTransform().scale >= MIN_LEGIBLE_SCALE) return;
  zoom(Math.max(1, 1 / getTransform().scale));
  const [inner, outer] = [nodeElement.getBoundingClientRect(), canvas.getBoundingClientRect()];
  pan((outer.left + outer.right - inner.left - inner.right) / 2, (outer.top + outer.bottom - inner.top - inner.bottom) / 2);
  keepInView(nodeElement);
}

/** Returns where `nodeElement` is on the screen, and at what scale. @param {Element} nodeElement */
export function captureAnchor(nodeElement) {
  const { left, top } = nodeElement.getBoundingClientRect();
  return { left, top, scale: getTransform().scale };
}

/**
 * Fits a new diagram to the window if it is then legible. Otherwise `nodeElement` takes the position of `anchor`.
 * @param {Element} nodeElement
 * @param {ReturnType<typeof captureAnchor>} anchor
 */
export function restoreAnchor(nodeElement, anchor) {
  if (getFitTransform().scale >= MIN_LEGIBLE_SCALE) return zoomToFit();
  zoom(Math.max(MIN_LEGIBLE_SCALE, Math.min(anchor.scale, userTransform.get() ? Infinity : 1)) / getTransform().scale);
  const { left, top } = nodeElement.getBoundingClientRect();
  pan(anchor.left - left, anchor.top - top);
  keepInView(nodeElement);
}

/** Pans as little as possible to show all of `nodeElement`, or else its top left corner. @param {Element} nodeElement */
function keepInView(nodeElement) {
  const [inner, outer] = [nodeElement.getBoundingClientRect(), canvas.getBoundingClientRect()];
  pan(
    Math.max(outer.left + MARGIN.x - inner.left, Math.min(0, outer.right - MARGIN.x - inner.right)),
    Math.max(outer.top + MARGIN.y - inner.top, Math.min(0, outer.bottom - MARGIN.y - inner.bottom)),
  );
}

canvas.onpointerdown = (down) => {
  let last = down;
  hasDragged = false;
  // The editor has taken over this drag.
  if (down.defaultPrevented) return void (canvas.onpointermove = null);
  canvas.onpointermove = (move) => {
    if (!move.buttons) return void (canvas.onpointermove = null);
    if (!hasDragged && Math.hypot(move.x - down.x, move.y - down.y) < 4) return;
    hasDragged = true;
    canvas.setPointerCapture(move.pointerId);
    pan(move.x - last.x, move.y - last.y);
    last = move;
  };
};

// Suppresses the click event that ends a drag.
canvas.addEventListener("click", (event) => hasDragged && event.stopImmediatePropagation(), { capture: true });

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), event.x - left, event.y - top);
});

getElement("fit").onclick = zoomToFit;
getElement("zoom-in").onclick = () => zoom(1.3);
getElement("zoom-out").onclick = () => zoom(1 / 1.3);
new ResizeObserver(applyTransform).observe(canvas);
