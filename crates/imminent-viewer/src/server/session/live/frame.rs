//! Builds the frames of a live view, by merging the states of its simulations.

use std::ops::Range;

use imminent_core::{Results, Time};
use serde_json::{Value, json};

use super::super::activity::Activity;
use super::super::charts::{KeyedChart, render_charts};
use super::super::event_log::{LogEntry, MessageAnimation};
use super::super::frame::{
    EVENT_WINDOW_SIZE, describe_events, describe_processes, describe_results, explain_missing_results,
};
use super::super::probe::Probe;
use super::super::request::ClientViewState;
use super::super::superdense_time::SuperdenseTime;
use super::{Host, LiveSession};
use crate::chart::Shape;

/// What a frame needs from each simulation.
struct FrameQuery {
    view: ClientViewState,
    index_ranges: Vec<[Range<usize>; 2]>,
    process_indices: Vec<usize>,
    plotted: Vec<Probe>,
}

/// The state of the components that one simulation runs.
struct HostState {
    name: Option<String>,
    now: Time,
    last_step: Option<SuperdenseTime>,
    transition_count: u64,
    outcome: Option<Result<(), String>>,
    activities: Vec<Activity>,
    /// The newest entries of the log that match the filter, and the number of all that do.
    entries: (Vec<LogEntry>, usize),
    animations: Vec<MessageAnimation>,
    changed: Vec<String>,
    charts: Vec<Option<KeyedChart>>,
    results: Results,
    processes: Vec<[String; 2]>,
    selected: Option<Value>,
}

impl FrameQuery {
    fn read_state(&self, mut host: Host<'_>) -> HostState {
        let (simulation, view) = (host.simulation, &self.view);
        let charts = host.build_charts(&self.plotted, |key| view.chart_views.get(key).copied());
        let measure = |ranges: &[Range<usize>; 2]| {
            let indices = ranges.clone().into_iter().flatten().filter(|&index| host.is_hosted(index));
            Activity::measure(indices.filter_map(|index| simulation.component(index)))
        };
        let (observer, name) = (&host.recording.observer, host.assignment.names.get(host.node).cloned());
        let (entries, entry_count) = (
            observer.log.filter_entries(&view.filter).0,
            view.event_offset.saturating_add(EVENT_WINDOW_SIZE),
        );
        // Derived results need those of all nodes.
        let collect_results =
            || if name.is_some() { simulation.collect_component_results() } else { simulation.results() };
        let process_indices =
            Vec::from_iter(self.process_indices.iter().copied().filter(|&index| host.is_hosted(index)));
        HostState {
            now: simulation.now(),
            last_step: observer.last_step,
            transition_count: simulation.transitions(),
            outcome: host.recording.outcome.clone(),
            activities: self.index_ranges.iter().map(measure).collect(),
            entries: (entries.iter().copied().take(entry_count).cloned().collect(), entries.len()),
            animations: observer.log.animations.clone(),
            changed: observer.log.changed.clone(),
            charts,
            results: explain_missing_results(simulation, simulation.now())
                .map_or_else(|| collect_results().unwrap_or_default(), |_| Results::default()),
            processes: describe_processes(simulation, &process_indices),
            selected: view.selected.as_ref().and_then(|path| host.describe_atomic(path)),
            name,
        }
    }
}

impl LiveSession {
    /// Returns the current frame, or `null` if a run that has started does not answer.
    pub(super) fn build_frame(&mut self, view: ClientViewState) -> Value {
        let (view, session) = (ClientViewState { version: None, ..view }, &self.session);
        let query = FrameQuery {
            view: view.clone(),
            index_ranges: session.diagram.index_ranges.clone(),
            process_indices: session.process_indices.clone(),
            plotted: session.plotted.clone(),
        };
        let changes = match self.query_hosts(move |host| query.read_state(host)) {
            Some(states) => self.merge_states(states, &view),
            None if self.has_started => return Value::Null,
            None => json!({ "state": "running", "statusText": "Waiting for the run to start" }),
        };
        let mut frame = self.session.build_frame(&view);
        frame["isLive"] = true.into();
        frame
            .as_object_mut()
            .into_iter()
            .zip(changes.as_object())
            .for_each(|(frame, changes)| frame.extend(changes.clone()));
        frame
    }

