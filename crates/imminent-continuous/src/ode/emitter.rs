//! Decides when the block's coupled outputs emit. It depends on the integration method only through [`Solution`].

use std::collections::BTreeSet;

use imminent_config::values::Period;
use imminent_core::Time;

use crate::ode::polynomial::{Cubic, find_first_exit};
use crate::ode::system::{MIN_QUANTUM, System};

/// The scale of a signal is at least this fraction of its largest magnitude.
const MIN_SCALE_FRACTION: f64 = 1e-3;

/// The dense output of a solver that has been advanced to the current tick.
pub(crate) trait Solution {
    /// Returns the value of `variable` at `tick`.
    fn get_value(&self, variable: usize, tick: Time) -> f64;

    /// Returns the polynomial that `state` follows, in the time since `tick`.
    fn get_trajectory(&self, state: usize, tick: Time) -> Cubic;
}

/// What a solver did since the caller last cleared this log. An index may occur several times.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChangeLog {
    /// The states that stepped, or that an event set or read.
    pub stepped_states: Vec<u32>,
    /// The observed states that have a new trajectory.
    pub revised_states: Vec<u32>,
    pub fired_events: Vec<u32>,
}

impl ChangeLog {
    pub fn clear(&mut self) {
        self.stepped_states.clear();
        self.revised_states.clear();
        self.fired_events.clear();
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Emitter {
    /// The port and value of each message of the current tick. They are sent one step after the transition.
    pub outbox: Vec<(usize, f64)>,
    is_coupled: Vec<bool>,
    state_count: usize,
    coupled_states: Vec<usize>,
    sample_period: Option<Period>,
    sample_count: u64,
    output_tolerance: f64,
    /// One for each of `coupled_states`, unless they are sampled.
    signals: Vec<Signal>,
    /// The finite `emit_time` of each signal, with its index.
    queue: BTreeSet<(Time, usize)>,
    next_time: Time,
}

/// A coupled state that is not sampled.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
struct Signal {
    last_value: f64,
    /// The extremes of the emitted values.
    min: f64,
    max: f64,
    emit_time: Time,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct SavedEmitter {
    outbox: Vec<(usize, f64)>,
    sample_count: u64,
    signals: Vec<Signal>,
    next_time: Time,
}

impl Emitter {
    /// `is_coupled` has an entry for each output port. Every coupled state emits at time 0.
    pub fn new(system: &System, is_coupled: Vec<bool>) -> Emitter {
        let coupled_states: Vec<_> = (0..system.state_count()).filter(|&state| is_coupled[state]).collect();
        let signal_count = if system.sample.is_some() { 0 } else { coupled_states.len() };
        Emitter {
            outbox: Vec::new(),
            is_coupled,
            state_count: system.state_count(),
            sample_period: system.sample.filter(|_| !coupled_states.is_empty()),
            sample_count: 0,
            output_tolerance: system.output_tolerance,
            signals: vec![
                Signal {
                    last_value: 0.0,
                    min: f64::INFINITY,
                    max: f64::NEG_INFINITY,
                    emit_time: Time::ZERO
                };
                signal_count
            ],
            queue: (0..signal_count).map(|index| (Time::ZERO, index)).collect(),
            next_time: if coupled_states.is_empty() { Time::INFINITY } else { Time::ZERO },
            coupled_states,
        }
    }

    pub fn save(&self) -> SavedEmitter {
        let (outbox, signals) = (self.outbox.clone(), self.signals.clone());
        SavedEmitter { outbox, sample_count: self.sample_count, signals, next_time: self.next_time }
    }

    pub fn restore(&mut self, saved: SavedEmitter) {
        self.signals.iter_mut().zip(saved.signals).for_each(|(signal, saved)| *signal = saved);
        let times = self.signals.iter().map(|signal| signal.emit_time).zip(0..);
        self.queue = times.filter(|(time, _)| time.is_finite()).collect();
        (self.outbox, self.sample_count, self.next_time) =
            (saved.outbox, saved.sample_count, saved.next_time);
    }

    /// Returns the states whose new trajectories the solver must log.
    pub fn get_observed_states(&self) -> &[usize] {
        &self.coupled_states[..self.signals.len()]
    }

    /// Returns the next tick at which a state emits even if the solver has no work.
    #[inline(always)]
    pub fn get_next_time(&self) -> Time {
        self.next_time
    }

    /// Adds the messages of the tick `now` to `outbox`.
    #[inline(always)]
    pub fn emit_outputs(&mut self, now: Time, solution: &impl Solution, changes: &ChangeLog) {
        if !self.signals.is_empty() {
            self.emit_signals(now, solution, changes);
        }
        for &event in &changes.fired_events {
            let port = self.state_count + event as usize;
            self.outbox.extend(self.is_coupled[port].then_some((port, 1.0)));
        }
        if now == self.next_time
            && let Some(period) = self.sample_period
        {
            self.outbox
                .extend(self.coupled_states.iter().map(|&state| (state, solution.get_value(state, now))));
            self.sample_count += 1;
            self.next_time = period.multiply_rounded(self.sample_count);
        }
    }

    fn emit_signals(&mut self, now: Time, solution: &impl Solution, changes: &ChangeLog) {
        let find_signals = |states: &[u32]| -> Vec<usize> {
            states
                .iter()
                .filter_map(|&state| self.coupled_states.binary_search(&(state as usize)).ok())
                .collect()
        };
        let (mut emitting, mut revised) =
            (find_signals(&changes.stepped_states), find_signals(&changes.revised_states));
        emitting.extend(self.queue.iter().take_while(|&&(time, _)| time <= now).map(|&(_, index)| index));
        emitting.sort_unstable();
        emitting.dedup();
        for &index in &emitting {
            let (state, signal) = (self.coupled_states[index], &mut self.signals[index]);
            signal.last_value = solution.get_value(state, now);
            (signal.min, signal.max) = (signal.min.min(signal.last_value), signal.max.max(signal.last_value));
            self.outbox.push((state, signal.last_value));
        }
        revised.extend(emitting);
        revised.sort_unstable();
        revised.dedup();
        for index in revised {
            let signal = &mut self.signals[index];
            self.queue.remove(&(signal.emit_time, index));
            let trajectory = solution.get_trajectory(self.coupled_states[index], now);
            signal.emit_time = signal.find_emit_time(now, trajectory, self.output_tolerance);
            self.queue.extend((signal.emit_time != Time::INFINITY).then_some((signal.emit_time, index)));
        }
        self.next_time = self.queue.first().map_or(Time::INFINITY, |&(time, _)| time);
    }

    /// Keeps only the last message of each state. A confluent transition may change a state twice, and a receiver
    /// cannot order the values in a bag.
    pub fn drop_superseded_values(&mut self) {
        self.outbox.reverse();
        self.outbox.sort_by_key(|&(port, _)| port);
        self.outbox.dedup_by(|a, b| a.0 == b.0 && a.0 < self.state_count);
    }
}

impl Signal {
    /// Returns the range of the emitted values, so that a constant offset does not hide a change. It is at most their
    /// largest magnitude, and has a lower bound because a range starts at zero.
    fn get_scale(&self) -> f64 {
        let peak = self.max.max(-self.min);
        (self.max - self.min).max(MIN_SCALE_FRACTION * peak).min(peak)
    }

    /// Returns the first tick after `now` at which `trajectory` is `tolerance × scale` away from `last_value`.
    fn find_emit_time(&self, now: Time, mut trajectory: Cubic, tolerance: f64) -> Time {
        if tolerance == f64::INFINITY || trajectory[1..] == [0.0; 3] {
            return Time::INFINITY;
        }
        let threshold = MIN_QUANTUM.max(tolerance * self.get_scale());
        trajectory[0] -= self.last_value;
        let is_inside = trajectory[0].abs() < threshold;
        let delay =
            if is_inside { find_first_exit(&trajectory, -threshold, threshold, f64::EPSILON) } else { 0.0 };
        // A root that exceeds a tick only by a rounding error belongs to that tick.
        let delay_ticks = (delay * Time::TICKS_PER_UNIT as f64 - 1e-3).ceil().max(1.0) as u64;
        Time::from_wide_ticks(u128::from(now.ticks()) + u128::from(delay_ticks))
    }
}
