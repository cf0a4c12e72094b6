//! Traces and output files. This module is exported as `imminent::trace`.
//!
//! A [`Trace`] writes the messages and states of a [`Selection`]. An [`OutputWriter`] writes the top model's outputs.
//! A [`VisitWriter`] writes a row for each visit of a job to a block.

mod callback;
mod format;
mod observer;
mod outputs;
mod row;
mod selection;
mod spreadsheet;
mod text_cache;
mod value;
mod visits;
mod write_buffer;

pub use callback::TraceRow;
pub use format::{Format, UnknownFormatError};
pub use observer::Trace;
pub use outputs::OutputWriter;
pub use selection::{NoMatchError, Selection};
pub use spreadsheet::escape_formula;
pub use visits::{VisitCell, VisitFormat, VisitTable, VisitWriter};

/// The number of CSV or JSON Lines rows from which Polars infers column types. DuckDB and pandas sample more.
pub const INFERENCE_ROW_COUNT: usize = 100;
