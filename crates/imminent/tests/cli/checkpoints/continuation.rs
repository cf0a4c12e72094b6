//! A restored run, in a new process, writes what the uninterrupted run does.

use std::path::Path;

use super::*;
use crate::partitions::list_all_models;

const EVERY_BLOCK: &str = "tests/checkpoints/every_block.toml";

struct Capture {
    summary: String,
    outputs: Vec<String>,
    trace: Vec<String>,
}

/// Returns the error if the run fails. The rows have no header and no `schema` row.
fn capture_run(directory: &TempDir, model: &Path, flags: &str) -> Result<Capture, String> {
    let flags = Vec::from_iter(flags.split_whitespace().chain(["--json", "--outputs", "outputs.csv"]));
    let _ = fs::write(directory.path().join("trace.csv"), "");
    let (code, summary, stderr) = capture_output(create_run_command(model, &flags).current_dir(directory));
    let read_rows = |name| {
        read_file(directory, name)
            .lines()
            .skip(1)
            .filter(|row| !row.contains(",schema,"))
            .map(String::from)
            .collect()
    };
    if code == 0 {
        Ok(Capture { summary, outputs: read_rows("outputs.csv"), trace: read_rows("trace.csv") })
    } else {
        Err(stderr)
    }
}

/// Compares a run with `whole` to one with `first` that is continued with `second`.
fn assert_continues(model: &Path, [whole, first, second]: [&str; 3]) {
    let (directory, name) = (create_directory(&[]), format!("{} after {first}", model.display()));
    let first = match capture_run(&directory, model, &format!("{first} --save saved")) {
        Ok(first) => first,
        // Some conformance cases fail by design.
        Err(error) => return assert!(capture_run(&directory, model, whole).is_err(), "{name}: {error}"),
    };
    let [whole, second] =
        [whole, &format!("{second} --restore saved")].map(|flags| capture_run(&directory, model, flags));
    let (whole, second) = match (whole, second) {
        (Ok(whole), Ok(second)) => (whole, second),
        (whole, second) => return assert_eq!(whole.err(), second.err(), "{name}"),
    };
    assert_eq!(second.summary, whole.summary, "{name}");
    assert!([first.outputs, second.outputs].concat() == whole.outputs, "the outputs of {name} differ");
    // A trace begins with the state of each component.
    let is_continued =
        whole.trace.strip_prefix(&first.trace[..]).and_then(|rest| second.trace.strip_suffix(rest));
    assert!(
        is_continued.is_some_and(|start| start.iter().all(|row| row.contains(",initial,"))),
        "the trace of {name} differs"
    );
}

/// Saves within the first steps, often within an instant, and continues on another number of threads.
#[test]
fn every_example_and_conformance_case_continues_with_the_same_trace() {
    for (index, model) in list_all_models().iter().enumerate() {
        let count = if model.to_str().unwrap().contains("examples/cells") { 4 } else { 120 };
        let first = index * 7919 % 101 % count;
        let [saving, restoring] = [["", ""], ["--parts 2", ""], ["", "--parts 3"]][index % 3];
        let flags = [(count, ""), (first, saving), (count - first, restoring)]
            .map(|(steps, partitions)| format!("--steps {steps} {partitions} --trace trace.csv"));
        assert_continues(model, flags.each_ref().map(String::as_str));
    }
}

/// Runs without an observer of every step, and so uses the fast paths.
#[test]
fn every_example_continues_from_a_random_time() {
    for (index, model) in find_models(EXAMPLES).iter().enumerate() {
        let steps = if model.to_str().unwrap().contains("examples/cells") { "8" } else { "6000" };
        let summary: Value = serde_json::from_str(&run_model(model, &["--steps", steps, "--json"])).unwrap();
        let end = summary["time"].as_f64().unwrap();
        let [whole, first] =
            [end, end * (0.2 + (index * 37 % 71) as f64 / 100.0)].map(|time| format!("--until {time:.6}"));
        assert_continues(model, [&whole, &first, &whole]);
    }
}

#[test]
fn every_block_continues_from_any_step() {
    for first in (0..1500).step_by(83) {
        let flags = [1500, first, 1500 - first].map(|steps| format!("--steps {steps} --trace trace.csv"));
        assert_continues(&resolve_crate_path(EVERY_BLOCK), flags.each_ref().map(String::as_str));
    }
}

#[test]
fn a_checkpoint_of_each_version_still_continues() {
    let (directory, model) = (create_directory(&[]), resolve_crate_path(EVERY_BLOCK));
    let whole = capture_run(&directory, &model, "").unwrap();
    fs::copy(model.with_file_name("version-1.checkpoint"), directory.path().join("saved")).unwrap();
    let restored = capture_run(&directory, &model, "--restore saved").unwrap();
    assert_eq!(restored.summary, whole.summary);
    assert!(restored.outputs.len() > 100 && whole.outputs.ends_with(&restored.outputs));
}

