// The toolbar, the timeline and the keyboard shortcuts.

/** @import { Frame } from "./protocol.js" */
import { getElement, getInput, onSubmit } from "./dom.js";
import { sendCommand, select, selected } from "./client.js";
import { toggleEditing } from "./editor.js";
import { changeSpeed, toggleRealTime } from "./speed.js";
import { zoomToFit } from "./viewport.js";

const timeline = getInput("timeline");
/** @type {Frame | undefined} */
let frame;
let isScrubbing = false;

const isBusy = () => frame?.state === "running" || frame?.state === "replaying";
const runOrPause = () => sendCommand({ type: isBusy() ? "pause" : "run" });
const step = () => sendCommand({ type: "step", count: 1 });
const stepByCount = () => sendCommand({ type: "step", count: getInput("count").valueAsNumber || 1 });
const stepBack = () => sendCommand({ type: "stepBack" });
const restart = () => sendCommand({ type: "restart", clearInjections: true });

function toggleBreakpoint() {
  const path = selected.get();
  if (path) sendCommand({ type: "breakpoint", target: { path, port: null, isInput: false } });
}

/** @type {Record<string, (event: KeyboardEvent) => unknown>} */
const SHORTCUTS = {
  " ": runOrPause,
  arrowright: (event) => (event.shiftKey ? stepByCount() : step()),
  arrowleft: stepBack,
  home: () => sendCommand({ type: "restart", clearInjections: false }),
  end: () => sendCommand({ type: "goTo", time: "inf" }),
  r: restart,
  g: () => getInput("target-time").select(),
  "/": () => getInput("search").select(),
  e: toggleEditing,
  f: zoomToFit,
  t: toggleRealTime,
  b: toggleBreakpoint,
  "+": () => changeSpeed(1),
  "=": () => changeSpeed(1),
  "-": () => changeSpeed(-1),
  "?": () => getElement("keys").togglePopover(),
  escape: () => (frame?.state === "replaying" ? sendCommand({ type: "pause" }) : (getElement("keys").hidePopover(), select(null))),
};

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const action = SHORTCUTS[event.key.toLowerCase()];
  if (target.matches("input, select, textarea")) {
    if (event.key === "Escape") target.blur();
  } else if (event.key === "Escape" && document.querySelector("dialog[open]")) {
    // The browser closes the dialog.
  } else if (action && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action(event);
  }
});

// Shortcuts are disabled while a field has focus, so fields release it after use.
const blurActiveField = () => /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
for (const slider of [getInput("speed"), timeline]) slider.addEventListener("pointerup", blurActiveField);
addEventListener("submit", blurActiveField);

Object.entries({ run: runOrPause, step, back: stepBack, restart }).forEach(([id, action]) => (getElement(id).onclick = action));
onSubmit("steps", stepByCount);
onSubmit("go", () => sendCommand({ type: "goTo", time: getInput("target-time").value }));
getElement("parent").onclick = () => sendCommand({ type: "isolate", path: null });
timeline.oninput = () => (isScrubbing = true);
timeline.onchange = () => {
  isScrubbing = false;
  const time = Number((timeline.valueAsNumber * Number(frame?.timelineEnd)).toPrecision(3));
  sendCommand({ type: "goTo", time: time.toFixed(9) });
};

/** @param {Frame} next */
export function showControls(next) {
  frame = next;
  const name = frame.isolatedPaths.length ? `${frame.isolatedPaths.join(".")}, alone` : frame.name;
  const texts = {
    name,
    run: frame.state === "replaying" ? "Cancel" : isBusy() ? "Pause" : "Run",
    time: frame.time,
    "step-number": String(frame.step ?? "–"),
    transitions: frame.transitions.toLocaleString("en"),
    status: frame.statusText,
    "timeline-end": frame.timelineEnd,
    error: frame.error ?? "",
    parent: `Back to ${frame.isolatedPaths.slice(0, -1).join(".") || frame.name}`,
  };
  for (const [id, text] of Object.entries(texts)) {
    if (getElement(id).textContent !== text) getElement(id).textContent = text;
  }
  document.title = `${name} · Imminent`;
  document.body.classList.toggle("live", frame.isLive);
  document.body.dataset.state = frame.state;
  getElement("error").hidden = !frame.error;
  getElement("parent").hidden = !frame.isolatedPaths.length;
  getInput("back").disabled = frame.isAtStart && frame.state !== "replaying";
  if (!isScrubbing) timeline.valueAsNumber = Math.min(1, Number(frame.time) / Number(frame.timelineEnd)) || 0;
}
