//! One JSON object on each line. Each key has one type.

use std::io;

use imminent_core::Time;

use super::Destination;
use super::columns::Columns;
use super::table::Table;
use crate::trace::row::{PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::text_cache::TextCache;
use crate::trace::value::{Value, push_integer, push_json_string, push_time_as_float, push_with_prefixes};

pub(super) struct JsonLines<'out> {
    table: Table<'out>,
    /// Any numeric port can carry an infinity, which needs the key `message`. So the first message has that key.
    has_written_message: bool,
    step: TextCache<(Time, u64)>,
    message: TextCache<u64>,
}

impl<'out> JsonLines<'out> {
    pub fn new(out: Destination<'out>, columns: Columns, start_time: Time) -> Self {
        let time = start_time.as_f64();
        let mut schema_row = format!(r#"{{"time":{time:?},"step":0,"component":"","event":"schema""#);
        for (group, keys) in [
            (Columns::VALUE | Columns::MESSAGE, r#","port":"","value":0.0,"message":"""#),
            (Columns::STATE, r#","state":"","phase":"","next":0.0"#),
        ] {
            schema_row.extend(columns.intersects(group).then_some(keys));
        }
        JsonLines {
            table: Table::new(out, "", columns, schema_row + "}\n"),
            has_written_message: false,
            step: TextCache::new(),
            message: TextCache::new(),
        }
    }

    fn begin_row(&mut self, header: RowHeader<'_>, event: &str) -> &mut Vec<u8> {
        let row = &mut self.table.buffer.rows;
        self.step.push(row, (header.time, header.step), |text| {
            text.extend_from_slice(br#"{"time":"#);
            push_time_as_float(text, header.time);
            text.extend_from_slice(br#","step":"#);
            push_integer(text, header.step);
            text.extend_from_slice(br#","component":"#);
        });
        push_json_string(row, header.path);
        row.extend_from_slice(br#","event":""#);
        row.extend_from_slice(event.as_bytes());
        row.push(b'"');
        row
    }
}

impl RowWriter for JsonLines<'_> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let is_first_message = !std::mem::replace(&mut self.has_written_message, true);
        self.begin_row(header, event.direction.name());
        let row = &mut self.table.buffer.rows;
        row.extend_from_slice(br#","port":"#);
        push_json_string(row, event.label);
        match event.value {
            Value::Float(number) if !number.is_finite() => {
                row.extend_from_slice(br#","message":"#);
                push_json_string(row, &number.to_string());
            }
            Value::Json(json) if !event.value.is_number() => {
                row.extend_from_slice(br#","message":"#);
                self.message.push(row, event.serial, |text| push_json_as_string(text, json));
            }
            number => {
                row.extend_from_slice(br#","value":"#);
                number.push_as_float(row);
                if is_first_message {
                    row.extend_from_slice(br#","message":"""#);
                }
            }
        }
        row.push(b'}');
        self.table.end_row(|| Columns::from_message(event.value))
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        let row = self.begin_row(header, event.name);
        row.extend_from_slice(br#","state":"#);
        push_json_string(row, &event.component.describe());
        row.extend_from_slice(br#","phase":"#);
        push_json_string(row, &event.component.phase());
        row.extend_from_slice(br#","next":"#);
        match event.component.next_time() {
            next if next.is_finite() => push_time_as_float(row, next),
            _ => row.extend_from_slice(b"null"),
        }
        row.push(b'}');
        self.table.end_row(|| Columns::from_state(event))
    }

    fn close(&mut self) -> io::Result<()> {
        self.table.buffer.flush()
    }
}

/// Appends compact JSON as a JSON string. It has no control characters, so only `"` and `\` need an escape.
fn push_json_as_string(out: &mut Vec<u8>, json: &[u8]) {
    out.push(b'"');
    push_with_prefixes(out, json, b'\\', |byte| matches!(byte, b'"' | b'\\'));
    out.push(b'"');
}
