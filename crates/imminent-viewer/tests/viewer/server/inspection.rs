//! Breakpoints, plots, the event log, search and reloading.

use serde_json::json;

use crate::server::{Client, FACTORY, QUEUE, parse_model, target_command};

const LINE: &str = r#"
    [components]
    clock = { type = "pulse_generator", period = 10000 }
    noise = { type = "pulse_generator", period = 1 }
    line = { type = "stage", count = 3 }
    [couplings]
    "clock.output" = "line[0].input"
    "line[i].output" = "line[i + 1].input"
    [models.stage]
    inputs = ["input"]
    outputs = ["output"]
    components.wait = { type = "delay", delay = 2 }
    couplings = { input = "wait.input", "wait.output" = "output" }
"#;

#[test]
fn an_unpaced_run_stops_at_component_and_port_breakpoints() {
    for (path, port, is_input, times) in [
        ("line[1].wait", None, false, ["10002", "10004"]),
        ("line[2]", None, false, ["10004", "10006"]),
        ("line[1]", Some("input"), true, ["10002", "20002"]),
        ("line[1]", Some("output"), false, ["10004", "20004"]),
    ] {
        let mut client = Client::from_toml(LINE);
        client.run_command(target_command("breakpoint", path, port, is_input));
        for time in times {
            let frame = client.go_to("inf").get_frame();
            assert_eq!(frame["time"], time, "{path} {port:?}");
            assert!(frame["statusText"].as_str().unwrap().starts_with(&format!("Breakpoint at {path}")));
        }
    }
}

#[test]
fn a_plot_added_late_includes_the_full_history() {
    let plot = || target_command("plot", "total", Some("output"), false);
    let early = Client::from_toml(QUEUE).run_command(plot()).go_to("3000").get_frame();
    let late = Client::from_toml(QUEUE).go_to("3000").run_command(plot()).get_frame();
    assert!(early["charts"][0]["svg"].as_str().unwrap().contains(">1500<"));
    assert_eq!(late["charts"], early["charts"]);
}

#[test]
fn default_output_plots_stop_in_a_long_run() {
    let mut client = Client::from_toml(
        "outputs = ['tick']
        components.clock = { type = 'pulse_generator', period = 1 }
        couplings.clock.output = 'tick'",
    );
    let mut svg = |time| client.go_to(time).get_frame()["charts"][0]["svg"].to_string();
    assert!(svg("100000").contains(">tick<"));
    svg("3001000");
    assert!(svg("3010000").contains(">tick, up to time 3"));
}

#[test]
fn the_event_log_evicts_the_oldest_entries() {
    let mut client = Client::from_toml(LINE);
    client.step(1);
    assert_eq!(client.list_messages("noise"), ["1 #0 1"]);
    client.run_command(json!({ "type": "breakpoint", "target": { "path": "clock" } })).go_to("inf");
    assert_eq!(client.list_messages("clock").len(), 1);
    for _ in 0..6 {
        client.step(1000);
    }
    assert_eq!(client.list_messages("clock"), [""; 0]);
}

#[test]
fn search_matches_paths_and_types_and_reveal_expands_ancestors() {
    let mut client = Client::from_toml(LINE);
    let mut search =
        |text| client.send_request(json!({ "request": "search", "text": text })).unwrap()["paths"].take();
    assert_eq!(search("pulse"), json!(["clock", "noise"]));
    assert_eq!(search("line[2].wait"), json!(["line[2].wait"]));
    assert_eq!(search("line[3]"), json!([]));

    client.run_command(json!({ "type": "toggleNode", "key": "line" }));
    assert_eq!(client.get_frame()["nodeStates"].as_array().unwrap().len(), 4);
    let frame = client.run_command(json!({ "type": "reveal", "path": "line[2].wait" })).get_frame();
    assert_eq!(frame["diagram"]["nodes"][4]["path"], "line[2].wait");
}

#[test]
fn a_reload_keeps_valid_breakpoints_and_a_failed_reload_keeps_the_run() {
    let mut client = Client::from_toml(LINE);
    client.run_command(target_command("breakpoint", "clock", None, false));
    client.run_command(target_command("breakpoint", "line[2]", None, false)).step(3);

    client.0.reload(Ok(parse_model(&LINE.replace("period = 1 ", "period = -1 "))));
    let frame = client.get_frame();
    assert!(frame["error"].as_str().unwrap().contains("model.toml:4"), "{}", frame["error"]);
    assert_eq!(frame["time"], "3");

    client.0.reload(Ok(parse_model(&LINE.replace("count = 3", "count = 2"))));
    let frame = client.get_frame();
    assert_eq!((&frame["error"], &frame["time"]), (&json!(null), &json!("0")));
    assert_eq!(frame["breakpoints"], json!([{ "path": "clock", "port": null, "isInput": false }]));
}

