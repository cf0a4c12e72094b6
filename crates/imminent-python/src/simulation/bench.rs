//! The actions of `imminent.Bench`.

use std::sync::Arc;

use imminent::recipe::Overrides;
use imminent::testing::{BenchError, UntypedBench};
use imminent::{Settings, Time};
use pyo3::exceptions::PyAssertionError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::component::{find_component, get_python_state};
use super::{ComponentSnapshot, PortName, results};
use crate::error::{add_note, convert_error};
use crate::message::convert_message;
use crate::model::build_scenario;
use crate::ports::{Direction, Ports};
use crate::time::TimeArgument;
use crate::tracked::Tracker;

/// The base class of `imminent.Bench`, which adds the assertions.
#[pyclass(subclass, module = "imminent._native")]
pub struct Bench {
    /// The mutex is never locked; it only makes the class `Sync`.
    bench: std::sync::Mutex<UntypedBench>,
    tracker: Tracker,
    ports: Arc<Ports>,
}

type Chained<'py> = PyResult<PyRefMut<'py, Bench>>;

impl Bench {
    fn get_bench(&mut self) -> &mut UntypedBench {
        self.bench.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

fn perform<'py>(
    mut this: PyRefMut<'py, Bench>,
    action: impl FnOnce(&mut UntypedBench) -> Result<(), BenchError>,
) -> Chained<'py> {
    let (py, tracker) = (this.py(), this.tracker.clone());
    let bench = this.get_bench();
    let exception = match tracker.collect(|| action(bench)) {
        Ok(()) => return Ok(this),
        Err(BenchError::Simulation(error)) => convert_error(py, error),
        Err(error) => PyAssertionError::new_err(format!("at time {}: {error}", bench.now())),
    };
    Err(add_note(py, exception, bench.trajectory().to_string()))
}

#[pymethods]
impl Bench {
    #[new]
    #[pyo3(signature = (model, *, seed = 1))]
    fn new(model: &Bound<'_, PyAny>, seed: u64) -> PyResult<Bench> {
        let (py, tracker) = (model.py(), Tracker::default());
        let (simulation, ports) = tracker.collect(|| {
            let (scenario, ports) = build_scenario(model, &Overrides::new())?;
            PyResult::Ok((
                scenario.start(Settings::default().seed(seed)).map_err(|error| convert_error(py, error))?,
                ports,
            ))
        })?;
        let is_atomic = model.is_instance(crate::atomic::get_atomic_class(py)?)?;
        Ok(Bench { bench: UntypedBench::new(simulation, is_atomic).into(), tracker, ports })
    }

    /// Wait for `elapsed` and deliver a message. If the model is then imminent, the transition is confluent.
    fn input<'py>(
        this: PyRefMut<'py, Self>,
        elapsed: TimeArgument,
        port: PortName,
        message: &Bound<'py, PyAny>,
    ) -> Chained<'py> {
        let port = this.ports.find_port(Direction::Input, &port.0)?;
        let message = this.ports.extract_message(Direction::Input, port, message)?;
        perform(this, |bench| bench.input(elapsed.0, &[(port, message.as_message())]))
    }

    /// Behave like `input`, with the messages that the model's `test_inputs` declares as `name`.
    fn test_input<'py>(this: PyRefMut<'py, Self>, elapsed: TimeArgument, name: &str) -> Chained<'py> {
        perform(this, |bench| bench.test_input(elapsed.0, name))
    }

    /// Advance the clock. Steps at exactly the new time stay pending, so that input can coincide with them.
    fn wait(this: PyRefMut<'_, Self>, elapsed: TimeArgument) -> Chained<'_> {
        perform(this, |bench| bench.wait(elapsed.0))
    }

    /// Add a message to the input of the next `step`, which then occurs at the current time.
    fn give<'py>(this: PyRefMut<'py, Self>, port: PortName, message: &Bound<'py, PyAny>) -> Chained<'py> {
        let port = this.ports.find_port(Direction::Input, &port.0)?;
        let message = this.ports.extract_message(Direction::Input, port, message)?;
        perform(this, |bench| bench.give(port, message.as_message()))
    }

    /// Advance the clock to the next step and execute it.
    fn step(this: PyRefMut<'_, Self>) -> Chained<'_> {
        perform(this, UntypedBench::step)
    }

    /// Execute steps until one produces output.
    fn next_output(this: PyRefMut<'_, Self>) -> Chained<'_> {
        perform(this, UntypedBench::next_output)
    }

    /// Execute every step at or before `until`, which must be finite, and advance the clock to it.
    fn run_until(this: PyRefMut<'_, Self>, until: TimeArgument) -> Chained<'_> {
        if until.0 > Time::MAX {
            return Err(pyo3::exceptions::PyValueError::new_err(format!(
                "`until` must be at most {}",
                Time::MAX
            )));
        }
        perform(this, |bench| bench.run_until(until.0))
    }

    /// The current time.
    #[getter]
    fn now(&mut self) -> f64 {
        self.get_bench().now().as_f64()
    }

    /// The time until the next step.
    #[getter]
    fn time_advance(&mut self) -> f64 {
        self.get_bench().time_advance().as_f64()
    }

    /// The latest messages and states, one on each line.
    #[getter]
    fn trajectory(&mut self) -> String {
        self.get_bench().trajectory().to_string()
    }

    /// Return the time and the message of each output during the latest action, on one port or on all.
    #[pyo3(signature = (port = None))]
    fn outputs<'py>(
        &mut self,
        py: Python<'py>,
        port: Option<PortName>,
    ) -> PyResult<Vec<(f64, Bound<'py, PyAny>)>> {
        let port = port.map(|port| self.ports.find_port(Direction::Output, &port.0)).transpose()?;
        let outputs =
            self.get_bench().outputs().iter().filter(|output| port.is_none_or(|port| port == output.1));
        outputs.map(|(time, _, message)| Ok((time.as_f64(), convert_message(py, &**message)?))).collect()
    }

    /// Return the Python object of a component. An atomic model under test is called `model`.
    #[pyo3(signature = (path = "model"))]
    fn state(&mut self, py: Python<'_>, path: &str) -> PyResult<Py<PyAny>> {
        get_python_state(py, find_component(self.get_bench().simulation(), path)?)
    }

    /// Return a snapshot of a component.
    #[pyo3(signature = (path = "model"))]
    fn component(&mut self, path: &str) -> PyResult<ComponentSnapshot> {
        find_component(self.get_bench().simulation(), path).map(Into::into)
    }

    /// Return what the components report for a run that ends at the latest step.
    fn results<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        results::convert_results(
            py,
            &self.get_bench().simulation().results().map_err(|error| convert_error(py, error))?,
        )
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.tracker.traverse(visit)
    }
}
