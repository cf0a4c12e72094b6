use super::*;

/// Returns the clock time of each step, when step `n` takes `get_step_duration(n)` milliseconds.
fn measure_step_times(
    real_time: &mut RealTime,
    clock: &FakeClock,
    get_step_duration: fn(usize) -> u64,
) -> Result<Vec<Duration>, Error> {
    let mut step_times = Vec::new();
    real_time.run_with(&mut create_mixer(Time::whole(1)).0, Time::whole(1000), &mut |_: &Step| {
        step_times.push(clock.now());
        clock.advance(from_millis(get_step_duration(step_times.len())));
    })?;
    Ok(step_times)
}

#[test]
fn step_durations_cause_no_drift() {
    let (mut real_time, clock) = create_fake_driver(100.0);
    let expected = Vec::from_iter((1..=1000).map(|step| from_millis(10 * step)));
    assert_eq!(measure_step_times(&mut real_time, &clock, |_| 7).unwrap(), expected);
    assert_eq!(real_time.report().lateness.worst(), Some(Duration::ZERO));
}

#[test]
fn after_a_stall_it_catches_up_and_skips_nothing() {
    let (mut real_time, clock) = create_fake_driver(100.0);
    let step_times =
        measure_step_times(&mut real_time, &clock, |step| if step == 5 { 305 } else { 0 }).unwrap();
    let get_expected_time = |step: u64| from_millis(if (6..=35).contains(&step) { 355 } else { 10 * step });
    assert_eq!(step_times, Vec::from_iter((1..=1000).map(get_expected_time)));
    // Thirty steps are late, by 5, 15, ... 295 ms, and the 990th of all is the 20th of those.
    let lateness = serde_json::to_value(real_time.report().lateness).unwrap();
    assert_eq!([&lateness["median"], &lateness["worst"]], [0.0, 0.295]);
    assert!((lateness["p99"].as_f64().unwrap() - 0.195).abs() < 0.001);
}

#[test]
fn exceeding_the_maximum_lateness_is_an_error() {
    let (mut real_time, clock) = create_fake_driver(100.0);
    real_time.fail_beyond(from_millis(50));
    let error =
        measure_step_times(&mut real_time, &clock, |step| [0, 60, 0, 0, 0, 0, 0, 61][step]).unwrap_err();
    assert_eq!(error.to_string(), "the step at time 8 is 51.0ms late, and the limit is 50ms");
}

#[test]
fn it_waits_for_the_end_only_if_something_may_still_happen() {
    for (period, expected_duration) in
        [(Time::whole(4), from_millis(10_000)), (Time::INFINITY, from_millis(0))]
    {
        let ((mut real_time, clock), mut simulation) = (create_fake_driver(1.0), create_mixer(period).0);
        assert_eq!(real_time.run(&mut simulation, Time::whole(10)).unwrap(), StopReason::EndTimeReached);
        assert_eq!((simulation.now(), clock.now()), (Time::whole(10), expected_duration));
    }
}

#[test]
fn a_paused_run_keeps_its_deadlines() {
    let ((mut real_time, clock), mut simulation) = (create_fake_driver(1.0), create_mixer(Time::whole(1)).0);
    let remote = real_time.remote();
    let ended = real_time.run_with(&mut simulation, Time::whole(9), &mut |_: &Step| remote.pause());
    assert_eq!((ended.unwrap(), simulation.now()), (StopReason::Paused, Time::whole(1)));
    clock.advance(from_millis(2500));
    real_time.run(&mut simulation, Time::whole(9)).unwrap();
    assert_eq!((clock.now(), simulation.transitions()), (from_millis(9000), 9));
}

#[test]
fn the_wall_clock_runs_no_step_early() {
    let (start, mut steps) = (std::time::Instant::now(), 0);
    let mut check = |step: &Step| {
        assert!(start.elapsed().as_secs_f64() * 1000.0 >= step.time().as_f64());
        steps += 1;
    };
    let mut real_time = RealTime::new(Speed::new(1000.0).unwrap());
    real_time.run_with(&mut create_mixer(Time::whole(1)).0, Time::whole(50), &mut check).unwrap();
    assert_eq!(steps, 50);
}

#[test]
fn a_speed_is_positive_and_finite() {
    for text in ["0", "-1", "inf", "NaN", "fast", ""] {
        assert!(text.parse::<Speed>().is_err(), "{text}");
    }
}
