//! Reads the schedule of input events from a file.

use std::io::Read;
use std::path::Path;

use imminent_core::dynamic::{AnyMessage, PortId, PortList};
use imminent_core::{Simulation, Time, Warning};

use super::header::Header;
use super::layout::find_named_port;
use super::rows::{PortSelection, RowParser};
use super::table::{TableReader, read_event_file};
use super::{TimeBase, is_table_job, text};
use crate::diagnostics::BuildError;
use crate::values::Job;

/// Timed messages for a model's input ports, read from a file and validated against the ports' message types.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_config::input::Events;
/// #[derive(Ports)]
/// #[input(level: f64)]
/// struct Tank;
///
/// let mut simulation = Simulation::new(Coupled::with_ports(Tank))?;
/// let file = "Time;Port;Value\r\n2,5;level;0,75\r\n";
/// let events = Events::parse(file.as_bytes(), &simulation.interface().inputs, None)?;
/// events.inject(&mut simulation)?;
/// assert_eq!(simulation.next_time(), Time::new(2.5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Events {
    events: Vec<Event>,
    summaries: Vec<TableSummary>,
}

/// What a run reports about one input file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableSummary {
    name: String,
    first_time: Option<Time>,
    warnings: Vec<String>,
}

impl TableSummary {
    /// Returns the warnings about ignored data, for a run that ends at `until`.
    pub fn list_warnings(&self, until: Time) -> Vec<Warning> {
        let late_rows = self.first_time.filter(|&time| time > until).map(|time| {
            format!(
                "no row is used, since the first is at time {time}, after `until` = {until}; check the model's \
                 `until`, `start` and `time_unit`"
            )
        });
        let to_warning = |message| Warning { component: self.name.clone(), message, is_defect: false };
        self.warnings.iter().cloned().chain(late_rows).map(to_warning).collect()
    }
}

impl Events {
    /// Reads the file at `path`. Rows without a port go to `port`, or else to the only port of `inputs`.
    ///
    /// # Errors
    /// Fails if the file cannot be read or has invalid rows, of which the first 20 are listed.
    pub fn read(path: impl AsRef<Path>, inputs: &PortList, port: Option<&str>) -> Result<Events, BuildError> {
        Events::read_with(path, inputs, port, &TimeBase::new())
    }

    /// Reads the file at `path` as [`read`](Self::read) does, and converts its timestamps with `time_base`.
    ///
    /// # Errors
    /// Fails as [`read`](Self::read) does.
    pub fn read_with(
        path: impl AsRef<Path>,
        inputs: &PortList,
        port: Option<&str>,
        time_base: &TimeBase,
    ) -> Result<Events, BuildError> {
        let path = path.as_ref();
        let events =
            text::read_file(path).and_then(|bytes| Events::parse_with(&bytes, inputs, port, time_base));
        events.map(|events| events.with_path(path)).map_err(|error| error.in_file(path))
    }

    /// Reads `input` to its end.
    ///
    /// # Errors
    /// Fails as [`read`](Self::read) does.
    pub fn from_reader(input: impl Read, inputs: &PortList, port: Option<&str>) -> Result<Self, BuildError> {
        Events::parse(&text::read_stream(input)?, inputs, port)
    }

    /// Parses the content of a file.
    ///
    /// # Errors
    /// Fails as [`read`](Self::read) does.
    pub fn parse(bytes: &[u8], inputs: &PortList, port: Option<&str>) -> Result<Events, BuildError> {
        Events::parse_with(bytes, inputs, port, &TimeBase::new())
    }

    /// Parses the content of a file, and converts its timestamps with `time_base`.
    ///
    /// # Errors
    /// Fails as [`read`](Self::read) does.
    pub fn parse_with(
        bytes: &[u8],
        inputs: &PortList,
        port: Option<&str>,
        time_base: &TimeBase,
    ) -> Result<Events, BuildError> {
        Events::parse_table(
            bytes,
            inputs,
            port.map_or(PortSelection::FromRow, PortSelection::Selected),
            time_base,
        )
    }

