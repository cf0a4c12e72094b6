//! The scopes of a model's formulas.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use imminent_formula::Binding;

use super::parameter::bind_parameter;
use super::usage::{Reader, Usage};
use crate::arguments::{ArgumentContext, Diagnostics, JobUsage, ParameterScope, ParseResult, Value};
use crate::input::{TableSummary, TimeBase};
use crate::model_file::definition::Library;

/// The message for a formula that uses an invalid parameter. It is filtered out, so only the original error is shown.
pub const INVALID_PARAMETER_MESSAGE: &str = "this parameter is invalid";

/// A model, and the position and the bits of each parameter that can differ between its instances.
pub type Fingerprint = (usize, Vec<(usize, Option<u64>)>);

/// The values of one model's parameters.
pub struct Parameters {
    pub library: Arc<Library>,
    pub model: usize,
    /// The position and the value of each parameter that does not have a constant default, in ascending order.
    values: Vec<(usize, ParseResult<Binding>)>,
    /// The parameters from this position on are not yet bound.
    bound_count: usize,
    /// The number that the first pass gives to these values, if they are a file's.
    pub fingerprint_id: OnceCell<usize>,
    /// The parameters of the enclosing file, if the model is defined under `[models]`.
    pub file: Option<Rc<Parameters>>,
    /// Shared by all parameters of one build.
    pub usage: Rc<Usage>,
}

impl Parameters {
    /// Binds each parameter in order, to its value in `given` or else to its default. A given value is bound in
    /// `given_scope`, or else in the scope of the preceding parameters.
    ///
    /// It takes no time for a constant default, so that a model with many parameters can have many instances.
    pub fn bind<'a>(
        library: &Arc<Library>,
        (model, file): (usize, Option<Rc<Parameters>>),
        usage: &Rc<Usage>,
        diagnostics: &Diagnostics,
        given: impl Iterator<Item = (&'a str, &'a Value)>,
        given_scope: Option<&dyn ParameterScope>,
    ) -> Parameters {
        let definition = &library.models[model];
        let given = given.filter_map(|(name, value)| Some((*definition.positions.get(name)?, Some(value))));
        let mut pending =
            Vec::from_iter(given.chain(definition.computed_positions.iter().map(|&it| (it, None))));
        pending.sort_by_key(|&(position, _)| position);
        pending.dedup_by_key(|&mut (position, _)| position);

        let mut bound = Parameters {
            library: library.clone(),
            model,
            values: Vec::with_capacity(pending.len()),
            bound_count: 0,
            fingerprint_id: OnceCell::new(),
            file,
            usage: usage.clone(),
        };
        for (position, given) in pending {
            bound.bound_count = position;
            let entry = &definition.parameters.0[position];
            let context = ArgumentContext { names: given.and(given_scope).unwrap_or(&bound), diagnostics };
            let argument = context.argument(&entry.key, given.unwrap_or(&entry.value));
            let value = usage.with_reader(Reader::Parameter((model, position)), || {
                bind_parameter(argument, context, library)
            });
            bound.values.push((position, value));
        }
        Parameters { bound_count: definition.parameters.0.len(), ..bound }
    }

    /// Returns the value of the parameter at `position`, unless it is not yet bound.
    fn get_value(&self, position: usize) -> Option<ParseResult<&Binding>> {
        match self.values.binary_search_by_key(&position, |&(position, _)| position) {
            Ok(index) => Some(self.values[index].1.as_ref().map_err(|&reported| reported)),
            Err(_) if position >= self.bound_count => None,
            Err(_) => self.library.models[self.model].constant_defaults[position].as_ref().map(Ok),
        }
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.library.models[self.model].parameters.0.iter().map(|entry| entry.key.as_str())
    }

    /// Returns the name of each parameter with its value, or with its formula if that is random.
    pub fn describe_values(&self) -> Vec<(String, String)> {
        let text = |value: &Binding| match value {
            Binding::Constant(number) => Some(number.to_string()),
            Binding::Formula(formula) => Some(formula.to_string()),
            Binding::List(list) => Some(list.to_string()),
            _ => None,
        };
        let entries = self.keys().enumerate();
        entries
            .filter_map(|(position, key)| Some((key.into(), text(self.get_value(position)?.ok()?)?)))
            .collect()
    }

    /// Returns its own constants and texts, which determine sizes and errors. A random formula is validated when it is
    /// bound.
    pub fn compute_fingerprint(&self) -> Fingerprint {
        let get_bits = |value: &ParseResult<Binding>| match value {
            Ok(Binding::Constant(number)) => Some(number.to_f64().to_bits()),
            Ok(Binding::List(list)) => Some(list.fingerprint()),
            Ok(Binding::Formula(formula)) => formula.hash_texts(),
            _ => None,
        };
        (self.model, self.values.iter().map(|(position, value)| (*position, get_bits(value))).collect())
    }
}

impl ParameterScope for Parameters {
    fn lookup(&self, name: &str) -> Option<Binding> {
        let outer = || self.file.as_ref()?.lookup(name);
        let reject = |message: &str| Some(Binding::Rejected(message.into()));
        let position = self.library.models[self.model].positions.get(name);
        match position.map(|&position| (position, self.get_value(position))) {
            Some((position, Some(Ok(value)))) => {
                self.usage.record_read((self.model, position));
                Some(value.clone())
            }
            Some((_, Some(Err(_)))) => reject(INVALID_PARAMETER_MESSAGE),
            Some((_, None)) => outer().or(reject(&format!("`{name}` must be defined before its use"))),
            None if name == "i" => reject("`i` is an index, but this is not in an array"),
            None => outer(),
        }
    }

    fn names(&self) -> Vec<String> {
        self.keys().chain(self.file.iter().flat_map(|file| file.keys())).map(String::from).collect()
    }

    fn get_time_base(&self) -> TimeBase {
        self.library.models[0].time_base
    }

    fn record_table(&self, summary: TableSummary) {
        self.usage.tables.borrow_mut().insert(summary);
    }

    fn get_job_usage(&self) -> Option<&JobUsage> {
        Some(&self.usage.jobs)
    }
}

/// A scope of the parameters and `i`. It records whether `i` is looked up; if not, all elements are equal.
pub struct IndexedScope<'a> {
    parameters: &'a Parameters,
    index: Option<usize>,
    pub uses_index: Cell<bool>,
}

impl<'a> IndexedScope<'a> {
    pub fn new(parameters: &'a Parameters, index: Option<usize>) -> Self {
        IndexedScope { parameters, index, uses_index: Cell::new(false) }
    }
}

impl ParameterScope for IndexedScope<'_> {
    fn lookup(&self, name: &str) -> Option<Binding> {
        match self.index {
            Some(index) if name == "i" => {
                self.uses_index.set(true);
                Some(Binding::Constant(index.into()))
            }
            _ => self.parameters.lookup(name),
        }
    }

    fn names(&self) -> Vec<String> {
        self.parameters.names().into_iter().chain(self.index.map(|_| "i".into())).collect()
    }

    fn get_time_base(&self) -> TimeBase {
        self.parameters.get_time_base()
    }

    fn record_table(&self, summary: TableSummary) {
        self.parameters.record_table(summary);
    }

    fn get_job_usage(&self) -> Option<&JobUsage> {
        self.parameters.get_job_usage()
    }
}
