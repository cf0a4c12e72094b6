//! Collects the license notices of the dependencies, from the lock file and Cargo's unpacked sources.
//!
//! The result is a superset of what is linked, since a lock file does not record features, platforms or kinds.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const HEADER: &str = "Imminent, and the Rust standard library that it contains, are under the MIT license or the Apache \
                      License 2.0.\nThe other sections have the notices of the libraries that a build of it can contain.";
const NOTICE_PREFIXES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

/// Writes `notices.txt` to `output_directory`.
pub fn write_notices(output_directory: &Path) {
    let own_license = fs::read_to_string("LICENSE-MIT").expect("the package has its license");
    let sections = collect_sections().unwrap_or_else(|error| {
        println!(
            "cargo::warning=`imminent licenses` and exported FMUs will lack the notices of libraries: {error}"
        );
        format!("\nThey were not found when this program was built: {error}\n")
    });
    fs::write(output_directory.join("notices.txt"), format!("{HEADER}\n\n{own_license}{sections}"))
        .expect("OUT_DIR exists");
}

fn collect_sections() -> Result<String> {
    let cargo_home =
        env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = fs::read_dir(cargo_home.unwrap_or_default().join("registry/src"))?;
    let entries =
        registries.flatten().filter_map(|registry| fs::read_dir(registry.path()).ok()).flatten().flatten();
    let sources =
        BTreeMap::from_iter(entries.map(|entry| (entry.file_name().display().to_string(), entry.path())));
    let mut packages_by_text = BTreeMap::<String, Vec<String>>::new();
    for (name, version) in list_dependencies()? {
        // Cargo unpacks every package that it compiles. A build without `--locked` may have chosen another version.
        let find_any_version = || sources.range(format!("{name}-0")..format!("{name}-:")).next_back();
        if let Some((package, directory)) =
            sources.get_key_value(&format!("{name}-{version}")).or_else(find_any_version)
        {
            for text in read_notices(directory)? {
                packages_by_text.entry(text).or_default().push(package.clone());
            }
        }
    }
    if packages_by_text.is_empty() {
        return Err("Cargo's registry has none of their sources".into());
    }
    let format_section =
        |(text, packages): (&String, &Vec<String>)| format!("\n==== {}\n\n{text}\n", packages.join(", "));
    Ok(packages_by_text.iter().map(format_section).collect())
}

/// Returns the name and the version of each registry package that this crate or the Python module depends on.
fn list_dependencies() -> Result<BTreeSet<(String, String)>> {
    let directory = env::current_dir()?;
    let lock_path = directory.ancestors().map(|it| it.join("Cargo.lock")).find(|it| it.is_file());
    let lock: Table = fs::read_to_string(lock_path.ok_or("there is no `Cargo.lock`")?)?.parse()?;
    let packages = lock.get("package").and_then(Value::as_array).ok_or("`Cargo.lock` has no packages")?;
    let (mut pending, mut visited) = (vec!["imminent", "imminent-python"], BTreeSet::new());
    while let Some(reference) = pending.pop() {
        // A reference is a name, followed by a version if the name is ambiguous.
        let words = Vec::from_iter(reference.split(' '));
        let is_match = |package: &&Value| {
            ["name", "version"].iter().zip(&words).all(|(key, word)| get_text(package, key) == *word)
        };
        let Some(package) = packages.iter().find(is_match) else { continue };
        if visited.insert((get_text(package, "name").to_owned(), get_text(package, "version").to_owned())) {
            let dependencies = package.get("dependencies").and_then(Value::as_array);
            pending.extend(dependencies.into_iter().flatten().filter_map(Value::as_str));
        }
    }
    visited.retain(|(name, _)| !name.starts_with("imminent"));
    Ok(visited)
}

fn get_text<'a>(table: &'a Value, key: &str) -> &'a str {
    table.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// Returns the texts of a package's notices. Where it offers a choice that includes MIT, that is chosen.
fn read_notices(directory: &Path) -> Result<BTreeSet<String>> {
    let manifest = fs::read_to_string(directory.join("Cargo.toml"))?;
    let license = manifest.lines().find_map(|line| line.strip_prefix("license = ")).unwrap_or_default();
    let names = fs::read_dir(directory)?.flatten().filter(|entry| entry.path().is_file());
    let names = names.map(|entry| (entry.file_name().display().to_string().to_uppercase(), entry.path()));
    let mut files =
        Vec::from_iter(names.filter(|(name, _)| NOTICE_PREFIXES.iter().any(|it| name.starts_with(it))));
    if !license.contains(" AND ") && files.iter().any(|(name, _)| name.contains("MIT")) {
        files.retain(|(name, _)| !name.contains("APACHE"));
    }
    if files.is_empty() {
        return Ok([format!("The package has no notice. Its license is {license}.")].into());
    }
    let read_text = |(_, path): &(String, PathBuf)| {
        Ok(Vec::from_iter(String::from_utf8_lossy(&fs::read(path)?).trim().lines().map(str::trim)).join("\n"))
    };
    files.iter().map(read_text).collect()
}
