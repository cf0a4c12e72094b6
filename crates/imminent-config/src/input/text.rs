//! Reads and decodes the text of an input file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::{create_file_error, create_row_errors};
use crate::diagnostics::BuildError;

/// The maximum size of an input file, in bytes.
const MAX_FILE_SIZE: u64 = 2_000_000_000;
const SIZE_ERROR: &str = "an input file has at most 2 GB";

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, BuildError> {
    File::open(path).and_then(|file| read_bytes(&file, file.metadata()?.len())).map_err(create_read_error)
}

pub(crate) fn read_stream(input: impl Read) -> Result<Vec<u8>, BuildError> {
    read_bytes(input, 0).map_err(create_read_error)
}

pub(crate) fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, BuildError> {
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(create_read_error(io::Error::other(SIZE_ERROR)));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        let reason = "this is not UTF-8 text; save the file as \"CSV UTF-8\"";
        return Err(create_row_errors(&text, vec![(offset, reason.into())]));
    }
    Ok(text)
}

fn create_read_error(reason: io::Error) -> BuildError {
    create_file_error(format!("cannot be read: {reason}"))
}

fn read_bytes(file: impl Read, size: u64) -> io::Result<Vec<u8>> {
    if size <= MAX_FILE_SIZE {
        // A pipe reports no size, so the read is limited too.
        let mut bytes = Vec::with_capacity(size as usize);
        if file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_SIZE {
            return Ok(bytes);
        }
    }
    Err(io::Error::other(SIZE_ERROR))
}
