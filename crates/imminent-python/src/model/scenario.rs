//! A top-level model with its end time, its warm-up period and its input files.

use std::path::PathBuf;
use std::sync::Arc;

use imminent::dynamic::{AnyModel, Coupling, Interface, UntypedCoupled};
use imminent::input::Events;
use imminent::recipe::{Overrides, Recipe};
use imminent::{Time, recipe};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use super::component::inspect_model;
use super::{BuildContext, Coupled, ModelFile};
use crate::cells;
use crate::error::{BuildError, convert_build_error};
use crate::ports::Ports;
use crate::time::TimeArgument;

/// The name of an atomic model that is simulated alone.
const SINGLE_COMPONENT_NAME: &str = "model";

/// A model with its end time, the time at which statistics start, and files with messages for its inputs.
///
/// `inputs` is the path of an input table, or a dictionary from port name to path. `None` keeps a model file's value.
#[pyclass(frozen, module = "imminent")]
pub struct Scenario {
    /// The top-level model.
    #[pyo3(get)]
    model: Py<PyAny>,
    until: Option<Time>,
    warm_up: Option<Time>,
    /// The port, unless the rows name it, and the path of each input file.
    inputs: Vec<(Option<String>, PathBuf)>,
    /// Whether the model has the semantics of Classic DEVS.
    #[pyo3(get, name = "classic")]
    is_classic: bool,
}

#[pymethods]
impl Scenario {
    #[new]
    #[pyo3(signature = (model, *, until = None, warm_up = None, inputs = None, classic = false))]
    fn new(
        model: Bound<'_, PyAny>,
        until: Option<TimeArgument>,
        warm_up: Option<TimeArgument>,
        inputs: Option<Bound<'_, PyAny>>,
        classic: bool,
    ) -> PyResult<Scenario> {
        inspect_model(&model)?;
        let inputs = match &inputs {
            Some(inputs) if let Ok(paths) = inputs.cast::<PyDict>() => paths.items().extract()?,
            Some(path) => vec![(None, path.extract()?)],
            None => Vec::new(),
        };
        Ok(Scenario {
            model: model.unbind(),
            until: until.map(|it| it.0),
            warm_up: warm_up.map(|it| it.0),
            inputs,
            is_classic: classic,
        })
    }

    /// The end time, if it is set.
    #[getter]
    fn until(&self) -> Option<f64> {
        self.until.map(Time::as_f64)
    }

    /// The time at which statistics start, if it is set.
    #[getter]
    fn warm_up(&self) -> Option<f64> {
        self.warm_up.map(Time::as_f64)
    }

    fn _repr_svg_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("imminent._display")?.call_method1("diagram", (this,))?.getattr("text")
    }

    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> PyResult<Scenario> {
        let model = memo.py().import("copy")?.call_method1("deepcopy", (&self.model, memo))?.unbind();
        Ok(Scenario { model, inputs: self.inputs.clone(), ..*self })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.model)
    }
}

impl Scenario {
    fn apply(&self, py: Python<'_>, mut scenario: recipe::Scenario) -> PyResult<recipe::Scenario> {
        scenario.until = self.until.unwrap_or(scenario.until);
        scenario.warm_up = self.warm_up.unwrap_or(scenario.warm_up);
        let mut events = Events::default();
        for (port, path) in &self.inputs {
            let file = Events::read_with(
                path,
                &scenario.model.interface().inputs,
                port.as_deref(),
                &scenario.time_base,
            );
            events.merge(file.map_err(|error| convert_build_error(py, &error))?);
        }
        Ok(if self.inputs.is_empty() { scenario } else { scenario.inputs(events) })
    }
}

/// Builds a `Scenario` or any model as the top-level model, and returns it with its ports.
///
/// # Errors
/// Raises the errors of building the model, and `BuildError` for `overrides` of anything but a model file.
pub fn build_scenario(
    model: &Bound<'_, PyAny>,
    overrides: &Overrides,
) -> PyResult<(recipe::Scenario, Arc<Ports>)> {
    build_top_level(model, overrides, false)
}

pub fn build_top_level(
    model: &Bound<'_, PyAny>,
    overrides: &Overrides,
    is_classic: bool,
) -> PyResult<(recipe::Scenario, Arc<Ports>)> {
    let model = &crate::pypdevs::read_simulator(model)?.unwrap_or_else(|| model.clone());
    let py = model.py();
    if let Ok(outer) = model.cast::<Scenario>().map(Bound::get) {
        let (scenario, ports) =
            build_top_level(outer.model.bind(py), overrides, is_classic || outer.is_classic)?;
        return Ok((outer.apply(py, scenario)?, ports));
    } else if let Ok(file) = model.cast::<ModelFile>().map(Bound::get) {
        let mut scenario = file.loaded.build(overrides).map_err(|error| convert_build_error(py, &error))?;
        scenario.is_classic |= is_classic;
        return Ok((scenario, file.ports.clone()));
    } else if let Some((name, _)) = overrides.iter().next() {
        let message = format!(
            "a model object has no parameter `{name}`; pass a function that takes it and builds the model"
        );
        return Err(BuildError::new_err(message));
    }
    let (kind, context) = (inspect_model(model)?, BuildContext { is_classic, ..BuildContext::default() });
    let structure = match model.cast::<Coupled>() {
        Ok(coupled) => Coupled::build(coupled, &context)?,
        Err(_) if let Some(coupled) = crate::pypdevs::build_coupled(model, &kind.ports, &context)? => coupled,
        Err(_) if cells::is_cell_space(model)? => cells::build_space(model)?,
        Err(_) => wrap_component((kind.create)(model, &kind.ports, &context)?, &kind.ports.interface),
    };
    let mut scenario = recipe::Scenario::new(structure).with_block_usage(&context.lock_block_usage());
    scenario.is_classic = context.is_classic;
    scenario.tracks_visits = context.tracks_visits.load(std::sync::atomic::Ordering::Relaxed);
    Ok((scenario, kind.ports))
}

/// Returns a coupled model whose ports lead to those of `component`.
fn wrap_component(component: AnyModel, interface: &Interface) -> UntypedCoupled {
    let mut structure = UntypedCoupled::new(interface.clone());
    let (outer, inner) = (structure.self_id(), structure.add(SINGLE_COMPONENT_NAME, component));
    let inputs = interface.inputs.ids().map(|port| (outer.port(port), inner.port(port)));
    let outputs = interface.outputs.ids().map(|port| (inner.port(port), outer.port(port)));
    inputs.chain(outputs).for_each(|(from, to)| structure.connect(Coupling::new(from, to, Time::ZERO)));
    structure
}
