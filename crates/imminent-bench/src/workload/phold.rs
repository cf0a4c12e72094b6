//! `phold NODES UNTIL`: tokens that move between N nodes.
//!
//! Node i has four output ports; port p leads to node `(i + 1 + mix(4i + p) % (N - 1)) % N`. A token v is held
//! for `100000 + (v >> 8) % 900000`, then sent on port `v & 3`. Node i starts with `mix(i + (1 << 40))`. On
//! receiving v it adds `v ^ now ^ i` and holds `mix(v)`.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::{parse_count, parse_end_time};
use crate::model::{INFINITY, Message, Model, mix};

pub const PORTS: usize = 4;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(2))]
    pub nodes: usize,
    #[arg(value_parser = parse_end_time())]
    pub until: u64,
}

impl Size {
    /// Returns the node that `port` of `node` is coupled to.
    pub fn get_target(self, node: usize, port: usize) -> usize {
        let offset = mix((PORTS * node + port) as u64) % (self.nodes as u64 - 1);
        (node + 1 + offset as usize) % self.nodes
    }
}

/// The message type of a token. The variants of this workload differ only in this type.
pub trait Token: Message {
    /// See [`Model::USES_TICKS`].
    const USES_TICKS: bool = false;

    /// The part of the holding time that is a delay on the couplings.
    const DELAY: u64 = 0;

    fn from_value(value: u64) -> Self;

    fn value(&self) -> u64;

    /// Returns the term that the receiver adds instead of v.
    #[inline(always)]
    fn digest(&self) -> u64 {
        self.value()
    }

    #[inline(always)]
    fn compute_hold_time(value: u64) -> u64 {
        100_000 + (value >> 8) % 900_000
    }
}

impl Token for u64 {
    #[inline(always)]
    fn from_value(value: u64) -> Self {
        value
    }

    fn value(&self) -> u64 {
        *self
    }
}

#[derive(Debug)]
struct HeldToken {
    send_time: u64,
    value: u64,
}

#[derive(Debug)]
pub struct Node<T> {
    index: u64,
    now: u64,
    sum: u64,
    /// Sorted by descending send time. Most nodes hold at most two tokens.
    held: SmallVec<HeldToken, 2>,
    token: PhantomData<T>,
}

impl<T: Token> Node<T> {
    pub fn new(index: usize) -> Self {
        let index = index as u64;
        let mut node = Self { index, now: 0, sum: 0, held: SmallVec::new(), token: PhantomData };
        node.hold(mix(index + (1 << 40)));
        node
    }

    #[inline(always)]
    fn hold(&mut self, value: u64) {
        let send_time = self.now + T::compute_hold_time(value) - T::DELAY;
        self.held.push(HeldToken { send_time, value });
        let held = self.held.as_mut_slice();
        let mut position = held.len() - 1;
        while position > 0 && held[position - 1].send_time < send_time {
            held.swap(position - 1, position);
            position -= 1;
        }
    }

    #[inline(always)]
    fn next_send_time(&self) -> u64 {
        self.held.last().map_or(INFINITY, |held| held.send_time)
    }
}

impl<T: Token> Model for Node<T> {
    type Message = T;
    const USES_TICKS: bool = T::USES_TICKS;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        self.held.last().map_or(INFINITY, |held| held.send_time - self.now)
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, T)) {
        let send_time = self.next_send_time();
        for held in self.held.iter().rev().take_while(|held| held.send_time == send_time) {
            send(held.value as usize % PORTS, T::from_value(held.value));
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.now = self.next_send_time();
        self.held.pop();
        while self.next_send_time() == self.now {
            self.held.pop();
        }
    }

    #[inline(always)]
    fn external<'a>(&mut self, now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a T>) {
        self.now = now;
        for token in bag {
            self.sum = self.sum.wrapping_add(token.digest() ^ now ^ self.index);
            self.hold(mix(token.value()));
        }
    }

    fn checksum(&self) -> u64 {
        self.sum
    }
}
