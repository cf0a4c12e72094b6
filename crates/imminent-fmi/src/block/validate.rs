//! Validates the settings of an `fmu` block against the FMU, and builds the block.

use std::path::Path;
use std::sync::Arc;

use imminent_config::diagnostics::{BuildError, Diagnostic, Location};
use imminent_config::values::Period;
use imminent_continuous::integrator::Scheme;
use imminent_core::Time;
use imminent_formula::Number;

use super::configuration::{Configuration, StartValue, Values};
use super::ports::PortTable;
use super::{Fmu, FmuBuilder};
use crate::description::{Capabilities, Causality, Dimension, FmiInterface, ValueType, Variable};
use crate::time_scale::TimeScale;

/// The number of steps in the default experiment of an FMU that suggests no step size.
const DEFAULT_STEP_COUNT: f64 = 500.0;

impl FmuBuilder {
    /// Validates the settings, and loads the FMU's library, which runs its native code.
    ///
    /// # Errors
    /// Lists every invalid setting. It also fails if the FMU has no library for this platform that can be loaded.
    pub fn build(&self) -> Result<Fmu, BuildError> {
        let description = &self.fmu.description;
        let interface = self.interface.unwrap_or(match description.interfaces {
            [None, Some(_)] => FmiInterface::ModelExchange,
            _ => FmiInterface::CoSimulation,
        });
        let reject = |message: String| reject_file(&self.path, &message);
        if description.interfaces.iter().all(Option::is_none) {
            return Err(reject("it supports neither co-simulation nor model exchange".into()).into());
        }
        let capabilities = self.fmu.get_capabilities(interface).map_err(reject)?;
        let is_input_clock =
            |it: &&Variable| it.value_type == ValueType::Clock && it.causality == Causality::Input;
        if let Some(clock) = description.variables.iter().find(is_input_clock) {
            return Err(
                reject(format!("it has the input clock `{}`, which is not supported", clock.name)).into()
            );
        }

        let mut diagnostics = Vec::new();
        let start_values =
            self.parameters.iter().map(|(name, values)| self.resolve_start_value(name, values));
        let start_values = collect_valid(start_values, &mut diagnostics);
        let outputs =
            collect_valid(self.outputs.iter().map(|name| self.resolve_output(name)), &mut diagnostics);
        let start_time = self.start_time.or(description.experiment.start_time).unwrap_or(0.0);
        let time_scale = TimeScale::new(start_time, self.time_unit);
        let step = collect_valid([self.resolve_step(capabilities, time_scale)], &mut diagnostics);
        if !start_time.is_finite() {
            diagnostics
                .push(reject_key(&["start_time"], format!("`start_time` must be finite, not {start_time}")));
        }
        if let Some(tolerance) = self.tolerance.filter(|&tolerance| !is_valid_tolerance(tolerance)) {
            let message = format!("`tolerance` must be at least 1e-14 and below 1, not {tolerance:?}");
            diagnostics.push(reject_key(&["tolerance"], message));
        }
        if self.scheme.is_some() && interface == FmiInterface::CoSimulation {
            let diagnostic = reject_key(&["method"], "in co-simulation the FMU has its own `method`".into());
            diagnostics.push(diagnostic.with_help("add `interface = \"model_exchange\"`"));
        }
        if !diagnostics.is_empty() {
            return Err(BuildError { diagnostics });
        }
        let configuration = Configuration {
            path: self.path.clone(),
            fmu: self.fmu.clone(),
            interface,
            capabilities: capabilities.clone(),
            step: step[0],
            tolerance: self
                .tolerance
                .or(description.experiment.tolerance.filter(|&it| is_valid_tolerance(it))),
            scheme: self.scheme.unwrap_or(Scheme::Auto),
            time_scale,
            start_values,
            inputs: self.create_ports(Causality::Input, &[]).map_err(reject)?,
            outputs: self.create_ports(Causality::Output, &outputs).map_err(reject)?,
        };
        self.fmu.load_library(interface).map_err(reject)?;
        Ok(Fmu::new(Arc::new(configuration)))
    }

    fn resolve_step(&self, capabilities: &Capabilities, time_scale: TimeScale) -> Result<Period, Diagnostic> {
        let experiment = &self.fmu.description.experiment;
        let duration = experiment.stop_time.map(|stop| stop - experiment.start_time.unwrap_or(0.0));
        let suggestions = [
            experiment.step_size,
            capabilities.fixed_internal_step,
            duration.map(|it| it / DEFAULT_STEP_COUNT),
        ];
        let is_valid = |step: &Period| step.rounded() > Time::ZERO && step.rounded().is_finite();
        let convert =
            |size: f64| Period::try_from(Number::from(size / time_scale.unit)).ok().filter(is_valid);
        match self.step {
            Some(step) if is_valid(&step) => Ok(step),
            Some(step) => {
                Err(reject_key(&["step"], format!("`step` must be positive and finite, not {step:?}")))
            }
            None => suggestions.into_iter().flatten().find_map(convert).ok_or_else(|| {
                reject_file(&self.path, "it suggests no usable step size, so the block needs `step`")
            }),
        }
    }

