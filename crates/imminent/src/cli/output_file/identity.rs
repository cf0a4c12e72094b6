//! Determines which file a path refers to, regardless of links and of whether the file exists.

use std::fs::{self, Metadata};
use std::io;
use std::path::{self, Path, PathBuf};

/// The limit of Linux on symbolic links in one path.
const MAX_LINK_COUNT: usize = 40;

/// Equal for all paths and standard streams that refer to the same file.
#[derive(Clone, PartialEq)]
pub enum FileId {
    #[cfg(unix)]
    Inode { device: u64, number: u64 },
    /// The resolved path of a file that has no inode number, such as one that does not exist yet.
    Path(PathBuf),
}

impl FileId {
    /// Returns `None` if the directory of `path` does not exist.
    pub fn from_path(path: &Path) -> Option<FileId> {
        let inode = fs::metadata(path).ok().and_then(|metadata| FileId::from_metadata(&metadata));
        inode.or_else(|| resolve_links(path).ok().map(FileId::Path))
    }

    /// Identifies the file behind a standard stream. Returns `None` for a device such as `/dev/null`, which any
    /// number of streams can share.
    #[cfg(unix)]
    pub fn from_stream(stream: impl std::os::fd::AsFd + io::IsTerminal) -> Option<FileId> {
        use std::os::unix::fs::FileTypeExt;

        let metadata = fs::File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
        FileId::from_metadata(&metadata)
            .filter(|_| stream.is_terminal() || !metadata.file_type().is_char_device())
    }

    #[cfg(not(unix))]
    pub fn from_stream<S>(_stream: S) -> Option<FileId> {
        None
    }

    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Option<FileId> {
        use std::os::unix::fs::MetadataExt;

        Some(FileId::Inode { device: metadata.dev(), number: metadata.ino() })
    }

    #[cfg(not(unix))]
    fn from_metadata(_metadata: &Metadata) -> Option<FileId> {
        None
    }
}

/// Like [`Path::canonicalize`], except that the last component need not exist, and that the link of a file
/// descriptor is not followed.
pub fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINK_COUNT {
        let has_trailing_separator = path.to_string_lossy().ends_with(path::is_separator);
        let (Some(directory), Some(name), false) = (path.parent(), path.file_name(), has_trailing_separator)
        else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let directory = directory.canonicalize()?;
        path = directory.join(name);
        match fs::read_link(&path) {
            Ok(target) if !is_file_descriptor(&path) => path = directory.join(target),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Whether a path from [`resolve_links`] names an open file descriptor, as `/dev/fd/3` does.
pub fn is_file_descriptor(path: &Path) -> bool {
    cfg!(unix) && (path.starts_with("/dev/fd") || path.starts_with("/proc"))
}

/// Whether writing to `path` writes to standard output, as `-`, `/dev/stdout` and the target of a redirection do.
pub fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-") || is_same_file(path, FileId::from_stream(io::stdout()))
}

/// Whether `path` refers to the file `id`.
pub fn is_same_file(path: &Path, id: Option<FileId>) -> bool {
    id.is_some() && FileId::from_path(path) == id
}
