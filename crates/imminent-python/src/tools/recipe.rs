//! Builds a model from Python any number of times.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use imminent::recipe::{self, Overrides, RestoreMode, Scenario};
use imminent::{Atomic, Checkpoint, Coupled, Ports, Results, Time};
use imminent_config::arguments::{BuildError, Diagnostic};
use pyo3::prelude::*;

use super::executor::seed_global_generators;
use crate::error::{add_note, defer_exception};
use crate::model::{LoadedFile, ModelFile, build_scenario};
use crate::simulation::CheckpointArgument;
use crate::time::TimeArgument;

thread_local! {
    /// The model that a factory has returned for the run that starts next.
    static PREPARED_MODEL: RefCell<Option<Py<PyAny>>> = const { RefCell::new(None) };
}

/// Calls `run`, in which the next build uses `model` instead of calling the factory.
pub fn with_prepared_model<T>(model: Bound<'_, PyAny>, run: impl FnOnce() -> T) -> T {
    PREPARED_MODEL.set(Some(model.unbind()));
    let result = run();
    drop(PREPARED_MODEL.take());
    result
}

enum Source {
    File(LoadedFile),
    /// A model that is copied for each build.
    Object(Py<PyAny>),
    /// An `imminent._factory.Source` of a function.
    Factory(Py<PyAny>),
}

/// A model's source, with the options that override the model's own.
pub struct PythonRecipe {
    source: Source,
    until: Option<Time>,
    warm_up: Option<Time>,
    checkpoint: Option<Checkpoint>,
    global_seed: OnceLock<u64>,
}

impl PythonRecipe {
    /// Makes each build in Python seed the global generators first, so that a replay repeats its run.
    pub fn set_global_seed(&self, seed: u64) {
        self.global_seed.get_or_init(|| seed);
    }

    /// Returns whether building or running the model needs the interpreter.
    pub fn calls_python(&self) -> bool {
        !matches!(&self.source, Source::File(file) if !file.calls_python)
    }

    /// Returns the factory, if the source is a function.
    pub fn get_factory(&self) -> Option<&Py<PyAny>> {
        if let Source::Factory(factory) = &self.source { Some(factory) } else { None }
    }
}

/// Returns the name and the text of each override.
pub fn list_overrides(overrides: &Overrides) -> Vec<(&str, &str)> {
    overrides.iter().collect()
}

fn copy_and_build(model: &Bound<'_, PyAny>, overrides: &Overrides) -> PyResult<Scenario> {
    let py = model.py();
    let copy = py.import("copy")?.call_method1("deepcopy", (model,)).map_err(|error| {
        add_note(py, error, "the model cannot be copied for each run; pass a function that builds it".into())
    })?;
    Ok(build_scenario(&copy, overrides)?.0)
}

/// Stands for a function that performs whole runs while a sweep is planned, which then cannot know its results.
#[derive(Debug, Ports)]
struct RunFunction;

impl Atomic for RunFunction {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn results(&self, _end: Time, _out: &mut Results) {
        imminent::fail!("a function has results only after it has run");
    }
}

fn call_and_build(factory: &Bound<'_, PyAny>, overrides: &Overrides) -> PyResult<Scenario> {
    let model = match PREPARED_MODEL.take() {
        Some(model) => model.into_bound(factory.py()),
        None => factory.call_method1("build", (list_overrides(overrides),))?,
    };
    let mut scenario = if model.is(factory) {
        let mut placeholder = Coupled::new();
        placeholder.add("function", RunFunction);
        Scenario::new(placeholder)
    } else {
        build_scenario(&model, &Overrides::new())?.0
    };
    scenario.parameters = factory.call_method1("list_parameters", (list_overrides(overrides),))?.extract()?;
    Ok(scenario)
}

impl recipe::Recipe for PythonRecipe {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        let overrides =
            &if self.until.is_some() { overrides.clone().with_replaced_until() } else { overrides.clone() };
        let build_in_python =
            |object: &Py<PyAny>, build: fn(&Bound<'_, PyAny>, &Overrides) -> PyResult<Scenario>| {
                Python::attach(|py| {
                    let seed_result =
                        self.global_seed.get().map_or(Ok(()), |&seed| seed_global_generators(py, seed));
                    seed_result
                        .and_then(|()| build(object.bind(py), overrides))
                        .map_err(|error| Diagnostic::without_span(defer_exception(py, error)))
                })
            };
        let mut scenario = match &self.source {
            Source::File(file) => file.build(overrides)?,
            Source::Object(model) => build_in_python(model, copy_and_build)?,
            Source::Factory(factory) => build_in_python(factory, call_and_build)?,
        };
        scenario.until = self.until.unwrap_or(scenario.until);
        scenario.warm_up = self.warm_up.unwrap_or(scenario.warm_up);
        Ok(match &self.checkpoint {
            Some(checkpoint) => scenario.restore(checkpoint.clone(), RestoreMode::Replication),
            None => scenario,
        })
    }

    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        if let Source::File(file) = &self.source { file.list_scenarios() } else { Vec::new() }
    }
}

/// A model file, a model or a factory, with the options that override the model's own.
#[pyclass(frozen, module = "imminent._native")]
pub struct Recipe(pub Arc<PythonRecipe>);

#[pymethods]
impl Recipe {
    #[new]
    #[pyo3(signature = (source, *, is_factory, until = None, warm_up = None, restore = None))]
    fn new(
        source: Bound<'_, PyAny>,
        is_factory: bool,
        until: Option<TimeArgument>,
        warm_up: Option<TimeArgument>,
        restore: Option<CheckpointArgument>,
    ) -> Recipe {
        let source = match source.cast::<ModelFile>() {
            Ok(file) => Source::File(file.get().loaded.clone()),
            Err(_) if is_factory => Source::Factory(source.unbind()),
            Err(_) => Source::Object(source.unbind()),
        };
        let [until, warm_up] = [until, warm_up].map(|time| time.map(|time| time.0));
        Recipe(Arc::new(PythonRecipe {
            source,
            until,
            warm_up,
            checkpoint: restore.map(|it| it.0),
            global_seed: OnceLock::new(),
        }))
    }
}
