// The sidebar: the selected component, the processes and the breakpoints.

/** @import { Component, Frame, Port, Target } from "./protocol.js" */
import { getElement, createDefinitions, createElement, createOmissionNote, renderIfChanged, createSmallButton } from "./dom.js";
import { sendCommand, sendRequest, select, showToast } from "./client.js";

const [heading, state, ports] = [createElement("div", {}), createElement("div", {}), createElement("ul", {})];
getElement("inspector").append(heading, state, ports);

/** @param {Target[]} targets @param {Target} target */
export function includesTarget(targets, { path, port, isInput }) {
  return targets.some((other) => other.path === path && other.port === port && other.isInput === isInput);
}

/** @param {Frame} frame */
export function showInspector(frame) {
  const { selected, breakpoints, plotted, processes } = frame;
  getElement("inspector").hidden = !selected;
  if (selected) {
    const { atomic, ...rest } = selected;
    renderIfChanged(heading, [rest, breakpoints], () => renderHeading(selected, frame));
    renderIfChanged(state, atomic, () => (atomic ? renderState(atomic) : []));
    renderIfChanged(ports, [rest, breakpoints, plotted], () => [...selected.ports.map((port) => renderPort(port, frame)), ...createOmissionNote(selected.omittedPortCount, "ports are not listed.")]);
  }
  getElement("breakpoint-panel").hidden = !breakpoints.length;
  renderIfChanged(getElement("breakpoints"), breakpoints, () =>
    breakpoints.map((target) => {
      const name = [target.path, target.port].filter(Boolean).join(".");
      return createSmallButton(`${name} ×`, () => sendCommand({ type: "breakpoint", target }), { title: "Remove" });
    }),
  );
  getElement("process-panel").hidden = !processes.length;
  renderIfChanged(getElement("processes"), processes, () => processes.map(renderProcesses));
  getElement("hint").hidden = Boolean(selected) || frame.charts.length > 0;
}

/** The lines that each process model displayed before its latest change. @type {Map<string, Set<string>>} */
const previousLines = new Map();

/** Lists what each process waits for, and highlights those that changed. @param {[string, string]} model */
function renderProcesses([path, text]) {
  const [lines, previous] = [text.split("\n"), previousLines.get(path)];
  previousLines.set(path, new Set(lines));
  const rows = lines.flatMap((line) => {
    const [name, ...rest] = line.split(": ");
    const definition = createDefinitions([[name, rest.join(": ")]]);
    definition.forEach((element) => element.classList.toggle("changed", previous?.has(line) === false));
    return definition;
  });
  return createElement("div", {}, createElement("h3", {}, path), createElement("dl", { className: "facts" }, ...rows));
}

/** @param {"breakpoint" | "plot"} type @param {Target} target @param {Frame} frame */
function createToggle(type, target, frame) {
  const [label, set] = type === "plot" ? ["Plot", frame.plotted] : ["Break", frame.breakpoints];
  return createSmallButton(label, () => sendCommand({ type, target }), { ariaPressed: String(includesTarget(set, target)), className: type === "plot" ? "small" : "small run-control" });
}

/** @param {Component} component @param {Frame} frame */
function renderHeading({ path, type, array }, frame) {
  const isolate = () => sendCommand({ type: "isolate", path }).then(() => select(null));
  const line = createElement(
    "div",
    { className: "heading" },
    createElement("h2", {}, path),
    createElement("span", {}, type),
    createToggle("breakpoint", { path, port: null, isInput: false }, frame),
    createSmallButton("Alone", isolate, { title: "Isolate this component, and inject its inputs", className: "small run-control" }),
    createSmallButton("×", () => select(null), { ariaLabel: "Close" }),
  );
  if (!array) return [line];
  const showElement = (/** @type {string} */ element) => sendCommand({ type: "reveal", path: element }).then(() => select(element));
  const index = createElement("input", { type: "number", min: "0", value: path.slice(array.path.length + 1, -1), required: true, ariaLabel: "Element" });
  index.onchange = async () => {
    const element = `${array.path}[${index.value}]`;
    if (await sendRequest({ request: "inspect", path: element })) showElement(element);
    else showToast(`There is no ${element}.`);
  };
  const createLink = (/** @type {string} */ label, /** @type {string} */ ariaLabel, /** @type {string | null} */ element) =>
    createSmallButton(label, () => element && showElement(element), { ariaLabel, disabled: !element });
  const links = [createLink("‹", "Previous element", array.previous), createLink("›", "Next element", array.next)];
  return [line, createElement("div", { className: "element" }, "element", index, `of ${array.count.toLocaleString("en")}`, ...links)];
}

/** @param {NonNullable<Component["atomic"]>} atomic */
function renderState({ phase, last, next, state, node }) {
  const times = createDefinitions([["phase", phase], ["last event", last], ["next event", next], ...(node ? [["node", node]] : [])]);
  return [createElement("dl", { className: "facts" }, ...times), ...(state ? [createElement("pre", {}, state)] : [])];
}

/** @param {Port} port @param {Frame} frame */
function renderPort({ target, type, isNumber }, frame) {
  const buttons = [...(isNumber ? [createToggle("plot", target, frame)] : []), createToggle("breakpoint", target, frame)];
  return createElement("li", {}, target.port ?? "", createElement("span", {}, `${target.isInput ? "input" : "output"} of ${type}`), ...buttons);
}
