//! The argument of `initialize`.

use std::sync::Arc;

use imminent::Time;
use imminent::dynamic::{PortId, StreamFactory};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::Clock;
use crate::ports::{Direction, Ports};
use crate::random::wrap_stream;
use crate::time::TimeArgument;

/// Gives `initialize` its random streams, and information on the component and the run.
#[pyclass(module = "imminent")]
pub struct Setup {
    /// The component's path, such as `line[2].cpu`.
    #[pyo3(get)]
    pub(super) path: String,
    /// The component's depth-first position among the atomic components.
    #[pyo3(get)]
    index: u64,
    /// The time at which statistics start.
    #[pyo3(get)]
    warm_up: f64,
    /// The time at which the component starts. It is 0 unless a dynamic model adds the component later.
    #[pyo3(get)]
    now: f64,
    /// It is `None` once `initialize` has returned.
    pub(super) elapsed: Option<Time>,
    streams: StreamFactory,
    ports: Arc<Ports>,
    coupled_outputs: Vec<PortId>,
}

impl Setup {
    /// Copies what `setup` offers to a component with `ports`.
    pub fn new(setup: &imminent::Setup, ports: &Arc<Ports>) -> Setup {
        Setup {
            path: setup.path(),
            index: setup.identity(),
            warm_up: setup.warm_up().as_f64(),
            now: setup.now().as_f64(),
            elapsed: Some(Time::ZERO),
            streams: setup.create_stream_factory(),
            ports: ports.clone(),
            coupled_outputs: ports
                .interface
                .outputs
                .ids()
                .filter(|&port| setup.is_coupled_at(port))
                .collect(),
        }
    }
}

#[pymethods]
impl Setup {
    /// Return a random stream that depends only on the seed and the path. Each further call returns another one.
    fn random<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        wrap_stream(py, self.streams.create_next())
    }

    /// Return a stream for one purpose, such as `"service"`. It does not change when the model gains other streams.
    fn random_for<'py>(&self, py: Python<'py>, purpose: &str) -> PyResult<Bound<'py, PyAny>> {
        wrap_stream(py, self.streams.create_for(purpose))
    }

    /// Return a clock to keep in the state, so that `internal` and `time_advance` can read the time.
    fn clock(&self) -> Clock {
        Clock
    }

    /// Start the component as if it had entered its initial state `elapsed` ago, which is at most its time advance.
    fn set_elapsed(&mut self, elapsed: TimeArgument) -> PyResult<()> {
        let message = "`set_elapsed` can be called only while `initialize` runs";
        *self.elapsed.as_mut().ok_or_else(|| PyRuntimeError::new_err(message))? = elapsed.0;
        Ok(())
    }

    /// Return whether an output port reaches a component or an output of the top model.
    fn is_coupled(&self, output: &str) -> PyResult<bool> {
        Ok(self.coupled_outputs.contains(&self.ports.find_port(Direction::Output, output)?))
    }
}
