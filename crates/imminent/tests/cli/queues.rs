//! The random examples agree with closed forms, and with the same models written in SimPy.

use imminent::file::ModelFile;
use imminent::prelude::*;
use imminent::recipe::{Overrides, Recipe};
use serde_json::Value;

use crate::support::*;

/// Asserts that each expected value, within its own half-width, lies in a narrow 99.9% confidence interval.
fn assert_agrees(name: &str, flags: &str, expected: &[(&str, f64, f64)]) {
    let mut command = create_imminent();
    command.arg("sweep").arg(get_example_path(name)).args(["--json", "--confidence=99.9"]);
    let (code, stdout, stderr) = capture_output(command.args(flags.split(' ')));
    assert_eq!(code, 0, "{stderr}");
    let results = &serde_json::from_str::<Value>(&stdout).unwrap()["points"][0]["results"];
    for &(key, value, half_width) in expected {
        let [mean, high] = ["mean", "high"].map(|field| results[key][field].as_f64().unwrap());
        let is_inside = (mean - value).abs() <= (high - mean).hypot(half_width);
        assert!(is_inside && high - mean < 0.1 * value, "{key}: {}, not {value}", results[key]);
    }
}

fn assert_matches_theory(name: &str, flags: &str, theory: &[(&str, f64)]) {
    let exact: Vec<_> = theory.iter().map(|&(key, value)| (key, value, 0.0)).collect();
    assert_agrees(name, format!("--until 50000 --replications 16 {flags}").trim(), &exact);
}

/// Each value is the mean of 100 runs in SimPy 4.1.2 with the example's `until` and `warm_up`, and its 99.9%
/// half-width.
fn assert_matches_simpy(name: &str, expected: &[(&str, f64, f64)]) {
    assert_agrees(name, "--replications 40", expected);
}

/// A run that is 40 times as long may have a longer queue, but must not allocate memory per job.
#[test]
fn memory_does_not_grow_with_the_length_of_a_run() {
    let simpy_examples = ["bank", "machine_shop", "fuel_station", "call_center", "shortest_queue"];
    for name in ["queues", "priority_queue", "jackson", "tandem"].into_iter().chain(simpy_examples) {
        let file = ModelFile::load(get_example_path(name), &imminent::catalog()).unwrap();
        let mut simulation = file.build(&Overrides::new()).unwrap().start(Settings::default()).unwrap();
        while simulation.transitions() < 20_000 {
            simulation.run_until(simulation.now() + Time::whole(1000)).unwrap();
        }
        let until = simulation.now() * 40;
        let allocations = allocation_counter::measure(|| _ = simulation.run_until(until).unwrap());
        assert!(allocations.bytes_max < 50_000, "{name} grew by {} bytes", allocations.bytes_max);
    }
}

#[test]
fn mm1() {
    let theory = [
        ("cpu.utilization", 0.8),
        ("cpu.queue_length", 3.2),
        ("cpu.wait", 4.0),
        ("stats.throughput", 0.8),
        ("stats.turnaround", 5.0),
        ("stats.turnaround_p50", 5.0 * 2_f64.ln()),
        ("stats.turnaround_p95", 5.0 * 20_f64.ln()),
    ];
    assert_matches_theory("mm1", "", &theory);
}

/// Each group is an M/M/c queue at the total rate of the routes through it, and a product's time is the sum over its route.
#[test]
fn job_shop() {
    let compute_stay = |(machine_count, mean_time, rate): (u32, f64, f64)| {
        let (load, capacity) = (rate * mean_time, f64::from(machine_count));
        let erlang_b = (1..=machine_count).fold(1.0, |b, count| load * b / (f64::from(count) + load * b));
        let erlang_c = erlang_b / (1.0 - load / capacity * (1.0 - erlang_b));
        mean_time + erlang_c * mean_time / (capacity - load)
    };
    let stays = [(3, 0.5, 4.0), (2, 0.6, 2.0), (4, 0.7, 4.0), (3, 0.7, 2.8), (1, 0.3, 2.0)].map(compute_stay);
    let sum_route = |route: &[usize]| route.iter().map(|&group| stays[group]).sum::<f64>();
    let expected = [
        ("product[0].turnaround", sum_route(&[2, 0, 1, 4]), 0.0),
        ("product[1].turnaround", sum_route(&[3, 0, 2]), 0.0),
        ("product[2].turnaround", sum_route(&[1, 4, 0, 3, 2]), 0.0),
    ];
    assert_agrees("job_shop", "--until 2000 --replications 12", &expected);
}

