//! The simulator process of one instance.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, thread};

use super::protocol::{Message, SERVE_COMMAND, SIMULATOR_PATH, SUCCESS};

const MAX_START_ATTEMPTS: u32 = 100;
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// The simulator's standard input is one end of a socket pair, and it exits when the other end closes.
pub struct Connection {
    socket: BufReader<UnixStream>,
    simulator: Child,
}

impl Connection {
    pub fn open(resources: &Path) -> io::Result<Connection> {
        let path = std::path::absolute(resources.join(SIMULATOR_PATH))?;
        // Many importers extract files without their permissions.
        let mode = fs::metadata(&path)?.permissions().mode();
        if mode & 0o100 == 0 {
            fs::set_permissions(&path, PermissionsExt::from_mode(mode | 0o111))?;
        }
        let (socket, other_end) = UnixStream::pair()?;
        let mut command = Command::new(path);
        // In its own process group, the simulator leaves Ctrl-C to the importer.
        command.arg(SERVE_COMMAND).current_dir(resources).stdin(OwnedFd::from(other_end)).process_group(0);
        for _ in 1..MAX_START_ATTEMPTS {
            match command.spawn() {
                // A process that another thread started during the extraction briefly has the file open for writing.
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    thread::sleep(RETRY_INTERVAL)
                }
                result => return Ok(Connection { socket: BufReader::new(socket), simulator: result? }),
            }
        }
        Err(io::ErrorKind::ExecutableFileBusy.into())
    }

    /// Sends a request, and returns the response or its error message.
    pub fn request(&mut self, code: u64, words: &[u64], bytes: &[u8]) -> Result<Message, String> {
        let request = Message { code, words: words.into(), bytes: bytes.into() };
        match request.write(self.socket.get_mut()).and_then(|()| Message::read(&mut self.socket)) {
            Ok(response) if response.code == SUCCESS => Ok(response),
            Ok(response) => Err(String::from_utf8_lossy(&response.bytes).into()),
            Err(error) => Err(match self.close() {
                Ok(status) => format!("the simulator process has ended, with {status}"),
                Err(_) => format!("the connection to the simulator process failed: {error}"),
            }),
        }
    }

    fn close(&mut self) -> io::Result<std::process::ExitStatus> {
        // It fails only if the simulator has already closed its end.
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
        self.simulator.wait()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
