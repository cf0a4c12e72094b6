//! The viewer's state and commands. This module does not depend on HTTP: requests and responses are JSON text.

mod activity;
mod charts;
mod commands;
mod component_index;
mod diagram_state;
mod dynamic_structure;
mod editing;
mod event_log;
mod frame;
mod history;
mod injection;
mod inspector;
mod live;
mod model;
mod observer;
mod pacer;
mod plotted_port;
mod probe;
mod reload;
mod replay;
mod request;
mod run;
mod search;
mod state_text;
mod superdense_time;
mod task;

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use imminent_core::Time;
use imminent_runtime::realtime::Clock;
use serde_json::{Value, json};

use crate::diagram::ExpansionState;
use crate::server::editor::Editor;
use diagram_state::DiagramState;
use history::History;
use injection::Injection;
pub use live::{LiveFeed, LiveView, NodeAssignment};
pub use model::{Model, StartError};
use model::{ModelDescription, ModelSelection};
use pacer::Pacer;
pub use pacer::Speed;
use probe::Probe;
use replay::{QueuedAction, Replay};
use request::Request;
use run::Run;
use task::Task;

/// The state of the viewer for one model: its run, its diagram and the user's settings.
///
/// ```
/// # use imminent_blocks::PulseGenerator;
/// # use imminent_config::factory::Parameters;
/// # use imminent_core::prelude::*;
/// # use imminent_viewer::server::{Model, Session};
/// fn clock(_: &Parameters) -> Coupled {
///     let mut model = Coupled::new();
///     model.add("clock", PulseGenerator::every(Time::whole(2)));
///     model
/// }
///
/// let factory = std::sync::Arc::new(clock);
/// let model = Model { name: "clock".into(), factory, overrides: Default::default(), settings: Default::default() };
/// let mut session = Session::new(model).unwrap();
/// session.handle_request(r#"{ "request": "command", "command": { "type": "step", "count": 3 } }"#)?;
/// while session.is_busy() {
///     session.run_time_slice();
/// }
/// assert_eq!(session.simulation().now(), Time::whole(6));
/// # Ok::<(), String>(())
/// ```
pub struct Session {
    selection: ModelSelection,
    diagram: DiagramState,
    run: Run,
    task: Option<Task>,
    /// The replay that `task` is advancing, if any. `run` is unchanged until it completes, so it can be canceled.
    replay: Option<Replay>,
    /// The actions that wait for the replay.
    queued_actions: VecDeque<QueuedAction>,
    history: History,
    /// Whether `run` has other inputs or observed outputs than a new run would, since a replay has yet to replace it.
    is_run_outdated: bool,
    pacer: Pacer,
    injections: Vec<Rc<Injection>>,
    breakpoints: Vec<Probe>,
    plotted: Vec<Probe>,
    /// The name and the value of each parameter.
    parameters: Vec<(String, String)>,
    /// The components whose processes the page lists.
    process_indices: Vec<usize>,
    editor: Option<Editor>,
    /// The session from which this one's model was isolated.
    outer: Option<Box<Session>>,
    /// The latest model time that any run of this model has reached.
    max_time_reached: Time,
    /// The error message of the latest reload, if it failed.
    file_error: Option<String>,
    replay_error: Option<String>,
    /// What the latest reload could not keep.
    notices: Vec<String>,
    /// A counter that every change increments, so that the page can skip unchanged frames.
    version: u64,
    /// The value of `version` when the diagram last changed.
    diagram_version: u64,
    /// The value of `version` when the diagram was last compared with the dynamic structure.
    structure_version: Option<u64>,
}

impl Session {
    /// Builds `model`, and pauses before its first step.
    ///
    /// # Errors
    /// Fails if the model cannot be built or initialized.
    pub fn new(model: Model) -> Result<Session, StartError> {
        Session::open(ModelSelection::new(model, Vec::new()), None)
    }