/// Two M/M/1 queues at a load of ρ join after (12 − ρ) / 8 times the stay in one. The jobs of a batch of four wait for
/// 1.5 intervals on average. The gate is closed for 12 hours of 24, and a crate then waits for 6 hours on average.
#[test]
fn assembly() {
    let theory = [
        ("built.turnaround", 2.875, 0.0),
        ("pack.wait", 3.0, 0.0),
        ("pack.size", 4.0, 0.0),
        ("dock.wait", 3.0, 0.0),
        ("dock.queue_length", 3.0 / 8.0, 0.0),
        ("delivered.turnaround", 8.875, 0.0),
        ("delivered.throughput", 0.5, 0.0),
    ];
    assert_agrees("assembly", "--replications 12", &theory);
}

#[test]
fn mmc() {
    assert_matches_theory("queues", "", &[("desk.wait", 9.0 / 7.0), ("desk.utilization", 0.75)]);
}

#[test]
fn mm1k() {
    let theory = [("stats.throughput", 0.8), ("stats.turnaround", 2.5), ("desk.dropped", 0.2 * 49_000.0)];
    assert_matches_theory("queues", "--set servers=1 --set rate=1 --set room=3", &theory);
}

#[test]
fn md1() {
    assert_matches_theory("queues", "--set servers=1 --set rate=0.8 --set service=1", &[("desk.wait", 2.0)]);
}

#[test]
fn priority_queue() {
    let theory = [("stats[0].turnaround", 2.0), ("stats[1].turnaround", 13.0 / 3.0)];
    assert_matches_theory("priority_queue", "", &theory);
}

#[test]
fn jackson() {
    let theory =
        [("stats.turnaround", 4.5), ("cpu.wait", 2.0 / 3.0), ("disk[0].wait", 1.5), ("disk[1].wait", 1.25)];
    assert_matches_theory("jackson", "", &theory);
}

#[test]
fn tandem() {
    assert_matches_theory("tandem", "", &[("stats.turnaround", 25.0), ("line[4].wait", 4.0)]);
}

/// A `Resource`, whose requests race a timeout.
#[test]
fn bank() {
    let expected = [
        ("tellers.wait", 0.82457, 0.0079),
        ("tellers.reneged", 1836.5, 25.0),
        ("served.turnaround", 3.826, 0.016),
    ];
    assert_matches_simpy("bank", &expected);
}

/// A `PreemptiveResource`, whose preempted jobs request it again in their original order.
#[test]
fn machine_shop() {
    let expected = [
        ("downtime.mean", 27.597, 0.1),
        ("downtime.count", 4828.6, 21.0),
        ("chores_done.turnaround", 117.21, 2.0),
    ];
    assert_matches_simpy("machine_shop", &expected);
}

/// A `Resource` and a `Container`.
#[test]
fn fuel_station() {
    let expected =
        [("pumps.wait", 1.5432, 0.042), ("tank.wait", 0.78246, 0.0048), ("stats.turnaround", 4.6583, 0.046)];
    assert_matches_simpy("fuel_station", &expected);
}

/// A `Resource` whose capacity changes, with arrivals by thinning.
#[test]
fn call_center() {
    let expected = [
        ("agents.wait", 0.48301, 0.0084),
        ("agents.reneged", 897.22, 17.0),
        ("answered.solved", 8728.3, 25.0),
    ];
    assert_matches_simpy("call_center", &expected);
}

/// A `Resource` for each desk; ties go to the first.
#[test]
fn shortest_queue() {
    let expected = [("stats.turnaround", 2.3181, 0.05), ("desk[0].wait", 1.4514, 0.049)];
    assert_matches_simpy("shortest_queue", &expected);
}

