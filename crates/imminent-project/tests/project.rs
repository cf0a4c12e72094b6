//! Checks the packages of the workspace: their layering, their dependencies' licenses and their contents.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use spdx::{Expression, ParseMode};

/// The layers of `ARCHITECTURE.md`. A crate may depend only on crates in earlier layers.
const LAYERS: [&[&str]; 13] = [
    &["imminent-macros"],
    &["imminent-formula"],
    &["imminent-core"],
    &["imminent-config"],
    &["imminent-blocks"],
    &["imminent-cells", "imminent-continuous"],
    &["imminent-fmi"],
    &["imminent-analysis"],
    &["imminent-runtime"],
    &["imminent-viewer"],
    &["imminent"],
    &["imminent-python"],
    &["imminent-bench", "imminent-project"],
];

const PERMISSIVE_LICENSES: &str =
    "0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CC0-1.0 ISC MIT Unicode-3.0 Zlib";

fn run_cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "cargo {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn list_packages() -> Vec<Value> {
    let metadata: Value = serde_json::from_str(&run_cargo("metadata --format-version 1 --no-deps")).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

fn list_published_packages() -> Vec<Value> {
    let published =
        Vec::from_iter(list_packages().into_iter().filter(|package| package["publish"].is_null()));
    assert!(published.iter().any(|package| package["name"] == "imminent"));
    published
}

fn is_permissive(license: &str) -> bool {
    Expression::parse_mode(license, ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|term| {
            term.license.id().is_some_and(|id| PERMISSIVE_LICENSES.split(' ').any(|name| name == id.name))
        })
    })
}

/// Returns the dependencies of `packages`, with all features and on all targets, whose license is not permissive.
fn find_restrictive_dependencies(packages: &[&str]) -> BTreeSet<String> {
    let flags = "--locked --all-features --target all --edges normal,build --prefix none --format {p}|{l}|";
    let tree = run_cargo(&format!("tree {flags} -p {}", packages.join(" -p ")));
    let rows = tree.lines().filter(|row| !row.is_empty());
    rows.filter(|row| !is_permissive(row.split('|').nth(1).unwrap())).map(String::from).collect()
}

#[test]
fn each_crate_depends_only_on_earlier_layers() {
    let find_layer = |name: &Value| LAYERS.iter().position(|layer| layer.contains(&name.as_str().unwrap()));
    for package in list_packages() {
        let name = &package["name"];
        let layer = find_layer(name).unwrap_or_else(|| panic!("{name} is missing from `LAYERS`"));
        // A dev-dependency may be in any layer. An external crate has none, and `None` is less than any `Some`.
        for dependency in package["dependencies"].as_array().unwrap() {
            let is_allowed = dependency["kind"] == "dev" || find_layer(&dependency["name"]) < Some(layer);
            assert!(is_allowed, "{name} depends on {}, which is not in an earlier layer", dependency["name"]);
        }
    }
}

#[test]
fn published_crates_need_only_permissive_licenses() {
    let packages = list_published_packages();
    let names: Vec<_> = packages.iter().map(|package| package["name"].as_str().unwrap()).collect();
    assert_eq!(find_restrictive_dependencies(&names), BTreeSet::new());
}

#[test]
fn copyleft_is_detected() {
    assert!(find_restrictive_dependencies(&["imminent-bench"]).iter().any(|row| row.starts_with("xdevs ")));
    assert!(is_permissive("MIT OR LGPL-2.1-or-later"));
    assert!(!is_permissive("MIT AND MPL-2.0") && !is_permissive(""));
}

/// A new crate inherits `readme`, `keywords`, `categories` and `include`, and links to the two license files.
#[test]
fn each_package_has_its_metadata_files_and_no_extra_files() {
    for package in list_published_packages() {
        let name = package["name"].as_str().unwrap();
        assert!(["description", "license", "readme"].iter().all(|key| package[key].is_string()), "{name}");
        let files = run_cargo(&format!("package --list --allow-dirty --offline -p {name}"));
        for metadata_file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            assert!(files.lines().any(|file| file == metadata_file), "{name} lacks {metadata_file}");
        }
        let directory = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        for file in files.lines() {
            assert!(!file.starts_with("tests/") && !file.contains("node_modules"), "{name}: {file}");
            let content = fs::read(directory.join(file)).unwrap_or_default();
            assert!(content.len() < 100_000, "{name}: {file} is large");
            let (text, external_path) =
                (String::from_utf8_lossy(&content), "../".repeat(file.split('/').count()));
            let includes_external_file = ["include", "include_str", "include_bytes"]
                .iter()
                .any(|name| text.contains(&format!("{name}!(\"{external_path}")));
            assert!(!includes_external_file, "{name}: {file} includes a file from outside");
        }
    }
}
