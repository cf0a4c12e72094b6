//! The available amount of a resource, and its statistics.

use imminent::statistics::{Moments, StepSignal};
use imminent::{Results, Time, fail};

/// The relative tolerance for rounding errors, with which ten amounts of 0.1 add up to 1.
const TOLERANCE: f64 = 1e-9;

/// Returns the lowest level at which `amount` can be granted.
pub(crate) fn get_required_level(amount: f64) -> f64 {
    amount * (1.0 - TOLERANCE)
}

/// Returns the level after a grant of `amount`, or `None` if `level` is too low.
pub(super) fn subtract_amount(level: f64, amount: f64) -> Option<f64> {
    (level >= get_required_level(amount)).then(|| (level - amount).max(0.0))
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct ResourceLevel {
    pub capacity: f64,
    /// It is negative while more units are in use than a reduced capacity allows.
    pub available: f64,
    start: Time,
    signal: StepSignal,
    moments: Moments,
    overflow: f64,
    /// It is `None` until the input `capacity` is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    history: Option<Box<CapacityHistory>>,
}

/// The statistics of the units that exist: the capacity, and those that are still in use beyond it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct CapacityHistory {
    /// The amount that the units of earlier shifts still serve.
    overtime: f64,
    signal: StepSignal,
    moments: Moments,
}

fn compute_mean(signal: StepSignal, mut moments: Moments, end: Time) -> Option<f64> {
    signal.until(end).into_iter().for_each(|(value, ticks)| moments.add(value, ticks));
    moments.mean()
}

impl ResourceLevel {
    pub fn full(capacity: f64) -> ResourceLevel {
        let (signal, moments) = Default::default();
        ResourceLevel {
            capacity,
            available: capacity,
            start: Time::ZERO,
            signal,
            moments,
            overflow: 0.0,
            history: None,
        }
    }

    /// Validates the initial level. The statistics count from `start`.
    pub fn initialize(&mut self, start: Time) {
        if !(self.available.is_finite() && (0.0..=self.capacity).contains(&self.available)) {
            fail!(
                "`initial` must lie between 0 and the capacity, {}, but it is {}",
                self.capacity,
                self.available
            );
        }
        (self.start, self.signal) = (start, StepSignal::since(start));
    }

    pub fn restart_statistics(&mut self, start: Time) {
        self.signal.restart(start);
        (self.start, self.moments, self.overflow) = (start, Moments::default(), 0.0);
        if let Some(history) = &mut self.history {
            history.signal.restart(start);
            history.moments = Moments::default();
        }
    }

    pub fn is_measuring(&self, now: Time) -> bool {
        now >= self.start
    }

    /// Returns the amount that can be granted.
    #[inline]
    pub fn get_level(&self) -> f64 {
        if self.available < 0.0 { 0.0 } else { self.available }
    }

    /// Returns whether more units are in use than the capacity allows.
    pub fn has_deficit(&self) -> bool {
        self.available < -TOLERANCE * self.capacity.max(1.0)
    }

    /// Changes the capacity. If `keeps_usage`, the available amount changes by as much.
    pub fn set_capacity(&mut self, capacity: f64, keeps_usage: bool) {
        if !(0.0..f64::INFINITY).contains(&capacity) || self.capacity.is_infinite() {
            fail!(
                "the input `capacity` must be finite and not negative, and replace a finite capacity, but it got \
                 {capacity} in place of {}",
                self.capacity
            );
        }
        self.history.get_or_insert_with(|| {
            let mut signal = StepSignal::since(self.start);
            signal.replace(self.start, self.capacity);
            Box::new(CapacityHistory { overtime: 0.0, signal, moments: Moments::default() })
        });
        if keeps_usage {
            self.available = capacity - (self.capacity - self.available);
        }
        self.capacity = capacity;
    }

    /// Sets the amount that the units of earlier shifts still serve.
    pub fn set_overtime(&mut self, amount: f64) {
        self.history.iter_mut().for_each(|history| history.overtime = amount);
    }

    pub fn add(&mut self, amount: f64) {
        if !(0.0..f64::INFINITY).contains(&amount) {
            fail!("the input `add` must be finite and not negative, but it got {amount}");
        }
        self.available += amount;
    }

    /// Reduces the level to the capacity.
    pub fn discard_overflow(&mut self, now: Time) {
        if now >= self.start && self.available > self.capacity * (1.0 + TOLERANCE) {
            self.overflow += self.available - self.capacity;
        }
        self.available = self.available.min(self.capacity);
    }

    pub fn record_level(&mut self, now: Time) {
        if let Some((level, ticks)) = self.signal.replace(now, self.get_level()) {
            self.moments.add(level, ticks);
        }
        if let Some(history) = &mut self.history
            && let total = self.capacity - self.available.min(0.0) + history.overtime
            && let Some((total, ticks)) = history.signal.replace(now, total)
        {
            history.moments.add(total, ticks);
        }
    }

    pub fn report(&self, end: Time, out: &mut Results) {
        let level = compute_mean(self.signal, self.moments, end);
        let capacity = match &self.history {
            Some(history) => compute_mean(history.signal, history.moments, end).filter(|&mean| mean > 0.0),
            None => Some(self.capacity).filter(|capacity| capacity.is_finite()),
        };
        out.report("utilization", level.zip(capacity).map(|(level, capacity)| 1.0 - level / capacity));
        out.report("level", level);
        out.report("overflow", self.overflow);
    }
}
