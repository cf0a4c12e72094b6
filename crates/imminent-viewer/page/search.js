// Search for a component by path or type.

import { reveal } from "./diagram.js";
import { getElement, getInput, createElement, createOmissionNote } from "./dom.js";
import { sendRequest } from "./client.js";

const [search, resultList] = [getInput("search"), getElement("search-results")];

/** @returns {Promise<{ paths: string[], omittedCount: number, isPartial: boolean }>} */
const fetchMatches = () => sendRequest({ request: "search", text: search.value });

/** @param {string} path */
function selectMatch(path) {
  search.value = "";
  search.blur();
  resultList.replaceChildren();
  reveal(path);
}

search.oninput = async () => {
  const text = search.value;
  if (!text.trim()) return resultList.replaceChildren();
  const { paths, omittedCount, isPartial } = await fetchMatches();
  if (text !== search.value) return;
  const items = paths.map((path) => createElement("li", {}, createElement("button", { onclick: () => selectMatch(path) }, path)));
  const count = paths.length + omittedCount;
  const summary = count ? `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}` : isPartial ? "No match" : "No such component";
  const caveat = isPartial ? " in the part that was searched. Type the start of a path to search elsewhere." : "";
  resultList.replaceChildren(createElement("li", { className: "note" }, summary + caveat), ...items, ...createOmissionNote(omittedCount, "are not listed."));
};

search.onkeydown = async (event) => {
  const [first] = event.key === "Enter" && search.value.trim() ? (await fetchMatches()).paths : [];
  if (first) selectMatch(first);
};
