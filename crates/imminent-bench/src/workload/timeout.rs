//! `timeout PAIRS BEATS`: distant events that are canceled repeatedly.
//!
//! Generator i is that of `queue`, with the jobs from `i · BEATS` up to `(i + 1) · BEATS`, and sends to
//! watchdog i. On receiving k a watchdog adds `k ^ now` and sets its timeout to 1e9. So it expires only after
//! the last beat; it then adds `mix(now)` and sends nothing.

use super::parse_count;
use super::queue::Generator;
use crate::model::{INFINITY, Model, mix, wrapping_sum};

const TIMEOUT: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(1))]
    pub pairs: usize,
    pub beats: u32,
}

impl Size {
    pub fn create_generator(self, index: usize) -> Generator {
        let (index, beats) = (index as u64, u64::from(self.beats));
        Generator(index * beats..(index + 1) * beats)
    }
}

#[derive(Debug, Default)]
pub struct Watchdog {
    is_armed: bool,
    last_beat: u64,
    sum: u64,
}

impl Model for Watchdog {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.is_armed { TIMEOUT } else { INFINITY }
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.is_armed = false;
        self.sum = self.sum.wrapping_add(mix(self.last_beat + TIMEOUT));
    }

    #[inline(always)]
    fn external<'a>(&mut self, now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        self.is_armed = true;
        self.last_beat = now;
        self.sum = wrapping_sum(self.sum, bag.map(|beat| beat ^ now));
    }

    fn checksum(&self) -> u64 {
        self.sum
    }
}
