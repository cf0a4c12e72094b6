//! Real-time runs in one process, without a broker.

use super::*;

const TICKER: &str = r#"
until = 100
outputs = ["tick"]
components.clock = { type = "pulse_generator", period = 1 }
couplings = { "clock.output" = "tick" }
"#;

#[test]
fn a_real_time_run_is_paced_and_matches_an_unpaced_run() {
    let (project, start) = (Project::new(TICKER), std::time::Instant::now());
    let paced = project.start("--real-time 200").wait();
    assert!(start.elapsed() >= Duration::from_millis(500));
    assert_eq!((paced.rows.len(), &paced.rows), (100, &project.start("").wait().rows));
    let lateness = &paced.parse_summary()["real_time"]["lateness"];
    assert!(["median", "p99", "worst"].map(|key| lateness[key].as_f64().unwrap()).is_sorted());
}

#[test]
fn each_input_line_is_processed_immediately_and_the_recording_replays() {
    let project = Project::new(ADDER);
    let mut run = project.start("--real-time --stdin --record live.csv");
    for (line, total) in [("number 2", ",2.0"), ("nonsense\n3.5", ",5.5"), ("number,-1\r", ",4.5")] {
        writeln!(run.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        assert!(run.read_row().ends_with(total));
    }
    let live = run.wait();
    let inputs = &live.parse_summary()["real_time"]["inputs"];
    assert_eq!([&inputs["delivered"], &inputs["malformed"]], [3, 1]);
    assert!(live.stderr.contains("`number` takes numbers, not `nonsense`"));
    assert_eq!(project.start("--inputs live.csv").wait().rows, live.rows);
}

#[test]
fn a_run_catches_up_after_a_stall_unless_lateness_is_limited() {
    let project = Project::new(TICKER);
    let [unlimited, limited] = ["", "--max-lateness 0.5"].map(|flags| {
        let mut run = project.start(&format!("--real-time 50 {flags}"));
        run.read_row();
        run.send_signal("STOP");
        run
    });
    thread::sleep(Duration::from_millis(700));
    [&unlimited, &limited].into_iter().for_each(|run| run.send_signal("CONT"));
    let unlimited = unlimited.wait();
    assert_eq!(unlimited.rows.len(), 100);
    assert!(unlimited.parse_summary()["real_time"]["lateness"]["worst"].as_f64().unwrap() > 0.5);
    limited.wait().assert_failed_with("late, and the limit is 500ms");
}

#[test]
fn sigint_ends_a_long_wait() {
    let run = Project::new(TICKER).start("--real-time 1e-300");
    run.send_signal("INT");
    assert_eq!(run.wait().code, Some(130));
}

#[test]
fn invalid_flags_are_rejected() {
    let (ticker, adder) = (Project::new(TICKER), Project::new(ADDER));
    assert!(ticker.expect_rejection("--real-time 0").contains("a speed is a positive number"));
    assert!(ticker.expect_rejection("--real-time --stdin").contains("no `inputs`"));
    assert!(ticker.expect_rejection("--real-time --threads 2").contains("cannot be used with"));
    assert!(adder.expect_rejection("--stdin").contains("--real-time"));
    assert!(adder.expect_rejection("--real-time --record model.toml").contains("is the model file"));
    assert!(
        adder.expect_rejection("--real-time --record a.csv --outputs a.csv").contains("two options write")
    );
}
