// Displays the diagram and the phase of each node, and handles pointer events on it.

/** @import { Command, Component, Frame, Diagram, Target } from "./protocol.js" */
import { getElement, parseSvg } from "./dom.js";
import { animateMessages } from "./message-animation.js";
import { includesTarget } from "./inspector.js";
import { sendRequest, sendCommand, select } from "./client.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { bringIntoView, captureAnchor, restoreAnchor, zoomToFit, applyTransform } from "./viewport.js";

const canvas = getElement("canvas");
/** The approximate width in pixels of one character of a node's phase. */
const CHARACTER_WIDTH = 6.2;

/** @type {Diagram} */
let diagram = { svg: "", nodes: [], pins: [], wires: [], hasOmittedWires: false };
/** @type {Frame["nodeStates"]} */
let nodeStates = [];
/** The node that the user expanded or collapsed, and where it was. @type {{ path: string, anchor: ReturnType<typeof captureAnchor> } | undefined} */
let pendingAnchor;
/** @type {string | undefined} */
let displayedModel;
/** @type {string | undefined} */
let pendingRevealPath;
/** @type {string | null} */
let failedComponent = null;

/** Expands the ancestors of a component, selects it and scrolls it into view. @param {string} path */
export async function reveal(path) {
  await sendCommand({ type: "reveal", path });
  pendingRevealPath = path;
  select(path);
}

/** @param {Event} event @param {"node" | "pin" | "action"} kind */
function getDataAttribute(event, kind) {
  return /** @type {Element} */ (event.target).closest(`[data-${kind}]`)?.getAttribute(`data-${kind}`) ?? undefined;
}

/** @param {Event} event */
export const getEventNode = (event) => diagram.nodes[Number(getDataAttribute(event, "node"))];
export const getDiagram = () => diagram;

/** Sends `command`, and keeps the node of `event` where it is. @param {Event} event @param {Command} command */
function toggleExpansion(event, command) {
  const element = /** @type {Element} */ (event.target).closest("[data-node]");
  if (element) pendingAnchor = { path: getEventNode(event).path, anchor: captureAnchor(element) };
  sendCommand(command);
}

/** Returns the element of the node for `path`, or for the array that contains it. @param {string} path */
function findNodeElement(path) {
  const exact = diagram.nodes.findIndex((node) => node.path === path);
  const index = exact >= 0 ? exact : diagram.nodes.findIndex(({ key }) => key === path.replace(/\[\d+\]$/, ""));
  return canvas.querySelector(`[data-node="${index}"]`);
}

canvas.addEventListener("click", (event) => {
  const [node, pin, action] = [getEventNode(event), diagram.pins[Number(getDataAttribute(event, "pin"))], getDataAttribute(event, "action")];
  if (action === "toggleNode") toggleExpansion(event, { type: "toggleNode", key: node.key });
  else if (action === "toggleArray") toggleExpansion(event, { type: "toggleArray", array: node.array ?? "" });
  else if (action === "togglePorts") toggleExpansion(event, { type: "togglePorts", key: node.key });
  else if (action === "revealImminent") reveal(nodeStates[diagram.nodes.indexOf(node)].hiddenImminent ?? node.path);
  else if (pin && event.shiftKey) sendCommand({ type: "breakpoint", target: pin.pattern });
  else if (pin?.isNumber) sendCommand({ type: "plot", target: pin.target });
  else select((pin?.target ?? node)?.path || null);
});

canvas.ondblclick = (event) => {
  const node = getEventNode(event);
  if (node && !getDataAttribute(event, "action")) toggleExpansion(event, { type: "toggleNode", key: node.key });
};

canvas.onpointerover = (event) => {
  const node = getEventNode(event);
  if (node && !node.isExpanded && !event.buttons) showTooltip(event, () => fetchState(node.path));
  else hideTooltip();
};
canvas.onpointerleave = hideTooltip;
canvas.addEventListener("pointerdown", hideTooltip);

/** @param {string} path @returns {Promise<[string, string] | null>} */
async function fetchState(path) {
  /** @type {Component | null} */
  const component = await sendRequest({ request: "inspect", path });
  return component?.atomic ? [path, component.atomic.state || component.atomic.phase] : null;
}

/** @param {Frame} frame */
export function showDiagram(frame) {
  if (frame.diagram) {
    diagram = frame.diagram;
    canvas.replaceChildren(parseSvg(diagram.svg));
    if (displayedModel !== undefined && displayedModel !== frame.isolatedPaths.join()) zoomToFit();
    displayedModel = frame.isolatedPaths.join();
    applyTransform();
    const anchored = pendingAnchor && findNodeElement(pendingAnchor.path);
    if (pendingAnchor && anchored) restoreAnchor(anchored, pendingAnchor.anchor);
    pendingAnchor = undefined;
    getElement("wire-note").hidden = !diagram.hasOmittedWires;
  }
  nodeStates = frame.nodeStates;
  for (const nodeElement of canvas.querySelectorAll("[data-node]")) showNode(nodeElement, frame);
  for (const pin of canvas.querySelectorAll("[data-pin]")) {
    const { target, pattern } = diagram.pins[Number(pin.getAttribute("data-pin"))];
    pin.classList.toggle("plotted", includesTarget(frame.plotted, target));
    pin.classList.toggle("breakpoint", [target, pattern].some((it) => includesTarget(frame.breakpoints, it)));
  }
  animateMessages(canvas, frame);
  if (frame.failedComponent && frame.failedComponent !== failedComponent) reveal(frame.failedComponent);
  failedComponent = frame.failedComponent;
}

/** @param {Element} nodeElement @param {Frame} frame */
function showNode(nodeElement, frame) {
  const index = Number(nodeElement.getAttribute("data-node"));
  const { phase, sigma, isImminent, hasChanged, hiddenImminent } = frame.nodeStates[index];
  /** @type {Target} */
  const target = { path: diagram.nodes[index].path, port: null, isInput: false };
  nodeElement.classList.toggle("imminent", isImminent);
  nodeElement.classList.toggle("changed", hasChanged);
  nodeElement.classList.toggle("selected", frame.selected?.node === index);
  nodeElement.classList.toggle("breakpoint", includesTarget(frame.breakpoints, target));

  const width = Number(nodeElement.querySelector(".body")?.getAttribute("width"));
  const maxLength = Math.max(2, Math.floor((width - 22) / CHARACTER_WIDTH) - sigma.length - 2);
  setText(nodeElement.querySelector(".phase"), phase.length > maxLength ? `${phase.slice(0, maxLength - 1)}…` : phase);
  const hiddenElement = hiddenImminent?.split(".")[target.path.split(".").length - 1];
  nodeElement.classList.toggle("hides-imminent", Boolean(hiddenElement));
  setText(nodeElement.querySelector(".hidden-imminent"), hiddenElement ? `${hiddenElement} is imminent ›` : "");
  setText(nodeElement.querySelector(".sigma"), `σ ${sigma}`);

  if (frame.selected?.node === index && frame.selected.path === pendingRevealPath) {
    pendingRevealPath = undefined;
    bringIntoView(nodeElement);
  }
}

/** @param {Element | null} element @param {string} text */
function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}
