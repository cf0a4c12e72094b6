//! Builds frames, the snapshots that the page displays. `page/protocol.d.ts` describes each field.

use imminent_core::{Error, Results, Simulation, Time};
use serde_json::{Value, json};

use super::charts::render_charts;
use super::event_log::LogEntry;
use super::probe::Probe;
use super::request::ClientViewState;
use super::state_text::{format_state, is_process_model};
use super::{Session, injection};
use crate::svg::truncate_text;

/// The number of rows of the event list in one frame. The page requests those that are scrolled into view.
pub(super) const EVENT_WINDOW_SIZE: usize = 150;
const MAX_INPUT_PORTS: usize = 1000;
const MAX_RESULTS: usize = 200;
const MAX_WARNINGS: usize = 10;
const MAX_PROCESS_MODELS: usize = 4;
/// Collecting results visits every component, which is too slow for each frame above this count.
pub(super) const MAX_COMPONENTS_FOR_RESULTS: usize = 20_000;

impl Session {
    /// Returns the current frame, or `null` if the client already has this version.
    pub(super) fn build_frame(&mut self, view: &ClientViewState) -> Value {
        if view.is_editing && !self.diagram.expansion.shows_all_ports && self.get_editor().is_ok() {
            self.version += 1;
            self.update_expansion(|it, _| it.shows_all_ports = true);
        }
        if view.version == Some(self.version) {
            return Value::Null;
        }
        let next = self.run.next_time();
        let (charts, enlarged_chart) = render_charts(
            &self.run.observer.build_charts(&self.run.simulation, |key| view.chart_views.get(key).copied()),
            view,
        );
        let (simulation, observer) = (&self.run.simulation, &self.run.observer);
        let (state, status_text) = self.get_status(next);
        let (entries, future_count) = observer.log.filter_entries(&view.filter);
        let list_targets =
            |probes: &[Probe]| Value::from_iter(probes.iter().map(|probe| json!(probe.target)));
        json!({
            "version": self.version,
            "name": self.selection.model.name,
            "isolatedPaths": self.selection.isolated_paths,
            "state": state,
            "statusText": status_text,
            "error": self.file_error.clone().or(self.replay_error.clone()).or(self.run.error.as_ref().map(ToString::to_string)),
            "failedComponent": self.run.error.as_ref().and_then(get_failed_component),
            "time": simulation.now().to_string(),
            "step": observer.last_step.filter(|last| last.time == simulation.now() && last.has_step_number()).map(|last| last.step),
            "isAtStart": self.run.position().is_none(),
            "timelineEnd": if self.run.until.is_finite() { self.run.until } else { self.max_time_reached }.to_string(),
            "transitions": simulation.transitions(),
            "speed": self.pacer.speed(),
            "diagramVersion": self.diagram_version,
            "diagram": (view.diagram_version != Some(self.diagram_version)).then(|| self.diagram.to_json()),
            "nodeStates": self.diagram.describe_nodes(&self.diagram.measure_nodes(simulation), [simulation.now(), next], &observer.log.changed),
            "animations": self.diagram.list_animations(&observer.log.animations),
            "events": describe_events(&entries, future_count, view.event_offset),
            "charts": charts,
            "enlargedChart": enlarged_chart,
            "omittedPlotCount": observer.chart_set.omitted_count(),
            "selectedPath": view.selected,
            "selected": view.selected.as_ref().map(|path| self.inspect(path)),
            "results": self.collect_results(&view.result_filter),
            "processes": describe_processes(simulation, &self.process_indices),
            "isLive": false,
            "parameters": self.describe_parameters(),
            "editor": self.get_editor().ok().map(|it| it.describe(view.is_editing, view.selected.as_deref().unwrap_or_default(), view.wire.as_ref())),
            "notices": Vec::from_iter(self.notices.iter().cloned().chain(self.describe_outdated_structure())),
            "breakpoints": list_targets(&self.breakpoints),
            "plotted": list_targets(&self.plotted),
            "inputs": self.describe_inputs(),
        })
    }

    fn get_status(&self, next: Time) -> (&'static str, String) {
        match (&self.replay, self.task, &self.run.observer.hit_breakpoint) {
            (Some(replay), ..) => {
                ("replaying", format!("Replaying, at time {}", replay.run.simulation.now().whole_units()))
            }
            (_, Some(task), _) => match self.pacer.lateness(next).as_secs_f64() {
                lateness @ 0.5.. if task.is_paced => {
                    ("running", format!("Running, {lateness:.1} s behind the wall clock"))
                }
                _ => ("running", "Running".into()),
            },
            _ if self.run.error.is_some() => ("failed", "Failed".into()),
            (.., Some(name)) => ("paused", format!("Breakpoint at {name}")),
            _ if !next.is_finite() && self.run.simulation.is_stopped_by_model() => {
                ("ended", "The model stopped the run".into())
            }
            _ if !next.is_finite() => ("ended", "No pending events".into()),
            _ if next > self.run.until => ("ended", "End of the run".into()),
            _ => ("paused", format!("Next event at {next}")),
        }
    }

