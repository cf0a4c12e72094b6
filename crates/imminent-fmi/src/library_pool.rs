//! Gives each instance of an FMU a copy of the library to itself, and so its own global variables.
//!
//! The standard requires that only of FMUs that say so. But others, such as those of OpenModelica 1.26, also keep state in
//! global variables, and crash if two threads run their instances.

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::description::Version;
use crate::native::Library;

/// The limits on the number of reusable copies, and on their total size. Further instances share those copies.
const MAX_COPIES: u64 = 256;
const MAX_TOTAL_BYTES: u64 = 2 << 30;

pub struct LibraryPool {
    path: PathBuf,
    version: Version,
    capacity: usize,
    /// The original and its copies. One that only the pool refers to has no instance.
    libraries: Mutex<Vec<Arc<Library>>>,
}

impl LibraryPool {
    /// Loads the library at `path`.
    pub fn load(path: PathBuf, version: Version) -> Result<LibraryPool, String> {
        let libraries = Mutex::new(vec![Arc::new(Library::load(&path, version)?)]);
        let byte_count = path.metadata().map_or(1, |metadata| metadata.len().max(1));
        let capacity = (MAX_TOTAL_BYTES / byte_count).min(MAX_COPIES) as usize;
        Ok(LibraryPool { path, version, capacity, libraries })
    }

    /// Returns a library for one instance. Unless `is_reusable`, it is always a new copy that no other instance gets.
    pub fn acquire_library(&self, is_reusable: bool) -> Result<Arc<Library>, String> {
        if !is_reusable {
            return self.load_copy();
        }
        let mut libraries = self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        // Unlike the reference count, `get_mut` synchronizes with the thread that has released the library.
        if let Some(index) = libraries.iter_mut().position(|library| Arc::get_mut(library).is_some()) {
            return Ok(libraries[index].clone());
        }
        if libraries.len() < self.capacity {
            // Some libraries cannot be loaded many times, and the FMU has declared that it needs no copy.
            libraries.extend(self.load_copy());
        }
        Ok(libraries
            .iter()
            .min_by_key(|library| Arc::strong_count(library))
            .expect("it has the original")
            .clone())
    }

    fn load_copy(&self) -> Result<Arc<Library>, String> {
        // The loader identifies a library by its path, so a name is never used twice.
        static COPY_COUNT: AtomicU64 = AtomicU64::new(0);
        let name =
            format!("copy-{}-{}{DLL_SUFFIX}", std::process::id(), COPY_COUNT.fetch_add(1, Ordering::Relaxed));
        // The copy is next to the original, so that it finds the libraries that it depends on.
        let path = self.path.with_file_name(name);
        let copied =
            fs::copy(&self.path, &path).map_err(|error| format!("its library cannot be copied: {error}"));
        let library = copied.and_then(|_| Library::load(&path, self.version));
        // Windows cannot remove a loaded library, which then stays until its directory is removed.
        let _ = fs::remove_file(path);
        library.map(Arc::new)
    }
}
