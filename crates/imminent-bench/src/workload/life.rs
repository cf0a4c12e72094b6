//! `life SIDE UNTIL`: a torus of cells, each coupled to its eight neighbors.
//!
//! Cell `c = y·SIDE + x` starts dead, with a neighbor count of 0, and scheduled to flip if `mix(c) % 100 < 35`. A flip
//! takes 1 unit and sends +1 or −1. After every transition Conway's rule decides whether the cell is scheduled
//! to flip. The checksum adds `mix(c)` over live cells.

use super::parse_end_time;
use crate::model::{INFINITY, Model, mix};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(3..=10_000))]
    pub side: usize,
    #[arg(value_parser = parse_end_time())]
    pub until: u64,
}

impl Size {
    pub fn cell_count(self) -> usize {
        self.side * self.side
    }

    pub fn neighbors(self, cell: usize) -> [usize; 8] {
        let side = self.side;
        let before = |at: usize| if at == 0 { side - 1 } else { at - 1 };
        let after = |at: usize| if at + 1 == side { 0 } else { at + 1 };
        let (x, y) = (cell % side, cell / side);
        let (left, right) = (before(x), after(x));
        let (up, row, down) = (before(y) * side, y * side, after(y) * side);
        [up + left, up + x, up + right, row + left, row + right, down + left, down + x, down + right]
    }
}

#[derive(Debug)]
pub struct Cell {
    index: u32,
    is_alive: bool,
    is_flipping: bool,
    live_count: i8,
}

impl Cell {
    pub fn new(index: usize) -> Self {
        let is_flipping = mix(index as u64) % 100 < 35;
        Self { index: index as u32, is_alive: false, is_flipping, live_count: 0 }
    }

    #[inline(always)]
    fn update_flip(&mut self) {
        let is_alive_next = self.live_count == 3 || (self.is_alive && self.live_count == 2);
        self.is_flipping = is_alive_next != self.is_alive;
    }
}

impl Model for Cell {
    type Message = i8;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.is_flipping { 1 } else { INFINITY }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, i8)) {
        send(0, if self.is_alive { -1 } else { 1 });
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.is_alive = !self.is_alive;
        self.update_flip();
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a i8>) {
        self.live_count = bag.fold(self.live_count, |count, change| count + change);
        self.update_flip();
    }

    fn checksum(&self) -> u64 {
        if self.is_alive { mix(self.index.into()) } else { 0 }
    }
}