#[test]
fn search_covers_every_array_element_and_counts_what_it_leaves_out() {
    let search = |model: &str, text| {
        Client::from_toml(model).send_request(json!({ "request": "search", "text": text })).unwrap()
    };
    // Each of three plants has three cells, and shipping is one more.
    assert_eq!(search(FACTORY, "repair")["paths"].as_array().unwrap().len(), 10);
    assert_eq!(search(FACTORY, "plant[1].line[1].rep")["paths"], json!(["plant[1].line[1].repair"]));
    assert_eq!(search(FACTORY, "job_generator")["paths"], json!(["orders"]));

    let found = search("components.total = { type = 'sum', count = 300 }", "tot");
    assert_eq!((&found["omittedCount"], &found["isPartial"]), (&json!(100), &json!(false)));
    let large = LINE.replace("count = 3", "count = 5000");
    assert_eq!(
        search(&large, "line[4321].w"),
        json!({ "paths": ["line[4321].wait"], "omittedCount": 0, "isPartial": true })
    );
}

#[test]
fn an_expanded_array_names_the_hidden_element_that_is_imminent() {
    let mut client = Client::from_toml(&LINE.replace("period = 1 ", "period = 7777 "));
    let mut get_hidden = |time| client.go_to(time).get_frame()["nodeStates"][3]["hiddenImminent"].take();
    assert_eq!([get_hidden("10001"), get_hidden("10003")], [json!(null), json!("line[1].wait")]);
}

#[test]
fn the_inspector_uses_the_names_of_the_model_file() {
    let mut client = Client::from_toml(FACTORY);
    let (gate, plant) = (client.inspect("plant[1].gate"), client.inspect("plant[1]"));
    assert_eq!([&gate["type"], &gate["ports"][0]["type"], &plant["type"]], ["delay", "job", "plant"]);
    assert_eq!(client.inspect("shipping.machine")["atomic"]["state"], "in_service: {}\nwaiting: 0");
}

#[test]
fn a_cell_has_the_same_state_in_its_tooltip_and_in_the_inspector() {
    let mut client = Client::from_toml(
        "[components.space]
        type = 'cell_space'
        scenario.shape = [2, 2]
        cells.default = { state.age = 0, neighborhood = [{ type = 'moore' }] }
        rule.age = 'age + 1'",
    );
    let tooltip = client
        .go_to("3")
        .send_request(json!({ "request": "cell", "chart": 0, "position": [0.1, 0.1] }))
        .unwrap();
    let cell = client.inspect(tooltip[0].as_str().unwrap());
    assert_eq!([&cell["type"], &cell["atomic"]["state"]], ["cell", "age: 3 (next: 4)"]);
    assert!(tooltip[1].as_str().unwrap().starts_with("age: 3 (next: 4)\n"));
    assert!(client.export_points("0", json!({}))[0].contains(",3,"));
}

#[test]
fn every_row_of_the_event_list_is_reachable_and_a_click_moves_none() {
    let mut client = Client::from_toml(LINE);
    let get_events = |client: &mut Client, offset: usize| {
        let request = json!({ "request": "frame", "filter": "", "chartWidth": 400, "eventOffset": offset });
        client.send_request(request).unwrap()["events"].take()
    };
    // Each step has a message and a transition.
    let events = get_events(client.step(1000).step(1000).step(1000), 4850);
    assert_eq!((&events["count"], &events["rows"][149]["time"]), (&json!(5000), &json!("501")));

    let mut expected = get_events(&mut client, 3000);
    let row = expected["rows"][20].clone();
    client.run_command(json!({ "type": "goTo", "time": row["time"], "step": row["step"] }));
    expected["futureCount"] = json!(3020);
    assert_eq!(get_events(&mut client, 3000), expected);
    expected["futureCount"] = json!(3016);
    assert_eq!(get_events(client.step(3).step_back(), 3000), expected);
}

#[test]
fn results_past_the_limit_are_counted_and_can_be_filtered() {
    let mut client = Client::from_toml("components.stats = { type = 'transducer', count = 100 }");
    let count = client.0.simulation().results().unwrap().iter().len();
    assert_eq!(client.get_frame()["results"]["omittedCount"], count - 200);
    let request = json!({ "request": "frame", "filter": "", "chartWidth": 400, "resultFilter": "stats[99]" });
    assert_eq!(
        client.send_request(request).unwrap()["results"]["values"].as_array().unwrap().len(),
        count / 100
    );
}
