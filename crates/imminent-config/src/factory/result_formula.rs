//! Evaluates a formula over the results of a run, and pools results over arrays.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use imminent::{Results, Time};
use imminent_formula::{
    Binding, Environment, Error, Formula, HostFunction, Node, NodeKind, Prng, Scope, Span, Syntax,
};
use rand::SeedableRng;

use crate::arguments::{Value, ValueKind};

/// The functions that expand `[*]` in their arguments.
const POOLING_FUNCTIONS: [&str; 4] = ["sum", "mean", "min", "max"];
const WILDCARD: &str = "[*]";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Number(f64),
    NoData,
    Censored,
}

pub(super) struct ResultScope<'a> {
    results: &'a Results,
    values: HashMap<&'a str, &'a imminent::Value>,
    /// The results of the earlier formulas.
    pub derived: HashMap<&'a str, Reading>,
    parameters: &'a BTreeMap<String, Binding>,
    now: Time,
    /// The value of each variable that has been bound.
    readings: Vec<Reading>,
    /// The indices for which the `[*]` of a name currently stand.
    wildcard_indices: Vec<&'a str>,
    /// The missing reading that the current evaluation has used, if any.
    missing: Cell<Option<Reading>>,
}

impl<'a> ResultScope<'a> {
    pub fn new(results: &'a Results, parameters: &'a BTreeMap<String, Binding>, now: Time) -> Self {
        let (derived, readings, wildcard_indices, missing) = Default::default();
        ResultScope {
            results,
            values: results.iter().collect(),
            derived,
            parameters,
            now,
            readings,
            wildcard_indices,
            missing,
        }
    }

    pub fn evaluate_value(&mut self, value: &Value) -> Result<Reading, Error> {
        self.wildcard_indices.clear();
        match &value.kind {
            ValueKind::Number(number) => Ok(Reading::Number(number.to_f64())),
            ValueKind::Text(text) => {
                let formula = text.syntax().map_err(Clone::clone)?.bind(self)?;
                self.evaluate(&formula, &(0..0))
            }
            _ => {
                Err(Error::new(&(0..0), format!("expected a formula, but this is {}", value.describe_kind())))
            }
        }
    }

    fn evaluate(&self, formula: &Formula, span: &Span) -> Result<Reading, Error> {
        if formula.is_random() {
            return Err(Error::new(span, "a result cannot be random"));
        }
        self.missing.set(None);
        let number = formula.evaluate(self, &mut Prng::seed_from_u64(0)).unwrap_or(f64::NAN);
        Ok(self.missing.get().unwrap_or(if number.is_nan() {
            Reading::NoData
        } else {
            Reading::Number(number)
        }))
    }

    fn add_variable(&mut self, reading: Reading) -> Binding {
        self.readings.push(reading);
        Binding::Variable(self.readings.len() - 1)
    }

    /// Replaces each index of `name` by its value, and each `*` by the next of `wildcard_indices`, if there is one.
    fn resolve_indices(&mut self, name: &str, wildcard_indices: &[&str]) -> Result<String, String> {
        let (mut key, mut rest, mut wildcards) = (String::new(), name, wildcard_indices.iter());
        while let Some((before, after)) = rest.split_once('[')
            && let Some((index, after)) = after.split_once(']')
        {
            let index = match index.trim() {
                "*" => wildcards.next().unwrap_or(&"*").to_string(),
                index => self.evaluate_index(index, &format!("{key}{before}"))?,
            };
            key += &format!("{before}[{index}]");
            rest = after;
        }
        Ok(key + rest)
    }

    /// Returns the index that follows `prefix`. The key of a group may be text, which needs no quotes if it is no formula.
    fn evaluate_index(&mut self, index: &str, prefix: &str) -> Result<String, String> {
        match Syntax::parse(index) {
            Ok(syntax) if let NodeKind::Text(text) = syntax.root().kind => Ok(text.as_str().into()),
            syntax => {
                syntax.and_then(|it| it.bind_constant(self)).map(|it| it.to_string()).or_else(|error| {
                    let group = format!("{prefix}{WILDCARD}");
                    let is_group =
                        self.results.defaults().instantiate(prefix).any(|key| key.starts_with(&group));
                    is_group.then(|| index.into()).ok_or(error.message)
                })
            }
        }
    }

    /// Evaluates `argument` once for each element that its first `[*]` matches, and omits those with no data.
    fn expand_argument(&mut self, call: &HostFunction<'_>, argument: &Node) -> Result<Vec<Reading>, Error> {
        let evaluate = |scope: &mut Self| {
            let formula = call.bind(argument, scope)?;
            scope.evaluate(&formula, &argument.span)
        };
        let Some(name) = find_wildcard(argument) else { return Ok(vec![evaluate(self)?]) };
        let pattern = self.resolve_indices(name, &[]).map_err(|reason| Error::new(&argument.span, reason))?;
        let elements =
            Vec::from_iter(self.results.iter().filter_map(|(key, _)| match_wildcards(&pattern, key)));
        let matches_pattern = |key: String| match_wildcards(&pattern, &key).is_some();
        if elements.is_empty() && !self.results.defaults().instantiate(&pattern).any(matches_pattern) {
            return Err(Error::new(&argument.span, format!("`{name}` matches no result")));
        }
        let (outer_indices, mut readings) = (std::mem::take(&mut self.wildcard_indices), Vec::new());
        for indices in elements {
            self.wildcard_indices = indices;
            readings.extend(Some(evaluate(self)?).filter(|&reading| reading != Reading::NoData));
        }
        self.wildcard_indices = outer_indices;
        Ok(readings)
    }
}

