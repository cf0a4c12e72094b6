//! One model on several nodes.

use super::*;

/// Sends numbered jobs from one node to the other.
pub const RELAY: &str = r#"
outputs = ["done"]
parameters = { jobs = 1000, interval = 0.002, delay = 0 }

[components]
source = { type = "job_generator", interval = "interval", limit = "jobs" }
sink = { type = "delay", delay = 0.001 }

[couplings]
"source.output" = { to = "sink.input", delay = "delay" }
"sink.output" = "done"
"#;
pub const PLACEMENT_FLAGS: &str = "--place near=source --place far=sink";

/// A stochastic cycle through nested models, whose coupling delays far exceed any network latency.
const RING: &str = r#"
until = 35
outputs = ["seen"]

[components]
source = { type = "job_generator", interval = "exponential(0.2)" }
line = { type = "stage", count = 2 }
stats = { type = "transducer" }

[couplings]
"source.output" = ["stats.arrived", { to = "line[0].input", delay = 10 }]
"line[0].output" = ["seen", { to = "line[1].input", delay = 10 }]
"line[1].output" = ["seen", { to = "stats.solved", delay = 10 }]

[models.stage]
inputs = ["input"]
outputs = ["output"]
components.cpu = { type = "server", service = "exponential(0.15)" }
couplings = { "input" = "cpu.input", "cpu.output" = "output" }
"#;

fn start_nodes(project: &Project, ports: [u16; 2], flags: &str) -> [RunningProcess; 2] {
    [("near", ports[0]), ("far", ports[1])]
        .map(|(node, port)| project.connect(port, &format!("{PLACEMENT_FLAGS} --node {node} {flags}")))
}

/// Asserts that every job arrived exactly once and in order, and returns the report of each node.
fn assert_all_relayed(project: &Project, nodes: [RunningProcess; 2], flags: &str) -> [Value; 2] {
    let [near, far] = nodes.map(RunningProcess::wait);
    let reports =
        [near.parse_summary()["nodes"]["near"].clone(), far.parse_summary()["nodes"]["far"].clone()];
    assert_eq!(far.list_values(), project.start(flags).wait().list_values());
    reports
}

#[test]
fn with_no_late_message_the_nodes_equal_one_process() {
    let project = Project::new(RING);
    let single = project.start("").wait();
    let distributed = project.start("--real-time 8 --place a=* --place b=line --place c=line[1].cpu").wait();
    assert!(single.rows.len() > 100);
    assert_eq!(distributed.rows, single.rows, "{}", distributed.stderr);
    for key in ["time", "transitions", "results"] {
        assert_eq!(distributed.parse_summary()[key].to_string(), single.parse_summary()[key].to_string());
    }
    assert_eq!(distributed.parse_summary()["exact"], true);
}

#[test]
fn the_nodes_draw_the_same_plot_as_one_process() {
    let outputs_and_cells = r#"
        until = 5
        outputs = ["both"]
        components.near = { type = "pulse_generator", period = 2 }
        components.far = { type = "pulse_generator", period = 1.5, size = 7 }
        components.far_cells = { type = "cell_space", scenario.shape = [3], state.n = "x", rule.n = "n + 1", cells.default.neighborhood = [{ type = "moore" }] }
        couplings."near.output" = "both"
    "#;
    for couplings in [
        r#"couplings."far.output" = "both""#,
        r#"couplings."far.output" = "far_chart.input"
           components.far_chart = { type = "plot" }"#,
    ] {
        let project = Project::new(&format!("{outputs_and_cells}{couplings}"));
        let single = capture_output(&mut project.command("--plot -"));
        let distributed =
            capture_output(&mut project.command("--plot - --real-time 100 --place a=near --place b=far*"));
        assert!(single.1.contains("<svg"), "{}", single.2);
        assert!((distributed.0, &distributed.1) == (0, &single.1), "{}", distributed.2);
        assert!(project.expect_rejection("--place a=* --plot - --outputs -").contains("two options write"));
    }
}

