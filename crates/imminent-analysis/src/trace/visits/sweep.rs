//! Records the visits of a sweep, by repeating its runs in order.
//!
//! Runs are deterministic, so the repetition has the same visits. It makes their order independent of the threads and
//! ranks that executed the sweep, with no need to store those of concurrent runs.

use std::error::Error;

use imminent_core::StopReason;
use imminent_core::observe::Observer;

use super::column::Label;
use super::{VisitTable, VisitWriter};
use crate::experiment::{Plan, Report, Run};

impl VisitTable {
    /// Repeats each run of `report` that did not fail, and adds its visits. Their first columns are the varied
    /// parameters, `replication` and `seed`. It returns early if the sweep is [stopped](crate::experiment::Progress::stop).
    ///
    /// # Errors
    /// Returns the error of a run that fails this time, which only a model that is not repeatable does.
    pub fn add_sweep(&mut self, plan: &Plan<'_>, report: &Report) -> Result<(), Box<dyn Error>> {
        repeat_runs(plan, report, self, |table| table)
    }
}

impl VisitWriter<'_> {
    /// Writes the visits of a sweep as [`VisitTable::add_sweep`] collects them. It also returns early if a write fails.
    ///
    /// # Errors
    /// As for `add_sweep`.
    pub fn write_sweep(&mut self, plan: &Plan<'_>, report: &Report) -> Result<(), Box<dyn Error>> {
        repeat_runs(plan, report, self, |writer| &mut writer.table)
    }
}

fn repeat_runs<O: Observer>(
    plan: &Plan<'_>,
    report: &Report,
    observer: &mut O,
    get_table: fn(&mut O) -> &mut VisitTable,
) -> Result<(), Box<dyn Error>> {
    let is_numeric =
        |index: usize| report.points().iter().all(|it| it.parameters()[index].1.parse::<f64>().is_ok());
    let numeric_flags = Vec::from_iter((0..report.points()[0].parameters().len()).map(is_numeric));
    for (index, point) in report.points().iter().enumerate() {
        for row in point.rows().iter().filter(|row| row.failure.is_none()) {
            let parameters =
                point.parameters().iter().zip(&numeric_flags).map(|((name, text), &is_numeric)| {
                    let prefix = if matches!(&**name, "replication" | "seed") { "parameters." } else { "" };
                    let number = text.parse().ok().filter(|_| is_numeric);
                    (
                        format!("{prefix}{name}"),
                        number.map_or_else(|| Label::Text(text.clone()), Label::Number),
                    )
                });
            let identifiers = [("replication", row.replication as u64), ("seed", row.seed)];
            let identifiers = identifiers.map(|(name, integer)| (name.into(), Label::Integer(integer)));
            get_table(observer).begin_run(parameters.chain(identifiers).collect());

            let run = Run { point: index, replication: row.replication };
            if plan.repeat_run(run, observer)? == StopReason::Paused {
                return Ok(());
            }
        }
    }
    Ok(())
}