    /// Returns the fields of a frame that depend on `states`.
    fn merge_states(&mut self, mut states: Vec<HostState>, view: &ClientViewState) -> Value {
        self.has_started = true;
        let (charts, enlarged_chart) = render_charts(
            &merge_charts(states.iter_mut().map(|it| std::mem::take(&mut it.charts)).collect()),
            view,
        );
        let now = states.iter().map(|state| state.now).max().unwrap_or(Time::ZERO);
        let last_step = states.iter().filter_map(|state| state.last_step).max();
        let latest =
            || states.iter().filter(|state| state.last_step.map(|it| it.time) == last_step.map(|it| it.time));

        let mut entries = Vec::from_iter(states.iter().flat_map(|state| &state.entries.0));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.instant));
        let mut events = describe_events(&entries, 0, view.event_offset);
        events["count"] = states.iter().map(|state| state.entries.1).sum::<usize>().into();

        let mut results = Results::default();
        for state in &states {
            state.results.iter().for_each(|(key, value)| results.report(key, value.clone()));
            results.extend_warnings(state.results.warnings().to_vec());
        }
        // The other nodes repeat an error with a prefix.
        let error = states.iter().filter_map(|state| state.outcome.clone()?.err()).min_by_key(String::len);
        let names = Vec::from_iter(states.iter().filter_map(|state| state.name.as_deref())).join(", ");
        let (state, status_text) = match (&error, states.iter().all(|state| state.outcome.is_some())) {
            (Some(_), _) => ("failed", "Failed".into()),
            (None, true) => ("ended", "The run has ended".into()),
            (None, false) if names.is_empty() => ("running", "Live".into()),
            (None, false) => ("running", format!("Live, on {names}")),
        };
        let diagram = &self.session.diagram;
        json!({
            "state": state,
            "statusText": status_text,
            "error": error,
            "time": now.to_string(),
            "step": last_step.filter(|last| last.time == now).map(|last| last.step),
            "transitions": states.iter().map(|state| state.transition_count).sum::<u64>(),
            "nodeStates": self.describe_nodes(&states, now, &Vec::from_iter(latest().flat_map(|it| it.changed.clone()))),
            "animations": diagram.list_animations(&Vec::from_iter(latest().flat_map(|it| it.animations.clone()))),
            "events": events,
            "charts": charts,
            "enlargedChart": enlarged_chart,
            "selected": view.selected.as_ref().map(|path| diagram.inspect(path, states.iter().find_map(|it| it.selected.clone()))),
            "results": describe_results(&results, &view.result_filter, explain_missing_results(self.session.simulation(), now)),
            "processes": Vec::from_iter(states.iter().flat_map(|state| &state.processes)),
        })
    }

    fn describe_nodes(&self, states: &[HostState], now: Time, changed: &[String]) -> Value {
        let diagram = &self.session.diagram;
        let merge = |index: usize| {
            states
                .iter()
                .map(|state| state.activities[index].clone())
                .fold(Activity::default(), Activity::merge)
        };
        let activities = Vec::from_fn(diagram.index_ranges.len(), merge);
        let next =
            activities.iter().filter_map(|it| Some(it.earliest.as_ref()?.0)).min().unwrap_or(Time::INFINITY);
        let mut descriptions = diagram.describe_nodes(&activities, [now, next], changed);
        for (index, [range, _]) in
            diagram.index_ranges.iter().enumerate().filter(|(index, _)| activities[*index].count == 0)
        {
            if let Some(&node) = range.clone().next().and_then(|first| self.assignment.nodes.get(first)) {
                descriptions[index]["phase"] =
                    format!("on {}", self.assignment.names[usize::from(node)]).into();
                descriptions[index]["sigma"] = "?".into();
            }
        }
        descriptions
    }
}

/// Merges the charts that the simulations have built. A chart that none of them can draw is left out.
pub(super) fn merge_charts(by_host: Vec<Vec<Option<KeyedChart>>>) -> Vec<KeyedChart> {
    let merge_lists = |first: Vec<Option<KeyedChart>>, second: Vec<_>| {
        first
            .into_iter()
            .zip(second)
            .map(|(first, second)| first.into_iter().chain(second).reduce(merge_chart))
            .collect()
    };
    by_host.into_iter().reduce(merge_lists).into_iter().flatten().flatten().collect()
}

fn merge_chart(mut merged: KeyedChart, other: KeyedChart) -> KeyedChart {
    let chart = &mut merged.chart;
    // The clock of each node is at its own latest event.
    chart.x.range = chart.x.range.into_iter().chain(other.chart.x.range).max_by(|a, b| a[1].total_cmp(&b[1]));
    for (layer, other) in chart.layers.iter_mut().zip(other.chart.layers) {
        let ends =
            [&layer.shape, &other.shape].map(|shape| if let Shape::Steps(end) = shape { *end } else { 0.0 });
        if layer.points.is_empty() {
            *layer = other;
        } else if layer.is_function_of_x() && !other.points.is_empty() {
            layer.points.extend(other.points);
            layer.points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        }
        if let Shape::Steps(end) = &mut layer.shape {
            *end = ends[0].max(ends[1]);
        }
    }
    merged
}
