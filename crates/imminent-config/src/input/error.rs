//! Creates the diagnostics of an input file.

use crate::diagnostics::{BuildError, Diagnostic, Location};

/// Parsing stops after this number of errors.
pub(crate) const MAX_ERROR_COUNT: usize = 20;

/// A byte offset in the text, and an error message.
pub(crate) type RowError = (usize, String);

pub(crate) fn create_file_error(message: String) -> BuildError {
    Diagnostic::at(Location::Input(None, None), message).into()
}

pub(crate) fn create_row_errors(text: &str, mut errors: Vec<RowError>) -> BuildError {
    errors.sort_by_key(|error| error.0);
    let is_truncated = errors.len() >= MAX_ERROR_COUNT;
    let note = is_truncated.then(|| Diagnostic::without_span("the rest of the file was not read"));
    let locate = |offset| Location::Input(None, Some(get_line_number(text, offset)));
    let diagnostics = errors.into_iter().map(|(offset, message)| Diagnostic::at(locate(offset), message));
    BuildError { diagnostics: diagnostics.chain(note).collect() }
}

/// Returns the number of the first non-empty line at or after `offset`.
pub(crate) fn get_line_number(text: &str, offset: usize) -> usize {
    let before = &text[..text.len() - text[offset..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

/// Returns `cell` in backticks, truncated and without control characters.
pub(crate) fn quote_cell(cell: &str) -> String {
    const MAX_SHOWN: usize = 60;
    let shown =
        cell.chars().take(MAX_SHOWN).map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    format!("`{}{}`", String::from_iter(shown), if cell.chars().nth(MAX_SHOWN).is_some() { "…" } else { "" })
}
