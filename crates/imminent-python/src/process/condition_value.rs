//! The value of a condition.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyIterator, PyList};
use pyo3::{PyTraverseError, PyVisit};

use super::allocation::{Subclass, allocate};
use super::event::Event;
use crate::cpython::{BoxedResult, Slot};

/// Maps each processed event of a condition to its value, in the order in which the condition lists them.
#[pyclass(frozen, subclass, mapping, module = "imminent.process.events")]
#[derive(Default)]
pub struct ConditionValue {
    /// The list of events. It is not created for a single event until a program reads it.
    events: Slot,
    only_event: Slot,
}

impl ConditionValue {
    /// Returns the value for the `events` that have been processed.
    pub fn create<'py>(
        py: Python<'py>,
        events: &[Bound<'py, Event>],
    ) -> BoxedResult<Bound<'py, ConditionValue>> {
        static CLASS: PyOnceLock<Subclass<ConditionValue>> = PyOnceLock::new();
        let value = allocate(CLASS.get_or_try_init(py, || Subclass::new(py.get_type::<Self>()))?, py)?;
        match events {
            [event] => value.get().only_event.set(event.clone()),
            _ => value.get().events.set(PyList::new(py, events)?),
        }
        Ok(value)
    }

    fn list_items<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
        self.keys(py)?
            .map(|event| event.and_then(|event| Ok((event.clone(), Event::value(event.cast()?)?))))
            .collect()
    }
}

#[pymethods]
impl ConditionValue {
    #[new]
    fn new(py: Python<'_>) -> ConditionValue {
        let value = ConditionValue::default();
        value.events.set(PyList::empty(py));
        value
    }

    /// The list of processed events.
    #[getter]
    fn get_events<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(event) = self.only_event.get(py) {
            self.set_events(PyList::new(py, [event])?.into_any());
        }
        Ok(self.events.require(py, "events")?)
    }

    #[setter]
    fn set_events(&self, events: Bound<'_, PyAny>) {
        let _previous = self.only_event.take(events.py());
        self.events.set(events);
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if self.__contains__(key)? {
            Event::value(key.cast()?)
        } else {
            Err(PyKeyError::new_err(key.str()?.unbind()))
        }
    }

    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        match self.only_event.get(key.py()) {
            Some(event) => Ok(event.is(key) || event.eq(key)?),
            None => self.get_events(key.py())?.contains(key),
        }
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> PyResult<bool> {
        let py = other.py();
        match other.cast::<ConditionValue>() {
            Ok(other) => self.get_events(py)?.eq(other.get().get_events(py)?),
            Err(_) => self.todict(py)?.eq(other),
        }
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<ConditionValue {}>", self.todict(py)?.repr()?))
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.keys(py)
    }

    /// Iterate over the events.
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.get_events(py)?.try_iter()
    }

    /// Iterate over the values.
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.list_items(py)?.into_iter().map(|(_, value)| value))?.try_iter()
    }

    /// Iterate over each event with its value.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.list_items(py)?)?.try_iter()
    }

    /// Return a dictionary from each event to its value.
    fn todict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        PyDict::from_sequence(self.items(py)?.as_any())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        Slot::visit_all([&self.events, &self.only_event], &visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        Slot::clear_all([&self.events, &self.only_event], py);
    }
}
