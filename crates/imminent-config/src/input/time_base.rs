//! The mapping from the timestamps of input files to model time.

use std::fmt;
use std::str::FromStr;

use imminent_core::Time;
use imminent_formula::Number;

use super::stamp::{DateParser, DateStamp, NANOSECONDS_PER_DAY, NANOSECONDS_PER_SECOND, parse_clock};

/// Relates model time to dates, clock times and other units. The default reads plain numbers only.
///
/// ```
/// use imminent_config::input::{TimeBase, TimeUnit};
///
/// let time_base = TimeBase::new().with_unit(TimeUnit::Minute).with_start("2024-03-01".parse()?);
/// assert_eq!(time_base.parse_date("2024-03-01 08:00")?.whole_units(), 480);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TimeBase {
    /// The duration of one unit of model time.
    pub unit: Option<TimeUnit>,
    /// The timestamp of model time 0.
    pub start: Option<Start>,
    /// The order of day and month in a date such as `03/04/2024`. Without it, the file must determine the order.
    pub date_order: Option<DateOrder>,
}

/// A unit of time of fixed length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the variants are the names of the units")]
pub enum TimeUnit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
}

/// The order of the first two fields of a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
}

/// The timestamp of model time 0. It is parsed from an ISO date or date-time, a clock time, or a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Start(pub(super) Origin);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    /// A number in billionths of the unit of the file.
    Number(i128),
    /// Nanoseconds since midnight.
    Clock(i128),
    Date(DateStamp),
}

impl TimeUnit {
    /// Each unit with its name.
    pub const NAMES: [(&str, TimeUnit); 8] = [
        ("nanosecond", TimeUnit::Nanosecond),
        ("microsecond", TimeUnit::Microsecond),
        ("millisecond", TimeUnit::Millisecond),
        ("second", TimeUnit::Second),
        ("minute", TimeUnit::Minute),
        ("hour", TimeUnit::Hour),
        ("day", TimeUnit::Day),
        ("week", TimeUnit::Week),
    ];

    /// Returns the unit with this name, plural or abbreviation, in any letter case.
    pub fn find(name: &str) -> Option<TimeUnit> {
        let name = name.trim_suffix('.').to_lowercase();
        match name.as_str() {
            "ns" => Some(TimeUnit::Nanosecond),
            "us" | "µs" | "μs" => Some(TimeUnit::Microsecond),
            "ms" | "msec" => Some(TimeUnit::Millisecond),
            "s" | "sec" | "secs" => Some(TimeUnit::Second),
            "min" | "mins" => Some(TimeUnit::Minute),
            "h" | "hr" | "hrs" => Some(TimeUnit::Hour),
            "d" => Some(TimeUnit::Day),
            name => {
                Self::NAMES.iter().find(|(other, _)| *other == name.trim_suffix('s')).map(|&(_, unit)| unit)
            }
        }
    }

    /// Returns the length of the unit in nanoseconds.
    pub fn to_nanoseconds(self) -> i128 {
        match self {
            TimeUnit::Nanosecond => 1,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Second => NANOSECONDS_PER_SECOND,
            TimeUnit::Minute => 60 * NANOSECONDS_PER_SECOND,
            TimeUnit::Hour => 3600 * NANOSECONDS_PER_SECOND,
            TimeUnit::Day => NANOSECONDS_PER_DAY,
            TimeUnit::Week => 7 * NANOSECONDS_PER_DAY,
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize].0)
    }
}

impl DateOrder {
    /// Each order with its name in a model file.
    pub const NAMES: [(&str, DateOrder); 2] =
        [("day_first", DateOrder::DayFirst), ("month_first", DateOrder::MonthFirst)];
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Start, String> {
        let origin = (parse_scaled(text).map(Origin::Number))
            .or_else(|| DateParser::new(None).parse(text).map(Origin::Date))
            .or_else(|| parse_clock(text).map(Origin::Clock));
        origin.map(Start).ok_or_else(|| {
            format!("expected a date-time such as 2024-03-01T08:00:00, or a number, but this is `{text}`")
        })
    }
}

impl TimeBase {
    /// Creates a time base with no unit and no start.
    pub fn new() -> TimeBase {
        TimeBase::default()
    }

