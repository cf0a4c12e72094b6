//! Detects changes to the files that a model is read from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::cli::{ModelOptions, model_files};

const POLL_INTERVAL: Duration = Duration::from_millis(150);

/// The modification time and size of a file, or `None` if it does not exist.
type FileVersion = Option<(SystemTime, u64)>;

pub struct FileWatcher {
    paths: BTreeSet<PathBuf>,
    loaded: Vec<FileVersion>,
    latest: Vec<FileVersion>,
    last_poll_time: Instant,
}

impl FileWatcher {
    pub fn new(model: &ModelOptions) -> FileWatcher {
        let mut paths = model_files::find_all(model.file.as_ref());
        paths.extend(model.inputs.iter().map(|input| input.path.clone()));
        // A pipe cannot be read again.
        paths.retain(|path| path.is_file() || !path.exists());
        let loaded: Vec<_> = paths.iter().map(read_version).collect();
        FileWatcher { paths, latest: loaded.clone(), loaded, last_poll_time: Instant::now() }
    }

    /// Returns the files that have changed, once all have stayed unchanged for one poll interval, so that their writes
    /// are complete.
    pub fn poll_for_changes(&mut self) -> Vec<PathBuf> {
        if self.last_poll_time.elapsed() < POLL_INTERVAL {
            return Vec::new();
        }
        self.last_poll_time = Instant::now();
        let previous = std::mem::replace(&mut self.latest, self.paths.iter().map(read_version).collect());
        let has_changed =
            |(index, _): &(usize, _)| previous == self.latest && self.latest[*index] != self.loaded[*index];
        self.paths.iter().enumerate().filter(has_changed).map(|(_, path)| path.clone()).collect()
    }
}

fn read_version(path: impl AsRef<Path>) -> FileVersion {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
