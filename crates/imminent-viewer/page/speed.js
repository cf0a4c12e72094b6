// The speed control: a step rate, unpaced, or real time.

/** @import { Frame, Speed } from "./protocol.js" */
import { getElement, getInput } from "./dom.js";
import { sendCommand } from "./client.js";

/** The slider's values, in steps per second and in model time units per second. */
const STEP_RATES = [0.25, 0.5, 1, 1.5, 3, 6, 15, 40, 100, 1000, 10000, Infinity];
const REAL_TIME_RATES = [0.01, 0.1, 0.25, 0.5, 1, 2, 5, 10, 60, 300, 3600, 86400];

const [slider, button] = [getInput("speed"), getElement("real-time")];
let isRealTime = false;
/** The latest rate of each mode, which is restored when the mode is toggled. */
const latest = { steps: 1.5, units: 1 };

function sendSpeed() {
  /** @type {Speed} */
  const stepped = Number.isFinite(latest.steps) ? { steps: latest.steps } : "unpaced";
  sendCommand({ type: "speed", speed: isRealTime ? { realTime: latest.units } : stepped });
}

/** @param {number} delta */
export function changeSpeed(delta) {
  slider.valueAsNumber += delta;
  if (isRealTime) latest.units = REAL_TIME_RATES[slider.valueAsNumber];
  else latest.steps = STEP_RATES[slider.valueAsNumber];
  sendSpeed();
}

export function toggleRealTime() {
  isRealTime = !isRealTime;
  sendSpeed();
}

slider.oninput = () => changeSpeed(0);
button.onclick = toggleRealTime;

/** @param {Frame} frame */
export function showSpeed({ speed }) {
  const [unit, rates, rate] =
    speed === "unpaced" ? ["step", STEP_RATES, Infinity] : "steps" in speed ? ["step", STEP_RATES, speed.steps] : ["unit", REAL_TIME_RATES, speed.realTime];
  isRealTime = rates === REAL_TIME_RATES;
  latest[isRealTime ? "units" : "steps"] = rate;
  button.ariaPressed = String(isRealTime);
  getElement("speed-label").textContent = Number.isFinite(rate) ? `${rate} ${unit}${rate === 1 ? "" : "s"}/s` : "unpaced";
  if (document.activeElement !== slider) slider.valueAsNumber = Math.max(0, rates.findLastIndex((value) => value <= rate));
}
