//! `--steps` and `--until-result`.

use super::*;

const MODEL: &str = r#"
    components.source = { type = "job_generator", interval = 2 }
    components.stats = { type = "transducer", count = 2 }
    couplings."source.output" = "stats[1].solved"
    results.cost = "3 * stats[1].solved"
"#;

fn run_until_result(directory: &TempDir, condition: &str) -> (i32, String, String) {
    try_run_model(
        &directory.path().join("m.toml"),
        &["--until", "100", "--until-result", condition, "--json"],
    )
}

#[test]
fn a_run_ends_after_a_number_of_steps() {
    let directory = create_directory(&[("m.toml", MODEL)]);
    for (flags, time) in
        [("--steps 0", 0), ("--steps 7", 14), ("--steps 7 --parts 2", 14), ("--steps 7 --until 5", 5)]
    {
        let summary = run_json(&directory, &format!("run m.toml {flags}"));
        assert_eq!((&summary["time"], &summary["interrupted"]), (&time.into(), &Value::Null), "{flags}");
    }
}

#[test]
fn a_run_ends_once_a_condition_on_its_results_holds() {
    let directory = create_directory(&[("m.toml", MODEL)]);
    for (condition, time) in [
        ("stats[1].solved >= 10", 20),
        ("stats[0].solved==0", 0),
        ("cost > 10", 8),
        ("stats[1].solved + stats[0].solved > 2 && stats[1].turnaround_p50 == 0", 6),
        ("stats[0].turnaround != 1", 100),
    ] {
        let summary: Value = serde_json::from_str(&run_until_result(&directory, condition).1).unwrap();
        assert_eq!(summary["time"], time, "{condition}");
    }
    assert_exit(run_until_result(&directory, "stats[1].solvd > 1"), 2, "no result `stats[1].solvd`");
    assert_exit(run_until_result(&directory, "stats[1].solved >"), 2, "in `--until-result`");
    assert_exit(run_until_result(&directory, "1 > 0"), 2, "must read a result");
}
