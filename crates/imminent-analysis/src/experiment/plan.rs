//! Selects the runs of a sweep, in rounds.

use std::panic::{self, AssertUnwindSafe};

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_config::factory::{KeyPatterns, Overrides, Recipe, Scenario, list_unmatched_patterns};

use imminent_core::Error;

use super::{
    DesignPoint, Executor, Goal, MAX_RUN_COUNT, Observation, Progress, Report, Run, RunResult, Sweep,
};

/// Bounds the memory of run results that are not yet in the report.
const MAX_BATCH_SIZE: usize = 4096;

/// Runs with identical values give a half-width of 0, but may have missed a rare event. This many runs detect an event
/// of probability 0.01 with probability 0.95.
pub(super) const MIN_RUNS_WITH_ZERO_VARIANCE: usize = 300;

/// A sweep that has been validated against one model and is ready to execute.
pub struct Plan<'a> {
    pub(crate) sweep: &'a Sweep,
    pub(crate) recipe: &'a dyn Recipe,
    pub(crate) progress: Progress,
    selection: Option<KeyPatterns>,
}

impl<'a> Plan<'a> {
    /// Validates `sweep`, and builds the model once at every design point, so that errors are reported before any run.
    ///
    /// # Errors
    /// Returns an error if `sweep` is invalid, a design point cannot be built, or a selected result does not exist.
    pub fn new(sweep: &'a Sweep, recipe: &'a dyn Recipe) -> Result<Plan<'a>, BuildError> {
        sweep.validate()?;
        let (mut unmatched, mut known_keys) = (sweep.iter_result_patterns().collect::<Vec<_>>(), None);
        unmatched
            .retain(|name| sweep.get_objective_parameter(0).is_none_or(|(objective, _)| objective != *name));
        for point in 0..sweep.count_points() {
            // A panic is reported later, by the runs of that point.
            let build = AssertUnwindSafe(|| recipe.build(&sweep.create_overrides(point)));
            let Ok(scenario) = panic::catch_unwind(build) else { continue };
            let scenario = scenario.map_err(|error| prefix_with_point(error, sweep, point))?;
            if scenario.is_restored() {
                let started = recipe.build(&sweep.create_overrides(point))?.start(sweep.settings);
                if let Err(imminent_core::Error::Checkpoint(error)) = started {
                    return Err(Diagnostic::without_span(error.to_string()).into());
                }
            }
            if (!unmatched.is_empty() || scenario.iter_result_formulas().next().is_some())
                && let Some(keys) = list_result_keys(scenario, sweep)?
            {
                let is_goal_key =
                    |name: &str| sweep.goal.iter().flat_map(Goal::iter_keys).any(|key| key == name);
                // The result of a goal must be named in full.
                let (mut names, patterns): (Vec<_>, Vec<_>) =
                    unmatched.iter().partition(|name| is_goal_key(name));
                names.retain(|name| keys.iter().all(|key| key != name));
                unmatched =
                    [list_unmatched_patterns(patterns, keys.iter().map(String::as_str)), names].concat();
                known_keys = Some(keys);
            }
        }
        if let (Some(name), Some(keys)) = (unmatched.first(), known_keys) {
            let diagnostic = Diagnostic::without_span(format!("the model reports no result `{name}`"));
            return Err(diagnostic.suggest(name, keys.iter().map(String::as_str)).into());
        }
        Ok(Plan { sweep, recipe, progress: Progress::default(), selection: sweep.compile_selection() })
    }

    /// Returns the handle with which another thread can monitor or stop the sweep.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Returns the seed of `run`.
    pub fn get_seed(&self, run: Run) -> u64 {
        self.sweep.get_seed(run.replication)
    }

    /// Returns the parameter values of `run`.
    pub fn get_overrides(&self, run: Run) -> Overrides {
        self.sweep.create_overrides(run.point)
    }

    /// Returns whether the report keeps the result `key`.
    pub fn is_result_selected(&self, key: &str) -> bool {
        self.selection.as_ref().is_none_or(|selection| selection.matches(key))
    }

    /// Executes the runs in rounds. Each round depends only on earlier results, never on their timing.
    ///
    /// # Panics
    /// Panics if `executor` does not return one result per run.
    pub fn execute(&self, executor: &mut dyn Executor) -> Report {
        let mut report = Report::new(self.sweep);
        let mut round = self.plan_round(&report, |_, _| self.sweep.replications);
        while !round.is_empty() && !self.progress.is_stopped() {
            self.progress.add_planned(round.len());
            for batch in round.chunks(MAX_BATCH_SIZE).take_while(|_| !self.progress.is_stopped()) {
                let run_results = executor.execute(self, batch);
                assert_eq!(run_results.len(), batch.len(), "the executor must return one result per run");
                for (run, mut run_result) in batch.iter().zip(run_results) {
                    if let RunResult::Finished { results, .. } = &mut run_result
                        && let Some((name, value)) = self.sweep.get_objective_parameter(run.point)
                        && results.iter().all(|(key, _)| *key != name)
                    {
                        results.push((name, Observation::Value(value)));
                    }
                    report.add(*run, self.sweep.get_seed(run.replication), run_result);
                }
            }
            let mut is_unresolved = vec![false; report.points().len()];
            report
                .select_best()
                .iter()
                .flat_map(|it| &it.unresolved)
                .for_each(|&index| is_unresolved[index] = true);
            round = self.plan_round(&report, |index, point| {
                let count = point.rows().len();
                let goal_count = if is_unresolved[index] { count + count / 3 + 2 } else { 0 };
                self.compute_target_count(&report, point).max(goal_count.min(self.sweep.max_replications))
            });
        }
        report
    }

    /// Returns the runs that bring each point to `target` runs, interleaved so that a stopped sweep covers all points.
    fn plan_round(&self, report: &Report, target: impl Fn(usize, &DesignPoint) -> usize) -> Vec<Run> {
        let missing = report.points().iter().enumerate().flat_map(|(index, point)| {
            (point.rows().len()..target(index, point))
                .map(move |replication| Run { point: index, replication })
        });
        let mut runs: Vec<_> = missing.take(MAX_RUN_COUNT - self.progress.planned_count()).collect();
        runs.sort_by_key(|run| run.replication);
        runs
    }

    /// The half-width is proportional to 1/√runs. Early variance estimates are noisy, so growth per round is capped.
    fn compute_target_count(&self, report: &Report, point: &DesignPoint) -> usize {
        let count = point.rows().len();
        let max_ratio = report.iter_width_ratios(point).filter_map(|(_, ratio)| ratio).fold(0.0, f64::max);
        let target_count = match max_ratio {
            _ if count == 1 && !self.sweep.precisions.is_empty() => 2,
            ..=1.0 => count,
            _ => ((count as f64 * max_ratio * max_ratio) as usize).clamp(count + count / 10 + 2, 4 * count),
        };
        let has_zero_variance = report.iter_width_ratios(point).any(|(_, ratio)| ratio == Some(0.0));
        let min_count = if has_zero_variance { MIN_RUNS_WITH_ZERO_VARIANCE.min(4 * count) } else { 0 };
        target_count.max(min_count).min(self.sweep.max_replications)
    }
}

/// Returns `None` if a component fails, which the runs then report.
fn list_result_keys(scenario: Scenario, sweep: &Sweep) -> Result<Option<Vec<String>>, BuildError> {
    match scenario.start(sweep.settings).and_then(|simulation| simulation.results()) {
        Ok(results) => {
            let group_keys =
                sweep.iter_result_patterns().flat_map(|name| results.defaults().instantiate(name));
            Ok(Some(results.iter().map(|(key, _)| key.into()).chain(group_keys).collect()))
        }
        Err(Error::Structure(errors)) => Err(BuildError {
            diagnostics: errors.iter().map(|it| Diagnostic::without_span(it.to_string())).collect(),
        }),
        Err(_) => Ok(None),
    }
}

fn prefix_with_point(mut error: BuildError, sweep: &Sweep, point: usize) -> BuildError {
    let values = Vec::from_iter(sweep.get_parameters(point).iter().map(|(name, it)| format!("{name}={it}")));
    for diagnostic in error.diagnostics.iter_mut().filter(|it| it.span.is_some() && !values.is_empty()) {
        diagnostic.message = format!("at {}, {}", values.join(" "), diagnostic.message);
    }
    error
}
