//! Measures the processor time of saving and restoring a million components: `checkpoint_speed [COUNT]`.

extern crate imminent_core as imminent;

use cpu_time::ProcessTime;
use imminent::prelude::*;
use imminent::{Checkpoint, Error, Structure, Template};
use imminent_blocks::{Draw, JobGenerator, Server};

/// Sends to its successor in a ring, after random delays.
#[derive(Debug, Default, Ports, serde::Serialize, serde::Deserialize)]
#[input(input: u64)]
#[output(output: u64)]
#[checkpoint]
struct Node {
    advance: Time,
    total: u64,
    random: Random,
}

impl Atomic for Node {
    fn initialize(&mut self, setup: &mut Setup) {
        self.random = setup.random();
        self.internal();
    }

    fn time_advance(&self) -> Time {
        self.advance
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.total + 1);
    }

    fn internal(&mut self) {
        self.advance = Time::new(self.random.random_range(0.0..2.0));
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        (self.advance, self.total) = (self.advance - elapsed, self.total + x.input.sum());
    }
}

fn build_ring(count: usize) -> Coupled<()> {
    let mut model = Coupled::new();
    let nodes = model.add_many("node", count, |_| Node::default());
    for index in 0..count {
        model.connect_delayed(nodes.at(index).output, nodes.at((index + 1) % count).input, Time::whole(1));
    }
    model
}

fn build_queues(count: usize) -> Coupled<()> {
    let [interval, service] =
        ["exponential(1.25)", "exponential(1)"].map(|text| Draw::formula(text).unwrap());
    let mut model = Coupled::new();
    let sources = model.add_many("source", count / 2, move |_| JobGenerator::every(interval.clone()));
    let servers = model.add_many("server", count / 2, move |_| Server::new(service.clone()));
    (0..count / 2).for_each(|index| model.connect(sources.at(index).output, servers.at(index).input));
    model
}

/// Adds `count` nodes at time 0, and couples them into a line.
#[derive(Debug, Ports, serde::Serialize, serde::Deserialize)]
#[checkpoint]
struct Builder {
    template: Template<(), Node>,
    count: usize,
}

impl Atomic for Builder {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        if self.count > 0 { Time::ZERO } else { Time::INFINITY }
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        let nodes = Vec::from_iter(
            (0..std::mem::take(&mut self.count)).map(|_| structure.add_from(self.template, ())),
        );
        nodes.array_windows().for_each(|[from, to]| structure.connect(from.output, to.input));
    }
}

fn build_dynamic_line(count: usize) -> Coupled<()> {
    let mut model = Coupled::new().dynamic();
    let template = model.template("node", |_| Node::default());
    model.add("builder", Builder { template, count });
    model
}

fn measure<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<(T, f64), Error> {
    let start = ProcessTime::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn main() -> Result<(), Error> {
    let count =
        std::env::args().nth(1).map_or(1_000_000, |text| text.parse().expect("the argument is a count"));
    for (name, build) in
        [("ring", build_ring as fn(_) -> _), ("queues", build_queues), ("dynamic", build_dynamic_line)]
    {
        let create = || Simulation::with_settings(build(count), Settings::default().enable_checkpoints());
        let mut original = create()?;
        original.run_until(Time::whole(4))?;
        let (checkpoint, saving) = measure(|| original.save())?;
        let bytes = checkpoint.as_bytes().to_vec();
        drop((original, checkpoint));
        let (size, (mut restored, building)) = (bytes.len() / count, measure(create)?);
        let ((), restoring) = measure(|| restored.restore(&Checkpoint::from_bytes(bytes)?))?;
        println!(
            "{name}: save {saving:.2} s, build {building:.2} s, restore {restoring:.2} s, {size} bytes a component"
        );
    }
    Ok(())
}
