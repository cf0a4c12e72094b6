//! Processor sharing in virtual time, which is the service that each job in service has received.
//!
//! A job completes at a fixed virtual time, so an arrival or a departure changes no other job's entry.

use std::collections::BTreeSet;

use imminent::Time;
use imminent_config::values::{ExactDuration, ExactTime};

/// Virtual times are in units of 2^-32 ticks.
const FRACTION_BITS: u32 = 32;
const INFINITY: u128 = u128::MAX;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct SharedProcessor {
    /// The time at which the virtual time had the value `virtual_time`.
    updated: ExactTime,
    virtual_time: u128,
    pub server_count: usize,
    /// The virtual completion time and the machine index of each job.
    completions: BTreeSet<(u128, usize)>,
}

fn to_virtual(duration: ExactDuration) -> u128 {
    u128::from(duration.whole.ticks()) << FRACTION_BITS | u128::from(duration.fraction >> FRACTION_BITS)
}

fn to_duration(virtual_time: u128) -> ExactDuration {
    let whole = Time::from_wide_ticks(virtual_time >> FRACTION_BITS);
    ExactDuration { whole, fraction: (virtual_time as u64) << FRACTION_BITS }
}

impl SharedProcessor {
    pub fn count_busy_servers(&self) -> usize {
        self.server_count.min(self.completions.len())
    }

    /// Advances the virtual time to `now`. It must precede every other change.
    pub fn advance_clock(&mut self, now: ExactTime) {
        if self.completions.is_empty() {
            (self.updated, self.virtual_time) = (now, 0);
        } else if now.tick > self.updated.tick {
            let service = to_virtual(now.since(self.updated)) * self.count_busy_servers() as u128;
            (self.updated, self.virtual_time) =
                (now, self.virtual_time + service / self.completions.len() as u128);
        }
    }

    pub fn insert(&mut self, index: usize, duration: ExactDuration) {
        let end =
            if duration.whole.is_finite() { self.virtual_time + to_virtual(duration) } else { INFINITY };
        self.completions.insert((end, index));
    }

    /// Removes the job of the machine `index`, and returns the service time that it still needs.
    pub fn remove(&mut self, index: usize) -> Option<ExactDuration> {
        let entry = *self.completions.iter().find(|entry| entry.1 == index)?;
        self.completions.remove(&entry);
        Some(to_duration(entry.0.saturating_sub(self.virtual_time)))
    }

    /// Returns the completion time and the machine index of each job in order, if the shares were to stay the same.
    pub fn iter_completions(&self) -> impl Iterator<Item = (ExactTime, usize)> {
        let (job_count, busy_count) = (self.completions.len() as u128, self.count_busy_servers() as u128);
        self.completions.iter().map(move |&(end, index)| {
            let demand = end.saturating_sub(self.virtual_time).saturating_mul(job_count);
            let elapsed = demand.checked_div(busy_count).filter(|_| end != INFINITY);
            (elapsed.map_or(ExactTime::NEVER, |elapsed| self.updated + to_duration(elapsed)), index)
        })
    }
}
