//! Writes a file under a temporary name, and renames it when it is complete.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::cli::out_of_memory::ExitNote;

/// The bytes of the target's name that are kept, so that the temporary name fits the usual limit of 255.
const MAX_STEM_LENGTH: usize = 160;

/// A temporary file next to its target. Dropping it deletes the temporary file.
pub struct StagedFile {
    temporary_path: TempPath,
    target: PathBuf,
}

impl StagedFile {
    /// Checks that the directory of `target` is writable, and reserves the name `STEM.partial-XXXXXX.EXTENSION`.
    pub fn create(target: &Path) -> io::Result<(StagedFile, LazyFile)> {
        let [stem, extension] = [target.file_stem(), target.extension()]
            .map(|component| component.unwrap_or_default().to_string_lossy());
        let temporary_path = tempfile::Builder::new()
            .prefix(&format!("{}.partial-", &stem[..stem.floor_char_boundary(MAX_STEM_LENGTH)]))
            .suffix(format!(".{extension}").trim_end_matches('.'))
            .make_in(target.parent().unwrap_or(target), |path| File::create_new(path).map(drop))?
            .into_temp_path();
        fs::remove_file(&temporary_path)?;
        let permissions = fs::metadata(target).ok().map(|metadata| metadata.permissions());
        let writer = LazyFile { permissions, is_temporary: true, ..LazyFile::new(&temporary_path) };
        Ok((StagedFile { temporary_path, target: target.into() }, writer))
    }

    pub fn get_temporary_path(&self) -> &Path {
        &self.temporary_path
    }

    /// Replaces the target. After an error the data stays in the temporary file, which the error names.
    pub fn commit(self) -> io::Result<()> {
        let Err(failure) = self.temporary_path.persist(&self.target) else { return Ok(()) };
        // A mount point, such as a single file in a container, cannot be renamed over.
        if failure.error.kind() == io::ErrorKind::ResourceBusy
            && fs::copy(&failure.path, &self.target).is_ok()
        {
            return Ok(());
        }
        let path = failure.path.keep()?;
        Err(io::Error::other(format!("{}; the data is in `{}`", failure.error, path.display())))
    }

    /// Leaves the temporary file on disk, and returns its path if anything was written to it.
    pub fn keep(self) -> Option<PathBuf> {
        self.temporary_path.keep().ok().filter(|path| path.exists())
    }
}

/// Creates its file at the first write or flush, so that a rejected or killed command leaves no empty file.
pub struct LazyFile {
    path: PathBuf,
    permissions: Option<Permissions>,
    file: Option<File>,
    is_temporary: bool,
    note: Option<ExitNote>,
}

impl LazyFile {
    pub fn new(path: &Path) -> LazyFile {
        LazyFile { path: path.into(), permissions: None, file: None, is_temporary: false, note: None }
    }

    fn get_or_create_file(&mut self) -> io::Result<&mut File> {
        if let Some(file) = self.file.take() {
            return Ok(self.file.insert(file));
        }
        let file = self.file.insert(File::create_new(&self.path)?);
        self.note =
            self.is_temporary.then(|| ExitNote::new(&format!("`{}` is incomplete", self.path.display())));
        if let Some(permissions) = self.permissions.take() {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(permissions);
        }
        Ok(file)
    }
}

impl Write for LazyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.get_or_create_file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.get_or_create_file()?.flush()
    }
}
