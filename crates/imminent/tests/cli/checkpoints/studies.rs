//! New seeds, changed parameters, sweeps and checks from a checkpoint.

use super::*;

#[test]
fn only_another_seed_gives_new_streams() {
    let directory = create_warm_directory();
    run_json(&directory, "run m.toml --until 500 --seed 7 --save warm");
    let [saved, same, other, again] = ["", " --seed 7", " --seed 8", " --seed 8"]
        .map(|seed| run_json(&directory, &format!("run m.toml --restore warm --until 600{seed}")));
    assert_eq!(saved, run_json(&directory, "run m.toml --until 600 --seed 7"));
    assert!(saved == same && other == again && saved != other);
}

#[test]
fn a_sweep_from_a_checkpoint_agrees_with_erlang_c() {
    let directory = create_warm_directory();
    let report = run_json(
        &directory,
        "sweep m.toml --restore warm --until 10500 --vary clerks=2,3 --confidence 99.9%",
    );
    assert_eq!(report["conditional_on_checkpoint_at"], 500);
    for (point, wait) in [(0, 2.8444), (1, 0.3129)] {
        for (key, expected) in
            [("desk.wait", wait), ("stats.arrived", 10_000.0), ("desk.utilization", 1.6 / (point + 2) as f64)]
        {
            let result = &report["points"][point]["results"][key];
            let [low, high] = ["low", "high"].map(|end| result[end].as_f64().unwrap());
            assert!(low < expected && expected < high && high < 1.3 * expected, "{key}: {result}");
        }
    }
}

#[test]
fn a_run_repeats_one_replication_of_a_sweep() {
    let directory = create_warm_directory();
    let report = run_json(&directory, "sweep m.toml --restore warm --until 600 --replications 1");
    let run = run_json(&directory, "run m.toml --restore warm --until 600 --as-replication --seed 1000000");
    assert_eq!(report["points"][0]["results"]["desk.wait"]["mean"], run["results"]["desk.wait"]);
}

/// Each block's own statistics are compared with those of an uninterrupted run that has the same warm-up.
#[test]
fn a_later_warm_up_restarts_the_statistics_of_every_block() {
    let model = fs::read_to_string(resolve_crate_path("tests/checkpoints/every_block.toml")).unwrap();
    let directory = create_directory(&[
        ("m.toml", &model),
        ("later.toml", &model.replace("warm_up = 2", "warm_up = 25")),
    ]);
    run_json(&directory, "run m.toml --until 20 --save saved");
    assert_eq!(
        run_json(&directory, "run later.toml --restore saved"),
        run_json(&directory, "run later.toml")
    );
}

#[test]
fn a_changed_parameter_takes_effect_or_is_rejected_by_name() {
    let model = fs::read_to_string(resolve_crate_path("tests/checkpoints/every_block.toml")).unwrap();
    let directory = create_directory(&[("m.toml", &model)]);
    run_json(&directory, "run m.toml --until 20 --save saved");
    let unchanged = run_json(&directory, "run m.toml --restore saved");
    for (old, new, rejected) in [
        ("service = \"exponential(1)\"", "service = \"exponential(2)\"", None),
        ("queue_limit = 5", "queue_limit = 0", None),
        ("randint(1, 3)", "randint(1, 2)", None),
        ("delay = \"7/3\"", "delay = 1", None),
        ("total(on) / 15", "total(on) / 30", None),
        ("alive = \"on\"", "alive = \"2 * on\"", None),
        ("preempt = \"resume\"", "preempt = \"resume\", servers = 3", None),
        ("preempt = \"resume\"", "preempt = \"restart\"", Some("`preempt` of `urgent`")),
        ("capacity = 4", "capacity = 5", Some("`capacity` of `tools`")),
        ("heat / 2", "heat / 3", Some("`derivatives.heat` of `room`")),
        ("state.on = \"bernoulli(0.5)\"", "state.on = \"bernoulli(0.9)\"", Some("`state` of `field.")),
        ("[7, 1]", "[8, 1]", Some("`events` of `shifts`")),
        ("warm_up = 2", "warm_up = 3", Some("`warm_up` was 2")),
    ] {
        fs::write(directory.path().join("changed.toml"), model.replace(old, new)).unwrap();
        match rejected {
            None => assert_ne!(run_json(&directory, "run changed.toml --restore saved"), unchanged, "{new}"),
            Some(message) => assert_exit(run_cli(&directory, "run changed.toml --restore saved"), 2, message),
        }
    }
}

#[test]
fn a_sweep_over_a_fixed_parameter_is_rejected_before_it_runs() {
    let directory =
        create_directory(&[("m.toml", &fs::read_to_string(get_example_path("ode/thermostat")).unwrap())]);
    run_json(&directory, "run m.toml --until 20 --save saved");
    assert_exit(
        run_cli(&directory, "sweep m.toml --restore saved --vary lag=60,70"),
        2,
        "`lag` of `room` differs",
    );
}

#[test]
fn a_changed_list_in_an_equation_is_rejected_by_name() {
    let model = "parameters.rates = [1, 2]\ncomponents.tank = { type = 'ode', \
                 states.level = 0, derivatives.level = 'rates[1]' }";
    let directory = create_directory(&[("m.toml", model), ("changed.toml", &model.replace("2]", "3]"))]);
    run_json(&directory, "run m.toml --until 1 --save saved");
    run_json(&directory, "run m.toml --until 2 --restore saved");
    assert_exit(
        run_cli(&directory, "run changed.toml --until 2 --restore saved"),
        2,
        "`rates` of `tank` differs",
    );
}

#[test]
fn check_and_report_start_from_a_checkpoint() {
    let directory = create_warm_directory();
    for command in ["check", "report"] {
        assert_exit(run_cli(&directory, &format!("{command} m.toml --restore warm --until 600")), 0, "");
    }
    assert!(read_file(&directory, "m.report.html").contains("--restore warm"));
}
