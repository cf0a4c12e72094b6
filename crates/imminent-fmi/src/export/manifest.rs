//! The variables of an exported model, and the settings that its simulator needs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use imminent_config::factory::{
    KeyPatterns, Overrides, Recipe, Scenario, list_unmatched_patterns, tolerate_missing_data,
};
use imminent_config::values::Job;
use imminent_core::dynamic::{MessageType, PortId};
use imminent_core::{Results, Settings, Simulation, Value};
use imminent_formula::Formula;
use serde::{Deserialize, Serialize};

use super::ExportError;
use crate::time_scale::TimeScale;

/// The path of the manifest in the FMU's resources.
pub const MANIFEST_PATH: &str = "manifest.bin";

/// What an exported FMU records about its model.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The path of the model file in the FMU's resources, unless the model is built into the simulator.
    pub model_path: Option<PathBuf>,
    pub(super) token: String,
    pub(super) overrides: Vec<(String, String)>,
    /// The index of a variable is its value reference.
    pub(super) variables: Vec<Variable>,
    pub(super) time_scale: TimeScale,
    pub(super) stop_time: Option<f64>,
    pub(super) is_savable: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub role: Role,
    /// The name of the port, parameter or result in the model.
    pub source: String,
    /// The bits of the start value.
    pub start: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Time,
    Seed,
    Parameter,
    /// Each change sends a number.
    InputValue(PortId),
    /// Each increment sends a new job.
    InputCount(PortId),
    OutputValue(PortId),
    OutputCount(PortId),
    Result,
}

impl Role {
    pub fn get_type_name(self) -> &'static str {
        match self {
            Role::Seed => "UInt64",
            Role::InputCount(_) | Role::OutputCount(_) => "Int64",
            _ => "Float64",
        }
    }

    pub fn get_causality(self) -> &'static str {
        match self {
            Role::Time => "independent",
            Role::Seed | Role::Parameter => "parameter",
            Role::InputValue(_) | Role::InputCount(_) => "input",
            Role::OutputValue(_) | Role::OutputCount(_) | Role::Result => "output",
        }
    }
}

impl Manifest {
    /// Builds the model, and derives the variables from its ports, its parameters and the results that match
    /// `result_patterns`.
    ///
    /// # Errors
    /// Fails if the model is invalid, if an input takes neither numbers nor jobs, or if a pattern matches no result.
    pub fn new(
        recipe: &dyn Recipe,
        overrides: &Overrides,
        seed: u64,
        result_patterns: &[String],
    ) -> Result<Manifest, ExportError> {
        let scenario = recipe.build(overrides)?;
        let (time_scale, until) = (TimeScale::new(0.0, scenario.time_base.unit), scenario.until);
        let (parameters, settings) = (list_constants(&scenario), Settings::default().seed(seed));
        let simulation = scenario.start(settings)?;
        let mut manifest = Manifest {
            model_path: None,
            token: String::new(),
            overrides: overrides.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            variables: Vec::new(),
            time_scale,
            stop_time: until.is_finite().then(|| time_scale.to_fmu_time(until)),
            is_savable: recipe.build(overrides)?.start(settings.enable_checkpoints()).is_ok(),
        };
        manifest.add_variable(Role::Time, "time", 0);
        manifest.add_ports(&simulation)?;
        manifest.add_results(&simulation, result_patterns)?;
        manifest.add_parameters(recipe, overrides, &parameters);
        manifest.add_variable(Role::Seed, "seed", seed);
        manifest.make_names_unique();
        Ok(manifest)
    }

    /// Reads the manifest of the FMU whose resources are the working directory.
    ///
    /// # Errors
    /// Fails if there is no valid manifest.
    pub fn read() -> Result<Manifest, String> {
        let bytes = std::fs::read(MANIFEST_PATH).map_err(|error| error.to_string());
        let manifest =
            bytes.and_then(|bytes| postcard::from_bytes(&bytes).map_err(|error| error.to_string()));
        manifest.map_err(|message| format!("cannot read `{MANIFEST_PATH}`: {message}"))
    }

    /// Returns the names of the variables with this FMI causality, such as `"input"`.
    pub fn list_variables(&self, causality: &str) -> Vec<&str> {
        self.variables
            .iter()
            .filter(|it| it.role.get_causality() == causality)
            .map(|it| it.name.as_str())
            .collect()
    }

