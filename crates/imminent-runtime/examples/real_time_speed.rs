//! Measures runs in real time, on one node and on two, against their targets. It needs Linux and `mosquitto`.
//!
//! `cargo run --release -p imminent-runtime --features mqtt --example real_time_speed`

extern crate imminent_core as imminent;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, thread};

use imminent::Handle;
use imminent::observe::Step;
use imminent::prelude::*;
use imminent_runtime::mqtt::{LocalBroker, Node, NodeReport, Placement, RunName};
use imminent_runtime::realtime::{Error, LatencyHistogram, RealTime, Speed};

/// Sends 0, 1, 2 and so on, and counts the inputs that arrive in that order.
#[derive(Debug, Ports)]
#[input(received: u64)]
#[output(sequence: u64)]
struct Counter {
    period: Time,
    sent: u64,
    in_order: u64,
}

impl Atomic for Counter {
    fn time_advance(&self) -> Time {
        self.period
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.sequence.send(self.sent);
    }

    fn internal(&mut self) {
        self.sent += 1;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        x.received.iter().for_each(|&number| self.in_order += u64::from(number == self.in_order));
    }
}

#[derive(Ports)]
#[input(trigger: u64)]
struct Top;

const DELAY: f64 = 0.1;

fn build_model(
    period: Time,
    delay: Time,
) -> Result<(Simulation, Handle<Counter>, imminent::Source<u64>), Error> {
    let mut top = Coupled::with_ports(Top);
    let [source, sink] = [("source", period), ("sink", Time::INFINITY)]
        .map(|(name, period)| top.add(name, Counter { period, sent: 0, in_order: 0 }));
    let trigger = top.ports().trigger;
    top.connect_delayed(source.sequence, sink.received, delay);
    top.connect(trigger, sink.received);
    Ok((Simulation::new(top)?, sink, trigger))
}

/// Runs `operation`, and returns its result and this thread's CPU load in percent.
fn measure_cpu_load<T>(operation: impl FnOnce() -> Result<T, Error>) -> Result<(T, f64), Error> {
    let read_cpu_ticks = || {
        let text = fs::read_to_string("/proc/thread-self/stat").expect("this is Linux");
        let tick_fields =
            text.rsplit(") ").next().into_iter().flat_map(|rest| rest.split(' ').skip(11).take(2));
        tick_fields.flat_map(str::parse::<f64>).sum::<f64>()
    };
    let (before, start) = (read_cpu_ticks(), Instant::now());
    Ok((operation()?, (read_cpu_ticks() - before) / start.elapsed().as_secs_f64()))
}

fn get_median(delays: &LatencyHistogram) -> Duration {
    delays.quantile(0.5).unwrap_or(Duration::MAX)
}

fn print_result(is_met: bool, label: &str, text: String) -> bool {
    println!("{:6} {label:34} {text}", if is_met { "ok" } else { "MISSED" });
    is_met
}

/// Drift is measured with a separate clock, as the difference between the median offsets of the last and the first
/// second.
fn measure_pacing() -> Result<bool, Error> {
    let (mut simulation, mut real_time) =
        (build_model(Time::new(0.001), Time::ZERO)?.0, RealTime::new(Speed::ONE));
    let (start, mut offsets) = (Instant::now(), Vec::with_capacity(10_000));
    let mut observer = |step: &Step| offsets.push(start.elapsed().as_secs_f64() - step.time().as_f64());
    let (_, load) = measure_cpu_load(|| real_time.run_with(&mut simulation, Time::whole(10), &mut observer))?;
    let [first, last] =
        [0, 9000].map(|from| *offsets[from..from + 1000].select_nth_unstable_by(500, f64::total_cmp).1);
    let (lateness, drift) = (real_time.report().lateness, (last - first) * 1e6);
    Ok(print_result(
        get_median(&lateness) < Duration::from_micros(100),
        "1 kHz: lateness",
        lateness.to_string(),
    ) & print_result(drift.abs() < 100.0, "1 kHz: drift in 10 s", format!("{drift:.1}µs"))
        & print_result(load < 25.0, "1 kHz: load", format!("{load:.1}% of a core")))
}

fn measure_wake_latency() -> Result<bool, Error> {
    let ((mut simulation, _, trigger), mut real_time) =
        (build_model(Time::INFINITY, Time::ZERO)?, RealTime::new(Speed::ONE));
    let (input, start, mut latencies) =
        (real_time.input(&simulation), Instant::now(), LatencyHistogram::default());
    let (_, load) = measure_cpu_load(|| real_time.run(&mut simulation, Time::whole(2)))?;
    thread::spawn(move || {
        (0..1000).try_for_each(|_| {
            thread::sleep(Duration::from_millis(2));
            input.send(trigger, start.elapsed().as_nanos() as u64)
        })
    });
    real_time.run_with(&mut simulation, Time::INFINITY, &mut |step: &Step| {
        let inputs = step.transitions().flat_map(|transition| transition.inputs());
        for sent in inputs.filter_map(|input| input.message.downcast_ref::<u64>()) {
            latencies.add(start.elapsed() - Duration::from_nanos(*sent));
        }
    })?;
    Ok(print_result(load < 1.0, "idle: load", format!("{load:.1}% of a core"))
        & print_result(
            get_median(&latencies) < Duration::from_millis(1),
            "idle: from input to transition",
            latencies.to_string(),
        ))
}

/// Returns the receiver's report, and the number of messages that it received in order.
fn run_two_nodes(broker: &LocalBroker, rate: u32, seconds: u32) -> Result<(NodeReport, u64), Error> {
    let (broker, run, until) = (broker.broker(), RunName::unique(), Time::new(f64::from(seconds) + DELAY));
    let node = |name| {
        let (mut simulation, sink, _) = build_model(Time::new(1.0 / f64::from(rate)), Time::new(DELAY))?;
        let placement = Placement::new(&simulation, &[("near", "source"), ("far", "sink")])?;
        let node = Node::new(&mut simulation, &placement, name, (&broker, &run), until, "")?;
        let (_, report) = node.run(&mut RealTime::new(Speed::ONE), &mut simulation)?;
        Ok((report, simulation.state(sink).in_order))
    };
    thread::scope(|scope| {
        scope.spawn(|| node("near"));
        node("far")
    })
}

fn measure_nodes() -> Result<bool, Error> {
    let broker = LocalBroker::start()?;
    let latency = run_two_nodes(&broker, 1000, 5)?.0.latency;
    let (report, in_order) = run_two_nodes(&broker, 20_000, 5)?;
    let text = format!("{in_order} of 100000 in order, {} late; latency {}", report.late, report.latency);
    let is_latency_bounded = get_median(&report.latency).as_secs_f64() < DELAY;
    Ok(print_result(
        get_median(&latency) < Duration::from_micros(500),
        "two nodes, 1 kHz: latency",
        latency.to_string(),
    ) & print_result(in_order == 100_000 && is_latency_bounded, "two nodes, 20 kHz", text))
}

fn main() -> Result<ExitCode, Error> {
    Ok(if measure_pacing()? & measure_wake_latency()? & measure_nodes()? {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
