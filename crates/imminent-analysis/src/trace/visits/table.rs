//! Collects visits in memory, and presents them as typed columns.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use imminent_config::values::{Attribute, Job, JobId, Scalar};
use imminent_core::Time;
use imminent_core::observe::{Observer, Sent, Step};

use super::column::{Column, FIXED_COLUMNS, Label, Source, VisitCell};

/// The maximum number of attributes that have a column of their own.
const MAX_ATTRIBUTE_COLUMN_COUNT: usize = 200;
/// The name of the column that has the attributes without a column of their own, as JSON.
const OTHER_ATTRIBUTES: &str = "other_attributes";

/// The outputs on which a job ends its visit, each with the outcome and whether the job's wait ended with a start.
const OUTCOMES: [(&str, &str, bool); 4] = [
    ("output", "completed", true),
    ("dropped", "dropped", false),
    ("reneged", "reneged", false),
    ("interrupted", "interrupted", true),
];

struct Row {
    id: JobId,
    arrival: Time,
    start: Time,
    end: Time,
    /// An index into `VisitTable::blocks`.
    block: u32,
    outcome: u8,
}

struct AttributeColumn {
    attribute: Attribute,
    /// The value of each row up to the last that has one, and NaN for a row that has none.
    values: Vec<Scalar>,
    has_text: bool,
}

/// An observer that keeps every visit in memory. The run must [track visits](imminent_core::Settings::track_visits).
///
/// The columns are `job`, `generator`, `block`, `arrival`, `start`, `end`, `outcome`, and the attributes by name.
#[derive(Default)]
pub struct VisitTable {
    rows: Vec<Row>,
    /// The path of each block, and the index of its run in `runs`.
    blocks: Vec<(String, usize)>,
    /// The index in `blocks` of each component of the current run, by its own index.
    block_indices: BTreeMap<usize, u32>,
    label_names: Vec<String>,
    runs: Vec<Vec<Label>>,
    attributes: Vec<AttributeColumn>,
    /// For each attribute, the index of its column as a number. A job is the quickest map from attributes.
    column_indices: Job,
    other_attributes: BTreeMap<usize, String>,
    other_byte_count: usize,
    /// Whether the columns can no longer change, since a part of the table has been written.
    is_frozen: bool,
}

impl VisitTable {
    /// Creates a table with no rows.
    pub fn new() -> VisitTable {
        VisitTable::default()
    }

    /// Returns the number of visits.
    #[inline]
    pub fn count_rows(&self) -> usize {
        self.rows.len()
    }

    /// Returns the name of each column, with a value of its type.
    pub fn list_columns(&self) -> Vec<(String, VisitCell<'static>)> {
        self.create_columns().into_iter().map(|column| (column.name, column.example)).collect()
    }

    /// Calls `visit` with the cells of each row, in the order of [`list_columns`](Self::list_columns).
    pub fn visit_rows(&self, mut visit: impl FnMut(&[VisitCell<'_>])) {
        let (columns, mut cells) = (self.create_columns(), Vec::new());
        for row in 0..self.rows.len() {
            cells.clear();
            cells.extend(columns.iter().map(|column| self.get_cell(column.source, row)));
            visit(&cells);
        }
    }

    /// Gives the later rows these leading columns, whose names and types must be those of any earlier call.
    #[cfg(feature = "experiment")]
    pub(super) fn begin_run(&mut self, labels: Vec<(String, Label)>) {
        let (names, values) = labels.into_iter().unzip();
        // A run that has no rows needs no labels.
        if self.blocks.last().is_none_or(|(_, run)| run + 1 < self.runs.len()) {
            self.runs.pop();
        }
        self.runs.push(values);
        self.label_names = names;
        self.block_indices.clear();
    }

    /// Fixes the columns. An attribute that does not fit them goes to the column of other attributes.
    pub(super) fn freeze(&mut self) {
        self.is_frozen = true;
    }

    pub(super) fn get_other_byte_count(&self) -> usize {
        self.other_byte_count
    }

    /// Removes the rows, and keeps the columns.
    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.blocks.clear();
        self.block_indices.clear();
        self.runs.drain(..self.runs.len().saturating_sub(1));
        self.attributes.iter_mut().for_each(|column| column.values.clear());
        (self.other_attributes, self.other_byte_count) = Default::default();
    }

    pub(super) fn create_columns(&self) -> Vec<Column> {
        let is_fixed =
            |name: &str| name == OTHER_ATTRIBUTES || FIXED_COLUMNS.iter().any(|(own, ..)| *own == name);
        let labels = self.label_names.iter().zip(self.runs.iter().flatten()).enumerate();
        let mut columns = Vec::from_iter(labels.map(|(index, (name, label))| Column {
            name: if is_fixed(name) { format!("parameters.{name}") } else { name.clone() },
            source: Source::Label(index),
            example: match label {
                Label::Integer(_) => VisitCell::Integer(0),
                Label::Number(_) => VisitCell::Number(0.0),
                Label::Text(_) => VisitCell::Text(""),
            },
        }));
        columns.extend(FIXED_COLUMNS.map(|(name, source, example)| Column {
            name: name.into(),
            source,
            example,
        }));
        let mut attributes = Vec::from_iter(self.attributes.iter().enumerate());
        attributes.sort_by_key(|(_, column)| column.attribute.name());
        for (index, column) in attributes {
            let mut name = column.attribute.name().to_owned();
            while is_fixed(&name) || columns.iter().any(|other| other.name == name) {
                name.insert_str(0, "job.");
            }
            let example = if column.has_text { VisitCell::Text("") } else { VisitCell::Number(0.0) };
            columns.push(Column { name, source: Source::Attribute(index), example });
        }
        if self.is_frozen || !self.other_attributes.is_empty() {
            let (name, example) = (OTHER_ATTRIBUTES.into(), VisitCell::Text(""));
            columns.push(Column { name, source: Source::OtherAttributes, example });
        }
        columns
    }

    /// Returns one value. In a column that has text, a number is still a [`VisitCell::Number`].
    #[inline(always)]
    pub(super) fn get_cell(&self, source: Source, index: usize) -> VisitCell<'_> {
        let row = &self.rows[index];
        match source {
            Source::Label(position) => match &self.runs[self.blocks[row.block as usize].1][position] {
                Label::Integer(integer) => VisitCell::Integer(*integer),
                Label::Number(number) => VisitCell::Number(*number),
                Label::Text(text) => VisitCell::Text(text),
            },
            Source::Serial => VisitCell::Integer(row.id.serial),
            Source::Generator => VisitCell::Integer(row.id.generator),
            Source::Block => VisitCell::Text(&self.blocks[row.block as usize].0),
            Source::Arrival => VisitCell::Number(row.arrival.as_f64()),
            Source::Start if OUTCOMES[usize::from(row.outcome)].2 => VisitCell::Number(row.start.as_f64()),
            Source::Start => VisitCell::Null,
            Source::End => VisitCell::Number(row.end.as_f64()),
            Source::Outcome => VisitCell::Text(OUTCOMES[usize::from(row.outcome)].1),
            Source::Attribute(position) => match self.attributes[position].values.get(index) {
                Some(value) if !value.to_formula_value().is_nan() => {
                    VisitCell::Number(value.to_formula_value())
                }
                value => value.and_then(|value| value.as_text()).map_or(VisitCell::Null, VisitCell::Text),
            },
            Source::OtherAttributes => {
                self.other_attributes.get(&index).map_or(VisitCell::Null, |it| VisitCell::Text(it))
            }
        }
    }

