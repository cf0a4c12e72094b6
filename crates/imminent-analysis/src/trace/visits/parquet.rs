//! Encodes each batch of visits as a Parquet row group.

use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::VisitTable;
use super::column::{Column, Source, VisitCell};
use super::writer::{BatchEncoder, Destination};
use crate::trace::format::parquet::{convert_error, write_column};
use crate::trace::format::parquet_text::TextColumn;

pub(super) struct ParquetEncoder<'out> {
    writer: SerializedFileWriter<Destination<'out>>,
    /// The buffers of the column that is being written.
    integers: Vec<i64>,
    numbers: Vec<f64>,
    levels: Vec<i16>,
}

impl<'out> ParquetEncoder<'out> {
    pub fn new(out: Destination<'out>, columns: &[Column]) -> io::Result<Self> {
        let create_writer = || {
            let fields =
                columns.iter().map(|column| create_field(column).map(Arc::new)).collect::<Result<_>>()?;
            let schema = Type::group_type_builder("visits").with_fields(fields).build()?;
            SerializedFileWriter::new(out, schema.into(), create_properties(columns).into())
        };
        let (integers, numbers, levels) = Default::default();
        Ok(ParquetEncoder { writer: create_writer().map_err(convert_error)?, integers, numbers, levels })
    }

    fn write_group(&mut self, table: &VisitTable, columns: &[Column]) -> Result<()> {
        let ParquetEncoder { writer, integers, numbers, levels } = self;
        let descriptors = writer.schema_descr().columns().to_vec();
        let mut group = writer.next_row_group()?;
        for (column, descriptor) in columns.iter().zip(descriptors) {
            if let VisitCell::Text(_) = column.example {
                let (mut texts, mut last) = (TextColumn::new(descriptor, true), None);
                table.visit_column(
                    column.source,
                    #[inline(always)]
                    |_, cell| match cell {
                        VisitCell::Null | VisitCell::Integer(_) => texts.push_null(),
                        VisitCell::Number(number) => {
                            last = None;
                            texts.push(format!("{number:?}").as_bytes());
                        }
                        // The texts belong to `table`, so equal addresses and lengths mean equal texts.
                        VisitCell::Text(text) if last == Some((text.as_ptr(), text.len())) => {
                            texts.repeat_last()
                        }
                        VisitCell::Text(text) => {
                            last = Some((text.as_ptr(), text.len()));
                            texts.push(text.as_bytes());
                        }
                    },
                );
                texts.write(&mut group)?;
                continue;
            }
            levels.clear();
            levels.resize(if column.is_nullable() { table.count_rows() } else { 0 }, 1);
            table.visit_column(
                column.source,
                #[inline(always)]
                |row, cell| match cell {
                    VisitCell::Integer(integer) => integers.push(integer.cast_signed()),
                    VisitCell::Number(number) => numbers.push(number),
                    VisitCell::Null | VisitCell::Text(_) => levels[row] = 0,
                },
            );
            let levels = column.is_nullable().then_some(&mut *levels);
            match column.example {
                VisitCell::Integer(_) => write_column::<Int64Type>(&mut group, integers, levels),
                _ => write_column::<DoubleType>(&mut group, numbers, levels),
            }?;
        }
        group.close().map(drop)
    }
}

impl BatchEncoder for ParquetEncoder<'_> {
    fn write_batch(&mut self, table: &VisitTable, columns: &[Column]) -> io::Result<()> {
        self.write_group(table, columns).map_err(convert_error)
    }

    fn close(&mut self) -> io::Result<()> {
        self.writer.finish().map(drop).map_err(convert_error)
    }
}

fn create_field(column: &Column) -> Result<Type> {
    let (physical_type, logical_type) = match column.example {
        VisitCell::Integer(_) => (PhysicalType::INT64, Some(LogicalType::integer(64, false))),
        VisitCell::Text(_) => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        _ => (PhysicalType::DOUBLE, None),
    };
    let repetition = if column.is_nullable() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let builder = Type::primitive_type_builder(&column.name, physical_type);
    builder.with_logical_type(logical_type).with_repetition(repetition).build()
}

/// Enables statistics only for `end`, by which the rows are sorted.
fn create_properties(columns: &[Column]) -> WriterProperties {
    let builder = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let configure = |builder: parquet::file::properties::WriterPropertiesBuilder, column: &Column| {
        let path = vec![column.name.clone()].into();
        match (column.example, column.source) {
            (VisitCell::Integer(_), _) => builder.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED),
            (_, Source::End) => builder.set_column_statistics_enabled(path, EnabledStatistics::Chunk),
            _ => builder,
        }
    };
    columns.iter().fold(builder, configure).build()
}
