//! Reads the rows of a table, or of a Cadmium event file.

use imminent_core::Time;
use imminent_core::dynamic::PortId;

use super::TimeBase;
use super::error::{RowError, create_file_error, quote_cell};
use super::events::{Event, ParsedValue};
use super::header::Header;
use super::jobs::JobReader;
use super::layout::{Layout, PortSource, carries_jobs};
use super::records::{Record, Records, iter_content_lines};
use super::rows::RowParser;
use super::series_check::{Finding, SeriesCheck};
use super::stamp::{NANOSECONDS_PER_DAY, parse_clock};
use super::time_column::TimeParser;
use crate::diagnostics::BuildError;

pub(crate) struct TableReader<'a> {
    header: &'a Header<'a>,
    time_base: &'a TimeBase,
    times: TimeParser,
    /// The index and the parser of the separate date column.
    dates: Option<(usize, TimeParser)>,
    /// The reader of jobs, which is created at the first row that needs it.
    jobs: Option<JobReader>,
    /// The index and the check of each ignored column.
    checks: Vec<(usize, SeriesCheck)>,
}

impl<'a> TableReader<'a> {
    pub fn read(
        header: &'a Header<'a>,
        time_base: &'a TimeBase,
        rows: &mut RowParser<'_>,
    ) -> Result<(), BuildError> {
        let layout = Layout::infer(header, rows).map_err(|error| rows.create_error(error))?;
        let mut reader =
            TableReader::new(header, time_base, &layout).map_err(|error| rows.create_error(error))?;
        rows.separator.expects_comma = header.records.delimiter == b';';
        let (mut records, mut record) = (header.records.clone(), Record::default());
        while records.read(&mut record) {
            rows.add_row(record.offset, |rows| reader.read_row(&layout, &record, rows))?;
        }
        reader.finish(rows);
        Ok(())
    }

    fn new(header: &'a Header<'a>, time_base: &'a TimeBase, layout: &Layout) -> Result<Self, RowError> {
        // Without a start, a date that is the same in all rows only annotates them.
        let is_needed =
            |index: &usize| time_base.start.is_some() || !is_constant(header.records.clone(), *index);
        let create_parser = |index| Ok::<_, RowError>((index, TimeParser::new(header, index, time_base)?));
        Ok(TableReader {
            header,
            time_base,
            times: TimeParser::new(header, header.time, time_base)?,
            dates: header.date.filter(is_needed).map(create_parser).transpose()?,
            jobs: None,
            checks: layout
                .list_other_columns(header)
                .into_iter()
                .map(|it| (it, SeriesCheck::default()))
                .collect(),
        })
    }

    #[inline]
    fn read_row(
        &mut self,
        layout: &Layout,
        record: &Record<'_>,
        rows: &mut RowParser<'_>,
    ) -> Result<(), String> {
        validate_record(record, self.header.columns.len(), self.header.records.delimiter)?;
        let (cell, separator) = (record.get_cell(self.header.time), &mut rows.separator);
        let time = match &mut self.dates {
            Some((index, dates)) => {
                self.times.parse_with_date((cell, record.get_cell(*index)), dates, separator, record.offset)
            }
            None => self.times.parse(cell, separator, record.offset),
        }?;
        match layout {
            Layout::ColumnPerPort(columns) => {
                let mut filled = columns.iter().filter(|(index, _)| !record.get_cell(*index).is_empty());
                filled.try_for_each(|&(index, port)| self.add_cell(record, (time, port), Some(index), rows))
            }
            &Layout::MessagePerRow { port: source, value } => {
                let port = match source {
                    PortSource::Fixed(port) => port,
                    PortSource::Column(index) => rows.resolve_port(record.get_cell(index))?,
                };
                let is_json = || value.is_some_and(|index| record.get_cell(index).starts_with(['{', '[']));
                if !carries_jobs(rows.inputs, port) || is_json() {
                    return self.add_cell(record, (time, port), value, rows);
                }
                let jobs = match &mut self.jobs {
                    Some(jobs) => jobs,
                    jobs @ None => {
                        let indices = Layout::MessagePerRow { port: source, value: None }
                            .list_other_columns(self.header);
                        jobs.insert(
                            JobReader::new(self.header, &indices, self.time_base, &rows.column_kinds)
                                .map_err(|(_, it)| it)?,
                        )
                    }
                };
                let job =
                    jobs.read_job((self.header, self.time_base), record, (time, port), &mut rows.separator)?;
                rows.events.push(Event { time, port, value: ParsedValue::Other(Box::new(job)) });
                Ok(())
            }
        }
    }