#[test]
fn a_run_with_no_end_time_ends_on_all_nodes_at_its_last_step() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let flags = "--set jobs=20 --set delay=1";
    let [near, far] =
        start_nodes(&project, [broker.port(); 2], &format!("--run r {flags}")).map(RunningProcess::wait);
    assert_eq!(far.rows, project.start(flags).wait().rows);
    for summary in [near.parse_summary(), far.parse_summary()] {
        assert_eq!((&summary["time"], &summary["exact"]), (&1.041.into(), &true.into()));
    }
}

#[test]
fn late_messages_are_delivered_and_counted() {
    let run = Project::new(RELAY).start(&format!("{PLACEMENT_FLAGS} --set jobs=50")).wait();
    assert_eq!((run.rows.len(), &run.parse_summary()["exact"]), (50, &false.into()));
    assert_eq!(run.parse_summary()["nodes"]["near"]["late"], 50);
}

#[test]
fn a_stop_on_one_node_ends_all() {
    let project = Project::new(
        r#"
        components.clock = { type = "pulse_generator", period = 0.001 }
        components.alarm = { type = "pulse_generator", period = 0.2 }
        components.end = { type = "stop" }
        couplings = { "alarm.output" = "end.input" }
        "#,
    );
    let summary = project.start("--place a=alarm,end --place b=clock").wait().parse_summary();
    assert_eq!(summary["time"], 0.2);
    let single = project.start("").wait().parse_summary();
    assert_eq!(summary["exact"], summary["transitions"] == single["transitions"]);
}

#[test]
fn runs_on_one_broker_are_isolated_for_any_name() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let runs = [("#", 300), ("+", 301), ("r", 302), ("r/to", 303)].map(|(name, jobs)| {
        let flags = format!("--set jobs={jobs}");
        (start_nodes(&project, [broker.port(); 2], &format!("--run {name} {flags}")), flags)
    });
    for (nodes, flags) in runs {
        assert!(assert_all_relayed(&project, nodes, &flags).iter().all(|report| report["stray"] == 0));
    }
    let summary = project.start("--place #=source --place +=sink --set jobs=9").wait().parse_summary();
    assert_eq!([&summary["nodes"]["#"]["received"], &summary["nodes"]["+"]["received"]], [0, 9]);
}

#[test]
fn a_peer_with_a_different_model_is_rejected_by_both() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let edited = Project::new(&RELAY.replace("0.001", "0.002"));
    let others =
        [(&edited, ""), (&project, "--set jobs=7"), (&project, "--seed 2"), (&project, "--real-time 2")];
    for (run, (other, flags)) in others.into_iter().enumerate() {
        let common = format!("{PLACEMENT_FLAGS} --run {run}");
        let near = project.connect(broker.port(), &format!("{common} --node near"));
        let nodes = [near, other.connect(broker.port(), &format!("{common} --node far {flags}"))];
        nodes.into_iter().for_each(|node| node.wait().assert_failed_with("has a different model"));
    }
}

#[test]
fn duplicate_nodes_and_invalid_packets_are_counted_and_ignored() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let mut nodes = start_nodes(&project, [broker.port(); 2], "--run r --set jobs=2000");
    nodes[1].read_row();
    let duplicate = project.connect(broker.port(), &format!("{PLACEMENT_FLAGS} --node far --run r"));
    for payload in [&b"hello"[..], b"imm\x02\x01\x05\x00\xff\xff\xff\xff\x0f", &vec![0; 1 << 20]] {
        publish(&broker, "imminent/r/to/far", payload);
    }
    duplicate.wait().assert_failed_with("in progress");
    let [_, far] = assert_all_relayed(&project, nodes, "--set jobs=2000");
    assert!(far["stray"].as_u64().unwrap() > 3);
}

