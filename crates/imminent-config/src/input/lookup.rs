//! Reads a look-up table: numbers in rows and columns, with no time column.

use std::path::Path;

use imminent_formula::{Binding, List, Number};

use super::column::{Column, is_missing, is_number, normalize_name};
use super::decimal_separator::DecimalSeparator;
use super::error::{RowError, create_file_error, create_row_errors, quote_cell};
use super::header::{DELIMITERS, iter_leading_lines};
use super::records::{Record, Records};
use super::table::validate_record;
use super::{TimeBase, TimeUnit, text};
use crate::diagnostics::BuildError;

/// The maximum number of cells that are kept.
const MAX_CELL_COUNT: usize = 10_000_000;

/// Reads the table at `path` as a list of rows, or as a list of numbers if it has one numeric column.
///
/// Columns of text are labels, and are omitted. A row may end early. `column` selects one column by its name. Durations
/// are converted from a unit in the header to that of `time_base`.
///
/// # Errors
/// Fails if the file cannot be read, has no numbers or no such column, or has text or a gap among its numbers.
pub fn read_lookup_table(
    path: impl AsRef<Path>,
    column: Option<&str>,
    time_base: &TimeBase,
) -> Result<List, BuildError> {
    let read = || {
        let bytes = text::read_file(path.as_ref())?;
        let text = text::decode_text(&bytes)?;
        let table =
            LookupTable::find(&text).ok_or_else(|| create_file_error("the file has no numbers".into()))?;
        let list = table.select_columns(column).and_then(|indices| table.read_list(&indices, time_base));
        list.map_err(|error| create_row_errors(&text, vec![error]))
    };
    read().map_err(|error| error.in_file(path.as_ref()))
}

struct LookupTable<'a> {
    /// The header, which may be empty.
    columns: Vec<Column>,
    records: Records<'a>,
}

