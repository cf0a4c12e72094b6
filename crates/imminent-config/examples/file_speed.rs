//! Benchmarks a model file against the same blocks coupled in Rust, and the building of large files.

use cpu_time::ProcessTime;

use imminent_blocks::StandardCatalog;
use imminent_blocks::{Draw, JobGenerator, Server, Transducer};
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::prelude::*;

const MM1: &str = include_str!("../../../examples/mm1.toml");

fn build_from_file(text: &str) -> Simulation {
    let file = ModelFile::parse("model.toml", text, &Catalog::standard()).unwrap();
    file.build(&Overrides::new()).unwrap().start(Settings::default()).unwrap()
}

fn build_mm1_in_rust() -> Simulation {
    let exponential =
        |mean: f64| Draw::with(move |random, _| mean * random.sample::<f64, _>(rand_distr::Exp1));
    let mut model = Coupled::new();
    let arrivals = model.add("arrivals", JobGenerator::every(exponential(1.25)));
    let cpu = model.add("cpu", Server::new(exponential(1.0)));
    let stats = model.add("stats", Transducer::new());
    model.connect(arrivals.output, cpu.input);
    model.connect(arrivals.output, stats.arrived);
    model.connect(cpu.output, stats.solved);
    Simulation::new(model).unwrap()
}

/// Returns the minimum of three timings, in seconds of CPU time. Dropping the result is not timed.
fn measure_min_seconds<T>(work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let (start, _result) = (ProcessTime::now(), work());
        start.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    for (name, build) in
        [("a file", (|| build_from_file(MM1)) as fn() -> Simulation), ("Rust", build_mm1_in_rust)]
    {
        let seconds = measure_min_seconds(|| build().run_until(Time::whole(1_000_000)).unwrap());
        println!("M/M/1 from {name}, to time 1,000,000: {seconds:.3} s");
    }
    for delay in ["1", "1 + i / 10"] {
        let text = format!(
            "components.line = {{ type = 'delay', count = 1_000_000, delay = '{delay}' }}
             couplings.'line[i].output' = 'line[i + 1].input'"
        );
        println!(
            "Load and build a line of a million, with delay {delay}: {:.3} s",
            measure_min_seconds(|| build_from_file(&text))
        );
    }
    for count in [20_000, 100_000] {
        let define = |n| {
            format!(
                "parameters.p{n} = {n}\ncomponents.c{n}.type = 'm{n}'
                 models.m{n}.components.inner = {{ type = 'delay', delay = 'p{n}' }}\n"
            )
        };
        let text = String::from_iter((0..count).map(define));
        let seconds = measure_min_seconds(|| build_from_file(&text));
        println!("Load and build {count} models with {count} parameters: {seconds:.3} s");
    }
}
