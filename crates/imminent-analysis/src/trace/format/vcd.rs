//! A value change dump. A component is a scope, with a signal for its phase, its state and each port.

use std::collections::HashMap;
use std::io::{self, Write};

use foldhash::fast::FixedState;
use imminent_core::dynamic::{MessageType, PortId, PortList};
use imminent_core::{Simulation, Time};
use vcd::{TimescaleUnit, VarType, Writer};

use super::Destination;
use crate::trace::row::{Direction, PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::selection::{SelectedComponent, Selection};
use crate::trace::value::{Value, is_numeric_type, push_integer};
use crate::trace::write_buffer::WriteBuffer;

pub(super) struct Vcd<'out> {
    /// The `vcd` crate writes only the declarations, since it formats each bit of a change separately.
    buffer: WriteBuffer<Destination<'out>>,
    ports: HashMap<(Option<usize>, Direction, PortId), PortSignals, FixedState>,
    /// The phase and state signals, by component index.
    states: HashMap<usize, [Identifier; 2], FixedState>,
    time: Option<Time>,
}

/// The code of a signal, as text.
type Identifier = Box<str>;
type Declarations = Writer<Vec<u8>>;

struct PortSignals {
    value: Identifier,
    kind: VarType,
    /// A waveform does not show a value that repeats, so the messages are counted too.
    counter: Identifier,
    count: u64,
}

impl<'out> Vcd<'out> {
    pub fn new(out: Destination<'out>, selection: &Selection, simulation: &Simulation) -> io::Result<Self> {
        let (buffer, writer) = (WriteBuffer::new(out, ""), &mut Writer::new(Vec::new()));
        let mut vcd = Vcd { buffer, ports: HashMap::default(), states: HashMap::default(), time: None };
        writer.timescale(1, TimescaleUnit::NS)?;
        writer.add_module("model")?;
        if let Some(top) = selection.top() {
            vcd.declare_ports(writer, top, None, Direction::Output, &simulation.interface().outputs)?;
        }
        vcd.declare_components(writer, selection, simulation)?;
        writer.upscope()?;
        writer.enddefinitions()?;
        vcd.buffer.rows = std::mem::take(writer.writer());
        Ok(vcd)
    }

    /// Component indices are in depth-first order, so each scope is opened once.
    fn declare_components(
        &mut self,
        writer: &mut Declarations,
        selection: &Selection,
        simulation: &Simulation,
    ) -> io::Result<()> {
        let mut open_scopes: Vec<&str> = Vec::new();
        for component in simulation.components() {
            let (index, interface) = (component.index(), component.interface());
            let Some(selected) = selection.component(index) else { continue };
            let depth = open_scopes.iter().zip(selected.path.split('.')).take_while(|(a, b)| *a == b).count();
            open_scopes.drain(depth..).try_for_each(|_| writer.upscope())?;
            for name in selected.path.split('.').skip(depth) {
                writer.add_module(&escape_identifier(name))?;
                open_scopes.push(name);
            }
            if selected.includes_state() {
                let mut declare = |name| declare_signal(writer, VarType::String, name);
                self.states.insert(index, [declare("@phase")?, declare("@state")?]);
            }
            self.declare_ports(writer, selected, Some(index), Direction::Input, &interface.inputs)?;
            self.declare_ports(writer, selected, Some(index), Direction::Output, &interface.outputs)?;
        }
        open_scopes.iter().try_for_each(|_| writer.upscope())
    }

    fn declare_ports(
        &mut self,
        writer: &mut Declarations,
        selected: &SelectedComponent,
        index: Option<usize>,
        direction: Direction,
        port_list: &PortList,
    ) -> io::Result<()> {
        for port in port_list.ids().filter(|&port| selected.includes_port(direction, port)) {
            let (name, kind) =
                (escape_identifier(&port_list.label(port)), get_signal_type(port_list.message_type(port)));
            let value = declare_signal(writer, kind, &name)?;
            let counter = declare_signal(writer, VarType::Integer, &format!("{name}@count"))?;
            self.ports.insert((index, direction, port), PortSignals { value, kind, counter, count: 0 });
        }
        Ok(())
    }

