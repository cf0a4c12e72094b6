//! Creates diagnostics that are located by the key path of an entry.

use imminent_config::diagnostics::{Diagnostic, Location};

/// Returns a diagnostic for the whole entry at `key`.
pub(crate) fn create_diagnostic(key: &[&str], message: impl Into<String>) -> Diagnostic {
    Diagnostic::at(Location::Key(key.iter().map(ToString::to_string).collect(), None), message)
}

/// Converts an error in the formula at `key`, and keeps its span.
pub(crate) fn convert_formula_error(key: &[&str], error: imminent_formula::Error) -> Diagnostic {
    let location = Location::Key(key.iter().map(ToString::to_string).collect(), Some(error.span));
    Diagnostic { help: error.help, ..Diagnostic::at(location, error.message) }
}
