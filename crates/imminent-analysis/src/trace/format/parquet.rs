//! A compressed table, written one row group at a time.

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::data_type::{DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::Destination;
use super::parquet_text::TextColumn;
use crate::trace::row::{PortEvent, RowHeader, RowWriter, StateEvent};

const SCHEMA: &str = "message trace {
    required double time;
    required int64 ticks (INTEGER(64, false));
    required int64 step;
    required binary component (STRING);
    required binary event (STRING);
    optional binary port (STRING);
    optional double number;
    optional binary value (STRING);
    optional binary phase (STRING);
    optional double next;
}";

/// A row group ends at this many rows or bytes of text, which bounds the memory.
const MAX_GROUP_ROWS: usize = 1 << 17;
const MAX_GROUP_BYTES: usize = 1 << 24;

pub(super) struct Parquet<'out> {
    writer: SerializedFileWriter<Destination<'out>>,
    columns: ColumnBuffers,
}

struct ColumnBuffers {
    time: Vec<f64>,
    ticks: Vec<i64>,
    step: Vec<i64>,
    component: TextColumn,
    event: TextColumn,
    port: TextColumn,
    number: NullableColumn,
    value: TextColumn,
    phase: TextColumn,
    next: NullableColumn,
}

/// A nullable column in Parquet's representation: the non-null values, and a definition level (0 or 1) for each row.
#[derive(Default)]
struct NullableColumn {
    values: Vec<f64>,
    levels: Vec<i16>,
}

impl<'out> Parquet<'out> {
    pub fn new(out: Destination<'out>) -> io::Result<Self> {
        let schema = Arc::new(parse_message_type(SCHEMA).map_err(convert_error)?);
        let writer =
            SerializedFileWriter::new(out, schema, Arc::new(create_properties())).map_err(convert_error)?;
        // Only names repeat, so only they have a dictionary.
        let [component, event, port, value, phase] =
            ["component", "event", "port", "value", "phase"].map(|name| {
                let descriptor = writer.schema_descr().columns().iter().find(|column| column.name() == name);
                TextColumn::new(descriptor.expect("the schema has each column").clone(), name != "value")
            });
        let (time, ticks, step, number, next) = Default::default();
        let columns = ColumnBuffers { time, ticks, step, component, event, port, number, value, phase, next };
        Ok(Parquet { writer, columns })
    }

    #[inline]
    fn end_row(&mut self, header: RowHeader<'_>, event: &str) -> io::Result<()> {
        let columns = &mut self.columns;
        columns.time.push(header.time.as_f64());
        columns.ticks.push(header.time.ticks().cast_signed());
        columns.step.push(header.step.cast_signed());
        columns.component.push(header.path.as_bytes());
        columns.event.push(event.as_bytes());
        let texts = [&columns.component, &columns.value, &columns.phase];
        let byte_count: usize = texts.iter().map(|column| column.count_bytes()).sum();
        if columns.time.len() < MAX_GROUP_ROWS && byte_count < MAX_GROUP_BYTES {
            return Ok(());
        }
        self.write_group().map_err(convert_error)
    }

    fn write_group(&mut self) -> Result<()> {
        let columns = &mut self.columns;
        let mut group = self.writer.next_row_group()?;
        write_column::<DoubleType>(&mut group, &mut columns.time, None)?;
        write_column::<Int64Type>(&mut group, &mut columns.ticks, None)?;
        write_column::<Int64Type>(&mut group, &mut columns.step, None)?;
        columns.component.write(&mut group)?;
        columns.event.write(&mut group)?;
        columns.port.write(&mut group)?;
        write_column::<DoubleType>(&mut group, &mut columns.number.values, Some(&mut columns.number.levels))?;
        columns.value.write(&mut group)?;
        columns.phase.write(&mut group)?;
        write_column::<DoubleType>(&mut group, &mut columns.next.values, Some(&mut columns.next.levels))?;
        group.close().map(drop)
    }
}

impl RowWriter for Parquet<'_> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let columns = &mut self.columns;
        let number = event.value.as_f64();
        columns.port.push(event.label.as_bytes());
        columns.number.push(number);
        match event.value.get_inexact_json(number) {
            Some(json) => columns.value.push(json),
            None => columns.value.push_null(),
        }
        columns.phase.push_null();
        columns.next.push(None);
        self.end_row(header, event.direction.name())
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        let columns = &mut self.columns;
        columns.port.push_null();
        columns.number.push(None);
        columns.value.push(event.component.describe().as_bytes());
        columns.phase.push(event.component.phase().as_bytes());
        columns.next.push(Some(event.component.next_time().as_f64()));
        self.end_row(header, event.name)
    }

    fn close(&mut self) -> io::Result<()> {
        if !self.columns.time.is_empty() {
            self.write_group().map_err(convert_error)?;
        }
        self.writer.finish().map(drop).map_err(convert_error)
    }
}

/// Enables statistics only for times, by which readers skip row groups.
fn create_properties() -> WriterProperties {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("time".into(), EnabledStatistics::Chunk)
        .set_column_encoding("ticks".into(), Encoding::DELTA_BINARY_PACKED)
        .set_column_encoding("step".into(), Encoding::DELTA_BINARY_PACKED)
        .build()
}

pub(super) type RowGroup<'a, 'out> = SerializedRowGroupWriter<'a, Destination<'out>>;

/// Writes the next column of the schema, and empties its buffers.
pub(in crate::trace) fn write_column<T: DataType>(
    group: &mut RowGroup,
    values: &mut Vec<T::T>,
    levels: Option<&mut Vec<i16>>,
) -> Result<()> {
    let mut column = group.next_column()?.expect("the schema has each column");
    column.typed::<T>().write_batch(values, levels.as_deref().map(Vec::as_slice), None)?;
    values.clear();
    levels.into_iter().for_each(Vec::clear);
    column.close()
}

impl NullableColumn {
    #[inline]
    fn push(&mut self, number: Option<f64>) {
        self.levels.push(number.is_some().into());
        self.values.extend(number);
    }
}

/// Preserves the `ErrorKind` of a failed write, so that callers can recognize a closed pipe or a full disk.
pub(in crate::trace) fn convert_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(source) => source.downcast().map_or_else(io::Error::other, |source| *source),
        other => io::Error::other(other),
    }
}
