//! The parameters of an `ode` block. Its saved trajectories follow from all of them, so none can change.

use std::collections::BTreeMap;

use imminent_core::checkpoint::FixedParameters;
use imminent_formula::{Binding, Scope};

use super::Equations;
use super::equations::Definition;

/// The source of a compiled system. Unlike the compiled form, it is the same in every release.
pub(super) struct SystemSource {
    pub equations: Equations,
    /// The names that the formulas took from the scope, with their values as text.
    pub constants: BTreeMap<String, String>,
}

impl SystemSource {
    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let equations = &self.equations;
        self.constants.iter().for_each(|(name, value)| parameters.add(name, value));
        parameters.add("method", equations.method.name());
        parameters.add("tolerance", &equations.tolerance);
        parameters.add("absolute", &equations.absolute);
        parameters.add("max_step", &equations.max_step);
        parameters.add("sample", &equations.sample);
        parameters.add("output_tolerance", &equations.output_tolerance);
        let mut add = |table: &str, Definition { name, formula }: &Definition| {
            parameters.add(&format!("{table}.{name}"), formula);
        };
        equations.states.iter().for_each(|state| add("states", &state.initial));
        equations.inputs.iter().for_each(|input| add("inputs", &input.initial));
        equations.lets.iter().for_each(|entry| add("let", entry));
        equations.derivatives.iter().for_each(|entry| add("derivatives", entry));
        equations.algebraic.iter().for_each(|entry| add("algebraic", entry));
        for event in &equations.events {
            if let Some(input) = &event.input {
                add(
                    &format!("events.{}", event.when.name),
                    &Definition { name: "on".into(), formula: input.clone() },
                );
            }
            add("events", &event.when);
            event.sets.iter().for_each(|entry| add(&format!("events.{}.set", event.when.name), entry));
        }
    }
}

/// Records what is looked up in another scope.
pub(super) struct RecordingScope<'a> {
    pub outer: &'a mut dyn Scope,
    pub constants: BTreeMap<String, String>,
}

impl RecordingScope<'_> {
    fn record(&mut self, name: &str, binding: Binding) -> Binding {
        if !self.constants.contains_key(name) {
            let value = match &binding {
                Binding::Constant(number) => format!("{:e}", number.to_f64()),
                Binding::Formula(formula) => formula.to_string(),
                Binding::List(list) => list.format_constants(),
                _ => String::new(),
            };
            self.constants.insert(name.into(), value);
        }
        binding
    }
}

impl Scope for RecordingScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        self.outer.lookup(name).map(|binding| self.record(name, binding))
    }

    fn element(&mut self, name: &str, index: usize) -> Option<Binding> {
        self.outer.element(name, index).map(|binding| self.record(&format!("{name}[{index}]"), binding))
    }

    fn names(&self) -> Vec<String> {
        self.outer.names()
    }
}
