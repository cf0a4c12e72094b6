//! Inspects the components of a simulation.

use imminent::dynamic::DynamicModel;
use imminent::observe::Component;
use pyo3::exceptions::{PyKeyError, PyTypeError};
use pyo3::prelude::*;

use crate::atomic::PythonAtomic;
use crate::error::add_suggestion;

/// Spelling suggestions consider this many components.
const MAX_SUGGESTED_PATHS: usize = 1000;

/// The state of an atomic component at one time.
#[pyclass(frozen, get_all, module = "imminent")]
pub struct ComponentSnapshot {
    /// The path, such as `line[2].cpu`.
    path: String,
    /// One word for the state.
    phase: String,
    /// The state as text.
    description: String,
    /// The time of the latest transition, or zero.
    last_time: f64,
    /// The time of the next internal event, or infinity.
    next_time: f64,
}

#[pymethods]
impl ComponentSnapshot {
    fn __repr__(&self) -> String {
        format!("<{} is {} until {}: {}>", self.path, self.phase, self.next_time, self.description)
    }
}

impl From<Component<'_>> for ComponentSnapshot {
    fn from(component: Component<'_>) -> ComponentSnapshot {
        ComponentSnapshot {
            path: component.path(),
            phase: component.phase(),
            description: component.describe(),
            last_time: component.last_time().as_f64(),
            next_time: component.next_time().as_f64(),
        }
    }
}

/// Returns the atomic component at `path`, or raises `KeyError`.
pub fn find_component<'a>(simulation: &'a imminent::Simulation, path: &str) -> PyResult<Component<'a>> {
    simulation.find(path).ok_or_else(|| {
        let paths = Vec::from_iter(simulation.components().take(MAX_SUGGESTED_PATHS).map(Component::path));
        PyKeyError::new_err(add_suggestion(format!("there is no atomic component `{path}`"), path, &paths))
    })
}

/// Returns the Python object that holds the state of `component`, or raises `TypeError`.
pub fn get_python_state(py: Python<'_>, component: Component<'_>) -> PyResult<Py<PyAny>> {
    let native = component.state::<DynamicModel<PythonAtomic>>().map(|it| &it.0.model);
    let adapted = || component.state::<DynamicModel<crate::pypdevs::AtomicAdapter>>().map(|it| &it.0.model);
    native
        .or_else(adapted)
        .map(|model| crate::process::unwrap_environment(model.bind(py).clone()).unbind())
        .ok_or_else(|| {
            PyTypeError::new_err(format!(
                "`{}` is not an atomic model in Python; `component` describes its state",
                component.path()
            ))
        })
}
