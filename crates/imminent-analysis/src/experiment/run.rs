//! Executes one run of a sweep.

use std::error::Error;
use std::panic::{self, AssertUnwindSafe};

use imminent_core::{ResultDefaults, Settings, Simulation, StopReason, Time, Value, Warning};
use serde::{Deserialize, Serialize};

use super::Plan;

/// Identifies one replication of one design point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    /// The zero-based index of the design point.
    pub point: usize,
    /// The zero-based index of the replication, which determines the seed.
    pub replication: usize,
}

/// The result of one run. It can be serialized in any serde format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RunResult {
    /// The run reached its end.
    Finished {
        /// The key and observation of each numeric result.
        results: Vec<(String, Observation)>,
        /// The keys of the results that describe only the end of the run.
        snapshot_keys: Vec<String>,
        /// The results of groups that did not occur in the run.
        defaults: ResultDefaults,
        /// The warnings of the components.
        warnings: Vec<Warning>,
    },
    /// The run failed with this error message.
    Failed(String),
    /// The sweep was stopped before the run finished.
    Canceled,
}

/// One numeric result of one run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Observation {
    /// The run produced no data for the result.
    NoData,
    /// The observed value.
    Value(f64),
    /// The run ended before the value was known. This is a lower bound.
    Censored(f64),
}

impl Plan<'_> {
    /// Builds and runs the model. Unless the sweep is stopped, the result depends only on the plan and `run`.
    pub fn execute_run(&self, run: Run) -> RunResult {
        if self.progress.is_stopped() {
            return RunResult::Canceled;
        }
        let run_result = match panic::catch_unwind(AssertUnwindSafe(|| self.simulate(run))) {
            Ok(Ok(run_result)) => run_result,
            Ok(Err(error)) => RunResult::Failed(error.to_string()),
            Err(_) => RunResult::Failed("the function that builds the model panicked".into()),
        };
        self.progress.end_run(run, run_result != RunResult::Canceled);
        run_result
    }

    /// Builds the simulation of `run`, and returns it with its end time.
    fn start_run(&self, run: Run, settings: Settings) -> Result<(Simulation, Time), Box<dyn Error>> {
        let scenario = self.recipe.build(&self.sweep.create_overrides(run.point))?;
        let until = scenario.until;
        let simulation = scenario.start(settings.seed(self.sweep.get_seed(run.replication)))?;
        self.progress.begin_run(run, simulation.pause_handle());
        Ok((simulation, until))
    }

    /// Executes `run` again, with visits tracked, and shows it to `observer`.
    #[cfg(feature = "trace")]
    pub(crate) fn repeat_run(
        &self,
        run: Run,
        observer: &mut dyn imminent_core::observe::Observer,
    ) -> Result<StopReason, Box<dyn Error>> {
        if self.progress.is_stopped() {
            return Ok(StopReason::Paused);
        }
        let (mut simulation, until) = self.start_run(run, self.sweep.settings.track_visits())?;
        let result = simulation.run_until_with(until, observer);
        self.progress.end_run(run, false);
        Ok(result?)
    }

    fn simulate(&self, run: Run) -> Result<RunResult, Box<dyn Error>> {
        let (mut simulation, until) = self.start_run(run, self.sweep.settings)?;
        if simulation.run_until(until)? == StopReason::Paused {
            return Ok(RunResult::Canceled);
        }
        let mut results = simulation.results()?;
        self.sweep
            .iter_result_patterns()
            .filter(|key| !key.contains('*'))
            .for_each(|key| results.report_default(key));
        let is_selected = |key, value: &_| !matches!(value, Value::Other(_)) && self.is_result_selected(key);
        let observe = |(key, value): (&str, &Value)| {
            let get_censored =
                || results.get_lower_bound(key).map_or(Observation::NoData, Observation::Censored);
            (key.into(), value.as_f64().map_or_else(get_censored, Observation::Value))
        };
        Ok(RunResult::Finished {
            results: results.iter().filter(|(key, value)| is_selected(*key, *value)).map(observe).collect(),
            snapshot_keys: results.iter_snapshot_keys().map(Into::into).collect(),
            defaults: results.defaults().clone(),
            warnings: results.warnings().into(),
        })
    }
}