    #[inline]
    fn add_cell(
        &mut self,
        record: &Record<'_>,
        (time, port): (Time, PortId),
        index: Option<usize>,
        rows: &mut RowParser<'_>,
    ) -> Result<(), String> {
        let value = rows.parse_cell(port, index.map_or("", |index| record.get_cell(index)))?;
        rows.events.push(Event { time, port, value });
        for (index, check) in &mut self.checks {
            check.observe(record.offset, time, port, record.get_cell(*index));
        }
        Ok(())
    }

    fn finish(self, rows: &mut RowParser<'_>) {
        for (index, check) in self.checks {
            match check.finish(&self.header.columns[index]) {
                Some(Finding::Error(error)) => rows.errors.push(error),
                Some(Finding::Warning(warning)) => rows.warnings.push(warning),
                None => {}
            }
        }
        self.jobs
            .into_iter()
            .for_each(|jobs| jobs.finish(&mut rows.errors, &mut rows.warnings, &mut rows.column_kinds));
        if let Some(other) = self.header.find_other_time_candidate() {
            let [time, other] =
                [&self.header.columns[self.header.time], other].map(|it| quote_cell(&it.label));
            rows.warnings.push(format!(
                "the time is read from {time}, but {other} has dates too; call the right column `time`"
            ));
        }
        if let Some(offset) = self.dates.is_none().then(|| find_midnight(self.header)).flatten() {
            let message = "the clock times pass midnight here, but all would count from the same day; add a `date` \
                column or continue as in `24:10`, or sort the rows if they are of one day";
            rows.errors.push((offset, message.into()));
        }
    }
}

#[inline]
pub(crate) fn validate_record(record: &Record<'_>, width: usize, delimiter: u8) -> Result<(), String> {
    if record.has_open_quote {
        return Err("a quotation mark is not closed".into());
    }
    record.cells.iter().skip(width).find(|cell| !cell.is_empty()).map_or(Ok(()), |extra| {
        let (extra, delimiter) = (quote_cell(extra), char::from(delimiter).escape_default());
        Err(format!("{extra} is after the last column; quote a cell that contains `{delimiter}`"))
    })
}

fn is_constant(mut records: Records<'_>, index: usize) -> bool {
    let first = records.next().unwrap_or_default();
    records.all(|record| record.get_cell(index) == first.get_cell(index))
}

/// Returns the offset of the row at which ascending clock times first go back, if that is by more than half a day.
fn find_midnight(header: &Header<'_>) -> Option<usize> {
    let mut times =
        header.records.clone().map_while(|row| Some((row.offset, parse_clock(row.get_cell(header.time))?)));
    let (_, mut previous) = times.next()?;
    let (offset, time) = times.find(|&(_, time)| {
        time < previous || {
            previous = time;
            false
        }
    })?;
    (previous - time > NANOSECONDS_PER_DAY / 2).then_some(offset)
}

/// Reads a Cadmium event file, in which each line has a time and the message's fields, separated by whitespace.
pub(crate) fn read_event_file(
    text: &str,
    time_base: &TimeBase,
    rows: &mut RowParser<'_>,
) -> Result<(), BuildError> {
    const HEADER: &str = "a table needs a header, such as `time,port,value`";
    let Some((offset, first)) = iter_content_lines(text).next() else {
        return Err(create_file_error(format!("the file is empty; {HEADER}")));
    };
    let is_time = |word: &str| word.parse::<Time>().is_ok() || parse_clock(word).is_some();
    if !first.split_whitespace().next().is_some_and(is_time) {
        let first = quote_cell(first);
        let reason = format!("{HEADER}, and a Cadmium event file starts with a time, but this is {first}");
        return Err(rows.create_error((offset, reason)));
    }
    let port = rows.get_default_port().map_err(create_file_error)?;
    let (mut times, mut words) = (TimeParser::for_event_file(time_base), Vec::new());
    iter_content_lines(text).try_for_each(|(offset, line)| {
        words.clear();
        words.extend(line.split_whitespace());
        rows.add_row(offset, |rows| {
            let time = times.parse(words[0], &mut rows.separator, offset)?;
            let value = rows.parse_words(port, &words[1..])?;
            rows.events.push(Event { time, port, value });
            Ok(())
        })
    })
}