impl<'a> LookupTable<'a> {
    /// Locates the first row with a number. The header is the first line above it that is as wide.
    fn find(text: &'a str) -> Option<LookupTable<'a>> {
        let lines =
            Vec::from_iter(iter_leading_lines(text).filter(|(_, line)| line.contains(char::is_alphanumeric)));
        let split = |index: usize, delimiter| Record::from_line(lines[index].0, lines[index].1, delimiter);
        let find_delimiter = |index: usize| {
            let separates_cells = |delimiter: &u8| {
                (index.saturating_sub(1)..=index).any(|it| split(it, *delimiter).cells.len() > 1)
            };
            DELIMITERS.into_iter().find(separates_cells).unwrap_or(b',')
        };
        let has_number =
            |index: &usize| split(*index, find_delimiter(*index)).iter_nonempty_cells().any(is_number);
        let first = (0..lines.len()).find(has_number)?;
        let delimiter = find_delimiter(first);
        let get_width = |index| split(index, delimiter).get_width();
        let header_index = match get_width(first) {
            1 => (0..first).rfind(|&index| {
                !is_missing(lines[index].1.trim()) && !is_units_row(&split(index, delimiter))
            }),
            width => (0..first).find(|&index| get_width(index) >= width),
        };
        // An empty corner marks a header whose names are numbers.
        let has_corner = split(first, delimiter).get_cell(0).is_empty();
        let Some(header_index) = header_index.or(has_corner.then_some(first)).or(first.checked_sub(1)) else {
            return Some(LookupTable {
                columns: Vec::new(),
                records: Records { text, offset: lines[first].0, delimiter, numeric_column: 0 },
            });
        };
        let (header, (offset, line)) = (split(header_index, delimiter), lines[header_index]);
        let mut columns =
            Vec::from_iter(header.cells[..header.get_width()].iter().map(|cell| Column::new(cell)));
        let mut records = Records { text, offset: offset + line.len(), delimiter, numeric_column: 0 };
        if let Some(units) = records.clone().next().filter(is_units_row) {
            columns.iter_mut().zip(&units.cells).for_each(|(column, cell)| column.set_unit(cell));
            records.next();
        }
        Some(LookupTable { columns, records })
    }

    /// Returns the index of the column called `name`, or else those of the columns that hold numbers.
    fn select_columns(&self, name: Option<&str>) -> Result<Vec<usize>, RowError> {
        if let Some(name) = name {
            let index =
                self.columns.iter().position(|it| it.label == name || it.name == normalize_name(name));
            return index.map(|index| vec![index]).ok_or_else(|| {
                let labels =
                    Vec::from_iter(self.columns.iter().take(12).map(|it| quote_cell(&it.label))).join(", ");
                let header = if labels.is_empty() { "no header" } else { &labels };
                (0, format!("there is no column {}; the file has {header}", quote_cell(name)))
            });
        }
        let (mut records, mut record, mut has_number) = (self.records.clone(), Record::default(), Vec::new());
        while records.read(&mut record) {
            has_number.resize(has_number.len().max(record.cells.len()), false);
            has_number.iter_mut().zip(&record.cells).for_each(|(has, cell)| *has = *has || is_number(cell));
        }
        // A data frame writes its index as a first column without a name, and a spreadsheet may write dates as numbers.
        let is_label = |index| {
            self.columns
                .get(index)
                .is_some_and(|it: &Column| (index == 0 && it.label.is_empty()) || it.name == "date")
        };
        Ok((0..has_number.len()).filter(|&index| has_number[index] && !is_label(index)).collect())
    }

    fn read_list(&self, indices: &[usize], time_base: &TimeBase) -> Result<List, RowError> {
        let get_units = |index: &usize| {
            let units = TimeUnit::find(&self.columns.get(*index)?.unit).zip(time_base.unit);
            units.filter(|(from, to)| from != to).map(|(from, to)| [from, to].map(TimeUnit::to_nanoseconds))
        };
        let units = Vec::from_iter(indices.iter().map(get_units));
        let mut separator = DecimalSeparator::default();
        separator.expects_comma = self.records.delimiter == b';';
        let (mut records, mut record) = (self.records.clone(), Record::default());
        let (mut items, mut cell_count, mut first_gap) = (Vec::new(), 0, None);
        while records.read(&mut record) {
            let locate = |reason: String| (record.offset, reason);
            let width = if self.columns.is_empty() { usize::MAX } else { self.columns.len() };
            validate_record(&record, width, self.records.delimiter).map_err(locate)?;
            let length = indices
                .iter()
                .rposition(|&index| !is_missing(record.get_cell(index)))
                .map_or(0, |last| last + 1);
            let parse = |(&index, &units): (&usize, _)| {
                parse_cell(&separator.normalize_number(record.get_cell(index), record.offset), units)
                    .map(Binding::Constant)
            };
            let row: Vec<_> =
                indices[..length].iter().zip(&units).map(parse).collect::<Result<_, _>>().map_err(locate)?;
            cell_count += length.max(1);
            match (indices.len(), first_gap) {
                _ if cell_count > MAX_CELL_COUNT => {
                    return Err(locate(format!("a look-up table has at most {MAX_CELL_COUNT} cells")));
                }
                _ if record.get_cell(0).eq_ignore_ascii_case("total") => {
                    return Err(locate("this row is a total; remove it, or give it another label".into()));
                }
                (2.., _) if row.is_empty() => return Err(locate("this row has no numbers".into())),
                (1, _) if row.is_empty() => first_gap = first_gap.or(Some(record.offset)),
                (1, Some(offset)) => return Err((offset, MISSING_NUMBER.into())),
                (1, None) => items.extend(row),
                _ => items.push(Binding::List(List::new(row).map_err(locate)?)),
            }
        }
        separator.find_ambiguity(self.records.text).map_or(Ok(()), Err)?;
        List::new(items).map_err(|reason| (0, reason))
    }
}

/// Returns whether `row` has no number, and a unit of time or a unit in brackets. The first of several cells may be a label.
fn is_units_row(row: &Record<'_>) -> bool {
    let is_unit = |cell: &str| {
        cell == "-" && row.get_cell(0).is_empty()
            || cell.starts_with(['(', '['])
            || row.cells.len() > 1 && TimeUnit::find(cell).is_some()
    };
    let mut other_cells = row.cells.iter().skip(usize::from(row.cells.len() > 1));
    !row.iter_nonempty_cells().any(is_number) && other_cells.any(|cell| is_unit(cell))
}

const MISSING_NUMBER: &str = "a number is missing, which would shift the indices of those after it";

/// Parses an exact number, and converts it between `units`, which are in nanoseconds.
fn parse_cell(cell: &str, units: Option<[i128; 2]>) -> Result<Number, String> {
    if is_missing(cell) {
        return Err(MISSING_NUMBER.into());
    }
    let create_error = || format!("a look-up table takes numbers, not {}", quote_cell(cell));
    let number = cell.parse::<f64>().map_err(|_| create_error())?;
    let text = match units {
        _ if number.is_infinite() => return Ok(number.into()),
        Some([from, to]) => format!("{cell} * {from} / {to}"),
        None if let Ok(exact) = cell.parse() => return Ok(exact),
        None => cell.into(),
    };
    text.parse::<imminent_formula::Formula>()
        .ok()
        .and_then(|formula| formula.constant())
        .ok_or_else(create_error)
}
