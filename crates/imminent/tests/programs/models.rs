//! One model in Rust for each kind of component. In each, a job arrives at every whole time and is counted.

use imminent::prelude::*;
use imminent::process::ProcessModel;
use serde::{Deserialize, Serialize};

/// The values of the parameter `kind`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Savable,
    Unsavable,
    Process,
    Dynamic,
    Classic,
    /// Like `Savable`, but it reads its period from `data/period.txt`.
    ReadsFile,
}

/// Its `results` fail until a job has arrived.
#[derive(Debug, Default, Ports, Serialize, Deserialize)]
#[input(job: Job)]
#[checkpoint]
struct Counter {
    count: u64,
    tick_sum: u64,
}

impl Atomic for Counter {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.count += x.job.len() as u64;
        self.tick_sum += x.job.iter().map(|job| (x.now() - job.created).ticks()).sum::<u64>();
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("count", self.count);
        out.report("age", Time::from_ticks(self.tick_sum / self.count).as_f64());
    }
}

#[derive(Debug, Ports)]
struct Unsavable;

impl Atomic for Unsavable {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }
}

/// Adds a component after each unit of time.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[checkpoint]
struct Spawner {
    template: imminent::Template<(), Unit>,
}

impl Atomic for Spawner {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        structure.add_from(self.template, ());
    }
}

#[derive(Debug, Ports, Serialize, Deserialize)]
#[checkpoint]
struct Unit;

impl Atomic for Unit {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }
}

pub fn build_model(parameters: &Parameters) -> Result<Scenario, Box<dyn std::error::Error>> {
    use Kind::*;
    let kind = [Savable, Unsavable, Process, Dynamic, Classic, ReadsFile][parameters.count("kind", 0)];
    let period =
        if kind == ReadsFile { std::fs::read_to_string("data/period.txt")?.parse()? } else { Time::whole(1) };

    let mut model = Coupled::new();
    let door = model.add("door", JobGenerator::every(period));
    let counter = model.add("counter", Counter::default());
    model.connect_delayed(door.output, counter.job, Time::new(0.5));
    match kind {
        Unsavable => _ = model.add("other", self::Unsavable),
        Process => {
            let ticker = ProcessModel::new(async |context| {
                loop {
                    context.hold(Time::whole(1)).await;
                }
            });
            model.add("other", ticker);
        }
        Dynamic => {
            let mut colony = Coupled::new().dynamic();
            let template = colony.template("unit", |()| Unit);
            colony.add("spawner", Spawner { template });
            model.add("other", colony);
        }
        Savable | Classic | ReadsFile => {}
    }
    let scenario = Scenario::new(model).until(Time::whole(10));
    Ok(if kind == Classic { scenario.classic() } else { scenario })
}
