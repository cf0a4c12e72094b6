//! Unsorted lists of the components that have one event time. In a clocked model they hold nearly all events.

use crate::components::ComponentRecord;
use crate::index::LocalIndex;
use crate::time::Time;

const SLOT_COUNT: usize = u64::BITS as usize;

/// A hash table with one slot for each time. If another time occupies that slot, the event goes to the calendar queue.
pub(super) struct SameTimeBuckets {
    /// Infinity marks a free slot.
    times: [Time; SLOT_COUNT],
    components: [Vec<LocalIndex>; SLOT_COUNT],
    /// A bit for each slot in use.
    occupied: u64,
    /// Empty lists, kept for their capacity.
    spare: Vec<Vec<LocalIndex>>,
    /// No bucket has an earlier time.
    pub earliest: Time,
    /// The number of entries, including stale ones.
    pub entry_count: usize,
}

#[inline(always)]
fn hash_time(time: Time) -> usize {
    (time.ticks().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_COUNT.ilog2())) as usize
}

impl SameTimeBuckets {
    pub fn new() -> SameTimeBuckets {
        SameTimeBuckets {
            times: [Time::INFINITY; SLOT_COUNT],
            components: [const { Vec::new() }; SLOT_COUNT],
            occupied: 0,
            spare: Vec::with_capacity(SLOT_COUNT),
            earliest: Time::INFINITY,
            entry_count: 0,
        }
    }

    /// Adds a component to the bucket for `time`. Returns `false` if another time occupies its slot.
    #[inline(always)]
    pub fn insert(&mut self, index: LocalIndex, time: Time) -> bool {
        let slot = hash_time(time);
        if self.times[slot] != time {
            if self.times[slot].is_finite() {
                return false;
            }
            self.open(slot, time);
        }
        self.components[slot].push(index);
        self.entry_count += 1;
        true
    }

    fn open(&mut self, slot: usize, time: Time) {
        self.times[slot] = time;
        self.components[slot] = self.spare.pop().unwrap_or_default();
        self.occupied |= 1 << slot;
        self.earliest = self.earliest.min(time);
    }

    fn close(&mut self, slot: usize) {
        let mut components = std::mem::take(&mut self.components[slot]);
        self.entry_count -= components.len();
        components.clear();
        self.spare.push(components);
        self.times[slot] = Time::INFINITY;
        self.occupied &= !(1 << slot);
        let mut rest = self.occupied;
        self.earliest = Time::INFINITY;
        while rest != 0 {
            self.earliest = self.earliest.min(self.times[rest.trailing_zeros() as usize]);
            rest &= rest - 1;
        }
    }

    /// Drops stale entries until `earliest` is the time of a valid one.
    pub fn drop_stale(&mut self, records: &[ComponentRecord]) {
        while self.earliest.is_finite() {
            let slot = hash_time(self.earliest);
            match self.components[slot].last() {
                Some(&index) if records[index].next_time == self.earliest => return,
                Some(_) => self.entry_count -= usize::from(self.components[slot].pop().is_some()),
                None => self.close(slot),
            }
        }
    }

    /// Appends the valid entries of the earliest bucket to `imminent`, and frees the bucket.
    pub fn take_earliest(&mut self, records: &[ComponentRecord], imminent: &mut Vec<LocalIndex>) {
        let slot = hash_time(self.earliest);
        imminent
            .extend(self.components[slot].iter().filter(|&&index| records[index].next_time == self.earliest));
        self.close(slot);
    }

    pub fn clear(&mut self) {
        while self.occupied != 0 {
            self.close(self.occupied.trailing_zeros() as usize);
        }
    }
}
