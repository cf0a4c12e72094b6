//! Determines from a header which columns hold the ports and the messages.

use imminent_core::dynamic::{MessageType, PortId, PortList};

use super::column::{Column, is_missing, is_number, normalize_name};
use super::error::{RowError, quote_cell};
use super::header::Header;
use super::rows::{PortSelection, RowParser};
use crate::values::Job;

/// The number of rows in which a column must be numeric to be selected as the value.
const SAMPLE_ROW_COUNT: usize = 100;

pub(crate) enum Layout {
    /// Each row is one message.
    MessagePerRow { port: PortSource, value: Option<usize> },
    /// Each of these columns is named after a port, and each of its non-empty cells is one message.
    ColumnPerPort(Vec<(usize, PortId)>),
}

#[derive(Clone, Copy)]
pub(crate) enum PortSource {
    Fixed(PortId),
    Column(usize),
}

impl Layout {
    /// Adds a warning to `rows` for each column that it ignores unexpectedly.
    pub fn infer(header: &Header<'_>, rows: &mut RowParser<'_>) -> Result<Layout, RowError> {
        let (port_column, mut value) = (header.find_column("port"), header.find_column("value"));
        if let PortSelection::SingleSeries { column: Some(label) } = rows.selection {
            let mut columns = header.iter_other_columns();
            let index = columns.find(|(_, it)| it.label == label || it.name == normalize_name(label));
            let labels = list_labels(header, header.iter_other_columns().map(|(index, _)| index));
            let error = || {
                (header.offset, format!("there is no column {}; the file has {labels}", quote_cell(label)))
            };
            let index = index.ok_or_else(error)?.0;
            return Ok(match port_column {
                Some(port) => Layout::MessagePerRow { port: PortSource::Column(port), value: Some(index) },
                None => Layout::ColumnPerPort(vec![(index, PortId::new(0, 0))]),
            });
        }
        let has_value_port = rows.inputs.find("value").is_some() && rows.inputs.ids().nth(1).is_some();
        if port_column.is_none()
            && (value.is_none() || has_value_port)
            && let Some(layout) = match_ports(header, rows)?
        {
            return Ok(layout);
        }
        let sample = Vec::from_iter(header.records.clone().take(SAMPLE_ROW_COUNT));
        let port = match (port_column, rows.get_default_port()) {
            (Some(index), _) => PortSource::Column(index),
            (None, Ok(port)) => PortSource::Fixed(port),
            (None, Err(reason)) => {
                let names_port =
                    |index: &usize| sample.iter().any(|row| rows.inputs.find(row.get_cell(*index)).is_some());
                let mut indices =
                    header.iter_other_columns().map(|(index, _)| index).filter(|&it| Some(it) != value);
                PortSource::Column(indices.find(names_port).ok_or((header.offset, reason))?)
            }
        };
        let others = Layout::MessagePerRow { port, value: None }.list_other_columns(header);
        let is_numeric = |index: &&usize| {
            let mut cells = sample.iter().map(|row| row.get_cell(**index)).filter(|cell| !is_missing(cell));
            header.columns[**index].name != "id" && cells.next().is_some_and(is_number)
        };
        value = value.or(match (&others[..], &Vec::from_iter(others.iter().filter(is_numeric))[..]) {
            (&[only], _) | (_, &[&only]) => Some(only),
            _ => None,
        });
        let needs_value = match port {
            PortSource::Fixed(port) => !carries_jobs(rows.inputs, port),
            PortSource::Column(_) => !rows.inputs.ids().any(|port| carries_jobs(rows.inputs, port)),
        };
        if value.is_none() && needs_value && !others.is_empty() {
            let help = match rows.selection {
                PortSelection::SingleSeries { .. } => "call it `value`, or select it with `column`",
                _ => "call it `value`, or name each column after an input port",
            };
            let labels = list_labels(header, others.into_iter());
            return Err((header.offset, format!("any of {labels} may be the column of values; {help}")));
        }
        Ok(Layout::MessagePerRow { port, value })
    }

    /// Returns the named columns that hold no time, port or message.
    pub fn list_other_columns(&self, header: &Header<'_>) -> Vec<usize> {
        let is_used = |index: usize| match self {
            Layout::MessagePerRow { port, value } => {
                *value == Some(index) || matches!(port, PortSource::Column(other) if *other == index)
            }
            Layout::ColumnPerPort(columns) => columns.iter().any(|(other, _)| *other == index),
        };
        header.iter_other_columns().map(|(index, _)| index).filter(|&index| !is_used(index)).collect()
    }
}

/// Returns the layout of a table that has columns named after ports.
fn match_ports(header: &Header<'_>, rows: &mut RowParser<'_>) -> Result<Option<Layout>, RowError> {
    if matches!(rows.selection, PortSelection::SingleSeries { .. }) {
        return Ok(None);
    }
    let mut columns: Vec<(usize, PortId)> = Vec::new();
    for (index, column) in header.iter_other_columns() {
        let is_selected = |port: &PortId| rows.selected_port.is_none_or(|selected| selected == *port);
        let Some(port) = find_named_port(rows.inputs, column).filter(is_selected) else { continue };
        if columns.iter().any(|(_, other)| *other == port) {
            return Err((
                header.offset,
                format!("the header has two columns for `{}`", rows.inputs.label(port)),
            ));
        }
        columns.push((index, port));
    }
    // For the only port of a table of jobs, a column with its name is an attribute.
    if columns.is_empty() || rows.get_default_port().is_ok_and(|port| carries_jobs(rows.inputs, port)) {
        return Ok(None);
    }
    let layout = Layout::ColumnPerPort(columns);
    let first_row = header.records.clone().next().unwrap_or_default();
    let is_data =
        |index: &usize| first_row.get_cell(*index).is_empty() || is_number(first_row.get_cell(*index));
    let ignored = Vec::from_iter(layout.list_other_columns(header).into_iter().filter(is_data));
    if !ignored.is_empty() && rows.selected_port.is_none() {
        let labels = list_labels(header, ignored.into_iter());
        rows.warnings.push(format!("no input port is named like {labels}, so those values are ignored"));
    }
    Ok(Some(layout))
}

/// Returns the port whose label is that of `column`, or differs from its name only in letter case and punctuation.
pub(crate) fn find_named_port(inputs: &PortList, column: &Column) -> Option<PortId> {
    let without_unit = column.label.rsplit_once(['(', '[']).filter(|_| !column.unit.is_empty());
    let exact = inputs.find(&column.label).or_else(|| inputs.find(without_unit?.0.trim_end()));
    exact.or_else(|| {
        let port = inputs.ports().iter().find(|port| normalize_name(&port.name) == column.name)?;
        inputs.find(&port.name)
    })
}

pub(crate) fn carries_jobs(inputs: &PortList, port: PortId) -> bool {
    inputs.message_type(port).is_some_and(|message_type| message_type == MessageType::of::<Job>())
}

fn list_labels(header: &Header<'_>, indices: impl Iterator<Item = usize>) -> String {
    const MAX_SHOWN: usize = 12;
    let mut labels = Vec::from_iter(indices.map(|index| quote_cell(&header.columns[index].label)));
    if labels.len() > MAX_SHOWN {
        labels.truncate(MAX_SHOWN);
        labels.push("…".into());
    }
    labels.join(", ")
}
