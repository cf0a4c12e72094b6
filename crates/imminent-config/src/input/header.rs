//! Locates the header of a table, and its time column.

use super::TimeUnit;
use super::column::{Column, is_number, is_timestamp};
use super::error::{RowError, get_line_number, quote_cell};
use super::records::{Record, Records, WHITESPACE, iter_content_lines};
use super::stamp::{is_date_or_clock, parse_clock};

/// The header is searched for in this number of non-empty lines, each of at most `MAX_HEADER_LENGTH` bytes.
const MAX_TITLE_LINES: usize = 100;
const MAX_HEADER_LENGTH: usize = 1 << 20;

/// The comma is last, because it also occurs in the numbers of a file with another delimiter.
pub(crate) const DELIMITERS: [u8; 4] = *b";\t|,";

pub(crate) struct Header<'a> {
    /// The columns up to the last one that has a name.
    pub columns: Vec<Column>,
    pub time: usize,
    /// The column whose dates are added to the time column.
    pub date: Option<usize>,
    /// The byte offset of the header line.
    pub offset: usize,
    /// The rows of data.
    pub records: Records<'a>,
}

/// Returns the offset and the text of each line that may be a header.
pub(crate) fn iter_leading_lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    iter_content_lines(text).take(MAX_TITLE_LINES).filter(|(_, line)| line.len() <= MAX_HEADER_LENGTH)
}

