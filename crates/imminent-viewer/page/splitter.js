// The draggable splitter between the diagram and the sidebar.

import { getElement, createStoredValue } from "./dom.js";

const splitter = getElement("splitter");
/** The sidebar's fraction of the window width, or null for the style sheet's default. */
const fraction = createStoredValue("sidebar", /** @type {number | null} */ (null));

/** @param {number | null} next */
function resize(next) {
  fraction.set(next);
  document.body.style.setProperty("--sidebar-width", next ? `${100 * next}vw` : null);
}

splitter.onpointerdown = (down) => {
  down.preventDefault();
  splitter.setPointerCapture(down.pointerId);
};
splitter.onpointermove = (move) => {
  if (splitter.hasPointerCapture(move.pointerId)) resize(Math.max(0.15, Math.min(0.75, 1 - move.x / innerWidth)));
};
splitter.ondblclick = () => resize(null);
resize(fraction.get());
