// The HTTP client. The server holds all simulation state, and the page displays the latest frame.

/** @import { ChartView, Command, Frame, Target } from "./protocol.js" */
import { getElement, createStoredValue } from "./dom.js";

const IDLE_MS = 200;
const BUSY_MS = 40;
/** A frame of a live view takes time from the threads that must meet deadlines. */
const LIVE_MS = 100;
const TOAST_MS = 6000;

/** The view state that accompanies each frame request. */
export const filter = createStoredValue("filter", "");
export const selected = createStoredValue("selected", /** @type {string | null} */ (null));
export const chartViews = createStoredValue("charts", /** @type {Record<string, ChartView>} */ ({}));
export const isEditing = createStoredValue("editing", /** @type {boolean | null} */ (null));
export const transientView = {
  eventOffset: 0,
  resultFilter: "",
  /** @type {{ key: string, size: number[] } | null} */
  enlarged: null,
  /** The ports at the ends of the selected wire. @type {Target[] | null} */
  wire: null,
};

let isStale = false;
let wake = () => {};
let toastTimer = 0;
/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/** @param {{ request: string } & Record<string, unknown>} request */
export async function sendRequest(request) {
  const response = await fetch("api", { method: "POST", body: JSON.stringify(request) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Sends commands in call order, and resolves to whether this one was accepted.
 * @param {Command} command
 * @param {(message: string) => void} showError Receives the error message, or an empty string.
 */
export function sendCommand(command, showError = showToast) {
  const accepted = queue
    .then(() => sendRequest({ request: "command", command }))
    .then(() => "", (error) => error.message || "The request failed.")
    .then((message) => (showError(message), refresh(), !message));
  queue = accepted;
  return accepted;
}

/** Selects a component or nothing, and dispatches `selectionreplaced` on the window. @param {string | null} path */
export function select(path) {
  selected.set(path);
  transientView.wire = null;
  dispatchEvent(new Event("selectionreplaced"));
  refresh();
}

/** Requests a full frame immediately. */
export function refresh() {
  isStale = true;
  wake();
}

/** @param {string} message */
export function showToast(message) {
  Object.assign(getElement("toast"), { textContent: message, hidden: !message });
  clearTimeout(toastTimer);
  if (message) toastTimer = setTimeout(showToast, TOAST_MS, "");
}

/** Polls the server indefinitely, and calls `show` with each new frame. @param {(frame: Frame) => void} show */
export async function pollFrames(show) {
  /** @type {Frame | null} */
  let frame = null;
  for (;;) {
    const start = performance.now();
    const next = await fetchFrame(frame);
    if (next) show((frame = next));
    // Slow frames are requested less often, which leaves processor time for the simulation.
    const isBusy = frame?.state === "running" || frame?.state === "replaying";
    const delay = isBusy ? Math.max(frame?.isLive ? LIVE_MS : BUSY_MS, 3 * (performance.now() - start)) : IDLE_MS;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(resolve, isStale ? 0 : Math.min(delay, 1000));
    });
  }
}

/** @param {Frame | null} displayed @returns {Promise<Frame | null>} */
async function fetchFrame(displayed) {
  const version = isStale ? null : displayed?.version;
  isStale = false;
  const viewState = { filter: filter.get(), selected: selected.get(), chartWidth: getElement("charts").clientWidth, chartViews: chartViews.get(), isEditing: Boolean(isEditing.get()), ...transientView };
  try {
    return await sendRequest({ request: "frame", version, diagramVersion: displayed?.diagramVersion, ...viewState });
  } catch {
    if (displayed?.isLive) {
      // The server ends with its run, and the page keeps the last frame.
      if (displayed.state === "running") showToast("The run is no longer answering.");
      return null;
    }
    showToast("The server is not responding. If it was stopped, run `imminent view` again and open its new URL.");
    return null;
  }
}
