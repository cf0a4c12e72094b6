//! The optional columns of CSV and JSON Lines traces, and which of them a selection can fill.

use std::ops::BitOr;

use imminent_core::Simulation;
use imminent_core::dynamic::{MessageType, PortList};

use crate::trace::row::{Direction, StateEvent};
use crate::trace::selection::{SelectedComponent, Selection};
use crate::trace::value::{Value, is_numeric_type};

/// A set of the columns that only some rows fill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Columns(u8);

impl Columns {
    pub const NONE: Columns = Columns(0);
    /// A message that is a number.
    pub const VALUE: Columns = Columns(1);
    /// Any other message.
    pub const MESSAGE: Columns = Columns(2);
    /// `state` and `phase`.
    pub const STATE: Columns = Columns(4);
    pub const NEXT: Columns = Columns(8);

    /// Returns the columns that the rows of `selection` can fill.
    pub fn from_selection(selection: &Selection, simulation: &Simulation) -> Columns {
        if selection.is_dynamic() {
            return Columns::VALUE | Columns::MESSAGE | Columns::STATE | Columns::NEXT;
        }
        let (mut columns, mut port_types) = (Columns::NONE, Vec::new());
        let mut add_port_types = |selected: &SelectedComponent, direction, port_list: &PortList| {
            for port in port_list.ids().filter(|&port| selected.includes_port(direction, port)) {
                if !port_types.contains(&port_list.message_type(port)) {
                    port_types.push(port_list.message_type(port));
                }
            }
        };
        if let Some(top) = selection.top() {
            add_port_types(top, Direction::Output, &simulation.interface().outputs);
        }
        for component in simulation.components() {
            let Some(selected) = selection.component(component.index()) else { continue };
            add_port_types(selected, Direction::Input, &component.interface().inputs);
            add_port_types(selected, Direction::Output, &component.interface().outputs);
            if selected.includes_state() {
                columns = Columns::STATE | Columns::NEXT;
            }
        }
        port_types.into_iter().map(Columns::from_port_type).fold(columns, BitOr::bitor)
    }

    /// A type such as `Option<f64>` is serialized as a number in some messages. It then also parses from one.
    fn from_port_type(port_type: Option<&MessageType>) -> Columns {
        match port_type {
            Some(known) if is_numeric_type(known) => Columns::VALUE,
            Some(known) if known.deserialize(serde_json::Value::from(1)).is_err() => Columns::MESSAGE,
            _ => Columns::VALUE | Columns::MESSAGE,
        }
    }

    /// Returns the column whose type a reader can infer from this message.
    ///
    /// DuckDB infers a date from `inf` and a Boolean from `true`, and detects CSV quoting only if it samples a quote.
    #[inline]
    pub fn from_message(value: Value<'_>) -> Columns {
        match value {
            Value::Float(number) if !number.is_finite() => Columns::NONE,
            _ if value.is_number() => Columns::VALUE,
            Value::Json(json) if json.contains(&b'"') => Columns::MESSAGE,
            _ => Columns::NONE,
        }
    }

    /// Returns the columns whose types a reader can infer from the row of this state.
    #[inline]
    pub fn from_state(event: StateEvent<'_>) -> Columns {
        if event.component.next_time().is_finite() { Columns::STATE | Columns::NEXT } else { Columns::STATE }
    }

    #[inline]
    pub fn intersects(self, other: Columns) -> bool {
        self.0 & other.0 != 0
    }

    pub fn remove(&mut self, other: Columns) {
        self.0 &= !other.0;
    }
}

impl BitOr for Columns {
    type Output = Columns;

    #[inline]
    fn bitor(self, other: Columns) -> Columns {
        Columns(self.0 | other.0)
    }
}
