//! A wait on a clock whose rate can change.

use imminent::{Time, fail};
use imminent_config::values::{ExactDuration, ExactTime, RoundingTotals};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Countdown {
    rate: f64,
    /// When the wait began, or the rate last changed.
    start: ExactTime,
    /// When the wait ends. While the rate is 0, it is when the wait would have ended at rate 1.
    end: ExactTime,
    /// Whether a scaled wait keeps its sub-tick part. A random wait is rounded to ticks.
    #[serde(skip)]
    is_exact: bool,
    #[serde(default, skip_serializing_if = "RoundingTotals::is_empty")]
    rounding: RoundingTotals,
}

impl Countdown {
    pub fn new(is_exact: bool) -> Countdown {
        let rounding = RoundingTotals::default();
        Countdown { rate: 1.0, start: ExactTime::ZERO, end: ExactTime::NEVER, is_exact, rounding }
    }

    pub fn restore(&mut self, saved: Countdown) {
        *self = Countdown { is_exact: self.is_exact, ..saved };
    }

    pub fn get_rate(&self) -> f64 {
        self.rate
    }

    /// Starts a wait that would take `duration` at rate 1.
    #[inline(always)]
    pub fn start(&mut self, now: ExactTime, duration: ExactDuration) {
        let duration = if self.rate == 1.0 { duration } else { self.scale(duration) };
        self.start_unscaled(now, duration);
    }

    /// Starts a wait of `duration`, and returns its end.
    #[inline(always)]
    pub fn start_unscaled(&mut self, now: ExactTime, duration: ExactDuration) -> ExactTime {
        (self.start, self.end) = (now, now + duration);
        self.end
    }

    #[inline(never)]
    fn scale(&mut self, duration: ExactDuration) -> ExactDuration {
        if self.rate == 0.0 {
            return duration;
        }
        let units = duration.to_units() / self.rate;
        let is_exact = self.is_exact || duration.fraction != 0;
        let scaled = if is_exact { ExactDuration::approximate(units) } else { Time::new(units).into() };
        if scaled.fraction == 0 {
            self.rounding.add(1, units, scaled.whole, "`interval` divided by `rate`");
        }
        scaled
    }

    /// Returns when the wait ends at the current rate.
    #[inline(always)]
    pub fn get_end(&self) -> ExactTime {
        if self.rate == 0.0 { ExactTime::NEVER } else { self.end }
    }

    /// Returns when the current wait began, if it is infinite at any rate.
    pub fn find_infinite_wait_start(&self) -> Option<Time> {
        (!self.end.tick.is_finite()).then_some(self.start.tick)
    }

    /// Changes the rate, and keeps the fraction of the wait that has elapsed.
    pub fn set_rate(&mut self, now: Time, rate: f64) {
        if !(0.0..f64::INFINITY).contains(&rate) {
            fail!("the input `rate` must be finite and not negative, but it got {rate}");
        }
        if rate == self.rate {
            return;
        }
        let now = if now == self.start.tick { self.start } else { ExactTime::at(now) };
        let reference = if self.rate == 0.0 { self.start } else { now };
        let [old_rate, new_rate] = [self.rate, rate].map(|rate| if rate == 0.0 { 1.0 } else { rate });
        let ticks = self.end.tick - reference.tick;
        self.end = if self.is_exact && ticks > Time::ZERO {
            now + ExactDuration::approximate(self.end.units_since(reference) * old_rate / new_rate)
        } else {
            let scaled =
                if old_rate == new_rate { ticks } else { Time::new(ticks.as_f64() * old_rate / new_rate) };
            ExactTime::new(now.tick + scaled, self.end.remainder)
        };
        (self.start, self.rate) = (now, rate);
    }
}
