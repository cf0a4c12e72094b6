//! Parses dates and clock times as spreadsheets, databases and loggers write them.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;

use super::DateOrder;

pub(super) const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
pub(super) const NANOSECONDS_PER_DAY: i128 = 86_400 * NANOSECONDS_PER_SECOND;

const UNIX_EPOCH: Date = Date::constant(1970, 1, 1);

/// The date formats, each with the order of day and month that it requires.
const FORMATS: [(&str, Option<DateOrder>); 15] = [
    ("%Y-%m-%d", None),
    ("%Y/%m/%d", None),
    ("%Y.%m.%d", None),
    ("%d/%m/%Y", Some(DateOrder::DayFirst)),
    ("%m/%d/%Y", Some(DateOrder::MonthFirst)),
    ("%d-%m-%Y", Some(DateOrder::DayFirst)),
    ("%m-%d-%Y", Some(DateOrder::MonthFirst)),
    ("%d.%m.%Y", None),
    ("%d %b %Y", None),
    ("%d-%b-%Y", None),
    ("%d %B %Y", None),
    ("%b %d, %Y", None),
    ("%B %d, %Y", None),
    ("%b %d %Y", None),
    ("%B %d %Y", None),
];

/// A date with a time of day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct DateStamp {
    /// Nanoseconds from 1970-01-01T00:00 on the same wall clock.
    pub local: i128,
    /// The UTC offset in seconds, if the text states one.
    pub offset: Option<i32>,
}

/// Parses the dates of one column.
#[derive(Clone)]
pub(super) struct DateParser {
    order: Option<DateOrder>,
    /// The index of the format that matched last, which is tried first.
    last_format: usize,
    /// The text of the date that matched last, and its midnight. Consecutive rows mostly share their date.
    last_date: (String, i128),
}

impl DateParser {
    /// Without an `order`, the parser rejects the formats that depend on one.
    pub fn new(order: Option<DateOrder>) -> DateParser {
        DateParser { order, last_format: 0, last_date: Default::default() }
    }

    /// Parses a date, an optional clock time and an optional UTC offset.
    pub fn parse(&mut self, text: &str) -> Option<DateStamp> {
        if text.len() < "1/1/24".len() {
            return None;
        }
        let (date, midnight) = &mut self.last_date;
        let rest = text.strip_prefix(date.as_str()).filter(|_| !date.is_empty());
        if let Some(stamp) = rest.and_then(|rest| add_time_of_day(*midnight, rest)) {
            return Some(stamp);
        }
        for index in (self.last_format..FORMATS.len()).chain(0..self.last_format) {
            let (format, order) = FORMATS[index];
            if (order.is_none() || order == self.order)
                && let Some((length, midnight)) = parse_date_prefix(format, text)
                && let Some(stamp) = add_time_of_day(midnight, text.get(length..)?)
            {
                (self.last_format, self.last_date) = (index, (text[..length].into(), midnight));
                return Some(stamp);
            }
        }
        parse_iso(text).or_else(|| self.parse(strip_weekday(text)?))
    }
}

/// Returns whether `text` is a date in either order, or a clock time.
pub(super) fn is_date_or_clock(text: &str) -> bool {
    parse_clock(text).is_some() || parse_in_both_orders(text) != [None, None]
}

/// Parses `text` with the day first, and with the month first.
pub(super) fn parse_in_both_orders(text: &str) -> [Option<DateStamp>; 2] {
    DateOrder::NAMES.map(|(_, order)| DateParser::new(Some(order)).parse(text))
}

/// Returns the byte length and the midnight of the date at the start of `text`.
fn parse_date_prefix(format: &str, text: &str) -> Option<(usize, i128)> {
    let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let year = match fields.year()? {
        year @ 1000.. => year,
        _ if format.starts_with("%Y") => return None,
        year @ 0..69 => 2000 + year,
        year @ 69..100 => 1900 + year,
        _ => return None,
    };
    Some((length, convert_date(Date::new(year, fields.month()?, fields.day()?).ok()?)))
}

/// Parses `rest`, which follows a date: nothing, or a clock time with an optional UTC offset.
fn add_time_of_day(midnight: i128, rest: &str) -> Option<DateStamp> {
    if rest.is_empty() {
        return Some(DateStamp { local: midnight, offset: None });
    }
    let (clock, offset) = split_offset(rest.strip_prefix(['T', 't', ' ', ',', '_'])?.trim_start())?;
    let time_of_day = parse_clock(clock).filter(|&time| time <= NANOSECONDS_PER_DAY)?;
    Some(DateStamp { local: midnight + time_of_day, offset })
}

/// Removes a weekday, as in `Friday, March 1, 2024`.
fn strip_weekday(text: &str) -> Option<&str> {
    let (word, rest) = text.split_once([',', ' '])?;
    let is_weekday = |word| ["%A", "%a"].iter().any(|format| BrokenDownTime::parse(format, word).is_ok());
    let rest = rest.trim_start();
    // A second weekday is invalid, which bounds the recursion.
    (is_weekday(word) && !rest.split([',', ' ']).take(1).any(is_weekday)).then_some(rest)
}

