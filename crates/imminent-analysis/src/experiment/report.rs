//! Aggregates run results in a deterministic order.

use std::collections::{BTreeMap, BTreeSet};

use imminent_config::factory::matches_key;
use imminent_core::ResultDefaults;

use super::estimate::compute_mean;
use super::warnings::WarningSummaries;
use super::{
    Baseline, Estimate, Goal, Observation, Precision, Run, RunResult, Selection, Sweep, WarningSummary,
};

/// The results of all runs of a sweep, grouped by design point.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    keys: Vec<String>,
    columns: BTreeMap<String, usize>,
    /// For each column, the observation of a finished run that lacks it, such as 0 for the count of a group.
    defaults: Vec<Observation>,
    snapshot_keys: BTreeSet<String>,
    points: Vec<DesignPoint>,
    confidence: f64,
    precisions: Vec<Precision>,
    warnings: WarningSummaries,
    baseline: Option<Baseline>,
    goal: Option<Goal>,
    max_replications: usize,
}

/// A design point: one combination of values of the varied parameters, with its runs.
#[derive(Clone, Debug, PartialEq)]
pub struct DesignPoint {
    parameters: Vec<(String, String)>,
    /// Whether the first parameter is the name of a scenario.
    has_scenario: bool,
    /// The index of the point with which this one is compared.
    baseline_index: Option<usize>,
    rows: Vec<RunRecord>,
}

/// The record of one finished or failed run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunRecord {
    /// The zero-based index of the replication within its design point.
    pub replication: usize,
    /// The seed that reproduces the run, together with the parameters of its design point.
    pub seed: u64,
    /// The error message, if the run failed.
    pub failure: Option<String>,
    /// The observations, by column.
    values: Vec<Option<Observation>>,
}

impl Report {
    pub(crate) fn new(sweep: &Sweep) -> Report {
        let baseline_indices =
            sweep.baseline.as_ref().and_then(|baseline| baseline.resolve(&sweep.factors).ok());
        let point = |index| DesignPoint {
            parameters: sweep.get_parameters(index),
            has_scenario: !sweep.scenarios.is_empty(),
            baseline_index: baseline_indices.as_ref().map(|indices| indices[index]),
            rows: Vec::new(),
        };
        Report {
            keys: Vec::new(),
            columns: BTreeMap::new(),
            defaults: Vec::new(),
            snapshot_keys: BTreeSet::new(),
            points: (0..sweep.count_points()).map(point).collect(),
            confidence: sweep.confidence,
            precisions: sweep.precisions.clone(),
            warnings: WarningSummaries::default(),
            baseline: sweep.baseline.clone(),
            goal: sweep.goal.clone(),
            max_replications: sweep.max_replications,
        }
    }

    pub(crate) fn add(&mut self, run: Run, seed: u64, run_result: RunResult) {
        let (results, defaults, failure) = match run_result {
            RunResult::Finished { results, snapshot_keys, defaults, warnings } => {
                self.snapshot_keys.extend(snapshot_keys);
                self.warnings.add_run(run.point, seed, warnings);
                (results, defaults, None)
            }
            RunResult::Failed(message) => (Vec::new(), ResultDefaults::default(), Some(message)),
            RunResult::Canceled => return,
        };
        let mut values = Vec::with_capacity(results.len());
        // The position in `keys` of the latest new key, and its index in `results`.
        let mut latest: Option<(usize, usize)> = None;
        for (index, (key, value)) in results.iter().enumerate() {
            let column = self.columns.get(key).copied().unwrap_or_else(|| {
                let default = defaults.get(key);
                // A group that earlier runs lacked is listed after its predecessor in this run.
                let position = match latest {
                    _ if default.is_none() => self.keys.len(),
                    _ if index == 0 => 0,
                    Some((position, latest_index)) if latest_index + 1 == index => position + 1,
                    _ => self.keys.iter().rposition(|it| *it == results[index - 1].0).map_or(0, |it| it + 1),
                };
                latest = Some((position, index));
                self.keys.insert(position, key.clone());
                self.columns.insert(key.clone(), self.defaults.len());
                self.defaults.push(default.flatten().map_or(Observation::NoData, Observation::Value));
                self.defaults.len() - 1
            });
            values.resize(values.len().max(column + 1), None);
            values[column] = Some(*value);
        }
        self.points[run.point].rows.push(RunRecord { replication: run.replication, seed, failure, values });
    }

    /// Returns the key of each numeric result, such as `desk.wait`, in the order in which the model reports them.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Returns all design points. The parameter that was varied last changes fastest.
    pub fn points(&self) -> &[DesignPoint] {
        &self.points
    }

    /// Returns the confidence level of the intervals, such as 0.95.
    pub fn confidence(&self) -> f64 {
        self.confidence
    }

    /// Returns the result `key` of one run, or `None` if it is missing or censored.
    pub fn value(&self, row: &RunRecord, key: &str) -> Option<f64> {
        if let Observation::Value(value) = self.get_observation(row, key) { Some(value) } else { None }
    }

    /// Returns one result of one run, which may be censored.
    pub fn get_observation(&self, row: &RunRecord, key: &str) -> Observation {
        match self.columns.get(key) {
            Some(&column) if row.failure.is_none() => {
                row.values.get(column).copied().flatten().unwrap_or(self.defaults[column])
            }
            _ => Observation::NoData,
        }
    }

    /// Estimates the mean of the result `key` at `point` from the runs that have data. A censored result has no mean.
    pub fn estimate(&self, point: &DesignPoint, key: &str) -> Estimate {
        let observations = point.rows.iter().map(|row| self.get_observation(row, key));
        Estimate::from_observations(observations, self.confidence)
    }

