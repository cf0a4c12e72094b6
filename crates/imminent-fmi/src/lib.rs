//! Functional Mock-up Units (FMUs), the format in which Modelica tools and others exchange models.
//!
//! [`Fmu`] is a block that runs an FMU of FMI 2.0 or 3.0, and [`export`] packs a model as one.
//!
//! **An FMU is native code.** Building the block loads its library into this process, with all of the process's rights.

// `#[derive(Ports)]` names the facade crate.
extern crate imminent_core as imminent;

mod archive;
mod block;
mod cache;
mod description;
pub mod export;
mod extraction;
mod library_pool;
mod native;
mod time_scale;

pub use block::{Fmu, FmuBuilder};
pub use description::FmiInterface;
pub use imminent_continuous::integrator::Scheme;

/// Decompresses an FMU without writing a file, and returns the path of each entry. It is for the fuzz target.
#[doc(hidden)]
pub fn validate_archive(bytes: &[u8]) -> Result<Vec<std::path::PathBuf>, String> {
    let archive = archive::parse_archive(bytes.into())?;
    let read_entry = |entry: archive::Entry<'_>| entry.copy_to(&mut std::io::sink()).map(|()| entry.path);
    archive::list_entries(&archive)?
        .into_iter()
        .map(|entry| read_entry(entry).map_err(|it| it.to_string()))
        .collect()
}

/// Parses the text of a `modelDescription.xml`, and returns its number of variables. It is for the fuzz target.
#[doc(hidden)]
pub fn validate_description(xml: &str) -> Result<usize, String> {
    description::parse_description(xml).map(|description| description.variables.len())
}
