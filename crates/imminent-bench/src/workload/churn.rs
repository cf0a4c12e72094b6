//! `churn AGENTS UNTIL`: dynamic structure, with a constant number of agents.
//!
//! Agent i starts with `v = mix(i)`. After `1 + (v >> 8) % 1000000` it sends v to the sink of `queue`. It then adds a
//! successor with `mix(v)`, couples that to the sink, and removes itself.

use super::{parse_count, parse_end_time};
use crate::model::{INFINITY, Model, mix};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(1))]
    pub agents: usize,
    #[arg(value_parser = parse_end_time())]
    pub until: u64,
}

#[derive(Debug)]
pub struct Agent {
    value: u64,
    has_sent: bool,
}

impl Agent {
    pub fn new(seed: u64) -> Self {
        Self { value: mix(seed), has_sent: false }
    }

    pub fn create_successor(&self) -> Self {
        Self::new(self.value)
    }
}

impl Model for Agent {
    type Message = u64;
    const HAS_INPUT: bool = false;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.has_sent { INFINITY } else { 1 + (self.value >> 8) % 1_000_000 }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.value);
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.has_sent = true;
    }
}
