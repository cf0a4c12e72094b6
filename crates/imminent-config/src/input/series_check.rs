//! Detects an ignored column that separates several series, which must not be merged into one port.

use std::collections::{HashMap, HashSet};

use imminent_core::Time;
use imminent_core::dynamic::PortId;

use super::column::{Column, is_number};
use super::error::{RowError, quote_cell};

/// The names of columns that usually identify a series, with or without `_id` or `_name`.
const SERIES_NAMES: [&str; 13] = [
    "sensor", "series", "tag", "unit", "variable", "channel", "device", "station", "signal", "metric",
    "site", "location", "topic",
];
/// A column with more distinct values holds measurements or free text, so the check ends.
const MAX_VALUE_COUNT: usize = 1000;
/// The number of times at which simultaneous rows are compared.
const MAX_TIME_COUNT: usize = 1000;

type PortKey = (usize, usize);

pub(crate) enum Finding {
    Error(RowError),
    Warning(String),
}

/// The distinct values of one ignored column, for each port.
#[derive(Default)]
pub(crate) struct SeriesCheck {
    values: HashMap<PortKey, HashSet<String>>,
    value_count: usize,
    row_count: usize,
    /// The value in the first row of each time and port.
    first_values: HashMap<(Time, PortKey), String>,
    /// The number of rows that differ from the first row of their time and port.
    collision_count: usize,
    /// The offset of the first row that gave a port a second value, and both values.
    first_difference: Option<(usize, [String; 2])>,
}

impl SeriesCheck {
    #[inline]
    pub fn observe(&mut self, offset: usize, time: Time, port: PortId, cell: &str) {
        if cell.is_empty() || self.value_count > MAX_VALUE_COUNT {
            return;
        }
        self.row_count += 1;
        let port = (port.position(), port.element());
        let values = self.values.entry(port).or_default();
        if !values.contains(cell) {
            if let (None, Some(other)) = (&self.first_difference, values.iter().next()) {
                self.first_difference = Some((offset, [other.clone(), cell.into()]));
            }
            values.insert(cell.into());
            self.value_count += 1;
        }
        if self.first_values.len() < MAX_TIME_COUNT {
            self.first_values.entry((time, port)).or_insert_with(|| cell.into());
        }
        if self.first_difference.is_some() {
            self.collision_count +=
                usize::from(self.first_values.get(&(time, port)).is_some_and(|it| it != cell));
        }
    }

    /// Returns an error if `column` separates series, and a warning if it may.
    pub fn finish(self, column: &Column) -> Option<Finding> {
        let (offset, values) = self.first_difference?;
        let [first, second] = values.each_ref().map(|value| quote_cell(value));
        let label = quote_cell(&column.label);
        let has_recurring_values = 2 * self.value_count <= self.row_count;
        let has_series_name = SERIES_NAMES.contains(&column.name.trim_suffix("_id").trim_suffix("_name"));
        let has_series_name = has_series_name || column.name == "name" && self.value_count < self.row_count;
        if column.is_calendar_field() && self.collision_count > 0 {
            let message =
                format!("rows with equal times differ in the column {label}; include it in the time column");
            return Some(Finding::Error((offset, message)));
        }
        if has_series_name || has_recurring_values && 2 * self.collision_count >= self.first_values.len() {
            let help = "if its values are input ports, call it `port`; otherwise keep one series, or remove the column";
            let message = format!("the column {label} separates the series {first} and {second}; {help}");
            return Some(Finding::Error((offset, message)));
        }
        (column.is_calendar_field()
            || has_recurring_values && (column.name == "id" || !is_number(&values[0])))
        .then(|| {
            Finding::Warning(format!(
                "the column {label} is ignored, so rows with {first} and {second} form one series"
            ))
        })
    }
}