    /// Calls `visit` with the index and the value of each row of one column.
    #[cfg(feature = "parquet")]
    pub(super) fn visit_column(&self, source: Source, mut visit: impl FnMut(usize, VisitCell<'_>)) {
        // Each arm has a loop of its own, in which the source is a constant.
        macro_rules! specialize {
            ($($name:ident),*) => {
                match source {
                    $(Source::$name => for row in 0..self.rows.len() {
                        visit(row, self.get_cell(Source::$name, row));
                    })*
                    _ => (0..self.rows.len()).for_each(|row| visit(row, self.get_cell(source, row))),
                }
            };
        }
        specialize!(Serial, Generator, Block, Arrival, Start, End, Outcome);
    }

    #[inline]
    pub(super) fn add_step(&mut self, step: &Step<'_>) {
        for sent in step.sent() {
            let Some(job) = sent.message.downcast_ref::<Job>() else { continue };
            for (job, arrival, start) in job.iter_visits(sent.sender.index() as u64) {
                self.add_visit(&sent, job, [arrival, start, step.time()]);
            }
        }
    }

    fn add_visit(&mut self, sent: &Sent<'_>, job: &Job, [arrival, start, end]: [Time; 3]) {
        let port = &sent.sender.interface().outputs.ports()[sent.port.position()].name;
        let Some(outcome) = OUTCOMES.iter().position(|(name, ..)| port == name) else { return };
        let block = *self.block_indices.entry(sent.sender.index()).or_insert_with(|| {
            self.blocks.push((sent.sender.path(), self.runs.len().saturating_sub(1)));
            self.blocks.len() as u32 - 1
        });
        let mut others = Vec::new();
        job.visit_attributes(|attribute, value| {
            if !self.add_to_column(attribute, value) {
                others.push((attribute, value));
            }
        });
        if !others.is_empty() {
            self.add_other_attributes(others);
        }
        self.rows.push(Row { id: job.id, arrival, start, end, block, outcome: outcome as u8 });
    }

    /// Adds a value to the next row, and returns whether `attribute` has a column that can hold it.
    #[inline]
    fn add_to_column(&mut self, attribute: Attribute, value: Scalar) -> bool {
        let Some(index) = self.column_indices.get(attribute) else { return false };
        let (column, is_text) = (&mut self.attributes[index as usize], value.as_number().is_none());
        if is_text && !column.has_text && self.is_frozen {
            return false;
        }
        column.has_text |= is_text;
        if column.values.len() < self.rows.len() {
            column.values.resize(self.rows.len(), f64::NAN.into());
        }
        column.values.push(value);
        true
    }

    /// Creates columns for `attributes` while that is possible, and stores the rest of them as JSON.
    #[cold]
    fn add_other_attributes(&mut self, mut attributes: Vec<(Attribute, Scalar)>) {
        attributes.sort_unstable_by_key(|(attribute, _)| attribute.name());
        let mut rest = Job::default();
        for (attribute, value) in attributes {
            if self.is_frozen || self.attributes.len() == MAX_ATTRIBUTE_COLUMN_COUNT {
                rest.set_scalar(attribute, value);
            } else {
                self.column_indices.set(attribute, self.attributes.len() as f64);
                self.attributes.push(AttributeColumn { attribute, values: Vec::new(), has_text: false });
                self.add_to_column(attribute, value);
            }
        }
        if rest != Job::default() {
            let json = serde_json::to_value(rest).unwrap_or_default()["attributes"].to_string();
            self.other_byte_count += json.len();
            self.other_attributes.insert(self.rows.len(), json);
        }
    }
}

impl Observer for VisitTable {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.add_step(step);
        ControlFlow::Continue(())
    }
}
