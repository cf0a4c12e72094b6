// Couples two ports by dragging from one to the other, and selects a wire by a click.

/** @import { Target } from "./protocol.js" */
import { getElement } from "./dom.js";
import { select, transientView } from "./client.js";
import { getDiagram } from "./diagram.js";

const [canvas, line] = [getElement("canvas"), getElement("drag-line")];
const MIN_DRAG_DISTANCE = 5;
let hasDragged = false;

const isActive = () => document.body.classList.contains("editing");
/** @param {Element | null | undefined} element */
const findPin = (element) => element?.closest("[data-pin]") ?? null;
/** @param {Element} pin */
const getPort = (pin) => getDiagram().pins[Number(pin.getAttribute("data-pin"))].pattern;
/** @param {Element} wire */
const getWirePorts = (wire) => getDiagram().wires[Number(wire.getAttribute("data-wire"))].map((pin) => getDiagram().pins[pin].pattern);

/** Calls `connect` with the ports at both ends of each drag. @param {(ports: Target[]) => void} connect */
export function handleWiring(connect) {
  canvas.addEventListener("pointerdown", (down) => {
    hasDragged = false;
    const start = isActive() && !down.button ? findPin(/** @type {Element} */ (down.target)) : null;
    const circle = start?.querySelector("circle")?.getBoundingClientRect();
    if (!start || !circle) return;
    down.preventDefault();
    const [startPort, listeners, origin] = [getPort(start), new AbortController(), canvas.getBoundingClientRect()];
    const findEnd = (/** @type {MouseEvent} */ pointer) => findPin(document.elementFromPoint(pointer.x, pointer.y));
    const finish = () => {
      listeners.abort();
      line.removeAttribute("d");
    };
    addEventListener("pointermove", (move) => {
      hasDragged ||= Math.hypot(move.x - down.x, move.y - down.y) > MIN_DRAG_DISTANCE;
      const [x, y] = [circle.x + circle.width / 2 - origin.x, circle.y + circle.height / 2 - origin.y];
      if (hasDragged) line.setAttribute("d", `M${x} ${y}L${move.x - origin.x} ${move.y - origin.y}`);
    }, { signal: listeners.signal });
    addEventListener("pointerup", (up) => {
      const end = findEnd(up);
      finish();
      if (hasDragged && end && end !== start) connect([startPort, getPort(end)]);
    }, { signal: listeners.signal });
    addEventListener("pointercancel", finish, { signal: listeners.signal });
  }, { capture: true });

  canvas.addEventListener("click", (event) => {
    const wire = isActive() && !hasDragged ? /** @type {Element} */ (event.target).closest("[data-wire]") : null;
    if (hasDragged || wire) event.stopImmediatePropagation();
    if (!wire) return;
    select(null);
    transientView.wire = getWirePorts(wire);
  }, { capture: true });
}

export function showSelectedWire() {
  const key = JSON.stringify(transientView.wire);
  for (const wire of canvas.querySelectorAll(transientView.wire ? "[data-wire]" : ".wire.selected")) {
    wire.classList.toggle("selected", JSON.stringify(getWirePorts(wire)) === key);
  }
}