    fn find_variable(&self, key: &[&str], name: &str) -> Result<&Variable, Diagnostic> {
        self.fmu.description.find_variable(name).ok_or_else(|| {
            let variables = self.fmu.description.variables.iter();
            let valid =
                variables.filter(|it| it.is_settable || key[0] == "outputs").map(|it| it.name.as_str());
            reject_key(key, format!("`{}` has no variable `{name}`", self.path.display()))
                .suggest(name, valid)
        })
    }

    fn resolve_start_value(&self, name: &str, values: &Values) -> Result<StartValue, Diagnostic> {
        let key = ["parameters", name];
        let variable = self.find_variable(&key, name)?;
        let reject = |reason: String| reject_key(&key, format!("`{name}` cannot be set: {reason}"));
        let count = self.count_elements(variable).map_err(reject)?;
        match (variable.value_type, values) {
            _ if !variable.is_settable => Err("it is a constant, or the FMU calculates it".into()),
            (ValueType::Number(_), Values::Numbers(numbers)) if numbers.len() != count => {
                Err(format!("its number of elements is {count}, not {}", numbers.len()))
            }
            (ValueType::Number(number_type), Values::Numbers(numbers)) => {
                numbers.iter().try_for_each(|&number| number_type.validate(number))
            }
            (ValueType::Number(_), Values::String(_)) => Err("it takes a number, not a string".into()),
            (ValueType::String, Values::String(_)) if count == 1 => Ok(()),
            (ValueType::String, Values::Numbers(_)) => Err("it takes a string, not a number".into()),
            _ => Err("its type is not supported".into()),
        }
        .map_err(reject)?;
        Ok(StartValue { variable: variable.clone(), values: values.clone() })
    }

    fn resolve_output(&self, name: &str) -> Result<&Variable, Diagnostic> {
        match self.find_variable(&["outputs"], name)? {
            variable if matches!(variable.value_type, ValueType::Number(_)) && !variable.is_clocked => {
                Ok(variable)
            }
            _ => Err(reject_key(
                &["outputs"],
                format!("`{name}` is clocked or not a number, so it cannot be a port"),
            )),
        }
    }

    /// Returns the product of the dimensions, with the structural parameters that these settings give.
    fn count_elements(&self, variable: &Variable) -> Result<usize, String> {
        let get_size = |dimension: &Dimension| match *dimension {
            Dimension::Fixed(size) => Some(size),
            Dimension::Variable(reference) => {
                let size = self.fmu.description.variables.iter().find(|it| it.reference == reference)?;
                match size.aliases.iter().chain([&size.name]).find_map(|name| self.parameters.get(name)) {
                    Some(Values::Numbers(numbers)) => Some(*numbers.first()? as u64),
                    _ => size.start_size,
                }
            }
        };
        let multiply = |count: usize, dimension| count.checked_mul(get_size(dimension)?.try_into().ok()?);
        let count = variable.dimensions.iter().try_fold(1, multiply);
        count.ok_or_else(|| format!("the array `{}` has an invalid dimension", variable.name))
    }

    /// Creates ports for the numeric variables with `causality`, and for `others`.
    fn create_ports(&self, causality: Causality, others: &[&Variable]) -> Result<PortTable, String> {
        let mut selected = Vec::new();
        for variable in &self.fmu.description.variables {
            let is_selected =
                variable.causality == causality || others.iter().any(|it| it.name == variable.name);
            if let (ValueType::Number(number_type), true) =
                (variable.value_type, is_selected && !variable.is_clocked)
            {
                selected.push((variable, number_type, self.count_elements(variable)?));
            }
        }
        PortTable::new(&selected)
    }
}

fn is_valid_tolerance(tolerance: f64) -> bool {
    (1e-14..1.0).contains(&tolerance)
}

fn collect_valid<T>(
    results: impl IntoIterator<Item = Result<T, Diagnostic>>,
    errors: &mut Vec<Diagnostic>,
) -> Vec<T> {
    results.into_iter().filter_map(|result| result.map_err(|error| errors.push(error)).ok()).collect()
}

fn reject_key(key: &[&str], message: String) -> Diagnostic {
    Diagnostic::at(Location::Key(key.iter().map(|&name| name.into()).collect(), None), message)
}

pub(super) fn reject_file(path: &Path, reason: &str) -> Diagnostic {
    reject_key(&["file"], format!("cannot load the FMU `{}`: {reason}", path.display()))
}