    pub(super) fn parse_table(
        bytes: &[u8],
        inputs: &PortList,
        selection: PortSelection<'_>,
        time_base: &TimeBase,
    ) -> Result<Events, BuildError> {
        let text = text::decode_text(bytes)?;
        let mut rows = RowParser::new(&text, inputs, selection)?;
        match Header::find(&text, &|column| find_named_port(inputs, column).is_some()) {
            Ok(Some(header)) => loop {
                // The table is read again if a pass has changed the kind of a column, which happens at most twice.
                let kinds = rows.column_kinds.clone();
                TableReader::read(&header, time_base, &mut rows)?;
                if rows.column_kinds == kinds || !rows.errors.is_empty() {
                    break;
                }
                let kinds = std::mem::take(&mut rows.column_kinds);
                rows = RowParser::new(&text, inputs, selection)?;
                rows.column_kinds = kinds;
            },
            Ok(None) => read_event_file(&text, time_base, &mut rows)?,
            Err(error) => return Err(rows.create_error(error)),
        }
        let (mut events, mut warnings) = rows.finish()?;
        warnings.extend(events.is_empty().then(|| "the file has no events".into()));
        sort_events(&mut events);
        let summary =
            TableSummary { name: "inputs".into(), first_time: events.first().map(|it| it.time), warnings };
        Ok(Events { events, summaries: vec![summary] })
    }

    /// Sets the path with which warnings name the file.
    #[must_use]
    pub fn with_path(mut self, path: &Path) -> Events {
        self.summaries.iter_mut().for_each(|summary| summary.name = path.display().to_string());
        self
    }

    /// Returns a summary of each file that the events were read from.
    pub fn summaries(&self) -> &[TableSummary] {
        &self.summaries
    }

    /// Adds the events of `other`.
    pub fn merge(&mut self, mut other: Events) {
        self.summaries.append(&mut other.summaries);
        if self.events.is_empty() {
            self.events = other.events;
        } else {
            self.events.append(&mut other.events);
            sort_events(&mut self.events);
        }
    }

    /// Returns the events sorted by time, port and value, regardless of the order of the rows.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Time, PortId, &dyn AnyMessage)> {
        self.events.iter().map(|event| (event.time, event.port, event.message()))
    }

    /// Schedules every message in `simulation`, whose model must have the ports that the events were read for.
    ///
    /// # Errors
    /// Returns the first error of [`Simulation::inject_any`].
    pub fn inject(&self, simulation: &mut Simulation) -> Result<(), imminent_core::Error> {
        self.iter().try_for_each(|(time, port, message)| simulation.inject_any(time, port, message))
    }
}

#[derive(Debug)]
pub(crate) struct Event {
    pub time: Time,
    pub port: PortId,
    pub value: ParsedValue,
}

/// A parsed message. Numbers are stored without an allocation.
#[derive(Debug)]
pub(crate) enum ParsedValue {
    Number(f64),
    Other(Box<dyn AnyMessage>),
}

impl Event {
    pub fn message(&self) -> &dyn AnyMessage {
        match &self.value {
            ParsedValue::Number(number) => number,
            ParsedValue::Other(message) => &**message,
        }
    }
}

/// Sorts by time, port and value, so that the result does not depend on the order of the rows.
fn sort_events(events: &mut [Event]) {
    let key = |event: &Event| (event.time, event.port.position(), event.port.element());
    events.sort_unstable_by_key(key);
    for bag in events.chunk_by_mut(|a, b| key(a) == key(b)).filter(|bag| bag.len() > 1) {
        bag.sort_by_cached_key(|event| compute_sort_key(&event.value));
    }
}

/// Orders numbers by value. Other messages are ordered by JSON length and then text, so job 9 precedes job 10.
fn compute_sort_key(value: &ParsedValue) -> (i64, usize, String) {
    let (number, json) = match value {
        ParsedValue::Number(number) => (*number, String::new()),
        ParsedValue::Other(message)
            if let Some(job) = message.downcast_ref::<Job>().filter(|it| is_table_job(it)) =>
        {
            (job.id.serial as f64, String::new())
        }
        ParsedValue::Other(message) => {
            let json = serde_json::to_string(message).unwrap_or_else(|_| format!("{message:?}"));
            (json.parse().unwrap_or(f64::INFINITY), json)
        }
    };
    // The bits of a float sort as an integer, but in reverse for negative values.
    let bits = number.to_bits().cast_signed();
    (if bits < 0 { bits ^ i64::MAX } else { bits }, json.len(), json)
}
