// The event log, newest first. A click on an entry goes to its step.

/** @import { Frame, LogEntry } from "./protocol.js" */
import { getElement, getInput, createElement, renderIfChanged } from "./dom.js";
import { sendCommand, filter, refresh, transientView } from "./client.js";

const ROW_HEIGHT = 22;
/** A frame has a window of the rows, which starts about this many rows above the first visible one. */
const ROWS_ABOVE = 50;

const [scroller, spacer, body] = [getElement("event-scroller"), getElement("event-spacer"), getElement("events")];

getInput("filter").value = filter.get();
getInput("filter").oninput = () => {
  filter.set(getInput("filter").value);
  scroller.scrollTop = 0;
  refresh();
};

scroller.onscroll = () => {
  const offset = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - ROWS_ABOVE);
  if (Math.abs(offset - transientView.eventOffset) < ROWS_ABOVE / 2) return;
  transientView.eventOffset = offset < ROWS_ABOVE / 2 ? 0 : offset;
  refresh();
};

/** @param {Frame} frame */
export function showEvents({ events, time, step }) {
  const { rows, offset, count, futureCount } = events;
  Object.assign(spacer.style, { height: `${count * ROW_HEIGHT}px`, paddingTop: `${offset * ROW_HEIGHT}px` });
  getElement("event-count").textContent = count ? count.toLocaleString("en") : "";
  renderIfChanged(body, [events, time, step], () =>
    rows.map((entry, index) => {
      const row = renderEntry(entry);
      row.classList.toggle("first", entry.time !== rows[index - 1]?.time || entry.step !== rows[index - 1].step);
      row.classList.toggle("latest", entry.time === time && entry.step === step);
      row.classList.toggle("future", offset + index < futureCount);
      return row;
    }),
  );
}

/** @param {LogEntry} entry */
function renderEntry({ time, step, kind, subject, text }) {
  // A gap has no step number: it extends to the last step at its time.
  const number = Number.isSafeInteger(step) ? step : undefined;
  const cells = { time, step: String(number ?? ""), kind: kind === "gap" ? "" : kind, subject, text };
  return createElement(
    "tr",
    { className: kind, onclick: () => sendCommand({ type: "goTo", time, step: number }) },
    ...Object.entries(cells).map(([className, content]) => createElement("td", { className, title: content }, content)),
  );
}