    fn write_timestamp(&mut self, time: Time) {
        if self.time.replace(time) != Some(time) {
            self.buffer.rows.push(b'#');
            push_integer(&mut self.buffer.rows, time.ticks());
            self.buffer.rows.push(b'\n');
        }
    }
}

impl RowWriter for Vcd<'_> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        self.write_timestamp(header.time);
        let signals = self.ports.get_mut(&(header.index, event.direction, event.port));
        let (signals, row) = (signals.expect("every selected port is declared"), &mut self.buffer.rows);
        match (signals.kind, event.value.as_f64()) {
            (VarType::Real, Some(number)) => write!(row, "r{number} ")?,
            (VarType::Wire, _) => row.push(b'0' + u8::from(matches!(event.value, Value::Json(b"true")))),
            _ => push_string_value(row, |row| event.value.push_compact(row)),
        }
        row.extend_from_slice(signals.value.as_bytes());
        signals.count += 1;
        let count = signals.count;
        row.extend_from_slice(b"\nb");
        row.extend((0..count.ilog2() + 1).rev().map(|bit| b'0' + (count >> bit & 1) as u8));
        row.push(b' ');
        row.extend_from_slice(signals.counter.as_bytes());
        self.buffer.end_row()
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        self.write_timestamp(header.time);
        let texts = [event.component.phase(), event.component.describe()];
        self.states[&event.component.index()].iter().zip(&texts).try_for_each(|(identifier, text)| {
            push_string_value(&mut self.buffer.rows, |row| row.extend_from_slice(text.as_bytes()));
            self.buffer.rows.extend_from_slice(identifier.as_bytes());
            self.buffer.end_row()
        })
    }

    fn close(&mut self) -> io::Result<()> {
        self.buffer.flush()
    }
}

fn declare_signal(writer: &mut Declarations, kind: VarType, name: &str) -> io::Result<Identifier> {
    let width = if matches!(kind, VarType::Real | VarType::Integer) { 64 } else { 1 };
    Ok(writer.add_var(kind, width, name, None)?.to_string().into())
}

/// Appends the start of a change to the text that `push_text` appends.
#[inline]
fn push_string_value(row: &mut Vec<u8>, push_text: impl FnOnce(&mut Vec<u8>)) {
    row.push(b's');
    let start = row.len();
    push_text(row);
    escape_text(row, start);
    row.push(b' ');
}

fn get_signal_type(message_type: Option<&MessageType>) -> VarType {
    match message_type {
        Some(known) if known == MessageType::of::<bool>() => VarType::Wire,
        Some(known) if is_numeric_type(known) => VarType::Real,
        _ => VarType::String,
    }
}

/// Brackets would select bits, and `$` starts a keyword.
fn escape_identifier(name: &str) -> String {
    let mut bytes = name.replace('[', "(").replace(']', ")").into_bytes();
    escape_text(&mut bytes, 0);
    String::from_utf8_lossy(&bytes).into()
}

/// Replaces white space and reserved characters in `row[start..]` with the octal escapes that GTKWave reads.
fn escape_text(row: &mut Vec<u8>, start: usize) {
    /// The text of each byte, padded to four bytes, and its length.
    const ESCAPES: [([u8; 4], u8); 256] = {
        let (mut table, mut index) = ([([0; 4], 0); 256], 0);
        while index < 256 {
            let byte = index as u8;
            table[index] = match byte {
                b'\\' | b'$' | ..=b' ' | 0x7f.. => {
                    ([b'\\', b'0' + byte / 64, b'0' + byte / 8 % 8, b'0' + byte % 8], 4)
                }
                _ => ([byte; 4], 1),
            };
            index += 1;
        }
        table
    };
    let (end, mut length) = (row.len(), 0);
    row.resize(end + 4 * (end - start), 0);
    let (text, escaped) = row[start..].split_at_mut(end - start);
    for &byte in &*text {
        let (escape, escape_length) = ESCAPES[usize::from(byte)];
        escaped[length..length + 4].copy_from_slice(&escape);
        length += usize::from(escape_length);
    }
    row.copy_within(end..end + length, start);
    row.truncate(start + length);
}
