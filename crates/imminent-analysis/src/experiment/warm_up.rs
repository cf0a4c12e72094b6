//! Recommends a warm-up period by MSER-5, and smooths the transient for Welch's plot.
//!
//! Blocks report statistics since time 0, so the value of an interval is recovered from the results at its two ends. For
//! a mean m at time t, it is the increment of m·t over the interval's length. That is exact for a time average. For a
//! mean over jobs, it has the same limit and is stationary once the model is. For a count, it is the rate.

use std::collections::HashSet;
use std::error::Error;
use std::sync::Arc;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{
    Overrides, Recipe, Scenario, list_unmatched_patterns, matches_group_result, matches_key,
    tolerate_missing_data,
};
use imminent_core::{Results, Settings, StopReason, Time, Value};

use super::truncation::{BATCH_SIZE, Transient};
use super::{Executor, MAX_REPLICATION_COUNT, Progress, Run, Sweep, ThreadPoolExecutor};

/// The number of intervals into which a run is divided.
const INTERVAL_COUNT: usize = 200 * BATCH_SIZE;
/// The maximum number of results that are analyzed at once.
const MAX_RESULT_COUNT: usize = 1000;
/// Bounds the memory of the series that have not been summed.
const MAX_CONCURRENT_RUNS: usize = 64;

/// Specifies replications from which a warm-up period is estimated. The model's own `warm_up` is ignored.
///
/// ```
/// use imminent_analysis::experiment::WarmUpAnalysis;
/// use imminent_blocks::{Draw, JobGenerator, Server};
/// use imminent_config::factory::{Parameters, Scenario};
/// use imminent_core::prelude::*;
///
/// fn queue(_: &Parameters) -> Scenario {
///     let [interval, service] = ["exponential(1)", "exponential(0.8)"].map(|it| Draw::formula(it).unwrap());
///     let mut model = Coupled::new();
///     let arrivals = model.add("arrivals", JobGenerator::every(interval));
///     let desk = model.add("desk", Server::new(service));
///     model.connect(arrivals.output, desk.input);
///     Scenario::new(model).until(Time::whole(1000))
/// }
///
/// let report = WarmUpAnalysis::new().results(["desk.queue_length"]).run(&queue)?;
/// assert!(report.warm_up > Time::ZERO);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WarmUpAnalysis {
    overrides: Overrides,
    replications: usize,
    results: Vec<String>,
    settings: Settings,
}

/// The recommendation of a [`WarmUpAnalysis`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WarmUpReport {
    /// The longest warm-up period of any result.
    pub warm_up: Time,
    /// The end time of the runs.
    pub until: Time,
    /// The number of runs.
    pub replications: usize,
    /// The transient of each result that has data.
    pub transients: Vec<Transient>,
}

/// Why a [`WarmUpAnalysis`] has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WarmUpError {
    /// The model or the analysis is invalid.
    #[error(transparent)]
    Invalid(#[from] BuildError),
    /// A run failed, or ended before its end time.
    #[error("the run with the seed {seed} failed: {message}")]
    RunFailed {
        /// The seed that reproduces the run.
        seed: u64,
        /// The cause.
        message: String,
    },
    /// [`Progress::stop`] was called.
    #[error("the analysis was interrupted")]
    Interrupted,
}

#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    Mean,
    Count,
    Snapshot,
}

impl Default for WarmUpAnalysis {
    fn default() -> WarmUpAnalysis {
        let (overrides, results, settings) = Default::default();
        WarmUpAnalysis { overrides, replications: WarmUpAnalysis::DEFAULT_REPLICATIONS, results, settings }
    }
}

impl WarmUpAnalysis {
    /// The default of [`replications`](Self::replications).
    pub const DEFAULT_REPLICATIONS: usize = 50;

    /// Creates an analysis of every mean that the model's components report.
    pub fn new() -> WarmUpAnalysis {
        WarmUpAnalysis::default()
    }

