//! Saving and restoring a run.

mod continuation;
mod encoding;
mod rejection;

use imminent::prelude::*;
use serde::{Deserialize, Serialize};

fn create_settings() -> Settings {
    Settings::default().enable_checkpoints()
}

/// Sends a random number after each period, and counts those since its statistics started.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[input(input: u64)]
#[output(output: u64)]
#[checkpoint]
struct Sampler {
    period: Time,
    random: Random,
    latest: u64,
    count: u64,
}

impl Sampler {
    fn every(units: u64) -> Sampler {
        Sampler { period: Time::whole(units), random: Random::default(), latest: 0, count: 0 }
    }
}

impl Atomic for Sampler {
    fn initialize(&mut self, setup: &mut Setup) {
        self.random = setup.random();
    }

    fn time_advance(&self) -> Time {
        self.period
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.latest);
    }

    fn internal(&mut self) {
        (self.latest, self.count) = (self.random.random(), self.count + 1);
    }

    fn restart_statistics(&mut self, _: Time) {
        self.count = 0;
    }
}

/// Returns two samplers, of which `a` has a delayed coupling to `b`.
fn build_pair() -> Coupled<()> {
    let mut model = Coupled::new();
    let (a, b) = (model.add("a", Sampler::every(1)), model.add("b", Sampler::every(2)));
    model.connect_delayed(a.output, b.input, Time::whole(3));
    model
}

fn run_pair_until(units: u64) -> Simulation {
    let mut simulation = Simulation::with_settings(build_pair(), create_settings()).unwrap();
    simulation.run_until(Time::whole(units)).unwrap();
    simulation
}
