//! Model files as Python objects.

use std::path::PathBuf;
use std::sync::Arc;

use imminent::file;
use imminent::recipe::{Overrides, Recipe, Scenario};
use imminent_config::arguments::BuildError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use super::block::CATALOG;
use super::python_class::HAS_LOADED_CLASS;
use crate::error::convert_build_error;
use crate::ports::Ports;

/// A parsed file with the parameter values that were given for it.
#[derive(Clone)]
pub struct LoadedFile {
    file: file::ModelFile,
    parameters: Overrides,
    /// Whether a component is a Python class.
    pub calls_python: bool,
}

impl Recipe for LoadedFile {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        self.file.build(&self.parameters.clone().merge(overrides))
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        self.file.list_scenarios()
    }
}

/// A model file, from `imminent.load`. It can be simulated any number of times, and be a component.
#[pyclass(frozen, module = "imminent")]
pub struct ModelFile {
    pub loaded: LoadedFile,
    pub(super) ports: Arc<Ports>,
    /// The path of the file.
    #[pyo3(get)]
    path: PathBuf,
    /// The end time, which may be infinite.
    #[pyo3(get)]
    until: f64,
    /// The time at which statistics start.
    #[pyo3(get)]
    warm_up: f64,
    parameter_values: Vec<(String, String)>,
}

#[pymethods]
impl ModelFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, parameters: Vec<(String, String)>) -> PyResult<ModelFile> {
        HAS_LOADED_CLASS.set(false);
        let file = file::ModelFile::load(&path, &CATALOG).map_err(|error| convert_build_error(py, &error))?;
        let loaded = LoadedFile {
            file,
            parameters: create_overrides(&parameters),
            calls_python: HAS_LOADED_CLASS.get(),
        };
        let scenario = loaded.build(&Overrides::new()).map_err(|error| convert_build_error(py, &error))?;
        Ok(ModelFile {
            loaded,
            ports: Ports::new(py, scenario.model.interface().clone()).into(),
            path,
            until: scenario.until.as_f64(),
            warm_up: scenario.warm_up.as_f64(),
            parameter_values: scenario.parameters,
        })
    }

    /// A new dictionary with the value or the random formula of each parameter, as text.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.parameter_values.iter().into_py_dict(py)
    }

    fn _repr_svg_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("imminent._display")?.call_method1("diagram", (this,))?.getattr("text")
    }

    fn __repr__(&self) -> String {
        format!("<ModelFile {}>", self.path.display())
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }
}

/// Returns the overrides with these names and texts.
pub fn create_overrides(parameters: &[(String, String)]) -> Overrides {
    parameters.iter().fold(Overrides::new(), |all, (name, value)| all.with(name, value))
}
