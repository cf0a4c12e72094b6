use imminent::TimeError;
use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::{ExactTime, Period};
use imminent_formula::Number;

use crate::bag::select_max;
use crate::persist::persist_fields;

/// Emits a number after each period.
#[derive(Clone, Debug, Ports)]
#[input(size: f64, period: f64, start: Anything, stop: Anything)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct PulseGenerator {
    period: Period,
    size: f64,
    running: bool,
    next_pulse: ExactTime,
    advance: Time,
}

impl PulseGenerator {
    /// Creates a running generator of pulses of size 1.
    pub fn every(period: impl Into<Period>) -> PulseGenerator {
        let period = period.into();
        let next_pulse = ExactTime::ZERO + period.into();
        PulseGenerator { period, size: 1.0, running: true, next_pulse, advance: period.rounded() }
    }

    /// Sets the size of each pulse.
    #[must_use]
    pub fn size(self, size: f64) -> PulseGenerator {
        PulseGenerator { size, ..self }
    }

    /// Sets whether it runs without waiting for `start`.
    #[must_use]
    pub fn running(self, running: bool) -> PulseGenerator {
        PulseGenerator { running, ..self }
    }

    fn start_wait(&mut self, now: ExactTime) {
        self.next_pulse = now + self.period.into();
        self.advance = self.next_pulse.tick - now.tick;
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("pulse_generator", |arguments| {
            let (period, size) = (arguments.get("period").period(), arguments.get("size").number());
            let running = arguments.get("running").flag();
            Ok(PulseGenerator::every(period?).size(size?).running(running?))
        })
        .about(
            "Emits `size` after each period. The input `size` does not affect the timing. `period` restarts the \
             period if it is running. `start` starts it and restarts the period.",
        )
        .required("period", "The time between pulses")
        .default("size", "1", "The value to emit")
        .default("running", "true", "Whether it runs without waiting for `start`")
    }
}

fn convert_period(units: f64) -> Period {
    match Period::try_from(Number::from(units)) {
        Ok(_) if units == 0.0 => fail!("a period cannot be 0"),
        Ok(period) => period,
        Err(TimeError::BelowOneTick(_)) => Time::TICK.into(),
        Err(error) => fail!("it got an invalid `period`: {error}"),
    }
}

impl Atomic for PulseGenerator {
    fn initialize(&mut self, setup: &mut Setup) {
        self.start_wait(ExactTime::at(setup.now()));
    }

    fn time_advance(&self) -> Time {
        if self.running { self.advance } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.size);
    }

    fn internal(&mut self) {
        self.start_wait(self.next_pulse);
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.advance = self.advance.saturating_sub(elapsed);
        self.size = select_max(&x.size).unwrap_or(self.size);
        if let Some(period) = select_max(&x.period) {
            self.period = convert_period(period);
            self.start_wait(ExactTime::at(x.now()));
        }
        if !x.start.is_empty() {
            self.running = true;
            self.start_wait(ExactTime::at(x.now()));
        }
        self.running &= x.stop.is_empty();
    }
}

persist_fields! {
    impl for PulseGenerator as "pulse_generator", version 1;
    fixed |block| { "period" => block.period, "size" => block.size, "running" => block.running }
    fields { period, size, running, next_pulse, advance }
}
