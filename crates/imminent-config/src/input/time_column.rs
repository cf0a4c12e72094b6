//! Converts the cells of a time column to model time.

use imminent_core::{Time, TimeError};

use super::decimal_separator::DecimalSeparator;
use super::error::{RowError, quote_cell};
use super::header::Header;
use super::stamp::{
    DateParser, DateStamp, NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, is_date_or_clock, parse_clock,
};
use super::time_base::{Origin, TICKS_PER_UNIT, convert_ticks, divide_rounded, parse_scaled};
use super::time_format::{NumberFormat, convert_number, infer_date_order, infer_number_format};
use super::{DateOrder, TimeBase, TimeUnit};

/// Parses the times of one column.
#[derive(Clone)]
pub(crate) struct TimeParser {
    time_base: TimeBase,
    dates: DateParser,
    number_format: NumberFormat,
    /// The unit of a number that is added to a date.
    column_unit: Option<TimeUnit>,
    /// Whether a clock time of two fields is `mm:ss`.
    has_minutes_first: bool,
    /// The clock time of model time 0, in nanoseconds since midnight.
    clock_origin: i128,
    /// Whether the column has had a plain number, and whether it has had a date.
    has_number: bool,
    has_date: bool,
}

impl TimeParser {
    /// Creates the parser of a Cadmium event file, whose clock times count from model time 0.
    pub fn for_event_file(time_base: &TimeBase) -> TimeParser {
        let number_format = match time_base.get_origin() {
            Some(Origin::Number(origin)) => NumberFormat::Elapsed { origin, unit: None },
            _ => NumberFormat::ModelTime,
        };
        TimeParser {
            time_base: *time_base,
            dates: DateParser::new(time_base.date_order),
            number_format,
            column_unit: None,
            has_minutes_first: false,
            clock_origin: 0,
            has_number: false,
            has_date: false,
        }
    }

    /// Creates the parser of the column at `index`. It reads as many rows as it takes to determine their format.
    pub fn new(header: &Header<'_>, index: usize, time_base: &TimeBase) -> Result<TimeParser, RowError> {
        let column = &header.columns[index];
        let order = match column.get_date_order().or(time_base.date_order) {
            None if matches!(time_base.get_origin(), Some(Origin::Date(_))) => {
                infer_date_order(header.records.clone(), index)?
            }
            order => order.unwrap_or(DateOrder::DayFirst),
        };
        let clock_origin = match time_base.get_origin() {
            Some(Origin::Date(start)) => start.local.rem_euclid(NANOSECONDS_PER_DAY),
            Some(Origin::Clock(start)) => start,
            Some(Origin::Number(_)) | None => 0,
        };
        Ok(TimeParser {
            dates: DateParser::new(Some(order)),
            number_format: infer_number_format(header, index, time_base)?,
            column_unit: column.get_time_unit().or(time_base.unit),
            has_minutes_first: column.unit.starts_with("mm:ss"),
            clock_origin,
            ..TimeParser::for_event_file(time_base)
        })
    }

    /// Converts `cell`, which is in the row at `offset`.
    #[inline]
    pub fn parse(
        &mut self,
        cell: &str,
        separator: &mut DecimalSeparator,
        offset: usize,
    ) -> Result<Time, String> {
        if cell.is_empty() {
            return Err("the time is missing".into());
        }
        let number = separator.normalize_number(cell, offset);
        if self.number_format == NumberFormat::ModelTime {
            match number.parse::<Time>() {
                Ok(time) if time <= Time::MAX => {
                    return self
                        .record_form(false)
                        .map(|()| time)
                        .map_err(|reason| describe_error(cell, &reason));
                }
                Ok(_) => {
                    return Err(format!("the time {} exceeds the maximum, {}", quote_cell(cell), Time::MAX));
                }
                Err(TimeError::NotANumber(_)) => {}
                Err(error) => return Err(error.to_string()),
            }
        }
        self.parse_ticks(&number).and_then(convert_ticks).map_err(|reason| describe_error(cell, &reason))
    }

