//! The rows that a trace passes to its format.

use std::io;

use imminent_core::Time;
use imminent_core::dynamic::{AnyMessage, PortId};
use imminent_core::observe::Component;

use crate::trace::value::Value;

/// The time and component of a row.
#[derive(Clone, Copy)]
pub(crate) struct RowHeader<'a> {
    pub time: Time,
    pub step: u64,
    /// The component index, or `None` for the top model, whose path is empty.
    pub index: Option<usize>,
    pub path: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    Input,
    Output,
}

/// A message at a port.
pub(crate) struct PortEvent<'a> {
    pub direction: Direction,
    pub port: PortId,
    pub label: &'a str,
    pub message: &'a dyn AnyMessage,
    pub value: Value<'a>,
    /// Two values that are JSON and have the same serial number are equal.
    pub serial: u64,
}

/// A component in a new state.
#[derive(Clone, Copy)]
pub(crate) struct StateEvent<'a> {
    /// The value of the column `event`.
    pub name: &'static str,
    pub component: Component<'a>,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Direction::Input => "input",
            Direction::Output => "output",
        }
    }
}

/// Writes rows in one format.
pub(crate) trait RowWriter: Send {
    /// Returns whether the format has rows for messages in `direction`.
    fn includes_direction(&self, _direction: Direction) -> bool {
        true
    }
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()>;
    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()>;
    /// Completes the file. It is called at most once.
    fn close(&mut self) -> io::Result<()>;
}
