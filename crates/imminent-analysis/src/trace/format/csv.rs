//! A table for spreadsheets and data frames. Each column has one type.

use std::io;

use imminent_core::Time;

use super::Destination;
use super::columns::Columns;
use super::table::Table;
use crate::trace::row::{PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::spreadsheet;
use crate::trace::text_cache::TextCache;
use crate::trace::value::{push_integer, push_time_as_float};

/// The last columns. Each is present only if the selection can fill it.
const TEXT_COLUMNS: [(Columns, &str); 2] = [(Columns::MESSAGE, "message"), (Columns::STATE, "state")];

pub(super) struct Csv<'out> {
    table: Table<'out>,
    columns: Columns,
    step: TextCache<(Time, u64)>,
    message: TextCache<u64>,
}

impl<'out> Csv<'out> {
    pub fn new(out: Destination<'out>, columns: Columns, start_time: Time) -> Self {
        let mut header = String::from("time,step,component,event,port,value,phase,next");
        let mut schema_row = format!("{:?},0,,schema,,0.0,,0.0", start_time.as_f64());
        for (_, name) in TEXT_COLUMNS.iter().filter(|(column, _)| columns.intersects(*column)) {
            header.extend([",", name]);
            // The empty JSON string, quoted as a CSV cell.
            schema_row.push_str(r#","""""""#);
        }
        let table = Table::new(out, &(header + "\n"), columns, schema_row + "\n");
        Csv { table, columns, step: TextCache::new(), message: TextCache::new() }
    }

    #[inline]
    fn begin_row(&mut self, header: RowHeader<'_>, event: &str) -> &mut Vec<u8> {
        let row = &mut self.table.buffer.rows;
        self.step.push(row, (header.time, header.step), |text| {
            push_time_as_float(text, header.time);
            text.push(b',');
            push_integer(text, header.step);
            text.push(b',');
        });
        spreadsheet::push_name(row, header.path);
        row.push(b',');
        row.extend_from_slice(event.as_bytes());
        row.push(b',');
        row
    }
}

impl RowWriter for Csv<'_> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let (columns, value) = (self.columns, event.value);
        self.begin_row(header, event.direction.name());
        let row = &mut self.table.buffer.rows;
        spreadsheet::push_name(row, event.label);
        row.push(b',');
        if value.is_number() {
            value.push_as_float(row);
        }
        row.extend_from_slice(b",,");
        if columns.intersects(Columns::MESSAGE) {
            row.push(b',');
            if !value.is_number() {
                self.message.push(row, event.serial, |text| spreadsheet::push_value(text, value));
            }
        }
        if columns.intersects(Columns::STATE) {
            row.push(b',');
        }
        self.table.end_row(|| Columns::from_message(value))
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        let has_message_column = self.columns.intersects(Columns::MESSAGE);
        let row = self.begin_row(header, event.name);
        row.extend_from_slice(b",,");
        spreadsheet::push_name(row, &event.component.phase());
        row.push(b',');
        push_time_as_float(row, event.component.next_time());
        row.push(b',');
        if has_message_column {
            row.push(b',');
        }
        spreadsheet::push_text(row, &event.component.describe());
        self.table.end_row(|| Columns::from_state(event))
    }

    fn close(&mut self) -> io::Result<()> {
        self.table.buffer.flush()
    }
}
