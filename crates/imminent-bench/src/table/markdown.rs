//! The results as Markdown tables.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use super::Row;
use super::process::RunResult;

/// A measurement, or a lower bound on it.
#[derive(Clone, Copy)]
struct Measurement {
    value: f64,
    is_bound: bool,
}

impl Measurement {
    fn exact(value: f64) -> Self {
        Self { value, is_bound: false }
    }

    fn lower_bound(value: f64) -> Self {
        Self { value, is_bound: true }
    }

    fn divided_by(self, divisor: f64) -> Self {
        Self { value: self.value / divisor, ..self }
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = usize::from(self.value < 100.0) + usize::from(self.value < 10.0);
        write!(formatter, "{}{:.decimals$}", if self.is_bound { "> " } else { "" }, self.value)
    }
}

/// Extracts from a row the measurement of the program with the given index.
type Metric = fn(&Row, usize) -> Option<Measurement>;

pub fn format_tables(rows: &[Row]) -> String {
    let first = &rows[0].results[0].engine;
    let mut ratios = create_table(rows, get_ratio);
    ratios.add_row(format_row("geometric mean", &rows[0], |program| compute_geometric_mean(rows, program)));
    [
        format_table("Nanoseconds per transition", create_table(rows, get_nanoseconds)),
        format_table(&format!("Time to simulate, as a multiple of {first}'s"), ratios),
        format_table("Milliseconds to build", create_table(rows, get_build_milliseconds)),
        format_table("Peak megabytes", create_table(rows, get_peak_megabytes)),
        "`>`: lower bound after a timeout. `-`: unsupported or no bound; excluded from the mean.".into(),
    ]
    .join("\n\n")
}

fn create_table(rows: &[Row], metric: Metric) -> Table {
    let mut table = Table::new();
    let engines = rows[0].results.iter().map(|entry| entry.engine.as_str());
    table.load_style(presets::ASCII_MARKDOWN).set_header(["Workload"].into_iter().chain(engines));
    table.add_rows(rows.iter().map(|row| format_row(&row.workload, row, |program| metric(row, program))));
    table
}

fn format_row(label: &str, row: &Row, metric: impl Fn(usize) -> Option<Measurement>) -> Vec<String> {
    let cells = (0..row.results.len()).map(|program| metric(program).map_or("-".into(), |it| it.to_string()));
    [label.to_owned()].into_iter().chain(cells).collect()
}

fn format_table(title: &str, mut table: Table) -> String {
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    format!("{title}\n\n{table}")
}

fn get_seconds(row: &Row, program: usize) -> Option<Measurement> {
    match &row.results[program].outcome {
        RunResult::Finished { report, .. } => Some(Measurement::exact(report.simulate_s)),
        RunResult::TimedOut { simulate_s_over, .. } => simulate_s_over.map(Measurement::lower_bound),
        RunResult::Unsupported => None,
    }
}

fn get_nanoseconds(row: &Row, program: usize) -> Option<Measurement> {
    let transitions = row.results.iter().find_map(|entry| match &entry.outcome {
        RunResult::Finished { report, .. } if report.transitions > 0 => Some(report.transitions),
        _ => None,
    })?;
    Some(get_seconds(row, program)?.divided_by(transitions as f64 * 1e-9))
}

fn get_ratio(row: &Row, program: usize) -> Option<Measurement> {
    let reference = get_seconds(row, 0).filter(|reference| !reference.is_bound)?;
    Some(get_seconds(row, program)?.divided_by(reference.value))
}

fn compute_geometric_mean(rows: &[Row], program: usize) -> Option<Measurement> {
    let ratios: Vec<_> = rows.iter().filter_map(|row| get_ratio(row, program)).collect();
    let log_sum: f64 = ratios.iter().map(|ratio| ratio.value.ln()).sum();
    (!ratios.is_empty()).then(|| Measurement {
        value: (log_sum / ratios.len() as f64).exp(),
        is_bound: ratios.iter().any(|ratio| ratio.is_bound),
    })
}

fn get_build_milliseconds(row: &Row, program: usize) -> Option<Measurement> {
    match &row.results[program].outcome {
        RunResult::Finished { report, .. } => Some(Measurement::exact(report.build_s * 1e3)),
        _ => None,
    }
}

fn get_peak_megabytes(row: &Row, program: usize) -> Option<Measurement> {
    match row.results[program].outcome {
        RunResult::Finished { peak_bytes, .. } => Some(Measurement::exact(peak_bytes as f64 / 1e6)),
        RunResult::TimedOut { peak_bytes_over: bytes, .. } => {
            Some(Measurement::lower_bound(bytes as f64 / 1e6))
        }
        RunResult::Unsupported => None,
    }
}
