// The palette of the types that can be added to a model.

/** @import { PaletteEntry } from "./protocol.js" */
import { getElement, getInput, createElement, renderIfChanged } from "./dom.js";
import { sendRequest } from "./client.js";

const [filter, list] = [getInput("palette-filter"), getElement("palette-list")];
/** @type {PaletteEntry[]} */
let entries = [];
/** @type {(entry: PaletteEntry) => void} */
let choose = () => {};

/** Fetches the types, which include the file's own models. @param {typeof choose} onChoose */
export async function loadPalette(onChoose) {
  choose = onChoose;
  entries = await sendRequest({ request: "palette" }).catch(() => []);
  renderPalette();
}

function renderPalette() {
  const query = filter.value.trim().toLowerCase();
  const matches = [...new Set([...entries.filter(({ name }) => name.includes(query)), ...entries.filter(({ summary }) => summary.toLowerCase().includes(query))])];
  const createItem = (/** @type {PaletteEntry} */ entry) =>
    createElement("li", {}, createElement("button", { onclick: () => choose(entry), ariaLabel: entry.name }, createElement("b", {}, entry.name), createElement("small", {}, entry.summary.replaceAll("`", ""))));
  renderIfChanged(list, matches, () => (matches.length ? matches.map(createItem) : [createElement("li", { className: "note" }, "No such block")]));
}

filter.oninput = renderPalette;
filter.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  list.querySelector("button")?.click();
};
