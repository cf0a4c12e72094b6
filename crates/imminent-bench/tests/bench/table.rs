#![cfg(unix)]

use std::process::Output;

use crate::{ENGINES, parse_report, run_bench};

/// Runs the table on `queue 1000`, with one of the scripts in `peers/` as a peer.
fn run_with_peer(peer: &str, arguments: &[&str]) -> Output {
    let peer = format!("peer={}/tests/bench/peers/{peer}.sh", env!("CARGO_MANIFEST_DIR"));
    run_bench(["--row", "queue 1000", "--peer", &peer].iter().chain(arguments).copied())
}

#[test]
fn json_has_every_engine_and_peer() {
    let rows = parse_report(&run_with_peer("unsupported", &["--json"]));
    let results = rows[0]["results"].as_array().unwrap();
    for (result, engine) in results.iter().zip(ENGINES) {
        assert_eq!(result["engine"], engine);
        assert_eq!(result["checksum"], "243532258");
        assert!(result["peak_bytes"].as_u64().unwrap() > 100_000);
    }
    assert_eq!(results[ENGINES.len()]["outcome"], "unsupported");
}

#[test]
fn checksum_mismatch_is_an_error() {
    let output = run_with_peer("wrong_checksum", &[]);
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("on queue 1000, peer gives checksum 1 "));
}

#[test]
fn timeout_gives_lower_bound() {
    let output = run_with_peer("nonterminating", &["--cutoff", "1"]);
    // One second over 3999 transitions.
    assert!(String::from_utf8_lossy(&output.stdout).contains("> 250063 |"));
}

#[test]
fn unmatched_filter_lists_rows() {
    let output = run_bench(["--only", "lfie"]);
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("life 64 2000"));
}

#[test]
fn closed_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_imminent-bench"));
    assert!(command.args(["--row", "queue 10"]).stdout(writer).output().unwrap().status.success());
}
