//! Each example gives the result that its comment states.

use crate::support::*;

/// Returns the time and value of each output on `port`.
fn read_outputs(name: &str, port: &str) -> Vec<(f64, f64)> {
    let output_rows = parse_rows(&run_model(&get_example_path(name), &["--outputs", "-"])).into_iter();
    output_rows.filter(|row| row.1 == port).map(|(time, _, value)| (time.parse().unwrap(), value)).collect()
}

fn read_results(name: &str, flags: &[&str]) -> serde_json::Value {
    let json = run_model(&get_example_path(name), &[flags, &["--json"]].concat());
    serde_json::from_str::<serde_json::Value>(&json).unwrap()["results"].take()
}

fn read_result(name: &str, flags: &[&str], key: &str) -> f64 {
    read_results(name, flags)[key].as_f64().unwrap()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual}, not {expected} ± {tolerance}");
}

#[test]
fn shortest_time() {
    assert_eq!(read_outputs("shortest_time", "fired"), [(116.0, 1.0)]);
}

#[test]
fn scuba_plan() {
    assert_eq!(read_outputs("scuba_plan", "depth"), [(0.0, 60.0), (20.0, 40.0), (40.0, 15.0), (50.0, 0.0)]);
}

#[test]
fn box_car() {
    assert_eq!(read_outputs("box_car", "pulses").last(), Some(&(35.0, 27.0)));
}

#[test]
fn swimming() {
    assert_eq!(read_outputs("swimming", "short"), [(26.0, 52.0)]);
    assert_eq!(read_outputs("swimming", "long"), [(30.0, 50.0)]);
}

#[test]
fn generator_processor_transducer() {
    for (name, key) in [("gpt", "stats.turnaround"), ("gpt_framed", "frame.stats.turnaround")] {
        assert_eq!(read_results(name, &[])[key], 5.0);
    }
}

/// The expected values are from a replay of the same file in SimPy 4.1.2, with a `PriorityResource`.
#[test]
fn emergency_department() {
    for (doctors, wait, stay) in [(3, 134.249_531_25, 168.662_031_25), (4, 33.261_406_25, 67.673_906_25)] {
        let results = read_results("emergency_department", &["--set", &format!("doctors={doctors}")]);
        assert_eq!(results["stays.solved"], 320);
        assert_near(results["care.wait"].as_f64().unwrap(), wait, 1e-6);
        assert_near(results["stays.turnaround"].as_f64().unwrap(), stay, 1e-6);
    }
}

#[test]
fn house_painting() {
    let keys = ["frame.end.time", "mary.bricks.last", "jill.bricks.last"];
    assert_eq!(keys.map(|key| read_result("house_painting", &[], key)), [16.0, 3200.0, 1600.0]);
}

#[test]
fn differencer() {
    let original = read_outputs("differencer", "original");
    let expected = [(1.0, 2.0), (2.0, 2.0), (3.0, 2.0), (4.0, 2.0), (5.0, 2.0), (7.0, -2.0), (9.0, -2.0)];
    assert_eq!(original, expected);
    assert_eq!(read_outputs("differencer", "restored"), [vec![(0.0, 0.0)], original].concat());
}

#[test]
fn quantized_function() {
    for quantum in [0.1, 0.01, 0.001] {
        let error = read_result("quantized_function", &["--set", &format!("quantum={quantum}")], "error.max");
        assert!(error > 0.0 && error < 1.1 * quantum, "{error}");
    }
}

#[test]
fn linear_feedback() {
    let levels = read_outputs("linear_feedback", "x");
    assert_eq!(levels.len(), 21);
    for (index, time, level) in [(1, 1.0, 95.0), (10, 13.375, 50.0), (20, 71.955, 0.0)] {
        assert_near(levels[index].0, time, 0.0005);
        assert_eq!(levels[index].1, level);
    }
}

#[test]
fn methane_flush() {
    for quantum in [0.1, 0.01, 0.001] {
        let used = read_result("methane_flush", &["--set", &format!("quantum={quantum}")], "used.last");
        assert_near(used, 100_f64.ln(), quantum);
    }
}

#[test]
fn oscillator() {
    assert_near(read_result("oscillator", &[], "period.mean"), 1.0, 0.0005);
}

#[test]
fn bouncing_ball() {
    let output_rows = parse_rows(&run_model(&get_example_path("bouncing_ball"), &["--outputs", "-"]));
    let impacts = output_rows.iter().filter(|row| row.1 == "impact").map(|row| row.0.parse::<f64>().unwrap());
    // It lands at a speed of √200, and each flight takes 0.8 of the one before.
    let flight = 2.0 * 200_f64.sqrt() / 10.0;
    for (actual, flights) in impacts.clone().zip([0.0, 0.8, 1.44]) {
        assert_near(actual, 1.0 + flight * (0.5 + flights), 0.001);
    }
    assert_near(impacts.fold(0.0, f64::max), 1.0 + flight * 4.5, 0.3);
    assert!(output_rows.iter().all(|row| row.2 > -1e-9));
    assert_near(output_rows.last().unwrap().2, 0.0, 1e-9);
}

#[test]
fn bungee() {
    let depths = read_outputs("bungee", "depth");
    let (time, lowest) = depths.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert_near(lowest, 59.1, 0.1);
    assert_near(time, 12.57, 0.05);
    let late_swing = depths.iter().filter(|(time, _)| *time > 250.0).map(|(_, depth)| (depth - 51.0).abs());
    assert_near(late_swing.reduce(f64::max).unwrap(), 0.0, 0.3);
}
