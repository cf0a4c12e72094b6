//! `imminent new`, and the tutorial that starts from it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::*;

#[test]
fn a_model_file_project_runs_as_created() {
    let directory = create_directory(&[]);
    for line in ["new shop", "run shop/model.toml --until 2000", "check shop/model.toml --until 2000"] {
        let (code, _, stderr) = run_cli(&directory, line);
        assert_eq!(code, 0, "{line}: {stderr}");
    }
}

#[test]
fn nothing_is_overwritten() {
    let directory = create_directory(&[("README.md", "mine")]);
    for line in ["new .", "new . --rust", "new README.md", "new README.md/shop"] {
        assert_eq!(run_cli(&directory, line).0, 2, "{line}");
        assert_eq!(read_file(&directory, "README.md"), "mine");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

fn run_cargo(package: &Path, line: &str) -> String {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut command = Command::new(env!("CARGO"));
    // With the workspace's profile, it reuses most of the dependencies that clippy has checked.
    for (key, value) in [("DEBUG", "false"), ("OPT_LEVEL", "1"), ("LTO", "off")] {
        command.env(format!("CARGO_PROFILE_DEV_{key}"), value);
    }
    // The build script of `ring` watches these, so inheriting them would invalidate the workspace's build too.
    let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
    for (key, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| key.to_string_lossy().starts_with(prefix)) {
            command.env_remove(key);
        }
    }
    let (code, stdout, stderr) =
        capture_output(command.current_dir(package).env("CARGO_TARGET_DIR", target).args(line.split(' ')));
    assert_eq!(code, 0, "cargo {line}: {stderr}");
    stdout
}

/// Its code is also this crate's example `stairwell`, which every test run compiles and tests.
#[test]
fn a_rust_crate_is_self_contained() {
    let directory = create_directory(&[]);
    assert_eq!(run_cli(&directory, "new 2nd.Model --rust").0, 0);
    let package = directory.path().join("2nd.Model");
    let tree = run_cargo(&package, "tree --offline --prefix none --edges normal");
    assert!(tree.starts_with("model-2nd-model v0.1.0"), "{tree}");
    let mut vendored = tree.lines().filter(|line| line.starts_with("imminent")).peekable();
    assert!(vendored.peek().is_some() && vendored.all(|line| line.contains("2nd.Model")), "{tree}");
}

/// Its source is the example `stairwell`, whose test runs with the others.
#[test]
fn a_rust_crate_passes_the_type_check() {
    let directory = create_directory(&[]);
    assert_eq!(run_cli(&directory, "new stairs --rust").0, 0);
    run_cargo(&directory.path().join("stairs"), "check --all-targets --offline");
}

#[test]
#[ignore = "compiles Imminent and its dependencies again, which takes minutes"]
fn a_rust_crate_runs_as_created() {
    let directory = create_directory(&[]);
    assert_eq!(run_cli(&directory, "new stairs --rust").0, 0);
    let package = directory.path().join("stairs");
    assert!(run_cargo(&package, "test --offline").contains("1 passed"));
    assert!(run_cargo(&package, "run --offline -- run").contains("light.times_out"));
    assert!(run_cargo(&package, "run --offline -- check").contains("passed"));
}

/// The example is compiled and tested, so the tutorial is too.
#[test]
fn the_tutorial_is_the_example_carwash() {
    let read = |path| fs::read_to_string(resolve_crate_path(path)).unwrap().replace('\r', "");
    let page = read("../../docs/tutorial.md");
    let blocks = page.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next());
    assert_eq!(Vec::from_iter(blocks).join("\n"), read("examples/carwash.rs"));
}