    /// Sets the model's parameters.
    pub fn with_overrides(self, overrides: Overrides) -> WarmUpAnalysis {
        WarmUpAnalysis { overrides, ..self }
    }

    /// Sets the number of runs that are averaged. More runs resolve a smaller remaining bias.
    pub fn replications(self, replications: usize) -> WarmUpAnalysis {
        WarmUpAnalysis { replications, ..self }
    }

    /// Selects results as [`Sweep::results`] does. A result that is not a mean must be named in full.
    pub fn results(self, names: impl IntoIterator<Item = impl Into<String>>) -> WarmUpAnalysis {
        WarmUpAnalysis { results: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the settings of each run. The seeds are those of a [`Sweep`].
    pub fn settings(self, settings: Settings) -> WarmUpAnalysis {
        WarmUpAnalysis { settings, ..self }
    }

    /// Executes the runs, with one thread per core.
    ///
    /// # Errors
    /// Fails if the model is invalid, has no end time or no result to analyze, or if a run fails or stops early.
    pub fn run(&self, recipe: &dyn Recipe) -> Result<WarmUpReport, WarmUpError> {
        self.run_on(recipe, &mut ThreadPoolExecutor::new(None)?, &Progress::default())
    }

    /// Executes the runs on `executor`. Another thread can monitor or stop them with `progress`.
    ///
    /// # Errors
    /// Fails as [`run`](Self::run) does, or if it is stopped.
    pub fn run_on(
        &self,
        recipe: &dyn Recipe,
        executor: &mut dyn Executor,
        progress: &Progress,
    ) -> Result<WarmUpReport, WarmUpError> {
        let (until, keys) = self.select_results(recipe, progress)?;
        let interval = Time::from_ticks(until.ticks() / INTERVAL_COUNT as u64);
        let mut sums = vec![vec![0.0; INTERVAL_COUNT]; keys.len()];
        let mut has_data = vec![false; keys.len()];
        progress.add_planned(self.replications);
        let plan = WarmUpPlan { analysis: self, recipe, interval, keys: &keys, progress };
        let runs = Vec::from_iter((0..self.replications).map(|replication| Run { point: 0, replication }));
        for batch in runs.chunks(MAX_CONCURRENT_RUNS) {
            for (&run, result) in batch.iter().zip(executor.execute_warm_up(&plan, batch)) {
                let result =
                    result.map_err(|message| WarmUpError::RunFailed { seed: plan.get_seed(run), message });
                for (index, series) in result?.ok_or(WarmUpError::Interrupted)?.into_iter().enumerate() {
                    has_data[index] |= series.iter().any(|&value| value != 0.0);
                    sums[index].iter_mut().zip(series).for_each(|(sum, value)| *sum += value);
                }
            }
        }
        let analyze = |((key, _), mut series): ((String, ResultKind), Vec<f64>)| {
            series.iter_mut().for_each(|sum| *sum /= self.replications as f64);
            Transient::new(key, series, interval)
        };
        let series = keys
            .into_iter()
            .zip(sums)
            .zip(has_data)
            .filter(|((_, sums), has_data)| *has_data && sums.iter().all(|sum| sum.is_finite()));
        let transients = Vec::from_iter(series.map(|(series, _)| analyze(series)));
        let warm_up = transients.iter().map(|transient| transient.warm_up).max();
        let warm_up =
            warm_up.ok_or_else(|| create_error("no selected result has finite values other than 0"))?;
        Ok(WarmUpReport { warm_up, until, replications: self.replications, transients })
    }

    /// Returns the end time, and the key and the kind of each result to analyze.
    fn select_results(
        &self,
        recipe: &dyn Recipe,
        progress: &Progress,
    ) -> Result<(Time, Vec<(String, ResultKind)>), WarmUpError> {
        if !(1..=MAX_REPLICATION_COUNT).contains(&self.replications) {
            let count = self.replications;
            let message = format!("replications must be from 1 to {MAX_REPLICATION_COUNT}, not {count}");
            return Err(create_error(&message));
        }
        let scenario = recipe.build(&self.overrides)?;
        let until = scenario.until;
        if until > Time::MAX || until.ticks() < INTERVAL_COUNT as u64 {
            return Err(create_error("the analysis needs a positive, finite end time; set `until`"));
        }
        let results = self.collect_sample_results(scenario, progress)?;
        let all_keys = || results.iter().map(|(key, _)| key);
        if let Some(name) = self.list_unmatched_names(&results).first() {
            let diagnostic = Diagnostic::without_span(format!("the model reports no result `{name}`"));
            return Err(BuildError::from(diagnostic.suggest(name, all_keys())).into());
        }
        let snapshot_keys = HashSet::<&str>::from_iter(results.iter_snapshot_keys());
        let select = |(key, value): (&str, &Value)| {
            let kind = match value {
                _ if snapshot_keys.contains(key) => ResultKind::Snapshot,
                Value::Count(_) => ResultKind::Count,
                _ => ResultKind::Mean,
            };
            let mut patterns = self.results.iter().filter(|name| matches_key(name, key)).peekable();
            let is_included = (self.results.is_empty() || patterns.peek().is_some())
                && kind == ResultKind::Mean
                && is_mean(key);
            let is_named = patterns.any(|name| name.rsplit('.').next() == key.rsplit('.').next());
            (is_included || is_named).then(|| (key.into(), kind))
        };
        match Vec::from_iter(results.iter().filter_map(select)) {
            keys if keys.is_empty() => {
                Err(create_error("the model reports no mean; add a `transducer`, or name a result"))
            }
            keys if keys.len() > MAX_RESULT_COUNT => {
                let count = keys.len();
                Err(create_error(&format!(
                    "at most {MAX_RESULT_COUNT} results can be analyzed, not {count}; select some"
                )))
            }
            keys => Ok((until, keys)),
        }
    }

    /// Returns results that show which keys the model has. Those of time 0 do, unless they fail or a selected group has
    /// not occurred. It then executes one run.
    fn collect_sample_results(
        &self,
        scenario: Scenario,
        progress: &Progress,
    ) -> Result<Results, WarmUpError> {
        let (until, run) = (scenario.until, Run { point: 0, replication: 0 });
        let seed = self.get_seed(run);
        let convert_error =
            |error: imminent_core::Error| WarmUpError::RunFailed { seed, message: error.to_string() };
        let started = scenario.warm_up(Time::ZERO).start(self.settings.seed(seed));
        let mut simulation = started.map_err(|error| create_error(&error.to_string()))?;
        let lacks_group = |results: &Results| {
            self.list_unmatched_names(results).iter().any(|name| matches_group_result(name, results))
        };
        let results = tolerate_missing_data(simulation.results()).map_err(convert_error)?;
        if let Some(results) = results.filter(|results| !lacks_group(results)) {
            return Ok(results);
        }
        progress.begin_run(run, simulation.pause_handle());
        let stop_reason = simulation.run_until(until);
        progress.end_run(run, false);
        match stop_reason.map_err(convert_error)? {
            StopReason::Paused => Err(WarmUpError::Interrupted),
            _ => simulation.results().map_err(convert_error),
        }
    }

    fn list_unmatched_names(&self, results: &Results) -> Vec<&str> {
        list_unmatched_patterns(self.results.iter().map(String::as_str), results.iter().map(|(key, _)| key))
    }

    fn get_seed(&self, run: Run) -> u64 {
        Sweep::new().settings(self.settings).get_seed(run.replication)
    }
}

/// The value of each result in each interval of one run, `None` if the run was stopped, or the message of its error.
pub type WarmUpRunResult = Result<Option<Vec<Vec<f64>>>, String>;

/// The runs of a [`WarmUpAnalysis`], for an [`Executor`].
pub struct WarmUpPlan<'a> {
    analysis: &'a WarmUpAnalysis,
    recipe: &'a dyn Recipe,
    interval: Time,
    keys: &'a [(String, ResultKind)],
    progress: &'a Progress,
}

impl WarmUpPlan<'_> {
    /// Returns the seed of `run`, which is that of the same replication in a sweep.
    pub fn get_seed(&self, run: Run) -> u64 {
        self.analysis.get_seed(run)
    }

