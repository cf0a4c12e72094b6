//! A write buffer that lets readers infer the type of each column from the first rows.

use std::io;

use super::Destination;
use super::columns::Columns;
use crate::trace::INFERENCE_ROW_COUNT;
use crate::trace::write_buffer::WriteBuffer;

/// Retains the first rows. If they leave a column empty, it inserts a schema row before them.
pub(super) struct Table<'out> {
    pub buffer: WriteBuffer<Destination<'out>>,
    /// The columns that later rows can fill, and that no row so far has filled.
    untyped_columns: Columns,
    held_row_count: usize,
    header_length: usize,
    schema_row: String,
}

impl<'out> Table<'out> {
    /// `schema_row` is one line with a value of the right type in each of `columns`.
    pub fn new(out: Destination<'out>, header: &str, columns: Columns, schema_row: String) -> Self {
        let (buffer, header_length) = (WriteBuffer::new(out, header), header.len());
        Table { buffer, untyped_columns: columns, held_row_count: 0, header_length, schema_row }
    }

    /// Ends a row. `get_columns` returns the columns that the row fills, and is called only for the first rows.
    #[inline]
    pub fn end_row(&mut self, get_columns: impl FnOnce() -> Columns) -> io::Result<()> {
        if self.untyped_columns == Columns::NONE {
            return self.buffer.end_row();
        }
        self.hold_row(get_columns());
        Ok(())
    }

    #[cold]
    fn hold_row(&mut self, filled_columns: Columns) {
        self.buffer.rows.push(b'\n');
        self.untyped_columns.remove(filled_columns);
        self.held_row_count += 1;
        if self.held_row_count == INFERENCE_ROW_COUNT && self.untyped_columns != Columns::NONE {
            self.buffer.rows.splice(self.header_length..self.header_length, self.schema_row.bytes());
            self.untyped_columns = Columns::NONE;
        }
    }
}
