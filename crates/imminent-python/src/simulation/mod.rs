//! The class `imminent.Simulation`.

mod bench;
mod cell_states;
mod checkpoint;
mod component;
mod interrupt;
mod real_time;
mod recorders;
mod results;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};

use imminent::plot::{ChartSet, render_charts};
use imminent::recipe::{Overrides, RestoreMode};
use imminent::{PauseHandle, Settings, StopReason, Time};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::error::{convert_error, convert_io_error, get_type_name};
use crate::model::{Endpoint, build_top_level};
use crate::ports::{Direction, Ports};
use crate::time::TimeArgument;
use crate::tracked::{Tracked, Tracker};
pub use bench::Bench;
pub use checkpoint::CheckpointArgument;
pub use component::ComponentSnapshot;
use component::{find_component, get_python_state};
pub use interrupt::{POLL_INTERVAL, run_on_thread};
pub use real_time::{LiveInput, RealTime};
use recorders::Recorders;

/// A model that has been built and initialized, and can be run.
///
/// The simulation changes the model's Python objects in place, so each of them can be part of only one simulation.
/// `seed` is 1 by default. `warm_up` is the time at which statistics start, and overrides that of the model. `plots`
/// enables `plot`, and `checkpoints` enables `save`. `restore` is a checkpoint to start from, as bytes or as a path; with
/// a `seed` the run gets new random streams. Restoring unpickles the states, so trust a checkpoint as you would a script.
/// `classic` selects the semantics of Classic DEVS, and `visits` enables the method of that name.
#[pyclass(frozen, weakref, module = "imminent")]
pub struct Simulation {
    /// It is locked while a method runs. Another call then fails instead of waiting, since it may come from a model.
    state: Mutex<State>,
    tracker: Tracker,
    ports: Arc<Ports>,
    /// The model's own end time.
    until: Time,
    pause_handle: PauseHandle,
    is_pause_requested: AtomicBool,
}

struct State {
    simulation: imminent::Simulation,
    recorders: Recorders,
}

impl Simulation {
    /// Returns whether `pause` has been called, and clears the request.
    fn take_pause_request(&self) -> bool {
        self.is_pause_requested.swap(false, Ordering::Relaxed)
    }

    /// Calls `work` with exclusive access to the state.
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> PyResult<T>) -> PyResult<T> {
        let mut state = match self.state.try_lock() {
            Ok(state) => state,
            Err(TryLockError::Poisoned(error)) => error.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(PyRuntimeError::new_err(
                    "the simulation is running, so only `pause` can be called from a model or from another thread; a \
                     model reads the time from `x.now` and `y.now`",
                ));
            }
        };
        self.tracker.collect(|| work(&mut state))
    }
}

/// The name of one of the top-level model's ports, or its `Endpoint`.
pub struct PortName(pub String);

impl FromPyObject<'_, '_> for PortName {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match value.cast::<Endpoint>() {
            Ok(endpoint) => endpoint.get().get_own_label().map(PortName),
            Err(_) => value.extract().map(PortName),
        }
    }
}

fn get_reason_name(reason: StopReason) -> &'static str {
    match reason {
        StopReason::EndTimeReached => "end_time_reached",
        StopReason::NoPendingEvents => "no_pending_events",
        StopReason::StoppedByModel => "stopped_by_model",
        StopReason::Paused => "paused",
    }
}

