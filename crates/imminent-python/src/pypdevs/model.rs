//! Calls the methods of an `AtomicDEVS`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use imminent::observe::TransitionKind;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::DEVSException;
use crate::cpython::CachedMethod;
use crate::error::get_type_name;

static TIME_ADVANCE: CachedMethod = CachedMethod::new("timeAdvance");
static OUTPUT: CachedMethod = CachedMethod::new("outputFnc");
static INTERNAL: CachedMethod = CachedMethod::new("intTransition");
static EXTERNAL: CachedMethod = CachedMethod::new("extTransition");
static CONFLUENT: CachedMethod = CachedMethod::new("confTransition");

/// A time and an *age*, which orders the steps at that time from 1 on.
pub type Timestamp = (f64, u64);

/// Holds a model's `time_last` and `time_next`, so that a transition need not create their tuples.
#[pyclass(frozen, module = "imminent._native")]
pub struct EventTimes([AtomicU64; 4]);

#[pymethods]
impl EventTimes {
    #[new]
    fn new(last: Timestamp, next: Timestamp) -> EventTimes {
        EventTimes([last.0.to_bits(), last.1, next.0.to_bits(), next.1].map(AtomicU64::new))
    }

    /// The timestamp of the latest transition.
    #[getter(last)]
    #[inline]
    pub fn get_last(&self) -> Timestamp {
        (f64::from_bits(self.0[0].load(Relaxed)), self.0[1].load(Relaxed))
    }

    /// The timestamp of the next internal transition.
    #[getter(next)]
    #[inline]
    pub fn get_next(&self) -> Timestamp {
        (f64::from_bits(self.0[2].load(Relaxed)), self.0[3].load(Relaxed))
    }

    fn __getnewargs__(&self) -> (Timestamp, Timestamp) {
        (self.get_last(), self.get_next())
    }
}

impl EventTimes {
    pub fn of(model: &Bound<'_, PyAny>) -> PyResult<Py<EventTimes>> {
        Ok(model.getattr(intern!(model.py(), "_event_times"))?.cast_into()?.unbind())
    }

    #[inline]
    pub fn set_last(&self, (time, age): Timestamp) {
        self.0[0].store(time.to_bits(), Relaxed);
        self.0[1].store(age, Relaxed);
    }

    #[inline]
    pub fn set_next(&self, (time, age): Timestamp) {
        self.0[2].store(time.to_bits(), Relaxed);
        self.0[3].store(age, Relaxed);
    }
}

pub fn get_full_name(model: &Bound<'_, PyAny>) -> PyResult<String> {
    model.call_method0(intern!(model.py(), "getModelFullName"))?.extract()
}

/// Calls `outputFnc`, and returns its dictionary unless that is empty.
#[inline]
pub fn compute_output<'py>(model: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    match OUTPUT.call([model])?.cast_into::<PyDict>() {
        Ok(output) => Ok((!output.is_empty()).then_some(output)),
        Err(error) => match error.into_inner() {
            other if !other.is_truthy()? => Ok(None),
            other => Err(PyTypeError::new_err(format!(
                "`outputFnc` of '{}' must return a dictionary from port to message, not {}",
                get_full_name(model)?,
                get_type_name(&other)
            ))),
        },
    }
}

/// Returns a new list of the messages that a Parallel DEVS model has put on one port.
#[inline]
pub fn copy_to_list<'py>(model: &Bound<'py, PyAny>, bag: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
    if let Ok(list) = bag.cast_exact::<PyList>() {
        return Ok(list.get_slice(0, list.len()));
    }
    let Ok(messages) = bag.try_iter() else {
        return Err(PyTypeError::new_err(format!(
            "`outputFnc` of '{}' must give each port a list of messages, not {}; a model that sends single values needs \
             Classic DEVS",
            get_full_name(model)?,
            get_type_name(bag)
        )));
    };
    PyList::new(bag.py(), messages.collect::<PyResult<Vec<_>>>()?)
}

/// Sets the attribute `elapsed`, which is `None` in an internal transition.
#[inline]
pub fn set_elapsed(model: &Bound<'_, PyAny>, elapsed: Option<f64>) -> PyResult<()> {
    model.setattr(intern!(model.py(), "elapsed"), elapsed)
}

/// Calls a transition function, whose return value becomes `state`. An internal one has no `inputs`.
#[inline]
pub fn apply_transition<'py>(
    model: &Bound<'py, PyAny>,
    kind: TransitionKind,
    inputs: Option<&Bound<'py, PyDict>>,
) -> PyResult<()> {
    let state = match (inputs, kind) {
        (None, _) => INTERNAL.call([model]),
        (Some(inputs), TransitionKind::Confluent) => CONFLUENT.call([model, inputs]),
        (Some(inputs), _) => EXTERNAL.call([model, inputs]),
    };
    model.setattr(intern!(model.py(), "state"), state?)
}

/// Calls `timeAdvance`, and validates its result.
#[inline]
pub fn get_time_advance(model: &Bound<'_, PyAny>, now: f64) -> PyResult<f64> {
    let value = TIME_ADVANCE.call([model])?;
    match value.extract::<f64>() {
        Ok(advance) if advance >= 0.0 => Ok(advance),
        _ => Err(DEVSException::new_err(format!(
            "`timeAdvance` of '{}' returned {} at time {now}; expected a number that is not negative",
            get_full_name(model)?,
            value.repr()?
        ))),
    }
}
