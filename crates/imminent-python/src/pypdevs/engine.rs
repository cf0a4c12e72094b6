//! The class through which `Simulator` controls a run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};

use super::DEVSException;
use super::copy::CopyMethod;
use super::model::{EventTimes, Timestamp, get_time_advance};
use super::step::{State, Submodel};

/// Runs the atomic models of one `Simulator`.
#[pyclass(frozen, module = "imminent._native")]
pub struct Engine {
    state: Mutex<State>,
    have_routes_changed: AtomicBool,
}

impl Engine {
    fn lock(&self) -> PyResult<MutexGuard<'_, State>> {
        self.state.try_lock().or(Err(DEVSException::new_err(
            "the simulator is inside a step; only `modelTransition` can add and remove models during a simulation",
        )))
    }

    /// Drops the cached routes if the structure has changed.
    #[inline]
    fn refresh_routes(&self, state: &mut State) {
        if self.have_routes_changed.load(Ordering::Relaxed) {
            self.have_routes_changed.store(false, Ordering::Relaxed);
            // `clear` would take time in proportion to the table's largest size.
            state.routes = Default::default();
        }
    }
}

#[pymethods]
impl Engine {
    /// `is_minimal` selects the arithmetic of the minimal kernel, which does not round times.
    #[new]
    fn new(is_minimal: bool) -> Engine {
        Engine {
            state: Mutex::new(State { is_minimal, ..State::default() }),
            have_routes_changed: false.into(),
        }
    }

    /// Set the semantics, the number of the method of `setMessageCopy`, and the function that traces a transition.
    fn configure(&self, is_classic: bool, copy_method: u8, trace: Option<Py<PyAny>>) -> PyResult<()> {
        let (mut state, methods) = (self.lock()?, [CopyMethod::Pickle, CopyMethod::Custom, CopyMethod::None]);
        (state.is_classic, state.trace) = (is_classic, trace);
        state.copier.method = methods[usize::from(copy_method.min(2))];
        Ok(())
    }

    /// Initialize an atomic model at the current time, as the next `model_id`.
    fn add(&self, model: Bound<'_, PyAny>) -> PyResult<()> {
        let (mut state, times) = (self.lock()?, EventTimes::of(&model)?);
        let ((now, age), index) = (state.clock, state.models.len());
        let last_time = now - model.getattr("elapsed")?.extract::<Option<f64>>()?.unwrap_or_default();
        times.get().set_last((last_time, u64::from(!state.is_minimal)));
        let next_time = last_time + get_time_advance(&model, now)?;
        times.get().set_next((next_time, if next_time == now { age.max(1) } else { 1 }));
        model.setattr("model_id", index)?;
        state.events.schedule(index, times.get().get_next());
        state.models.push(Some(Submodel { object: model.unbind(), times, is_imminent: false, inputs: None }));
        Ok(())
    }

    /// Remove the model with this `model_id`.
    fn remove(&self, index: usize) -> PyResult<()> {
        let mut state = self.lock()?;
        if state.models.get_mut(index).and_then(Option::take).is_some() {
            state.events.cancel(index);
        }
        Ok(())
    }

    /// Set the time of the next internal transition of the model with this `model_id`.
    fn reschedule(&self, index: usize, time: f64) -> PyResult<()> {
        let State { models, events, .. } = &mut *self.lock()?;
        if let Some(Some(model)) = models.get(index) {
            model.times.get().set_next((time, 1));
            events.schedule(index, (time, 1));
        }
        Ok(())
    }

    /// Make the next step ask each port for its receivers again.
    fn invalidate_routes(&self) {
        self.have_routes_changed.store(true, Ordering::Relaxed);
    }

    /// The timestamp of the latest step.
    #[getter]
    fn clock(&self) -> PyResult<Timestamp> {
        Ok(self.lock()?.clock)
    }

    /// The timestamp of the next step.
    #[getter]
    fn next_timestamp(&self) -> PyResult<Timestamp> {
        Ok(self.lock()?.events.find_next())
    }

    /// Execute the steps up to and including the time `until`, and return whether `should_stop` ended the run.
    ///
    /// `should_stop` is called before each step, with the timestamp of the previous one or, in the minimal kernel, of
    /// that step. `after_step` is called with the models that made a transition.
    fn run(
        &self,
        py: Python<'_>,
        until: f64,
        should_stop: Option<Bound<'_, PyAny>>,
        after_step: Option<Bound<'_, PyAny>>,
    ) -> PyResult<bool> {
        let mut state = self.lock()?;
        loop {
            let next = state.events.find_next();
            if let Some(should_stop) = &should_stop
                && should_stop.call1((if state.is_minimal { next } else { state.clock },))?.is_truthy()?
            {
                return Ok(true);
            }
            if next.0 > until || next.0 == f64::INFINITY {
                return Ok(false);
            }
            self.refresh_routes(&mut state);
            let models = state.execute_step(py, None, after_step.is_some())?;
            if let Some(after_step) = &after_step {
                drop(state);
                after_step.call1((models,))?;
                state = self.lock()?;
            }
        }
    }

    /// Execute a step at `time` that delivers `messages` from outside to `port`, and return the receivers.
    fn interrupt<'py>(
        &self,
        time: f64,
        port: Bound<'py, PyAny>,
        messages: Bound<'py, PyList>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let mut state = self.lock()?;
        self.refresh_routes(&mut state);
        state.execute_step(port.py(), Some((time, port, messages)), true)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        // A running engine is reachable from the stack.
        let Ok(state) = self.state.try_lock() else { return Ok(()) };
        for model in state.models.iter().flatten() {
            visit.call(&model.object).and(visit.call(&model.inputs))?;
        }
        for (port, receivers) in state.routes.values() {
            visit.call(port)?;
            receivers
                .iter()
                .try_for_each(|(_, port, function)| visit.call(port).and(visit.call(function)))?;
        }
        visit.call(&state.trace).and(state.copier.traverse(&visit))
    }

    fn __clear__(&self) {
        let _state = self.state.try_lock().map(|mut state| std::mem::take(&mut *state));
    }
}
