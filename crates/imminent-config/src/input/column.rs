//! Interprets the name and the unit of a column.

use super::stamp::is_date_or_clock;
use super::{DateOrder, TimeUnit};

/// The names of a time column, in descending priority. `date` and `t` are handled separately.
const TIME_NAMES: [&str; 18] = [
    "time",
    "timestamp",
    "time_stamp",
    "datetime",
    "date_time",
    "time_of_day",
    "epoch",
    "unix_time",
    "ts",
    "arrival_time",
    "arrival",
    "arrived_at",
    "arrived",
    "created_at",
    "created",
    "opened_at",
    "opened",
    "elapsed",
];

/// One column of a table's header.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    /// The text of the header cell.
    pub label: String,
    /// The label without its unit, in lower case, with `_` between words. `Service Time (min)` has `service_time`.
    pub name: String,
    /// The unit in lower case, from the label or from a row of units.
    pub unit: String,
}

impl Column {
    pub fn new(label: &str) -> Column {
        let bracketed = [('(', ')'), ('[', ']'), ('（', '）')].into_iter().find_map(|(open, close)| {
            label.strip_suffix(close)?.rsplit_once(open).filter(|(_, unit)| !is_number(unit))
        });
        let (name, unit) = bracketed.unwrap_or((label, ""));
        Column { label: label.into(), name: normalize_name(name), unit: unit.trim().to_lowercase() }
    }

    /// Sets the unit to a cell of the row of units, unless the label has one.
    pub fn set_unit(&mut self, cell: &str) {
        if self.unit.is_empty() {
            self.unit = cell.trim_matches(['(', ')', '[', ']', ' ']).to_lowercase();
        }
    }

    /// Splits a name such as `time_ms`, `t/s` or `time in minutes` into its stem and its unit.
    fn split_unit_suffix(&self) -> (&str, Option<TimeUnit>) {
        match self.name.rsplit_once('_') {
            Some((stem, suffix))
                if let Some(unit) = TimeUnit::find(suffix)
                    && self.name != "time_of_day" =>
            {
                (stem.trim_suffix("_in"), Some(unit))
            }
            _ => (&self.name, None),
        }
    }

    /// Returns the unit of a time column. It may also be the column's name, as in `hour`, or the end of its name.
    pub fn get_time_unit(&self) -> Option<TimeUnit> {
        let from_name = || match self.split_unit_suffix() {
            (stem, Some(unit)) if stem == "t" || TIME_NAMES.contains(&stem) => Some(unit),
            _ => self.get_unit_name(),
        };
        if self.unit.is_empty() { from_name() } else { TimeUnit::find(&self.unit) }
    }

    /// Returns the unit that is the whole name. One letter, such as `d`, is more often another quantity.
    pub fn get_unit_name(&self) -> Option<TimeUnit> {
        TimeUnit::find(&self.name).filter(|_| self.name.len() > 1)
    }

    /// Returns the order that a unit such as `dd/mm/yyyy` states.
    pub fn get_date_order(&self) -> Option<DateOrder> {
        let pattern =
            self.unit.trim_start_matches(['d', 'm']).starts_with(['/', '-']).then_some(&self.unit)?;
        let order = if pattern.starts_with('d') { DateOrder::DayFirst } else { DateOrder::MonthFirst };
        pattern.contains("yy").then_some(order)
    }

    /// Returns the priority of the column as the time column, with 0 as the highest.
    pub fn get_time_priority(&self) -> Option<usize> {
        let stem = self.split_unit_suffix().0.trim_suffix("_utc");
        TIME_NAMES.iter().chain(&["t"]).position(|name| *name == stem)
    }

    pub fn is_date(&self) -> bool {
        self.name == "date" || self.name == "arrival_date"
    }

    /// Returns whether the column holds one field of a date or a clock time.
    pub fn is_calendar_field(&self) -> bool {
        ["year", "month", "week", "day", "hour", "minute", "second"].contains(&self.name.as_str())
    }

    pub fn has_time_name(&self) -> bool {
        self.is_date() || self.get_time_priority().is_some()
    }
}

pub(crate) fn normalize_name(label: &str) -> String {
    let words = label.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_lowercase()
}

/// Returns whether `cell` is a number with either decimal separator.
pub(crate) fn is_number(cell: &str) -> bool {
    cell.trim_prefix('\u{2212}').replacen(',', ".", 1).parse::<f64>().is_ok()
}

/// Returns whether `cell` could be a time: a number, a date or a clock time.
pub(crate) fn is_timestamp(cell: &str) -> bool {
    is_number(cell) || is_date_or_clock(cell)
}

/// Returns whether `cell` is one of the markers that spreadsheets and data frames write for a missing value.
#[inline]
pub(crate) fn is_missing(cell: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
        .iter()
        .any(|marker| cell.eq_ignore_ascii_case(marker))
}
