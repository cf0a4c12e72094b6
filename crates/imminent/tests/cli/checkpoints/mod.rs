//! `--save`, `--restore`, and the options that end a run early.

mod continuation;
mod end_conditions;
mod files;
mod studies;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// Returns a directory with the example `warm_start` as `m.toml`, and its checkpoint at time 500 as `warm`.
fn create_warm_directory() -> TempDir {
    let directory =
        create_directory(&[("m.toml", &fs::read_to_string(get_example_path("warm_start")).unwrap())]);
    run_json(&directory, "run m.toml --until 500 --save warm");
    directory
}

#[track_caller]
fn run_json(directory: &TempDir, arguments: &str) -> Value {
    let (code, stdout, stderr) = run_cli(directory, &format!("{arguments} --json"));
    assert_eq!(code, 0, "{arguments}: {stderr}");
    serde_json::from_str(&stdout).unwrap()
}
