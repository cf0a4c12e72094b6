//! Named intermediate values that the formulas of a block share.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use imminent::Setup;
use imminent_formula::{Binding, Formula};

use super::{Draw, EvaluationContext};
use crate::values::DetachedSetup;

/// A block's `let.NAME = FORMULA` list, from [`Arguments::lets`](crate::arguments::Arguments::lets).
#[derive(Clone, Default)]
pub struct LetBindings(Option<Box<Table>>);

/// The content of bindings that are not empty. Most blocks have none.
#[derive(Clone, Default)]
struct Table {
    bindings: BTreeMap<String, Binding>,
    /// Names whose values the block sets itself.
    inputs: Arc<[String]>,
    draws: Vec<(String, Draw)>,
    /// The values of the inputs, followed by those of the entries.
    values: Vec<f64>,
}

impl Table {
    #[inline(never)]
    fn evaluate(&mut self, context: EvaluationContext<'_>) {
        for (index, (_, draw)) in (self.inputs.len()..).zip(&mut self.draws) {
            self.values[index] =
                draw.sample_scalar(&EvaluationContext { lets: &self.values, ..context }).to_formula_value();
        }
    }
}

impl LetBindings {
    /// Creates bindings that have no entries, from the names and initial values of `inputs`.
    pub fn from_inputs<'a>(inputs: impl IntoIterator<Item = (&'a str, f64)>) -> LetBindings {
        let (names, values): (Vec<String>, _) =
            inputs.into_iter().map(|(name, value)| (name.into(), value)).unzip();
        LetBindings::from_input_values(names.into(), values)
    }

    fn from_input_values(inputs: Arc<[String]>, values: Vec<f64>) -> LetBindings {
        LetBindings((!inputs.is_empty()).then(|| Box::new(Table { inputs, values, ..Table::default() })))
    }

    #[inline(always)]
    fn get_input_names(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |table| &table.inputs)
    }

    /// Returns the entries, each with the key of its random stream.
    #[inline(always)]
    pub(super) fn get_entries(&self) -> &[(String, Draw)] {
        self.0.as_ref().map_or(&[], |table| &table.draws)
    }

    pub(super) fn iter_entries_mut(&mut self) -> impl Iterator<Item = &mut (String, Draw)> {
        self.0.iter_mut().flat_map(|table| &mut table.draws)
    }

    /// Returns the names of the inputs.
    pub fn inputs(&self) -> Arc<[String]> {
        self.0.as_ref().map(|table| table.inputs.clone()).unwrap_or_default()
    }

    /// Returns whether there is an input.
    #[inline(always)]
    pub fn has_inputs(&self) -> bool {
        !self.get_input_names().is_empty()
    }

    /// Returns the values of the inputs.
    pub fn get_input_values(&self) -> &[f64] {
        &self.values()[..self.get_input_names().len()]
    }

    /// Returns bindings of the inputs alone, for a formula that is not sampled for a job's arrival.
    #[must_use]
    pub fn without_entries(&self) -> LetBindings {
        LetBindings::from_input_values(self.inputs(), self.get_input_values().into())
    }

    /// Returns whether `draw` is a formula that reads an input directly.
    pub fn is_input_read_by(&self, draw: &Draw) -> bool {
        draw.iter_let_indices().any(|index| index < self.get_input_names().len())
    }

    /// Returns a scope that also has the variables `names`. A context for it has their values after [`values`](Self::values).
    #[must_use]
    pub fn with_variables(&self, names: &[&str]) -> LetBindings {
        let mut scope = self.clone();
        let bindings = (self.values().len()..).map(Binding::Variable);
        scope.0.get_or_insert_default().bindings.extend(names.iter().map(|&name| name.into()).zip(bindings));
        scope
    }

    /// Returns the values of the inputs, followed by those of the entries.
    #[inline]
    pub fn values(&self) -> &[f64] {
        self.0.as_ref().map_or(&[], |table| &table.values)
    }

    /// Returns the values mutably, so that the block can set its inputs.
    pub fn values_mut(&mut self) -> &mut [f64] {
        self.0.as_mut().map_or(&mut [], |table| &mut table.values)
    }

    pub(super) fn lookup(&self, name: &str) -> Option<Binding> {
        let table = self.0.as_ref()?;
        let input = || table.inputs.iter().position(|input| input == name).map(Binding::Variable);
        table.bindings.get(name).cloned().or_else(input)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|table| table.bindings.keys().chain(table.inputs.iter())).map(String::as_str)
    }

    /// Appends an entry. A constant `formula` stays exact in the formulas that use it.
    pub fn push(&mut self, name: &str, formula: Formula, draw: Draw) {
        let table = self.0.get_or_insert_default();
        let binding = formula.constant().map_or(Binding::Variable(table.values.len()), Binding::Constant);
        table.bindings.insert(name.into(), binding);
        table.draws.push((format!("let.{name}"), draw));
        table.values.push(0.0);
    }

    /// Returns whether `draw` reads `t`, directly or through these entries.
    pub fn depends_on_clock(&self, draw: &Draw) -> bool {
        let mut is_dependent = vec![false; self.get_input_names().len()];
        for draw in self.get_entries().iter().map(|(_, draw)| draw).chain([draw]) {
            is_dependent.push(draw.reads_clock() || draw.iter_let_indices().any(|index| is_dependent[index]));
        }
        is_dependent.pop() == Some(true)
    }

    /// Assigns each entry its own random stream.
    pub fn initialize(&mut self, setup: &Setup) {
        self.iter_entries_mut().for_each(|(purpose, draw)| draw.initialize(setup, purpose));
    }

    /// Has the effect of [`initialize`](Self::initialize), at any later time before the first evaluation.
    pub fn initialize_from(&mut self, setup: &DetachedSetup) {
        self.iter_entries_mut().for_each(|(purpose, draw)| draw.initialize_from(setup, purpose));
    }

    /// Evaluates each entry once, in order.
    #[inline(always)]
    pub fn evaluate(&mut self, context: EvaluationContext<'_>) {
        if let Some(table) = &mut self.0 {
            table.evaluate(context);
        }
    }

    /// Returns whether there are no entries.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.get_entries().is_empty()
    }

    /// Evaluates each entry, and returns `context` extended with the new values.
    #[inline]
    pub fn evaluate_and_extend<'a>(&'a mut self, context: EvaluationContext<'a>) -> EvaluationContext<'a> {
        self.evaluate(context);
        self.extend_context(context)
    }

    /// Returns `context` extended with the most recently evaluated values.
    #[inline]
    pub fn extend_context<'a>(&'a self, context: EvaluationContext<'a>) -> EvaluationContext<'a> {
        EvaluationContext { lets: self.values(), ..context }
    }
}

impl fmt::Debug for LetBindings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.get_input_names().iter().chain(self.get_entries().iter().map(|(name, _)| name));
        f.debug_map().entries(names.zip(self.values())).finish()
    }
}
