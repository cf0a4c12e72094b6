//! The simulators that are linked into this program.

mod baseline;
mod imminent;
mod parallel;
mod xdevs;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use crate::protocol::{Report, Stopwatch};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Engine {
    /// Imminent, through its public API
    #[default]
    Imminent,
    /// The `xdevs` crate
    Xdevs,
    /// A specialized event loop for each workload, with no DEVS layer
    Baseline,
}

impl Engine {
    pub fn run(self, workload: Workload, parallelism: Parallelism) -> Result<RunStatus> {
        let mut stopwatch = Stopwatch::start();
        let totals = match (self, parallelism) {
            (Self::Imminent, Parallelism::Threads(1)) => Some(imminent::run(workload, &mut stopwatch)?),
            (Self::Imminent, _) => return parallel::run(workload, parallelism, stopwatch),
            (Self::Xdevs, Parallelism::Threads(count)) if (count > 1) == cfg!(feature = "xdevs-parallel") => {
                xdevs::run(workload, &mut stopwatch)
            }
            (Self::Baseline, Parallelism::Threads(1)) => baseline::run(workload, &mut stopwatch),
            _ => None,
        };
        Ok(totals.map_or(RunStatus::Unsupported, |totals| RunStatus::Finished(stopwatch.report(totals))))
    }
}

/// How a workload is parallelized.
#[derive(Clone, Copy)]
pub enum Parallelism {
    Threads(usize),
    Ranks,
}

pub enum RunStatus {
    Finished(Report),
    Unsupported,
    /// This process is an MPI rank other than 0, and prints no report.
    NonRootRank,
}

impl fmt::Display for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