    /// Returns the progress of the analysis.
    pub fn progress(&self) -> &Progress {
        self.progress
    }

    /// Executes `run` on this thread.
    ///
    /// # Errors
    /// Returns the message of the error if the run fails, or ends before the model's end time.
    pub fn execute_run(&self, run: Run) -> WarmUpRunResult {
        let result = self.observe_run(run);
        self.progress.end_run(run, matches!(result, Ok(Some(_))));
        result.map_err(|error| error.to_string())
    }

    fn observe_run(&self, run: Run) -> Result<Option<Vec<Vec<f64>>>, Box<dyn Error>> {
        let WarmUpPlan { analysis, recipe, interval, keys, progress } = *self;
        let settings = analysis.settings.seed(self.get_seed(run));
        let mut simulation = recipe.build(&analysis.overrides)?.warm_up(Time::ZERO).start(settings)?;
        progress.begin_run(run, simulation.pause_handle());
        let (mut series, mut totals) = (vec![Vec::new(); keys.len()], vec![0.0; keys.len()]);
        let selected_keys = Arc::from_iter(keys.iter().map(|(key, _)| key.clone()));
        // `select_results` asks a component once for each of its keys.
        let is_sparse = 4 * keys.len() < simulation.components().len();
        for count in 1..=INTERVAL_COUNT as u64 {
            match simulation.run_until(interval * count)? {
                StopReason::EndTimeReached => {}
                StopReason::Paused => return Ok(None),
                _ => {
                    return Err(format!("it ended at {}, so it has no steady state", simulation.now()).into());
                }
            }
            let results =
                if is_sparse { simulation.select_results(&selected_keys) } else { simulation.results() };
            let results = match count < INTERVAL_COUNT as u64 {
                true => tolerate_missing_data(results)?,
                false => Some(results?),
            };
            let Some(results) = results else { continue };
            // The intervals at whose ends there were no results share the increment.
            let share_count = count as usize - series[0].len();
            for (index, value) in read_values(&results, keys).enumerate() {
                let total = match keys[index].1 {
                    ResultKind::Mean => value * count as f64,
                    ResultKind::Count => value / interval.as_f64(),
                    ResultKind::Snapshot => totals[index] + value * share_count as f64,
                };
                let increment = total - std::mem::replace(&mut totals[index], total);
                series[index].resize(count as usize, increment / share_count as f64);
            }
        }
        Ok(Some(series))
    }
}

/// Returns the value of each of `keys`, which are in the order of `results`. One with no data is 0, and so is
/// one that is infinite, as a quotient is until its divisor has data.
fn read_values(results: &Results, keys: &[(String, ResultKind)]) -> impl Iterator<Item = f64> {
    let mut entries = results.iter();
    keys.iter().map(move |(key, _)| {
        let value =
            entries.find(|(other, _)| other == key).map(|(_, value)| value).or_else(|| results.get(key));
        value.and_then(Value::as_f64).filter(|number| number.is_finite()).unwrap_or(0.0)
    })
}

/// Returns whether `key` is a result of a component, and is not named like a quantile, an extreme, a total or a last value.
fn is_mean(key: &str) -> bool {
    let Some((_, name)) = key.rsplit_once('.') else { return false };
    let suffix = name.rsplit('_').next().unwrap_or(name);
    let is_quantile = suffix.strip_prefix('p').is_some_and(|percent| percent.parse::<f64>().is_ok());
    !is_quantile && !["sd", "min", "max", "last", "overflow"].contains(&suffix) && name != "time"
}

fn create_error(message: &str) -> WarmUpError {
    BuildError::from(Diagnostic::without_span(message)).into()
}
