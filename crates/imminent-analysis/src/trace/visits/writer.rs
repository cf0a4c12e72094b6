//! Writes visits to a file in batches.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use imminent_core::observe::{Observer, Step};

use super::VisitTable;
use super::column::Column;

/// A batch ends at this many rows or bytes of other attributes, which bounds the memory.
const MAX_BATCH_ROW_COUNT: usize = 1 << 16;
const MAX_BATCH_BYTE_COUNT: usize = 1 << 24;

pub(super) type Destination<'out> = Box<dyn Write + Send + 'out>;

/// The file format of visit records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VisitFormat {
    /// A table for spreadsheets and data frames.
    Csv,
    /// A compressed table with typed columns.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl VisitFormat {
    /// Returns the format that the extension of `path` denotes, or CSV if it has none.
    ///
    /// # Errors
    /// Returns a message if the extension is another one.
    pub fn from_path(path: &Path) -> Result<VisitFormat, String> {
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            None | Some("csv") => Ok(VisitFormat::Csv),
            #[cfg(feature = "parquet")]
            Some("parquet") => Ok(VisitFormat::Parquet),
            Some(other) => Err(format!("visits are written as `.csv` or `.parquet`, not as `.{other}`")),
        }
    }
}

/// Encodes batches that all have the same columns.
pub(super) trait BatchEncoder: Send {
    fn write_batch(&mut self, table: &VisitTable, columns: &[Column]) -> io::Result<()>;
    fn close(&mut self) -> io::Result<()>;
}

/// An observer that writes visit records in bounded memory. The run must
/// [track visits](imminent_core::Settings::track_visits).
///
/// The first 65,536 rows determine the columns of attributes. If more follow, a last column `other_attributes` has any
/// other attribute as JSON. A failed write pauses the run, and [`finish`](Self::finish) returns the error.
///
/// ```
/// # use imminent_analysis::trace::{VisitFormat, VisitWriter};
/// # use imminent_blocks::{JobGenerator, Server};
/// # use imminent_core::prelude::*;
/// let mut model = Coupled::new();
/// let (source, desk) = (model.add("source", JobGenerator::every(1.0)), model.add("desk", Server::new(2.0)));
/// model.connect(source.output, desk.input);
/// let mut simulation = Simulation::with_settings(model, Settings::default().track_visits())?;
///
/// let mut csv = Vec::new();
/// let mut visits = VisitWriter::new(&mut csv, VisitFormat::Csv);
/// simulation.run_until_with(Time::whole(5), &mut visits)?;
/// visits.finish()?;
/// assert!(csv.ends_with(b"1,0,desk,2.0,3.0,5.0,completed\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct VisitWriter<'out> {
    pub(super) table: VisitTable,
    format: VisitFormat,
    /// The encoder takes it at the first batch.
    destination: Option<Destination<'out>>,
    encoder: Option<(Box<dyn BatchEncoder + 'out>, Vec<Column>)>,
    error: Option<io::Error>,
}

impl<'out> VisitWriter<'out> {
    /// Creates a writer that writes to `out`.
    pub fn new(out: impl Write + Send + 'out, format: VisitFormat) -> Self {
        VisitWriter {
            table: VisitTable::new(),
            format,
            destination: Some(Box::new(out)),
            encoder: None,
            error: None,
        }
    }

    /// Writes the remaining rows, and completes the file.
    ///
    /// # Errors
    /// Returns the first I/O error that occurred while observing or finishing.
    pub fn finish(mut self) -> io::Result<()> {
        self.error.take().map_or_else(|| self.write_batch(), Err)?;
        self.encoder.map_or(Ok(()), |(mut encoder, _)| encoder.close())
    }

    #[cold]
    fn write_batch(&mut self) -> io::Result<()> {
        if let Some(out) = self.destination.take() {
            let columns = self.table.create_columns();
            let encoder: Box<dyn BatchEncoder> = match self.format {
                VisitFormat::Csv => Box::new(super::csv::CsvEncoder::new(out, &columns)),
                #[cfg(feature = "parquet")]
                VisitFormat::Parquet => Box::new(super::parquet::ParquetEncoder::new(out, &columns)?),
            };
            self.encoder = Some((encoder, columns));
        }
        if let Some((encoder, columns)) = self.encoder.as_mut().filter(|_| self.table.count_rows() > 0) {
            encoder.write_batch(&self.table, columns)?;
        }
        self.table.clear();
        Ok(())
    }
}

impl Observer for VisitWriter<'_> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if self.error.is_none() {
            self.table.add_step(step);
            if self.table.count_rows() >= MAX_BATCH_ROW_COUNT
                || self.table.get_other_byte_count() >= MAX_BATCH_BYTE_COUNT
            {
                self.table.freeze();
                self.error = self.write_batch().err();
            }
        }
        if self.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
