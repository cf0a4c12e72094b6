//! The model from which a session builds its runs.

use std::rc::Rc;
use std::sync::Arc;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{Overrides, Recipe, RestoreMode, Scenario, TypeNameLookup};
use imminent_core::dynamic::ModelTree;
use imminent_core::{Checkpoint, Error, Settings};

use super::probe::ObservedOutputs;
use super::run::Run;
use crate::diagram::join_path;

/// Saving a larger model would delay a pause noticeably, so it is always replayed from its start.
const MAX_SAVED_COMPONENTS: usize = 100_000;

/// A model with its parameters and settings.
#[derive(Clone)]
pub struct Model {
    /// The name that the page displays.
    pub name: String,
    /// The factory that builds the model for each restart and replay.
    pub factory: Arc<dyn Recipe + Send>,
    /// The parameter values that replace the defaults.
    pub overrides: Overrides,
    /// The seed and limits of each run.
    pub settings: Settings,
}

/// The error from starting a model.
#[derive(Debug)]
pub enum StartError {
    /// The model file or the parameters are invalid.
    Build(BuildError),
    /// The model's structure is invalid, or a component failed during initialization.
    Initialization(Error),
}

impl std::fmt::Display for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            StartError::Build(error) => {
                f.write_str(&imminent_config::model_file::render_diagnostics(error, false))
            }
            StartError::Initialization(error) => error.fmt(f),
        }
    }
}

/// A model, or one isolated component of it.
#[derive(Clone)]
pub(super) struct ModelSelection {
    pub model: Model,
    /// The paths of the nested isolated components, each relative to the previous one.
    pub isolated_paths: Vec<String>,
    /// The uncoupled ports that count as coupled in each new run.
    pub observed_outputs: ObservedOutputs,
}

/// What the page shows of a model, besides its run.
pub(super) struct ModelDescription {
    pub tree: Rc<ModelTree>,
    pub find_type_name: TypeNameLookup,
    /// The name and the value of each parameter.
    pub parameters: Vec<(String, String)>,
}

impl ModelSelection {
    pub fn new(model: Model, isolated_paths: Vec<String>) -> ModelSelection {
        ModelSelection { model, isolated_paths, observed_outputs: Vec::new() }
    }

    fn build_scenario(&self) -> Result<Scenario, StartError> {
        self.build_isolated(&self.isolated_paths).map_err(StartError::Build)
    }

    fn build_isolated(&self, paths: &[String]) -> Result<Scenario, BuildError> {
        let Some((path, outer)) = paths.split_last() else {
            return self.model.factory.build(&self.model.overrides);
        };
        let Scenario { model, find_type_name, parameters, .. } = self.build_isolated(outer)?;
        let tree = ModelTree::new(model);
        let submodel = tree.extract_submodel(self.build_isolated(outer)?.model, path);
        let error = || Diagnostic::without_span(format!("there is no `{path}` that can be isolated")).into();
        let mut scenario = submodel.map(Scenario::new).ok_or_else::<BuildError, _>(error)?;
        // An atomic component is wrapped in a model of its own.
        let (is_wrapped, path) = (tree.find(path).is_some_and(|it| it.type_name().is_some()), path.clone());
        scenario.find_type_name = Arc::new(move |inner| {
            find_type_name(&if is_wrapped { path.clone() } else { join_path(&path, inner) })
        });
        scenario.parameters = parameters;
        Ok(scenario)
    }

    pub fn describe(&self) -> Result<ModelDescription, StartError> {
        let Scenario { model, find_type_name, parameters, .. } = self.build_scenario()?;
        Ok(ModelDescription { tree: ModelTree::new(model).into(), find_type_name, parameters })
    }

    /// Starts the first run. It has checkpoints enabled if the model is small enough and can be saved.
    ///
    /// No other build follows that of the run, since a build in Python reseeds the global generators.
    pub fn start_first(&self) -> Result<Run, StartError> {
        let run = self.start(false)?;
        if run.simulation.components().len() > MAX_SAVED_COMPONENTS {
            return Ok(run);
        }
        drop(run);
        self.start(true).or_else(|_| self.start(false))
    }

    pub fn start(&self, checkpoints_enabled: bool) -> Result<Run, StartError> {
        self.start_scenario(self.build_observed_scenario()?, checkpoints_enabled)
    }

    pub fn start_from(&self, checkpoint: &Checkpoint) -> Result<Run, StartError> {
        self.start_scenario(
            self.build_observed_scenario()?.restore(checkpoint.clone(), RestoreMode::SavedSeed),
            true,
        )
    }

    fn build_observed_scenario(&self) -> Result<Scenario, StartError> {
        let mut scenario = self.build_scenario()?;
        // The states in a checkpoint file were saved with these ports uncoupled.
        if !scenario.is_restored() {
            self.observed_outputs
                .iter()
                .for_each(|(indices, port)| scenario.model.observe_output(indices.clone(), *port));
        }
        Ok(scenario)
    }

    fn start_scenario(&self, scenario: Scenario, checkpoints_enabled: bool) -> Result<Run, StartError> {
        let (until, mut settings) = (scenario.until, self.model.settings.record_plots());
        settings.checkpoints_enabled = checkpoints_enabled;
        Ok(Run::new(scenario.start(settings).map_err(StartError::Initialization)?, until))
    }
}
