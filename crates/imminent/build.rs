//! Embeds the source of Imminent, which `imminent new --rust` copies into the crate that it creates, and the license
//! notices.

#[cfg(feature = "cli")]
#[path = "build/notices.rs"]
mod notices;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cli")]
    source::embed();
    #[cfg(feature = "cli")]
    notices::write_notices(std::env::var("OUT_DIR").expect("Cargo sets it").as_ref());
}

#[cfg(feature = "cli")]
mod source {
    use std::collections::{BTreeMap, BTreeSet};
    use std::error::Error;
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    use toml::{Table, Value};

    type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
    /// Maps each path in the new crate to a Rust expression for its bytes.
    type Files = BTreeMap<String, String>;

    const VENDOR_PATH: &str = "vendor/imminent";

    /// Writes `source.rs` to `OUT_DIR`. If the source is not found, only `imminent new --rust` is unavailable.
    pub fn embed() {
        let files = collect_files().unwrap_or_else(|error| {
            println!("cargo::warning=`imminent new --rust` will not work in this build: {error}");
            Files::new()
        });
        let rows: String = files.iter().map(|(path, bytes)| format!("({path:?}, {bytes}),\n")).collect();
        fs::write(read_variable("OUT_DIR").join("source.rs"), format!("&[{rows}]")).expect("OUT_DIR exists");
    }

    fn collect_files() -> Result<Files> {
        // Relative paths remain valid when a checkout is moved or copied with its `target` directory.
        let (this_crate, mut files) = (PathBuf::from("."), Files::new());
        // A published package has a self-contained manifest. In a checkout, manifests inherit from the workspace.
        let is_package = read_manifest(&this_crate)?["package"]["version"].is_str();
        let root = if is_package { this_crate.clone() } else { this_crate.join("../..") };
        let sibling = if is_package {
            read_variable("DEP_IMMINENT_VIEWER_DIRECTORY")
        } else {
            "../imminent-viewer".into()
        };
        let workspace = read_manifest(&root)?;
        if !is_package {
            add_path(&root.join("Cargo.toml"), format!("{VENDOR_PATH}/Cargo.toml"), &mut files)?;
        }
        add_path(&this_crate.join("examples/stairwell.rs"), "src/main.rs".into(), &mut files)?;
        // The new crate starts from the versions that Imminent was tested with.
        if root.join("Cargo.lock").exists() {
            add_path(&root.join("Cargo.lock"), "Cargo.lock".into(), &mut files)?;
        }

        let (mut pending, mut visited) = (vec![env!("CARGO_PKG_NAME").to_owned()], BTreeSet::new());
        while let Some(name) = pending.pop() {
            if !visited.insert(name.clone()) {
                continue;
            }
            let is_this_crate = name == env!("CARGO_PKG_NAME");
            let directory = if is_this_crate { this_crate.clone() } else { find_crate(&name, &sibling)? };
            let (destination, mut manifest) =
                (format!("{VENDOR_PATH}/crates/{name}"), read_manifest(&directory)?);
            for path in list_includes(&manifest, &workspace).ok_or(format!("`{name}` has no `include`"))? {
                if directory.join(path).exists() {
                    add_path(&directory.join(path), format!("{destination}/{path}"), &mut files)?;
                }
            }
            // The copy has no tests. In a package, these would name Imminent's crates with a second source.
            manifest.remove("dev-dependencies");
            pending.extend(restore_dependency_paths(&mut manifest));
            let bytes = format!("{:?}.as_bytes()", manifest.to_string());
            files.insert(format!("{destination}/Cargo.toml"), bytes);
        }
        Ok(files)
    }

    /// Finds a crate next to `sibling`: under its name in a checkout, and with a version suffix in a registry cache.
    fn find_crate(name: &str, sibling: &Path) -> Result<PathBuf> {
        let names = [format!("{name}-{}", env!("CARGO_PKG_VERSION")), name.into()];
        let found = names.iter().map(|name| sibling.with_file_name(name)).find(|path| path.is_dir());
        Ok(found.ok_or(format!("`{name}` is not next to `{}`", sibling.display()))?)
    }

    /// Returns the paths in the `include` list of a package.
    fn list_includes<'a>(manifest: &'a Table, workspace: &'a Table) -> Option<impl Iterator<Item = &'a str>> {
        let inherited = || workspace.get("workspace")?.get("package")?.get("include")?.as_array();
        let include = manifest.get("package")?.get("include")?.as_array().or_else(inherited)?;
        Some(include.iter().filter_map(Value::as_str).map(|path| path.trim_start_matches('/')))
    }

    /// Restores the `path` of each Imminent dependency, which packaging removes, and returns their names.
    fn restore_dependency_paths(manifest: &mut Table) -> Vec<String> {
        let dependencies = manifest.get_mut("dependencies").and_then(Value::as_table_mut);
        let mut names = Vec::new();
        for (name, dependency) in dependencies.into_iter().flatten() {
            if let Some(dependency) = dependency.as_table_mut().filter(|_| name.starts_with("imminent-")) {
                if !dependency.contains_key("workspace") {
                    dependency.insert("path".into(), format!("../{name}").into());
                }
                names.push(name.clone());
            }
        }
        names
    }

    fn read_manifest(directory: &Path) -> Result<Table> {
        let path = directory.join("Cargo.toml");
        println!("cargo::rerun-if-changed={}", path.display());
        Ok(fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?.parse()?)
    }

    /// Adds the file at `path`, or recursively the non-hidden files of that directory.
    fn add_path(path: &Path, destination: String, files: &mut Files) -> Result {
        println!("cargo::rerun-if-changed={}", path.display());
        if !path.is_dir() {
            let prefix = if path.is_relative() { r#"env!("CARGO_MANIFEST_DIR"), "/", "# } else { "" };
            files.insert(destination, format!("include_bytes!(concat!({prefix}{path:?}))"));
            return Ok(());
        }
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name().display().to_string();
            if !name.starts_with('.') {
                add_path(&path.join(&name), format!("{destination}/{name}"), files)?;
            }
        }
        Ok(())
    }

    fn read_variable(name: &str) -> PathBuf {
        env::var_os(name).expect("Cargo sets it").into()
    }
}
