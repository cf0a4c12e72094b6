//! Extracts an FMU to a temporary directory, and finds its library there.

use std::collections::BTreeSet;
use std::env::consts::{ARCH, DLL_SUFFIX, OS};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::archive::{self, Entry};
use crate::description::{Capabilities, FmiInterface, ModelDescription, Version, parse_description};
use crate::library_pool::LibraryPool;
use crate::native::Library;

const MAX_DESCRIPTION_BYTES: u64 = 256 << 20;
pub const DESCRIPTION_PATH: &str = "modelDescription.xml";

type Result<T> = std::result::Result<T, String>;

/// An extracted FMU, which its blocks and their instances share.
pub struct ExtractedFmu {
    pub description: ModelDescription,
    /// A checksum of the contents of all entries.
    pub digest: u32,
    /// Indexed by [`FmiInterface`]. They are declared before `directory`, so that they are unloaded before its removal.
    libraries: [OnceLock<Result<LibraryPool>>; 2],
    pub directory: ExtractionDirectory,
}

/// A temporary directory that only the process that created it removes, and not a fork of that process.
pub struct ExtractionDirectory {
    pub path: PathBuf,
    process_id: u32,
}

impl ExtractionDirectory {
    fn create() -> io::Result<ExtractionDirectory> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix("imminent-fmu-").tempdir()?.keep();
        Ok(ExtractionDirectory { path, process_id: std::process::id() })
    }

    pub fn remove(&self) {
        if self.process_id == std::process::id() {
            // A failure only leaves temporary files behind.
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

impl Drop for ExtractionDirectory {
    fn drop(&mut self) {
        self.remove();
    }
}

impl ExtractedFmu {
    /// Extracts the FMU at `path`. It writes nothing until every entry's path and declared size are valid.
    pub fn extract(path: &Path) -> Result<ExtractedFmu> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > archive::MAX_BYTES) {
            return Err(format!("it has more than {} bytes, which is the limit", archive::MAX_BYTES));
        }
        let archive = archive::parse_archive(fs::read(path).map_err(|error| error.to_string())?)?;
        let entries = archive::list_entries(&archive)?;
        let description = read_description(&entries)?;
        let directory = ExtractionDirectory::create()
            .map_err(|error| format!("a temporary directory cannot be created: {error}"))?;
        let mut digest = crc32fast::Hasher::new();
        for entry in &entries {
            extract_entry(entry, &directory.path.join(&entry.path)).map_err(|error| {
                format!("its entry `{}` cannot be extracted: {error}", entry.path.display())
            })?;
            digest.update(&entry.header.crc32().to_le_bytes());
        }
        Ok(ExtractedFmu { description, digest: digest.finalize(), libraries: Default::default(), directory })
    }

    pub fn get_capabilities(&self, interface: FmiInterface) -> Result<&Capabilities> {
        let capabilities = self.description.interfaces[interface as usize].as_ref();
        capabilities.ok_or_else(|| format!("it does not support `{}`", interface.get_name()))
    }

    /// Returns a library for a new instance.
    pub fn acquire_library(&self, interface: FmiInterface) -> Result<Arc<Library>> {
        let is_reusable = !self.get_capabilities(interface)?.is_once_per_process;
        self.access_pool(interface, |pool| pool.acquire_library(is_reusable))
    }

    /// Loads the library of `interface`, unless an earlier call has.
    pub fn load_library(&self, interface: FmiInterface) -> Result<()> {
        self.access_pool(interface, |_| Ok(()))
    }

    fn access_pool<T>(
        &self,
        interface: FmiInterface,
        access: impl FnOnce(&LibraryPool) -> Result<T>,
    ) -> Result<T> {
        let load = || LibraryPool::load(self.find_library(interface)?, self.description.version);
        let pool = self.libraries[interface as usize].get_or_init(load).as_ref().map_err(String::clone);
        // A message names a file by its path in the archive.
        let directory = || format!("{}{}", self.directory.path.display(), std::path::MAIN_SEPARATOR);
        pool.and_then(access).map_err(|message| message.replace(&directory(), ""))
    }

    fn find_library(&self, interface: FmiInterface) -> Result<PathBuf> {
        let binaries = self.directory.path.join("binaries");
        let file_name = format!("{}{DLL_SUFFIX}", self.get_capabilities(interface)?.identifier);
        let mut platforms = vec![get_platform_tuple()];
        if self.description.version == Version::Fmi2 {
            let system = get_system_name().replace("windows", "win");
            // The older name has no architecture, and by convention means x86.
            platforms.insert(usize::from(!ARCH.starts_with("x86")), format!("{system}{}", usize::BITS));
        }
        if let Some(path) =
            platforms.iter().map(|it| binaries.join(it).join(&file_name)).find(|it| it.is_file())
        {
            return Ok(path);
        }
        let entries = fs::read_dir(&binaries).into_iter().flatten().flatten();
        let present = BTreeSet::from_iter(entries.map(|entry| entry.file_name().display().to_string()));
        let expected = format!("it has no `binaries/{}/{file_name}`", platforms[0]);
        Err(if platforms.iter().any(|platform| present.contains(platform)) {
            expected
        } else if present.is_empty() {
            format!("{expected}, nor a binary for any other platform; compile its sources first")
        } else {
            format!("{expected}, and is built only for `{}`", Vec::from_iter(present).join("`, `"))
        })
    }
}

/// Returns the name of this platform in FMI 3.0, such as `x86_64-linux`.
pub fn get_platform_tuple() -> String {
    format!("{ARCH}-{}", get_system_name())
}

fn get_system_name() -> &'static str {
    if OS == "macos" { "darwin" } else { OS }
}

fn read_description(entries: &[Entry<'_>]) -> Result<ModelDescription> {
    let entry = entries.iter().find(|entry| entry.path == Path::new(DESCRIPTION_PATH));
    let (entry, mut bytes) = (entry.ok_or(format!("it has no `{DESCRIPTION_PATH}`"))?, Vec::new());
    if entry.header.uncompressed_size_hint() > MAX_DESCRIPTION_BYTES {
        return Err(format!(
            "its `{DESCRIPTION_PATH}` has more than {MAX_DESCRIPTION_BYTES} bytes, which is the limit"
        ));
    }
    entry.copy_to(&mut bytes).map_err(|error| format!("its `{DESCRIPTION_PATH}` cannot be read: {error}"))?;
    // Some tools write descriptions of variables in a legacy encoding.
    parse_description(&String::from_utf8_lossy(&bytes))
        .map_err(|message| format!("its `{DESCRIPTION_PATH}` is invalid: {message}"))
}

/// A symbolic link becomes a regular file that contains its target, so that no path leads out of the directory.
fn extract_entry(entry: &Entry<'_>, path: &Path) -> io::Result<()> {
    if entry.header.is_dir() || entry.header.file_path().as_bytes().ends_with(b"\\") {
        return fs::create_dir_all(path);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    // An FMU may run a program from its resources, and many archives record no permissions.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
    entry.copy_to(&mut options.write(true).create(true).truncate(true).open(path)?)
}
