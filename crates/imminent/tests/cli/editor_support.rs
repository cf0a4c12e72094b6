//! `imminent completions` and `imminent schema`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use imminent::blocks::catalog::BlockType;
use imminent::prelude::*;
use serde_json::json;

use crate::support::*;

/// Returns the bash completions for the last word of `line`. Its first word is the name of the program.
#[cfg(unix)]
fn get_completions(line: &str) -> Vec<String> {
    let (directory, name) = (create_directory(&[]), line.split(' ').next().unwrap());
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_imminent"), directory.path().join(name)).unwrap();
    let script = r#"eval "$("./$1" completions bash)"; [[ $(complete -p "$1") =~ -F\ ([^ ]+) ]]
        COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "${BASH_REMATCH[1]}" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    let (_, stdout, stderr) = capture_output(
        Command::new("bash").current_dir(&directory).args(["-c", script, "bash"]).args(line.split(' ')),
    );
    assert_eq!(stderr, "");
    stdout.split_whitespace().map(String::from).collect()
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_flags_and_blocks_under_any_name() {
    for name in ["imminent", "car-wash", "car_wash"] {
        assert_eq!(get_completions(&format!("{name} sw")), ["sweep"]);
        assert_eq!(get_completions(&format!("{name} run --unt")), ["--until", "--until-result"]);
        assert_eq!(get_completions(&format!("{name} blocks stopw")), ["stopwatch"]);
    }
}

#[test]
fn each_shell_gets_a_script() {
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        let (code, script, _) = run_cli(".", &format!("completions {shell}"));
        assert!(code == 0 && script.contains("trace-format"), "{shell}");
    }
    assert_eq!(run_cli(".", "completions dos").0, 2);
}

/// Validates `files` with Python's `jsonschema`, which `scripts/test` installs. Returns one line per invalid file.
fn validate_files(schema: &str, files: &[PathBuf]) -> String {
    let directory = create_directory(&[("schema.json", schema)]);
    let mut python = Command::new("/usr/bin/python3");
    python.arg(resolve_crate_path("tests/cli/validate.py")).arg(directory.path().join("schema.json"));
    let (code, stdout, stderr) = capture_output(python.args(files));
    assert_eq!(code, 0, "{stderr}");
    stdout
}

#[test]
fn the_schema_of_a_new_project_accepts_every_valid_model() {
    let shadowing = "components.a = { type = 'server', speed = 2 }\nmodels.server.parameters.speed = 1";
    let directory = create_directory(&[("shadowing.toml", shadowing), ("empty.toml", "")]);
    assert_eq!(run_cli(&directory, "run shadowing.toml").0, 0);
    assert_eq!(run_cli(&directory, "new shop").0, 0);
    let read = |name: &str| read_file(&directory, &format!("shop/{name}"));
    let schema = read(read("model.toml").lines().next().unwrap().strip_prefix("#:schema ").unwrap());
    assert_eq!(schema, run_cli(&directory, "schema").1);
    assert_eq!(schema.matches("allOf").count(), 1, "Taplo crashes on `allOf` outside `then`");

    let mut models = [find_models(EXAMPLES), find_models(&directory)].concat();
    models.extend(find_models(resolve_crate_path("tests/conformance/runs")));
    assert!(models.len() > 50);
    assert_eq!(validate_files(&schema, &models), "");
}

#[test]
fn the_schema_and_the_loader_reject_common_errors() {
    let cases = [
        ("untill = 5", "untill"),
        ("until = [5]", "[5]"),
        ("outputs = 'done'", "array"),
        ("inputs = ['a', 'a']", "unique"),
        ("[parameters]\nuntil = 5", "until"),
        ("[components]\nuntil = 5", "object"),
        ("components.a = { service = 1 }", "'type' is a required"),
        ("components.a = { type = 'sever' }", "sever"),
        ("components.a = { type = 'server' }", "'service' is a required"),
        ("components.a = { type = 'sum', intial = 1 }", "intial"),
        ("components.a = { type = 'server', service = 1, discipline = 'filo' }", "filo"),
        ("models.m.components.a = { type = 'sum', intial = 1 }", "intial"),
        ("models.m.until = 5", "until"),
        ("inputs = ['a']\ncouplings.a = 5", "5"),
        ("inputs = ['a']\noutputs = ['b']\ncouplings.a = { to = 'b', dealy = 1 }", "dealy"),
    ];
    let directory = create_directory(&[]);
    let files: Vec<_> =
        (0..cases.len()).map(|index| directory.path().join(format!("{index}.toml"))).collect();
    for (index, (text, _)) in cases.iter().enumerate() {
        fs::write(&files[index], text).unwrap();
        assert_eq!(run_cli(&directory, &format!("run {index}.toml")).0, 2, "{text}");
    }
    let violations = validate_files(&run_cli(&directory, "schema").1, &files);
    for (file, (text, expected)) in files.iter().zip(cases) {
        let violation = violations.lines().find_map(|line| line.strip_prefix(file.to_str().unwrap()));
        assert!(violation.is_some_and(|message| message.contains(expected)), "{text}: {violation:?}");
    }
}

#[test]
fn custom_blocks_are_in_the_schema() {
    let beacon = BlockType::new("beacon", |arguments| Ok(JobGenerator::every(arguments.get("gap").time()?)))
        .default("gap", "10", "The time between packets");
    let schema = imminent::file::build_schema(&imminent::catalog().with_block(beacon));
    let gap = json!({ "description": "The time between packets", "default": 10 });
    assert_eq!(schema["definitions"]["block.beacon"]["properties"]["gap"], gap);
}
