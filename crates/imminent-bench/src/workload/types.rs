//! `types STATIONS UNTIL`: a ring in which neighbors never have the same type.
//!
//! Station i has type `k = i % 200`, and a sum that starts at `mix(i)`. Every `1 + mix(i) % 16` it sends its sum
//! to station `(i + 1) % STATIONS`. On receiving v it adds `(v ^ now) · (2k + 1)`. The checksum adds the sums.

use super::{parse_count, parse_end_time};
use crate::model::{Model, mix, wrapping_sum};

pub const TYPE_COUNT: usize = 200;
pub const MAX_PERIOD: u64 = 16;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(2))]
    pub stations: usize,
    #[arg(value_parser = parse_end_time())]
    pub until: u64,
}

impl Size {
    pub fn get_successor(self, station: usize) -> usize {
        (station + 1) % self.stations
    }
}

/// The source of a station's type index `k`.
pub trait Kind: std::fmt::Debug + Send + Sync + 'static {
    fn index(&self) -> usize;
}

/// A distinct type for each `K`, so that each is monomorphized separately.
#[derive(Debug)]
pub struct StaticKind<const K: usize>;

impl<const K: usize> Kind for StaticKind<K> {
    fn index(&self) -> usize {
        K
    }
}

impl Kind for usize {
    fn index(&self) -> usize {
        *self
    }
}

/// An array of `function::<K>` as values of the type `pointer`, for each `K` below [`TYPE_COUNT`].
macro_rules! for_each_type {
    ($function:ident as $pointer:ty) => {
        seq_macro::seq!(K in 0..200 {{
            let all: [$pointer; $crate::workload::types::TYPE_COUNT] = [#($function::<K>,)*];
            all
        }})
    };
}
pub(crate) use for_each_type;

#[derive(Debug)]
pub struct Station<K> {
    kind: K,
    period: u64,
    remaining: u64,
    sum: u64,
}

impl<K: Kind> Station<K> {
    pub fn new(index: usize, kind: K) -> Self {
        let sum = mix(index as u64);
        let period = 1 + sum % MAX_PERIOD;
        Self { kind, period, remaining: period, sum }
    }
}

impl<K: Kind> Model for Station<K> {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        self.remaining
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.sum);
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.remaining = self.period;
    }

    #[inline(always)]
    fn external<'a>(&mut self, now: u64, elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        let factor = 2 * self.kind.index() as u64 + 1;
        self.remaining -= elapsed;
        self.sum = wrapping_sum(self.sum, bag.map(|value| (value ^ now).wrapping_mul(factor)));
    }

    fn checksum(&self) -> u64 {
        self.sum
    }
}
