//! `imminent run` and `imminent blocks`.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::*;

const ENDLESS_MODEL: &str = r#"
outputs = ["tick"]
parameters.period = 1
components.clock = { type = "pulse_generator", period = "period" }
couplings.clock.output = "tick"
"#;

/// Creates a directory with a model file and an existing output file, and returns it with the paths of both.
fn create_project(model: &str) -> (TempDir, PathBuf, String) {
    let directory = create_directory(&[("model.toml", model), ("out.csv", "old content")]);
    let (file, output) = (directory.path().join("model.toml"), directory.path().join("out.csv"));
    (directory, file, output.to_str().unwrap().into())
}

#[test]
fn flags_override_the_file() {
    let (directory, model, output) = create_project(ENDLESS_MODEL);
    let json = run_model(&model, &["--until", "1", "--set", "period=1/2", "--json", "--outputs", &output]);
    assert_eq!(json, "{\"time\":1,\"transitions\":2,\"results\":{},\"warnings\":[]}\n");
    assert_eq!(fs::read_to_string(output).unwrap(), "time,port,value\n0.5,tick,1.0\n1.0,tick,1.0\n");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}

#[test]
fn the_seed_determines_a_run() {
    let run_with_seed =
        |seed| run_model(&get_example_path("mm1"), &["--until", "5000", "--json", "--seed", seed]);
    assert_eq!(run_with_seed("7"), run_with_seed("7"));
    assert_ne!(run_with_seed("7"), run_with_seed("8"));
}

#[test]
fn a_rejected_run_modifies_no_file() {
    let (_directory, model, output) = create_project(ENDLESS_MODEL);
    for (set, expected) in
        [("perod=1", "did you mean `period`"), ("period=-1", "negative"), ("period", "NAME=VALUE")]
    {
        assert_exit(try_run_model(&model, &["--set", set, "--outputs", &output]), 2, expected);
        assert_eq!(fs::read_to_string(&output).unwrap(), "old content");
    }
    assert_eq!(capture_output(create_run_command(&model, &["--until", "1", "--outputs"]).arg(&model)).0, 2);
    assert_eq!(fs::read_to_string(&model).unwrap(), ENDLESS_MODEL);
}

#[test]
fn a_failed_run_keeps_the_old_file_and_its_own_rows() {
    let invalid_input = "components.plan = { type = 'schedule', events = [[2.5, -1]] }\ncouplings.plan.output = 'clock.period'";
    let (_directory, model, output) = create_project(&format!("{ENDLESS_MODEL}{invalid_input}"));
    let (code, _, stderr) = try_run_model(&model, &["--outputs", &output]);
    assert!(code == 1 && stderr.contains("`clock` failed in `external` at time 2.5"), "{stderr}");
    assert_eq!(fs::read_to_string(&output).unwrap(), "old content");
    let partial = stderr.split('`').find(|path| path.contains("out.partial-")).unwrap();
    assert_eq!(parse_rows(&fs::read_to_string(partial).unwrap()).len(), 2);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (_directory, model, _) = create_project(ENDLESS_MODEL);
    let mut child = spawn_piped(&mut create_run_command(&model, &["--outputs", "-"]));
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let (_directory, model, _) = create_project(ENDLESS_MODEL);
    for until in ["1", "inf"] {
        let result = try_run_model(&model, &["--until", until, "--outputs", "/dev/full"]);
        assert_exit(result, 1, "cannot write `/dev/full`");
    }
}

#[cfg(unix)]
#[test]
fn sigint_keeps_every_row_up_to_the_last_step() {
    let (_directory, model, _) = create_project(ENDLESS_MODEL);
    let mut child = spawn_piped(&mut create_run_command(&model, &["--outputs", "-", "--json"]));
    let (mut stdout, mut csv) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut csv).unwrap();
    send_signals(child.id(), &["INT"]);
    stdout.read_to_string(&mut csv).unwrap();
    let output = child.wait_with_output().unwrap();
    let summary: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(csv.ends_with(&format!("\n{}.0,tick,1.0\n", summary["time"])));
}

#[test]
fn blocks_are_listed_and_described() {
    let (_, list, _) = capture_output(create_imminent().arg("blocks"));
    assert!(imminent::catalog().blocks().iter().all(|block| list.contains(block.name())));
    assert!(capture_output(create_imminent().args(["blocks", "server"])).1.contains("queue_limit = inf"));
    assert_exit(capture_output(create_imminent().args(["blocks", "sever"])), 2, "did you mean `server`");
}

#[test]
fn the_manual_of_blocks_is_current() {
    const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p imminent manual -->\n";
    let path = resolve_crate_path("../../docs/blocks.md");
    let actual = fs::read_to_string(&path).unwrap().replace('\r', "");
    let expected =
        format!("{}{MARKER}{}", actual.split_once(MARKER).unwrap().0, imminent::catalog().manual());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    } else {
        assert!(actual == expected, "docs/blocks.md is stale; run this test with UPDATE_DOCS=1");
    }
}

#[test]
fn a_python_class_needs_the_python_package() {
    let directory = create_directory(&[("m.toml", r#"components.cpu = { type = "models.py:Processor" }"#)]);
    let (code, _, stderr) = run_cli(directory, "run m.toml");
    assert_eq!(code, 2);
    assert!(
        stderr.contains("`Processor` is a Python class, so this model needs Imminent's Python package"),
        "{stderr}"
    );
}

#[test]
fn the_license_notices_cover_direct_and_indirect_dependencies() {
    let (code, notices, _) = run_cli(EXAMPLES, "licenses");
    let titles = String::from_iter(notices.lines().filter(|line| line.starts_with("==== ")));
    assert!(
        code == 0 && [" serde-", " ring-", " clap_lex-"].iter().all(|name| titles.contains(name)),
        "{titles}"
    );
    assert!(notices.contains("Apache Arrow") && !titles.contains(" xdevs-"));
}
