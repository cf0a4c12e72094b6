//! The requests that the page sends. `page/protocol.d.ts` documents each of them, and the responses.

use std::collections::HashMap;

use imminent_core::Time;
use serde::Deserialize;

use super::pacer::Speed;
use crate::chart::{ChartView, Weighting};
use crate::server::editor::Edit;
use crate::server::target::Target;

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Request {
    Frame(ClientViewState),
    Inspect { path: String },
    Search { text: String },
    Cell { chart: usize, position: [f64; 2] },
    Palette,
    Readout { key: String, view: ChartState, position: [f64; 2], pixel_size: [f64; 2] },
    Export { key: String, view: ChartState, format: ExportFormat },
    Command { command: Command },
}

/// The state of one client that determines the contents of its next frame.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClientViewState {
    /// The version of the frame that the client displays.
    pub version: Option<u64>,
    /// The version of the diagram that the client displays.
    pub diagram_version: Option<u64>,
    pub filter: String,
    pub selected: Option<String>,
    pub chart_width: u16,
    /// The index of the first row of the event list to return.
    #[serde(default)]
    pub event_offset: usize,
    #[serde(default)]
    pub result_filter: String,
    /// The state of each chart that is not in its default state, by key.
    #[serde(default)]
    pub chart_views: HashMap<String, ChartState>,
    pub enlarged: Option<EnlargedChart>,
    #[serde(default)]
    pub is_editing: bool,
    /// The ports at the ends of the selected wire.
    pub wire: Option<[Target; 2]>,
}

/// How a client displays one chart.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct ChartState {
    #[serde(flatten)]
    pub zoom: ChartView,
    /// Makes a plotted port a histogram.
    pub histogram: Option<Weighting>,
}

#[derive(Clone, Deserialize)]
pub(super) struct EnlargedChart {
    pub key: String,
    pub size: [u16; 2],
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum ExportFormat {
    Svg,
    Csv,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Command {
    Step { count: u64 },
    Run,
    Pause,
    Speed { speed: Speed },
    GoTo { time: String, step: Option<u64> },
    StepBack,
    Restart { clear_injections: bool },
    Inject { elapsed: String, input: Input },
    RemoveInjection { index: usize },
    SetParameter { name: String, value: Option<String> },
    Breakpoint { target: Target },
    Plot { target: Target },
    ToggleNode { key: String },
    ToggleArray { array: String },
    TogglePorts { key: String },
    HidePorts,
    Reveal { path: String },
    Edit { edit: Edit, revision: u64 },
    Isolate { path: Option<String> },
}

#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(super) enum Input {
    Test { test: String },
    Typed { port: String, value: String },
}

pub(super) fn parse_time(text: &str) -> Result<Time, String> {
    text.trim().parse().map_err(|error| format!("`{text}` is not a time: {error}"))
}
