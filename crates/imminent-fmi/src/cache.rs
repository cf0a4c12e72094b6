//! Keeps FMUs extracted, since sweeps, checks and the viewer build a model many times.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::SystemTime;

use crate::extraction::ExtractedFmu;
use crate::native::register_exit_handler;

/// The number of FMUs above which those that no block uses are removed.
const CAPACITY: usize = 16;

struct CacheEntry {
    path: PathBuf,
    /// The length and the modification time of the file.
    version: (u64, Option<SystemTime>),
    fmu: Arc<ExtractedFmu>,
}

static CACHE: Mutex<Vec<CacheEntry>> = Mutex::new(Vec::new());

/// Returns the FMU at `path`, and extracts it unless the file is unchanged since an earlier call.
pub fn open_fmu(path: &Path) -> Result<Arc<ExtractedFmu>, String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    let version = (metadata.len(), metadata.modified().ok());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(entry) = cache.iter().find(|entry| entry.path == path && entry.version == version) {
        return Ok(entry.fmu.clone());
    }
    let is_full = cache.len() >= CAPACITY;
    cache.retain(|entry| Arc::strong_count(&entry.fmu) > 1 || !is_full && entry.path != path);

    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| register_exit_handler(remove_directories));
    let fmu = Arc::new(ExtractedFmu::extract(&path)?);
    cache.push(CacheEntry { path, version, fmu: fmu.clone() });
    Ok(fmu)
}

/// The libraries stay loaded, because other threads may still be running them.
extern "C" fn remove_directories() {
    if let Ok(cache) = CACHE.try_lock() {
        cache.iter().for_each(|entry| entry.fmu.directory.remove());
    }
}