#[pymethods]
impl Simulation {
    #[new]
    #[pyo3(signature = (model, *, seed = None, warm_up = None, plots = false, checkpoints = false, restore = None, classic = false, visits = false))]
    #[allow(clippy::too_many_arguments, reason = "they are keyword arguments")]
    fn new(
        model: &Bound<'_, PyAny>,
        seed: Option<u64>,
        warm_up: Option<TimeArgument>,
        plots: bool,
        checkpoints: bool,
        restore: Option<CheckpointArgument>,
        classic: bool,
        visits: bool,
    ) -> PyResult<Simulation> {
        let (py, tracker, mut settings) = (model.py(), Tracker::default(), Settings::default());
        (settings.seed, settings.records_plots) = (seed.unwrap_or(settings.seed), plots);
        settings.tracks_visits = visits;
        let settings = if checkpoints { settings.enable_checkpoints() } else { settings };
        let (simulation, ports, until) = tracker.collect(|| {
            let (mut scenario, ports) = build_top_level(model, &Overrides::new(), classic)?;
            scenario.warm_up = warm_up.map_or(scenario.warm_up, |time| time.0);
            // `run` can be given a later end time than the model's own.
            let until = std::mem::replace(&mut scenario.until, Time::INFINITY);
            if let Some(CheckpointArgument(checkpoint)) = restore {
                scenario = scenario
                    .restore(checkpoint, seed.map_or(RestoreMode::SavedSeed, |_| RestoreMode::GivenSeed));
            }
            PyResult::Ok((scenario.start(settings).map_err(|error| convert_error(py, error))?, ports, until))
        })?;
        let mut recorders = Recorders::default();
        recorders.visits = visits.then(imminent::trace::VisitTable::new);
        recorders.charts = plots.then(|| ChartSet::new(&simulation).with_default_output_plots(&simulation));
        Ok(Simulation {
            pause_handle: simulation.pause_handle(),
            state: Mutex::new(State { simulation, recorders }),
            tracker,
            ports,
            until,
            is_pause_requested: false.into(),
        })
    }

