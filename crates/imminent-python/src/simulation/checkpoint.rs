//! Reads and writes checkpoints.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use imminent::Checkpoint;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::{BuildError, convert_io_error};

/// A checkpoint that is given as bytes or as the path of its file.
pub struct CheckpointArgument(pub Checkpoint);

impl FromPyObject<'_, '_> for CheckpointArgument {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let bytes = match value.cast::<PyBytes>() {
            Ok(bytes) => bytes.as_bytes().to_vec(),
            Err(_) => {
                let path: PathBuf = value.extract()?;
                read_file(&path).map_err(|error| convert_io_error(&path, &error))?
            }
        };
        let checkpoint = Checkpoint::from_bytes(bytes);
        checkpoint
            .map(CheckpointArgument)
            .map_err(|error| BuildError::new_err(format!("cannot restore: {error}")))
    }
}

/// Reads only the start of a file that is not a checkpoint, since it may be endless.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    const HEADER_LENGTH: u64 = 4096;
    let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    io::Read::read_to_end(&mut io::Read::take(&mut file, HEADER_LENGTH), &mut bytes)?;
    if Checkpoint::read_length(&bytes).is_ok() {
        io::Read::read_to_end(&mut file, &mut bytes)?;
    }
    Ok(bytes)
}

/// Replaces the file at `path` atomically.
pub fn write_file(path: &Path, checkpoint: &Checkpoint) -> PyResult<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
        file.write_all(checkpoint.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| convert_io_error(path, &error))
}
