//! Real-time runs. Each test that needs a broker starts its own `mosquitto` on the loopback interface.

mod certificates;
mod credentials;
mod nodes;
mod single_process;
mod topics;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fs, thread};

use imminent::mqtt::LocalBroker;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const ADDER: &str = r#"
inputs = ["number"]
outputs = ["total"]
components.adder = { type = "sum" }
components.news = { type = "function", formula = "input", when = "t > 0" }
couplings = { "number" = "adder.input", "adder.output" = "news.input", "news.output" = "total" }
"#;

/// A temporary directory with a model file.
struct Project(TempDir);

impl Project {
    fn new(model: &str) -> Project {
        Project(create_directory(&[("model.toml", model)]))
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = create_imminent();
        command.current_dir(&self.0).args(["run", "model.toml"]).args(flags.split_whitespace());
        command
    }

    /// Starts a run that writes its rows to standard output, and its JSON summary to standard error.
    fn start(&self, flags: &str) -> RunningProcess {
        RunningProcess::start(&mut self.command(&format!("{flags} --json --outputs -")))
    }

    /// Calls [`start`](Self::start) with the broker at `port` on the loopback interface.
    fn connect(&self, port: u16, flags: &str) -> RunningProcess {
        self.start(&format!("--broker 127.0.0.1:{port} {flags}"))
    }

    fn expect_rejection(&self, flags: &str) -> String {
        let (code, _, stderr) = capture_output(&mut self.command(flags));
        assert_eq!(code, 2, "{flags}: {stderr}");
        stderr
    }
}

struct RunningProcess {
    child: Child,
    lines: mpsc::Receiver<String>,
    rows: Vec<String>,
}

struct FinishedProcess {
    code: Option<i32>,
    rows: Vec<String>,
    stderr: String,
}

impl RunningProcess {
    /// Returns once the CSV header has arrived, or the process has exited.
    fn start(command: &mut Command) -> RunningProcess {
        let mut child = spawn_piped(command.stdin(Stdio::piped()));
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let _header = lines.recv_timeout(TIMEOUT);
        RunningProcess { child, lines, rows: Vec::new() }
    }

    fn read_row(&mut self) -> &str {
        self.rows.push(self.lines.recv_timeout(TIMEOUT).expect("a row arrives before the timeout"));
        self.rows.last().unwrap()
    }

    fn send_signal(&self, name: &str) {
        assert!(send_signals(self.child.id(), &[name]).success());
    }

    fn wait(mut self) -> FinishedProcess {
        self.child.stdin.take();
        loop {
            match self.lines.recv_timeout(TIMEOUT) {
                Ok(row) => self.rows.push(row),
                Err(error) => break assert_eq!(error, mpsc::RecvTimeoutError::Disconnected, "the run hangs"),
            }
        }
        let mut stderr = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        let code = self.child.wait().unwrap().code();
        FinishedProcess { code, rows: std::mem::take(&mut self.rows), stderr }
    }
}

impl Drop for RunningProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl FinishedProcess {
    #[track_caller]
    fn parse_summary(&self) -> Value {
        assert!(matches!(self.code, Some(0 | 130)), "{}", self.stderr);
        serde_json::from_str(self.stderr.lines().last().unwrap()).unwrap()
    }

    /// Returns the value of each row.
    fn list_values(&self) -> Vec<&str> {
        self.rows.iter().map(|row| row.splitn(3, ',').last().unwrap()).collect()
    }

    #[track_caller]
    fn assert_failed_with(&self, expected: &str) {
        let Self { code, stderr, .. } = self;
        assert!(*code == Some(1) && stderr.contains(expected), "{code:?}: {stderr}");
    }
}

/// Creates a `mosquitto_pub` or `mosquitto_sub` command.
fn create_client(name: &str, broker: &LocalBroker, flags: &str) -> Command {
    let mut command = Command::new(format!("mosquitto_{name}"));
    command
        .args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-V", "5", "-q", "2"])
        .args(flags.split(' '));
    command
}

fn publish(broker: &LocalBroker, topic: &str, payload: &[u8]) {
    let mut child =
        create_client("pub", broker, &format!("-s -t {topic}")).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(payload).unwrap();
    assert!(child.wait().unwrap().success());
}

/// A TCP proxy to a broker, which can drop its connections or stop forwarding.
struct Proxy {
    port: u16,
    sockets: Arc<Mutex<Vec<TcpStream>>>,
    is_frozen: Arc<AtomicBool>,
}

impl Proxy {
    fn start(broker: &LocalBroker) -> Proxy {
        let (listener, broker_port) = (TcpListener::bind("127.0.0.1:0").unwrap(), broker.port());
        let port = listener.local_addr().unwrap().port();
        let proxy = Proxy { port, sockets: Arc::default(), is_frozen: Arc::default() };
        let (sockets, is_frozen) = (proxy.sockets.clone(), proxy.is_frozen.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", broker_port)) else { continue };
                let mut sockets = sockets.lock().unwrap();
                for pair in [[&client, &server], [&server, &client]] {
                    let [source, destination] = pair.map(|socket| socket.try_clone().unwrap());
                    let is_frozen = is_frozen.clone();
                    thread::spawn(move || forward_bytes(source, destination, &is_frozen));
                }
                sockets.extend([client, server]);
            }
        });
        proxy
    }

    fn disconnect(&self) {
        self.sockets.lock().unwrap().drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Keeps the connections open and discards their data, so that the broker seems frozen.
    fn freeze(&self) {
        self.is_frozen.store(true, Ordering::SeqCst);
    }
}

fn forward_bytes(
    mut source: TcpStream,
    mut destination: TcpStream,
    is_frozen: &AtomicBool,
) -> io::Result<()> {
    destination.set_nodelay(true)?;
    let mut buffer = [0; 1 << 14];
    while let Ok(length @ 1..) = source.read(&mut buffer)
        && (is_frozen.load(Ordering::SeqCst) || destination.write_all(&buffer[..length]).is_ok())
    {}
    destination.shutdown(Shutdown::Both)
}
