use imminent::prelude::*;
use imminent_config::catalog::BlockType;

use crate::bag::select_max;
use crate::persist::persist_fields;

/// A quantized integrator, which emits plus or minus a quantum each time its integral changes by that amount.
///
/// With a [`Sum`](crate::Sum) fed back to its input `rate`, it solves a differential equation.
///
/// ```
/// use imminent_blocks::{RateGenerator, Sum};
/// use imminent_core::prelude::*;
///
/// let mut decay = Coupled::new();
/// let change = decay.add("change", RateGenerator::new(5.0).gain(-0.05));
/// let level = decay.add("level", Sum::new(100.0));
/// decay.connect(change.output, level.input);
/// decay.connect(level.output, change.rate);
///
/// let mut simulation = Simulation::new(decay)?;
/// simulation.run_until(Time::whole(14))?;
/// assert_eq!(simulation.state(level).total(), 50.0);
/// # Ok::<(), imminent_core::Error>(())
/// ```
#[derive(Clone, Debug, Ports)]
#[input(rate: f64, start: Anything, stop: Anything)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct RateGenerator {
    quantum: f64,
    rate: f64,
    gain: f64,
    running: bool,
    /// The integral not yet emitted at the last change of rate. Pulses are timed from there, so that they do not drift.
    integral: f64,
    pulse_count: u64,
    since_change: Time,
}

impl RateGenerator {
    /// Creates a running generator with a rate of 0.
    ///
    /// # Panics
    /// Fails, as if by [`fail!`], unless `quantum` is positive and finite.
    pub fn new(quantum: f64) -> RateGenerator {
        if !(quantum > 0.0 && quantum.is_finite()) {
            fail!("`quantum` must be positive and finite, but it is {quantum}");
        }
        let (integral, pulse_count, since_change) = (0.0, 0, Time::ZERO);
        RateGenerator { quantum, rate: 0.0, gain: 1.0, running: true, integral, pulse_count, since_change }
    }

    /// Sets the rate until the first input. The gain does not scale it.
    ///
    /// # Panics
    /// Fails, as if by [`fail!`], unless `rate` is finite.
    #[must_use]
    pub fn rate(self, rate: f64) -> RateGenerator {
        RateGenerator { rate: validate_rate(rate), ..self }
    }

    /// Sets the factor by which the input `rate` is multiplied.
    #[must_use]
    pub fn gain(self, gain: f64) -> RateGenerator {
        RateGenerator { gain, ..self }
    }

    /// Sets whether it runs without waiting for `start`.
    #[must_use]
    pub fn running(self, running: bool) -> RateGenerator {
        RateGenerator { running, ..self }
    }

    #[inline]
    fn get_effective_rate(&self) -> f64 {
        if self.running { self.rate } else { 0.0 }
    }

    #[inline]
    fn get_pulse(&self) -> f64 {
        self.quantum.copysign(self.rate)
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("rate_generator", |arguments| {
            let (rate, gain) = (arguments.get("rate").finite(), arguments.get("gain").finite());
            let quantum = arguments.get("quantum").number_satisfying("positive", |it| it > 0.0 && it.is_finite());
            let running = arguments.get("running").flag();
            Ok(RateGenerator::new(quantum?).rate(rate?).gain(gain?).running(running?))
        })
        .about(
            "Integrates its rate, and emits plus or minus `quantum` each time the integral changes by that amount. \
             Followed by a `sum`, it is a quantized integrator. The input `rate` sets the rate to `gain` times its \
             value. The integral is kept through a change of rate, and from `stop` to `start`.",
        )
        .required("quantum", "The size of each pulse")
        .default("rate", "0", "The rate until the first input. `gain` does not scale it")
        .default("gain", "1", "The factor by which the input `rate` is multiplied")
        .default("running", "true", "Whether it runs without waiting for `start`")
    }
}

#[inline]
fn validate_rate(rate: f64) -> f64 {
    if rate.is_finite() { rate } else { fail!("`rate` must be finite, but it is {rate}") }
}

impl Atomic for RateGenerator {
    fn time_advance(&self) -> Time {
        if self.get_effective_rate() == 0.0 {
            return Time::INFINITY;
        }
        let remaining = (self.pulse_count + 1) as f64 * self.get_pulse() - self.integral;
        Time::new((remaining / self.rate).max(0.0)).saturating_sub(self.since_change)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.get_pulse());
    }

    fn internal(&mut self) {
        self.since_change += self.time_advance();
        self.pulse_count += 1;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        let (old_rate, emitted) = (self.get_effective_rate(), self.pulse_count as f64 * self.get_pulse());
        self.since_change += elapsed;
        self.rate = select_max(&x.rate).map_or(self.rate, |input| validate_rate(self.gain * input));
        self.running = (self.running || !x.start.is_empty()) && x.stop.is_empty();
        if self.get_effective_rate() != old_rate {
            self.integral += old_rate * self.since_change.as_f64() - emitted;
            (self.pulse_count, self.since_change) = (0, Time::ZERO);
        }
    }
}

persist_fields! {
    impl for RateGenerator as "rate_generator", version 1;
    fixed |block| {
        "quantum" => block.quantum,
        "rate" => block.rate,
        "gain" => block.gain,
        "running" => block.running,
    }
    fields { rate, running, integral, pulse_count, since_change }
}