    /// Estimates the result `key` at `point` minus that at `base`, pairing runs by seed (common random numbers).
    ///
    /// If the result is censored at either point, the difference has no mean.
    pub fn difference(&self, point: &DesignPoint, base: &DesignPoint, key: &str) -> Estimate {
        let estimate =
            Estimate::of(&Vec::from_iter(self.iter_differences(point, base, key)), self.confidence);
        let is_censored = |row| matches!(self.get_observation(row, key), Observation::Censored(_));
        match point.rows.iter().chain(&base.rows).any(is_censored) {
            true => Estimate { mean: None, interval: None, ..estimate },
            false => estimate,
        }
    }

    /// Yields the result `key` at `point` minus that at `base`, for each seed with a value at both.
    pub(crate) fn iter_differences(
        &self,
        point: &DesignPoint,
        base: &DesignPoint,
        key: &str,
    ) -> impl Iterator<Item = f64> {
        point.rows.iter().filter_map(move |row| {
            let other = base.rows.binary_search_by_key(&row.replication, |other| other.replication).ok()?;
            Some(self.value(row, key)? - self.value(&base.rows[other], key)?)
        })
    }

    /// Returns the mean of [`estimate`](Self::estimate), without the cost of its interval.
    pub(crate) fn compute_mean(&self, point: &DesignPoint, key: &str) -> Option<f64> {
        let is_censored = |row| matches!(self.get_observation(row, key), Observation::Censored(_));
        let mean = compute_mean(&Vec::from_iter(point.rows.iter().filter_map(|row| self.value(row, key))));
        (!mean.is_nan() && !point.rows.iter().any(is_censored)).then_some(mean)
    }

    /// Returns the baseline of the sweep, if it has one.
    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref()
    }

    /// Returns the point with which `point` is compared, if the sweep has a baseline. It may be `point` itself.
    pub fn get_baseline_point(&self, point: &DesignPoint) -> Option<&DesignPoint> {
        self.points.get(point.baseline_index?)
    }

    /// Returns the [`difference`](Self::difference) of `point` from its baseline, if the sweep has one.
    pub fn estimate_baseline_difference(&self, point: &DesignPoint, key: &str) -> Option<Estimate> {
        Some(self.difference(point, self.get_baseline_point(point)?, key))
    }

    /// Returns the goal of the sweep, if it has one.
    pub fn goal(&self) -> Option<&Goal> {
        self.goal.as_ref()
    }

    /// Returns the best point and the confidence in that choice, if the sweep has a goal.
    pub fn select_best(&self) -> Option<Selection> {
        Some(Selection::new(self, self.goal.as_ref()?, self.max_replications))
    }

    /// Returns the warnings of all runs, with one summary for each component and kind.
    pub fn warnings(&self) -> &[WarningSummary] {
        &self.warnings.summaries
    }

    /// Returns every failed run with its design point.
    pub fn failures(&self) -> impl Iterator<Item = (&DesignPoint, &RunRecord)> {
        let all = self.points.iter().flat_map(|point| point.rows.iter().map(move |row| (point, row)));
        all.filter(|(_, row)| row.failure.is_some())
    }

    /// Returns the keys of the results that do not meet their target precision at `point`.
    pub fn imprecise<'a>(&'a self, point: &'a DesignPoint) -> impl Iterator<Item = &'a str> {
        self.iter_width_ratios(point).filter(|(_, ratio)| ratio.is_none_or(|it| it > 1.0)).map(|(key, _)| key)
    }

    /// Yields the key of each result with a target precision, and the ratio of its actual to its maximum half-width.
    pub(crate) fn iter_width_ratios<'a>(
        &'a self,
        point: &'a DesignPoint,
    ) -> impl Iterator<Item = (&'a str, Option<f64>)> {
        self.precisions.iter().flat_map(move |precision| {
            let is_selected = |key: &&String| {
                let name = precision.result.as_deref();
                let names_result = name.is_some_and(|name| name.rsplit('.').next() == key.rsplit('.').next());
                name.is_none_or(|name| matches_key(name, key))
                    && (names_result || !self.snapshot_keys.contains(*key))
            };
            let get_ratio =
                move |key: &'a String| (&**key, precision.get_width_ratio(self.estimate(point, key)));
            self.keys.iter().filter(is_selected).map(get_ratio)
        })
    }
}

impl DesignPoint {
    /// Returns the name and value of each varied parameter. In a sweep of scenarios, the first is `scenario`.
    pub fn parameters(&self) -> &[(String, String)] {
        &self.parameters
    }

    /// Returns the name of the point's scenario, if the sweep has scenarios.
    pub fn scenario(&self) -> Option<&str> {
        self.has_scenario.then(|| self.parameters[0].1.as_str())
    }

    /// Returns the varied parameters other than the scenario.
    pub fn get_assignments(&self) -> &[(String, String)] {
        &self.parameters[usize::from(self.has_scenario)..]
    }

    /// Returns a label such as `today load=0.9`, or `the model` if nothing is varied.
    pub fn format_label(&self) -> String {
        let assignments = self.get_assignments().iter().map(|(name, value)| format!("{name}={value}"));
        let label =
            Vec::from_iter(self.scenario().map(String::from).into_iter().chain(assignments)).join(" ");
        if label.is_empty() { "the model".into() } else { label }
    }

    /// Returns the value of the parameter `name`, or `None` if it is not varied.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find_map(|(other, value)| (other == name).then_some(value.as_str()))
    }

    /// Returns the runs of this point, ordered by replication.
    pub fn rows(&self) -> &[RunRecord] {
        &self.rows
    }
}
