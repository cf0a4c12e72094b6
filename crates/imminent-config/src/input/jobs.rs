//! Creates a job from each row of a table. The columns are its attributes.

use std::collections::{BTreeMap, HashSet};

use imminent_core::Time;
use imminent_core::dynamic::PortId;
use imminent_formula::Symbol;

use super::column::{is_missing, is_number};
use super::decimal_separator::DecimalSeparator;
use super::error::{RowError, quote_cell};
use super::header::Header;
use super::records::Record;
use super::spelling::find_variants;
use super::time_base::TICKS_PER_UNIT;
use super::time_column::TimeParser;
use super::{TimeBase, TimeUnit};
use crate::values::{Attribute, Job, JobId, Scalar};

const FIRST_GENERATOR: u64 = JobId::FIRST_INPUT_GENERATOR;
/// The maximum number of distinct texts in one column.
const MAX_TEXT_COUNT: usize = 100_000;
/// A column with more distinct texts holds identifiers or free text, and not classes.
const MAX_CLASS_COUNT: usize = 1000;

/// Returns whether `job` was created from the columns of a table, and not by a component or from JSON.
pub fn is_table_job(job: &Job) -> bool {
    (FIRST_GENERATOR..FIRST_GENERATOR + PortId::MAX_PORTS as u64).contains(&job.id.generator)
}

/// How the cells of a column are read.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum ColumnKind {
    /// Each cell is a number if it can be, and otherwise text.
    #[default]
    Inferred,
    Text,
    /// The column is ignored, for this reason.
    Ignored(String),
}

/// The kinds that an earlier pass over the table has found, by column index.
pub(crate) type ColumnKinds = BTreeMap<usize, ColumnKind>;

pub(crate) struct JobReader {
    id_column: Option<usize>,
    /// Whether a cell of that column is neither an integer nor missing.
    has_text_id: bool,
    attributes: Vec<AttributeColumn>,
    job_count: u64,
}

struct AttributeColumn {
    index: usize,
    label: String,
    attribute: Attribute,
    /// The nanoseconds of the column's unit and of the model's unit, if they differ.
    units: Option<[f64; 2]>,
    /// The parser of dates and durations, or the error that it is ambiguous. It is created at the first such cell.
    times: Option<Result<TimeParser, RowError>>,
    kind: ColumnKind,
    texts: HashSet<Symbol>,
    number_count: usize,
    /// How many of the numbers were words such as `yes`.
    flag_count: usize,
    text_count: usize,
    first_text: Option<(usize, String)>,
    /// Whether a cell such as `NA` has been taken for a missing number.
    has_missing_marker: bool,
}

impl JobReader {
    /// Creates the reader of the columns at `indices`.
    pub fn new(
        header: &Header<'_>,
        indices: &[usize],
        time_base: &TimeBase,
        kinds: &ColumnKinds,
    ) -> Result<JobReader, RowError> {
        let mut reader =
            JobReader { id_column: None, has_text_id: false, attributes: Vec::new(), job_count: 0 };
        for (index, column) in indices.iter().map(|&index| (index, &header.columns[index])) {
            let kind = kinds.get(&index).cloned().unwrap_or_default();
            if column.name == "id" && kind == ColumnKind::Inferred {
                reader.id_column = Some(index);
                continue;
            }
            let name = if column.name == "id" { "id_text" } else { &column.name };
            let attribute = Attribute::try_new(name).map_err(|reason| (header.offset, reason))?;
            if reader.attributes.iter().any(|other| other.attribute == attribute) {
                return Err((header.offset, format!("the header has two columns called `{}`", column.name)));
            }
            let units = TimeUnit::find(&column.unit).zip(time_base.unit).filter(|(from, to)| from != to);
            reader.attributes.push(AttributeColumn {
                index,
                label: column.label.clone(),
                attribute,
                units: units.map(|(from, to)| [from, to].map(|unit| unit.to_nanoseconds() as f64)),
                times: None,
                kind,
                texts: HashSet::new(),
                number_count: 0,
                flag_count: 0,
                text_count: 0,
                first_text: None,
                has_missing_marker: false,
            });
        }
        Ok(reader)
    }