    /// Converts a time of day in `cell` on the date in `date_cell`, whose column `dates` parses.
    pub fn parse_with_date(
        &mut self,
        (cell, date_cell): (&str, &str),
        dates: &mut TimeParser,
        separator: &mut DecimalSeparator,
        offset: usize,
    ) -> Result<Time, String> {
        let number = separator.normalize_number(cell, offset);
        let as_duration = || {
            // Without a unit, the conversion of the date fails below.
            let nanoseconds = self.column_unit.map_or(1, TimeUnit::to_nanoseconds);
            Some(divide_rounded(parse_scaled(&number)?.saturating_mul(nanoseconds), TICKS_PER_UNIT))
        };
        let is_absolute =
            !matches!(self.number_format, NumberFormat::ModelTime | NumberFormat::Elapsed { .. });
        let Some(time_of_day) = parse_clock(cell).or_else(as_duration).filter(|_| !is_absolute) else {
            // The cell has a date of its own.
            return self.parse(cell, separator, offset);
        };
        if !(0..=NANOSECONDS_PER_DAY).contains(&time_of_day) {
            return Err(describe_error(cell, "is added to the `date` column, so it must lie within one day"));
        }
        let date = dates.parse_stamp(date_cell).ok_or_else(|| match date_cell {
            "" => "the date is missing".into(),
            _ => format!("{} is not a date", quote_cell(date_cell)),
        })?;
        let local = date.local - date.local.rem_euclid(NANOSECONDS_PER_DAY) + time_of_day;
        let ticks = self.time_base.get_date_ticks(DateStamp { local, ..date });
        ticks
            .and_then(convert_ticks)
            .map_err(|reason| describe_error(&format!("{date_cell} {cell}"), &reason))
    }

    /// Returns the signed ticks of a date, or of a clock time that counts from midnight. It returns `None` for other text.
    pub fn parse_attribute(&mut self, cell: &str) -> Option<Result<i128, String>> {
        let ticks = match self.parse_duration(cell) {
            Some(duration) => self.time_base.get_duration_ticks(duration),
            None => self.time_base.get_date_ticks(self.dates.parse(cell)?),
        };
        Some(ticks.map_err(|reason| format!("{} {reason}", quote_cell(cell))))
    }

    fn parse_duration(&self, cell: &str) -> Option<i128> {
        match self.has_minutes_first.then(|| cell.split_once(':')).flatten() {
            Some((minutes, seconds)) if !seconds.contains(':') => {
                let minutes = i128::from(minutes.parse::<u32>().ok()?);
                Some(minutes * 60 * NANOSECONDS_PER_SECOND + parse_clock(&format!("0:0:{seconds}"))?)
            }
            _ => parse_clock(cell),
        }
    }

    /// Returns the signed ticks since the start. An error is a predicate of the cell.
    fn parse_ticks(&mut self, cell: &str) -> Result<i128, String> {
        if let NumberFormat::Elapsed { origin, unit } = self.number_format
            && let Some(number) = parse_scaled(cell)
        {
            let [from, to] = [unit, self.time_base.unit].map(|it| it.map_or(1, TimeUnit::to_nanoseconds));
            self.record_form(false)?;
            let elapsed = number.saturating_sub(origin);
            return Ok(if unit.is_some() {
                divide_rounded(elapsed.saturating_mul(from), to)
            } else {
                elapsed
            });
        }
        if let Some(duration) = self.parse_duration(cell) {
            return self.time_base.get_duration_ticks(duration - self.clock_origin);
        }
        match self.parse_stamp(cell) {
            Some(stamp) => self.record_form(true).and_then(|()| self.time_base.get_date_ticks(stamp)),
            None if self.time_base.unit.is_none() && is_date_or_clock(cell) => {
                self.time_base.get_date_ticks(DateStamp { local: 0, offset: None })
            }
            None if is_date_or_clock(cell) => {
                Err("has its day and month in another order than the other dates".into())
            }
            None => Err("is not a number, a date or a clock time".into()),
        }
    }

    /// Rejects a column with both dates and plain numbers, which may be dates that a spreadsheet has converted.
    #[inline]
    fn record_form(&mut self, is_date: bool) -> Result<(), String> {
        *(if is_date { &mut self.has_date } else { &mut self.has_number }) = true;
        let is_mixed = self.has_date && self.has_number && self.time_base.start.is_some();
        if is_mixed {
            Err("is in a column that has both dates and plain numbers; use one form".into())
        } else {
            Ok(())
        }
    }

    fn parse_stamp(&mut self, cell: &str) -> Option<DateStamp> {
        convert_number(self.number_format, cell).or_else(|| self.dates.parse(cell))
    }
}

fn describe_error(cell: &str, predicate: &str) -> String {
    format!("the time {} {predicate}", quote_cell(cell))
}