    /// Sets the duration of one unit of model time.
    #[must_use]
    pub fn with_unit(self, unit: TimeUnit) -> TimeBase {
        TimeBase { unit: Some(unit), ..self }
    }

    /// Sets the timestamp of model time 0.
    #[must_use]
    pub fn with_start(self, start: Start) -> TimeBase {
        TimeBase { start: Some(start), ..self }
    }

    /// Sets the order of day and month.
    #[must_use]
    pub fn with_date_order(self, date_order: DateOrder) -> TimeBase {
        TimeBase { date_order: Some(date_order), ..self }
    }

    /// Converts a date or date-time to model time.
    ///
    /// # Errors
    /// Fails if `text` is not a date, precedes the start, or if the time base lacks a unit or a start date.
    pub fn parse_date(&self, text: &str) -> Result<Time, String> {
        let stamp = DateParser::new(self.date_order).parse(text).ok_or("is not a date".to_owned());
        let time = stamp.and_then(|stamp| convert_ticks(self.get_date_ticks(stamp)?));
        time.map_err(|reason| format!("`{text}` {reason}"))
    }

    pub(super) fn get_origin(&self) -> Option<Origin> {
        self.start.map(|start| start.0)
    }

    /// Returns the signed number of ticks from the start to `stamp`. An error is a predicate of the timestamp.
    #[inline]
    pub(super) fn get_date_ticks(&self, stamp: DateStamp) -> Result<i128, String> {
        let (Some(Origin::Date(start)), Some(_)) = (self.get_origin(), self.unit) else {
            return Err("is a date, so the model needs `time_unit` and a date as `start`, such as \
                        `time_unit = \"minute\"` and `start = 2024-03-01T00:00:00`"
                .into());
        };
        let shift = match (stamp.offset, start.offset) {
            (Some(offset), Some(start_offset)) => start_offset - offset,
            (None, _) | (Some(0), None) => 0,
            (Some(_), None) => {
                return Err(
                    "has a UTC offset, so `start` needs one too, as in 2024-03-01T00:00:00+01:00".into()
                );
            }
        };
        self.get_duration_ticks(stamp.local - start.local + i128::from(shift) * NANOSECONDS_PER_SECOND)
    }

    /// Converts nanoseconds to ticks.
    #[inline]
    pub(super) fn get_duration_ticks(&self, nanoseconds: i128) -> Result<i128, String> {
        let unit =
            self.unit.ok_or("is a clock time, so the model needs a `time_unit`, such as \"minute\"")?;
        Ok(divide_rounded(nanoseconds.saturating_mul(TICKS_PER_UNIT), unit.to_nanoseconds()))
    }
}

pub(super) const TICKS_PER_UNIT: i128 = Time::TICKS_PER_UNIT as i128;

/// Converts ticks since the start to a time. An error is a predicate of the timestamp.
#[inline]
pub(super) fn convert_ticks(ticks: i128) -> Result<Time, String> {
    match u128::try_from(ticks).map(Time::from_wide_ticks) {
        Ok(time) if time <= Time::MAX => Ok(time),
        Ok(_) => Err(format!("exceeds the maximum, {}", Time::MAX)),
        Err(_) => Err("is before the model's `start`".into()),
    }
}

/// Parses a finite decimal number, and returns it in billionths.
pub(super) fn parse_scaled(text: &str) -> Option<i128> {
    let approximate = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let exact = || {
        let (numerator, denominator) = text.trim_start_matches(['+', '-']).parse::<Number>().ok()?.ratio()?;
        let magnitude = divide_rounded(numerator.checked_mul(TICKS_PER_UNIT)?, denominator);
        Some(if approximate < 0.0 { -magnitude } else { magnitude })
    };
    Some(exact().unwrap_or_else(|| (approximate * TICKS_PER_UNIT as f64).round() as i128))
}

/// Divides by the positive `divisor`, and rounds to the nearest integer.
#[inline]
pub(super) fn divide_rounded(dividend: i128, divisor: i128) -> i128 {
    dividend.saturating_add(divisor / 2).div_euclid(divisor)
}
