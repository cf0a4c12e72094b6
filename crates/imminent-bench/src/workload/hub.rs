//! `hub SPOKES ROUNDS`: one port that reaches every spoke, and every spoke coupled to one port.
//!
//! In round r, from 0, the hub sends `mix(r)` to all spokes at time `(r + 1) · 1000000`. Spoke i answers v with
//! `a = mix(v ^ i)` after `1 + a % 999999`. The hub adds `a ^ now`.

use super::parse_count;
use crate::model::{INFINITY, Model, mix, wrapping_sum};

const PERIOD: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(1))]
    pub spokes: usize,
    pub rounds: u64,
}

#[derive(Debug)]
pub struct Hub {
    round: u64,
    rounds: u64,
    remaining: u64,
    sum: u64,
}

impl Hub {
    pub fn new(rounds: u64) -> Self {
        Self { round: 0, rounds, remaining: PERIOD, sum: 0 }
    }
}

impl Model for Hub {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.round < self.rounds { self.remaining } else { INFINITY }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, mix(self.round));
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.round += 1;
        self.remaining = PERIOD;
    }

    #[inline(always)]
    fn external<'a>(&mut self, now: u64, elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        self.remaining -= elapsed;
        self.sum = wrapping_sum(self.sum, bag.map(|reply| reply ^ now));
    }

    fn checksum(&self) -> u64 {
        self.sum
    }
}

#[derive(Debug)]
pub struct Spoke {
    index: u64,
    reply: Option<u64>,
}

impl Spoke {
    pub fn new(index: usize) -> Self {
        Self { index: index as u64, reply: None }
    }
}

impl Model for Spoke {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        self.reply.map_or(INFINITY, |reply| 1 + reply % (PERIOD - 1))
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        if let Some(reply) = self.reply {
            send(0, reply);
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.reply = None;
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, _elapsed: u64, mut bag: impl Iterator<Item = &'a u64>) {
        self.reply = bag.next().map(|value| mix(value ^ self.index));
    }
}
