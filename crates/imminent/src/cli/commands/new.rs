//! `imminent new`: creates a project from a template.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::cli::console::print;
use crate::cli::{CliError, CliResult, EmbeddedSource, Program};

/// Package names that Cargo rejects for a binary, or that would shadow a dependency.
const RESERVED: [&str; 8] = ["build", "deps", "examples", "incremental", "serde", "std", "core", "test"];

#[derive(clap::Args)]
pub struct Options {
    /// The directory to create; it may exist if it is empty
    name: PathBuf,

    /// Create a Rust crate instead of a model file
    #[arg(long)]
    rust: bool,

    /// Create a Python script with tests instead of a model file
    #[arg(long, conflicts_with = "rust")]
    python: bool,
}

type TemplateFile = (String, Vec<u8>);

pub fn execute(program: &Program, Options { name: directory, rust, python }: &Options) -> CliResult {
    let convert_error =
        |error: io::Error| CliError::usage(format!("cannot create `{}`: {error}", directory.display()));
    if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) || directory.is_file() {
        let name = directory.display();
        return Err(CliError::usage(format!("`{name}` already exists; specify a new or empty directory")));
    }
    let (files, commands) = if *rust {
        let package = to_package_name(&std::path::absolute(directory).map_err(convert_error)?);
        (list_crate_files(&package, program.source)?, ["cargo test", "cargo run -- run"])
    } else if *python {
        (list_python_files(), ["python model.py run", "pytest"])
    } else {
        (list_model_files(program), ["imminent run model.toml", "imminent check model.toml"])
    };
    crate::cli::interrupt::install_handlers();
    for (path, content) in files {
        write_new_file(&directory.join(path), &content).map_err(convert_error)?;
    }
    print(|out| writeln!(out, "Created `{}`. In it, try:\n  {}", directory.display(), commands.join("\n  ")))
}

fn list_model_files(program: &Program) -> Vec<TemplateFile> {
    vec![
        ("imminent.schema.json".into(), super::schema::format_schema(program).into()),
        ("model.toml".into(), include_bytes!("../../../templates/file/model.toml").into()),
        ("README.md".into(), include_bytes!("../../../templates/file/README.md").into()),
    ]
}

fn list_python_files() -> Vec<TemplateFile> {
    vec![
        ("model.py".into(), include_bytes!("../../../templates/python/model.py").into()),
        ("test_model.py".into(), include_bytes!("../../../templates/python/test_model.py").into()),
        ("README.md".into(), include_bytes!("../../../templates/python/README.md").into()),
    ]
}

fn list_crate_files(package: &str, source: EmbeddedSource) -> CliResult<Vec<TemplateFile>> {
    if source.is_empty() {
        let message =
            "this program was built without Imminent's source; install all its crates from one origin";
        return Err(CliError::Runtime(message.into()));
    }
    let manifest = include_str!("../../../templates/rust/Cargo.toml.in").replace("{name}", package);
    let mut files: Vec<TemplateFile> = vec![
        ("Cargo.toml".into(), manifest.into()),
        ("README.md".into(), include_bytes!("../../../templates/rust/README.md").into()),
        (".gitignore".into(), b"/target\n".into()),
    ];
    files.extend(source.iter().map(|&(path, content)| (path.into(), content.into())));
    Ok(files)
}

/// Converts the name of `directory` to a valid Cargo package name.
fn to_package_name(directory: &Path) -> String {
    let name = directory.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-");
    let is_available = !name.starts_with("imminent") && !RESERVED.contains(&&*name);
    let is_valid = is_available && name.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_valid { name } else { format!("model-{name}").trim_end_matches('-').into() }
}

fn write_new_file(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(content)
}
