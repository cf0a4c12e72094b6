//! Benchmarks Imminent against other simulators on the same models.
//!
//! `workload` defines the models, `engine` runs them, and `table` compares programs that implement the `protocol`.

mod engine;
mod model;
mod protocol;
mod table;
mod workload;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::engine::{Engine, Parallelism, RunStatus};
use crate::workload::Workload;

/// Runs one workload and prints a line of JSON or, with no workload, compares the engines on all of them.
#[derive(Parser)]
#[command(subcommand_value_name = "WORKLOAD", subcommand_help_heading = "Workloads")]
struct Arguments {
    /// The engine that runs the workload
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// The number of threads that run the workload. With no workload, N > 1 prints the table of speedups
    #[arg(long, value_name = "N", default_value = "1")]
    threads: NonZeroUsize,
    /// Run the workload as one of the ranks that `mpirun` starts
    #[arg(long, conflicts_with = "threads")]
    mpi: bool,
    #[command(flatten, next_help_heading = "Table")]
    table: table::Options,
    #[command(subcommand)]
    workload: Option<Workload>,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let parallelism =
        if arguments.mpi { Parallelism::Ranks } else { Parallelism::Threads(arguments.threads.get()) };
    let status = arguments.workload.map(|workload| arguments.engine.run(workload, parallelism));
    let text = match status.transpose()? {
        Some(RunStatus::Finished(report)) => serde_json::to_string(&report)?,
        Some(RunStatus::NonRootRank) => return Ok(ExitCode::SUCCESS),
        Some(RunStatus::Unsupported) => {
            eprintln!("`{}` does not support this workload or parallelism in this build", arguments.engine);
            return Ok(ExitCode::from(protocol::EXIT_UNSUPPORTED));
        }
        None => table::run(&arguments.table, arguments.threads.get())?,
    };
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}
