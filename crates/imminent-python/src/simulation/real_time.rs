//! Runs a simulation against the wall clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use imminent::realtime::{self, Speed, TimeMapping, Turn};
use imminent::{StopReason, Time};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::interrupt::{InterruptDeferral, POLL_INTERVAL};
use super::{PortName, Simulation, State, get_reason_name};
use crate::cpython::detach;
use crate::error::{SimulationError, convert_error, lock};
use crate::message::convert_from_json;
use crate::ports::{Direction, Ports};
use crate::time::TimeArgument;

/// Runs a simulation against the wall clock, at `speed` time units per second. After a stall it catches up.
///
/// With `max_lateness`, in seconds, an instant that would begin later than that raises `SimulationError`.
#[pyclass(frozen, module = "imminent")]
pub struct RealTime {
    simulation: Py<Simulation>,
    /// It is locked only together with the simulation's state, so it is never contended.
    driver: Mutex<realtime::RealTime>,
}

fn convert_driver_error(py: Python<'_>, error: realtime::Error) -> PyErr {
    match error {
        realtime::Error::Model(error) => convert_error(py, error),
        realtime::Error::Setup(message) => PyValueError::new_err(message),
        other => SimulationError::new_err(other.to_string()),
    }
}

#[pymethods]
impl RealTime {
    #[new]
    #[pyo3(signature = (simulation, *, speed = 1.0, max_lateness = None))]
    fn new(simulation: Bound<'_, Simulation>, speed: f64, max_lateness: Option<f64>) -> PyResult<RealTime> {
        let speed = Speed::new(speed).map_err(|error| convert_driver_error(simulation.py(), error))?;
        let mut driver = realtime::RealTime::new(speed);
        if let Some(seconds) = max_lateness {
            let lateness = Duration::try_from_secs_f64(seconds);
            driver.fail_beyond(
                lateness
                    .map_err(|error| PyValueError::new_err(format!("invalid `max_lateness`: {error}")))?,
            );
        }
        Ok(RealTime { simulation: simulation.unbind(), driver: driver.into() })
    }

    /// Return a sender of live input. While one is open, a run waits for input when no event is scheduled.
    fn input(&self) -> PyResult<LiveInput> {
        let owner = self.simulation.get();
        let sender = owner.with_state(|state| Ok(lock(&self.driver).input(&state.simulation)))?;
        Ok(LiveInput { sender: Mutex::new(Some(sender)), ports: owner.ports.clone() })
    }

    /// Execute each step at or before `until` at its deadline, counted from now, and return why the run ended.
    #[pyo3(signature = (until = None))]
    fn run(&self, py: Python<'_>, until: Option<TimeArgument>) -> PyResult<&'static str> {
        let owner = self.simulation.get();
        let until = until.map_or(owner.until, |time| time.0);
        let reason = owner.with_state(|state| run_paced(py, &mut lock(&self.driver), owner, state, until));
        owner.take_pause_request();
        reason.map(get_reason_name)
    }

    /// Return the lateness of the instants so far, in seconds, and the counts of the live inputs.
    fn report<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let report = self.simulation.get().with_state(|_| Ok(lock(&self.driver).report()))?;
        convert_from_json(py, &serde_json::to_value(report).unwrap_or_default())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.simulation)
    }
}

fn run_paced(
    py: Python<'_>,
    driver: &mut realtime::RealTime,
    owner: &Simulation,
    State { simulation, recorders }: &mut State,
    until: Time,
) -> PyResult<StopReason> {
    driver.set_time_mapping(TimeMapping {
        time: simulation.now(),
        clock_time: driver.now(),
        speed: driver.speed(),
    });
    let deferral = InterruptDeferral::install(py)?;
    while !owner.take_pause_request() {
        let turn =
            driver.turn(simulation, until, recorders).map_err(|error| convert_driver_error(py, error))?;
        recorders.exception.take().map_or(Ok(()), Err)?;
        match turn {
            Turn::Ran | Turn::Paused => {}
            Turn::Wait(deadline) => detach(py, || driver.wait(deadline.min(driver.now() + POLL_INTERVAL))),
            Turn::Stopped | Turn::Over => {
                match simulation.run_until(until).map_err(|error| convert_error(py, error))? {
                    StopReason::Paused => {}
                    reason => return Ok(reason),
                }
            }
        }
        crate::shutdown::stop_if_exiting();
        py.check_signals()?;
        deferral.poll()?;
    }
    Ok(StopReason::Paused)
}

/// Sends messages to the top-level inputs of a real-time run, from any thread. A `with` statement closes it.
#[pyclass(frozen, module = "imminent")]
pub struct LiveInput {
    sender: Mutex<Option<realtime::LiveInput>>,
    ports: Arc<Ports>,
}

#[pymethods]
impl LiveInput {
    /// Send a message, which arrives at the model time of this moment. It blocks while the input queue is full.
    fn send(&self, port: PortName, message: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, port) = (message.py(), self.ports.find_port(Direction::Input, &port.0)?);
        let message = self.ports.extract_message(Direction::Input, port, message)?.into_boxed();
        let sender =
            lock(&self.sender).clone().ok_or_else(|| PyRuntimeError::new_err("the input is closed"))?;
        detach(py, || sender.send_any(port, message)).map_err(|error| match error {
            realtime::SendError::Closed => PyRuntimeError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }

    /// Declare that no more input will come from this sender.
    fn close(&self) {
        let _sender = lock(&self.sender).take();
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyAny>) {
        self.close();
    }
}
