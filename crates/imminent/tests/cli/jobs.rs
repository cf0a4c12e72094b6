//! Text attributes, the waits and identifiers of jobs, and visit records.

use std::collections::BTreeMap;

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const PATIENTS: &str = "\
ID,Arrival,Mode,Work
1,2024-03-01 00:00,walk-in,5
2,2024-03-01 00:01,walk-in,2
3,2024-03-01 00:02,ambulance,1
4,2024-03-01 00:03,\"=taxi, shared\",1
5,2024-03-01 00:04,walk-in,1
";

/// Patient 3 overtakes 2, 4 reneges, and 5 finds the queue full. Patients 1 and 3 then travel as a batch.
const CLINIC: &str = r#"
time_unit = "minute"
start = 2024-03-01T00:00:00
until = 100
[components]
door = { type = "schedule", file = "patients.csv" }
group = { type = "batch", size = 2, timeout = 3 }
ride = { type = "delay", delay = 0.1 }
split = { type = "unbatch" }
waits = { type = "tally", value = "job.total_wait", by = "job.mode" }
last = { type = "tally", value = "job.last_wait" }
[components.desk]
type = "server"
service = "job.work"
priority = "job.mode != 'ambulance'"
patience = "if(job.id == 4, 1.5, inf)"
queue_limit = 3
[couplings]
"door.output" = "desk.input"
"desk.output" = ["group.input", "last.job"]
"group.output" = "ride.input"
"ride.output" = "split.input"
"split.output" = "waits.job"
"#;

fn create_clinic() -> TempDir {
    create_directory(&[("m.toml", CLINIC), ("patients.csv", PATIENTS)])
}

#[track_caller]
fn run_results(directory: &TempDir, line: &str) -> Value {
    let (code, stdout, stderr) = run_cli(directory, &format!("{line} --json"));
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str::<Value>(&stdout).unwrap()["results"].take()
}

