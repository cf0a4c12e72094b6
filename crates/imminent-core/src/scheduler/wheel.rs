//! A timing wheel, which inserts an event of the near future in constant time.
//!
//! A bucket spans 2^`shift` ticks. A group of 64 buckets has one word in the occupancy bitmap.

use std::mem::{replace, take};

use super::Event;
use crate::index::LocalIndex;
use crate::memory;
use crate::time::Time;

pub(super) const GROUP_SIZE: usize = u64::BITS as usize;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct BucketEntry {
    time: Time,
    component: LocalIndex,
    /// The next entry of the same bucket, or of the free list.
    next: u32,
}

#[derive(Default)]
pub(super) struct Wheel {
    shift: u32,
    /// The first entry of each bucket. The length is a power of two, and the buckets of a group are reversed.
    buckets: Vec<u32>,
    /// For each group, a bit for each bucket that has events. The lowest bit is for the last bucket.
    groups: Vec<u64>,
    /// The first group that the wheel covers, counted from time 0, and its start time.
    first_group: u64,
    pub start: Time,
    pool: Vec<BucketEntry>,
    free_index: u32,
    pub len: usize,
}

impl Wheel {
    /// Empties the wheel and sets the number of buckets, a power of two. They span two to four times `horizon`.
    pub fn reset(&mut self, buckets: usize, horizon: Option<Time>, events: usize, now: Time) {
        if let Some(horizon) = horizon {
            self.shift = (horizon.ticks().ilog2() + 2).saturating_sub(buckets.ilog2());
        }
        // Most groups of a wheel that is rebuilt are empty already.
        for (group, occupied) in self.buckets.as_chunks_mut::<GROUP_SIZE>().0.iter_mut().zip(&self.groups) {
            if *occupied != 0 {
                group.fill(NONE);
            }
        }
        memory::resize(&mut self.buckets, buckets, NONE);
        self.groups.clear();
        self.groups.resize(buckets / GROUP_SIZE, 0);
        self.pool.clear();
        memory::reserve(&mut self.pool, events);
        (self.free_index, self.len) = (NONE, 0);
        self.restart(now);
    }

    /// Moves an empty wheel to the group that contains `now`.
    #[inline]
    pub fn restart(&mut self, now: Time) {
        self.begin_group((now.ticks() >> self.shift) / GROUP_SIZE as u64);
    }

    #[inline]
    fn begin_group(&mut self, group: u64) {
        self.first_group = group;
        self.start = Time::from_ticks(group.saturating_mul((GROUP_SIZE as u64) << self.shift));
    }

    /// Inserts `events`, and passes those whose time the wheel does not cover to `reject`.
    #[inline(always)]
    pub fn insert_all(&mut self, events: &[Event], mut reject: impl FnMut(Event)) {
        if self.pool.len() < self.len + events.len() {
            self.grow_pool(events.len());
        }
        let (shift, first_group, mut free_index, mut len) =
            (self.shift, self.first_group, self.free_index, self.len);
        let (groups, pool) = (self.groups.as_mut_slice(), self.pool.as_mut_slice());
        let buckets = &mut self.buckets.as_chunks_mut::<GROUP_SIZE>().0[..groups.len()];
        assert!(!groups.is_empty());
        for &Event { time, component } in events {
            let bucket = time.ticks() >> shift;
            let (group, position) = (bucket / GROUP_SIZE as u64, !bucket as usize % GROUP_SIZE);
            if group.wrapping_sub(first_group) >= groups.len() as u64 {
                std::hint::cold_path();
                reject(Event { time, component });
                continue;
            }
            let group = group as usize & (groups.len() - 1);
            let next = replace(&mut buckets[group][position], free_index);
            free_index = replace(&mut pool[free_index as usize], BucketEntry { time, component, next }).next;
            groups[group] |= 1 << position;
            len += 1;
        }
        (self.free_index, self.len) = (free_index, len);
    }

    /// Adds `count` entries to the free list.
    fn grow_pool(&mut self, count: usize) {
        memory::reserve(&mut self.pool, count);
        for _ in 0..count {
            let next = replace(&mut self.free_index, self.pool.len() as u32);
            self.pool.push(BucketEntry { time: Time::ZERO, component: LocalIndex(0), next });
        }
    }

    /// Advances past the next group that has events, and calls `visit` with them, last bucket first. Returns the number
    /// of empty groups before it, and the number of its occupied buckets.
    #[inline(always)]
    pub fn take_group(&mut self, mut visit: impl FnMut(Event)) -> (usize, usize) {
        let mask = self.groups.len() - 1;
        let first = self.first_group as usize;
        let empty = (0..=mask).take_while(|ahead| self.groups[(first + ahead) & mask] == 0).count();
        let group = (first + empty) & mask;
        self.begin_group(self.first_group + empty as u64 + 1);

        let mut occupied = take(&mut self.groups[group]);
        let bucket_count = occupied.count_ones() as usize;
        let (buckets, pool) =
            (&mut self.buckets.as_chunks_mut::<GROUP_SIZE>().0[group], self.pool.as_mut_slice());
        let (mut free_index, mut len) = (self.free_index, self.len);
        while occupied != 0 {
            let mut index = replace(&mut buckets[occupied.trailing_zeros() as usize], NONE);
            occupied &= occupied - 1;
            while let Some(BucketEntry { time, component, next }) = pool.get_mut(index as usize) {
                visit(Event { time: *time, component: *component });
                free_index = replace(&mut index, replace(next, free_index));
                len -= 1;
            }
        }
        (self.free_index, self.len) = (free_index, len);
        (empty, bucket_count)
    }
}