/// Splits `line` with each delimiter, and returns the splits in descending order of their number of non-empty cells.
pub(crate) fn split_with_each_delimiter(offset: usize, line: &str) -> [(u8, Record<'_>); 4] {
    let mut splits = DELIMITERS.map(|delimiter| (delimiter, Record::from_line(offset, line, delimiter)));
    splits.sort_by_key(|(_, record)| std::cmp::Reverse(record.cells.len()));
    splits
}

impl<'a> Header<'a> {
    /// Finds the header. A column for which `is_port` holds is the time column only if it is called `time`.
    ///
    /// In descending priority, the header is the first line that has `time` and `value`; that is followed by a row of
    /// data; or that has a time column among others. Otherwise the table may be two numeric columns with no header.
    pub fn find(text: &'a str, is_port: &dyn Fn(&Column) -> bool) -> Result<Option<Header<'a>>, RowError> {
        let mut best: Option<(usize, Header<'a>)> = None;
        for (offset, line) in iter_leading_lines(text) {
            let aligned = (WHITESPACE, Record::from_line(offset, line, WHITESPACE));
            for (delimiter, record) in split_with_each_delimiter(offset, line).into_iter().chain([aligned]) {
                let records = Records { text, offset: offset + line.len(), delimiter, numeric_column: 0 };
                let max_priority = best.as_ref().map_or(usize::MAX, |(priority, _)| *priority);
                best = Header::parse(&record, records, is_port, max_priority).or(best);
            }
            if matches!(best, Some((0, _))) {
                break;
            }
        }
        let Some((_, header)) = best else { return Ok(Header::infer_two_columns(text)) };
        header.validate().map(|()| Some(header))
    }

    /// Returns the header and its priority, if `record` is a header whose priority is below `max_priority`.
    fn parse(
        record: &Record<'_>,
        records: Records<'a>,
        is_port: &dyn Fn(&Column) -> bool,
        max_priority: usize,
    ) -> Option<(usize, Header<'a>)> {
        let has_cell = |name| record.iter_nonempty_cells().any(|cell| Column::new(cell).name == name);
        let is_standard = records.delimiter != WHITESPACE && has_cell("time") && has_cell("value");
        if !is_standard && (max_priority <= 1 || record.iter_nonempty_cells().any(is_timestamp)) {
            return None;
        }
        let columns = Vec::from_iter(record.cells[..record.get_width()].iter().map(|it| Column::new(it)));
        let mut header = Header { columns, time: 0, date: None, offset: record.offset, records };
        header.select_time_column(is_port)?;
        header.read_units();
        let has_time_name = header.columns[header.time].has_time_name();
        let first_row = header.records.clone().next().unwrap_or_default();
        let has_data = is_timestamp(first_row.get_cell(header.time));
        let first_line =
            header.records.text[first_row.offset..].split(['\r', '\n']).next().unwrap_or_default();
        let priority = match (record.iter_nonempty_cells().count(), header.records.delimiter) {
            _ if is_standard => 0,
            (2.., WHITESPACE)
                if has_time_name && has_data && first_row.get_width() == header.columns.len() =>
            {
                1
            }
            (_, WHITESPACE) => return None,
            (2.., _) if has_data => 1,
            (2.., _) if has_time_name => 2,
            // A single name is a title if the rows have several columns.
            (1, _) if is_timestamp(first_line.trim().trim_matches('"')) && !first_line.contains(',') => 1,
            (1, b';') if has_time_name && has_data && first_row.get_width() == 1 => 2,
            _ => return None,
        };
        (priority < max_priority).then_some((priority, header))
    }

    fn select_time_column(&mut self, is_port: &dyn Fn(&Column) -> bool) -> Option<()> {
        let is_eligible = |(_, column): &(usize, &Column)| {
            column.name == "time" || !column.label.is_empty() && !is_port(column)
        };
        let eligible = Vec::from_iter(self.columns.iter().enumerate().filter(is_eligible));
        let find = |predicate: &dyn Fn(usize, &Column) -> bool| {
            eligible.iter().find(|(index, column)| predicate(*index, column)).map(|&(index, _)| index)
        };
        let date = find(&|_, column| column.is_date());
        let named = eligible.iter().filter_map(|(index, it)| Some((it.get_time_priority()?, *index))).min();
        let named = named.map(|(_, index)| index);
        let first_row = self.records.clone().next().unwrap_or_default();
        (self.time, self.date) = match date {
            // In `date,T`, the second column is the value.
            Some(date) if self.columns.len() == 2 && named.is_some_and(|it| self.columns[it].name == "t") => {
                (date, None)
            }
            Some(date) => {
                let is_hour = |_, column: &Column| column.name == "hour" && self.columns.len() > 2;
                named.or_else(|| find(&is_hour)).map_or((date, None), |time| (time, Some(date)))
            }
            None => {
                let find_dates = || find(&|index, _| is_date_or_clock(first_row.get_cell(index)));
                (named.or_else(find_dates).or(find(&|_, column| column.name != "id"))?, None)
            }
        };
        if self.date.is_none() {
            (self.time, self.date) =
                self.find_date_and_clock(&first_row).map_or((self.time, None), |it| (it + 1, Some(it)));
        }
        self.records.numeric_column = self.time;
        Some(())
    }

    /// Returns the index of a column of dates that precedes one of clock times, if either is the time column.
    fn find_date_and_clock(&self, first_row: &Record<'_>) -> Option<usize> {
        let is_duration = |it: &Column| {
            ["duration", "length", "service", "stay", "wait"].iter().any(|word| it.name.contains(word))
        };
        (self.time.saturating_sub(1)..=self.time).find(|&index| {
            let [date, clock] = [index, index + 1].map(|index| first_row.get_cell(index));
            self.columns.get(index + 1).is_some_and(|column| !is_duration(column))
                && parse_clock(clock).is_some()
                && !date.contains(':')
                && is_date_or_clock(date)
        })
    }

    /// Returns a further column of dates, if the time column was chosen only for being the first such.
    pub fn find_other_time_candidate(&self) -> Option<&Column> {
        let row = self.records.clone().next().filter(|_| !self.columns[self.time].has_time_name())?;
        let has_date =
            |index| is_date_or_clock(row.get_cell(index)) && parse_clock(row.get_cell(index)).is_none();
        let (_, column) = self.iter_other_columns().find(|&(index, _)| has_date(index))?;
        has_date(self.time).then_some(column)
    }

    /// Returns a column that holds a further part of the time, such as `hour` beside `day`.
    fn find_time_part(&self) -> Option<&Column> {
        let is_clock =
            self.records.clone().next().is_some_and(|row| parse_clock(row.get_cell(self.time)).is_some());
        let is_part = |column: &&Column| {
            self.columns[self.time].is_calendar_field() && column.is_calendar_field()
                || is_clock && self.date.is_none() && column.name == "day"
        };
        self.iter_other_columns().map(|(_, column)| column).find(is_part)
    }

    /// If the next row holds units, assigns them to the columns and skips the row.
    fn read_units(&mut self) {
        let mut rest = self.records.clone();
        let Some(row) = rest.next().filter(|row| !row.iter_nonempty_cells().any(is_timestamp)) else {
            return;
        };
        let mut time_column = Column::default();
        time_column.set_unit(row.get_cell(self.time));
        let is_units_row = match time_column.unit.as_str() {
            // A row of text without a time holds units only if numbers follow.
            "" | "-" => {
                let next_row = rest.clone().next().unwrap_or_default();
                let is_numeric_below =
                    |index| row.get_cell(index).len() < 2 || is_number(next_row.get_cell(index));
                (0..row.get_width()).all(is_numeric_below)
            }
            unit => {
                let is_pattern = ["yy", "hh", "h:m", "mm:ss"].iter().any(|pattern| unit.contains(pattern));
                TimeUnit::find(unit).is_some() || is_pattern || ["utc", "local", "ts"].contains(&unit)
            }
        };
        if is_units_row && row.get_width() <= self.columns.len() && !row.has_open_quote {
            self.columns.iter_mut().zip(&row.cells).for_each(|(column, cell)| column.set_unit(cell));
            self.records = rest;
        }
    }

    fn validate(&self) -> Result<(), RowError> {
        for name in [self.columns[self.time].name.as_str(), "port", "value"] {
            if self.columns.iter().filter(|column| column.name == name).count() > 1 {
                return Err((self.offset, format!("the header has two columns called `{name}`")));
            }
        }
        if let Some(part) = self.find_time_part() {
            let [time, part] = [&self.columns[self.time], part].map(|column| quote_cell(&column.label));
            let help = "combine them in one column, or use a column of dates";
            return Err((
                self.offset,
                format!("the time is split across the columns {time} and {part}; {help}"),
            ));
        }
        let Records { text, delimiter, .. } = self.records;
        let lines = iter_content_lines(text).take_while(|&(offset, _)| offset < self.offset);
        let is_data = |row: &Record<'_>| {
            let others = || row.cells.iter().enumerate().filter(|(index, _)| *index != self.time);
            is_timestamp(row.get_cell(self.time))
                && (others().any(|(_, cell)| is_number(cell))
                    || row.iter_nonempty_cells().count() == self.columns.len())
        };
        match lines.map(|(offset, line)| Record::from_line(offset, line, delimiter)).find(is_data) {
            Some(row) => {
                let line = get_line_number(text, self.offset);
                Err((
                    row.offset,
                    format!("this row of data is above the header on line {line}; move it below"),
                ))
            }
            None => Ok(()),
        }
    }

    /// Returns a header for a time and a number, if the first line after any titles has those two cells.
    fn infer_two_columns(text: &'a str) -> Option<Header<'a>> {
        let is_title = |(offset, line): &(usize, &str)| {
            let [(_, record), ..] = split_with_each_delimiter(*offset, line);
            let mut cells = record.iter_nonempty_cells();
            let starts_with_time = |cell: &str| cell.split_whitespace().take(1).any(is_timestamp);
            !cells.next().is_some_and(starts_with_time) && cells.next().is_none()
        };
        let (offset, line) = iter_leading_lines(text).find(|line| !is_title(line))?;
        // A Cadmium event file may use tabs in some lines only.
        let is_event_file = line.split_whitespace().next()?.parse::<imminent_core::Time>().is_ok();
        let delimiter =
            DELIMITERS.into_iter().filter(|&it| it != b'\t' || !is_event_file).find(|&delimiter| {
                let row = Record::from_line(offset, line, delimiter);
                row.get_width() == 2 && is_timestamp(row.get_cell(0)) && is_number(row.get_cell(1))
            })?;
        let records = Records { text, offset, delimiter, numeric_column: 0 };
        Some(Header {
            columns: ["time", "value"].map(Column::new).into(),
            time: 0,
            date: None,
            offset,
            records,
        })
    }

    pub fn find_column(&self, name: &str) -> Option<usize> {
        self.iter_other_columns().find(|(_, column)| column.name == name).map(|(index, _)| index)
    }

    /// Returns the index of each named column other than the time and the date.
    pub fn iter_other_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let columns = self.columns.iter().enumerate().filter(|(_, column)| !column.label.is_empty());
        columns.filter(|&(index, _)| index != self.time && Some(index) != self.date)
    }
}
