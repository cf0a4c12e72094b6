//! Converts rows to events, and collects their errors.

use std::collections::HashMap;

use imminent_core::dynamic::{PortId, PortList};

use super::decimal_separator::DecimalSeparator;
use super::error::{MAX_ERROR_COUNT, RowError, create_file_error, create_row_errors, quote_cell};
use super::events::{Event, ParsedValue};
use super::jobs::ColumnKinds;
use super::message::{describe_mismatch, parse_cell, parse_words};
use crate::diagnostics::BuildError;

/// Selects the port that a file's rows are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PortSelection<'a> {
    /// The port that each row names, or else the model's only input.
    FromRow,
    Selected(&'a str),
    /// The only input, whatever single name the file uses for it.
    SingleSeries {
        column: Option<&'a str>,
    },
}

pub(crate) struct RowParser<'a> {
    text: &'a str,
    pub inputs: &'a PortList,
    pub selection: PortSelection<'a>,
    /// The port that the caller selected.
    pub selected_port: Option<PortId>,
    port_cache: HashMap<String, PortId>,
    pub separator: DecimalSeparator,
    /// The byte offset of the current row.
    offset: usize,
    pub events: Vec<Event>,
    pub errors: Vec<RowError>,
    pub warnings: Vec<String>,
    pub column_kinds: ColumnKinds,
}

impl<'a> RowParser<'a> {
    pub fn new(
        text: &'a str,
        inputs: &'a PortList,
        selection: PortSelection<'a>,
    ) -> Result<Self, BuildError> {
        let selected_port = match selection {
            PortSelection::FromRow => None,
            PortSelection::Selected(label) => Some(find_port(inputs, label).map_err(create_file_error)?),
            PortSelection::SingleSeries { .. } => inputs.ids().next(),
        };
        let (port_cache, separator, offset, events, errors, warnings) = Default::default();
        Ok(Self {
            text,
            inputs,
            selection,
            selected_port,
            port_cache,
            separator,
            offset,
            events,
            errors,
            warnings,
            column_kinds: ColumnKinds::new(),
        })
    }

    /// Calls `read` for the row at `offset`, and stores its error. It fails once there are `MAX_ERROR_COUNT` errors.
    #[inline]
    pub fn add_row(
        &mut self,
        offset: usize,
        read: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), BuildError> {
        self.offset = offset;
        if let Err(reason) = read(self) {
            // An error in the model's time base would repeat in every row.
            let is_fatal = reason.contains("`start` needs") || reason.contains("so the model needs");
            self.errors.push((offset, reason));
            if is_fatal || self.errors.len() >= MAX_ERROR_COUNT {
                return Err(create_row_errors(self.text, self.errors.clone()));
            }
        }
        Ok(())
    }

    pub fn create_error(&self, error: RowError) -> BuildError {
        create_row_errors(self.text, vec![error])
    }

    /// Returns the events and the warnings.
    pub fn finish(mut self) -> Result<(Vec<Event>, Vec<String>), BuildError> {
        self.errors.extend(self.separator.find_ambiguity(self.text));
        match self.errors.is_empty() {
            true => Ok((self.events, self.warnings)),
            false => Err(create_row_errors(self.text, self.errors)),
        }
    }

    /// Returns the port for a file that has no `port` column.
    pub fn get_default_port(&self) -> Result<PortId, String> {
        let mut ids = self.inputs.ids();
        let only = ids.next().filter(|_| ids.next().is_none());
        self.selected_port.or(only).ok_or_else(|| {
            let help = "add a `port` column, name the columns after ports, or give the file as PORT=PATH";
            format!("the file names no port, and {}; {help}", describe_inputs(self.inputs))
        })
    }

    pub fn resolve_port(&mut self, cell: &str) -> Result<PortId, String> {
        if let Some(&port) = self.port_cache.get(cell) {
            return Ok(port);
        }
        let is_single_series = matches!(self.selection, PortSelection::SingleSeries { .. });
        let port = match (is_single_series, self.port_cache.keys().next()) {
            (true, None) => PortId::new(0, 0),
            (true, Some(first)) => {
                let [first, other] = [first, cell].map(quote_cell);
                return Err(format!("the file must hold one series, but has {first} and {other}"));
            }
            // Trace files quote a name that a spreadsheet would otherwise convert.
            (false, _) => {
                find_port(self.inputs, serde_json::from_str::<String>(cell).as_deref().unwrap_or(cell))?
            }
        };
        if let Some(selected) = self.selected_port.filter(|&selected| selected != port) {
            let label = self.inputs.label(selected);
            return Err(format!("the row is for {}, but the file is for `{label}`", quote_cell(cell)));
        }
        self.port_cache.insert(cell.into(), port);
        Ok(port)
    }

    pub fn parse_cell(&mut self, port: PortId, cell: &str) -> Result<ParsedValue, String> {
        parse_cell(self.inputs, port, cell, &mut self.separator, self.offset)
    }

    pub fn parse_words(&mut self, port: PortId, words: &[&str]) -> Result<ParsedValue, String> {
        let (Some(message_type), [_, _, ..]) = (self.inputs.message_type(port), words) else {
            return self.parse_cell(port, &words.join(" "));
        };
        let message = parse_words(message_type, words).map(ParsedValue::Other);
        message.map_err(|it| describe_mismatch(&self.inputs.label(port), message_type, &words.join(" "), &it))
    }
}

pub(crate) fn find_port(inputs: &PortList, label: &str) -> Result<PortId, String> {
    inputs.find(label).ok_or_else(|| match label {
        "" => format!("the port is missing; {}", describe_inputs(inputs)),
        _ => format!("there is no input {}; {}", quote_cell(label), describe_inputs(inputs)),
    })
}

fn describe_inputs(inputs: &PortList) -> String {
    const MAX_SHOWN: usize = 12;
    let labels: Vec<_> = inputs.ids().take(MAX_SHOWN).map(|port| inputs.label(port)).collect();
    let more = if inputs.ids().nth(MAX_SHOWN).is_some() { " and more" } else { "" };
    if labels.is_empty() {
        "the model has no inputs".into()
    } else {
        format!("the model has `{}`{more}", labels.join("`, `"))
    }
}
