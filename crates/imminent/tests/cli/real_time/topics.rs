//! Top-level ports bound to MQTT topics, tested against mosquitto's command-line clients.

use super::*;

/// Subscribes to `topic` before it returns. The thread collects the first `count` messages.
fn collect_messages(broker: &LocalBroker, topic: &str, count: usize) -> thread::JoinHandle<Vec<String>> {
    // At QoS 2, `mosquitto_sub` quits when a resumed session sends it more than 20 messages at once.
    let subscriber = |extra_flags: &str| {
        create_client("sub", broker, &format!("-q 1 -c -i listener -x 600 -t {topic} {extra_flags}"))
    };
    assert!(subscriber("-E").status().unwrap().success());
    let mut command = subscriber(&format!("-v -W 60 -C {count}"));
    thread::spawn(move || {
        let (code, stdout, stderr) = capture_output(&mut command);
        assert_eq!(code, 0, "{stderr}");
        stdout.lines().map(String::from).collect()
    })
}

#[test]
fn topics_carry_inputs_and_outputs_and_invalid_input_is_counted() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(ADDER));
    let collector = collect_messages(&broker, "out/#", 2);
    assert!(create_client("pub", &broker, "-r -t in/x -m 1000").status().unwrap().success());
    let mut run = project.connect(broker.port(), "--real-time --subscribe number=in/x --publish out");
    for payload in [&b"2"[..], b"{", b"\xff", &vec![b'1'; 3 << 20], br#"{"time":9,"port":"p","value":0.5}"#] {
        publish(&broker, "in/x", payload);
    }
    let expected = [2.0, 2.5].map(|total| {
        let time: f64 = run.read_row().split(',').next().unwrap().parse().unwrap();
        format!(r#"out/total {{"time":{time},"port":"total","value":{total:?}}}"#)
    });
    run.send_signal("INT");
    let report = &run.wait().parse_summary()["real_time"];
    assert_eq!(["delivered", "malformed", "oversized"].map(|count| &report["inputs"][count]), [2, 2, 1]);
    assert_eq!(collector.join().unwrap(), expected);
}

#[test]
fn dropped_connections_neither_lose_nor_duplicate_messages() {
    let broker = LocalBroker::with_configuration("allow_anonymous true\nmax_queued_messages 10000").unwrap();
    let (proxy, collector) = (Proxy::start(&broker), collect_messages(&broker, "out", 2001));
    let flags = "--real-time --timeout 30 --allow-input-loss --subscribe number=in --publish total=out";
    let mut run = Project::new(ADDER).connect(proxy.port, flags);
    let mut sender = create_client("pub", &broker, "-l -t in").stdin(Stdio::piped()).spawn().unwrap();
    for _ in 0..10 {
        sender.stdin.as_ref().unwrap().write_all("1\n".repeat(200).as_bytes()).unwrap();
        (0..100).for_each(|_| _ = run.read_row());
        proxy.disconnect();
        (0..100).for_each(|_| _ = run.read_row());
    }
    // A duplicated message would arrive before this one.
    publish(&broker, "in", b"0.5");
    assert!(run.read_row().ends_with(",2000.5"));
    sender.wait().unwrap();
    run.send_signal("INT");
    assert!(run.wait().parse_summary()["real_time"]["topics"]["reconnections"].as_u64().unwrap() > 0);
    let total = |line: &String| serde_json::from_str::<Value>(&line[4..]).unwrap()["value"].as_f64().unwrap();
    // Messages that were in flight at a disconnect may be reordered.
    let mut totals = Vec::from_iter(collector.join().unwrap().iter().map(total));
    totals.sort_by(f64::total_cmp);
    assert_eq!(totals, Vec::from_iter((1..=2000).map(f64::from).chain([2000.5])));
}

#[test]
fn a_broker_with_persistence_can_restart() {
    let project = Project::new(ADDER);
    let lines = format!(
        "allow_anonymous true\nuser root\npersistence true\npersistence_location {}/",
        project.0.path().display()
    );
    let mut broker = LocalBroker::with_configuration(&lines).unwrap();
    let mut run =
        project.connect(broker.port(), "--real-time --timeout 30 --allow-input-loss --subscribe in");
    for total in [",1.0", ",2.0", ",3.0"] {
        publish(&broker, "in/number", b"1");
        broker.restart().unwrap();
        assert!(run.read_row().ends_with(total));
    }
}

