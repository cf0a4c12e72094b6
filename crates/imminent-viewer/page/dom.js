// DOM helpers. Text from the model is inserted only as text nodes, never as markup.

/** @param {string} id */
export function getElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function getInput(id) {
  return /** @type {HTMLInputElement} */ (getElement(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function createSmallButton(label, onclick, properties) {
  return createElement("button", { type: "button", className: "small", onclick, ...properties }, label);
}

/** Creates the children of a `dl` element. @param {string[][]} pairs */
export function createDefinitions(pairs) {
  return pairs.flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]);
}

/** @param {string} text SVG from the server. */
export function parseSvg(text) {
  const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  return /** @type {SVGSVGElement} */ (/** @type {Element} */ (root));
}

/** @type {WeakMap<Element, string>} */
const renderedKeys = new WeakMap();

/**
 * Replaces the children of `element` only if `data` has changed, so that a button is not replaced during a click.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => (Node | string)[]} children
 */
export function renderIfChanged(element, data, children) {
  const key = JSON.stringify(data);
  if (renderedKeys.get(element) !== key) {
    renderedKeys.set(element, key);
    element.replaceChildren(...children());
  }
}

/** @param {string} id @param {() => unknown} action */
export function onSubmit(id, action) {
  getElement(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

/**
 * Creates a value in this tab's session storage, which survives a page reload.
 * @template T
 * @param {string} name
 * @param {T} initial
 */
export function createStoredValue(name, initial) {
  const key = `${location.pathname}${name}`;
  /** @type {T} */
  let value = JSON.parse(sessionStorage.getItem(key) ?? "null") ?? initial;
  return {
    get: () => value,
    /** @param {T} next */
    set(next) {
      value = next;
      sessionStorage.setItem(key, JSON.stringify(next));
    },
  };
}

/** Returns a note such as "3 more ports", or nothing if `count` is zero. @param {number} count @param {string} text */
export function createOmissionNote(count, text) {
  return count ? [createElement("p", { className: "note" }, `${count.toLocaleString("en")} more ${text}`)] : [];
}
