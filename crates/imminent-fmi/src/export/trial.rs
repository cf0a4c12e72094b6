//! Starts the simulator of an FMU before it is packed, to detect a file that the model needs and the FMU lacks.

use std::path::Path;
use std::{fs, io};

use super::connection::Connection;
use super::protocol::operation;

/// Initializes an instance in a temporary directory that has only `resources`, as an importer would.
///
/// It returns the simulator's error. If the system cannot start one there, as with `noexec`, nothing is checked.
pub fn initialize_instance(resources: &[(&str, Vec<u8>)], token: &str) -> Result<(), String> {
    let Ok(directory) = tempfile::Builder::new().prefix("imminent-fmu-").tempdir() else { return Ok(()) };
    let opened =
        write_resources(resources, directory.path()).and_then(|()| Connection::open(directory.path()));
    let Ok(mut connection) = opened else { return Ok(()) };
    connection.request(operation::INSTANTIATE, &[0, 0], token.as_bytes())?;
    connection.request(operation::ENTER_INITIALIZATION, &[0.0_f64.to_bits()], &[])?;
    connection.request(operation::EXIT_INITIALIZATION, &[], &[]).map(drop)
}

fn write_resources(resources: &[(&str, Vec<u8>)], directory: &Path) -> io::Result<()> {
    resources.iter().try_for_each(|(name, bytes)| {
        let path = directory.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, bytes)
    })
}
