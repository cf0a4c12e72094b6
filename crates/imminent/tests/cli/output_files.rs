//! Output files under closed pipes, redirections and signals.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub const OLD_CONTENT: &str = "old content";

const CLOCK: &str = r#"
inputs = ["unused"]
outputs = ["tick"]
parameters.period = 1
components.clock = { type = "pulse_generator", period = "period" }
couplings.clock.output = "tick"
"#;

const SIGINT: u32 = 2;
const SIGHUP: u32 = 1;

fn create_project() -> TempDir {
    create_directory(&[("m.toml", CLOCK), ("old.csv", OLD_CONTENT), ("old.svg", OLD_CONTENT)])
}

/// Creates a shell command in which `$0` is the program.
fn create_shell_command(directory: &TempDir, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.current_dir(directory).args(["-c", script]).arg(create_imminent().get_program());
    command
}

fn spawn_command(directory: &TempDir, arguments: &str) -> Child {
    let mut command = create_shell_command(directory, &format!("exec \"$0\" {arguments}"));
    spawn_piped(command.stdin(Stdio::piped()))
}

/// Runs the program with a standard output whose reader has already exited.
fn run_with_closed_pipe(directory: &TempDir, arguments: &str) -> (i32, String) {
    let mut command = create_imminent();
    command.current_dir(directory).args(arguments.split(' ')).stdout(io::pipe().unwrap().1);
    let (code, _, stderr) = capture_output(&mut command);
    (code, stderr)
}

pub fn list_files(directory: impl AsRef<Path>) -> Vec<String> {
    let names =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

fn has_handler(process_id: u32, signal: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
}

/// Waits until the program handles SIGTERM, which the shell that starts it never does.
pub fn wait_for_handlers(process_id: u32) {
    wait_until(|| has_handler(process_id, 15));
    assert!(has_handler(process_id, SIGINT));
}

/// Waits until the process has used 0.2 s of CPU time, so that its simulation has started.
pub fn wait_for_cpu_time(process_id: u32) {
    wait_until(|| {
        let status = fs::read_to_string(format!("/proc/{process_id}/stat")).unwrap();
        assert!(!status.contains(") Z "), "the process has exited");
        status.split(' ').nth(13).unwrap().parse::<u32>().unwrap() >= 20
    });
}

pub fn wait_for_partial_file(directory: &TempDir) {
    wait_until(|| list_files(directory).iter().any(|name| name.contains(".partial-")));
}

#[test]
fn a_closed_pipe_leaves_the_other_outputs_complete() {
    let directory = create_project();
    for (piped, other) in [
        ("run m.toml --until 30000 --outputs -", "--trace FILE.csv"),
        ("run m.toml --until 30000 --trace /dev/stdout --trace-format csv", "--outputs FILE.csv"),
        ("run m.toml --until 50 --real-time 1e6 --outputs -", "--trace FILE.csv"),
        ("run m.toml --until 50 --real-time 1e6 --place a=* --outputs -", "--plot FILE.svg"),
        ("sweep m.toml --until 5 --csv -", "--plot FILE.svg"),
    ] {
        let [actual, expected] = ["actual", "expected"].map(|name| other.replace("FILE", name));
        let (code, stderr) = run_with_closed_pipe(&directory, &format!("{piped} {actual}"));
        assert_eq!(code, 0, "{piped}: {stderr}");
        assert_eq!(run_cli(&directory, &format!("{piped} {expected}")).0, 0);
        let [actual, expected] =
            [actual, expected].map(|flag| read_file(&directory, flag.split_once(' ').unwrap().1));
        assert!(actual == expected, "{piped}");
    }
}

#[test]
fn a_closed_pipe_fails_an_endless_run_that_has_other_outputs() {
    let directory = create_project();
    let (code, stderr) = run_with_closed_pipe(&directory, "run m.toml --outputs - --trace new.csv");
    assert!(code == 1 && stderr.contains("the pipe was closed"), "{stderr}");
    assert!(!directory.path().join("new.csv").exists());
}

#[test]
fn a_closed_pipe_does_not_hide_another_failure() {
    let directory = create_project();
    let (code, stderr) = run_with_closed_pipe(&directory, "sweep m.toml --until 5 --csv /dev/full");
    assert!(code == 1 && stderr.contains("cannot write `/dev/full`"), "{stderr}");
}

#[test]
fn two_outputs_with_one_path_are_rejected_and_create_no_file() {
    let directory = create_project();
    symlink("new.csv", directory.path().join("link.csv")).unwrap();
    fs::hard_link(directory.path().join("old.csv"), directory.path().join("hard.csv")).unwrap();
    let expected_files = list_files(&directory);
    for arguments in [
        "run m.toml --outputs new.csv --trace ./new.csv",
        "run m.toml --outputs link.csv --trace new.csv",
        "run m.toml --outputs hard.csv --trace old.csv",
        "run m.toml --outputs - --plot /dev/stdout",
        "run m.toml --real-time --outputs new.csv --record new.csv",
        "run m.toml --place a=* --outputs new.svg --plot new.svg",
        "sweep m.toml --csv new.svg --plot new.svg",
    ] {
        assert_exit(run_cli(&directory, &format!("{arguments} --until 1")), 2, "two options write to");
        assert_eq!(list_files(&directory), expected_files, "{arguments}");
    }
    let discard_all = "\"$0\" run m.toml --until 1 --outputs /dev/null --plot /dev/null > /dev/null";
    let result = capture_output(&mut create_shell_command(&directory, discard_all));
    assert_eq!(result, (0, String::new(), String::new()));
}

#[test]
fn a_path_to_an_open_stream_appends_to_it_and_is_not_mixed_with_the_summary() {
    for arguments in ["run m.toml --until 2 --outputs", "sweep m.toml --until 2 --csv"] {
        let expected = run_cli(create_project(), &format!("{arguments} -")).1;
        for redirection in ["/dev/stdout >>", "/dev/fd/1 >>", "old.csv >>", "/dev/fd/3 3>>"] {
            let directory = create_project();
            let script = format!("\"$0\" {arguments} {redirection}old.csv");
            assert_eq!(capture_output(&mut create_shell_command(&directory, &script)).0, 0, "{script}");
            assert_eq!(read_file(&directory, "old.csv"), format!("{OLD_CONTENT}{expected}"), "{script}");
        }
    }
}

#[test]
fn a_redirected_input_is_not_overwritten() {
    let content = "time,port,value\n1,unused,2\n";
    let directory = create_directory(&[("m.toml", CLOCK), ("in.csv", content)]);
    for arguments in [
        "run m.toml --inputs - --outputs in.csv < in.csv",
        "run m.toml --inputs /dev/stdin --trace in.csv < in.csv",
        "run m.toml --real-time --stdin --record in.csv < in.csv",
        "run m.toml --inputs in.csv --outputs - >> in.csv",
        "sweep m.toml --inputs - --csv in.csv < in.csv",
        "report m.toml --inputs - -o in.csv < in.csv",
    ] {
        assert_exit(
            capture_output(&mut create_shell_command(&directory, &format!("\"$0\" {arguments} --until 2"))),
            2,
            "choose another output path",
        );
        assert_eq!(read_file(&directory, "in.csv"), content);
    }
}

#[test]
fn a_committed_file_keeps_its_link_and_permissions() {
    let directory = create_project();
    let get_mode = |name| fs::metadata(directory.path().join(name)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(directory.path().join("old.csv"), PermissionsExt::from_mode(0o666)).unwrap();
    symlink("old.csv", directory.path().join("link.csv")).unwrap();
    let script = "umask 027; \"$0\" run m.toml --until 1 --outputs link.csv --trace new.csv";
    assert_eq!(capture_output(&mut create_shell_command(&directory, script)).0, 0);
    assert!(read_file(&directory, "old.csv").starts_with("time,port,value\n"));
    assert_eq!([get_mode("old.csv"), get_mode("new.csv")], [0o666, 0o640]);
}

#[test]
fn an_interrupted_command_that_finished_nothing_keeps_the_old_files() {
    for arguments in [
        "sweep m.toml --json --csv old.csv --plot old.svg",
        "run m.toml --json --real-time 1e-9 --outputs old.csv --plot old.svg",
        "run m.toml --json --real-time 1e-9 --place a=* --outputs old.csv --plot old.svg",
    ] {
        let directory = create_project();
        let child = spawn_command(&directory, arguments);
        wait_for_handlers(child.id());
        send_signals(child.id(), &["INT"]);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130), "{arguments}: {output:?}");
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["interrupted"], true);
        assert_eq!(["old.csv", "old.svg"].map(|name| read_file(&directory, name)), [OLD_CONTENT; 2]);
        assert_eq!(list_files(&directory), ["m.toml", "old.csv", "old.svg"]);
    }
}

