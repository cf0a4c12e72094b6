//! Cadmium's log. Nothing is quoted, because its readers split on the first four separators.

use std::io;

use imminent_core::Time;

use super::Destination;
use crate::trace::row::{Direction, PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::spreadsheet::is_formula;
use crate::trace::text_cache::TextCache;
use crate::trace::value::{contains_byte, push_escaped_line, push_integer, push_time};
use crate::trace::write_buffer::WriteBuffer;

pub(super) struct Cadmium<'out> {
    buffer: WriteBuffer<Destination<'out>>,
    time: TextCache<Time>,
}

impl<'out> Cadmium<'out> {
    pub fn new(out: Destination<'out>) -> Self {
        let buffer = WriteBuffer::new(out, "sep=;\ntime;model_id;model_name;port_name;data\n");
        Cadmium { buffer, time: TextCache::new() }
    }

    /// Cadmium identifies a model by its unqualified name and a numeric ID.
    fn begin_row(&mut self, header: RowHeader<'_>, index: usize, port: &str) -> &mut Vec<u8> {
        let row = &mut self.buffer.rows;
        self.time.push(row, header.time, |text| push_time(text, header.time));
        row.push(b';');
        push_integer(row, index as u64 + 1);
        for name in [header.path.rsplit('.').next().unwrap_or_default(), port] {
            row.push(b';');
            let start = row.len();
            push_escaped_line(row, name);
            row[start..].iter_mut().filter(|byte| **byte == b';').for_each(|byte| *byte = b',');
            escape_formulas(row, start);
        }
        row.push(b';');
        row
    }
}

impl RowWriter for Cadmium<'_> {
    fn includes_direction(&self, direction: Direction) -> bool {
        direction == Direction::Output
    }

    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let Some(index) = header.index else { return Ok(()) };
        let row = self.begin_row(header, index, event.label);
        // `Debug` corresponds to the `operator<<` that Cadmium calls.
        match event.value.as_f64() {
            // A cell's state is `<3>` even if it is one number.
            Some(_) if event.label != "outputNeighborhood" => event.value.push_compact(row),
            _ => push_data(row, &format!("{:?}", event.message)),
        }
        self.buffer.end_row()
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        push_data(self.begin_row(header, event.component.index(), ""), &event.component.describe());
        self.buffer.end_row()
    }

    fn close(&mut self) -> io::Result<()> {
        self.buffer.flush()
    }
}

fn push_data(row: &mut Vec<u8>, text: &str) {
    let start = row.len();
    push_escaped_line(row, text);
    escape_formulas(row, start);
}

/// Inserts `'` wherever a spreadsheet would find a formula in the field that starts at `row[start]`.
///
/// Nothing is quoted, so a spreadsheet starts a cell after each `;` in the field, and strips the quotes around it.
/// One that ignores `sep=;` also starts a cell after each comma, where only `=` is escaped, so that `<1,-2>` stays.
#[inline]
fn escape_formulas(row: &mut Vec<u8>, start: usize) {
    if contains_byte(&row[start..], |byte| (byte == b'=') | (byte == b'+') | (byte == b'-') | (byte == b'@'))
    {
        let field = row.split_off(start);
        field.split_inclusive(|&byte| byte == b';').for_each(|cell| push_escaped_cell(row, cell));
    }
}

fn push_escaped_cell(row: &mut Vec<u8>, cell: &[u8]) {
    for (index, piece) in cell.split_inclusive(|&byte| byte == b',').enumerate() {
        let first_byte = piece.iter().copied().find(|byte| !matches!(byte, b' ' | b'"'));
        if first_byte == Some(b'=') || (index == 0 && is_formula(first_byte, cell.trim_suffix(b";"))) {
            row.push(b'\'');
        }
        row.extend_from_slice(piece);
    }
}
