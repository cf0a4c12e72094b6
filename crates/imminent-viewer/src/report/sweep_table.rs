//! Formats the estimates of a sweep as the cells of a table.

use imminent_analysis::experiment::{DesignPoint, Estimate, Report, Selection};

use crate::svg::format_number;

/// The table of one sweep. Each result has a row for each design point.
pub struct SweepTable<'a> {
    report: &'a Report,
    selection: Option<Selection>,
}

impl<'a> SweepTable<'a> {
    /// Creates the table of `report`.
    pub fn new(report: &'a Report) -> Self {
        SweepTable { report, selection: report.select_best() }
    }

    /// Returns the headings for the result `key`: the factors, the estimate, any difference, the runs and any verdict.
    pub fn format_header(&self, key: &str) -> Vec<String> {
        let level = format!("{}% interval", format_number(100.0 * self.report.confidence()));
        let factors = self.report.points()[0].parameters().iter().map(|(name, _)| name.as_str());
        let difference = self.report.baseline().into_iter().flat_map(|_| ["difference", &level]);
        let header = factors.chain(["mean", &level]).chain(difference).chain(["runs"]);
        header.chain(self.get_selection(key).map(|_| "verdict")).map(String::from).collect()
    }

    /// Returns the cells of the result `key` at the point with this `index`.
    ///
    /// # Panics
    /// Panics if the report has no such point.
    pub fn format_row(&self, key: &str, index: usize) -> Vec<String> {
        let point = &self.report.points()[index];
        let estimate = self.report.estimate(point, key);
        let runs = match (estimate.run_count, point.rows().len()) {
            (count, total) if count == total => count.to_string(),
            (count, total) => format!("{count} of {total}"),
        };
        let factors = point.parameters().iter().map(|(_, value)| value.clone());
        let cells = factors
            .chain(format_estimate(estimate))
            .chain(self.format_difference(point, key).into_iter().flatten());
        let verdict = self.get_selection(key).map(|selection| selection.verdicts[index].describe().into());
        cells.chain([runs]).chain(verdict).collect()
    }

    /// Returns the selection if `key` is the objective, whose rows show it.
    pub fn get_selection(&self, key: &str) -> Option<&Selection> {
        self.selection.as_ref().filter(|_| self.report.goal().is_some_and(|goal| goal.objective() == key))
    }

    fn format_difference(&self, point: &DesignPoint, key: &str) -> Option<[String; 2]> {
        if std::ptr::eq(self.report.get_baseline_point(point)?, point) {
            return Some(["baseline".into(), String::new()]);
        }
        let difference = self.report.estimate_baseline_difference(point, key)?;
        let [mean, interval] = format_estimate(difference);
        Some([if difference.mean > Some(0.0) { format!("+{mean}") } else { mean }, interval])
    }
}

/// Returns the mean and the interval of `estimate`, rounded to their significant digits.
fn format_estimate(estimate: Estimate) -> [String; 2] {
    if let Some(censoring) = estimate.censoring {
        // Rounding down keeps one censored run in many from showing as 100%.
        let percent = (1000.0 * censoring.observed_fraction + 1e-6).floor() / 10.0;
        let bound = match censoring.lower_bound {
            f64::NEG_INFINITY => "unknown".into(),
            bound => format!("at least {}", format_number(bound)),
        };
        return [bound, format!("{percent}% ended")];
    }
    let round = |number| estimate.format_rounded(number).unwrap_or_else(|| format_number(number));
    [
        estimate.mean.map_or("no data".into(), round),
        estimate.interval.map_or("none".into(), |it| format!("{} to {}", round(it.low), round(it.high))),
    ]
}
