//! A broker process for runs on one machine.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, fs, io, thread};

use tempfile::TempDir;

use crate::mqtt::broker::Broker;
use crate::realtime::Error;

/// The shell stops the broker when its standard input closes, so the broker does not outlive even a killed parent.
const SCRIPT: &str = r#"PATH="$PATH:/usr/sbin:/usr/local/sbin"
command -v mosquitto >/dev/null || { echo "it is not installed" >&2; exit 1; }
[ ! -f plain ] || { umask 077; mosquitto_passwd -U plain >&2 && mv plain passwords; } || exit 1
mosquitto -c mosquitto.conf & read -r _; kill $!; wait"#;

const USER: &str = "imminent";

/// A `mosquitto` process that listens on a free loopback port until this value is dropped.
#[derive(Debug)]
pub struct LocalBroker {
    port: u16,
    directory: TempDir,
    shell: Option<Child>,
    password: Option<Password>,
}

struct Password(String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

impl LocalBroker {
    /// Starts a broker with a random password, which only [`broker`](Self::broker) provides.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `mosquitto` is not installed or does not start.
    pub fn start() -> Result<LocalBroker, Error> {
        let password =
            format!("{:016x}{:016x}", crate::mqtt::generate_unique_id(), crate::mqtt::generate_unique_id());
        // If root starts mosquitto, it switches to a user that cannot read the password file. For other users `user`
        // has no effect.
        LocalBroker::launch("user root\npassword_file passwords", Some(Password(password)))
    }

    /// Starts a broker that accepts anonymous clients.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `mosquitto` is not installed or does not start.
    pub fn start_anonymous() -> Result<LocalBroker, Error> {
        LocalBroker::with_configuration("allow_anonymous true")
    }

    /// Starts a broker with `configuration` after the `listener` line of its `mosquitto.conf`.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `mosquitto` is not installed or does not start.
    pub fn with_configuration(configuration: &str) -> Result<LocalBroker, Error> {
        LocalBroker::launch(configuration, None)
    }

    fn launch(configuration: &str, password: Option<Password>) -> Result<LocalBroker, Error> {
        let write_configuration = || {
            let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
            let directory = tempfile::tempdir()?;
            let common_configuration = "set_tcp_nodelay true\nlog_type error";
            fs::write(
                directory.path().join("mosquitto.conf"),
                format!("{common_configuration}\nlistener {port} 127.0.0.1\n{configuration}\n"),
            )?;
            if let Some(Password(password)) = &password {
                // Only its owner can read a temporary file.
                let mut file = tempfile::NamedTempFile::new_in(&directory)?;
                writeln!(file, "{USER}:{password}")?;
                file.persist(directory.path().join("plain"))?;
            }
            Ok(LocalBroker { port, directory, shell: None, password })
        };
        let mut broker = write_configuration().map_err(create_start_error)?;
        broker.restart().map(|()| broker)
    }

    /// Returns the TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Returns the connection settings, without TLS.
    pub fn broker(&self) -> Broker {
        let broker = Broker::new(&format!("127.0.0.1:{}", self.port)).expect("the loopback address is valid");
        self.password
            .iter()
            .fold(broker, |broker, Password(password)| broker.with_credentials(USER, password))
    }

    /// Shuts the broker down cleanly, and waits for it to exit.
    pub fn stop(&mut self) {
        // Waiting closes the shell's input.
        self.shell.take().map(|mut shell| shell.wait());
    }

    /// Stops the broker if it is running, and starts it on the same port.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `mosquitto` is not installed or does not start.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.stop();
        self.spawn().map_err(create_start_error)
    }

    fn spawn(&mut self) -> io::Result<()> {
        let log = self.directory.path().join("log");
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT]).current_dir(&self.directory);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        // A separate process group shields the broker from Ctrl-C, so that the nodes can still exchange their final
        // status.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        self.shell = Some(command.spawn()?);

        let start = Instant::now();
        while TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_err() {
            match find_first_error(&fs::read_to_string(&log)?) {
                Some(cause) => return Err(io::Error::other(cause)),
                None if start.elapsed() > Duration::from_secs(20) => {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                None => thread::sleep(Duration::from_millis(10)),
            }
        }
        Ok(())
    }
}

/// Returns the first line from the shell, or the first error from mosquitto. Its lines begin with a timestamp, and
/// include warnings and notes.
fn find_first_error(log: &str) -> Option<&str> {
    log.lines().find(|line| {
        line.contains("Error") || line.starts_with(char::is_alphabetic) && !line.starts_with("Warning:")
    })
}

fn create_start_error(cause: io::Error) -> Error {
    Error::Setup(format!("cannot start `mosquitto` as a broker: {cause}"))
}

impl Drop for LocalBroker {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn a_warning_is_not_a_startup_error() {
    let warning =
        "17: Warning: Mosquitto should not be run as root/administrator.\n17: Note: A key is old.\n";
    assert_eq!(find_first_error(warning), None);
    assert_eq!(find_first_error("it is not installed\n"), Some("it is not installed"));
    assert_eq!(
        find_first_error(&format!("{warning}17: Error: Address in use\n")),
        Some("17: Error: Address in use")
    );
}
