//! Runs against a fake clock.

mod input;
mod pacing;

use std::time::Duration;

use imminent::Source;
use imminent::observe::Step;
use imminent::prelude::*;
use imminent_runtime::realtime::{Clock, Error, FakeClock, RealTime, Speed};

/// Periodically outputs a checksum that depends on the order and the time of each input.
#[derive(Debug, Ports)]
#[input(number: f64)]
#[output(checksum: f64)]
struct Mixer {
    period: Time,
    remaining: Time,
    checksum: f64,
}

impl Atomic for Mixer {
    fn time_advance(&self) -> Time {
        self.remaining
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.checksum.send(self.checksum);
    }

    fn internal(&mut self) {
        self.remaining = self.period;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.remaining -= elapsed;
        self.checksum =
            x.number.iter().fold(self.checksum, |sum, number| sum / 2.0 + number + x.now().as_f64());
    }
}

#[derive(Ports)]
#[input(number: f64, text: String)]
#[output(checksum: f64, echo: f64, text_echo: String)]
struct Top;

fn create_mixer(period: Time) -> (Simulation, Source<f64>) {
    let mut top = Coupled::with_ports(Top);
    let (ports, mixer) = (top.ports(), top.add("mixer", Mixer { period, remaining: period, checksum: 0.0 }));
    top.connect(ports.number, mixer.number);
    top.connect(ports.number, ports.echo);
    top.connect(ports.text, ports.text_echo);
    top.connect(mixer.checksum, ports.checksum);
    (Simulation::new(top).unwrap(), ports.number)
}

fn create_fake_driver(speed: f64) -> (RealTime, FakeClock) {
    let clock = FakeClock::default();
    (RealTime::with_clock(Speed::new(speed).unwrap(), clock.clone()), clock)
}

fn from_millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn record_outputs(rows: &mut Vec<(Time, String)>, step: &Step) {
    rows.extend(step.outputs().map(|output| (step.time(), format!("{:?}", output.message))));
}
