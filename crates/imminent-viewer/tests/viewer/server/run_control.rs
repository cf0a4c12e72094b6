//! Stepping, replay and injection.

use std::sync::Arc;

use imminent_config::factory::{Parameters, Recipe};
use imminent_core::prelude::*;
use proptest::prelude::*;
use serde_json::json;

use crate::server::{ADDER, Client, INJECTION, QUEUE, inject_command, parse_model, target_command};

fn snapshot_states(simulation: &Simulation) -> (u64, Vec<(String, Time)>) {
    let states = simulation.components().map(|it| (it.describe(), it.next_time()));
    (simulation.transitions(), states.collect())
}

fn start_reference() -> Simulation {
    parse_model(QUEUE).build(&Default::default()).unwrap().start(Settings::default()).unwrap()
}

#[derive(Clone, Debug)]
enum Action {
    Steps(u64),
    Back,
    To(u64),
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, ..Default::default() })]

    /// Long `To` actions run unobserved, so the session does not know their step numbers.
    #[test]
    fn any_action_sequence_matches_a_reference_run_of_as_many_steps(
        actions in prop::collection::vec(
            prop_oneof![(1..9_u64).prop_map(Action::Steps), Just(Action::Back), (0..9_u64).prop_map(Action::To), (0..2000_u64).prop_map(Action::To)],
            1..8,
        )
    ) {
        let (mut client, mut steps) = (Client::from_toml(QUEUE), 0_u64);
        for next in actions {
            let mut reference = start_reference();
            match next {
                Action::Steps(count) => (_, steps) = (client.step(count), steps + count),
                Action::Back => (_, steps) = (client.step_back(), steps.saturating_sub(1)),
                Action::To(time) => {
                    client.go_to(&time.to_string());
                    steps = 0;
                    start_reference().run_until_with(Time::whole(time), &mut |_: &imminent::observe::Step<'_>| steps += 1).unwrap();
                }
            }
            (0..steps).for_each(|_| drop(reference.step()));
            prop_assert_eq!(snapshot_states(client.0.simulation()), snapshot_states(&reference));
        }
    }
}

#[test]
fn a_step_back_after_pausing_an_unpaced_run_undoes_one_step() {
    let mut client = Client::from_toml(QUEUE);
    client.send_command(json!({ "type": "goTo", "time": "inf" })).unwrap();
    while client.0.simulation().transitions() < 5000 {
        client.run_time_slice();
    }
    let paused = snapshot_states(client.run_command(json!({ "type": "pause" })).0.simulation());
    assert!(client.step_back().0.simulation().transitions() < paused.0);
    assert_eq!(snapshot_states(client.step(1).0.simulation()), paused);
}

#[test]
fn a_canceled_replay_leaves_the_run_unchanged() {
    let mut client = Client::from_toml(QUEUE);
    let before = client.go_to("5000").get_frame();
    client.send_command(json!({ "type": "stepBack" })).unwrap();
    client.run_time_slice();
    assert_eq!(client.get_frame()["state"], "replaying");
    let after = client.run_command(json!({ "type": "pause" })).get_frame();
    for key in ["time", "transitions", "events", "results"] {
        assert_eq!(after[key], before[key], "{key}");
    }
}

#[test]
fn replays_keep_injected_input_until_a_restart() {
    let mut client = Client::from_toml(ADDER);
    for (elapsed, value) in [("1.5", "4"), ("0", "10"), ("2", "1")] {
        client.run_command(inject_command(elapsed, value)).step(1);
    }
    let totals = ["0 #0 0", "1.5 #1 4", "1.5 #3 14", "3.5 #1 15"];
    assert_eq!(client.list_messages("total.output"), totals);
    assert_eq!(client.step_back().step_back().list_messages("total.output"), totals[..3]);
    for (clears, expected) in [(false, &totals[..]), (true, &totals[..1])] {
        client.run_command(json!({ "type": "restart", "clearInjections": clears })).go_to("9");
        assert_eq!(client.list_messages("total.output"), expected);
    }
}

#[test]
fn input_injected_after_go_to_is_replayed() {
    let mut client = Client::from_toml(ADDER);
    let totals =
        client.go_to("5").run_command(inject_command("0", "4")).step(1).list_messages("total.output");
    assert_eq!(totals.len(), 2);
    assert_eq!(client.step_back().step(1).list_messages("total.output"), totals);
}

