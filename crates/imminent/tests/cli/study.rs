//! Derived results, scenarios, baselines, goals, `warm-up` and the report of a study.

use serde_json::{Value, json};

use crate::support::*;

/// The element `i` receives the values 1 to `i`, so that of index 0 has no mean.
const ARRAY_MODEL: &str = r#"
until = 10
parameters = { n = 3, price = 2 }
components.source = { type = "job_generator", interval = 1, limit = "i", count = "n" }
components.clock = { type = "measure", formula = "t", count = "n" }
components.line = { type = "tally", count = "n" }
components.end = { type = "stop" }
couplings = { "source[i].output" = "clock[i].input", "clock[i].output" = "line[i].input" }
"#;

fn run_json(directory: impl AsRef<std::path::Path>, line: &str) -> Value {
    let (code, stdout, stderr) = run_cli(directory, &format!("{line} --json"));
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str(&stdout).unwrap()
}

fn create_model(tables: &str) -> tempfile::TempDir {
    create_directory(&[("m.toml", &format!("{ARRAY_MODEL}{tables}"))])
}

#[test]
fn derived_results_read_parameters_and_pool_arrays() {
    let cases = [
        ("price * line[n - 1].count + t", json!(20.0)),
        ("r0 / 4", json!(5.0)),
        ("sum(line[*].count)", json!(3.0)),
        ("mean(line[*].mean)", json!(1.25)),
        ("sum(line[*].mean * line[*].count) / sum(line[*].count)", json!(4.0 / 3.0)),
        ("max(min(line[*].max), 0.5)", json!(1.0)),
        ("line[0].mean < 5", json!(null)),
        ("if(line[0].count > 0, line[0].mean, 7)", json!(7.0)),
        ("end.time + 1", json!(null)),
    ];
    let formulas = cases.iter().enumerate().map(|(index, (formula, _))| format!("r{index} = '{formula}'\n"));
    let directory = create_model(&format!("[results]\n{}", String::from_iter(formulas)));
    let expected: Value =
        cases.iter().enumerate().map(|(index, (_, value))| (format!("r{index}"), value.clone())).collect();
    for flags in ["", " --parts 2", " --real-time 1000"] {
        assert_eq!(
            run_json(&directory, &format!("run m.toml --set price=5 --results r?{flags}"))["results"],
            expected
        );
    }
    assert_exit(run_cli(&directory, "sweep m.toml --results r8"), 0, "`r8` has no mean");
    assert_exit(run_cli(&directory, "run m.toml --results r9"), 2, "the model reports no result `r9`");
}

#[test]
fn invalid_results_and_scenarios_are_rejected_before_any_run() {
    for (tables, message) in [
        (
            "results.x = 'line[1].maen'",
            "m.toml:9: in the top model: the result `x` is invalid: unknown name `line[1].maen`",
        ),
        ("results.x = 'line[*].mean'", "pool them, as in `mean(line[*].mean)`"),
        ("results.x = 'sum(lines[*].mean)'", "matches no result"),
        ("results.x = 'exponential(1)'", "cannot be random"),
        ("results = { x = 'y', y = '1' }", "unknown name `y`"),
        ("results.x = '1 +'", "expected a number"),
        ("results.price = '1'", "a parameter has this name"),
        ("scenarios.big = { m = 4 }", "no parameter `m`"),
        ("study.objective = 'x'", "did you mean `objectives`?"),
    ] {
        for command in ["run", "sweep"] {
            assert_exit(run_cli(create_model(tables), &format!("{command} m.toml")), 2, message);
        }
    }
}

#[test]
fn scenarios_are_compared_with_a_baseline() {
    let directory =
        create_model("results.cost = 'price * n'\nscenarios = { today = {}, 'big one' = { n = 5 } }");
    let report = run_json(&directory, "sweep m.toml --baseline today --results cost --csv runs.csv");
    let point = &report["points"][1];
    assert_eq!(point["parameters"], json!({ "scenario": "big one" }));
    assert_eq!(point["differences"], json!({ "cost": { "mean": 4.0, "low": 4.0, "high": 4.0, "runs": 10 } }));
    assert!(read_file(&directory, "runs.csv").ends_with("run m.toml --seed 1000009 --scenario 'big one'\n"));

    assert_eq!(run_json(&directory, "sweep m.toml --scenarios=today")["points"].as_array().unwrap().len(), 1);
    let model = directory.path().join("m.toml");
    for (flags, cost) in [(&[][..], "10.0"), (&["--set", "n=4"], "8.0")] {
        let summary = run_model(&model, &[&["--json", "--scenario", "big one"], flags].concat());
        assert!(summary.contains(&format!("\"cost\":{cost}")), "{summary}");
    }
    assert_exit(run_cli(&directory, "run m.toml --scenario todya"), 2, "did you mean `today`?");
    assert_exit(
        run_cli(&directory, "sweep m.toml --scenarios --set n=4"),
        2,
        "the scenario `big one` sets it too",
    );
}

/// Returns the exact daily cost of the policy, from the renewal equation of its cycle.
fn compute_inventory_cost(reorder_level: i32, target_level: i32) -> f64 {
    let mut probabilities = vec![(-10_f64).exp()];
    (1..100).for_each(|demand| probabilities.push(probabilities[demand - 1] * 10.0 / demand as f64));
    let compute_daily_cost = |level: i32| -> f64 {
        let to_cost = |left: i32| f64::from(left.max(0) + 9 * (-left).max(0));
        probabilities.iter().zip(0..).map(|(probability, demand)| probability * to_cost(level - demand)).sum()
    };
    // The mean number of days in a cycle that start with each total demand.
    let mut visits: Vec<f64> = Vec::new();
    for total in 0..(target_level - reorder_level) as usize {
        let inflow: f64 = (1..=total).map(|demand| probabilities[demand] * visits[total - demand]).sum();
        visits.push((inflow + f64::from(total == 0)) / (1.0 - probabilities[0]));
    }
    let cycle_cost: f64 =
        visits.iter().zip(0..).map(|(days, total)| days * compute_daily_cost(target_level - total)).sum();
    (64.0 + cycle_cost) / visits.iter().sum::<f64>()
}

