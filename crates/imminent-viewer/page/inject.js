// The form for injecting input.

/** @import { Frame } from "./protocol.js" */
import { getElement, getInput, createElement, createOmissionNote, createSmallButton, onSubmit, renderIfChanged } from "./dom.js";
import { sendCommand } from "./client.js";

const [port, value] = [getInput("port"), getInput("value")];
/** @type {Frame["inputs"]["ports"]} */
let ports = [];
/** The latest suggested value. A value that the user typed is not overwritten. */
let suggested = "";

/** @param {{ test: string } | { port: string, value: string }} input */
const inject = (input) => sendCommand({ type: "inject", elapsed: getInput("elapsed").value, input });

function suggestValue() {
  const selected = ports.find(({ name }) => name === port.value);
  value.value = suggested = selected?.suggestion ?? "";
  value.placeholder = selected?.takesJobs ? 'a new job, or {"size": 3}' : "";
}

onSubmit("input-form", () => inject({ port: port.value, value: value.value }));
port.onchange = suggestValue;

/** @param {[string, string]} injection @param {number} index */
function renderInjection([time, label], index) {
  const button = createSmallButton("×", () => sendCommand({ type: "removeInjection", index }), { ariaLabel: "Remove the injection" });
  return createElement("li", {}, createElement("span", {}, `at ${time}: ${label}`), button);
}

/** @param {Frame} frame */
export function showInputs({ inputs }) {
  const [names, previousNames] = [inputs.ports.map(({ name }) => name), ports.map(({ name }) => name)];
  ports = inputs.ports;
  getElement("inject").hidden = !ports.length;
  renderIfChanged(port, names, () => names.map((name) => createElement("option", { value: name }, name)));
  if (names.join() !== previousNames.join() || (value.value === suggested && document.activeElement !== value)) suggestValue();
  renderIfChanged(getElement("tests"), inputs.tests, () =>
    inputs.tests.map((test) => createElement("button", { type: "button", onclick: () => inject({ test }) }, test)),
  );
  renderIfChanged(getElement("injections"), inputs.injections, () => inputs.injections.map(renderInjection).reverse());
  renderIfChanged(getElement("input-note"), inputs.omittedPortCount, () => createOmissionNote(inputs.omittedPortCount, "ports are not listed."));
}
