// The charts in the sidebar, and the large view of one.

/** @import { Frame } from "./protocol.js" */
import { getElement, createOmissionNote, createSmallButton, renderIfChanged } from "./dom.js";
import { refresh, transientView } from "./client.js";
import { ChartFigure } from "./chart-figure.js";
import { hideTooltip } from "./tooltip.js";

const charts = getElement("charts");
const dialog = /** @type {HTMLDialogElement} */ (getElement("large-view"));
const largeChart = getElement("large-chart");
/** @type {ChartFigure[]} */
let figures = [];
/** @type {ChartFigure | undefined} */
let enlargedFigure;

/** @param {string} key */
function enlarge(key) {
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  transientView.enlarged = { key, size: [largeChart.clientWidth, largeChart.clientHeight] };
  refresh();
}

dialog.onclose = () => {
  transientView.enlarged = null;
  hideTooltip();
  document.body.append(getElement("tooltip"));
  refresh();
};

/** @param {Frame} frame */
export function showCharts({ charts: rendered, enlargedChart, omittedPlotCount }) {
  renderIfChanged(charts, [rendered.map(({ key }) => key), omittedPlotCount], () => {
    figures = rendered.map((chart) => new ChartFigure(chart, createSmallButton("Enlarge", () => enlarge(chart.key)), false));
    return [...figures.map(({ element }) => element), ...createOmissionNote(omittedPlotCount, "plots are not drawn.")];
  });
  figures.forEach((figure, index) => figure.show(rendered[index]));
  renderIfChanged(largeChart, enlargedChart?.key ?? null, () => {
    enlargedFigure = enlargedChart ? new ChartFigure(enlargedChart, createSmallButton("Close", () => dialog.close()), true) : undefined;
    return enlargedFigure ? [enlargedFigure.element] : [];
  });
  if (enlargedChart) enlargedFigure?.show(enlargedChart);
}

let width = 0;
new ResizeObserver(() => {
  if (width !== charts.clientWidth) refresh();
  width = charts.clientWidth;
}).observe(charts);
addEventListener("resize", () => transientView.enlarged && enlarge(transientView.enlarged.key));
