//! Reads and writes checkpoint files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path};

use imminent_core::Checkpoint;

/// [`Checkpoint::read_length`] needs this many bytes.
const HEADER_LENGTH: u64 = 32;

/// Reads a checkpoint. It reads no more than the header of a file that is not one.
///
/// # Errors
/// Returns the error of reading, or one of the kind `InvalidData` that holds a
/// [`CheckpointError`](super::CheckpointError).
pub fn read_file(path: impl AsRef<Path>) -> io::Result<Checkpoint> {
    let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    (&file).take(HEADER_LENGTH).read_to_end(&mut bytes)?;
    let length = Checkpoint::read_length(&bytes).map_err(invalid)?;
    bytes.try_reserve_exact(length.min(file.metadata()?.len()) as usize)?;
    // This reads past the declared length, so that trailing data is detected.
    file.take(length).read_to_end(&mut bytes)?;
    Checkpoint::from_bytes(bytes).map_err(invalid)
}

/// Writes a checkpoint under a temporary name, flushes it to the disk, and renames it. So `path` holds either its
/// previous content or the whole checkpoint, whatever interrupts this.
///
/// # Errors
/// Returns the error of writing, or an error if `path` exists and is not a regular file.
pub fn write_file(path: impl AsRef<Path>, checkpoint: &Checkpoint) -> io::Result<()> {
    let path = path.as_ref().canonicalize().or_else(|_| path::absolute(&path))?;
    let previous = fs::metadata(&path).ok();
    let directory = path.parent().filter(|_| previous.as_ref().is_none_or(fs::Metadata::is_file));
    let directory = directory.ok_or_else(|| io::Error::other("it is not a regular file"))?;
    let mut file = tempfile::Builder::new()
        .prefix("checkpoint.partial-")
        .make_in(directory, |temporary_path| File::create_new(temporary_path))?;
    if let Some(previous) = previous {
        // Some file systems have no permissions to set.
        let _ = file.as_file().set_permissions(previous.permissions());
    }
    file.as_file_mut().write_all(checkpoint.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    // This makes the rename durable, on the systems that can flush a directory.
    let _ = File::open(directory).and_then(|directory| directory.sync_all());
    Ok(())
}