    /// Returns the results so far whose keys contain `filter`, and their warnings.
    fn collect_results(&self, filter: &str) -> Value {
        let simulation = &self.run.simulation;
        let note = explain_missing_results(simulation, simulation.now());
        let results = note.is_none().then(|| simulation.results().ok()).flatten().unwrap_or_default();
        describe_results(&results, filter, note)
    }

    fn describe_parameters(&self) -> Value {
        let describe = |(name, value): &(String, String)| {
            let given =
                self.selection.model.overrides.iter().find(|(other, _)| other == name).map(|(_, text)| text);
            json!({ "name": name, "value": truncate_text(value, 2000), "override": given })
        };
        self.parameters.iter().map(describe).collect()
    }

    fn describe_inputs(&self) -> Value {
        let simulation = &self.run.simulation;
        let mut tests = Vec::new();
        for test in injection::list_test_inputs(simulation) {
            tests.extend((!tests.contains(&test.name)).then_some(test.name));
        }
        let port_list = &simulation.interface().inputs;
        let port = |id| json!({ "name": port_list.label(id), "suggestion": injection::suggest_value(port_list, id), "takesJobs": injection::takes_jobs(port_list, id) });
        json!({
            "tests": tests,
            "ports": port_list.ids().take(MAX_INPUT_PORTS).map(port).collect::<Value>(),
            "omittedPortCount": port_list.ids().skip(MAX_INPUT_PORTS).count(),
            "injections": self.injections.iter().map(|it| json!([it.instant.get().time.to_string(), it.label])).collect::<Value>(),
        })
    }
}

/// Returns the indices of the first few process models outside dynamic models.
pub(super) fn find_process_models(simulation: &Simulation) -> Vec<usize> {
    let components =
        simulation.components().take(simulation.static_component_count().min(MAX_COMPONENTS_FOR_RESULTS));
    components.filter(|it| is_process_model(*it)).take(MAX_PROCESS_MODELS).map(|it| it.index()).collect()
}

/// Returns the path and the state of each process model in `indices`.
pub(super) fn describe_processes(simulation: &Simulation, indices: &[usize]) -> Vec<[String; 2]> {
    indices
        .iter()
        .filter_map(|&index| simulation.component(index))
        .map(|it| [it.path(), format_state(it)])
        .collect()
}

/// Returns why the results at time `now` are not shown, if they are not.
pub(super) fn explain_missing_results(simulation: &Simulation, now: Time) -> Option<String> {
    match simulation.settings().warm_up {
        end if now < end => Some(format!("Statistics start at time {end}.")),
        _ if simulation.components().len() > MAX_COMPONENTS_FOR_RESULTS => {
            Some(format!("Results are not shown for over {MAX_COMPONENTS_FOR_RESULTS} components."))
        }
        _ => None,
    }
}

/// Returns the window of `entries` that starts at `offset`.
pub(super) fn describe_events(entries: &[&LogEntry], future_count: usize, offset: usize) -> Value {
    let offset = offset.min(entries.len().saturating_sub(EVENT_WINDOW_SIZE));
    let rows = &entries[offset..entries.len().min(offset + EVENT_WINDOW_SIZE)];
    json!({ "rows": rows, "offset": offset, "count": entries.len(), "futureCount": future_count })
}

/// Returns the first of the `results` whose keys contain `filter`, and the warnings. `note` says why there are none.
pub(super) fn describe_results(results: &Results, filter: &str, note: Option<String>) -> Value {
    let filter = filter.trim().to_lowercase();
    let mut matches =
        results.iter().filter(|(key, _)| filter.is_empty() || key.to_lowercase().contains(&filter));
    let format_entry = |(key, value)| json!([key, truncate_text(&crate::report::format_value(value), 200)]);
    let values = Value::from_iter(matches.by_ref().take(MAX_RESULTS).map(format_entry));
    let warnings = results.warnings();
    json!({
        "values": values,
        "omittedCount": matches.count(),
        "totalCount": results.iter().len(),
        "warnings": Value::from_iter(warnings.iter().take(MAX_WARNINGS).map(ToString::to_string)),
        "omittedWarningCount": warnings.len().saturating_sub(MAX_WARNINGS),
        "note": note,
    })
}

/// Returns the path of the component that `error` is attributed to.
fn get_failed_component(error: &Error) -> Option<&String> {
    match error {
        Error::Model { component, .. } | Error::OutOfRange { component, .. } => Some(component),
        Error::ZeroTimeLoop { components, .. } => components.first(),
        Error::TooManyMessages { senders, .. } | Error::MessageGrowth { senders, .. } => senders.first(),
        _ => None,
    }
}