    #[inline]
    pub fn read_job(
        &mut self,
        (header, time_base): (&Header<'_>, &TimeBase),
        record: &Record<'_>,
        (time, port): (Time, PortId),
        separator: &mut DecimalSeparator,
    ) -> Result<Job, String> {
        let id_cell = self.id_column.map(|index| record.get_cell(index));
        let id = id_cell.and_then(|cell| cell.trim_suffix(".0").parse().ok());
        self.has_text_id |= id.is_none() && id_cell.is_some_and(|cell| !is_missing(cell));
        let generator = FIRST_GENERATOR + port.position() as u64;
        let mut job = Job::new(JobId { generator, serial: id.unwrap_or(self.job_count) }, time);
        self.job_count += 1;
        for column in &mut self.attributes {
            let cell = record.get_cell(column.index);
            let value = match column.kind {
                // In a column of text, words such as `none` and `NA` may be classes.
                ColumnKind::Text if !cell.is_empty() => column.intern_text(cell),
                ColumnKind::Inferred if is_missing(cell) => {
                    column.has_missing_marker |= !cell.is_empty();
                    None
                }
                ColumnKind::Inferred => {
                    match column.parse_number((header, time_base), cell, record.offset, separator)? {
                        Some(number) => {
                            column.number_count += 1;
                            Some(number.into())
                        }
                        None => {
                            column.text_count += 1;
                            column.first_text.get_or_insert_with(|| (record.offset, cell.into()));
                            column.intern_text(cell)
                        }
                    }
                }
                _ => None,
            };
            value.into_iter().for_each(|value| job.set_scalar(column.attribute, value));
        }
        Ok(job)
    }

    /// Adds an error for text in a numeric column, and a warning for each ignored column and for each that
    /// spells a class in two ways. Updates `kinds` for the
    /// columns whose cells were not all read as one kind, so that a second pass can correct them.
    pub fn finish(self, errors: &mut Vec<RowError>, warnings: &mut Vec<String>, kinds: &mut ColumnKinds) {
        kinds.extend(self.id_column.filter(|_| self.has_text_id).map(|index| (index, ColumnKind::Text)));
        for column in self.attributes {
            let (label, numeral_count) = (quote_cell(&column.label), column.number_count - column.flag_count);
            let classes = column.texts.iter().take_while(|_| column.texts.len() <= MAX_CLASS_COUNT);
            if let Some([first, second]) =
                find_variants(classes.map(|text| text.as_str())).map(|it| it.map(quote_cell))
            {
                warnings.push(format!(
                    "the column {label} has both {first} and {second}, which are different values"
                ));
            }
            match (column.times, column.first_text) {
                (Some(Err(error)), _) => errors.push(error),
                _ if let ColumnKind::Ignored(reason) = &column.kind => {
                    warnings.push(format!("the column {label} is ignored, because {reason}"));
                    kinds.insert(column.index, column.kind);
                }
                // A cell such as `5 kg` or `1,234.5` is a malformed number, unless the whole column is text.
                (_, Some((offset, cell)))
                    if numeral_count >= column.text_count || numeral_count > 0 && starts_as_number(&cell) =>
                {
                    errors.push((
                        offset,
                        format!("the attribute {label} takes numbers, not {}", quote_cell(&cell)),
                    ));
                }
                (_, Some(_)) if column.number_count > 0 || column.has_missing_marker => {
                    kinds.insert(column.index, ColumnKind::Text);
                }
                _ => {}
            }
        }
    }
}

impl AttributeColumn {
    /// Converts a number, a truth value or a time. It returns `None` for other text.
    #[inline]
    fn parse_number(
        &mut self,
        (header, time_base): (&Header<'_>, &TimeBase),
        cell: &str,
        offset: usize,
        separator: &mut DecimalSeparator,
    ) -> Result<Option<f64>, String> {
        match separator.normalize_number(cell, offset).parse::<f64>() {
            Ok(number) => Ok(Some(self.units.map_or(number, |[from, to]| number * from / to))),
            Err(_) if let Some(flag) = parse_flag(cell) => {
                self.flag_count += 1;
                Ok(Some(flag))
            }
            Err(_)
                if let Some((number, from)) = split_duration(cell)
                    && let Some(to) = time_base.unit =>
            {
                let number = separator.normalize_number(number, offset).parse::<f64>().ok();
                let [from, to] = [from, to].map(|unit| unit.to_nanoseconds() as f64);
                Ok(number.map(|number| if from == to { number } else { number * from / to }))
            }
            Err(_) => self.parse_time(header, time_base, cell).transpose(),
        }
    }

    /// Returns `cell` as a value. If the column exceeds a limit on texts, it becomes ignored.
    fn intern_text(&mut self, cell: &str) -> Option<Scalar> {
        let text = Scalar::try_from_text(cell).and_then(|text| {
            self.texts.extend(text.as_symbol());
            let is_within_limit = self.texts.len() <= MAX_TEXT_COUNT;
            is_within_limit
                .then_some(text)
                .ok_or_else(|| format!("it has more than {MAX_TEXT_COUNT} distinct texts"))
        });
        text.map_err(|reason| self.kind = ColumnKind::Ignored(reason)).ok()
    }

    /// Converts a date to model time, and a clock time to a duration. It returns `None` for other text.
    fn parse_time(
        &mut self,
        header: &Header<'_>,
        time_base: &TimeBase,
        cell: &str,
    ) -> Option<Result<f64, String>> {
        // Text in which no time has occurred is not parsed again in each row.
        if !cell.contains(|c: char| c.is_ascii_digit())
            || self.times.is_some() && self.number_count == 0 && self.text_count > 10
        {
            return None;
        }
        let parser = self.times.get_or_insert_with(|| TimeParser::new(header, self.index, time_base));
        let ticks = parser.as_mut().ok()?.parse_attribute(cell)?;
        Some(ticks.map(|ticks| ticks as f64 / TICKS_PER_UNIT as f64))
    }
}

/// Splits a cell such as `18.5 min` into its number and its unit of time.
fn split_duration(cell: &str) -> Option<(&str, TimeUnit)> {
    let (number, unit) = cell.split_once(char::is_whitespace).filter(|(number, _)| is_number(number))?;
    Some((number, TimeUnit::find(unit)?))
}

fn starts_as_number(cell: &str) -> bool {
    cell.split_whitespace().next().is_some_and(is_number)
}

fn parse_flag(cell: &str) -> Option<f64> {
    let flags = [("true", 1.0), ("yes", 1.0), ("false", 0.0), ("no", 0.0)];
    flags.iter().find(|(word, _)| cell.eq_ignore_ascii_case(word)).map(|&(_, value)| value)
}
