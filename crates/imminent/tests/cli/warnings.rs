//! Warnings and censored results, as each command shows them.

use serde_json::Value;

use crate::support::*;

/// The signal reaches the level at 5 or at 50, with equal probability.
const LEVEL_MODEL: &str = r#"
    until = "horizon"
    parameters.horizon = 10
    components.start = { type = "schedule", events = [[0, 1]] }
    components.wait = { type = "delay", delay = "discrete(5, 1, 50, 1)" }
    components.frame = { type = "level_frame", level = 1 }
    couplings = { "start.output" = "wait.input", "wait.output" = "frame.input" }
"#;

#[test]
fn censored_time_of_a_frame_has_no_mean_in_any_format() {
    let directory = create_directory(&[("m.toml", LEVEL_MODEL)]);
    let sweep = |flags: &str| {
        let line =
            format!("sweep m.toml --vary horizon=10,20,99 --replications 40 --results frame.end.time{flags}");
        let (code, stdout, stderr) = run_cli(&directory, &line);
        let warning_count = stderr.matches("warning: `frame.end.time` has no mean").count();
        assert_eq!((code, warning_count), (0, 1), "{stderr}");
        stdout
    };
    let csv = sweep(" --csv");
    let header = "horizon,replication,seed,frame.end.time,frame.end.time.lower_bound,error,";
    assert!(csv.starts_with(header), "{csv}");
    let ended_count = csv.lines().filter(|line| line.starts_with("10,") && line.contains(",5.0,,")).count();
    assert_eq!(csv.matches(",,10.0,").count(), 40 - ended_count);
    assert!((10..30).contains(&ended_count));

    let (report, fraction) =
        (serde_json::from_str::<Value>(&sweep(" --json")).unwrap(), ended_count as f64 / 40.0);
    let [censored, complete] = [0, 2].map(|point| &report["points"][point]["results"]["frame.end.time"]);
    assert_eq!((&censored["mean"], &censored["ended"]), (&Value::Null, &fraction.into()));
    assert!((censored["lower_bound"].as_f64().unwrap() - (10.0 - 5.0 * fraction)).abs() < 1e-9);
    assert!((complete["mean"].as_f64().unwrap() - (50.0 - 45.0 * fraction)).abs() < 1e-9);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1);

    let table = sweep("");
    assert!(table.contains("at least "), "{table}");
    assert!(table.contains(&format!("{}% ended", 2.5 * ended_count as f64)), "{table}");
}

#[test]
fn single_run_that_misses_its_stop_has_no_warning() {
    let (_, stdout, stderr) =
        run_cli(create_directory(&[("m.toml", LEVEL_MODEL)]), "run m.toml --json --until 1");
    let summary: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((&summary["results"]["frame.end.time"], stderr.as_str()), (&Value::Null, ""));
    assert_eq!(summary["warnings"], Value::Array(Vec::new()));
}
