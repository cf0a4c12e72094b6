//! Ends a run after a number of steps, or once a condition on its results holds.

use std::ops::ControlFlow;
use std::sync::Arc;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::tolerate_missing_data;
use imminent_core::observe::{Observer, Step};
use imminent_core::{Error, Prng, Results, Simulation};
use imminent_formula::{Binding, Formula, Scope, Syntax};
use rand::SeedableRng;

use crate::cli::{CliError, CliResult};

#[derive(clap::Args)]
pub struct EndOptions {
    /// End the run after this many steps
    #[arg(long, value_name = "N", conflicts_with = "paced")]
    steps: Option<u64>,

    /// End the run once a formula of its results is true, such as 'stats.solved >= 1000'
    #[arg(long, value_name = "CONDITION", conflicts_with = "paced")]
    until_result: Option<String>,
}

impl EndOptions {
    pub fn create_conditions(&self, simulation: &Simulation) -> CliResult<EndConditions> {
        let condition = self.until_result.as_deref().map(|text| ResultCondition::parse(text, simulation));
        Ok(EndConditions { remaining_steps: self.steps, condition: condition.transpose()? })
    }
}

/// The option that ended a run.
#[derive(Clone, Copy, PartialEq)]
pub enum EndCause {
    Steps,
    Result,
}

/// An observer that pauses the run whenever one of the conditions may have become true. The default has none.
#[derive(Default)]
pub struct EndConditions {
    remaining_steps: Option<u64>,
    condition: Option<ResultCondition>,
}

impl EndConditions {
    pub fn is_empty(&self) -> bool {
        self.remaining_steps.is_none() && self.condition.is_none()
    }

    /// Returns whether the run must pause at the end of the current instant, to evaluate the condition on results.
    pub fn awaits_end_of_instant(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| condition.is_stale)
    }

    /// Returns the condition that holds, if any. That on results is evaluated only between two instants.
    pub fn find_cause(&mut self, simulation: &mut Simulation) -> Result<Option<EndCause>, Error> {
        if let Some(condition) = self.condition.as_mut().filter(|condition| condition.is_stale)
            && simulation.next_time() > simulation.now()
        {
            condition.is_stale = false;
            if condition.evaluate(simulation)? {
                return Ok(Some(EndCause::Result));
            }
        }
        Ok((self.remaining_steps == Some(0)).then_some(EndCause::Steps))
    }
}

impl Observer for EndConditions {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.remaining_steps = self.remaining_steps.map(|count| count.saturating_sub(1));
        if let Some(ResultCondition { components, is_stale: is_stale @ false, .. }) = &mut self.condition {
            *is_stale = step.transitions().any(|transition| {
                components.as_ref().is_none_or(|all| all.contains(&transition.component().index()))
            });
            if *is_stale {
                return ControlFlow::Break(());
            }
        }
        if self.remaining_steps == Some(0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn needs_only_outputs(&self) -> bool {
        self.is_empty()
    }
}

struct ResultCondition {
    /// Its variable `i` is the result `keys[i]`.
    formula: Formula,
    keys: Arc<[String]>,
    /// The indices of the components that report those results, or `None` if any component may affect them.
    components: Option<Vec<usize>>,
    /// Whether one of them has made a transition since the formula was evaluated.
    is_stale: bool,
    /// Whether the keys are known to exist. They are not while the model's `results` fails for lack of data.
    is_validated: bool,
}

/// Binds the names that replace result keys in a formula.
struct KeyScope<'a>(&'a [String]);

const VARIABLE_PREFIX: &str = "result_";

impl Scope for KeyScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        name.strip_prefix(VARIABLE_PREFIX)?
            .parse()
            .ok()
            .filter(|&index| index < self.0.len())
            .map(Binding::Variable)
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

impl ResultCondition {
    fn parse(text: &str, simulation: &Simulation) -> CliResult<ResultCondition> {
        let results = tolerate_missing_data(simulation.results())?;
        // A key such as `line[2].cpu.wait` is not a name of the formula language, so each is replaced by one.
        let is_key_character = |c: char| c.is_alphanumeric() || "_.[]".contains(c);
        let (mut keys, mut rewritten) = (Vec::new(), String::new());
        for piece in text.split_inclusive(|c| !is_key_character(c)) {
            let word = piece.trim_end_matches(|c| !is_key_character(c));
            let is_path = word.contains('.') && word.starts_with(char::is_alphabetic);
            if results.as_ref().map_or(is_path, |results| has_key(results, word)) {
                rewritten += &format!("{VARIABLE_PREFIX}{}{}", keys.len(), &piece[word.len()..]);
                keys.push(word.to_owned());
            } else if let Some(results) = results.as_ref().filter(|_| is_path) {
                return Err(reject_key(word, results).into());
            } else {
                rewritten += piece;
            }
        }
        let formula = Syntax::parse(&rewritten).and_then(|syntax| syntax.bind(&mut KeyScope(&keys)));
        let formula = formula.map_err(|error| CliError::usage(format!("in `--until-result`, {error}")))?;
        if keys.is_empty() || formula.is_random() {
            return Err(CliError::usage("`--until-result` must read a result, and must not be random"));
        }
        let components = keys.iter().map(|key| Some(simulation.find_reporter(key)?.index())).collect();
        Ok(ResultCondition {
            formula,
            keys: keys.into(),
            components,
            is_stale: true,
            is_validated: results.is_some(),
        })
    }

    /// It is false while one of its results has no data.
    fn evaluate(&mut self, simulation: &Simulation) -> Result<bool, Error> {
        let Some(results) = tolerate_missing_data(simulation.select_results(&self.keys))? else {
            return Ok(false);
        };
        if !self.is_validated
            && let Some(all) = tolerate_missing_data(simulation.results())?
        {
            if let Some(key) = self.keys.iter().find(|key| !has_key(&all, key)) {
                return Err(Error::Input(reject_key(key, &all).to_string()));
            }
            self.is_validated = true;
        }
        let values: Option<Vec<f64>> = self.keys.iter().map(|key| results.number(key)).collect();
        let value =
            values.and_then(|values| self.formula.evaluate(&values[..], &mut Prng::seed_from_u64(0)).ok());
        Ok(value.is_some_and(|value| value != 0.0 && !value.is_nan()))
    }
}

/// Returns whether `key` is one of `results`, or a result of a group that has not occurred.
fn has_key(results: &Results, key: &str) -> bool {
    results.get(key).is_some() || results.defaults().get(key).is_some()
}

fn reject_key(key: &str, results: &Results) -> BuildError {
    let diagnostic =
        Diagnostic::without_span(format!("in `--until-result`, the model reports no result `{key}`"));
    diagnostic.suggest(key, results.iter().map(|(key, _)| key)).into()
}
