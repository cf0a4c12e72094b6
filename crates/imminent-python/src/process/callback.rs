//! The engine's own callbacks.
//!
//! An event stores its first two without any object. They become a list of [`Callback`] objects only when there are
//! more, or when a program reads `callbacks`.

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use super::event::Event;
use super::overrides::Method;
use super::{condition, generator, resources};
use crate::cpython::{BoxedResult, Slot, cast};

/// What a callback does with its target.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(u8)]
pub enum Action {
    #[default]
    None = 0,
    /// Resumes a process.
    Resume,
    /// Tells a condition that one of its events has been processed.
    Check,
    /// Creates the value of a condition.
    BuildValue,
    /// Delivers an interruption to its process.
    Interrupt,
    /// Retries the waiting requests of a request's resource.
    TriggerPut,
    TriggerGet,
}

impl Action {
    #[inline(never)]
    pub fn apply<'py>(self, target: &Bound<'py, PyAny>, event: &Bound<'py, Event>) -> BoxedResult<()> {
        match self {
            Action::None => Ok(()),
            Action::Resume => generator::resume(cast(target)?, event),
            Action::Check => condition::check(cast(target)?, event),
            Action::BuildValue => condition::build_value(cast(target)?),
            Action::Interrupt => generator::deliver_interruption(cast(target)?),
            Action::TriggerPut | Action::TriggerGet => {
                resources::retry_requests(cast(target)?, self.get_side())
            }
        }
    }

    /// Has the effect of [`apply`](Self::apply) for an action whose target is `event`. That is usually a request.
    #[inline(always)]
    pub fn apply_to_itself(self, event: &Bound<'_, Event>) -> BoxedResult<()> {
        match self {
            Action::TriggerPut | Action::TriggerGet => {
                resources::retry_requests(cast(event)?, self.get_side())
            }
            _ => self.apply(event, event),
        }
    }

    #[inline(always)]
    fn get_side(self) -> resources::Side {
        if self == Action::TriggerPut { resources::Side::Put } else { resources::Side::Get }
    }

    /// Returns a callable that applies this action to `target`.
    pub fn bind<'py>(self, target: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, callback) = (target.py(), Callback { action: self, target: Slot::default() });
        callback.target.set(target);
        Ok(Bound::new(py, callback)?.into_any())
    }
}

/// A callback of the engine, which resembles a bound method.
#[pyclass(frozen, module = "imminent.process._engine")]
pub struct Callback {
    action: Action,
    target: Slot,
}

impl Callback {
    #[inline]
    pub fn matches(&self, action: Action, target: &Bound<'_, PyAny>) -> bool {
        self.action == action && self.target.holds(target)
    }
}

#[pymethods]
impl Callback {
    pub fn __call__(&self, event: &Bound<'_, Event>) -> BoxedResult<()> {
        self.action.apply(&self.target.require(event.py(), "__self__")?, event)
    }

    /// The process, condition or request that the callback acts on.
    #[getter(__self__)]
    fn get_target<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.target.get(py)
    }

    /// The name of the action.
    #[getter(__name__)]
    fn get_name(&self, py: Python<'_>) -> String {
        match self.action {
            Action::None | Action::Resume => "_resume".into(),
            Action::Check => "_check".into(),
            Action::BuildValue => "_build_value".into(),
            Action::Interrupt => "_interrupt".into(),
            Action::TriggerPut => Method::TriggerPut.get_name(py).to_string(),
            Action::TriggerGet => Method::TriggerGet.get_name(py).to_string(),
        }
    }

    fn __eq__(&self, other: &Bound<'_, Callback>) -> bool {
        self.target.get(other.py()).is_some_and(|target| other.get().matches(self.action, &target))
    }

    fn __hash__(&self, py: Python<'_>) -> usize {
        self.target.get(py).map_or(0, |target| target.as_ptr().addr() >> 4)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all([&self.target], &visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all([&self.target], py);
    }
}
