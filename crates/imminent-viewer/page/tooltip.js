// The tooltip, which follows the state of what the pointer is over.

import { getElement, createElement } from "./dom.js";

/** @typedef {() => Promise<[string, string] | null> | null} ContentSource Fetches the heading and the body. */

const tooltip = getElement("tooltip");
/** @type {{ pointer: MouseEvent, fetchContent: ContentSource } | null} */
let current = null;
let isFetching = false;
let isStale = false;

/** @param {MouseEvent} pointer @param {ContentSource} fetchContent */
export function showTooltip(pointer, fetchContent) {
  current = { pointer, fetchContent };
  refreshTooltip();
}

export function hideTooltip() {
  current = null;
  tooltip.hidden = true;
}

/** Fetches the content again. At most one request is in flight. */
export async function refreshTooltip() {
  isStale = true;
  while (isStale && current && !isFetching) {
    const { pointer, fetchContent } = current;
    [isStale, isFetching] = [false, true];
    const content = await fetchContent()?.catch(() => null);
    isFetching = false;
    tooltip.hidden = !content || !current;
    if (!content) continue;
    tooltip.replaceChildren(createElement("h2", {}, content[0]), createElement("pre", {}, content[1]));
    // A modal dialog covers everything outside it.
    (document.querySelector("dialog[open]") ?? document.body).append(tooltip);
    tooltip.style.left = `${Math.max(0, Math.min(pointer.clientX + 16, innerWidth - tooltip.offsetWidth - 8))}px`;
    tooltip.style.top = `${Math.max(0, Math.min(pointer.clientY + 18, innerHeight - tooltip.offsetHeight - 8))}px`;
  }
}
