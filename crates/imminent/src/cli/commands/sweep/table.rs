//! Writes the report of a sweep as a text table, with the rows grouped by result.

use std::io::{self, Write};

use imminent_analysis::experiment::{Goal, Report};
use imminent_viewer::report::SweepTable;

use crate::cli::console::write_aligned;

/// Writes the table to `out`, and returns its I/O error.
pub fn write_report(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (table, point_count) = (SweepTable::new(report), report.points().len());
    let prepend = |first: &str, cells: Vec<String>| Vec::from_iter([first.into()].into_iter().chain(cells));
    let mut lines = vec![prepend("result", table.format_header(report.goal().map_or("", Goal::objective)))];
    for key in report.keys() {
        if point_count > 1 {
            lines.push(Vec::new());
        }
        lines.extend((0..point_count).map(|index| prepend(key, table.format_row(key, index))));
    }
    write_aligned(&lines, out)?;
    report.select_best().iter().try_for_each(|selection| writeln!(out, "\n{}", selection.describe(report)))
}
