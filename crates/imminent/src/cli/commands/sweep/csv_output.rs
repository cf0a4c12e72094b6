//! Writes the report of a sweep as CSV, with one row per run.

use std::io::{self, Write};

use imminent_analysis::experiment::{DesignPoint, Observation, Report, RunRecord};
use imminent_analysis::trace::escape_formula;

use super::row_order::order_rows;
use crate::cli::ModelOptions;

const LEADING_COLUMNS: [&str; 2] = ["replication", "seed"];
const TRAILING_COLUMNS: [&str; 2] = ["error", "command"];

pub fn write_report(report: &Report, model: &ModelOptions, out: impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let names = report.points()[0].parameters().iter().map(|(name, _)| {
        let is_reserved = LEADING_COLUMNS.iter().chain(&TRAILING_COLUMNS).any(|column| column == name);
        if is_reserved { format!("parameters.{name}") } else { name.clone() }
    });
    let columns = list_result_columns(report);
    let result_names = columns
        .iter()
        .map(|&(key, is_bound)| if is_bound { format!("{key}.lower_bound") } else { key.into() });
    let header = names.chain(LEADING_COLUMNS.map(String::from)).chain(result_names);
    let header = header.chain(TRAILING_COLUMNS.map(String::from));
    csv.write_record(header.map(escape_formula)).map_err(to_io_error)?;

    let (rows, is_float_parameter) = (Vec::from_iter(iterate_rows(report)), find_float_parameters(report));
    let get_cells = |index: usize| {
        let (point, row) = rows[index];
        let values = point.parameters().iter().zip(&is_float_parameter).map(|((_, value), &is_float)| {
            if is_float && value.parse::<i128>().is_ok() { format!("{value}.0") } else { value.clone() }
        });
        let results =
            columns.iter().map(|&(key, is_bound)| match (report.get_observation(row, key), is_bound) {
                (Observation::Value(number), false) | (Observation::Censored(number), true) => {
                    format!("{number:?}")
                }
                _ => String::new(),
            });
        let cells = values
            .chain([row.replication.to_string(), row.seed.to_string()])
            .chain(results)
            .chain([row.failure.clone().unwrap_or_default(), format_command(model, point, row)]);
        Vec::from_iter(cells.map(escape_formula))
    };
    for index in order_rows(rows.len(), get_cells) {
        csv.write_record(get_cells(index)).map_err(to_io_error)?;
    }
    csv.flush()
}

fn iterate_rows(report: &Report) -> impl Iterator<Item = (&DesignPoint, &RunRecord)> {
    report.points().iter().flat_map(|point| point.rows().iter().map(move |row| (point, row)))
}

/// Returns the key of each result column, and whether the column holds the lower bounds of censored runs.
fn list_result_columns(report: &Report) -> Vec<(&str, bool)> {
    let is_censored = |key| {
        iterate_rows(report)
            .any(|(_, row)| matches!(report.get_observation(row, key), Observation::Censored(_)))
    };
    let columns = report.keys().iter().flat_map(|key| [(key.as_str(), false), (key.as_str(), true)]);
    columns.filter(|&(key, is_bound)| !is_bound || is_censored(key)).collect()
}

/// Returns for each varied parameter whether all its values are numbers, and some are not integers.
fn find_float_parameters(report: &Report) -> Vec<bool> {
    let is_float = |index: usize| {
        let mut values = report.points().iter().map(|point| &point.parameters()[index].1);
        values.clone().all(|value| value.parse::<f64>().is_ok())
            && values.any(|value| value.parse::<i64>().is_err())
    };
    (0..report.points()[0].parameters().len()).map(is_float).collect()
}

/// Preserves the `io::ErrorKind`, which the conversion in `csv` discards, so that a broken pipe is recognized.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(inner) => io::Error::new(inner.kind(), error),
        _ => error.into(),
    }
}

/// Returns the command line that repeats one run.
pub fn format_command(model: &ModelOptions, point: &DesignPoint, row: &RunRecord) -> String {
    let command = model.format_run_command(model.set.iter().chain(point.get_assignments()), row.seed, None);
    point
        .scenario()
        .map_or(command.clone(), |name| format!("{command} --scenario {}", shell_words::quote(name)))
}
