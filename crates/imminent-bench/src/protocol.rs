//! The protocol between the table and a benchmarked program, which is this one or an external simulator.
//!
//! The program takes a workload and its sizes as arguments, and prints a [`Report`] as one line of JSON.

use std::iter::Sum;
use std::ops::Add;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// The exit code of a program that cannot run the workload.
pub const EXIT_UNSUPPORTED: u8 = 3;

/// If this environment variable is set, a program prints [`BUILT_LINE`] when it starts to simulate. Without that line,
/// a timeout gives no lower bound on the simulation time.
pub const ANNOUNCE_VARIABLE: &str = "BENCH_ANNOUNCE";
pub const BUILT_LINE: &str = "built";

/// The result of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// A decimal string, since JSON numbers lose precision above 2^53.
    pub checksum: String,
    pub transitions: u64,
    pub build_s: f64,
    pub simulate_s: f64,
}

/// The checksum and transition count of a set of models.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub checksum: u64,
    pub transitions: u64,
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            checksum: self.checksum.wrapping_add(other.checksum),
            transitions: self.transitions + other.transitions,
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), Add::add)
    }
}

/// Times the build and simulation phases of a run. Computing the totals and freeing the model are excluded.
pub struct Stopwatch {
    start_time: Instant,
    build_s: f64,
    simulate_s: f64,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { start_time: Instant::now(), build_s: 0.0, simulate_s: 0.0 }
    }

    /// Ends the build phase, and times `run`.
    pub fn simulate<T>(&mut self, run: impl FnOnce() -> T) -> T {
        self.build_s = self.start_time.elapsed().as_secs_f64();
        if std::env::var_os(ANNOUNCE_VARIABLE).is_some() {
            println!("{BUILT_LINE}");
        }
        let start_time = Instant::now();
        let result = run();
        self.simulate_s = start_time.elapsed().as_secs_f64();
        result
    }

    pub fn report(self, totals: Totals) -> Report {
        Report {
            checksum: totals.checksum.to_string(),
            transitions: totals.transitions,
            build_s: self.build_s,
            simulate_s: self.simulate_s,
        }
    }
}