/// Parses the other forms of ISO 8601, such as `20240301T080000Z`. Digits alone are a number.
fn parse_iso(text: &str) -> Option<DateStamp> {
    let pieces = Pieces::parse(Some(text).filter(|text| text.contains('T'))?).ok()?;
    let time_of_day = pieces.time().unwrap_or(Time::MIN).duration_since(Time::MIN).as_nanos();
    let offset = pieces.to_numeric_offset().map(|offset| offset.seconds());
    Some(DateStamp { local: convert_date(pieces.date()) + time_of_day, offset })
}

/// Parses a date of eight digits, such as `20240301`.
pub(super) fn parse_compact_date(text: &str) -> Option<DateStamp> {
    let date = Date::strptime("%Y%m%d", Some(text).filter(|text| text.len() == 8)?).ok()?;
    Some(DateStamp { local: convert_date(date), offset: None })
}

fn convert_date(date: Date) -> i128 {
    date.duration_since(UNIX_EPOCH).as_nanos()
}

/// Splits the UTC offset from the end of a clock time, and converts it to seconds.
fn split_offset(text: &str) -> Option<(&str, Option<i32>)> {
    if let Some(clock) = ["Z", "z", "UTC", "GMT"].iter().find_map(|zone| text.strip_suffix(zone)) {
        return Some((clock.trim_end(), Some(0)));
    }
    let Some(sign) = text.bytes().rposition(|byte| matches!(byte, b'+' | b'-')) else {
        return Some((text, None));
    };
    let (clock, offset) = text.split_at(sign);
    let format = if offset.len() == "+0100".len() { "%z" } else { "%:::z" };
    let offset = BrokenDownTime::parse(format, offset).ok()?.offset()?;
    Some((clock.trim_end(), Some(offset.seconds())))
}

/// Parses `h:mm[:ss[.fraction]]` or Cadmium's `h:mm:ss:ms[:us[:ns]]`, with an optional AM or PM, to nanoseconds.
///
/// The hours may exceed 24, so `jiff` cannot parse it.
pub(super) fn parse_clock(text: &str) -> Option<i128> {
    if let [h1, h0, b':', m1 @ ..=b'5', m0, b':', s1 @ ..=b'5', s0] = *text.as_bytes()
        && [h1, h0, m1, m0, s1, s0].iter().all(u8::is_ascii_digit)
    {
        let [hours, minutes, seconds] =
            [[h1, h0], [m1, m0], [s1, s0]].map(|[a, b]| i128::from(10 * (a - b'0') + (b - b'0')));
        return Some((3600 * hours + 60 * minutes + seconds) * NANOSECONDS_PER_SECOND);
    }
    if matches!(text.bytes().find(|byte| !byte.is_ascii_digit())?, b'-' | b'/' | b'.') {
        return None;
    }
    let (text, is_afternoon) = split_meridiem(text);
    let (whole, fraction) = text.split_once(['.', ',']).map_or((text, None), |(a, b)| (a, Some(b)));
    let parse_digits = |digits: &str| {
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u32>().ok()).flatten()
    };
    let mut fields = whole.split(':');
    let mut hours = i128::from(parse_digits(fields.next()?)?);
    if let Some(is_afternoon) = is_afternoon {
        hours = (1..=12).contains(&hours).then_some(hours % 12 + 12 * i128::from(is_afternoon))?;
    }
    let (mut scale, mut field_count) = (3600 * NANOSECONDS_PER_SECOND, 1);
    let mut total = hours * scale;
    for field in fields {
        let base = *[60, 60, 1000, 1000, 1000].get(field_count - 1)?;
        scale /= i128::from(base);
        total += scale * i128::from(parse_digits(field).filter(|&value| value < base)?);
        field_count += 1;
    }
    match (fraction, field_count) {
        (Some(fraction), 3) => {
            let digits = fraction.get(..fraction.len().min(9))?;
            let has_only_digits = fraction.bytes().all(|byte| byte.is_ascii_digit());
            has_only_digits
                .then_some(total + i128::from(parse_digits(digits)? * 10_u32.pow(9 - digits.len() as u32)))
        }
        (None, 2..) => Some(total),
        (None, _) => is_afternoon.map(|_| total),
        (Some(_), _) => None,
    }
}

/// Splits AM or PM from the end of `text`, and returns whether it is PM.
fn split_meridiem(text: &str) -> (&str, Option<bool>) {
    let Some(start) = text.find(['a', 'A', 'p', 'P']) else { return (text, None) };
    let matches = |suffixes: [&str; 2]| suffixes.iter().any(|it| text[start..].eq_ignore_ascii_case(it));
    match (matches(["am", "a.m."]), matches(["pm", "p.m."])) {
        (false, false) => (text, None),
        (_, is_afternoon) => (text[..start].trim_end(), Some(is_afternoon)),
    }
}
