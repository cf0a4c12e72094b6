//! The benchmarks of `docs/performance.md`: `ode_speed [inverters [METHOD [TOLERANCE]] | thermostats [COUNT] | others]`.

use std::error::Error;

use cpu_time::ProcessTime;
use imminent_continuous::ode::{Equations, Event, Method};
use imminent_core::prelude::*;

type BenchmarkResult<T = ()> = Result<T, Box<dyn Error>>;

const REPETITIONS: usize = 5;

fn build_inverters(count: usize) -> Equations {
    Equations::new()
        .states("x", count, "if(i % 2 == 0, 5, 0.006247)")
        .define("gate", "if(i > 0, x[i - 1], clamp(min(t - 5, 2.5 * (17 - t)), 0, 5))")
        .derivative("x", "5 - x[i] - 100 * (max(gate - 1, 0)^2 - max(gate - x[i] - 1, 0)^2)")
}

fn build_thermostats(count: usize) -> Equations {
    Equations::new()
        .states("room", count, "19.5 + (i * 0.618034) % 1")
        .states("heater", count, "i % 2")
        .derivative("room", "(10 + 20 * heater[i] - room[i]) / (5 + (i * 0.414214) % 1 * 10)")
        .event(Event::new("on", "room[i] < 19.5").count(count).set("heater", 1))
        .event(Event::new("off", "room[i] > 20.5").count(count).set("heater", 0))
}

fn build_lorenz() -> Equations {
    let states = ["x", "y", "z"].iter().fold(Equations::new(), |system, name| system.state(name, 1));
    states
        .derivative("x", "10 * (y - x)")
        .derivative("y", "x * (28 - z) - y")
        .derivative("z", "x * y - 8 / 3 * z")
}

/// A rod that cools through both ends.
fn build_heat_equation() -> Equations {
    Equations::new()
        .states("x", 99, "sin(pi * (i + 1) / 100)")
        .derivative("x", "1000 * (if(i > 0, x[i - 1], 0) - 2 * x[i] + if(i < 98, x[i + 1], 0))")
}

/// The minimum processor time of several runs, and one state's samples at intervals of 0.1.
struct Measurement {
    build_seconds: f64,
    run_seconds: f64,
    steps: u64,
    events: f64,
    samples: Vec<f64>,
}

fn measure_run(
    equations: &Equations,
    state: &str,
    until: u64,
    repetitions: usize,
) -> BenchmarkResult<Measurement> {
    let start = ProcessTime::now();
    let mut model = Coupled::new();
    let block = model.add("block", equations.build()?);
    let mut simulation = Simulation::new(model)?;
    let build_seconds = start.elapsed().as_secs_f64();

    let mut samples = Vec::new();
    for time in (0..=10 * until).map(|k| Time::whole(k) / 10) {
        simulation.run_until(time)?;
        samples.extend(simulation.state(block).value(state, time));
    }
    let run_seconds = start.elapsed().as_secs_f64() - build_seconds;
    let results = simulation.results()?;
    let mut best = Measurement {
        build_seconds,
        run_seconds,
        steps: simulation.state(block).steps(),
        events: ["block.on", "block.off"]
            .iter()
            .filter_map(|key| results.number(key))
            .fold(0.0, |a, b| a + b),
        samples,
    };
    if repetitions > 1 {
        let other = measure_run(equations, state, until, repetitions - 1)?;
        best.build_seconds = best.build_seconds.min(other.build_seconds);
        best.run_seconds = best.run_seconds.min(other.run_seconds);
    }
    Ok(best)
}

fn print_measurement(
    name: &str,
    count: usize,
    Measurement { build_seconds, run_seconds, steps, events, .. }: &Measurement,
) {
    let (build, run, nanoseconds_per_step) =
        (build_seconds * 1e3, run_seconds * 1e3, run_seconds * 1e9 / (*steps as f64 + events));
    println!(
        "{count:>6} {name:<14} build {build:7.3} ms, run {run:7.3} ms, {steps:>7} steps, {events:>7} events, {nanoseconds_per_step:.0} ns each"
    );
}

/// The root mean square of the differences.
fn print_error(run: &Measurement, reference: impl Iterator<Item = f64>) {
    let squares: f64 = run.samples.iter().zip(reference).map(|(a, b)| (a - b) * (a - b)).sum();
    println!("{:>18} error {:.2e}", "", (squares / run.samples.len() as f64).sqrt());
}

fn time_inverters(method: &str, tolerance: f64) -> BenchmarkResult {
    let method = Method::ALL.into_iter().find(|other| other.name() == method).ok_or("no such method")?;
    let reference =
        measure_run(&build_inverters(501).method(Method::Liqss3).tolerance(1e-9), "x[500]", 200, 1)?;
    for count in [501, 5001, 50_001] {
        let run = measure_run(
            &build_inverters(count).method(method).tolerance(tolerance),
            "x[500]",
            200,
            REPETITIONS,
        )?;
        print_measurement("inverters", count, &run);
        print_error(&run, reference.samples.iter().copied());
    }
    Ok(())
}

fn time_thermostats(counts: &[usize]) -> BenchmarkResult {
    for &count in counts {
        let until = (200_000 / count as u64).max(5);
        print_measurement(
            "thermostats",
            count,
            &measure_run(&build_thermostats(count).method(Method::Qss3), "room[0]", until, 3)?,
        );
    }
    Ok(())
}

/// Systems in which every state is always active.
fn time_others() -> BenchmarkResult {
    let reference = measure_run(&build_lorenz().tolerance(1e-14), "x", 5, 1)?;
    for (method, tolerance) in [(Method::Tsit45, 1e-8), (Method::Tsit45, 1e-9), (Method::Qss3, 1e-9)] {
        let run = measure_run(&build_lorenz().method(method).tolerance(tolerance), "x", 5, REPETITIONS)?;
        print_measurement(&format!("Lorenz, {}", method.name()), 3, &run);
        print_error(&run, reference.samples.iter().copied());
    }
    let rate = 2000.0 * (1.0 - (std::f64::consts::PI / 100.0).cos());
    for (method, tolerance) in [(Method::Bdf, 1e-3), (Method::Bdf, 1e-4), (Method::Liqss3, 1e-4)] {
        let system = build_heat_equation().method(method).tolerance(tolerance).absolute(tolerance);
        let run = measure_run(&system, "x[49]", 5, REPETITIONS)?;
        print_measurement(&format!("heat, {}", method.name()), 99, &run);
        print_error(&run, (0..).map(|k| (-rate * f64::from(k) / 10.0).exp()));
    }
    Ok(())
}

fn main() -> BenchmarkResult {
    const THERMOSTAT_COUNTS: [usize; 4] = [100, 1000, 10_000, 100_000];
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => time_inverters("liqss3", 1e-3).and(time_thermostats(&THERMOSTAT_COUNTS)).and(time_others()),
        ["inverters"] => time_inverters("liqss3", 1e-3),
        ["inverters", method] => time_inverters(method, 1e-3),
        ["inverters", method, tolerance] => time_inverters(method, tolerance.parse()?),
        ["thermostats"] => time_thermostats(&THERMOSTAT_COUNTS),
        ["thermostats", count] => time_thermostats(&[count.parse()?]),
        ["others"] => time_others(),
        _ => Err("expected `inverters [METHOD [TOLERANCE]]`, `thermostats [COUNT]` or `others`".into()),
    }
}