#[test]
fn plots_and_pending_input_are_restored() {
    let model = fs::read_to_string(get_example_path("fuel_station")).unwrap();
    let echo = "inputs = ['x']\noutputs = ['y']\ncouplings.x = { to = 'y', delay = 1 }";
    let directory = create_directory(&[
        ("m.toml", &model),
        ("echo.toml", echo),
        ("in.csv", "time,port,value\n1,x,1\n2,x,2\n4,x,3"),
    ]);
    for arguments in [
        "--until 300 --plot whole.svg",
        "--until 100 --save saved",
        "--until 300 --restore saved --plot rest.svg",
    ] {
        run_json(&directory, &format!("run m.toml {arguments}"));
    }
    assert!(read_file(&directory, "whole.svg") == read_file(&directory, "rest.svg"));

    run_json(&directory, "run echo.toml --inputs in.csv --until 2 --save saved");
    for inputs in ["", " --inputs in.csv"] {
        let (_, rows, _) = run_cli(&directory, &format!("run echo.toml --restore saved --outputs -{inputs}"));
        assert_eq!(parse_rows(&rows), [("3".into(), "y".into(), 2.0), ("5".into(), "y".into(), 3.0)]);
    }
}

#[test]
fn a_real_time_run_is_saved_and_restored() {
    let directory = create_warm_directory();
    run_json(
        &directory,
        "run m.toml --restore warm --until 600 --real-time 300 --save later --save-every 50ms",
    );
    assert_eq!(
        run_json(&directory, "run m.toml --restore later --until 700"),
        run_json(&directory, "run m.toml --until 700")
    );
    assert_exit(run_cli(&directory, "run m.toml --restore warm --place a=desk"), 2, "cannot be used with");
}

#[test]
fn the_visits_in_progress_are_kept_or_the_run_is_rejected() {
    let model = "until = 30
        components.door = { type = 'job_generator', interval = 2 }
        components.desk = { type = 'server', service = 3 }
        components.ride = { type = 'delay', delay = 7 }
        couplings = { 'door.output' = 'desk.input', 'desk.output' = 'ride.input' }";
    let directory = create_directory(&[("m.toml", model)]);
    run_json(&directory, "run m.toml --visits all.csv");
    run_json(&directory, "run m.toml --until 12.5 --save first");
    run_json(&directory, "run m.toml --restore first --visits rest.csv");
    let (all, rest) = (read_file(&directory, "all.csv"), read_file(&directory, "rest.csv"));
    let ends_later = |row: &&str| row.split(',').nth(5).unwrap().parse().is_ok_and(|end: f64| end > 12.5);
    assert_eq!(Vec::from_iter(rest.lines().skip(1)), Vec::from_iter(all.lines().filter(ends_later)));

    let file = imminent::file::ModelFile::parse("m.toml", model, &imminent::catalog()).unwrap();
    let scenario = imminent::recipe::Recipe::build(&file, &Default::default()).unwrap();
    let untracked =
        scenario.start(imminent::Settings::default().enable_checkpoints()).unwrap().save().unwrap();
    imminent::checkpoint::write_file(directory.path().join("untracked"), &untracked).unwrap();
    run_json(&directory, "run m.toml --restore untracked --until 5 --save untracked");
    for command in ["run", "sweep"] {
        let output = run_cli(&directory, &format!("{command} m.toml --restore untracked --visits v.csv"));
        assert_exit(output, 2, "save it with `imminent run --save`");
    }
}

#[test]
fn the_parameters_of_the_saved_run_apply_unless_others_are_given() {
    let model = "until = 'end'
        parameters = { a = 1, b = 1, end = 10 }
        scenarios = { base = {}, high = { a = 2 } }
        components.clock = { type = 'pulse_generator', period = 1 }
        results.both = '10 * a + b'";
    let directory = create_directory(&[("m.toml", model)]);
    let run = |flags: &str| run_json(&directory, &format!("run m.toml {flags}"))["results"]["both"].take();
    assert_eq!(run("--scenario high --set b=3 --set end=5 --save first"), 23.0);
    assert_eq!(run("--restore first --until 6 --save second"), 23.0);
    assert_eq!(run("--restore second --until 7"), 23.0);
    assert_eq!(run("--restore second --until 7 --set b=4"), 24.0);
    assert_eq!(run("--restore second --until 7 --scenario base"), 13.0);
    let sweep = run_json(&directory, "sweep m.toml --restore second --until 7 --scenarios --replications 1");
    assert_eq!([0, 1].map(|point| &sweep["points"][point]["results"]["both"]["mean"]), [13.0, 23.0]);
}
