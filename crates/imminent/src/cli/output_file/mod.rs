//! Files that a command writes.

mod deferred;
mod identity;
mod registry;
mod staging;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use imminent_core::{Simulation, StopReason, Time};

use crate::cli::console::print_note;
use crate::cli::out_of_memory::{self, ExitNote};
use crate::cli::{CliError, CliResult};
pub use deferred::{DeferredOutputFile, parse_svg_path};
pub use identity::{FileId, is_same_file, is_standard_output};
pub use registry::OutputRegistry;
use staging::{LazyFile, StagedFile};

pub type Writer = Box<dyn Write + Send>;

/// How a run ended, which determines whether its files are committed.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    /// It reached its end, or was interrupted between two steps.
    Complete,
    /// It was interrupted before its first step.
    NotStarted,
    /// The model or the run failed. The files have every step before the error.
    RunFailed,
    /// An output could not be written, which stopped the run early.
    WriteFailed,
}

impl Completion {
    /// Classifies a run. `stop_reason` is `None` if the run failed.
    pub fn from_run(stop_reason: Option<StopReason>, simulation: &Simulation) -> Completion {
        match stop_reason {
            None => Completion::RunFailed,
            Some(_) if out_of_memory::get_stop_reason().is_some() => Completion::RunFailed,
            Some(StopReason::Paused) if simulation.transitions() == 0 && simulation.now() == Time::ZERO => {
                Completion::NotStarted
            }
            Some(_) => Completion::Complete,
        }
    }
}

/// An output path that the user named; `-` is standard output.
///
/// A regular file appears or changes only in [`commit`](Self::commit), so neither an error nor a kill leaves it
/// incomplete. The exception is a new file of a real-time run, which readers follow.
pub struct OutputFile {
    path: PathBuf,
    /// `None` if the writer goes straight to the destination.
    staged_file: Option<StagedFile>,
    has_old_content: bool,
    note: Option<ExitNote>,
}

impl OutputFile {
    fn create(path: &Path, is_real_time: bool) -> CliResult<(OutputFile, Writer)> {
        let mut file =
            OutputFile { path: path.into(), staged_file: None, has_old_content: false, note: None };
        match file.open_writer(is_real_time) {
            Ok(writer) => {
                let state = match (&file.staged_file, file.has_old_content) {
                    (Some(_), true) => "is unchanged",
                    (Some(_), false) => "was not written",
                    (None, _) => "is incomplete",
                };
                file.note = Some(ExitNote::new(&format!("{} {state}", file.format_name())));
                Ok((file, writer))
            }
            Err(error) => Err(CliError::usage(format!("cannot write `{}`: {error}", path.display()))),
        }
    }

    fn open_writer(&mut self, is_real_time: bool) -> io::Result<Writer> {
        if is_standard_output(&self.path) {
            return Ok(Box::new(io::stdout()));
        } else if is_same_file(&self.path, FileId::from_stream(io::stderr())) {
            return Ok(Box::new(io::stderr()));
        }
        let target = identity::resolve_links(&self.path)?;
        let metadata = match fs::metadata(&target) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (staged_file, writer) = StagedFile::create(&target)?;
                self.staged_file = (!is_real_time).then_some(staged_file);
                return Ok(Box::new(if is_real_time { LazyFile::new(&target) } else { writer }));
            }
            metadata => metadata?,
        };
        // This also rejects a read-only file, which a rename would replace.
        let file = File::options().append(true).open(&target)?;
        self.has_old_content = metadata.len() > 0;
        if !metadata.is_file()
            || identity::is_file_descriptor(&target)
            || is_real_time && !self.has_old_content
        {
            return Ok(Box::new(file));
        }
        match StagedFile::create(&target) {
            Ok((staged_file, writer)) => {
                self.staged_file = Some(staged_file);
                Ok(Box::new(writer))
            }
            // An empty file in a read-only directory has no content to protect.
            Err(_) if !self.has_old_content => Ok(Box::new(file)),
            Err(error) => Err(error),
        }
    }

    /// Converts an error of this file's writer.
    pub fn convert_error(&self, error: &io::Error) -> CliError {
        CliError::from_write_error(&self.format_name(), error)
    }

    fn format_name(&self) -> String {
        if self.path == Path::new("-") {
            "standard output".into()
        } else {
            format!("`{}`", self.path.display())
        }
    }

    /// Moves the complete file to its path. The writer must have been flushed. A command that has run out of memory
    /// replaces no file.
    pub fn commit(mut self) -> CliResult {
        if self.has_old_content && out_of_memory::get_stop_reason().is_some() {
            return self.close(Completion::RunFailed);
        }
        self.staged_file.take().map_or(Ok(()), StagedFile::commit).map_err(|error| self.convert_error(&error))
    }

    /// Commits the file, discards it, or keeps it under its temporary name, as `completion` requires.
    pub fn close(self, completion: Completion) -> CliResult {
        match completion {
            Completion::Complete => return self.commit(),
            Completion::RunFailed if !self.has_old_content => return self.commit(),
            Completion::NotStarted => {}
            Completion::RunFailed | Completion::WriteFailed => {
                if let Some(partial_path) = self.staged_file.and_then(StagedFile::keep) {
                    let [path, partial_path] = [&self.path, &partial_path].map(|path| path.display());
                    print_note(format_args!("`{path}` is unchanged; this run is in `{partial_path}`"));
                }
            }
        }
        Ok(())
    }

    /// Prints the temporary name, if any, under which a reader can follow the file.
    pub fn announce_partial(&self) {
        if let Some(staged_file) = &self.staged_file {
            let [path, partial_path] = [&self.path, staged_file.get_temporary_path()].map(Path::display);
            print_note(format_args!("`{path}` exists, so rows go to `{partial_path}` until the run ends"));
        }
    }
}
