//! Packs a model as a co-simulation FMU of FMI 3.0. `imminent export-fmu` is built on this.
//!
//! The FMU's library is a small proxy. For each instance it starts a copy of the exporting program from the FMU's
//! resources, which then calls [`serve`]. So exporting needs no compiler, and the FMU needs nothing installed.

#[cfg(unix)]
#[path = "../../runtime/connection.rs"]
mod connection;
mod description;
mod elf;
mod manifest;
mod protocol;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod simulator;
#[cfg(unix)]
mod trial;

use std::env::consts::DLL_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use imminent_config::diagnostics::{BuildError, Diagnostic};

use crate::archive::write_archive;
use crate::extraction::{DESCRIPTION_PATH, get_platform_tuple};
pub use manifest::Manifest;
pub use protocol::SERVE_COMMAND;
#[cfg(unix)]
pub use server::serve;

/// Fails, since no FMU is exported on this platform.
#[cfg(not(unix))]
pub fn serve(_: Result<(&Manifest, &dyn imminent_config::factory::Recipe), String>) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

const PROXY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/proxy"));
const LAUNCHER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
/// The path that `runtime/launcher.rs` loads.
const EXTENSION_PATH: &str = "runtime/libimminent.so";

/// The reason why a model cannot be exported.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The model is invalid.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// The model cannot start.
    #[error(transparent)]
    Start(#[from] imminent_core::Error),
    /// An FMU cannot contain the model, or this build cannot export.
    #[error("{0}")]
    Unsupported(String),
    /// The model does not start with only the files of the FMU.
    #[error("the FMU would not start: {0}")]
    Incomplete(String),
    /// A file cannot be read.
    #[error("cannot pack `{}`: {}", .0.display(), .1)]
    File(PathBuf, std::io::Error),
}

/// The program that an FMU contains to run its model.
pub enum Runtime {
    /// An executable that calls [`serve`] when its argument is [`SERVE_COMMAND`].
    Executable(PathBuf),
    /// The extension module of the Python package, whose C function `imminent_serve_fmu` calls [`serve`].
    PythonExtension(PathBuf),
}

/// Returns the bytes of an FMU called `name`. Equal arguments give equal bytes.
///
/// `files` has the path in the FMU's resources, and the path on disk, of each file that the model reads.
/// `license_notices` are those of `runtime`.
///
/// # Errors
/// Fails if a file cannot be read, if this platform or `runtime` does not support exporting, or if `runtime`
/// cannot initialize the model in a directory that has only `files`.
pub fn pack_fmu(
    name: &str,
    mut manifest: Manifest,
    files: &[(String, PathBuf)],
    runtime: &Runtime,
    license_notices: &str,
) -> Result<Vec<u8>, ExportError> {
    let read_file = |path: &Path| fs::read(path).map_err(|error| ExportError::File(path.into(), error));
    let reject = |message: &str| ExportError::Unsupported(message.into());
    if PROXY.is_empty() || LAUNCHER.is_empty() {
        return Err(reject("this build cannot export FMUs, which needs a Unix system with shared libraries"));
    }
    let mut resources = Vec::new();
    match runtime {
        Runtime::Executable(path) => resources.push((protocol::SIMULATOR_PATH, read_file(path)?)),
        Runtime::PythonExtension(path) => {
            let mut library = read_file(path)?;
            elf::weaken_python_symbols(&mut library).ok_or_else(|| {
                reject("the Python package exports FMUs only on Linux; use the native `imminent` command")
            })?;
            resources.extend([(protocol::SIMULATOR_PATH, LAUNCHER.into()), (EXTENSION_PATH, library)]);
        }
    }
    for (archive_path, path) in files {
        resources.push((archive_path, read_file(path)?));
    }
    let encode = |manifest: &Manifest| postcard::to_vec(manifest).map_err(|error| reject(&error.to_string()));
    let mut digest = crc32fast::Hasher::new();
    digest.update(&encode(&manifest)?);
    resources.iter().for_each(|(_, bytes)| digest.update(bytes));
    manifest.token = format!("imminent-{:08x}", digest.finalize());
    resources.push((manifest::MANIFEST_PATH, encode(&manifest)?));
    let mut paths = std::collections::HashSet::new();
    if let Some((path, _)) = resources.iter().find(|(path, _)| !paths.insert(*path)) {
        return Err(reject(&format!("the FMU would have two files at `resources/{path}`")));
    }
    #[cfg(unix)]
    trial::initialize_instance(&resources, &manifest.token).map_err(ExportError::Incomplete)?;

    let (identifier, mut xml) = (convert_to_identifier(name), String::new());
    description::write_description(&manifest, name, &identifier, &mut xml)
        .expect("a `String` accepts any text");
    let entries = [
        (DESCRIPTION_PATH.into(), xml.as_bytes()),
        (format!("binaries/{}/{identifier}{DLL_SUFFIX}", get_platform_tuple()), PROXY),
        ("documentation/licenses/imminent.txt".into(), license_notices.as_bytes()),
    ];
    let resources = resources.iter().map(|(path, bytes)| (format!("resources/{path}"), &bytes[..]));
    let add_permissions = |(path, bytes): (String, _)| {
        let is_program = path.starts_with("binaries/") || path.starts_with("resources/runtime/");
        (path, if is_program { 0o755 } else { 0o644 }, bytes)
    };
    write_archive(entries.into_iter().chain(resources).map(add_permissions))
        .map_err(|error| reject(&error.to_string()))
}

fn convert_to_identifier(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("model_{name}") }
}
