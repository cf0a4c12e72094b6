//! Measures tracing and the reading of inputs: `trace_speed [ROWS] [LABEL]`. Files go to the temporary directory.

extern crate imminent_core as imminent;

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use imminent::prelude::*;
use imminent_analysis::trace::{Format, OutputWriter, Selection, Trace};
use imminent_config::input::{Events, TimeBase, TimeUnit, read_series_with};
use imminent_config::values::Job;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const SOURCE_COUNT: usize = 10;

/// Sends a random float after each random wait.
#[derive(Debug, Ports)]
#[output(output: f64)]
struct Source {
    random: Random,
    value: f64,
}

impl Atomic for Source {
    fn initialize(&mut self, setup: &mut Setup) {
        self.random = setup.random();
    }

    fn time_advance(&self) -> Time {
        Time::new(2.0 * SOURCE_COUNT as f64 * self.value)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.value);
    }

    fn internal(&mut self) {
        self.value = self.random.random();
    }

    fn describe(&self) -> String {
        self.value.to_string()
    }
}

#[derive(Ports)]
#[output(output: f64)]
struct Top;

/// Creates a model that sends one message per time unit on average.
fn create_sources() -> Result<Simulation> {
    let mut model = Coupled::with_ports(Top);
    let ports = model.ports();
    let sources =
        model.add_many("source", SOURCE_COUNT, |_| Source { random: Random::default(), value: 0.5 });
    model.connect_each(0..SOURCE_COUNT, move |i| [(sources.at(i).output, ports.output)]);
    Ok(Simulation::new(model)?)
}

#[derive(Ports)]
#[input(output: f64)]
struct InputModel;

fn load_inputs(path: &Path) -> Result<Simulation> {
    let mut simulation = Simulation::new(Coupled::with_ports(InputModel))?;
    Events::read(path, &simulation.interface().inputs, None)?.inject(&mut simulation)?;
    Ok(simulation)
}

/// Writes a table with a row for each second, in months of 28 days.
fn write_dated_table(path: &Path, row_count: u64) -> Result {
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(out, "arrival,size,kind")?;
    for row in 0..row_count {
        let (day, second) = (row / 86_400, row % 86_400);
        write!(out, "{:02}/{:02}/{} ", 1 + day % 28, 1 + day / 28 % 12, 2024 + day / 336)?;
        writeln!(
            out,
            "{:02}:{:02}:{:02},{}.5,{}",
            second / 3600,
            second / 60 % 60,
            second % 60,
            row % 97,
            row % 3
        )?;
    }
    Ok(out.flush()?)
}

fn measure(label: &str, row_count: u64, action: impl FnOnce() -> Result) -> Result {
    if std::env::args().nth(2).is_some_and(|pattern| !label.contains(&pattern)) {
        return Ok(());
    }
    let start = Instant::now();
    action()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{label:<32} {seconds:6.2} s {:6.1} million rows/s", row_count as f64 / seconds / 1e6);
    Ok(())
}

fn main() -> Result {
    let row_count = std::env::args().nth(1).map_or(Ok(10_000_000), |row_count| row_count.parse())?;
    let (directory, until) = (tempfile::tempdir()?, Time::whole(row_count));
    let path = directory.path().join("file");
    let trace = |format: Format, pattern: &str, until: Time| -> Result {
        let mut simulation = create_sources()?;
        let selection = Selection::only(&simulation, &[pattern])?;
        let mut trace = Trace::new(File::create(&path)?, format, selection, &simulation)?;
        simulation.run_until_with(until, &mut trace)?;
        Ok(trace.finish(&simulation)?)
    };

    measure("no trace", row_count, || Ok(create_sources()?.run_until(until).map(drop)?))?;
    measure("an observer that does nothing", row_count, || {
        Ok(create_sources()?.run_until_with(until, &mut |_: &imminent::observe::Step| {}).map(drop)?)
    })?;
    measure("one source in ten, csv", row_count, || trace(Format::Csv, "source[0].output", until))?;
    for name in Format::names() {
        measure(&format!("{name}, messages"), row_count, || trace(name.parse()?, "source[*].output", until))?;
        measure(&format!("{name}, messages and states"), row_count, || {
            trace(name.parse()?, "source", until / 2)
        })?;
    }
    measure("outputs, to be loaded", row_count, || {
        let mut outputs = OutputWriter::new(File::create(&path)?);
        create_sources()?.run_until_with(until, &mut outputs)?;
        Ok(outputs.finish()?)
    })?;
    measure("loading them as inputs", row_count, || load_inputs(&path).map(drop))?;
    measure("loading and running them", row_count, || Ok(load_inputs(&path)?.run().map(drop)?))?;

    write_dated_table(&path, row_count)?;
    let time_base = TimeBase::new().with_unit(TimeUnit::Minute).with_start("2024-01-01".parse()?);
    measure("loading a dated series", row_count, || {
        Ok(read_series_with::<f64>(&path, Some("size"), &time_base).map(drop)?)
    })?;
    measure("loading dated jobs", row_count, || {
        Ok(read_series_with::<Job>(&path, None, &time_base).map(drop)?)
    })
}
