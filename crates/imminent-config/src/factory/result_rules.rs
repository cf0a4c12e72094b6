//! What a scenario adds to the results of its components, and removes from them.

use std::collections::BTreeMap;

use imminent::{Error, ModelFunction, Results, Simulation, StructureError, Time, Warning};
use imminent_formula::Binding;

use super::key_patterns::{KeyPatterns, list_unmatched_patterns, matches_key};
use super::result_formula::{Reading, ResultScope};
use crate::arguments::{Diagnostic, Value};

#[derive(Clone, Default)]
pub(crate) struct ResultRules {
    /// The name and the formula of each derived result, in order of evaluation.
    pub formulas: Vec<(String, Value)>,
    /// The parameters that the formulas can read.
    pub parameters: BTreeMap<String, Binding>,
    /// The patterns of the results that are kept. If there is none, all are.
    pub selection: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl ResultRules {
    /// Validates the names in the rules against the results that `simulation` reports, and attaches the rules to it.
    /// If it has no results at its start, an invalid name is a defect in its later results.
    pub fn attach(self, simulation: &mut Simulation) -> Result<(), Error> {
        let mut is_validated = self.formulas.is_empty() && self.selection.is_empty();
        if !is_validated && let Some(mut results) = tolerate_missing_data(simulation.results())? {
            self.apply_formulas_and_validate(&mut results, Time::ZERO)?;
            is_validated = true;
        }
        let selection = KeyPatterns::new(self.selection.iter().map(String::as_str));
        simulation.set_result_hook(move |results, now| {
            results.extend_warnings(self.warnings.iter().cloned());
            if is_validated {
                // A node has only its own components' results, so a formula may fail there, and then has no data.
                self.add_derived_results(results, now);
            } else if let Err(error) = self.apply_formulas_and_validate(results, now) {
                let (component, message) = ("results".into(), error.to_string());
                results.extend_warnings([Warning { component, message, is_defect: true }]);
            }
            if !self.selection.is_empty() {
                self.selection
                    .iter()
                    .filter(|key| !key.contains('*'))
                    .for_each(|key| results.report_default(key));
                results.retain(|key| selection.matches(key));
            }
        });
        Ok(())
    }

    fn apply_formulas_and_validate(&self, results: &mut Results, now: Time) -> Result<(), Error> {
        let errors = self.add_derived_results(results, now);
        if !errors.is_empty() {
            return Err(Error::Structure(errors));
        }
        let keys = || results.iter().map(|(key, _)| key);
        let unmatched = list_unmatched_patterns(self.selection.iter().map(String::as_str), keys());
        match unmatched.into_iter().find(|pattern| !matches_group_result(pattern, results)) {
            Some(pattern) => {
                let diagnostic = Diagnostic::without_span(format!("the model reports no result `{pattern}`"));
                Err(Error::Input(diagnostic.suggest(pattern, keys()).to_string()))
            }
            None => Ok(()),
        }
    }

    /// Appends the result of each formula, and returns the errors of those that are invalid.
    fn add_derived_results(&self, results: &mut Results, now: Time) -> Vec<StructureError> {
        if self.formulas.is_empty() {
            return Vec::new();
        }
        let (mut errors, mut scope) = (Vec::new(), ResultScope::new(results, &self.parameters, now));
        for (name, value) in &self.formulas {
            let reading = scope.evaluate_value(value).unwrap_or_else(|error| {
                let help = error.help.map(|help| format!("; {help}")).unwrap_or_default();
                let source = &value.span.source;
                errors.push(StructureError {
                    path: String::new(),
                    message: format!("the result `{name}` is invalid: {}{help}", error.message),
                    coupling: None,
                    source_location: Some(format!("{}:{}", source.path.display(), value.span.line())),
                });
                Reading::NoData
            });
            scope.derived.insert(name, reading);
        }
        let readings =
            Vec::from_iter(self.formulas.iter().map(|(name, _)| (name, scope.derived[name.as_str()])));
        for (name, reading) in readings {
            match reading {
                Reading::Number(number) => results.report(name, number),
                Reading::Censored => results.report_censored(name, f64::NEG_INFINITY),
                Reading::NoData => results.report(name, None::<f64>),
            }
        }
        errors
    }
}

/// Returns `None` in place of the error of a component's `results`, for a caller that reads them before the end of a
/// run. Many models divide by a count there, which is 0 at first.
///
/// # Errors
/// Returns any other error of `results`.
pub fn tolerate_missing_data(results: Result<Results, Error>) -> Result<Option<Results>, Error> {
    match results {
        Err(Error::Model { function: ModelFunction::Results, .. }) => Ok(None),
        results => results.map(Some),
    }
}

/// Returns whether `pattern` matches a result of a group, whether or not that group has occurred in `results`.
pub fn matches_group_result(pattern: &str, results: &Results) -> bool {
    results.defaults().instantiate(pattern).any(|key| matches_key(pattern, &key))
}