    /// Execute every step at or before `until`, and return why the run ended.
    ///
    /// The default is the model's own end time. Without one, the run ends when no event is scheduled. Many short runs
    /// equal one long one, also after a `KeyboardInterrupt`. `trace` is a file for the messages and states of this run,
    /// in the format of its extension; `only` restricts it to the components and ports that match its patterns.
    #[pyo3(signature = (until = None, *, trace = None, only = Vec::new()))]
    fn run(
        &self,
        py: Python<'_>,
        until: Option<TimeArgument>,
        trace: Option<PathBuf>,
        only: Vec<String>,
    ) -> PyResult<&'static str> {
        let until = until.map_or(self.until, |time| time.0);
        self.with_state(|State { simulation, recorders }| {
            match &trace {
                Some(path) => recorders.open_trace_file(simulation, path, &only)?,
                None if !only.is_empty() => return Err(PyValueError::new_err("`only` needs `trace`")),
                None => {}
            }
            let should_continue = || !self.is_pause_requested.load(Ordering::Relaxed);
            let calls_python = self.tracker.has_references();
            let reason =
                interrupt::run_interruptibly(py, simulation, until, recorders, calls_python, should_continue);
            self.take_pause_request();
            let close_result = recorders.close_trace_file(simulation);
            let reason = reason.map(get_reason_name)?;
            close_result
                .map(|()| reason)
                .map_err(|error| convert_io_error(&trace.unwrap_or_default(), &error))
        })
    }

    /// Execute one step and return its time, or return `None` if no event is scheduled.
    fn step(&self, py: Python<'_>) -> PyResult<Option<f64>> {
        self.with_state(|State { simulation, recorders }| {
            let time = simulation.step_with(recorders).map_err(|error| convert_error(py, error))?;
            recorders.exception.take().map_or(Ok(time.map(Time::as_f64)), Err)
        })
    }

    /// Return a table that holds the current states, and gains each later message and state.
    ///
    /// A pattern such as `"line[*].cpu"` or `"cpu.done"` selects components or ports. The default is all.
    #[pyo3(signature = (*only))]
    fn record_trace<'py>(&self, py: Python<'py>, only: Vec<String>) -> PyResult<Bound<'py, PyAny>> {
        self.with_state(|state| state.recorders.record_trace(&state.simulation, &only))?.into_table(py)
    }

    /// Return a table that gains each later output of the top-level model. Unless all are numbers, they are JSON.
    fn record_outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.with_state(|state| Ok(state.recorders.record_outputs(&state.simulation)))?.into_table(py)
    }

    /// Return a table with a row for each visit of a job to a block that has ended so far.
    fn visits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let columns = self.with_state(|state| {
            Ok(state.recorders.visits.as_ref().map(crate::table::Columns::from_visits))
        })?;
        let create_error =
            || PyValueError::new_err("`visits` needs a simulation that was created with `visits=True`");
        columns.ok_or_else(create_error)?.into_table(py)
    }

    /// Call `listener(time, port, message)` for each later output of the top-level model.
    fn on_output(&self, listener: &Bound<'_, PyAny>) -> PyResult<()> {
        if !listener.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "`listener` must be callable, not {}",
                get_type_name(listener)
            )));
        }
        self.with_state(|state| {
            state.recorders.listeners.push(Tracked::new(listener));
            Ok(())
        })
    }

    /// Return the charts of the `Plot` blocks and the cell spaces, or else of the numeric outputs.
    fn plot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let svg = self.with_state(|state| match &mut state.recorders.charts {
            None => {
                Err(PyValueError::new_err("`plot` needs a simulation that was created with `plots=True`"))
            }
            Some(charts) if charts.is_empty() => Err(PyValueError::new_err(
                "there is nothing to draw; add a `Plot` block, a cell space or a numeric output",
            )),
            Some(charts) => Ok(render_charts(&charts.build_charts(&state.simulation))),
        })?;
        py.import("imminent._display")?.call_method1("Svg", (svg,))
    }

    /// Return a table with the name, the coordinates and the last sent state of each cell of a space.
    ///
    /// The default is the first space.
    #[pyo3(signature = (path = None))]
    fn cell_states<'py>(&self, py: Python<'py>, path: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        self.with_state(|state| cell_states::read_cell_states(&state.simulation, path))?.into_table(py)
    }

    /// Return a checkpoint of the run, for `restore`. With `path`, it also replaces that file atomically.
    #[pyo3(signature = (path = None))]
    fn save<'py>(
        &self,
        py: Python<'py>,
        path: Option<PathBuf>,
    ) -> PyResult<Bound<'py, pyo3::types::PyBytes>> {
        let checkpoint = self.with_state(|state| match *state.simulation.settings() {
            settings if settings != settings.enable_checkpoints() => Err(PyValueError::new_err(
                "`save` needs a simulation that was created with `checkpoints=True`",
            )),
            _ => state.simulation.save().map_err(|error| convert_error(py, error)),
        })?;
        path.iter().try_for_each(|path| checkpoint::write_file(path, &checkpoint))?;
        Ok(pyo3::types::PyBytes::new(py, checkpoint.as_bytes()))
    }

    /// Make the current run, or else the next one, return before its next step. Any thread or model can call this.
    fn pause(&self) {
        self.is_pause_requested.store(true, Ordering::Relaxed);
        self.pause_handle.pause();
    }

    /// Schedule a message on one of the top-level model's own inputs.
    fn inject(&self, time: TimeArgument, port: PortName, message: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, port) = (message.py(), self.ports.find_port(Direction::Input, &port.0)?);
        let message = self.ports.extract_message(Direction::Input, port, message)?;
        self.with_state(|state| {
            state
                .simulation
                .inject_any(time.0, port, message.as_message())
                .map_err(|error| convert_error(py, error))
        })
    }

    /// The current time.
    #[getter]
    fn now(&self) -> PyResult<f64> {
        self.with_state(|state| Ok(state.simulation.now().as_f64()))
    }

    /// The time of the next step, or infinity if there is none.
    #[getter]
    fn next_time(&self) -> PyResult<f64> {
        self.with_state(|state| Ok(state.simulation.next_time().as_f64()))
    }

    /// The number of transitions so far.
    #[getter]
    fn transition_count(&self) -> PyResult<u64> {
        self.with_state(|state| Ok(state.simulation.transitions()))
    }

    /// Return what the components report for a run that ends now. Each of their warnings is a `ModelWarning`.
    fn results<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let results =
            self.with_state(|state| state.simulation.results().map_err(|error| convert_error(py, error)))?;
        results::convert_results(py, &results)
    }

    /// Return the Python object of the atomic component at `path`, such as `line[2].cpu`.
    fn state(&self, py: Python<'_>, path: &str) -> PyResult<Py<PyAny>> {
        self.with_state(|state| get_python_state(py, find_component(&state.simulation, path)?))
    }

    /// Return a snapshot of the atomic component at `path`.
    fn component(&self, path: &str) -> PyResult<ComponentSnapshot> {
        self.with_state(|state| find_component(&state.simulation, path).map(Into::into))
    }

    /// Return a snapshot of every atomic component, in depth-first order.
    fn components(&self) -> PyResult<Vec<ComponentSnapshot>> {
        self.with_state(|state| Ok(state.simulation.components().map(Into::into).collect()))
    }

    fn __repr__(&self) -> String {
        self.now().map_or("<Simulation, running>".into(), |now| format!("<Simulation at time {now}>"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        // A running simulation is reachable from the stack, and may change its references without the GIL.
        self.state.try_lock().map_or(Ok(()), |_state| self.tracker.traverse(visit))
    }
}