#[test]
fn the_inventory_policy_of_least_cost_is_found() {
    let report = run_json(
        EXAMPLES,
        "sweep inventory.toml --vary s=2,6 --vary S=30,40 --minimize cost --confidence 99.9",
    );
    let best = json!({ "point": 3, "parameters": { "s": 6, "S": 40 }, "confidence": report["confidence"], "confirmed": true });
    assert_eq!(report["best"], best);
    assert!((compute_inventory_cost(6, 40) - 35.02).abs() < 0.005);
    for point in report["points"].as_array().unwrap() {
        let [reorder_level, target_level] =
            ["s", "S"].map(|name| point["parameters"][name].as_i64().unwrap() as i32);
        let [low, high] = ["low", "high"].map(|end| point["results"]["cost"][end].as_f64().unwrap());
        assert!((low..high).contains(&compute_inventory_cost(reorder_level, target_level)), "{point}");
    }
}

#[test]
fn the_report_of_a_study_follows_its_outline_and_escapes_text() {
    let notes = "study = { title = '<b>Shop</b>', objectives = 'Cut <cost>', conclusions = 'Done', future_work = 'More' }";
    let directory = create_model(&format!(
        "results.cost = 'price * n'\nscenarios = {{ today = {{}}, '<i>' = {{ n = 2 }} }}\n{notes}"
    ));
    assert_exit(run_cli(&directory, "sweep m.toml --baseline today --minimize cost --report r.html"), 0, "");
    let page = read_file(&directory, "r.html");
    let headings = Vec::from_iter(page.split("<h2>").skip(1).map(|rest| rest.split_once('<').unwrap().0));
    let outline =
        "Objectives, The model, Experimental frame, Experiments, Results, Conclusions, Future work, Appendix";
    assert_eq!(headings.join(", "), outline);
    for text in
        ["&lt;i&gt; has the lowest <code>cost</code>", "is lower by 2", "<code>end.time</code> has no mean"]
    {
        assert!(page.contains(text), "{text}");
    }
    assert!(!["<b>", "<i>", "<cost>", "<script"].iter().any(|markup| page.contains(markup)));
    assert!(run_cli(&directory, "report m.toml -o -").1.contains("This is one run"));
}

#[test]
fn warm_up_is_the_same_on_any_number_of_threads_and_draws_a_plot() {
    let directory =
        create_directory(&[("m.toml", &std::fs::read_to_string(get_example_path("mm1")).unwrap())]);
    let analyze = |threads| {
        run_json(
            &directory,
            &format!("warm-up m.toml --until 500 --replications 8 --results cpu --threads {threads}"),
        )
    };
    let report = analyze(1);
    assert_eq!(report, analyze(3));
    let keys = Vec::from_iter(report["results"].as_object().unwrap().keys());
    assert_eq!(keys, ["cpu.utilization", "cpu.queue_length", "cpu.wait"]);
    assert!(report["warm_up"].as_f64().unwrap() > 0.0);
    assert!(read_file(&directory, "m.warm-up.svg").contains("moving average"));
    assert_exit(run_cli(&directory, "warm-up m.toml --results cpu.wiat"), 2, "did you mean `cpu.wait`?");
}

#[test]
fn the_objective_can_be_a_varied_parameter() {
    let directory = create_model("[results]\nsize = 'n * price'");
    let line = "sweep m.toml --vary n=1..4 --results size --minimize n --subject-to size>5 --replications 3";
    assert_eq!(run_json(&directory, line)["best"]["parameters"], json!({ "n": 3 }));
    assert_exit(run_cli(&directory, line), 0, "no result varied between replications");
}

#[test]
fn warm_up_and_end_conditions_take_results_that_do_not_exist_at_time_0() {
    let model = "until = 1000
        components.door = { type = 'job_generator', interval = 2, attributes.class = 1 }
        components.stats = { type = 'transducer', by = 'job.class' }
        couplings = { 'door.output' = 'stats.solved' }
        results.gap = 't / stats.solved'";
    let directory = create_directory(&[("m.toml", model)]);
    let run_json = |arguments: &str| {
        let (code, stdout, stderr) = run_cli(&directory, arguments);
        assert_eq!(code, 0, "{stderr}");
        serde_json::from_str::<serde_json::Value>(&stdout).unwrap()
    };
    let report = run_json("warm-up m.toml --replications 1 --json --results gap,stats.by[1].solved");
    for (key, expected) in [("gap", 2.0), ("stats.by[1].solved", 0.5)] {
        assert!(
            (report["results"][key]["overall_mean"].as_f64().unwrap() - expected).abs() < 1e-9,
            "{report}"
        );
    }
    assert_eq!(run_json("run m.toml --json --until-result stats.by[1].solved>=3")["time"], 6.0);
}

#[test]
fn until_takes_a_date_as_an_input_table_does() {
    for date in ["2024-03-30", "30.03.2024", "30 Mar 2024", "March 30, 2024"] {
        let summary = run_model(&get_example_path("emergency_department"), &["--json", "--until", date]);
        assert!(summary.starts_with(r#"{"time":1440"#), "{date}: {summary}");
    }
}
