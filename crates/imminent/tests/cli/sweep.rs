//! `imminent sweep`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn sweep_queues(flags: &str) -> (i32, String, String) {
    let file = get_example_path("queues");
    capture_output(create_imminent().arg("sweep").arg(file).args(["--until", "1500"]).args(flags.split(' ')))
}

#[test]
fn every_format_is_the_same_on_any_number_of_threads() {
    for format in ["--json", "--csv", "--confidence=99"] {
        let sweep_on_threads = |threads| {
            sweep_queues(&format!("--vary servers=2..3 --vary rate=1,1.5 {format} --threads {threads}"))
        };
        assert_eq!(sweep_on_threads(1).0, 0);
        assert_eq!(sweep_on_threads(1), sweep_on_threads(3));
    }
}

#[test]
fn wildcards_select_results() {
    let model = "components.tank = { type = 'display', count = 2 }";
    let directory = create_directory(&[("m.toml", model)]);
    for (name, keys) in [
        ("tank[*].count", &["tank[0].count", "tank[1].count"][..]),
        ("t?nk[1]", &["tank[1].last", "tank[1].count"]),
    ] {
        let (_, stdout, stderr) = run_cli(&directory, &format!("sweep m.toml --json --results {name}"));
        let report: Value = serde_json::from_str(&stdout).expect(&stderr);
        assert_eq!(Vec::from_iter(report["points"][0]["results"].as_object().unwrap().keys()), keys);
    }
    assert_eq!(run_cli(&directory, "sweep m.toml --results *.coun").0, 2);
}

#[test]
fn json_distinguishes_an_infinite_result_from_no_data() {
    let model = r#"
        components.plan = { type = "schedule", events = [[1, "-inf"]] }
        components.seen = { type = "display" }
        couplings = { "plan.output" = "seen.input" }
    "#;
    let directory = create_directory(&[("m.toml", model)]);
    let json = |line| serde_json::from_str::<Value>(&run_cli(&directory, line).1).unwrap();
    assert_eq!(json("run m.toml --json")["results"]["seen.last"], "-inf");
    assert_eq!(json("run m.toml --json --until 0")["results"]["seen.last"], Value::Null);
    assert_eq!(json("sweep m.toml --json")["points"][0]["results"]["seen.last"]["mean"], "-inf");
}

#[test]
fn the_table_and_json_show_each_point_and_say_when_there_is_no_data() {
    let flags = "--vary service=0.25 --vary rate=0,1 --set servers=99 --results desk.wait --replications 3";
    let table = "\
result     service  rate     mean  95% interval    runs

desk.wait     0.25     0  no data          none  0 of 3
desk.wait     0.25     1        0        0 to 0       3
";
    assert_eq!(sweep_queues(flags).1, table);
    let point =
        &serde_json::from_str::<Value>(&sweep_queues(&format!("{flags} --json")).1).unwrap()["points"][0];
    assert_eq!(point["parameters"], json!({ "service": 0.25, "rate": 0 }));
    let no_data = json!({ "mean": null, "low": null, "high": null, "runs": 0 });
    assert_eq!(point["results"], json!({ "desk.wait": no_data }));
}

#[test]
#[cfg(unix)]
fn a_row_holds_the_command_that_repeats_it() {
    let (_, csv, _) =
        sweep_queues("--vary service=exponential(1.1) --set rate=1.2 --results desk.wait --csv");
    assert_eq!(csv.lines().next(), Some("service,replication,seed,desk.wait,error,command"));
    let row: Vec<_> = csv.lines().last().unwrap().split(',').collect();
    let (_, summary, _) = capture_output(Command::new("sh").arg("-c").arg(format!("{} --json", row[5])));
    assert_eq!(serde_json::from_str::<Value>(&summary).unwrap()["results"]["desk.wait"].to_string(), row[3]);
}

