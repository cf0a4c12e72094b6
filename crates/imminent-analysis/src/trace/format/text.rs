//! The human-readable format. Each line is self-contained, so that it can be filtered with `grep`.

use std::io;

use imminent_core::Time;

use super::Destination;
use crate::trace::row::{Direction, PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::text_cache::TextCache;
use crate::trace::value::{push_escaped_line, push_integer, push_time};
use crate::trace::write_buffer::WriteBuffer;

pub(super) struct Text<'out> {
    buffer: WriteBuffer<Destination<'out>>,
    step: TextCache<(Time, u64)>,
}

impl<'out> Text<'out> {
    pub fn new(out: Destination<'out>) -> Self {
        Text { buffer: WriteBuffer::new(out, ""), step: TextCache::new() }
    }

    fn begin_row(&mut self, header: RowHeader<'_>) -> &mut Vec<u8> {
        const HEADER_WIDTH: usize = 16;
        let row = &mut self.buffer.rows;
        self.step.push(row, (header.time, header.step), |text| {
            push_time(text, header.time);
            text.extend_from_slice(b" #");
            push_integer(text, header.step);
            text.resize(HEADER_WIDTH.max(text.len() + 1), b' ');
        });
        push_escaped_line(row, header.path);
        row
    }
}

impl RowWriter for Text<'_> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let row = self.begin_row(header);
        row.extend(header.index.map(|_| b'.'));
        push_escaped_line(row, event.label);
        row.extend_from_slice(match event.direction {
            Direction::Input => b" <- ",
            Direction::Output => b" -> ",
        });
        event.value.push_compact(row);
        self.buffer.end_row()
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        let row = self.begin_row(header);
        row.push(b' ');
        row.extend_from_slice(event.name.as_bytes());
        row.extend_from_slice(b": ");
        push_escaped_line(row, &event.component.phase());
        if event.component.next_time().is_finite() {
            row.extend_from_slice(b" until ");
            push_time(row, event.component.next_time());
        }
        row.extend_from_slice(b", ");
        push_escaped_line(row, &event.component.describe());
        self.buffer.end_row()
    }

    fn close(&mut self) -> io::Result<()> {
        self.buffer.flush()
    }
}