    /// Returns whether the FMU can get, set and serialize its state.
    pub fn is_savable(&self) -> bool {
        self.is_savable
    }

    fn add_variable(&mut self, role: Role, source: &str, start: u64) {
        let suffix = if matches!(role, Role::InputCount(_) | Role::OutputCount(_)) { "_count" } else { "" };
        self.variables.push(Variable {
            name: format!("{source}{suffix}"),
            role,
            source: source.into(),
            start,
        });
    }

    /// Adds those of `parameters` that can be set. The model rejects an override of one that nothing reads, and bisection
    /// finds those in few builds.
    fn add_parameters(&mut self, recipe: &dyn Recipe, fixed: &Overrides, parameters: &[(String, f64)]) {
        let overrides = parameters.iter().fold(fixed.clone(), |all, (name, value)| all.with(name, value));
        if parameters.is_empty() || recipe.build(&overrides.with_replaced_until()).is_ok() {
            parameters
                .iter()
                .for_each(|(name, value)| self.add_variable(Role::Parameter, name, value.to_bits()));
        } else if parameters.len() > 1 {
            let halves = parameters.chunks(parameters.len().div_ceil(2));
            halves.for_each(|half| self.add_parameters(recipe, fixed, half));
        }
    }

    fn add_ports(&mut self, simulation: &Simulation) -> Result<(), ExportError> {
        let (inputs, outputs) = (&simulation.interface().inputs, &simulation.interface().outputs);
        for port in inputs.ids() {
            let role = match inputs.message_type(port) {
                Some(message) if message == MessageType::of::<Job>() => Role::InputCount(port),
                Some(message) if message != MessageType::of::<f64>() => {
                    let name = inputs.label(port);
                    return Err(ExportError::Unsupported(format!(
                        "the input `{name}` takes {message:?}, and an FMU can send only numbers and jobs"
                    )));
                }
                _ => Role::InputValue(port),
            };
            self.add_variable(role, &inputs.label(port), 0);
        }
        for port in outputs.ids() {
            if outputs.message_type(port) == Some(MessageType::of::<f64>()) {
                self.add_variable(Role::OutputValue(port), &outputs.label(port), 0);
            }
            self.add_variable(Role::OutputCount(port), &outputs.label(port), 0);
        }
        Ok(())
    }

    fn add_results(&mut self, simulation: &Simulation, patterns: &[String]) -> Result<(), ExportError> {
        let results = tolerate_missing_data(simulation.results())?;
        let numeric =
            results.iter().flat_map(Results::iter).filter(|(_, value)| !matches!(value, Value::Other(_)));
        let mut keys = Vec::from_iter(numeric.map(|(key, _)| key));
        // A result that does not exist at time 0 must be named in full.
        let appears_later = |key: &&str| match &results {
            Some(results) => results.get(key).is_none() && results.defaults().get(key).is_some(),
            None => simulation.find_reporter(key).is_some_and(|component| component.path() != *key),
        };
        keys.extend(
            patterns.iter().map(String::as_str).filter(|key| !key.contains(['*', '?'])).filter(appears_later),
        );
        let patterns = patterns.iter().map(String::as_str);
        if let Some(pattern) = list_unmatched_patterns(patterns.clone(), keys.iter().copied()).first() {
            let diagnostic =
                super::Diagnostic::without_span(format!("no numeric result matches `{pattern}`"));
            return Err(ExportError::Build(diagnostic.suggest(pattern, keys).into()));
        }
        let selection = KeyPatterns::new(patterns);
        for key in keys.into_iter().filter(|key| selection.matches(key)) {
            self.add_variable(Role::Result, key, 0);
        }
        Ok(())
    }

    /// Appends the causality to a name that an earlier variable has.
    fn make_names_unique(&mut self) {
        let mut used = BTreeSet::new();
        for Variable { name, role, .. } in &mut self.variables {
            while !used.insert(name.clone()) {
                *name = format!("{name}_{}", role.get_causality());
            }
        }
    }
}

/// Returns the parameters that are constant numbers.
pub fn list_constants(scenario: &Scenario) -> Vec<(String, f64)> {
    let parse = |(name, text): &(String, String)| {
        Some((name.clone(), text.parse::<Formula>().ok()?.constant()?.to_f64()))
    };
    scenario.parameters.iter().filter_map(parse).collect()
}
