//! End-to-end tests of the benchmark binary.

mod checksums;
mod table;

use std::process::{Command, Output};

use serde_json::Value;

const ENGINES: [&str; 3] = ["imminent", "xdevs", "baseline"];

fn run_bench<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Output {
    Command::new(env!("CARGO_BIN_EXE_imminent-bench")).args(arguments).output().unwrap()
}

fn parse_report(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
