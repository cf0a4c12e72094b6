//! Writes results to standard output, and notes and warnings to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use crate::cli::{CliError, CliResult};

/// Writes to standard output. A closed pipe is not an error, and so cannot hide the command's own exit code. Neither
/// is a failed write after a signal, since SIGHUP means that the terminal is gone.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> CliResult {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe && !crate::cli::interrupt::is_requested() => {
            Err(CliError::from_write_error("standard output", &error))
        }
        _ => Ok(()),
    }
}

/// Prints `message` as a note on standard error.
pub fn print_note(message: impl Display) {
    let _ = writeln!(io::stderr(), "note: {message}");
}

/// Prints each warning as one line on standard error. Those past a limit are only counted.
pub fn print_warnings(warnings: &[impl Display]) {
    const MAX_PRINTED: usize = 20;
    let mut stderr = io::stderr().lock();
    for warning in warnings.iter().take(MAX_PRINTED) {
        let _ = writeln!(stderr, "warning: {}", warning.to_string().replace('\n', " "));
    }
    if let omitted_count @ 1.. = warnings.len().saturating_sub(MAX_PRINTED) {
        let _ = writeln!(stderr, "warning: and {omitted_count} more, which `--json` lists");
    }
}

/// Writes `lines` in columns. The first column is aligned left, and the others right.
pub fn write_aligned(lines: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    let get_cells = |column| lines.iter().filter_map(move |line| line.get(column));
    let get_width = |column| get_cells(column).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<_> = (0..lines[0].len()).filter_map(get_width).collect();
    for line in lines {
        for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
            if column == 0 { write!(out, "{cell:width$}") } else { write!(out, "  {cell:>width$}") }?;
        }
        writeln!(out)?;
    }
    Ok(())
}
