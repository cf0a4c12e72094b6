//! Formats the warnings of a sweep, with one line per kind of warning.

use imminent_analysis::experiment::{Report, WarningSummary};

use super::format_point_suffix;
use imminent_viewer::svg::format_number;

/// Returns a line for each censored result and each kind of warning.
pub fn describe_warnings(report: &Report) -> Vec<String> {
    let censored = report.keys().iter().filter_map(|key| describe_censoring(report, key));
    censored.chain(report.warnings().iter().map(|summary| describe_summary(report, summary))).collect()
}

fn describe_censoring(report: &Report, key: &str) -> Option<String> {
    let mut censored_points =
        report.points().iter().filter_map(|point| Some((point, report.estimate(point, key).censoring?)));
    let (point, censoring) = censored_points.next()?;
    let others = match censored_points.count() {
        0 => String::new(),
        count => format!(", nor at {count} of the other points"),
    };
    let bound = match censoring.lower_bound {
        f64::NEG_INFINITY => String::new(),
        bound => format!(", so the mean is at least {}", format_number(bound)),
    };
    Some(format!(
        "`{key}` has no mean{}{others}: {} of {} runs ended before it was known{bound}; a later `--until` may give one",
        format_point_suffix(point),
        censoring.censored_count,
        point.rows().len(),
    ))
}

fn describe_summary(report: &Report, summary: &WarningSummary) -> String {
    let points = report.points();
    let warned_count: usize = summary.run_counts.values().sum();
    let run_count: usize = points.iter().map(|point| point.rows().len()).sum();
    let point_counts = match points.len() {
        1 => String::new(),
        point_count => format!(", at {} of {point_count} points", summary.run_counts.len()),
    };
    format!(
        "{} (in {warned_count} of {run_count} runs{point_counts}; this one has the seed {}{})",
        summary.example,
        summary.example_seed,
        format_point_suffix(&points[summary.example_point]),
    )
}
