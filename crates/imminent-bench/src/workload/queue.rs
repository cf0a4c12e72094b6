//! `queue JOBS`: generator → FIFO server → sink.
//!
//! Job k, from 0, leaves the generator `1 + mix(2k) % 1000` after the one before, and takes
//! `1 + mix(2k + 1) % 800` to serve. The sink adds `k ^ now`.

use std::collections::VecDeque;
use std::ops::Range;

use crate::model::{INFINITY, Model, mix, wrapping_sum};

/// Sends each of the jobs in a range.
#[derive(Debug)]
pub struct Generator(pub Range<u64>);

impl Model for Generator {
    type Message = u64;
    const HAS_INPUT: bool = false;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.0.is_empty() { INFINITY } else { 1 + mix(2 * self.0.start) % 1000 }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.0.start);
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.0.start += 1;
    }
}

#[derive(Debug, Default)]
pub struct Server {
    jobs: VecDeque<u64>,
    remaining: u64,
}

impl Server {
    #[inline(always)]
    fn start_next(&mut self) {
        if let Some(job) = self.jobs.front() {
            self.remaining = 1 + mix(2 * job + 1) % 800;
        }
    }
}

impl Model for Server {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.jobs.is_empty() { INFINITY } else { self.remaining }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.jobs[0]);
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.jobs.pop_front();
        self.start_next();
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        let was_idle = self.jobs.is_empty();
        for &job in bag {
            self.jobs.push_back(job);
        }
        if was_idle { self.start_next() } else { self.remaining -= elapsed }
    }
}

#[derive(Debug, Default)]
pub struct Sink {
    sum: u64,
}

impl Model for Sink {
    type Message = u64;

    #[inline(always)]
    fn external<'a>(&mut self, now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        self.sum = wrapping_sum(self.sum, bag.map(|value| value ^ now));
    }

    fn checksum(&self) -> u64 {
        self.sum
    }
}
