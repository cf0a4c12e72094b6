//! Source texts and spans in them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use imminent_core::memory_limit::require_memory;

/// A lower bound on the memory that parsing takes for each byte of a file of values.
const MEMORY_PER_BYTE: usize = 20;

/// A text that diagnostics can refer to.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The path of the file, or a label such as `--set`.
    pub path: PathBuf,
    /// The complete text.
    pub text: String,
}

/// A byte range in a [`Source`].
#[derive(Clone, Debug)]
pub struct Span {
    /// The source that contains the range.
    pub source: Arc<Source>,
    /// The byte offsets in the source's text.
    pub range: Range<usize>,
}

impl Span {
    /// The maximum size of a file that [`read`](Self::read) accepts, in bytes.
    pub const MAX_FILE_SIZE: u64 = 256 << 20;

    /// Reads a file, converts its line endings to `\n`, and returns the span of its whole text.
    ///
    /// # Errors
    /// Returns a message if the file cannot be read, is too large for the limit or the memory, or is neither UTF-8 nor UTF-16.
    pub fn read(path: &Path) -> Result<Span, String> {
        let text = read_text(path).map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))?;
        Ok(Span::from_text(path, text))
    }

    /// Returns the text of a file with these `bytes`, as [`read`](Self::read) decodes it.
    ///
    /// # Errors
    /// Fails if `bytes` are neither UTF-8 nor UTF-16.
    pub fn decode(bytes: &[u8]) -> io::Result<String> {
        // A byte-order mark overrides the encoding.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if is_malformed {
            let line =
                1 + text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count();
            return Err(io::Error::other(format!(
                "line {line} is not UTF-8; save the file with that encoding"
            )));
        }
        Ok(text)
    }

    /// Creates a source, and returns the span of its whole text.
    pub fn from_text(path: impl Into<PathBuf>, text: impl Into<String>) -> Span {
        let source = Source { path: path.into(), text: text.into() };
        Span { range: 0..source.text.len(), source: Arc::new(source) }
    }

    /// Returns the span of `range` in the same source.
    pub fn with_range(&self, range: Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }

    /// Returns the one-based number of the line on which the span starts.
    pub fn line(&self) -> usize {
        self.source.text.bytes().take(self.range.start).filter(|&byte| byte == b'\n').count() + 1
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let size = Some(file.metadata()?.len()).filter(|&size| size <= Span::MAX_FILE_SIZE);
    require_memory(size.unwrap_or(0) as usize, MEMORY_PER_BYTE).map_err(io::Error::other)?;
    if file.take(Span::MAX_FILE_SIZE + 1).read_to_end(&mut bytes)? as u64 > Span::MAX_FILE_SIZE {
        return Err(io::Error::other(format!("it exceeds the limit of {} MiB", Span::MAX_FILE_SIZE >> 20)));
    }
    Span::decode(&bytes)
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range == other.range
    }
}