/// Solves the Markov chain whose state is the number of parts that have passed each machine and not yet the next.
#[test]
fn blocking_line() {
    for buffer in [0, 2] {
        // At this count, the machine before the buffer is blocked.
        let full = buffer + 2;
        let mut probabilities = vec![vec![0.0; full + 1]; full + 1];
        probabilities[0][0] = 1.0;
        // While the second machine is blocked, its part takes the space of one that waits for it.
        let is_first_blocked = |first: usize, second: usize| first + usize::from(second == full) == full;
        let iter_states = || (0..=full).flat_map(|first| (0..=full).map(move |second| (first, second)));
        for _ in 0..1000 {
            let mut next = vec![vec![0.0; full + 1]; full + 1];
            for (a, b) in iter_states().filter(|&(a, b)| probabilities[a][b] > 0.0) {
                let successors = [
                    (!is_first_blocked(a, b)).then_some((a + 1, b)),
                    (a > 0 && b < full).then(|| (a - 1, b + 1)),
                    (b > 0).then(|| (a, b - 1)),
                ];
                for (first, second) in successors.map(|successor| successor.unwrap_or((a, b))) {
                    next[first][second] += probabilities[a][b] / 3.0;
                }
            }
            probabilities = next;
        }
        let sum = |is_counted: &dyn Fn(usize, usize) -> bool| -> f64 {
            iter_states().filter(|&(a, b)| is_counted(a, b)).map(|(a, b)| probabilities[a][b]).sum()
        };
        let expected = [
            ("stats.throughput", sum(&|_, second| second > 0), 0.0),
            ("cut.blocked", sum(&is_first_blocked), 0.0),
            ("weld.blocked", sum(&|_, second| second == full), 0.0),
        ];
        assert!(buffer > 0 || (expected[0].1 - 22.0 / 39.0).abs() < 1e-9);
        assert_agrees(
            "blocking_line",
            &format!("--until 6000 --replications 12 --set buffer={buffer}"),
            &expected,
        );
    }
}

/// The press is up for 180 of every 200 minutes. A frame waits for 1.5 further orders of its model on average, and the
/// motors are an M/G/1 queue. `python/tests/test_stations.py` compares the rest with SimPy.
#[test]
fn factory() {
    let theory = [
        ("press.utilization", 0.4, 0.0),
        ("press.down", 0.1, 0.0),
        ("lot.wait", 30.0, 0.0),
        ("motors.wait", 0.1 * 52.0 / (2.0 * 0.3), 0.0),
        ("shipped.throughput", 0.1, 0.0),
    ];
    assert_agrees("factory", "--until 100000 --replications 12", &theory);
}

/// Integrates the forward equations of the number of patients over five weeks, and averages the last one.
#[test]
fn ward() {
    const STEPS_PER_DAY: usize = 1000;
    let (mut probabilities, mut shares, mut turned_away) = ([0.0; 13], [0.0; 13], 0.0);
    probabilities[0] = 1.0;
    for step in 0..35 * STEPS_PER_DAY {
        let day = step / STEPS_PER_DAY;
        let (bed_count, previous) = (if day % 7 < 5 { 12 } else { 8 }, probabilities);
        for (count, probability) in previous.into_iter().enumerate() {
            let admission_rate = if count < bed_count { 2.0 } else { 0.0 };
            for (next, rate) in [(count + 1, admission_rate), (count.saturating_sub(1), count as f64 / 4.0)] {
                probabilities[count] -= probability * rate / STEPS_PER_DAY as f64;
                probabilities[next.min(12)] += probability * rate / STEPS_PER_DAY as f64;
            }
            if day >= 28 {
                shares[count] += probability / (7 * STEPS_PER_DAY) as f64;
                turned_away += if count < bed_count { 0.0 } else { probability / (7 * STEPS_PER_DAY) as f64 };
            }
        }
    }
    let mean = shares.iter().zip(0..).map(|(share, count)| share * f64::from(count)).sum();
    let keys = [5, 8, 11].map(|count| (format!("occupancy.histogram[{count}].share"), shares[count]));
    let mut expected = vec![("turned_away", turned_away, 0.0), ("occupancy.mean", mean, 0.0)];
    expected.extend(keys.iter().map(|(key, share)| (key.as_str(), *share, 0.0)));
    assert_agrees("ward", "--replications 12", &expected);
}
