//! Helpers that create files, run the binary and check its output.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

/// Only a failing test waits this long.
pub const TIMEOUT: Duration = Duration::from_secs(60);

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

pub fn get_example_path(name: &str) -> PathBuf {
    Path::new(EXAMPLES).join(format!("{name}.toml"))
}

pub fn resolve_crate_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the model files in `directory` and its subdirectories, sorted by path. It omits the directory `fmu`, whose
/// models need an export first.
pub fn find_models(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| !path.ends_with("fmu"));
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { find_models(path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "toml")).collect()
}

/// Creates a temporary directory with these file names and contents.
pub fn create_directory(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    files.iter().for_each(|(name, content)| fs::write(directory.path().join(name), content).unwrap());
    directory
}

pub fn read_file(directory: &TempDir, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

pub fn create_imminent() -> Command {
    Command::new(env!("CARGO_BIN_EXE_imminent"))
}

pub fn create_run_command(file: &Path, flags: &[&str]) -> Command {
    let mut command = create_imminent();
    command.arg("run").arg(file).args(flags);
    command
}

/// Runs `command`, and returns its exit code, standard output and standard error.
pub fn capture_output(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// Runs the binary in `directory` with the space-separated `arguments`.
pub fn run_cli(directory: impl AsRef<Path>, arguments: &str) -> (i32, String, String) {
    capture_output(create_imminent().current_dir(&directory).args(arguments.split(' ')))
}

pub fn try_run_model(file: &Path, flags: &[&str]) -> (i32, String, String) {
    capture_output(&mut create_run_command(file, flags))
}

/// Asserts the exit code of a command, and that its standard error contains `message`.
#[track_caller]
pub fn assert_exit((code, _, stderr): (i32, String, String), expected_code: i32, message: &str) {
    assert!(code == expected_code && stderr.contains(message), "no `{message}` or code {code}: {stderr}");
}

pub fn spawn_piped(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs a model file, asserts success, and returns the standard output.
pub fn run_model(file: &Path, flags: &[&str]) -> String {
    let (code, stdout, stderr) = try_run_model(file, flags);
    assert_eq!(code, 0, "{}: {stderr}", file.display());
    stdout
}

/// Parses the time, port and value of each row. The time is normalized without loss, so that `1.0` equals `1`.
pub fn parse_rows(csv: &str) -> Vec<(String, String, f64)> {
    assert_eq!(csv.lines().next(), Some("time,port,value"));
    let cells = csv.lines().skip(1).map(|row| row.split(',').collect::<Vec<_>>());
    let normalize_time = |text: &str| text.parse::<imminent::Time>().unwrap().to_string();
    cells.map(|row| (normalize_time(row[0]), row[1].into(), row[2].parse().unwrap())).collect()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "the condition did not become true");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Sends the signals, in order, from one process.
pub fn send_signals(process_id: u32, names: &[&str]) -> ExitStatus {
    let script = String::from_iter(names.iter().map(|name| format!("kill -{name} {process_id};")));
    Command::new("sh").args(["-c", &script]).status().unwrap()
}

/// The variable that sets the seconds between SIGTERM and SIGKILL for a rank.
#[cfg(feature = "mpi")]
pub const KILL_TIMEOUT_VARIABLE: &str = "OMPI_MCA_odls_base_sigkill_timeout";

/// Creates an `mpirun` command from rank counts and commands. It uses only shared memory and loopback.
#[cfg(feature = "mpi")]
pub fn create_mpirun(groups: &[(usize, &Command)]) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "120"]);
    command.envs([
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_mpi_yield_when_idle", "1"),
        (KILL_TIMEOUT_VARIABLE, "0"),
    ]);
    for (index, (ranks, rank)) in groups.iter().enumerate() {
        command.args((index > 0).then_some(":")).args(["-n", &ranks.to_string()]);
        command
            .args(rank.get_current_dir().into_iter().flat_map(|directory| [Path::new("--wdir"), directory]));
        command.arg(rank.get_program()).args(rank.get_args()).arg("--mpi");
    }
    command
}
