//! Runs on threads and on MPI ranks write the same bytes as a sequential run.

#[cfg(feature = "mpi")]
mod ranks;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

pub fn list_all_models() -> Vec<PathBuf> {
    [find_models(resolve_crate_path("tests/conformance")), find_models(EXAMPLES)].concat()
}

/// Returns the exit code, the summary, the outputs, the trace and the first line of any error.
fn capture_run(
    create_command: impl Fn(&[&str]) -> Command,
    model: &Path,
    is_traced: bool,
) -> (i32, [String; 4]) {
    let directory = tempfile::tempdir().unwrap();
    let files =
        ["outputs.csv", "trace.csv"].map(|name| directory.path().join(name).to_str().unwrap().to_owned());
    let mut flags = vec!["--json", "--outputs", &files[0]];
    if !model.starts_with(resolve_crate_path("tests")) {
        // The oscillator takes so many small steps that ranks would need minutes on a busy machine.
        flags.extend(["--until", if model.ends_with("examples/oscillator.toml") { "0.3" } else { "3" }]);
    }
    if is_traced && !model.ends_with("zero-time-loop.toml") {
        flags.extend(["--trace", &files[1]]);
    }
    let (code, stdout, stderr) = capture_output(&mut create_command(&flags));
    let [outputs, trace] = files.each_ref().map(|file| fs::read_to_string(file).unwrap_or_default());
    let error = stderr.lines().find(|line| line.starts_with("error")).unwrap_or_default();
    (code, [stdout, outputs, trace, error.into()])
}

fn assert_matches_sequential(
    model: &Path,
    is_traced: bool,
    create_parallel_command: impl Fn(&[&str]) -> Command,
) {
    let expected = capture_run(|flags| create_run_command(model, flags), model, is_traced);
    let (code, texts) = capture_run(create_parallel_command, model, is_traced);
    assert_eq!(code, expected.0, "{}: {}", model.display(), texts[3]);
    for (actual, expected) in texts.iter().zip(&expected.1) {
        let difference = actual.lines().zip(expected.lines()).find(|(actual, expected)| actual != expected);
        assert!(actual == expected, "{} differs, first at {difference:?}", model.display());
    }
}

#[test]
fn threads_change_nothing_in_any_conformance_case_or_example() {
    for (index, model) in list_all_models().iter().enumerate() {
        let parts = ["--parts", ["2", "3", "7"][index % 3]];
        for is_traced in [false, true] {
            assert_matches_sequential(model, is_traced, |flags| {
                create_run_command(model, &[flags, &parts].concat())
            });
        }
    }
}

#[test]
fn the_summary_has_partition_statistics() {
    let model = resolve_crate_path("tests/conformance/runs/end-time-is-included.toml");
    let (_, stdout, _) = try_run_model(&model, &["--cut", "counter"]);
    assert!(
        stdout.contains("starts at\n        0           3")
            && stdout.contains("%  counter\n")
            && stdout.contains("limited by"),
        "{stdout}"
    );

    assert_exit(try_run_model(&model, &["--threads", "64"]), 0, "used one thread");
    assert_exit(try_run_model(&model, &["--cut", "nobody"]), 2, "no component `nobody`");
}

/// Runs a command in the examples directory, and returns its standard output, which must contain SVG.
fn render_example(line: &str) -> String {
    let (code, stdout, stderr) = run_cli(EXAMPLES, line);
    assert!(code == 0 && stdout.contains("<svg"), "{line}: {stderr}");
    stdout
}

#[test]
fn plots_and_reports_are_the_same_on_threads() {
    for model in ["ode/thermostat.toml", "cells/rule30.toml", "cells/life.toml"] {
        for line in [format!("run {model} --until 3 --plot -"), format!("report {model} --until 3 -o -")] {
            assert!(render_example(&format!("{line} --parts 3")) == render_example(&line), "{line}");
        }
    }
}

#[test]
fn a_model_file_given_as_the_speed_is_explained() {
    assert_exit(run_cli(EXAMPLES, "run --real-time mm1.toml"), 2, "name the model file before");
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_binary_without_mpi_says_how_to_get_it() {
    assert_exit(try_run_model(&get_example_path("mm1"), &["--mpi"]), 2, "--features mpi");
}
