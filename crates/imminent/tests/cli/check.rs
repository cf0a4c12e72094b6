//! `imminent check`

use std::fs;

use crate::support::*;

/// Long examples are checked with a shorter end time.
#[test]
fn every_example_passes() {
    let models = find_models(EXAMPLES);
    assert!(models.len() > 30);
    for path in models {
        let text = fs::read_to_string(&path).unwrap();
        let is_long = text.lines().any(|line| line.starts_with("until = "));
        let until = if text.contains("job_generator") { "2000" } else { "3" };
        let mut command = create_imminent();
        command.arg("check").arg(&path).args(is_long.then_some(["--until", until]).into_iter().flatten());
        let (code, stdout, stderr) = capture_output(&mut command);
        assert!(code == 0 && stdout.contains("passed"), "{}: {stdout}{stderr}", path.display());
    }
}

#[test]
fn a_failed_check_exits_with_1_and_an_invalid_file_with_2() {
    let directory = create_directory(&[
        ("unconnected.toml", "components.desk = { type = \"server\", service = 1 }"),
        ("bad.toml", "components.desk = { type = \"servr\" }"),
    ]);
    let (code, stdout, _) = run_cli(&directory, "check unconnected.toml --json");
    let report: serde_json::Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((code, &report["findings"][0]["mistake"]), (1, &"unreachable".into()));
    assert!(report["unconnected"].as_array().unwrap().contains(&"desk.input".into()));
    assert_eq!(run_cli(&directory, "check bad.toml").0, 2);
}

#[test]
fn different_numbers_in_a_bag_are_reported_where_one_is_needed() {
    let cells = "'cell_space', scenario.shape = [1], state.x = 0, rule.x = 'input.u', cells.default.eic = [['u', 'u']]";
    for (block, port, target) in [
        ("'threshold', level = 5", "input", "block.input"),
        ("'threshold', level = 5", "level", "block.level"),
        ("'differencer'", "input", "block.input"),
        ("'time_average'", "input", "block.input"),
        ("'timer'", "start", "block.start"),
        ("'sum'", "scale", "block.scale"),
        ("'pulse_generator', period = 1", "size", "block.size"),
        ("'pulse_generator', period = 1", "period", "block.period"),
        ("'rate_generator', quantum = 1", "rate", "block.rate"),
        ("'job_generator', interval = 1", "rate", "block.rate"),
        ("'server', service = 1", "servers", "block.servers"),
        ("'function', inputs = { a = 0, b = 0 }, trigger = ['a'], formula = 'a + b'", "b", "block.b"),
        ("'ode', inputs.u = 0, states.x = 0, derivatives.x = 'u'", "u", "block.u"),
        ("'display'", "input", "block"),
        (cells, "u", "block."),
    ] {
        let check = |second_number: u8| {
            let model = format!(
                "components.plan = {{ type = 'schedule', events = [[1, 2], [1, {second_number}]] }}
                 components.block = {{ type = {block} }}
                 couplings.'plan.output' = 'block.{port}'"
            );
            let (code, stdout, stderr) =
                run_cli(create_directory(&[("m.toml", &model)]), "check m.toml --until 5");
            (code, stdout + &stderr)
        };
        let (code, text) = check(3);
        assert!(code == 1 && text.contains(&format!("discarded input: `{target}")), "{block}: {text}");
        assert!(text.contains("uses 3 and discards 2"), "{block}: {text}");
        let (code, text) = check(2);
        assert_eq!(code, 0, "{block}: {text}");
    }
}

#[test]
fn model_without_input_events_fails_or_warns() {
    let create_model =
        |block| format!("inputs = ['x']\ncomponents.b.type = '{block}'\ncouplings.x = 'b.input'");
    let (passive, active) = (create_model("tally"), create_model("sum"));
    let directory =
        create_directory(&[("passive.toml", &passive), ("active.toml", &active), ("in.txt", "7 1\n")]);
    for (arguments, expected_code, names_inputs) in [
        ("passive.toml", 1, true),
        ("passive.toml --inputs in.txt --until 6", 1, true),
        ("passive.toml --inputs in.txt", 0, false),
        ("active.toml", 0, true),
        ("active.toml --inputs in.txt", 0, false),
    ] {
        let (code, stdout, stderr) = run_cli(&directory, &format!("check {arguments}"));
        let mentions_flag = (stdout + &stderr).contains("`--inputs`");
        assert_eq!((code, mentions_flag), (expected_code, names_inputs), "{arguments}");
    }
}

#[test]
fn ties_are_listed_on_request_and_are_no_error() {
    let model = "until = 6\n[components]\nclock = { type = 'pulse_generator', period = 2 }\n\
                 hold = { type = 'delay', delay = 2 }\n[couplings]\nclock.output = 'hold.input'";
    let directory = create_directory(&[("model.toml", model)]);
    let (code, stdout, _) = run_cli(&directory, "check model.toml --ties");
    let expected = "`hold`: confluent transition at time 4, from `clock`; 2 like it in all";
    assert!(code == 0 && stdout.contains(expected), "{stdout}");
    assert!(!run_cli(&directory, "check model.toml").1.contains("ties"));
}
