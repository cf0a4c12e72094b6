//! Describes what qualifies the results of a sweep: an interruption, failed runs, and too little precision or variance.

use std::num::NonZero;

use imminent_analysis::experiment::{Plan, Report};

use super::{csv_output, format_point_suffix};
use crate::cli::console::print_note;
use crate::cli::{CliError, CliResult, ModelOptions};

/// The maximum number of failures or notes that are listed individually.
const MAX_LISTED: usize = 10;

/// Describes an interruption, failed runs and insufficient precision, for the reader of a report.
pub fn list_caveats(report: &Report, plan: &Plan<'_>) -> Vec<String> {
    let interruption = plan.progress().is_stopped().then(|| describe_interruption(plan));
    let failures = report.failures().next().and_then(|(_, row)| row.failure.as_ref()).map(|error| {
        format!(
            "{} runs failed, and are excluded from the means; the first error is: {error}",
            report.failures().count()
        )
    });
    interruption
        .into_iter()
        .chain(failures)
        .chain(describe_imprecision(report))
        .chain(describe_zero_variance(report))
        .collect()
}

/// Returns a caveat if no result varies between replications, so that every interval is a point.
fn describe_zero_variance(report: &Report) -> Option<String> {
    let estimates =
        report.points().iter().flat_map(|point| report.keys().iter().map(|key| report.estimate(point, key)));
    let mut intervals = estimates.filter_map(|estimate| estimate.interval).peekable();
    (intervals.peek().is_some() && intervals.all(|interval| interval.low == interval.high)).then(|| {
        "no result varied between replications, so the intervals do not show how other input would change them".into()
    })
}

fn describe_interruption(plan: &Plan<'_>) -> String {
    format!(
        "interrupted after {} of {} runs",
        plan.progress().finished_count(),
        plan.progress().planned_count()
    )
}

fn describe_imprecision(report: &Report) -> impl Iterator<Item = String> {
    let imprecise = report.points().iter().filter_map(|point| Some((point, report.imprecise(point).next()?)));
    imprecise.take(MAX_LISTED).map(|(point, key)| {
        let (suffix, run_count) = (format_point_suffix(point), point.rows().len());
        format!("`{key}`{suffix} did not reach the target precision in {run_count} runs")
    })
}

/// Reports interruption, insufficient precision and failed runs, and returns the command's result.
pub fn report_status(report: &Report, plan: &Plan<'_>, model: &ModelOptions) -> CliResult {
    let (progress, failures) = (plan.progress(), describe_failures(report, model));
    if progress.is_stopped() {
        failures.iter().for_each(print_note);
        print_note(describe_interruption(plan));
        return Err(CliError::Interrupted);
    }
    describe_imprecision(report).chain(describe_zero_variance(report)).for_each(print_note);
    if report.select_best().is_some_and(|selection| !selection.is_confirmed && selection.best.is_some()) {
        print_note(
            "to confirm the choice, raise `--max-replications`, or accept a near tie with `--indifference`",
        );
    }
    if report.keys().is_empty() && failures.is_none() {
        print_note("the model has no numeric results; add a `transducer`, `tally` or `display`");
    }
    failures.map_or(Ok(()), |message| Err(CliError::Runtime(message)))
}

fn describe_failures(report: &Report, model: &ModelOptions) -> Option<String> {
    let failed_count = NonZero::new(report.failures().count())?.get();
    let run_count: usize = report.points().iter().map(|point| point.rows().len()).sum();
    let mut message = format!("{failed_count} of {run_count} runs failed, and are excluded from the means");
    for (point, row) in report.failures().take(MAX_LISTED) {
        let (error, command) = (row.failure.as_deref()?, csv_output::format_command(model, point, row));
        message += &format!("\n{error}\n  to repeat it: {command}");
    }
    if failed_count > MAX_LISTED {
        message += &format!("\nand {} more, which `--csv` and `--json` list", failed_count - MAX_LISTED);
    }
    Some(message)
}
