//! The commands of a program that calls `imminent::main`, including the rows for Rust in the table of combinations in
//! `docs/command-line.md`.
//!
//! The tests start this binary as that program, and so does an exported FMU. It therefore cannot use the test harness.

mod models;
#[allow(dead_code, reason = "the tests of the `imminent` binary use the rest")]
#[path = "../cli/support.rs"]
mod support;

use std::process::{Command, ExitCode};
use std::{env, fs, thread};

use models::Kind::{self, *};
use serde_json::Value;
use support::{assert_exit, capture_output, create_directory};
use tempfile::TempDir;

/// Makes this binary the program. Child processes inherit it.
const PROGRAM_VARIABLE: &str = "IMMINENT_TEST_PROGRAM";
const TABLE_ROWS: [Kind; 5] = [Savable, Unsavable, Process, Dynamic, Classic];

/// Lists the tests, each with its name.
macro_rules! name_tests {
    ($($(#[$attribute:meta])* $test:path),* $(,)?) => { [$($(#[$attribute])* (stringify!($test), $test as fn())),*] };
}

fn main() -> ExitCode {
    if env::var_os(PROGRAM_VARIABLE).is_some() {
        return imminent::main(models::build_model);
    }
    let tests = name_tests![
        each_combination_works_or_is_rejected,
        results_that_fail_at_time_0_can_be_selected,
        #[cfg(target_os = "linux")]
        an_export_needs_the_files_that_the_code_opens,
        #[cfg(feature = "mpi")]
        ranks::each_kind_runs_on_ranks_or_is_rejected,
    ];
    for (name, run_test) in tests.into_iter().filter(|(name, _)| is_selected(name)) {
        run_test();
        println!("test {name} ... ok");
    }
    ExitCode::SUCCESS
}

/// Applies the filters and `--skip` of the test harness.
fn is_selected(name: &str) -> bool {
    let (mut arguments, mut has_match) = (env::args().skip(1), None);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--ignored" | "--list" => return false,
            "--skip" if arguments.next().is_some_and(|pattern| name.contains(&pattern)) => return false,
            "--test-threads" => _ = arguments.next(),
            flag if flag.starts_with('-') => {}
            filter => has_match = has_match.max(Some(name.contains(filter))),
        }
    }
    has_match != Some(false)
}

fn create_program(directory: &TempDir, kind: Kind, arguments: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(PROGRAM_VARIABLE, "").current_dir(directory).args(arguments.split(' '));
    command.args(["--set", &format!("kind={}", kind as usize)]);
    command
}

fn run_program(directory: &TempDir, kind: Kind, arguments: &str) -> (i32, String, String) {
    capture_output(&mut create_program(directory, kind, arguments))
}

#[track_caller]
fn parse_json((code, stdout, stderr): (i32, String, String)) -> Value {
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

/// Asserts that a run with `--json` has counted every job, or else that it was rejected if `kind` is `unsupported`.
#[track_caller]
fn assert_outcome(output: (i32, String, String), kind: Kind, unsupported: &[(Kind, &str)]) {
    match unsupported.iter().find(|(other, _)| *other == kind) {
        Some((_, reason)) => assert_exit(output, 2, reason),
        None => assert_eq!(parse_json(output)["results"]["counter.count"], 9, "{kind:?}"),
    }
}

fn each_combination_works_or_is_rejected() {
    let test_row = |kind| {
        let directory = create_directory(&[]);
        let run = |arguments: &str| run_program(&directory, kind, arguments);
        for command in [
            "sweep --replications 2",
            "warm-up --replications 1",
            "check",
            "report",
            "run --trace t.csv --visits v.csv",
            "run --threads 2",
        ] {
            assert_exit(run(command), 0, "");
        }
        let (classic, dynamic) = ((Classic, "Classic"), (Dynamic, "dynamic"));
        let unsavable = [(Unsavable, "`other`"), (Process, "`other`")];
        if unsavable.iter().all(|(other, _)| *other != kind) {
            assert_exit(run("run --until 4.25 --save half"), 0, "");
            assert_outcome(run("run --restore half --json"), kind, &[]);
        }
        assert_outcome(run("run --save end --json"), kind, &unsavable);
        assert_outcome(run("run --parts 2 --json"), kind, &[classic]);
        assert_outcome(run("run --real-time 1000 --json"), kind, &[]);
        assert_outcome(run("run --trace t.vcd --json"), kind, &[dynamic]);
        assert_outcome(run("run --real-time 1000 --view --no-open --json"), kind, &[dynamic]);
        // A late message can change the results.
        let on_nodes = run("run --real-time 50 --place a=door --place b=* --json");
        if [Classic, Dynamic].contains(&kind) {
            assert_outcome(on_nodes, kind, &[classic, dynamic]);
        } else {
            assert_exit(on_nodes, 0, "");
        }
        // The export also initializes an instance.
        #[cfg(target_os = "linux")]
        assert_exit(run("export-fmu -o /dev/null"), 0, "parameters: kind");
    };
    thread::scope(|scope| TABLE_ROWS.into_iter().for_each(|kind| _ = scope.spawn(move || test_row(kind))));
}

fn results_that_fail_at_time_0_can_be_selected() {
    let directory = create_directory(&[]);
    let run = |arguments| run_program(&directory, Savable, arguments);
    assert_eq!(parse_json(run("run --results counter.age --json"))["results"]["counter.age"], 0.5);
    assert_eq!(parse_json(run("run --until-result counter.count>=3 --json"))["time"], 3.5);
    let report = parse_json(run("warm-up --replications 1 --json"));
    assert!(
        (report["results"]["counter.age"]["steady_mean"].as_f64().unwrap() - 0.5).abs() < 1e-9,
        "{report}"
    );

    assert_exit(run("run --results counter.aeg"), 0, "reports no result `counter.aeg`");
    assert_exit(run("run --until-result counter.aeg>0"), 2, "reports no result `counter.aeg`");
    assert_exit(run("run --until 1"), 1, "divide by zero");
}

#[cfg(target_os = "linux")]
fn an_export_needs_the_files_that_the_code_opens() {
    let directory = create_directory(&[(
        "m.toml",
        "until = 10\ncomponents.part = { type = 'fmu', file = 'part.fmu', step = 1 }",
    )]);
    fs::create_dir(directory.path().join("data")).unwrap();
    fs::write(directory.path().join("data/period.txt"), "2").unwrap();
    let export =
        |flags| run_program(&directory, ReadsFile, &format!("export-fmu --results counter.count {flags}"));
    assert_exit(export("-o part.fmu"), 2, "`--include PATH`");
    assert_exit(export("--include ../data"), 2, "a relative path without `..`");
    assert_exit(export("--include data -o data/period.txt"), 2, "is an input file");
    assert_exit(export("--include ./data -o part.fmu"), 0, "data/period.txt");

    fs::remove_dir_all(directory.path().join("data")).unwrap();
    assert_exit(run_program(&directory, ReadsFile, "run"), 2, "No such file");
    let mut importer = support::create_imminent();
    importer.env(PROGRAM_VARIABLE, "").current_dir(&directory).args(["run", "m.toml", "--json"]);
    assert_eq!(parse_json(capture_output(&mut importer))["results"]["part.counter_count"], 4.0);
}

#[cfg(feature = "mpi")]
mod ranks {
    use super::*;

    pub fn each_kind_runs_on_ranks_or_is_rejected() {
        let directory = create_directory(&[]);
        let run = |kind, arguments| {
            let mut mpirun = support::create_mpirun(&[(2, &create_program(&directory, kind, arguments))]);
            capture_output(mpirun.env(PROGRAM_VARIABLE, ""))
        };
        for kind in TABLE_ROWS {
            assert_outcome(run(kind, "run --json"), kind, &[(Classic, "Classic")]);
        }
        assert_exit(run(Dynamic, "run --trace t.csv"), 2, "dynamic");
    }
}