impl Scope for ResultScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        match self.parameters.get(name) {
            Some(Binding::Formula(_)) => return Some(Binding::Rejected(format!("`{name}` is random"))),
            Some(binding) => return Some(binding.clone()),
            None => {}
        }
        let key = match self.resolve_indices(name, &self.wildcard_indices.clone()) {
            Ok(key) if key.contains(WILDCARD) => {
                return Some(Binding::Rejected(format!(
                    "`{name}` has several values; pool them, as in `mean({name})`"
                )));
            }
            Ok(key) => key,
            Err(reason) => return Some(Binding::Rejected(reason)),
        };
        let reading = match self.values.get(&*key).map(|value| value.as_f64()) {
            _ if let Some(&reading) = self.derived.get(&*key) => reading,
            Some(Some(number)) => Reading::Number(number),
            Some(None) if self.results.get_lower_bound(&key).is_some() => Reading::Censored,
            Some(None) => Reading::NoData,
            None if name == "t" => Reading::Number(self.now.as_f64()),
            None => self.results.defaults().get(&key)?.map_or(Reading::NoData, Reading::Number),
        };
        Some(self.add_variable(reading))
    }

    fn names(&self) -> Vec<String> {
        let parameters = self.parameters.keys().map(String::as_str).chain(self.derived.keys().copied());
        self.results.iter().map(|(key, _)| key).chain(parameters).chain(["t"]).map(String::from).collect()
    }

    fn host_functions(&self) -> &[&str] {
        &POOLING_FUNCTIONS
    }

    fn bind_host_function(&mut self, call: &HostFunction<'_>) -> Result<Binding, Error> {
        if call.arguments.is_empty() {
            return Err(Error::new(&call.span, format!("`{}` needs an argument", call.name)));
        }
        let (mut numbers, mut missing) = (Vec::new(), None);
        for argument in call.arguments {
            for reading in self.expand_argument(call, argument)? {
                match reading {
                    Reading::Number(number) => numbers.push(number),
                    _ => missing = missing.filter(|&it| it == Reading::Censored).or(Some(reading)),
                }
            }
        }
        let (count, sum) = (numbers.len(), numbers.iter().fold(0.0, |sum, number| sum + number));
        let pooled = match call.name {
            "sum" => Some(sum),
            "mean" => (count > 0).then(|| sum / count as f64),
            "min" => numbers.into_iter().reduce(f64::min),
            _ => numbers.into_iter().reduce(f64::max),
        };
        Ok(self.add_variable(missing.or(pooled.map(Reading::Number)).unwrap_or(Reading::NoData)))
    }
}

impl Environment for ResultScope<'_> {
    fn variable(&self, slot: usize) -> f64 {
        match self.readings[slot] {
            Reading::Number(number) => number,
            reading => {
                self.missing
                    .update(|missing| missing.filter(|&it| it == Reading::Censored).or(Some(reading)));
                f64::NAN
            }
        }
    }
}

/// Returns the first name with `[*]` in `node`, outside any call that pools it.
fn find_wildcard(node: &Node) -> Option<&str> {
    match &node.kind {
        NodeKind::Name(name) if name.contains(WILDCARD) => Some(name),
        NodeKind::Call(name, _) if POOLING_FUNCTIONS.contains(&&**name) => None,
        _ => node.children().find_map(find_wildcard),
    }
}

/// Returns the index for each `[*]` of `pattern`, if it matches `key`.
fn match_wildcards<'k>(pattern: &str, key: &'k str) -> Option<Vec<&'k str>> {
    let mut pieces = pattern.split(WILDCARD);
    let (mut rest, mut indices) = (key.strip_prefix(pieces.next()?)?, Vec::new());
    for piece in pieces {
        let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
        indices.push(index);
        rest = after.strip_prefix(piece)?;
    }
    rest.is_empty().then_some(indices)
}

/// Calls `visit` for each name in `syntax`, and in the indices of its names, such as `n` in `line[n - 1].wait`.
#[cfg(feature = "model-file")]
pub(crate) fn visit_result_names(syntax: &Syntax, visit: &mut dyn FnMut(&str)) {
    syntax.root().for_each_name(&mut |name, _| {
        visit(name);
        let indices = name.split('[').skip(1).filter_map(|rest| Syntax::parse(rest.split_once(']')?.0).ok());
        indices.for_each(|index| index.root().for_each_name(&mut |name, _| visit(name)));
    });
}
