//! Groups, percentiles, histograms and limits on the meters.

use serde_json::{Value, json};

use crate::support::*;

/// Job `k` arrives at time `k + 1`, and stays for `k % 4 + 1`. Its class is `k % 2`.
const CLASSES: &str = r#"
until = 200
[components]
source = { type = "job_generator", interval = 1, limit = 100, attributes = { class = "job.id % 2" } }
stay = { type = "delay", delay = "job.id % 4 + 1" }
[components.stats]
type = "transducer"
by = "job.class"
within = "2 + job.class"
percentiles = [25, 99.9]
histogram = [2, 4]
[components.ids]
type = "tally"
value = "job.id + 1"
by = { parity = "if(job.class, 'odd', 'even')", half = "floor(job.id / 50)" }
percentiles = [7]
[couplings]
"source.output" = ["stay.input", "stats.arrived", "ids.job"]
"stay.output" = "stats.solved"
"#;

fn run_json(directory: &tempfile::TempDir, line: &str) -> Value {
    let (code, stdout, stderr) = run_cli(directory, &format!("{line} --json"));
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

#[test]
fn groups_match_direct_counts_on_threads_and_after_a_checkpoint() {
    let formulas = r#"
[results]
pooled = "sum(stats.by[*].solved) + ids.parity[odd].count + ids.parity['even'].half[1].count"
absent = "stats.by[7].solved + ids.parity[none].half[0].count"
"#;
    let directory = create_directory(&[("m.toml", &[CLASSES, formulas].concat())]);
    let results = run_json(&directory, "run m.toml")["results"].clone();
    let expected = json!({
        "stats.turnaround_p25": 1.0, "stats.turnaround_p99_9": 4.0, "stats.turnaround_p50": null, "stats.within": 0.5,
        "stats.histogram[-inf].count": 25, "stats.histogram[2].share": 0.5, "stats.histogram[4].count": 25,
        "stats.by[0].arrived": 50, "stats.by[0].turnaround": 2.0, "stats.by[1].turnaround": 3.0,
        "stats.by[1].throughput": 0.25, "stats.by[1].histogram[-inf].count": 0, "stats.by[1].within": 0.5,
        "ids.p7": 7.0, "ids.parity[odd].mean": 51.0, "ids.parity[even].half[1].min": 51.0,
        "pooled": 175.0, "absent": 0.0,
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&results[key], value, "{key}"));

    run_json(&directory, "run m.toml --until 40 --save half");
    for flags in ["--parts 2", "--restore half"] {
        assert_eq!(
            run_json(&directory, &format!("run m.toml {flags}"))["results"].to_string(),
            results.to_string()
        );
    }
    let selected = run_json(&directory, "run m.toml --results stats.by[1].solved,stats.by[7].solved");
    assert_eq!(selected["results"], json!({ "stats.by[1].solved": 50, "stats.by[7].solved": 0.0 }));
    assert_exit(run_cli(&directory, "run m.toml --results stats.by[1].solve"), 2, "no result");
    std::fs::write(directory.path().join("other.toml"), CLASSES.replace("[2, 4]", "[2, 5]")).unwrap();
    assert_exit(run_cli(&directory, "run other.toml --restore half"), 2, "`histogram`");
}

#[test]
fn sweep_counts_an_absent_group_as_zero() {
    let model = r#"
until = 10
components.source = { type = "job_generator", interval = 1, limit = 1, attributes = { class = "randint(0, 3)" } }
components.sizes = { type = "tally", value = 5, by = "job.class" }
couplings."source.output" = "sizes.job"
"#;
    let directory = create_directory(&[("m.toml", model)]);
    let report = run_json(&directory, "sweep m.toml --replications 400");
    let results = &report["points"][0]["results"];
    let get_mean = |key: String| results[&key]["mean"].as_f64().unwrap();
    let counts = [0, 1, 2, 3].map(|class| get_mean(format!("sizes.by[{class}].count")));
    assert!(counts.iter().all(|count| (count - 0.25).abs() < 0.08), "{counts:?}");
    assert!((counts.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    assert_eq!(get_mean("sizes.by[2].mean".into()), 5.0);
    let report = run_json(&directory, "sweep m.toml --results sizes.by[9].count");
    assert_eq!(report["points"][0]["results"]["sizes.by[9].count"]["mean"], 0.0);
}

#[test]
fn time_weighted_histogram_includes_the_last_value() {
    let model = r#"
until = 10
components.level = { type = "schedule", events = [[0, 0], [1, 0.3], [4, 0.1], [6, 0.3]] }
components.beds = { type = "time_average", histogram = { to = 0.4, width = 0.1 }, within = 0.1, percentiles = [20] }
couplings."level.output" = "beds.input"
"#;
    let results = &run_json(&create_directory(&[("m.toml", model)]), "run m.toml")["results"];
    let shares = ["-inf", "0", "0.1", "0.2", "0.3", "0.4"]
        .map(|edge| &results[format!("beds.histogram[{edge}].share")]);
    assert_eq!(shares, [0.0, 0.1, 0.2, 0.0, 0.7, 0.0]);
    assert_eq!([&results["beds.within"], &results["beds.p20"]], [0.3, 0.1]);
}

#[test]
fn invalid_options_and_too_many_groups_are_reported() {
    for (options, code, message) in [
        ("by = 'job.class'", 2, "give it a `value`"),
        ("value = 1, by = 3", 2, "a formula that varies"),
        ("percentiles = [101]", 2, "from 0 to 100"),
        ("histogram = [2, 1]", 2, "increasing order"),
        ("histogram = { to = 1e300 }", 2, "at most 1000 bins"),
        ("histogram = { to = 5, width = 0 }", 2, "`width` must be positive"),
        ("value = 1, by = 't', histogram = { to = 998 }", 1, "limit of 250 groups"),
        ("within = 1", 1, "there is no `value`"),
    ] {
        let model = format!(
            "until = 1000
             components.source = {{ type = 'job_generator', interval = 1, attributes.class = 0 }}
             components.meter = {{ type = 'tally', {options} }}
             couplings.'source.output' = 'meter.job'"
        );
        assert_exit(run_cli(create_directory(&[("m.toml", &model)]), "run m.toml"), code, message);
    }
}