#[test]
fn a_run_recovers_from_a_restart_of_the_broker() {
    let (mut broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let mut nodes = start_nodes(&project, [broker.port(); 2], "--run r --timeout 30");
    nodes[1].read_row();
    broker.stop();
    thread::sleep(Duration::from_millis(300));
    broker.restart().unwrap();
    let [near, far] = assert_all_relayed(&project, nodes, "");
    assert!(near["resent"].as_u64().unwrap() > 0 && far["reconnections"] == 1);
}

#[test]
fn a_run_recovers_from_dropped_connections() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let (proxies, flags) =
        ([Proxy::start(&broker), Proxy::start(&broker)], "--set jobs=20000 --set interval=0.0001");
    let mut nodes =
        start_nodes(&project, [proxies[0].port, proxies[1].port], &format!("--run r --timeout 30 {flags}"));
    for proxy in proxies.iter().cycle().take(4) {
        (0..2000).for_each(|_| _ = nodes[1].read_row());
        proxy.disconnect();
    }
    assert!(assert_all_relayed(&project, nodes, flags).iter().all(|report| report["reconnections"] != 0));
}

#[test]
fn all_nodes_stop_and_name_the_cause() {
    let (mut broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(RELAY));
    let port = broker.port();
    let start = |run: &str| {
        let mut nodes = start_nodes(&project, [port; 2], &format!("--run {run} --set jobs=inf --timeout 2"));
        nodes[1].read_row();
        nodes
    };
    let [near, far] = start("killed");
    near.send_signal("KILL");
    far.wait().assert_failed_with("no heartbeat from node `near` for 2s");

    let [near, far] = start("interrupted");
    far.send_signal("INT");
    near.wait().assert_failed_with("node `far` has stopped: it was interrupted");
    assert_eq!(far.wait().code, Some(130));

    let nodes = start("disconnected");
    broker.stop();
    nodes.into_iter().for_each(|node| node.wait().assert_failed_with("lost the broker"));
}

#[test]
fn a_model_error_or_a_missing_node_is_reported() {
    let broker = LocalBroker::start_anonymous().unwrap();
    let project = Project::new(&RELAY.replace("0.001", "\"uniform(-2, -1)\""));
    for node in start_nodes(&project, [broker.port(); 2], "--run r") {
        node.wait().assert_failed_with("`sink` failed");
    }
    let only_node =
        project.connect(broker.port(), &format!("{PLACEMENT_FLAGS} --node far --run s --join-timeout 1"));
    only_node.wait().assert_failed_with("node `near`");
}

#[test]
fn a_broker_that_withholds_messages_ends_the_run() {
    let project = Project::new(RELAY);
    project.write("rules", "topic imminent/r/all\n");
    let rules = format!("allow_anonymous true\nuser root\nacl_file {}/rules", project.0.path().display());
    let broker = LocalBroker::with_configuration(&rules).unwrap();
    for node in start_nodes(&project, [broker.port(); 2], "--run r --timeout 2") {
        node.wait().assert_failed_with("messages do not reach node `far`");
    }
}

#[test]
fn batches_fit_the_size_limit_of_the_broker() {
    let (project, flags) = (Project::new(RELAY), "--set jobs=500 --set interval=0");
    // mosquitto advertises only the first limit.
    for limit in ["max_packet_size 300", "message_size_limit 2000"] {
        let broker = LocalBroker::with_configuration(&format!("allow_anonymous true\n{limit}")).unwrap();
        let nodes = start_nodes(&project, [broker.port(); 2], &format!("--run r --timeout 30 {flags}"));
        assert_all_relayed(&project, nodes, flags);
    }
}

#[test]
fn a_zero_time_loop_through_two_nodes_is_an_error() {
    let project = Project::new(
        r#"
        components = { ping = { type = "sum" }, pong = { type = "function", formula = "0" } }
        couplings = { "ping.output" = "pong.input", "pong.output" = "ping.input" }
        "#,
    );
    project.start("--place a=ping --place b=pong").wait().assert_failed_with("zero-time loop through `p");
}

#[test]
fn a_placement_must_give_each_component_one_node() {
    let project = Project::new(RELAY);
    assert!(project.expect_rejection("--place a=source").contains("`sink` is on no node"));
    assert!(project.expect_rejection("--place a=* --place b=snik").contains("`snik` matches no component"));
    let stderr = project.expect_rejection("--place a=sink,source --place b=sink");
    assert!(stderr.contains("`sink` is placed on both `a` and `b`"));
}
