use imminent::prelude::*;
use imminent_config::catalog::BlockType;

use crate::persist::persist_fields;
use crate::time_advance::zero_if;

/// Accumulates time while it runs.
#[derive(Clone, Debug, Default, Ports)]
#[input(stop: Anything, read: Anything, reset: Anything, start: Anything)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Stopwatch {
    running: bool,
    total: Time,
    reading: Option<Time>,
}

impl Stopwatch {
    /// Creates a stopwatch that is stopped at 0.
    pub fn new() -> Stopwatch {
        Stopwatch::default()
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("stopwatch", |_| Ok(Stopwatch::new())).about(
            "Accumulates time while it runs. It is initially stopped at 0. `read` emits the total in zero time. \
             `reset` sets the total to 0, and neither starts nor stops it.",
        )
    }
}

impl Atomic for Stopwatch {
    fn time_advance(&self) -> Time {
        zero_if(self.reading.is_some())
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.reading.map(Time::as_f64));
    }

    fn internal(&mut self) {
        self.reading = None;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if self.running {
            self.total += elapsed;
        }
        self.running &= x.stop.is_empty();
        self.reading = (!x.read.is_empty()).then_some(self.total).or(self.reading);
        if !x.reset.is_empty() {
            self.total = Time::ZERO;
        }
        self.running |= !x.start.is_empty();
    }

    fn phase(&self) -> String {
        if self.running { "running" } else { "stopped" }.into()
    }
}

persist_fields! {
    impl for Stopwatch as "stopwatch", version 1;
    fields { running, total, reading }
}
