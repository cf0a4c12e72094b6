//! The options that configure a trace.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use imminent_analysis::trace::{Format, Selection};
use imminent_core::Simulation;

use crate::cli::{CliError, CliResult};

#[derive(clap::Args)]
pub struct TraceOptions {
    /// Write every message and state; `-` is standard output
    #[arg(id = "trace", long = "trace", value_name = "PATH")]
    pub path: Option<PathBuf>,

    /// The trace format [default: inferred from the file extension]
    #[arg(long, value_name = "F", requires = "trace", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Format::names()).try_map(|name| name.parse::<Format>()))]
    trace_format: Option<Format>,

    /// Trace only these components or ports, such as `line[*].cpu`; may be repeated
    #[arg(long, value_name = "GLOB", requires = "trace")]
    trace_only: Vec<String>,
}

impl TraceOptions {
    /// Validates the options, and returns the path, format and selection of the trace, if any. No file is opened.
    pub fn resolve(&self, simulation: &Simulation) -> CliResult<Option<(&Path, Format, Selection)>> {
        let Some(path) = &self.path else { return Ok(None) };
        let format = self.trace_format.map_or_else(|| Format::from_path(path), Ok);
        let format =
            format.map_err(|error| CliError::usage(format!("{error}. Choose one with `--trace-format`")))?;
        let selection = Selection::only(simulation, &self.trace_only);
        Ok(Some((path, format, selection.map_err(|error| CliError::usage(error.to_string()))?)))
    }
}
