//! `pipeline STAGES JOBS`: many steps at one time, with one sender in each.
//!
//! The generator of `queue` feeds a chain of stages, which ends in the sink of `queue`. Stage i, from 0, answers
//! v with `3v + i` after no delay.

use super::parse_count;
use crate::model::{INFINITY, Model};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = parse_count(1))]
    pub stages: usize,
    pub jobs: u64,
}

#[derive(Debug)]
pub struct Stage {
    index: u64,
    value: Option<u64>,
}

impl Stage {
    pub fn new(index: usize) -> Self {
        Self { index: index as u64, value: None }
    }
}

impl Model for Stage {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.value.is_some() { 0 } else { INFINITY }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        if let Some(value) = self.value {
            send(0, value.wrapping_mul(3).wrapping_add(self.index));
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.value = None;
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, _elapsed: u64, mut bag: impl Iterator<Item = &'a u64>) {
        self.value = bag.next().copied();
    }
}