#[test]
fn invalid_commands_are_rejected_with_a_message() {
    let mut client = Client::from_toml(&format!("until = 10\n{ADDER}"));
    for (command, expected) in [
        (inject_command("soon", "1"), "`soon` is not a time"),
        (inject_command("-1", "1"), "`-1` is not a time"),
        (inject_command("inf", "1"), "past the end"),
        (inject_command("11", "1"), "past the end"),
        (inject_command("0", "many"), "`input` takes numbers"),
        (json!({ "type": "inject", "elapsed": "0", "input": { "test": "flood" } }), "no test input `flood`"),
        (json!({ "type": "isolate", "path": "nobody" }), "no `nobody`"),
        (json!({ "type": "breakpoint", "target": { "path": "total", "port": "x" } }), "no `total.x`"),
        (json!({ "type": "speed", "speed": { "realTime": 0 } }), "positive"),
        (json!({ "type": "fly" }), "unknown variant"),
    ] {
        let message = client.send_command(command).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(client.get_frame()["isAtStart"], true);
}

/// Has an internal transition every time unit, and panics if `level` is 9 or more.
#[derive(Debug, Ports)]
#[input(level: f64)]
struct Gauge {
    ticks: u32,
}

impl Atomic for Gauge {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn internal(&mut self) {
        self.ticks += 1;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        assert!(x.level.iter().all(|level| *level < 9.0), "level too high");
    }

    fn test_inputs(&self, tests: &mut TestInputs<Self>) {
        tests.add("flood", tests.ports().level, 9.5);
    }
}

#[test]
fn an_isolated_component_accepts_test_inputs_and_reports_its_error() {
    let mut client = Client::from_factory(Arc::new(|_: &Parameters| {
        let mut model = Coupled::new();
        model.add_many("gauge", 3, |_| Gauge { ticks: 0 });
        model
    }));
    let frame = client.run_command(json!({ "type": "isolate", "path": "gauge[1]" })).get_frame();
    assert_eq!(frame["inputs"]["tests"], json!(["flood"]));

    client.run_command(json!({ "type": "inject", "elapsed": "2.5", "input": { "test": "flood" } }));
    let frame = client.get_frame();
    assert_eq!((&frame["state"], &frame["time"]), (&json!("failed"), &json!("2.5")));
    assert!(frame["error"].as_str().unwrap().contains("level too high"));
    let path = &frame["diagram"]["nodes"][1]["path"];
    let component = client.send_request(json!({ "request": "inspect", "path": path })).unwrap();
    assert_eq!(component["atomic"]["state"], "ticks: 2");

    let frame = client.step_back().get_frame();
    assert_eq!((&frame["error"], &frame["time"]), (&json!(null), &json!("2")));
    client.run_command(json!({ "type": "isolate", "path": null }));
    assert_eq!(client.0.simulation().components().len(), 3);
}

#[test]
fn steps_back_and_forward_wait_for_a_replay() {
    let mut client = Client::from_toml("components.clock = { type = 'pulse_generator', period = 1 }");
    client.go_to("5000");
    for _ in 0..4 {
        client.send_command(json!({ "type": "stepBack" })).unwrap();
    }
    assert_eq!(client.step(1).step_back().get_frame()["time"], "4996");
}

#[test]
fn an_injected_job_is_created_at_its_arrival_and_survives_a_reload() {
    let mut client = Client::from_toml(INJECTION);
    let suggestion = client.get_frame()["inputs"]["ports"][0]["suggestion"].take();
    for value in [suggestion, json!(r#"{ "size": 3 }"#)] {
        client.run_command(
            json!({ "type": "inject", "elapsed": "20", "input": { "port": "jobs", "value": value } }),
        );
    }
    assert_eq!(client.go_to("100").get_result("stats.turnaround"), "5");
    let jobs = [
        "25 #0 Job { id: 4100000000:0, created: 20 }",
        "45 #0 Job { id: 4100000000:1, created: 40, size: 3.0 }",
    ];
    assert_eq!(client.list_messages("done"), jobs);

    client.0.reload(Ok(parse_model(&INJECTION.replace("service = 5", "service = 7"))));
    assert_eq!(client.go_to("100").get_result("stats.turnaround"), "7");
    client.run_command(json!({ "type": "removeInjection", "index": 0 }));
    assert_eq!(client.list_messages("done"), [jobs[1].replace("45", "47")]);
    assert_eq!(client.get_frame()["time"], "100");

    client.0.reload(Ok(parse_model(&INJECTION.replace("jobs", "orders"))));
    assert!(client.get_frame()["notices"][0].as_str().unwrap().contains("no input `jobs`"));
}

#[test]
fn returning_from_an_isolated_component_restores_the_run() {
    let mut client = Client::from_toml(QUEUE);
    client.go_to("50").run_command(target_command("breakpoint", "cpu", None, false));
    client.0.reload(Ok(parse_model(&QUEUE.replace("period = 2", "period = -2"))));
    let before = client.get_frame();
    client.run_command(json!({ "type": "isolate", "path": "clock" })).step(3);
    let after = client.run_command(json!({ "type": "isolate", "path": null })).get_frame();
    assert!(before["error"].is_string());
    for key in ["time", "transitions", "events", "breakpoints", "error"] {
        assert_eq!(after[key], before[key], "{key}");
    }

    client.run_command(json!({ "type": "isolate", "path": "clock" }));
    client.0.reload(Ok(parse_model(&QUEUE.replace("period = 2", "period = 3"))));
    assert_eq!(client.step(1).get_frame()["time"], "3");
    let frame = client.run_command(json!({ "type": "isolate", "path": null })).get_frame();
    assert_eq!((&frame["breakpoints"], &frame["error"]), (&before["breakpoints"], &json!(null)));
}

#[test]
fn the_status_says_that_the_model_stopped_the_run() {
    let model = "components = { clock = { type = 'pulse_generator', period = 1 }, end.type = 'stop' }
        couplings.clock.output = 'end.input'";
    assert_eq!(Client::from_toml(model).go_to("inf").get_frame()["statusText"], "The model stopped the run");
}

#[test]
fn a_parameter_of_a_rust_model_is_adjustable() {
    let mut client = Client::from_factory(Arc::new(|parameters: &Parameters| {
        let mut model = Coupled::new();
        model.add("clock", imminent_blocks::PulseGenerator::every(parameters.time("period", Time::whole(2))));
        model
    }));
    let set_period = |value| json!({ "type": "setParameter", "name": "period", "value": value });
    assert_eq!(client.run_command(set_period(Some("2 * 3"))).step(1).get_frame()["time"], "6");
    assert!(client.send_command(set_period(Some("soon"))).unwrap_err().contains("soon"));
    assert_eq!(
        client.get_frame()["parameters"],
        json!([{ "name": "period", "value": "6", "override": "2 * 3" }])
    );
    assert_eq!(client.run_command(set_period(None)).step(1).get_frame()["time"], "2");
}
