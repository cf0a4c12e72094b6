//! Encodes visits as CSV.

use std::io;

use super::VisitTable;
use super::column::{Column, VisitCell};
use super::writer::{BatchEncoder, Destination};
use crate::trace::spreadsheet::is_formula;
use crate::trace::value::push_integer;
use crate::trace::write_buffer::WriteBuffer;

pub(super) struct CsvEncoder<'out>(WriteBuffer<Destination<'out>>);

impl<'out> CsvEncoder<'out> {
    pub fn new(out: Destination<'out>, columns: &[Column]) -> Self {
        let mut buffer = WriteBuffer::new(out, "");
        push_cells(&mut buffer.rows, columns.iter().map(|column| VisitCell::Text(&column.name)));
        buffer.rows.push(b'\n');
        CsvEncoder(buffer)
    }
}

impl BatchEncoder for CsvEncoder<'_> {
    fn write_batch(&mut self, table: &VisitTable, columns: &[Column]) -> io::Result<()> {
        (0..table.count_rows()).try_for_each(|row| {
            push_cells(&mut self.0.rows, columns.iter().map(|column| table.get_cell(column.source, row)));
            self.0.end_row()
        })
    }

    fn close(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[inline]
fn push_cells<'a>(out: &mut Vec<u8>, cells: impl Iterator<Item = VisitCell<'a>>) {
    for cell in cells {
        match cell {
            VisitCell::Null => {}
            VisitCell::Integer(integer) => push_integer(out, integer),
            VisitCell::Number(number) => out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes()),
            VisitCell::Text(text) => push_text(out, text),
        }
        out.push(b',');
    }
    out.pop();
}

/// Quotes `text` if it needs it, and prefixes it with `'` if a spreadsheet would evaluate it.
fn push_text(out: &mut Vec<u8>, text: &str) {
    let is_quoted = text.is_empty() || text.bytes().any(|byte| matches!(byte, b'"' | b',' | b'\n' | b'\r'));
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula(text.bytes().next(), text.as_bytes()).then_some(b'\''));
    if is_quoted {
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}
