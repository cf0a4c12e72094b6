//! The engine of `imminent.process`, which has the interface and the event order of SimPy 4.
//!
//! The classes here hold all state and logic. Those in `python/imminent/process` derive from them, and mostly add
//! names and documentation. Each group of modules depends only on the groups before it, except that an environment
//! calls back into its processes, conditions and resources.

mod allocation;

mod classes;
mod instant;
mod overrides;

mod callback;
mod dispatch;
mod environment;
mod event;
mod schedule;

mod condition;
mod condition_value;
mod generator;

mod resources;

use pyo3::prelude::*;

const COMPONENT_MODULE: &str = "imminent.process._component";

/// Returns the `imminent.Atomic` that runs `model`, if that is an environment.
pub fn wrap_environment<'py>(model: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let wrap = || model.py().import(COMPONENT_MODULE)?.call_method1("EnvironmentModel", (model,));
    model.is_instance_of::<environment::Environment>().then(wrap).transpose()
}

/// Returns the environment that `model` runs if it is from [`wrap_environment`], and otherwise `model`.
pub fn unwrap_environment(model: Bound<'_, PyAny>) -> Bound<'_, PyAny> {
    let is_adapter = model.get_type().module().is_ok_and(|module| module == COMPONENT_MODULE);
    is_adapter.then(|| model.getattr("env").ok()).flatten().unwrap_or(model)
}

/// Returns a module with the classes of `imminent.process`. They are created on demand, to keep `import imminent` fast.
#[pyfunction]
pub fn create_process_module(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    crate::cpython::detect_integer_layout(py);
    let module = PyModule::new(py, "imminent.process._engine")?;
    module.add_class::<callback::Callback>()?;
    environment::add_class(&module)?;
    event::add_class(&module)?;
    condition::add_class(&module)?;
    module.add_class::<condition_value::ConditionValue>()?;
    generator::add_class(&module)?;
    resources::add_classes(&module)?;
    Ok(module)
}
