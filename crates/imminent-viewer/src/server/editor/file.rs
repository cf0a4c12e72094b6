//! Reads and replaces the bytes of a model file, in its own encoding.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use imminent_config::arguments::Span;

/// The bytes of a file, or `None` if it does not exist.
#[derive(Clone, PartialEq)]
pub(crate) struct Contents(Option<Vec<u8>>);

impl Contents {
    pub(super) fn read(path: &Path) -> Result<Contents, String> {
        match fs::read(path) {
            Ok(bytes) => Ok(Contents(Some(bytes))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Contents(None)),
            Err(error) => Err(format!("cannot read `{}`: {error}", path.display())),
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.0.is_some()
    }

    fn as_bytes(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(super) fn size(&self) -> usize {
        self.as_bytes().len()
    }

    /// Returns the text, with `\n` line endings.
    pub(super) fn decode(&self, path: &Path) -> Result<String, String> {
        Span::decode(self.as_bytes()).map_err(|error| format!("cannot read `{}`: {error}", path.display()))
    }

    /// Returns `text` with the encoding, the byte-order mark and the line endings of these contents.
    pub(super) fn encode_like(&self, text: &str) -> Contents {
        let text = if self.as_bytes().contains(&b'\r') { text.replace('\n', "\r\n") } else { text.into() };
        let units = || [0xfeff].into_iter().chain(text.encode_utf16());
        Contents(Some(match self.as_bytes() {
            [0xff, 0xfe, ..] => units().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => units().flat_map(u16::to_be_bytes).collect(),
            [0xef, 0xbb, 0xbf, ..] => format!("\u{feff}{text}").into_bytes(),
            _ => text.into_bytes(),
        }))
    }

    /// Atomically gives the file at `path` these contents, if it still has the `expected` ones.
    pub(super) fn replace_file(&self, path: &Path, expected: &Contents) -> Result<(), String> {
        let describe_error = |error: io::Error| format!("cannot write `{}`: {error}", path.display());
        // A symbolic link stays one.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let staged =
            self.0.as_ref().map(|bytes| stage_file(&target, bytes)).transpose().map_err(describe_error)?;
        // This comes after the slow part, so that another program has the least time to write in between.
        if Contents::read(path)? != *expected {
            return Err(describe_conflict(path));
        }
        match staged {
            Some(file) if expected.exists() => file.persist(&target).map(drop).map_err(io::Error::from),
            Some(file) => file.persist_noclobber(&target).map(drop).map_err(io::Error::from),
            None => fs::remove_file(&target),
        }
        .map_err(describe_error)
    }
}

/// Writes `bytes` to a temporary file next to `target`, with the same permissions.
fn stage_file(target: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let permissions = fs::metadata(target).ok().map(|metadata| metadata.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = tempfile::Builder::new()
        .prefix(".imminent-")
        .make_in(get_directory(target), |path| fs::File::create_new(path))?;
    if let Some(permissions) = permissions {
        // Some file systems have no permissions to set.
        let _ = file.as_file().set_permissions(permissions);
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

pub(super) fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(super) fn describe_conflict(path: &Path) -> String {
    format!("another program has changed `{}`, so this edit was not applied", path.display())
}
