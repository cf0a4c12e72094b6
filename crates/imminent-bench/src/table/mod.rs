//! Runs every program on every workload, each in a separate process, and compares the results.

mod markdown;
mod process;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use self::process::{Program, RunResult};
use crate::engine::Engine;

const ROWS: [&str; 16] = [
    "queue 2000000",
    "phold 1000 1000000000",
    "phold 1000000 2000000",
    "life 64 2000",
    "life 512 100",
    "devstone LI 200 200",
    "devstone HI 200 200",
    "devstone HO 200 200",
    "devstone HOmod 20 20",
    "hub 100000 20",
    "timeout 1000 2000",
    "types 10000 1000",
    "large 100 3000000000",
    "heap 100 10000000000",
    "spread 1000 50000000000000",
    "pipeline 10000 1000",
];

/// The rows of the table for several threads.
const PARALLEL_ROWS: [&str; 5] =
    ["life 1024 100", "cells 1024 100", "lagged 1000000 4000000", "heavy 200 500", "phold 1000 1000000000"];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Keep only the standard rows that contain one of these texts
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Run this row, such as "life 32 100", instead of the standard ones; may be repeated
    #[arg(long, value_name = "ARGUMENTS", conflicts_with = "only")]
    row: Vec<String>,
    /// Also run an external program that takes a row as its arguments and prints the same line of JSON, or exits with 3
    /// if it does not support the workload
    #[arg(long, value_name = "NAME=PROGRAM", value_parser = parse_peer)]
    peer: Vec<Program>,
    /// Exclude these engines or peers
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// Report the minimum of this many runs
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Timeout of the simulation phase; that of the build phase is three times as long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    cutoff: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_peer(text: &str) -> Result<Program> {
    let (name, path) = text.split_once('=').context("expected NAME=PROGRAM")?;
    Ok(Program { name: name.to_owned(), path: PathBuf::from(path), arguments: Vec::new() })
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

#[derive(Debug, Serialize)]
struct Row {
    workload: String,
    /// One for each program, in the same order on every row.
    results: Vec<Entry>,
}

#[derive(Debug, Serialize)]
struct Entry {
    engine: String,
    #[serde(flatten)]
    outcome: RunResult,
}

/// Returns the text to print.
pub fn run(options: &Options, threads: usize) -> Result<String> {
    let programs = options.list_programs(threads)?;
    let mut rows = Vec::new();
    for workload in options.select_workloads(if threads > 1 { &PARALLEL_ROWS } else { &ROWS })? {
        eprintln!("{workload}");
        rows.push(measure(workload, &programs, options)?);
    }
    Ok(if options.json { serde_json::to_string_pretty(&rows)? } else { markdown::format_tables(&rows) })
}

impl Options {
    fn list_programs(&self, threads: usize) -> Result<Vec<Program>> {
        let path = std::env::current_exe()?;
        let engines = Engine::value_variants().iter().map(|engine| Program {
            name: engine.to_string(),
            path: path.clone(),
            arguments: vec![format!("--engine={engine}")],
        });
        let built_in = if threads > 1 { list_parallel_programs(&path, threads) } else { engines.collect() };
        let mut programs = [built_in, self.peer.clone()].concat();
        for name in &self.skip {
            ensure!(programs.iter().any(|it| it.name == *name), "--skip: no engine or peer is named {name}");
        }
        programs.retain(|program| !self.skip.contains(&program.name));
        ensure!(!programs.is_empty(), "--skip excludes every engine and peer");
        Ok(programs)
    }

    fn select_workloads(&self, rows: &[&'static str]) -> Result<Vec<&str>> {
        if !self.row.is_empty() {
            let is_invalid = self.row.iter().any(|row| !row.trim_start().starts_with(char::is_alphabetic));
            ensure!(!is_invalid, "--row must start with the name of a workload");
            return Ok(self.row.iter().map(String::as_str).collect());
        }
        for text in &self.only {
            ensure!(rows.iter().any(|row| row.contains(text)), "no row contains {text:?}: {rows:#?}");
        }
        let is_selected =
            |row: &&str| self.only.is_empty() || self.only.iter().any(|text| row.contains(text));
        Ok(rows.iter().copied().filter(is_selected).collect())
    }
}

/// Returns Imminent on `threads` threads, on one thread and on `threads` ranks, and xdevs on all cores.
fn list_parallel_programs(executable: &Path, threads: usize) -> Vec<Program> {
    let program = |name: &str, path: &Path, arguments: &[&str]| Program {
        name: name.into(),
        path: path.into(),
        arguments: arguments.iter().map(|&argument| argument.into()).collect(),
    };
    let (count, path_text) = (threads.to_string(), executable.to_string_lossy());
    let mut programs =
        vec![program("threads", executable, &["--threads", &count]), program("one", executable, &[])];
    if cfg!(feature = "mpi") {
        programs.push(program("ranks", Path::new("mpirun"), &["-n", &count, &path_text, "--mpi"]));
    }
    programs.push(program("xdevs", executable, &["--engine=xdevs", "--threads", &count]));
    programs
}

/// Interleaves the runs of the programs, so that changes in machine load affect them equally.
fn measure(workload: &str, programs: &[Program], options: &Options) -> Result<Row> {
    let mut reference = None;
    let mut run = |program: &Program| -> Result<RunResult> {
        let name = &program.name;
        let outcome =
            program.run(workload, options.cutoff).with_context(|| format!("{name} on {workload}"))?;
        if let RunResult::Finished { report, .. } = &outcome {
            let actual = format!("checksum {} and {} transitions", report.checksum, report.transitions);
            let (first, expected) = reference.get_or_insert_with(|| (name.clone(), actual.clone()));
            ensure!(
                actual == *expected,
                "on {workload}, {name} gives {actual}, but {first} gives {expected}"
            );
        }
        Ok(outcome)
    };
    let mut results = Vec::new();
    for program in programs {
        results.push(Entry { engine: program.name.clone(), outcome: run(program)? });
    }
    for _ in 1..options.repeats {
        for (program, entry) in programs.iter().zip(&mut results) {
            if let RunResult::Finished { .. } = entry.outcome {
                entry.outcome.keep_best(&run(program)?);
            }
        }
    }
    Ok(Row { workload: workload.to_owned(), results })
}
