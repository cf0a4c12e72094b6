// The results so far, and the warnings.

/** @import { Frame } from "./protocol.js" */
import { getElement, getInput, createDefinitions, createElement, createOmissionNote, renderIfChanged } from "./dom.js";
import { refresh, transientView } from "./client.js";

/** With fewer results, the filter is hidden. */
const MIN_FILTERED_COUNT = 40;

const filter = getInput("result-filter");
filter.oninput = () => {
  transientView.resultFilter = filter.value;
  refresh();
};

/** @param {Frame} frame */
export function showResults({ results, notices }) {
  const { values, omittedCount, totalCount, warnings, omittedWarningCount, note } = results;
  getElement("result-panel").hidden = !totalCount && !warnings.length && !note;
  filter.hidden = totalCount < MIN_FILTERED_COUNT && !filter.value;
  renderIfChanged(getElement("notices"), notices, () => notices.map((notice) => createElement("p", {}, notice)));
  renderIfChanged(getElement("warnings"), [warnings, omittedWarningCount, omittedCount], () => [
    ...warnings.map((warning) => createElement("p", {}, `Warning: ${warning}`)),
    ...createOmissionNote(omittedWarningCount, "warnings are not shown."),
    ...createOmissionNote(omittedCount, "results are not shown. Use the filter to find them."),
  ]);
  renderIfChanged(getElement("results"), [values, note], () => (note ? [note] : renderResults(values)));
}

/** Renders one list per component. @param {[string, string][]} values */
function renderResults(values) {
  /** @type {Map<string, string[][]>} */
  const groups = new Map();
  for (const [key, value] of values) {
    // The bins of a histogram stay with their component.
    const dot = key.includes(".histogram[") ? key.lastIndexOf(".histogram[") : key.lastIndexOf(".");
    const path = key.slice(0, Math.max(0, dot));
    groups.set(path, [...(groups.get(path) ?? []), [key.slice(dot + 1), value]]);
  }
  return [...groups].map(([path, pairs]) => createElement("div", {}, createElement("h3", {}, path), createElement("dl", { className: "facts" }, ...pairs.flatMap(renderResult))));
}

/** Renders one value. The share of a histogram's bin also has a bar. @param {string[]} pair */
function renderResult([name, value]) {
  const [term, definition] = createDefinitions([[name, value]]);
  if (/^histogram\[.*\]\.share$/.test(name)) definition.style.setProperty("--share", `${100 * Number(value) || 0}%`);
  return [term, definition];
}
