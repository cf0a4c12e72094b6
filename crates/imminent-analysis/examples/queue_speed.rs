//! Benchmarks two model files against specialized event loops, and a sweep on one thread against two.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::hint::black_box;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use imminent_analysis::experiment::{Plan, Sweep, ThreadPoolExecutor};
use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::prelude::*;
use rand::SeedableRng;

const MMC: &str = include_str!("../../../examples/queues.toml");
const TANDEM: &str = include_str!("../../../examples/tandem.toml");

/// Rounds are short, so that the fastest is free of interference on a loaded machine.
const JOB_COUNT: f64 = 20_000.0;

#[derive(Clone, Default)]
struct Station {
    /// The creation and arrival time of each waiting job.
    queue: VecDeque<(f64, f64)>,
    busy_count: usize,
    served_count: u64,
    total_wait: f64,
    total_service: f64,
}

/// Simulates the queues with a binary heap, `f64` times and running sums. Returns the mean turnaround.
fn run_baseline<const STAGES: usize, const SERVERS: usize>(rate: f64) -> f64 {
    let mut prng = imminent_core::Prng::seed_from_u64(1);
    let mut exponential = || prng.sample::<f64, _>(rand_distr::Exp1);
    let mut stations: [Station; STAGES] = std::array::from_fn(|_| Station::default());
    let (mut completed, mut turnaround) = (0.0, 0.0);
    // An event is its time, the job's next stage and its creation time. Positive floats sort like their bits.
    let mut events = BinaryHeap::from([Reverse((0_u64, 0_usize, 0_u64))]);
    while let Some(Reverse((now, stage, created_at))) = events.pop().filter(|_| completed < JOB_COUNT) {
        let (now, created_at) = (f64::from_bits(now), f64::from_bits(created_at));
        let mut schedule = |time: f64, stage, created_at: f64| {
            events.push(Reverse((time.to_bits(), stage, created_at.to_bits())))
        };
        if stage == 0 {
            let next = now + exponential() / rate;
            schedule(next, 0, next);
        }
        let mut serve = |station: &mut Station, next_stage, (created_at, arrived_at): (f64, f64)| {
            let service = exponential();
            station.served_count += 1;
            station.total_wait += now - arrived_at;
            station.total_service += service;
            schedule(now + service, next_stage, created_at);
        };
        if let Some(previous) = stations.get_mut(stage.wrapping_sub(1)) {
            match previous.queue.pop_front() {
                Some(job) => serve(previous, stage, job),
                None => previous.busy_count -= 1,
            }
        }
        match stations.get_mut(stage) {
            Some(station) if station.busy_count == SERVERS => station.queue.push_back((created_at, now)),
            Some(station) => {
                station.busy_count += 1;
                serve(station, stage + 1, (created_at, now));
            }
            None => (completed, turnaround) = (completed + 1.0, turnaround + now - created_at),
        }
    }
    black_box(stations);
    turnaround / completed
}

fn run_model_file(file: &ModelFile, rate: f64) -> f64 {
    let mut simulation = file.build(&Overrides::new()).unwrap().start(Settings::default()).unwrap();
    simulation.run_until(Time::new(JOB_COUNT / rate)).unwrap();
    simulation.results().unwrap().number("stats.turnaround").unwrap()
}

/// Returns the minimum time of each candidate in seconds. They alternate, so that load affects both equally.
fn measure_alternately(rounds: usize, clock: &dyn Fn() -> Duration, candidates: [&dyn Fn(); 2]) -> [f64; 2] {
    let mut best = [f64::INFINITY; 2];
    for index in (0..2).cycle().take(2 * rounds) {
        let start = clock();
        candidates[index]();
        best[index] = best[index].min((clock() - start).as_secs_f64());
    }
    best
}

fn compare(name: &str, text: &str, rate: f64, baseline: fn(f64) -> f64) {
    let file = ModelFile::parse(name, text, &Catalog::standard()).unwrap();
    let get_cpu_time = || ThreadTime::now().as_duration();
    let (run_file, run_loop) =
        (|| _ = black_box(run_model_file(&file, rate)), || _ = black_box(baseline(rate)));
    let seconds = measure_alternately(100, &get_cpu_time, [&run_file, &run_loop]);
    let [file_time, baseline_time] = seconds.map(|seconds| seconds * 1e9 / JOB_COUNT);
    let ratio = file_time / baseline_time;
    println!(
        "{name}: {file_time:.0} ns per job from the file, {baseline_time:.0} in the baseline, ratio {ratio:.2}"
    );
    println!("  turnarounds {:.2} and {:.2}", run_model_file(&file, rate), baseline(rate));
}

fn main() {
    compare("M/M/2", MMC, 1.5, run_baseline::<1, 2>);
    compare("Five in tandem", TANDEM, 0.8, run_baseline::<5, 1>);

    let file = ModelFile::parse("M/M/2", &MMC.replace("1_000_000", "100_000"), &Catalog::standard()).unwrap();
    let sweep = Sweep::new().vary("servers", 2..=3).replications(20);
    let run_sweep = |threads: usize| {
        Plan::new(&sweep, &file)
            .unwrap()
            .execute(&mut ThreadPoolExecutor::new(threads.try_into().ok()).unwrap());
    };
    let start = Instant::now();
    let [one, two] = measure_alternately(10, &|| start.elapsed(), [&|| run_sweep(1), &|| run_sweep(2)]);
    println!("A sweep of 40 runs: {one:.3} s on one thread and {two:.3} s on two, ratio {:.2}", one / two);
}
