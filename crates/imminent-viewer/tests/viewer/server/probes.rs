//! What a breakpoint or a plot on a port detects.

use serde_json::{Value, json};

use crate::server::{Client, FACTORY, INNER_DELAYS, inject_command, target_command};

/// Jobs arrive at 2, 4, 6 and so on, and leave at 7, 12, 17 and so on.
const OVERLOAD: &str = r#"
    components.jobs = { type = "job_generator", interval = 2 }
    components.cpu = { type = "server", service = 5 }
    couplings.jobs.output = "cpu.input"
"#;

fn list_stops(client: &mut Client, count: usize) -> Vec<Value> {
    (0..count).map(|_| client.go_to("inf").get_frame()["time"].take()).collect()
}

#[test]
fn an_uncoupled_port_can_be_plotted_and_break_the_run() {
    let mut client = Client::from_toml(OVERLOAD);
    let utilization = client.go_to("9").get_result("cpu.utilization");
    client.run_command(target_command("plot", "cpu", Some("waiting"), false));
    assert_eq!(client.export_points("output cpu.waiting", json!({})), ["0,0", "4,1", "6,2", "7,1", "8,2"]);
    assert_eq!(client.get_result("cpu.utilization"), utilization);

    client.run_command(target_command("breakpoint", "cpu", Some("present"), false));
    assert_eq!(list_stops(&mut client, 2), ["10", "14"]);
}

#[test]
fn a_restart_without_probes_has_the_steps_of_the_command_line_again() {
    let expected = Client::from_toml(OVERLOAD).go_to("50").0.simulation().transitions();
    let (mut client, plot) =
        (Client::from_toml(OVERLOAD), target_command("plot", "cpu", Some("waiting"), false));
    assert!(client.run_command(plot.clone()).go_to("50").0.simulation().transitions() > expected);
    client.run_command(plot).run_command(json!({ "type": "restart", "clearInjections": false }));
    assert_eq!(client.go_to("50").0.simulation().transitions(), expected);
}

#[test]
fn a_port_that_is_plotted_during_a_run_or_a_replay_has_its_past() {
    let plot = || target_command("plot", "cpu", Some("present"), false);
    let export = |client: &mut Client| client.export_points("output cpu.present", json!({}));
    let expected = export(Client::from_toml(OVERLOAD).run_command(plot()).go_to("3000"));
    for start in ["100", "4000"] {
        let mut client = Client::from_toml(OVERLOAD);
        client.go_to(start).send_command(json!({ "type": "goTo", "time": "3000" })).unwrap();
        assert_eq!(export(client.run_command(plot())), expected, "from {start}");
    }
}

#[test]
fn a_breakpoint_on_a_collapsed_array_covers_every_element() {
    let mut client = Client::from_toml(
        "components.jobs = { type = 'job_generator', interval = 1 }
        components.next = { type = 'router', ways = 8 }
        components.disk = { type = 'server', service = 0.5, count = 8 }
        couplings = { jobs.output = 'next.input', 'next.output[i]' = 'disk[i].input' }",
    );
    let pins = client.get_frame()["diagram"]["pins"].take();
    for (path, port, times) in
        [("disk[*]", "output", ["1.5", "2.5", "3.5"]), ("next", "output[*]", ["4", "5", "6"])]
    {
        let command = target_command("breakpoint", path, Some(port), false);
        assert!(pins.as_array().unwrap().iter().any(|pin| pin["pattern"] == command["target"]));
        assert_eq!(list_stops(client.run_command(command.clone()), 3), times);
        client.run_command(command);
    }
}

#[test]
fn a_port_of_a_coupled_model_breaks_when_a_message_passes_it() {
    let outer_delays = INNER_DELAYS
        .replace(r#"["box.input", "stats.arrived"]"#, r#"{ to = "box.input", delay = 0.5 }"#)
        .replace(r#""stats.solved""#, r#"{ to = "stats.solved", delay = 1 }"#);
    // With delays on both sides of a port, there is no step when a message passes it.
    for (model, port, times) in [
        (INNER_DELAYS, "input", ["10", "20"]),
        (INNER_DELAYS, "output", ["16", "26"]),
        (&outer_delays, "input", ["10.5", "20.5"]),
        (&outer_delays, "output", ["16.5", "26.5"]),
    ] {
        let (mut client, command) =
            (Client::from_toml(model), target_command("breakpoint", "box", Some(port), port == "input"));
        assert_eq!(list_stops(client.run_command(command.clone()), 2), times);
        if port == "output" {
            assert_eq!(list_stops(client.go_to("14"), 1), times[..1], "after going back");
            assert_eq!(
                list_stops(Client::from_toml(model).go_to("14").run_command(command), 1),
                times[..1],
                "set late"
            );
        }
    }
}

#[test]
fn an_unpaced_run_stops_for_a_delayed_message() {
    let model = INNER_DELAYS
        .replace("until = 100", "")
        .replace("interval = 10 }", "interval = 5000 }\nnoise = { type = 'pulse_generator', period = 0.7 }");
    let mut client = Client::from_toml(&model.replace(r#""stats.solved""#, "[]"));
    assert_eq!(
        list_stops(client.run_command(target_command("breakpoint", "box", Some("output"), false)), 2),
        ["5006", "10006"]
    );
}

#[test]
fn an_input_of_a_coupled_model_ignores_messages_from_inside() {
    let list_arrivals = |path: &str| {
        let mut client = Client::from_toml(&FACTORY.replace("[0.9, 0.1]", "[0.5, 0.5]"));
        list_stops(client.run_command(target_command("breakpoint", path, Some("input"), true)), 12)
    };
    let (at_cell, at_machine) = (list_arrivals("shipping"), list_arrivals("shipping.machine"));
    assert_eq!(at_cell[0], at_machine[0]);
    assert!(at_machine.iter().any(|time| !at_cell.contains(time)), "a repaired job returns to the machine");
}

#[test]
fn input_from_outside_is_plotted_at_its_own_time() {
    let mut client = Client::from_toml(
        "inputs = ['input']
        components.total.type = 'sum'
        couplings.input = { to = 'total.input', delay = 2 }",
    );
    client.run_command(target_command("plot", "", Some("input"), true)).run_command(inject_command("1", "7"));
    assert_eq!(client.go_to("9").export_points("input input", json!({})), ["1,7"]);
}
