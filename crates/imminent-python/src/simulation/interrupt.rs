//! Lets Ctrl-C and other Python threads interrupt a long run, at no cost for each step.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use imminent::observe::{Observer, Step};
use imminent::{Error, Simulation, StopReason, Time};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use super::recorders::Recorders;
use crate::cpython::{detach, keep_attached};
use crate::error::{convert_error, lock};
use crate::shutdown::stop_if_exiting;

/// How often a run returns to Python.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A run starts its timer thread only after this many transitions, which take about as long as that.
const UNTIMED_TRANSITION_COUNT: usize = 500;

/// Pauses a run after a number of transitions.
struct TransitionBudget(usize);

impl Observer for TransitionBudget {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.0 = self.0.saturating_sub(step.transitions().len().max(1));
        if self.0 == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Runs to `until`, and calls `should_continue` after each pause. It releases the GIL unless `calls_python`.
///
/// # Errors
/// Raises the error of the run, or that of a signal handler, after which the run can continue.
pub fn run_interruptibly(
    py: Python<'_>,
    simulation: &mut Simulation,
    until: Time,
    recorders: &mut Recorders,
    calls_python: bool,
    should_continue: impl Fn() -> bool,
) -> PyResult<StopReason> {
    let pause_handle = simulation.pause_handle();
    let deferral = calls_python.then(|| InterruptDeferral::install(py)).transpose()?;
    let mut run_slice = |budget: Option<TransitionBudget>| {
        let mut run = |budget| -> Result<StopReason, Error> {
            match (budget, recorders.as_observer()) {
                (None::<TransitionBudget>, None) => simulation.run_until(until),
                (None, Some(observer)) => simulation.run_until_with(until, observer),
                (budget, observer) => simulation
                    .run_until_with(until, &mut (budget, observer.map(|it| it as &mut dyn Observer))),
            }
        };
        let result =
            if calls_python { keep_attached(py, || run(budget)) } else { detach(py, || run(budget)) };
        stop_if_exiting();
        let reason = result.map_err(|error| convert_error(py, error))?;
        recorders.exception.take().map_or_else(|| py.check_signals(), Err)?;
        deferral.iter().try_for_each(InterruptDeferral::poll)?;
        PyResult::Ok(
            (reason != StopReason::Paused || recorders.has_failed() || !should_continue()).then_some(reason),
        )
    };
    if let Some(reason) = run_slice(Some(TransitionBudget(UNTIMED_TRANSITION_COUNT)))? {
        return Ok(reason);
    }
    thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        thread::Builder::new().spawn_scoped(scope, move || {
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                pause_handle.pause();
            }
        })?;
        loop {
            if let Some(reason) = run_slice(None)? {
                return Ok(reason);
            }
        }
    })
}

/// Calls `work` on another thread, and waits for it without the GIL. After a signal it calls `stop` until `work` returns.
///
/// # Errors
/// Raises the exception of the signal handler.
pub fn run_on_thread<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
    stop: impl Fn(),
) -> PyResult<T> {
    /// That of a main thread.
    const STACK_SIZE: usize = 8 << 20;
    thread::scope(|scope| {
        let ((sender, receiver), mut status) = (mpsc::channel(), Ok(()));
        thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, move || sender.send(work()).is_ok())?;
        let receiver = Mutex::new(receiver);
        loop {
            match detach(py, || lock(&receiver).recv_timeout(POLL_INTERVAL)) {
                Ok(result) => return status.map(|()| result),
                Err(RecvTimeoutError::Timeout) => {
                    status = status.and_then(|()| py.check_signals()).inspect_err(|_| stop())
                }
                Err(RecvTimeoutError::Disconnected) => unreachable!("the thread has panicked"),
            }
        }
    })
}

/// Delays `KeyboardInterrupt` until the end of a step. Raised inside a model, it would end the simulation for good.
pub struct InterruptDeferral<'py>(Bound<'py, PyAny>);

impl<'py> InterruptDeferral<'py> {
    /// Replaces Python's default handler of SIGINT until the result is dropped.
    pub fn install(py: Python<'py>) -> PyResult<Self> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        CLASS.import(py, "imminent._interrupt", "InterruptDeferral")?.call0().map(InterruptDeferral)
    }

    /// Raises `KeyboardInterrupt` if there has been a SIGINT. Since this runs Python code, it also yields the GIL.
    pub fn poll(&self) -> PyResult<()> {
        self.0.call_method0(pyo3::intern!(self.0.py(), "poll")).map(drop)
    }
}

impl Drop for InterruptDeferral<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.call_method0(pyo3::intern!(self.0.py(), "close")) {
            error.write_unraisable(self.0.py(), None);
        }
    }
}
