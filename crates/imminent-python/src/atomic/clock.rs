//! The simulation's clock, for the methods of a model that have no argument with the time.

use pyo3::prelude::*;

/// Reads the current time from any method of a model. It comes from `setup.clock()`.
#[pyclass(frozen, module = "imminent")]
pub struct Clock;

#[pymethods]
impl Clock {
    #[new]
    fn new() -> Clock {
        Clock
    }

    /// The time of the current step. In `phase` and `describe` it is that of the component's latest transition, in
    /// `results` the end of the run, and outside a model's methods 0.
    #[getter]
    fn now(&self) -> f64 {
        imminent::Clock::default().now().as_f64()
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> Bound<'py, pyo3::types::PyTuple> {
        pyo3::types::PyTuple::empty(py)
    }

    fn __repr__(&self) -> &'static str {
        "Clock()"
    }
}
