//! The errors of a command, and their exit codes.

use std::io::{self, Write};
use std::process::ExitCode;

use imminent_config::arguments::{BuildError, Diagnostic};
use imminent_core::Error;

pub type CliResult<T = ()> = Result<T, CliError>;

#[derive(Debug)]
pub enum CliError {
    /// The arguments, the model or an input file are invalid.
    InvalidInput(BuildError),
    /// The simulation failed, or an output could not be written.
    Runtime(String),
    /// `check` has printed the issues that it found.
    CheckFailed,
    /// Another MPI rank has rejected its input, and prints the error.
    ReportedByOtherRank,
    /// A signal stopped the command.
    Interrupted,
    /// The reader of standard output has closed the pipe.
    BrokenPipe,
}

impl CliError {
    /// Returns an error for invalid arguments, with exit code 2.
    pub fn usage(message: impl Into<String>) -> CliError {
        Diagnostic::without_span(message).into()
    }

    /// Converts a write error. `destination` names the file or stream in the message.
    pub fn from_write_error(destination: &str, error: &io::Error) -> CliError {
        match error.kind() {
            io::ErrorKind::BrokenPipe => CliError::BrokenPipe,
            _ => CliError::Runtime(format!("cannot write {destination}: {error}")),
        }
    }

    /// Prints the error to standard error, and returns the exit code.
    pub fn report(self) -> ExitCode {
        let (error, code) = match self {
            CliError::InvalidInput(error) => (error, 2),
            CliError::Runtime(message) => (Diagnostic::without_span(message).into(), 1),
            CliError::CheckFailed => return ExitCode::FAILURE,
            // After a nonzero exit code, `mpirun` would kill the rank that is still printing the error.
            CliError::ReportedByOtherRank | CliError::BrokenPipe => return ExitCode::SUCCESS,
            CliError::Interrupted => return ExitCode::from(crate::cli::interrupt::EXIT_CODE),
        };
        // `anstream` strips the color codes unless the stream is a terminal.
        let _ =
            writeln!(anstream::stderr(), "{}", imminent_config::model_file::render_diagnostics(&error, true));
        ExitCode::from(code)
    }
}

impl From<BuildError> for CliError {
    fn from(error: BuildError) -> CliError {
        CliError::InvalidInput(error)
    }
}

impl From<Diagnostic> for CliError {
    fn from(diagnostic: Diagnostic) -> CliError {
        CliError::InvalidInput(diagnostic.into())
    }
}

impl From<Error> for CliError {
    fn from(error: Error) -> CliError {
        match error {
            Error::Structure(errors) => {
                let diagnostics = errors.iter().map(|error| Diagnostic::without_span(error.to_string()));
                BuildError { diagnostics: diagnostics.collect() }.into()
            }
            Error::Input(message) | Error::Partition(message) => CliError::usage(message),
            Error::Checkpoint(error) => CliError::usage(error.to_string()),
            _ => CliError::Runtime(error.to_string()),
        }
    }
}
