//! Runs the model files in `tests/cases`, whose comments state what must happen.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `# command: sweep --replications 200` | The command and its flags; `run` by default |
//! | `# expect: result NAME VALUE [TOLERANCE]` | A result, or its mean in a sweep. `null` is no data. `%` makes the tolerance relative |
//! | `# expect: times …`, `# expect: values …` | That column of `--outputs` |
//! | `# expect: error WORD…` | Exit code 1 or 2, and a message that contains each word |
//! | `# expect: warning WORD…` | Exit code 0, and a warning that contains each word |
//! | `# expect: no-warning` | Exit code 0, and no warning |
//! | `# expect: success` | Exit code 0 |

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::*;

fn read_directives<'a>(text: &'a str, name: &str) -> Vec<Vec<&'a str>> {
    let prefix = format!("# {name}: ");
    text.lines().filter_map(|line| Some(line.strip_prefix(&prefix)?.split_whitespace().collect())).collect()
}

fn matches_result(summary: &str, name: &str, expected: &str, tolerance: &str) -> bool {
    let summary: Value = serde_json::from_str(summary).unwrap();
    let actual = match summary.get("points") {
        Some(points) => points[0]["results"].get(name).map(|estimate| &estimate["mean"]),
        None => summary["results"].get(name),
    };
    let Ok(expected) = expected.parse::<f64>() else { return actual == Some(&Value::Null) };
    let tolerance = match tolerance.strip_suffix('%') {
        Some(percent) => expected.abs() * percent.parse::<f64>().unwrap() / 100.0,
        None => tolerance.parse().unwrap(),
    };
    actual.and_then(Value::as_f64).is_some_and(|actual| (actual - expected).abs() <= tolerance)
}

/// Returns a description of each expectation that the case does not meet.
fn check_case(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let mut arguments = read_directives(&text, "command").pop().unwrap_or(vec!["run"]);
    arguments.extend((arguments[0] != "check").then_some("--json"));
    let (directory, mut command) = (create_directory(&[]), create_imminent());
    command.current_dir(path.parent().unwrap()).arg(arguments[0]).arg(path).args(&arguments[1..]);
    if text.contains("# expect: times") || text.contains("# expect: values") {
        command.arg("--outputs").arg(directory.path().join("outputs.csv"));
    }
    let (code, stdout, stderr) = capture_output(&mut command);
    // Neither the file's name nor an excerpt of its text counts as naming the cause.
    let stem = path.file_stem().unwrap().to_str().unwrap();
    let output = format!("{stderr}{stdout}").replace(&format!("{stem}."), "CASE.");
    let message: String = output.lines().filter(|line| !line.contains(" | ")).collect();
    let warnings = Vec::from_iter(stderr.lines().filter(|line| line.starts_with("warning")));
    let is_met = |expectation: &Vec<&str>| match expectation[..] {
        ["error", ref words @ ..] => matches!(code, 1 | 2) && words.iter().all(|word| message.contains(word)),
        _ if code != 0 => false,
        ["warning", ref words @ ..] => {
            warnings.iter().any(|line| words.iter().all(|word| line.contains(word)))
        }
        [column @ ("times" | "values"), ref expected @ ..] => {
            let rows = parse_rows(&read_file(&directory, "outputs.csv")).into_iter();
            let actual =
                rows.map(|(time, _, value)| if column == "times" { time } else { value.to_string() });
            actual.eq(expected.iter().copied())
        }
        ["success"] => true,
        ["no-warning"] => warnings.is_empty(),
        ["result", name, expected] => matches_result(&stdout, name, expected, "1e-9"),
        ["result", name, expected, tolerance] => matches_result(&stdout, name, expected, tolerance),
        _ => panic!("{}: unknown expectation {expectation:?}", path.display()),
    };
    let expectations = read_directives(&text, "expect");
    assert!(!expectations.is_empty(), "{} has no expectation", path.display());
    let unmet = expectations.into_iter().filter(|expectation| !is_met(expectation));
    unmet
        .map(|expectation| {
            format!("{}: expected {}, got exit code {code}: {output}", path.display(), expectation.join(" "))
        })
        .collect()
}

#[test]
fn each_case_meets_its_expectations() {
    let cases = find_models(resolve_crate_path("tests/cases"));
    let failures = Vec::from_iter(cases.iter().flat_map(|path| check_case(path)));
    assert!(cases.len() >= 30 && failures.is_empty(), "{}", failures.join("\n"));
}