    fn open(selection: ModelSelection, expansion: Option<ExpansionState>) -> Result<Session, StartError> {
        let ModelDescription { tree, find_type_name, parameters } = selection.describe()?;
        let run = selection.start_first()?;
        Ok(Session {
            diagram: DiagramState::new(tree, find_type_name, expansion, &run.simulation),
            process_indices: frame::find_process_models(&run.simulation),
            selection,
            run,
            task: None,
            replay: None,
            queued_actions: VecDeque::new(),
            history: History::default(),
            is_run_outdated: false,
            pacer: Pacer::default(),
            injections: Vec::new(),
            breakpoints: Vec::new(),
            plotted: Vec::new(),
            parameters,
            editor: None,
            outer: None,
            max_time_reached: Time::ZERO,
            file_error: None,
            replay_error: None,
            notices: Vec::new(),
            version: 0,
            diagram_version: 0,
            structure_version: None,
        })
    }

    /// Handles one JSON request from the page, and returns the JSON response.
    ///
    /// # Errors
    /// Returns an error message if `request` is malformed or its command is rejected.
    pub fn handle_request(&mut self, request: &str) -> Result<String, String> {
        Ok(self.respond(serde_json::from_str(request).map_err(|error| error.to_string())?)?.to_string())
    }

    fn respond(&mut self, request: Request) -> Result<Value, String> {
        self.update_structure();
        Ok(match request {
            Request::Frame(view) => self.build_frame(&view),
            Request::Inspect { path } => self.inspect(&path),
            Request::Search { text } => json!(self.diagram.search(text.trim())),
            Request::Cell { chart, position } => {
                json!(self.run.observer.chart_set.describe_cell(&self.run.simulation, chart, position))
            }
            Request::Palette => self.get_editor()?.describe_palette()?,
            Request::Readout { key, view, position, pixel_size } => {
                json!(self.find_chart(&key, view)?.chart.read_values(position, pixel_size))
            }
            Request::Export { key, view, format } => json!(self.export_chart(&key, view, format)?),
            Request::Command { command } => {
                self.version += 1;
                json!(self.execute_command(command)?)
            }
        })
    }

    fn inspect(&self, path: &str) -> Value {
        self.diagram.inspect(path, self.run.simulation.find(path).map(inspector::describe_atomic))
    }

    /// Sets the speed of the run.
    ///
    /// # Errors
    /// Returns an error message if the rate in `speed` is not positive, or is an infinite real-time rate.
    pub fn set_speed(&mut self, speed: Speed) -> Result<(), String> {
        self.pacer.set_speed(speed, self.run.simulation.now())
    }

    /// Replaces the wall clock that paces the run, for example with a fake clock in a test.
    pub fn set_clock(&mut self, clock: impl Clock + 'static) {
        self.pacer.clock = Box::new(clock);
        self.pacer.start(self.run.simulation.now());
    }

    /// Returns whether a run or replay is in progress.
    pub fn is_busy(&self) -> bool {
        self.task.is_some()
    }

    /// Returns the time until [`run_time_slice`](Self::run_time_slice) has work, or `Duration::MAX` if paused.
    pub fn time_until_work(&self) -> Duration {
        let delay =
            |task: Task| if task.is_paced { self.pacer.time_until_deadline() } else { Duration::ZERO };
        self.task.map_or(Duration::MAX, delay)
    }

    /// Advances the run or replay for about 10 ms, or for one step if that takes longer.
    pub fn run_time_slice(&mut self) {
        let (true, Some(task)) = (self.time_until_work().is_zero(), &mut self.task) else { return };
        self.version += 1;
        let is_current = self.replay.is_some() || !self.is_run_outdated;
        let run = self.replay.as_mut().map_or(&mut self.run, |replay| &mut replay.run);
        let start = Instant::now();
        let is_done = task.advance(run, &mut self.pacer);
        run.unsaved_duration += start.elapsed();
        if is_current {
            self.history.record(run, self.injections.len());
        }
        self.max_time_reached = self.max_time_reached.max(run.simulation.now());
        if is_done {
            self.task = None;
            self.finish_replay();
            self.start_queued_action();
        }
    }

    /// Returns the simulation that the page shows.
    pub fn simulation(&self) -> &imminent_core::Simulation {
        &self.run.simulation
    }
}
