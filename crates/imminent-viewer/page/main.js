import { showCharts } from "./charts.js";
import { showControls } from "./controls.js";
import { showDiagram } from "./diagram.js";
import { showEditor } from "./editor.js";
import { showEvents } from "./events.js";
import { showInputs } from "./inject.js";
import { showInspector } from "./inspector.js";
import { showParameters } from "./parameters.js";
import { showResults } from "./results.js";
import "./search.js";
import { pollFrames } from "./client.js";
import { showSpeed } from "./speed.js";
import "./splitter.js";
import { refreshTooltip } from "./tooltip.js";

pollFrames((frame) => {
  for (const show of [showControls, showSpeed, showDiagram, showEditor, showEvents, showInspector, showInputs, showParameters, showResults, showCharts]) show(frame);
  refreshTooltip();
});
