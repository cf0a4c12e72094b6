//! Large models under a limit on the address space.

use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

/// Runs `model` with 600 MB of address space. With one arena, no thread reserves a part of that.
fn run_limited(model: &str) -> (i32, String, String) {
    run_with_limit(&create_directory(&[("m.toml", model)]), 600_000, "run m.toml --until 1")
}

fn run_with_limit(directory: &TempDir, kilobytes: u32, arguments: &str) -> (i32, String, String) {
    let script = format!("ulimit -v {kilobytes} && exec \"$0\" {arguments}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_imminent")]).current_dir(directory);
    capture_output(command.env("MALLOC_ARENA_MAX", "1").env("RUST_BACKTRACE", "0"))
}

#[test]
fn a_model_that_cannot_fit_is_rejected() {
    for model in [
        "components.a = { type = 'server', service = 1, count = 5_000_000 }",
        "components.a = { type = 'line', count = 100_000 }
         models.line.components.b = { type = 'server', service = 1, count = 100 }",
        "components.a = { type = 'cell_space', scenario.shape = [7000, 7000], state.n = 0, cells.default = {} }",
        "components.a = { type = 'ode', states.u = { count = 9_000_000, initial = 1 }, derivatives.u = '-u[i]' }",
    ] {
        assert_exit(run_limited(model), 2, "the model does not fit in memory: it needs about");
    }
}

#[test]
fn loading_takes_memory_in_proportion_to_the_file() {
    let define = |n| {
        format!(
            "parameters.p{n} = {n}\nmodels.wide.parameters.q{n} = {n}
             components.a{n}.type = 'm{n}'\nmodels.m{n}.components.b = {{ type = 'wide', q{n} = 'p{n}' }}\n"
        )
    };
    let (code, _, stderr) = run_limited(&String::from_iter((0..8000).map(define)));
    assert_eq!(code, 0, "{stderr}");
}

#[test]
fn a_failed_allocation_changes_no_file_and_names_the_incomplete_ones() {
    let model = "outputs = ['done']
        components.door = { type = 'job_generator', interval = 0.01, attributes = { a = 1, b = 2 } }
        components.desk = { type = 'server', service = 1 }
        couplings = { 'door.output' = 'desk.input', 'desk.output' = 'done' }";
    let directory = create_directory(&[("m.toml", model), ("out.csv", "old"), ("saved", "old")]);
    let (code, _, stderr) =
        run_with_limit(&directory, 150_000, "run m.toml --outputs out.csv --visits new.csv --save saved");
    assert_eq!(code, 1, "{stderr}");
    for expected in [
        "does not fit in memory",
        "`out.csv` is unchanged",
        "`new.csv` was not written",
        "`saved` is unchanged",
        ".csv` is incomplete",
    ] {
        assert!(stderr.contains(expected), "{stderr}");
    }
    assert_eq!(["out.csv", "saved"].map(|name| read_file(&directory, name)), ["old"; 2]);
}