#[test]
fn an_interrupted_report_has_a_repeat_command_that_runs() {
    let directory =
        create_directory(&[("m.toml", &format!("until = 'horizon'\nparameters.horizon = 1{CLOCK}"))]);
    let child = spawn_command(&directory, "report m.toml --set horizon=1e10 --set period=2 -o -");
    wait_for_cpu_time(child.id());
    send_signals(child.id(), &["INT"]);
    let command =
        crate::graphics::extract_command(str::from_utf8(&child.wait_with_output().unwrap().stdout).unwrap());
    assert!(command.contains("--until") && command.contains("--set period=2"), "{command}");
    let (code, _, stderr) = run_cli(&directory, &command);
    assert_eq!(code, 0, "{command}: {stderr}");
}

#[test]
fn a_hangup_or_a_duplicated_signal_completes_the_files() {
    for signals in [&["HUP"][..], &["TERM", "TERM"], &["HUP", "TERM"]] {
        let directory = create_project();
        let child = spawn_command(&directory, "run m.toml --json --outputs old.csv");
        wait_for_partial_file(&directory);
        // The test runner may itself have been started by `nohup`.
        let signals = if has_handler(child.id(), SIGHUP) { signals } else { &["TERM"] };
        send_signals(child.id(), signals);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130), "{signals:?}");
        let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
        let last_time = parse_rows(&read_file(&directory, "old.csv")).pop().unwrap().0;
        assert_eq!(last_time.parse().ok(), summary["time"].as_f64());
        assert_eq!(summary["interrupted"], true);
    }
}

#[test]
fn nohup_still_ignores_a_hangup() {
    let directory = create_project();
    let mut command = create_shell_command(
        &directory,
        "exec nohup \"$0\" run m.toml --real-time --until 1e9 --stdin --record -",
    );
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines();
    rows.next().unwrap().unwrap();
    let handles_hangup = has_handler(child.id(), SIGHUP);
    send_signals(child.id(), &["HUP", "TERM"]);
    assert_eq!((handles_hangup, child.wait().unwrap().code()), (false, Some(130)));
}

#[test]
fn a_later_signal_ends_a_blocked_run_and_commits_no_file() {
    let directory = create_project();
    // The first 64 KiB of rows fill the pipe, which nothing drains.
    let mut child = spawn_command(&directory, "run m.toml --until 1e5 --outputs - --trace new.csv");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    wait_until(|| {
        send_signals(child.id(), &["INT"]);
        child.try_wait().unwrap().is_some()
    });
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(!directory.path().join("new.csv").exists());
}
