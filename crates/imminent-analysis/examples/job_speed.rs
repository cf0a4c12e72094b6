//! Benchmarks the M/M/1 example at a load of 0.9, also with attributes, visit records and traces, and the job shop.
//!
//! With the name of a case or a model file, and an end time, as arguments, it runs that once.

use std::io;

use cpu_time::ProcessTime;
use imminent_analysis::trace::{Format, Selection, Trace, VisitFormat, VisitWriter};
use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::prelude::*;

const MM1: &str = include_str!("../../../examples/mm1.toml");
const JOB_SHOP: &str = include_str!("../../../examples/job_shop.toml");
/// Each job visits 100 delays, in steps of 100 jobs, so the visits cost more than the simulation.
const BURSTS: &str = "
    components.source = { type = 'job_generator', interval = 1, count = 100 }
    components.line = { type = 'delay', delay = 0.001, count = 100 }
    components.stats = { type = 'transducer' }
    couplings.'source[i].output' = 'line[0].input'
    couplings.'line[i].output' = 'line[i + 1].input'
    couplings.'line[99].output' = 'stats.solved'";
const REPETITION_COUNT: usize = 7;

/// Returns the M/M/1 model with an `assign` before its server. Attribute `k` gets the value of `formulas[k % length]`.
fn add_attributes(mm1: &str, count: usize, formulas: &[&str]) -> String {
    let entries = (0..count).map(|index| format!("a{index} = '{}',", formulas[index % formulas.len()]));
    let assign =
        format!("[components]\ntag = {{ type = 'assign', set = {{ {} }} }}", String::from_iter(entries));
    mm1.replace("[components]", &assign).replace("cpu.input", "tag.input") + "'tag.output' = 'cpu.input'"
}

/// What a run writes. It is encoded and discarded.
#[derive(Clone, Copy)]
enum Output {
    None,
    Visits(VisitFormat),
    Trace(Format),
}

/// Runs the model `text`, and returns the CPU seconds for each job that a transducer has counted.
fn measure_run(text: &str, until: u64, output: Output) -> f64 {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/model.toml");
    let file = ModelFile::parse(path, text, &Catalog::standard()).unwrap();
    let mut settings = Settings::default();
    settings.tracks_visits = matches!(output, Output::Visits(_));
    let mut simulation = file.build(&Overrides::new()).unwrap().warm_up(Time::ZERO).start(settings).unwrap();
    let (start, until) = (ProcessTime::now(), Time::whole(until));
    match output {
        Output::None => _ = simulation.run_until(until).unwrap(),
        Output::Visits(format) => {
            let mut visits = VisitWriter::new(io::sink(), format);
            simulation.run_until_with(until, &mut visits).unwrap();
            visits.finish().unwrap();
        }
        Output::Trace(format) => {
            let mut trace = Trace::new(io::sink(), format, Selection::all(&simulation), &simulation).unwrap();
            simulation.run_until_with(until, &mut trace).unwrap();
            trace.finish(&simulation).unwrap();
        }
    }
    let (seconds, results) = (start.elapsed().as_secs_f64(), simulation.results().unwrap());
    let sinks = ["stats", "product[0]", "product[1]", "product[2]"];
    seconds / sinks.iter().filter_map(|sink| results.number(&format!("{sink}.solved"))).sum::<f64>()
}

fn main() {
    let mm1 = MM1.replace("load = 0.8", "load = 0.9");
    let mixed = ["1", "t", "job.id", "uniform(0, 1)", "job.a0 + 1", "2"];
    let parquet_visits = Output::Visits(VisitFormat::Parquet);
    let mut cases = vec![
        ("M/M/1".into(), mm1.clone(), 500_000, Output::None),
        ("1 constant".into(), add_attributes(&mm1, 1, &["1"]), 500_000, Output::None),
        ("6 constants".into(), add_attributes(&mm1, 6, &["1"]), 500_000, Output::None),
        ("6 mixed".into(), add_attributes(&mm1, 6, &mixed), 500_000, Output::None),
        ("100 constants".into(), add_attributes(&mm1, 100, &["1"]), 10_000, Output::None),
        ("10,000 constants".into(), add_attributes(&mm1, 10_000, &["1"]), 100, Output::None),
        ("job shop".into(), JOB_SHOP.into(), 10_000, Output::None),
        ("visits to Parquet".into(), mm1.clone(), 500_000, parquet_visits),
        ("100 visits to Parquet".into(), BURSTS.into(), 50, parquet_visits),
        ("visits to CSV".into(), mm1.clone(), 200_000, Output::Visits(VisitFormat::Csv)),
    ];
    for name in Format::names() {
        cases.push((format!("trace to {name}"), mm1.clone(), 30_000, Output::Trace(name.parse().unwrap())));
    }
    if let [name, until] = &Vec::from_iter(std::env::args().skip(1))[..] {
        cases.extend(std::fs::read_to_string(name).map(|text| (name.clone(), text, 0, Output::None)));
        let (_, text, _, output) = cases.iter().find(|case| case.0 == *name).expect("no such case or file");
        return println!("{:.1} ns a job", 1e9 * measure_run(text, until.parse().unwrap(), *output));
    }
    // The cases are interleaved, so that a change of the machine's load affects all of them.
    let mut minima = vec![f64::INFINITY; cases.len()];
    for _ in 0..REPETITION_COUNT {
        for ((_, text, until, output), minimum) in cases.iter().zip(&mut minima) {
            *minimum = minimum.min(measure_run(text, *until, *output));
        }
    }
    for ((name, ..), seconds) in cases.iter().zip(&minima) {
        println!("{name:22} {:10.1} ns a job, {:7.2} times the first", seconds * 1e9, seconds / minima[0]);
    }
}
