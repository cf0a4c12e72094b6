//! Values that replace the defaults of a model's parameters.

use std::collections::HashSet;

use crate::arguments::{Diagnostic, Diagnostics, Value};

/// Values that replace the defaults of a model's parameters. Each is a formula.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    values: Vec<(String, Value)>,
    replaces_until: bool,
    /// The names in `values` that the model need not have or read.
    optional_names: HashSet<String>,
}

impl Overrides {
    /// Creates an empty set of overrides.
    pub fn new() -> Overrides {
        Overrides::default()
    }

    /// Sets the parameter `name`, replacing any earlier value.
    #[must_use]
    pub fn with(self, name: &str, value: impl ToString) -> Overrides {
        self.with_value(name, Value::with_label(&format!("the value given for `{name}`"), &value.to_string()))
    }

    pub(crate) fn with_value(mut self, name: &str, value: Value) -> Overrides {
        self.values.retain(|(other, _)| other != name);
        self.values.push((name.into(), value));
        self.optional_names.remove(name);
        self
    }

    /// Creates overrides from `values`, whose names must all differ.
    #[cfg(feature = "model-file")]
    pub(crate) fn from_distinct(values: Vec<(String, Value)>) -> Overrides {
        Overrides { values, ..Overrides::default() }
    }

    #[cfg(feature = "model-file")]
    pub(crate) fn iter_values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Adds the values of `other`, which replace those of the same name.
    #[must_use]
    pub fn merge(mut self, other: &Overrides) -> Overrides {
        self.replaces_until |= other.replaces_until;
        let replaced: HashSet<_> = other.values.iter().map(|(name, _)| name).collect();
        self.values.retain(|(name, _)| !replaced.contains(name));
        self.values.extend_from_slice(&other.values);
        self.optional_names.retain(|name| !replaced.contains(name));
        self.optional_names.extend(other.optional_names.iter().cloned());
        self
    }

    /// Makes the current values apply only to parameters that the model has and reads. Otherwise those are errors.
    #[must_use]
    pub fn into_optional(self) -> Overrides {
        Overrides { optional_names: self.values.iter().map(|(name, _)| name.clone()).collect(), ..self }
    }

    /// Returns the names of the parameters that the model must have and read.
    pub(crate) fn iter_required_names(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(name, _)| name.as_str()).filter(|&name| !self.optional_names.contains(name))
    }

    /// Declares that the caller replaces the scenario's end time, so a parameter that only sets it has no effect.
    #[must_use]
    pub fn with_replaced_until(self) -> Overrides {
        Overrides { replaces_until: true, ..self }
    }

    /// Returns whether the caller replaces the scenario's end time.
    pub fn replaces_until(&self) -> bool {
        self.replaces_until
    }

    /// Returns the override of the parameter `name`, if there is one.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.iter().find_map(|(other, value)| (other == name).then_some(value))
    }

    /// Returns the name and the text of each override.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.get_source_text()))
    }

    /// Records a diagnostic for each override whose name is not in `parameters`.
    pub(crate) fn validate_names(&self, parameters: &[&str], diagnostics: &Diagnostics) {
        let known: HashSet<_> = parameters.iter().take_while(|_| !self.values.is_empty()).collect();
        for name in self.iter_required_names().filter(|name| !known.contains(name)) {
            let diagnostic = Diagnostic::without_span(format!("the model has no parameter `{name}` to set"));
            diagnostics.add(diagnostic.suggest(name, parameters.iter().copied()));
        }
    }
}