#[test]
fn a_disconnect_fails_a_run_with_subscriptions_but_not_one_that_only_publishes() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(ADDER));
    let proxy = Proxy::start(&broker);
    let subscriber = project.connect(proxy.port, "--real-time --timeout 30 --subscribe in");
    let publisher = project.connect(proxy.port, "--real-time --timeout 30 --stdin --publish out");
    proxy.disconnect();
    subscriber.wait().assert_failed_with("Input may be lost; `--allow-input-loss`");
    writeln!(publisher.child.stdin.as_ref().unwrap(), "1").unwrap();
    let report = &publisher.wait().parse_summary()["real_time"]["topics"];
    assert_eq!([&report["published"], &report["reconnections"]], [1, 1]);
}

#[test]
fn a_suspended_run_fails_if_the_queue_of_the_broker_overflows() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(ADDER));
    let run = project.connect(broker.port(), "--real-time --timeout 60 --subscribe in");
    run.send_signal("STOP");
    // 30 MB exceed any socket buffer. The last `-q` takes effect.
    project.write("payload", &"x".repeat(10_000));
    let mut publisher = create_client("pub", &broker, "-q 0 -t in/number -f payload --repeat 3000");
    assert!(publisher.current_dir(&project.0).status().unwrap().success());
    run.send_signal("CONT");
    run.wait().assert_failed_with("may have overflowed. Input may be lost");
}

#[test]
fn with_loss_allowed_a_run_survives_a_lost_session_but_not_the_timeout() {
    let (mut broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(ADDER));
    let flags = "--real-time --subscribe in --allow-input-loss";
    let run = project.connect(broker.port(), &format!("{flags} --timeout 30"));
    broker.restart().unwrap();
    // Messages are lost until the run has subscribed again.
    let is_delivered = (0..600).any(|_| {
        publish(&broker, "in/number", b"1");
        run.lines.recv_timeout(Duration::from_millis(100)).is_ok()
    });
    assert!(is_delivered);

    let run = project.connect(broker.port(), &format!("{flags} --timeout 2"));
    broker.stop();
    run.wait().assert_failed_with("lost the broker");
}

#[test]
fn a_frozen_broker_fails_the_run_even_if_it_ends_before_the_timeout() {
    let (broker, project) = (LocalBroker::start_anonymous().unwrap(), Project::new(ADDER));
    let proxy = Proxy::start(&broker);
    // The first run waits for input. The second ends when its standard input closes.
    let runs = ["--subscribe in", "--stdin --publish out"]
        .map(|flags| project.connect(proxy.port, &format!("--real-time --timeout 2 {flags}")));
    proxy.freeze();
    runs.into_iter().rev().for_each(|run| run.wait().assert_failed_with("no response for 2s"));
}

#[test]
fn an_output_that_the_broker_rejects_fails_the_run() {
    let project = Project::new(ADDER);
    project.write("acl", "topic readwrite allowed/#\n");
    let configuration = "allow_anonymous true\nuser root\nmax_packet_size 200\nacl_file";
    let broker =
        LocalBroker::with_configuration(&format!("{configuration} {}/acl", project.0.path().display()))
            .unwrap();
    for (topic, expected) in [
        ("denied".into(), "rejected an output: NotAuthorized"),
        (format!("allowed/{}", "x".repeat(200)), "maximum packet size of the broker"),
    ] {
        let run = project.connect(broker.port(), &format!("--real-time --stdin --publish {topic}"));
        writeln!(run.child.stdin.as_ref().unwrap(), "1").unwrap();
        run.wait().assert_failed_with(expected);
    }
}

#[test]
fn wildcards_and_shared_subscriptions_are_rejected() {
    let broker = LocalBroker::start_anonymous().unwrap();
    let (project, common) =
        (Project::new(ADDER), format!("--real-time --broker 127.0.0.1:{}", broker.port()));
    let get_error = |flags| project.expect_rejection(&format!("{common} {flags}"));
    assert!(get_error("--subscribe number=a/#").contains("has a wildcard"));
    for flags in ["--subscribe number=$share/group/a", "--subscribe $share/group", "--publish $share/group"] {
        assert!(get_error(flags).contains("is a shared subscription"));
    }
    assert!(get_error("--publish a/+").contains("has a wildcard"));
    assert!(get_error("--publish totl=a").contains("there is no output `totl`; the model has `total`"));
}
