//! `devstone LI|HI|HO|HOmod WIDTH DEPTH`: the standard benchmark, with no artificial delay.
//!
//! An atomic model responds to input by sending one integer with no delay. Each outer input port receives one event at
//! time 0, whose source's transition is not counted. The checksum is the number of messages that atomics received.
//!
//! The innermost level is `in → atomic → out`. Every other level holds the next (`in → child.in`,
//! `child.out → out`) and:
//!
//! - LI: WIDTH − 1 atomics fed by `in`.
//! - HI: those, chained as well.
//! - HO: the chain, fed by `in2` (also passed to the child), each atomic coupled to `out2`, which is uncoupled.
//! - HOmod: a first row of WIDTH − 1 atomics fed by `in2` and sending to `child.in2`, a second row as long in
//!   which each sends to all of the first, and further rows, each one shorter down to one, in which atomic i
//!   sends to atomic i + 1 of the row before. `in2` feeds the first atomic of every row but the first.

use clap::builder::RangedU64ValueParser;

use crate::model::{INFINITY, Model};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Kind {
    #[value(name = "LI")]
    Li,
    #[value(name = "HI")]
    Hi,
    #[value(name = "HO")]
    Ho,
    #[value(name = "HOmod")]
    HoMod,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Shape {
    pub kind: Kind,
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(2..=5000))]
    pub width: usize,
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=5000))]
    pub depth: usize,
}

/// The source of a coupling. Port and atomic indices are zero-based.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Input(usize),
    Atomic(usize),
    Child,
}

/// The target of a coupling.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Output(usize),
    Atomic(usize),
    Child(usize),
}

/// The contents of one coupled model, apart from its child.
#[derive(Clone, Debug)]
pub struct Level {
    pub atomic_count: usize,
    pub couplings: Vec<(Source, Target)>,
}

impl Shape {
    pub fn input_count(self) -> usize {
        if matches!(self.kind, Kind::Ho | Kind::HoMod) { 2 } else { 1 }
    }

    pub fn output_count(self) -> usize {
        if self.kind == Kind::Ho { 2 } else { 1 }
    }

    /// The levels, innermost first.
    pub fn levels(self) -> impl Iterator<Item = Level> {
        let couplings = vec![(Source::Input(0), Target::Atomic(0)), (Source::Atomic(0), Target::Output(0))];
        let innermost = Level { atomic_count: 1, couplings };
        std::iter::once(innermost).chain(std::iter::repeat_n(self.outer_level(), self.depth - 1))
    }

    fn outer_level(self) -> Level {
        let couplings = vec![(Source::Input(0), Target::Child(0)), (Source::Child, Target::Output(0))];
        let mut level = Level { atomic_count: self.width - 1, couplings };
        let row = 0..level.atomic_count;
        let last_input = Source::Input(self.input_count() - 1);
        level.couplings.extend(row.clone().map(|i| (last_input, Target::Atomic(i))));
        if matches!(self.kind, Kind::Hi | Kind::Ho) {
            level.couplings.extend(row.clone().skip(1).map(|i| (Source::Atomic(i - 1), Target::Atomic(i))));
        }
        match self.kind {
            Kind::Li | Kind::Hi => {}
            Kind::Ho => {
                level.couplings.push((Source::Input(1), Target::Child(1)));
                level.couplings.extend(row.map(|i| (Source::Atomic(i), Target::Output(1))));
            }
            Kind::HoMod => {
                level.couplings.extend(row.map(|i| (Source::Atomic(i), Target::Child(1))));
                level.add_triangle();
            }
        }
        level
    }
}

impl Level {
    /// Adds HOmod's rows after the first.
    fn add_triangle(&mut self) {
        let width = self.atomic_count;
        for length in (1..=width).rev() {
            let first = self.atomic_count;
            self.atomic_count += length;
            self.couplings.push((Source::Input(1), Target::Atomic(first)));
            for sender in first..self.atomic_count {
                let receivers = if length == width { 0..width } else { sender - length..sender - length + 1 };
                self.couplings.extend(receivers.map(|i| (Source::Atomic(sender), Target::Atomic(i))));
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Echo {
    is_active: bool,
    received: u64,
}

impl Echo {
    /// Sends once at time 0, for engines that have no external input.
    pub fn seed() -> Self {
        Self { is_active: true, received: 0 }
    }
}

impl Model for Echo {
    type Message = u64;

    #[inline(always)]
    fn time_advance(&self) -> u64 {
        if self.is_active { 0 } else { INFINITY }
    }

    #[inline(always)]
    fn output(&self, mut send: impl FnMut(usize, u64)) {
        send(0, self.received);
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.is_active = false;
    }

    #[inline(always)]
    fn external<'a>(&mut self, _now: u64, _elapsed: u64, bag: impl Iterator<Item = &'a u64>) {
        self.is_active = true;
        self.received += bag.count() as u64;
    }

    fn checksum(&self) -> u64 {
        self.received
    }
}
