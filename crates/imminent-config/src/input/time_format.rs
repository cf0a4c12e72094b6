//! Infers the meaning of the numbers and the order of the dates in a time column.

use super::column::{Column, is_number};
use super::error::{RowError, quote_cell};
use super::header::Header;
use super::records::{Record, Records};
use super::stamp::{DateStamp, NANOSECONDS_PER_DAY, parse_compact_date, parse_in_both_orders};
use super::time_base::{Origin, TICKS_PER_UNIT, divide_rounded, parse_scaled};
use super::{DateOrder, TimeBase, TimeUnit};

/// Day 0 of a spreadsheet's serial numbers, 1899-12-30, in nanoseconds from 1970.
const SERIAL_ORIGIN: i128 = -25_569 * NANOSECONDS_PER_DAY;
/// A number is an epoch or serial number only if its date is this close to the model's `start`.
const MAX_DISTANCE_FROM_START: i128 = 3653 * NANOSECONDS_PER_DAY;
/// The smallest epoch number, in billionths. As seconds, it is in 1973.
const MIN_EPOCH_NUMBER: i128 = 100_000_000 * TICKS_PER_UNIT;

/// The meaning of a plain number in a time column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NumberFormat {
    ModelTime,
    /// A duration since `origin`, which is in billionths. Without `unit`, it is in the model's unit.
    Elapsed {
        origin: i128,
        unit: Option<TimeUnit>,
    },
    /// A duration since 1970-01-01T00:00Z.
    Epoch(TimeUnit),
    /// A spreadsheet's serial number of days.
    Serial,
    /// `YYYYMMDD`
    CompactDate,
}

/// Converts a number to a date, if `format` denotes dates.
pub(super) fn convert_number(format: NumberFormat, cell: &str) -> Option<DateStamp> {
    let scale = |unit: TimeUnit| {
        Some(divide_rounded(parse_scaled(cell)?.checked_mul(unit.to_nanoseconds())?, TICKS_PER_UNIT))
    };
    match format {
        NumberFormat::ModelTime | NumberFormat::Elapsed { .. } => None,
        NumberFormat::Epoch(unit) => Some(DateStamp { local: scale(unit)?, offset: Some(0) }),
        NumberFormat::CompactDate => parse_compact_date(cell),
        NumberFormat::Serial => {
            // A serial number is a rounded fraction of a day. Seven decimals resolve only 9 ms.
            let decimal_count = cell.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            let unit = if decimal_count < 8 { TimeUnit::Second } else { TimeUnit::Millisecond };
            let resolution = unit.to_nanoseconds();
            let local = divide_rounded(scale(TimeUnit::Day)?, resolution) * resolution + SERIAL_ORIGIN;
            Some(DateStamp { local, offset: None })
        }
    }
}

/// Reads dates until one is valid in only one order. It fails if there is none and the order matters.
pub(super) fn infer_date_order(mut records: Records<'_>, index: usize) -> Result<DateOrder, RowError> {
    let (mut ambiguous, mut record, mut last_date) = (None, Record::default(), String::new());
    while records.read(&mut record) {
        let cell = record.get_cell(index);
        let digit_count = cell.bytes().take_while(u8::is_ascii_digit).count();
        if !(1..=2).contains(&digit_count) || !cell[digit_count..].starts_with(['/', '-']) {
            continue;
        }
        // The same date in the same format gives no new evidence.
        if !last_date.is_empty() && cell.starts_with(&last_date) {
            continue;
        }
        last_date = cell.split_inclusive(' ').next().unwrap_or_default().into();
        match parse_in_both_orders(cell) {
            [Some(_), None] => return Ok(DateOrder::DayFirst),
            [None, Some(_)] => return Ok(DateOrder::MonthFirst),
            [first, second] if first != second => {
                _ = ambiguous.get_or_insert((record.offset, quote_cell(cell)))
            }
            _ => {}
        }
    }
    ambiguous.map_or(Ok(DateOrder::DayFirst), |(offset, cell)| {
        let help = "set `date_order = \"day_first\"` or `\"month_first\"` in the model, or use ISO dates";
        Err((
            offset,
            format!("{cell} may have its day or its month first, and no other date decides; {help}"),
        ))
    })
}

pub(super) fn infer_number_format(
    header: &Header<'_>,
    index: usize,
    time_base: &TimeBase,
) -> Result<NumberFormat, RowError> {
    let column = &header.columns[index];
    let first_row = header.records.clone().find(|row| !row.get_cell(index).is_empty()).unwrap_or_default();
    let first_cell = first_row.get_cell(index).replace(',', ".");
    let unit = column.get_time_unit().filter(|_| time_base.unit.is_some());
    let has_unknown_unit = time_base.unit.is_some() && unit.is_none() && !column.unit.is_empty();
    // `--outputs` and `--record` write this header, and a decimal point in each time.
    let is_output_file = header.records.text.starts_with("time,port,value") && first_cell.contains('.');
    let first_number = parse_scaled(&first_cell).unwrap_or_default();

    let origin = match time_base.get_origin() {
        Some(Origin::Date(start)) if is_number(&first_cell) => {
            let is_near_start = |format, cell: &str| {
                convert_number(format, cell)
                    .is_some_and(|it| (it.local - start.local).abs() < MAX_DISTANCE_FROM_START)
            };
            let may_be_epoch = first_number >= MIN_EPOCH_NUMBER
                && !(is_output_file && time_base.unit < Some(TimeUnit::Second));
            let units =
                [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
            let mut formats =
                units.into_iter().filter(|&it| unit.is_none_or(|unit| unit == it)).map(NumberFormat::Epoch);
            if let Some(format) = formats.find(|&format| may_be_epoch && is_near_start(format, &first_cell)) {
                return Ok(format);
            }
            for format in [NumberFormat::Serial, NumberFormat::CompactDate] {
                let mut rows = header.records.clone();
                let is_date = |cell: &str| cell.is_empty() || is_near_start(format, &cell.replace(',', "."));
                if unit.is_some() || is_output_file || !rows.all(|row| is_date(row.get_cell(index))) {
                    continue;
                }
                if names_dates(column) {
                    return Ok(format);
                }
                return Err((first_row.offset, describe_ambiguous_number(first_row.get_cell(index), column)));
            }
            0
        }
        Some(Origin::Number(start)) => {
            let is_model_time = match start >= MIN_EPOCH_NUMBER {
                true => header.find_column("port").is_some() && first_number < start / 2,
                false => is_output_file,
            };
            if is_model_time { 0 } else { start }
        }
        _ => 0,
    };
    if has_unknown_unit && index == header.time && is_number(&first_cell) {
        let names = TimeUnit::NAMES.map(|(name, _)| name).join("`, `");
        let unit = quote_cell(&column.unit);
        return Err((
            header.offset,
            format!("the unit {unit} cannot be converted to `time_unit`; expected `{names}`"),
        ));
    }
    let unit = unit.filter(|&unit| Some(unit) != time_base.unit);
    Ok(if origin == 0 && unit.is_none() {
        NumberFormat::ModelTime
    } else {
        NumberFormat::Elapsed { origin, unit }
    })
}

fn names_dates(column: &Column) -> bool {
    ["date", "stamp"].iter().any(|word| column.name.contains(word)) || column.name.ends_with("_at")
}

fn describe_ambiguous_number(cell: &str, column: &Column) -> String {
    format!(
        "{} may be a model time or a spreadsheet's number for a date; call the column `date` for a date, or give it a \
         unit, as in `{} (min)`",
        quote_cell(cell),
        column.name
    )
}
