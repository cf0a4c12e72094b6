// The model's parameters. A value that is entered here applies like `--set`, and changes no file.

/** @import { Frame } from "./protocol.js" */
import { getElement, createElement, renderIfChanged } from "./dom.js";
import { sendCommand } from "./client.js";

/** @param {Frame} frame */
export function showParameters({ parameters }) {
  getElement("parameter-panel").hidden = !parameters.length;
  renderIfChanged(getElement("parameters"), parameters, () =>
    parameters.map(({ name, value, override }) => {
      const input = createElement("input", { value: override ?? value, className: override === null ? "" : "overridden", autocomplete: "off" });
      input.title = "Enter restarts with this value. An empty field restores the default.";
      input.onchange = async () => {
        const text = input.value.trim();
        await sendCommand({ type: "setParameter", name, value: text || null });
        input.value = override ?? value;
        input.blur();
      };
      return createElement("label", {}, createElement("span", {}, name), input);
    }),
  );
}