fn read_rows(directory: &TempDir, name: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(directory.path().join(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn visits_and_waits_match_a_hand_simulation_on_threads_and_after_a_checkpoint() {
    let expected = "\
job,generator,block,arrival,start,end,outcome,batch_size,mode,work
5,0,desk,4.0,,4.0,dropped,,walk-in,1.0
4,0,desk,3.0,,4.5,reneged,,\"'=taxi, shared\",1.0
1,0,desk,0.0,0.0,5.0,completed,,walk-in,5.0
3,0,desk,2.0,5.0,6.0,completed,,ambulance,1.0
1,0,group,5.0,6.0,6.0,completed,,walk-in,5.0
3,0,group,6.0,6.0,6.0,completed,,ambulance,1.0
0,1,ride,6.0,6.0,6.1,completed,2.0,walk-in,5.0
2,0,desk,1.0,6.0,8.0,completed,,walk-in,2.0
2,0,group,8.0,11.0,11.0,completed,,walk-in,2.0
1,1,ride,11.0,11.0,11.1,completed,1.0,walk-in,2.0
";
    let directory = create_clinic();
    let results = run_results(&directory, "run m.toml");
    let keys = ["waits.by[ambulance].mean", "waits.by[walk-in].min", "waits.by[walk-in].max", "last.max"];
    assert_eq!(keys.map(|key| &results[key]), [3.0, 1.0, 8.0, 5.0]);
    for flags in ["", " --parts 3"] {
        assert_eq!(run_results(&directory, &format!("run m.toml --visits v.csv{flags}")), results);
        assert_eq!(read_file(&directory, "v.csv"), expected);
    }
    run_results(&directory, "run m.toml --until 5.5 --save half");
    assert_eq!(run_results(&directory, "run m.toml --restore half --visits v.csv"), results);
    assert!(read_file(&directory, "v.csv").lines().skip(1).eq(expected.lines().skip(4)));
}

/// The mean wait in the records must equal the statistic that each kind of queue keeps separately.
#[test]
fn recorded_waits_agree_with_the_statistics_of_every_queue() {
    for (block, port) in [
        ("'server', service = 'exponential(1.5)', servers = 2", "input"),
        ("'server', service = 'randint(0, 1)', discipline = 'lifo'", "input"),
        ("'server', service = 'exponential(0.7)', priority = 'job.class', preempt = 'resume'", "input"),
        ("'server', service = 'exponential(0.5)', time_to_failure = 9, time_to_repair = 1", "input"),
        ("'resource', capacity = 2", "acquire"),
        ("'batch', size = 3, permanent = true", "input"),
    ] {
        let release =
            if port == "acquire" { "'desk.output' = 'use.input', 'use.output' = 'desk.release'" } else { "" };
        let model = format!(
            "until = 2000
             components.source = {{ type = 'job_generator', interval = 'randint(0, 2)', limit = 300, attributes.class = 'randint(0, 2)' }}
             components.desk = {{ type = {block} }}
             components.use = {{ type = 'delay', delay = 1.5 }}
             couplings = {{ 'source.output' = 'desk.{port}', {release} }}"
        );
        let directory = create_directory(&[("m.toml", &model)]);
        let results = run_results(&directory, "run m.toml --visits v.csv");
        assert_eq!(results, run_results(&directory, "run m.toml"), "{block}");
        let rows = read_rows(&directory, "v.csv");
        let read_time = |row: &BTreeMap<String, String>, name: &str| row[name].parse::<f64>().unwrap();
        let visits = rows.iter().filter(|row| row["block"] == "desk");
        let waits = Vec::from_iter(visits.map(|row| read_time(row, "start") - read_time(row, "arrival")));
        let (mean, expected) = (waits.iter().sum::<f64>() / 300.0, results["desk.wait"].as_f64().unwrap());
        assert!(
            waits.len() == 300 && mean > 0.0 && (mean - expected).abs() < 1e-9,
            "{block}: {mean} {expected}"
        );
    }
}

#[test]
fn a_sweep_writes_the_visits_of_each_run_in_order() {
    let model = "
        until = 20
        parameters.start = 1
        components.source = { type = 'job_generator', interval = 'exponential(2)', attributes.end = 7 }
        components.desk = { type = 'server', service = 'start' }
        couplings.'source.output' = 'desk.input'";
    let directory = create_directory(&[("m.toml", model)]);
    let sweep = "sweep m.toml --vary start=1,2.5 --replications 3";
    for flags in ["--visits v.csv --threads 2", "--visits v.parquet --threads 1"] {
        assert_exit(run_cli(&directory, &format!("{sweep} {flags}")), 0, "");
    }
    run_results(&directory, "run m.toml --set start=2.5 --seed 1000002 --visits last.csv");
    let (all, last) = (read_file(&directory, "v.csv"), read_file(&directory, "last.csv"));
    assert!(all.starts_with(
        "parameters.start,replication,seed,job,generator,block,arrival,start,end,outcome,job.end\n"
    ));
    assert!(
        all.ends_with(&String::from_iter(last.lines().skip(1).map(|row| format!("2.5,2,1000002,{row}\n"))))
    );

    let file = std::fs::File::open(directory.path().join("v.parquet")).unwrap();
    let format_field = |field: &Field| match field {
        Field::Double(number) => format!("{number:?}"),
        Field::Str(text) => text.clone(),
        other => other.to_string(),
    };
    let rows = SerializedFileReader::new(file).unwrap().into_iter().map(|row| {
        Vec::from_iter(row.unwrap().get_column_iter().map(|(_, field)| format_field(field))).join(",")
    });
    assert_eq!(Vec::from_iter(rows), Vec::from_iter(all.lines().skip(1)));
    assert_exit(run_cli(&directory, "run m.toml --visits v.xlsx"), 2, "`.csv` or `.parquet`");
}

#[test]
fn attributes_that_appear_after_the_first_batch_are_kept_as_json() {
    let model = r#"
        components.early = { type = "job_generator", interval = 0, limit = 65536, attributes.size = 1 }
        components.late = { type = "job_generator", interval = 5, limit = 1, attributes = { size = "'big'", new = 2 } }
        components.road = { type = "delay", delay = 1 }
        couplings = { "early.output" = "road.input", "late.output" = "road.input" }"#;
    let directory = create_directory(&[("m.toml", model)]);
    run_results(&directory, "run m.toml --visits v.csv");
    let text = read_file(&directory, "v.csv");
    assert!(text.lines().next().unwrap().ends_with("outcome,size,other_attributes"));
    assert!(text.ends_with(
        "completed,1.0,\n0,1,road,5.0,5.0,6.0,completed,,\"{\"\"new\"\":2.0,\"\"size\"\":\"\"big\"\"}\"\n"
    ));
}

#[test]
fn identifiers_differ_across_generators_and_attributes_shadow_properties() {
    let model = r#"
        components.source = { type = "job_generator", interval = 1, limit = 2, count = 2, attributes.total_wait = 9 }
        components.table = { type = "schedule", file = "t.csv", count = 2 }
        components.ids = { type = "tally", value = "job.total_wait", by = "job.uid" }
        couplings = { "source[i].output" = "ids.job", "table[i].output" = "ids.job" }"#;
    let results = run_results(
        &create_directory(&[("m.toml", model), ("t.csv", "time,id\n1,7")]),
        "run m.toml --results ids.by[*].mean",
    );
    let expected = json!({
        "ids.by[0].mean": 9.0, "ids.by[1].mean": 9.0, "ids.by[10000000000].mean": 9.0, "ids.by[10000000001].mean": 9.0,
        "ids.by[20000000007].mean": 0.0, "ids.by[30000000007].mean": 0.0,
    });
    assert_eq!(results, expected);
}

#[test]
fn an_attribute_that_nothing_sets_and_text_used_as_a_number_are_errors() {
    for (service, extra, code, message) in [
        ("job.mdoe == 'a'", "", 2, "nothing sets the attribute `mdoe`"),
        ("job.mdoe", "", 2, "did you mean `mode`?"),
        ("if(0, job.other, 1)", "", 0, ""),
        ("job.other", "components.tag = { type = 'assign', set.other = 1 }", 1, "lacks"),
        ("job.other", "inputs = ['more']\ncouplings.more = 'desk.input'", 1, "lacks"),
        ("job.mode", "", 1, "is the text 'a', but a number is needed"),
        ("job.mode + 1", "", 1, "the text 'a' is used as a number"),
        ("job.mode == 1", "", 1, "the text 'a' is used as a number"),
        ("[1, 2][job.mode]", "", 1, "the text 'a' is used as a number"),
        ("'open", "", 2, "is never closed"),
        ("job.mode == vip", "parameters.vip = \"'a'\"", 0, ""),
        ("1", "components.clock = { type = 'pulse_generator', period = \"'a'\" }", 2, "uses text"),
    ] {
        let model = format!(
            "until = 5
             components.source = {{ type = 'job_generator', interval = 1, attributes.mode = \"'a'\" }}
             components.desk = {{ type = 'server', service = \"{service}\" }}
             couplings.'source.output' = 'desk.input'
             {extra}"
        );
        assert_exit(run_cli(create_directory(&[("m.toml", &model)]), "run m.toml"), code, message);
    }
}
