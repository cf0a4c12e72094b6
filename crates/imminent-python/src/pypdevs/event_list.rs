//! A future event list with PythonPDEVS's arithmetic: float times, ages, and a tolerance for ties.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::model::Timestamp;

/// Events of one age that are closer than this to the clock are simultaneous.
const TOLERANCE: f64 = 1e-6;
const NEVER: Timestamp = (f64::INFINITY, 1);

/// A timestamp whose time has been mapped to an integer with the same order.
type Key = (i64, u64);

/// The mapping is its own inverse.
#[inline]
fn flip_if_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline]
fn to_timestamp((bits, age): Key) -> Timestamp {
    (f64::from_bits(flip_if_negative(bits) as u64), age)
}

#[derive(Default)]
pub struct EventList {
    /// An entry that differs from its model's key is stale.
    heap: BinaryHeap<Reverse<(Key, usize)>>,
    /// By model.
    keys: Vec<Option<Key>>,
}

impl EventList {
    /// Replaces the event of `model`.
    #[inline]
    pub fn schedule(&mut self, model: usize, (time, age): Timestamp) {
        if model >= self.keys.len() {
            self.keys.resize(model + 1, None);
        }
        // Adding zero turns -0.0 into 0.0.
        let key = (time != f64::INFINITY).then(|| (flip_if_negative((time + 0.0).to_bits() as i64), age));
        if std::mem::replace(&mut self.keys[model], key) != key {
            self.heap.extend(key.map(|key| Reverse((key, model))));
        }
        if self.heap.len() > 2 * self.keys.len() + 64 {
            self.heap = self
                .keys
                .iter()
                .zip(0..)
                .filter_map(|(key, model)| Some(Reverse(((*key)?, model))))
                .collect();
        }
    }

    pub fn cancel(&mut self, model: usize) {
        self.schedule(model, NEVER);
    }

    /// Returns the earliest timestamp, which is infinite if there is no event.
    #[inline]
    pub fn find_next(&mut self) -> Timestamp {
        while let Some(&Reverse((key, model))) = self.heap.peek() {
            if self.keys[model] == Some(key) {
                return to_timestamp(key);
            }
            self.heap.pop();
        }
        NEVER
    }

    /// Removes the earliest event if it is simultaneous with `clock`, and returns its model.
    #[inline]
    pub fn pop_imminent(&mut self, clock: Timestamp) -> Option<usize> {
        let (time, age) = self.find_next();
        let Reverse((_, model)) =
            ((time - clock.0).abs() < TOLERANCE && age == clock.1).then(|| self.heap.pop())??;
        self.keys[model] = None;
        Some(model)
    }
}

/// Returns Python's `round(time, 6)`, which rounds the exact decimal value.
#[inline]
pub fn round_time(time: f64) -> f64 {
    let scaled = time * 1e6;
    let nearest = (scaled + 0.5) as i64 as f64;
    // Elsewhere the error of the product could decide the direction.
    if (0.0..1e13).contains(&scaled) && (scaled - nearest).abs() < 0.498 {
        nearest / 1e6
    } else {
        format!("{time:.6}").parse().unwrap_or(time)
    }
}