#[test]
fn a_failed_run_is_named_and_the_others_are_kept() {
    let (code, stdout, stderr) = sweep_queues("--vary service=1,normal(0,1) --replications 2 --json");
    assert_eq!(code, 1);
    assert!(stderr.contains("2 of 4 runs failed"), "{stderr}");
    assert!(stderr.contains("normal(0,1)' --seed 1000001"), "{stderr}");
    let points = &serde_json::from_str::<Value>(&stdout).unwrap()["points"];
    assert_eq!(points[0]["results"]["desk.wait"]["runs"], 2);
    assert_eq!(points[1]["failures"][1]["seed"], 1_000_001);
}

/// The second design point never ends.
#[test]
#[cfg(target_os = "linux")]
fn sigint_keeps_the_finished_runs() {
    let mut command = create_imminent();
    command.arg("sweep").arg(get_example_path("queues"));
    command.args("--until 1e9 --vary rate=0,1.5 --replications 1 --threads 1 --json".split(' '));
    let child = spawn_piped(&mut command);
    crate::output_files::wait_for_cpu_time(child.id());
    send_signals(child.id(), &["INT"]);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let points = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["points"];
    assert_eq!([&points[0]["replications"], &points[1]["replications"]], [1, 0]);
}

#[test]
fn an_invalid_point_is_rejected_with_its_source_location() {
    let (code, stdout, stderr) = sweep_queues("--vary servers=1,1.5");
    assert_eq!((code, stdout.as_str()), (2, ""));
    assert!(stderr.contains("at servers=1.5") && stderr.contains("queues.toml:"), "{stderr}");
}

#[test]
fn first_rows_of_the_csv_show_the_type_of_each_column() {
    let (_, csv, _) =
        sweep_queues("--vary rate=0,0.5 --vary servers=2 --replications 120 --results desk.wait --csv");
    let rows = Vec::from_iter(csv.lines().skip(1).map(|line| Vec::from_iter(line.split(','))));
    assert!(rows[..100].iter().any(|row| row[0] == "0.5" && row[4].contains('.')), "{csv}");
    let mut runs = Vec::from_iter(rows.iter().map(|row| (row[0], row[1], row[2].parse::<usize>().unwrap())));
    runs.sort_unstable();
    let expected = ["0.0", "0.5"].into_iter().flat_map(|rate| (0..120).map(move |index| (rate, "2", index)));
    assert_eq!(runs, Vec::from_iter(expected));
}

#[test]
fn times_drawn_as_attributes_are_common_to_all_points() {
    let model = r#"
        until = 200
        outputs = ["served"]
        parameters.limit = 0
        components.jobs = { type = "job_generator", interval = "exponential(1)", attributes.work = "exponential(1)" }
        components.desk = { type = "server", service = "job.work", queue_limit = "limit" }
        couplings = { "jobs.output" = "desk.input", "desk.output" = "served" }
    "#;
    let directory = create_directory(&[("m.toml", model)]);
    let [limited, unlimited] = ["0", "inf"]
        .map(|limit| run_cli(&directory, &format!("run m.toml --outputs - --set limit={limit}")).1);
    let jobs = Vec::from_iter(limited.lines().skip(1).take(50).map(|line| line.split_once(',').unwrap().1));
    assert!(jobs.len() == 50 && unlimited.lines().count() > limited.lines().count());
    assert!(jobs.iter().all(|job| job.contains("work") && unlimited.contains(job)), "{limited}");
}

#[test]
fn precision_applies_to_the_final_queue_only_if_that_is_named() {
    let list_imprecise = |precision: &str| {
        let flags = ["--json", "--until=2000", "--max-replications=10", "--precision", precision];
        let (_, summary, _) =
            capture_output(create_imminent().arg("sweep").arg(get_example_path("mm1")).args(flags));
        serde_json::from_str::<serde_json::Value>(&summary).unwrap()["points"][0]["imprecise"].to_string()
    };
    let of_component = list_imprecise("cpu=0.1%");
    assert!(of_component.contains("cpu.wait\"") && !of_component.contains("waiting"), "{of_component}");
    assert_eq!(list_imprecise("cpu.waiting=0.1%"), r#"["cpu.waiting"]"#);
}
