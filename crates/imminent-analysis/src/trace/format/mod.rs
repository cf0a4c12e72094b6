//! The trace formats. Each submodule implements [`RowWriter`] for one format, or supports those that do.

mod cadmium;
mod columns;
mod csv;
mod json_lines;
#[cfg(feature = "parquet")]
pub(super) mod parquet;
#[cfg(feature = "parquet")]
pub(super) mod parquet_text;
mod table;
mod text;
mod vcd;

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use imminent_core::Simulation;

use crate::trace::row::RowWriter;
use crate::trace::selection::Selection;
use columns::Columns;

type Destination<'out> = Box<dyn Write + Send + 'out>;

/// The file format of a trace.
///
/// ```
/// # use imminent_analysis::trace::Format;
/// assert_eq!("cadmium".parse(), Ok(Format::Cadmium));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Human-readable lines.
    Text,
    /// A table for spreadsheets and data frames.
    Csv,
    /// One JSON object on each line.
    JsonLines,
    /// A compressed table with typed columns.
    #[cfg(feature = "parquet")]
    Parquet,
    /// A value change dump, for waveform viewers.
    Vcd,
    /// The log that Cadmium's tools read.
    Cadmium,
}

/// Each format with its name and file extensions.
const FORMATS: &[(Format, &str, &[&str])] = &[
    (Format::Text, "text", &["txt", "text", "log"]),
    (Format::Csv, "csv", &["csv"]),
    (Format::JsonLines, "jsonl", &["jsonl", "ndjson"]),
    #[cfg(feature = "parquet")]
    (Format::Parquet, "parquet", &["parquet"]),
    (Format::Vcd, "vcd", &["vcd"]),
    (Format::Cadmium, "cadmium", &[]),
];

/// The error for a name or file extension that denotes no format.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not a trace format; the formats are {all}", all = Vec::from_iter(Format::names()).join(", "))]
pub struct UnknownFormatError(String);

impl Format {
    /// Returns the name of each format, as [`FromStr`] accepts it.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FORMATS.iter().map(|&(_, name, _)| name)
    }

    /// Returns the format that the extension of `path` denotes, or [`Format::Text`] if it has none.
    ///
    /// # Errors
    /// Returns an error if the extension is unknown.
    pub fn from_path(path: &Path) -> Result<Format, UnknownFormatError> {
        let Some(extension) = path.extension() else { return Ok(Format::Text) };
        let found =
            FORMATS.iter().find(|(.., known)| known.iter().any(|one| extension.eq_ignore_ascii_case(one)));
        found.map(|entry| entry.0).ok_or_else(|| UnknownFormatError(format!(".{}", extension.display())))
    }

    pub(crate) fn open<'out>(
        self,
        out: Destination<'out>,
        selection: &Selection,
        simulation: &Simulation,
    ) -> io::Result<Box<dyn RowWriter + 'out>> {
        let get_columns = || Columns::from_selection(selection, simulation);
        Ok(match self {
            Format::Text => Box::new(text::Text::new(out)),
            Format::Csv => Box::new(csv::Csv::new(out, get_columns(), simulation.now())),
            Format::JsonLines => Box::new(json_lines::JsonLines::new(out, get_columns(), simulation.now())),
            #[cfg(feature = "parquet")]
            Format::Parquet => Box::new(parquet::Parquet::new(out)?),
            Format::Vcd if selection.is_dynamic() => {
                let message = "a VCD file declares all its signals first, so it cannot hold dynamic structure; use another format";
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
            Format::Vcd => Box::new(vcd::Vcd::new(out, selection, simulation)?),
            Format::Cadmium => Box::new(cadmium::Cadmium::new(out)),
        })
    }
}

impl FromStr for Format {
    type Err = UnknownFormatError;

    fn from_str(text: &str) -> Result<Format, UnknownFormatError> {
        let found = FORMATS.iter().find(|(_, name, _)| text.eq_ignore_ascii_case(name));
        found.map(|entry| entry.0).ok_or_else(|| UnknownFormatError(text.into()))
    }
}
