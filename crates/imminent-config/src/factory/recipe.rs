//! The trait of model factories.

use super::{Overrides, Parameters, Scenario};
use crate::arguments::{BuildError, Diagnostic};

/// A model factory: a deterministic function from parameters to a model. Model files and functions of [`Parameters`]
/// implement it.
///
/// ```
/// use imminent_blocks::PulseGenerator;
/// use imminent_config::factory::{Overrides, Parameters, Recipe, Scenario};
/// use imminent_core::prelude::*;
///
/// fn clock(parameters: &Parameters) -> Scenario {
///     let mut model = Coupled::new();
///     model.add("clock", PulseGenerator::every(parameters.time("period", Time::whole(1))));
///     Scenario::new(model).until(Time::whole(10))
/// }
///
/// let scenario = clock.build(&Overrides::new().with("period", 2))?;
/// let until = scenario.until;
/// let mut simulation = scenario.start(Settings::default())?;
/// simulation.run_until(until)?;
/// assert_eq!(simulation.transitions(), 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Recipe: Sync {
    /// Builds the model. Equal `overrides` must give the same model.
    ///
    /// # Errors
    /// Fails if the model is invalid, or if an override is invalid or names an unknown or unused parameter.
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError>;

    /// Returns the model's named sets of parameters, such as those under `[scenarios]` in a model file.
    fn list_scenarios(&self) -> Vec<(String, Overrides)> {
        Vec::new()
    }

    /// Returns the parameters of the scenario called `name`.
    ///
    /// # Errors
    /// Fails if [`list_scenarios`](Self::list_scenarios) has no such scenario.
    fn find_scenario(&self, name: &str) -> Result<Overrides, BuildError> {
        let scenarios = self.list_scenarios();
        let found = scenarios.iter().find(|(other, _)| other == name).map(|(_, overrides)| overrides.clone());
        found.ok_or_else(|| {
            let diagnostic = Diagnostic::without_span(format!("the model has no scenario `{name}`"));
            let diagnostic = diagnostic.with_help("a model file lists them under `[scenarios]`");
            diagnostic.suggest(name, scenarios.iter().map(|(name, _)| name.as_str())).into()
        })
    }
}

impl<F: Fn(&Parameters<'_>) -> M + Sync, M: Into<Scenario>> Recipe for F {
    fn build(&self, overrides: &Overrides) -> Result<Scenario, BuildError> {
        let parameters = Parameters::new(overrides);
        let mut scenario = self(&parameters).into();
        // After an error, the function may not have declared all its parameters.
        scenario.error.take().map_or_else(|| parameters.finish(scenario), Err)
    }
}
