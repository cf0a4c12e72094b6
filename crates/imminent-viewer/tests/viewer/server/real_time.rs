//! Pacing, tested with a fake clock.

use std::time::Duration;

use imminent_core::Time;
use imminent_runtime::realtime::FakeClock;
use imminent_viewer::server::Speed;
use serde_json::json;

use crate::server::{ADDER, Client, QUEUE, inject_command};

const CLOCK: &str = r#"components.clock = { type = "pulse_generator", period = 1 }"#;

struct PacedRun(Client, FakeClock);

impl PacedRun {
    fn new(model: &str, speed: Speed) -> PacedRun {
        let (mut client, clock) = (Client::from_toml(model), FakeClock::default());
        client.0.set_clock(clock.clone());
        client.0.set_speed(speed).unwrap();
        client.send_command(json!({ "type": "run" })).unwrap();
        PacedRun(client, clock)
    }

    /// Advances the clock, runs all steps whose deadline has passed, and returns the time and transition count.
    fn advance_clock(&mut self, milliseconds: u64) -> (Time, u64) {
        let PacedRun(Client(session), clock) = self;
        clock.advance(Duration::from_millis(milliseconds));
        while session.time_until_work().is_zero() {
            session.run_time_slice();
        }
        (session.simulation().now(), session.simulation().transitions())
    }
}

#[test]
fn steps_run_at_the_configured_rate() {
    let mut run = PacedRun::new(CLOCK, Speed::Steps(4.0));
    assert_eq!([0, 249, 1, 250].map(|wait| run.advance_clock(wait).1), [1, 1, 2, 3]);
}

#[test]
fn absolute_deadlines_compensate_for_late_wakeups_and_stalls() {
    let mut run = PacedRun::new(CLOCK, Speed::RealTime(2.0));
    assert_eq!(run.advance_clock(499), (Time::new(0.998), 0));
    assert_eq!(run.advance_clock(1), (Time::whole(1), 1));
    assert_eq!((0..100).map(|_| run.advance_clock(515)).last(), Some((Time::whole(104), 104)));

    run.1.advance(Duration::from_secs(5000));
    assert_eq!(run.0.get_frame()["statusText"], "Running, 4999.5 s behind the wall clock");
    assert_eq!(run.advance_clock(0), (Time::whole(10_104), 10_104));
}

#[test]
fn model_time_is_continuous_across_a_pause_or_speed_change() {
    let mut run = PacedRun::new(CLOCK, Speed::RealTime(1.0));
    run.advance_clock(1500);
    run.0.send_command(json!({ "type": "pause" })).unwrap();
    run.advance_clock(60_000);
    run.0.send_command(json!({ "type": "run" })).unwrap();
    assert_eq!(run.advance_clock(1000).0, Time::new(2.5));
    run.0.0.set_speed(Speed::RealTime(10.0)).unwrap();
    assert_eq!(run.advance_clock(1000).0, Time::new(12.5));
}

#[test]
fn a_model_with_inputs_waits_for_them_while_its_clock_moves() {
    let mut run = PacedRun::new(ADDER, Speed::RealTime(1.0));
    run.advance_clock(2000);
    run.0.send_command(inject_command("1", "7")).unwrap();
    assert_eq!(run.advance_clock(900), (Time::new(2.9), 1));
    assert_eq!(run.advance_clock(5100).0, Time::whole(8));
    assert_eq!(run.0.list_messages("total.output"), ["0 #0 0", "3 #1 7"]);
}

#[test]
fn a_paced_run_ends_like_an_unpaced_run() {
    let alarm = "components.alarm = { type = 'schedule', events = [[3, 1]] }";
    let stop = "inputs = ['input']\ncomponents.end.type = 'stop'\ncouplings.alarm.output = 'end.input'";
    for model in [format!("until = 5\n{QUEUE}"), alarm.into(), format!("{alarm}\n{stop}")] {
        let mut run = PacedRun::new(&model, Speed::RealTime(1.0));
        (0..10).for_each(|_| _ = run.advance_clock(700));
        let (paced, fast) = (run.0.get_frame(), Client::from_toml(&model).go_to("inf").get_frame());
        for key in ["state", "time", "transitions", "results"] {
            assert_eq!(paced[key], fast[key], "{key} of {model}");
        }
    }
}
