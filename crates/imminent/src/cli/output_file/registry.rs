//! Rules that concern all outputs of a command together: duplicate paths and closed pipes.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::identity::{FileId, is_standard_output};
use super::{OutputFile, Writer};
use crate::cli::{CliError, CliResult, interrupt};

/// The outputs that a command has opened.
#[derive(Clone, Default)]
pub struct OutputRegistry(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    file_ids: Vec<FileId>,
    uses_standard_output: bool,
    /// Whether anything but standard output receives results.
    has_other_outputs: bool,
    is_real_time: bool,
    is_unbounded: bool,
}

impl OutputRegistry {
    /// Opens `path` for writing.
    ///
    /// # Errors
    ///
    /// Fails if the file is not writable, or if another output refers to the same file.
    pub fn create_output(&self, path: &Path) -> CliResult<(OutputFile, Writer)> {
        let (mut state, is_standard_output) = (self.lock_state(), is_standard_output(path));
        let id = FileId::from_path(path).filter(|_| !is_standard_output && path != Path::new("/dev/null"));
        if is_standard_output && state.uses_standard_output
            || id.as_ref().is_some_and(|id| state.file_ids.contains(id))
        {
            return Err(CliError::usage(format!("two options write to `{}`", path.display())));
        }
        state.file_ids.extend(id);
        state.uses_standard_output |= is_standard_output;
        state.has_other_outputs |= !is_standard_output;
        let (file, inner) = OutputFile::create(path, state.is_real_time)?;
        Ok((file, Box::new(PipeGuard { inner, is_standard_output, registry: self.clone() })))
    }

    /// Whether an output goes to standard output, which then cannot take the summary.
    pub fn uses_standard_output(&self) -> bool {
        self.lock_state().uses_standard_output
    }

    /// Records that topics or other nodes receive results, so a closed pipe must not end the run silently.
    pub fn add_network_output(&self) {
        self.lock_state().has_other_outputs = true;
    }

    /// Makes new files appear under their final names at once, so that a reader can follow them.
    pub fn set_real_time(&self) {
        self.lock_state().is_real_time = true;
    }

    /// Records whether the run has no end time, in which case it cannot complete its outputs after a pipe closes.
    pub fn set_unbounded(&self, is_unbounded: bool) {
        self.lock_state().is_unbounded = is_unbounded;
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Passes on [`io::ErrorKind::BrokenPipe`], which ends the command successfully, only if no other output depends on
/// the run. Otherwise it discards the rest of this output, so that the run completes the others.
struct PipeGuard {
    inner: Writer,
    is_standard_output: bool,
    registry: OutputRegistry,
}

impl PipeGuard {
    fn handle_error(&mut self, error: io::Error) -> io::Result<()> {
        if error.kind() != io::ErrorKind::BrokenPipe {
            return Err(error);
        }
        let state = self.registry.lock_state();
        // Ctrl-C also ends the reader of the pipe. The run is then about to stop, with its own exit code.
        if !interrupt::is_requested() {
            if self.is_standard_output && !state.has_other_outputs {
                return Err(error);
            } else if state.is_unbounded {
                return Err(io::Error::other("the pipe was closed, and the run has no end time"));
            }
        }
        self.inner = Box::new(io::sink());
        Ok(())
    }
}

impl Write for PipeGuard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).or_else(|error| self.handle_error(error).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush().or_else(|error| self.handle_error(error))
    }
}
