//! `heavy NODES UNTIL`: a ring whose transitions take about 10 µs each.
//!
//! Node i starts with the value `mix(i)`, and sends it to node `(i + 1) % NODES` after each unit. On receiving v it
//! applies `mix` 3000 times to `value ^ v`. The checksum adds the values.

use crate::model::{Model, mix};

const MIX_COUNT: usize = 3000;

#[derive(Debug)]
pub struct Node(u64);

impl Node {
    pub fn new(index: usize) -> Self {
        Self(mix(index as u64))
    }
}

impl Model for Node {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        1
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.0);
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        self.0 = (0..MIX_COUNT).fold(bag.fold(self.0, |value, input| value ^ input), |value, _| mix(value));
    }

    fn checksum(&self) -> u64 {
        self.0
    }
}
