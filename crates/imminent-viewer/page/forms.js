// Builds the forms of the editor.

/** @import { Field } from "./protocol.js" */
import { createElement } from "./dom.js";

/** @typedef {(showError: (message: string) => void) => unknown} Submit */

/** Creates a field with a `key` and a `text`. @param {Partial<Field>} properties @returns {Field} */
export const createField = (properties) => ({ key: "", text: "", help: "", default: "", isRequired: false, choices: [], ...properties });

/** The inputs for a list of fields. */
export class FieldList {
  /** @param {Field[]} fields */
  constructor(fields) {
    this.fields = fields;
    this.inputs = fields.map(createInput);
    const labels = fields.map(({ key, help, isRequired }, index) =>
      createElement("label", { title: help.replaceAll("`", "") }, createElement("span", { className: isRequired ? "required" : "" }, key), this.inputs[index], createElement("small", {}, help.replaceAll("`", ""))),
    );
    this.element = createElement("div", { className: "fields" }, ...labels);
  }

  /** Returns the key and the text of each field that the user has changed. */
  listChanges() {
    return this.fields.flatMap(({ key, text }, index) => (this.inputs[index].value === text ? [] : [[key, this.inputs[index].value]]));
  }

  /** @param {string} key */
  getText(key) {
    return this.inputs[this.fields.findIndex((field) => field.key === key)]?.value.trim() ?? "";
  }
}

/** The inputs for a key that no field has yet. */
export class NewField {
  #key = createElement("input", { placeholder: "new name", ariaLabel: "New parameter", autocomplete: "off" });
  #text = createElement("input", { placeholder: "value", ariaLabel: "Value of the new parameter", autocomplete: "off" });
  element = createElement("div", { className: "fields new-field" }, this.#key, this.#text);

  listChanges() {
    return this.#key.value.trim() ? [[this.#key.value.trim(), this.#text.value]] : [];
  }
}

/** @param {Field} field @returns {HTMLSelectElement | HTMLTextAreaElement} */
function createInput({ key, text, default: defaultText, isRequired, choices }) {
  if (choices.length) {
    const options = [...new Set(["", ...choices, text])].map((value) => createElement("option", { value, selected: value === text }, value || `(${defaultText || "none"})`));
    return createElement("select", { ariaLabel: key, required: isRequired }, ...options);
  }
  const input = createElement("textarea", { ariaLabel: key, value: text, placeholder: defaultText, required: isRequired, rows: 1, spellcheck: false });
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    input.form?.requestSubmit();
  };
  return input;
}

/**
 * Creates a form that shows the error of a rejected edit next to what the user has typed.
 * @param {string} title
 * @param {(Node | string)[]} content
 * @param {string} submitLabel
 * @param {Submit} submit
 * @param {HTMLElement[]} [otherButtons]
 */
export function createForm(title, content, submitLabel, submit, otherButtons = []) {
  const error = createElement("pre", { className: "form-error", role: "alert", hidden: true });
  const buttons = createElement("div", { className: "buttons" }, createElement("button", { className: "small accent" }, submitLabel), ...otherButtons);
  const form = createElement("form", { ariaLabel: title }, createElement("h2", {}, title), ...content, createElement("footer", {}, error, buttons));
  form.onsubmit = (event) => {
    event.preventDefault();
    submit((message) => Object.assign(error, { textContent: message, hidden: !message }));
  };
  return form;
}
