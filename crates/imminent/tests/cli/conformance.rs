//! The expected rows come from a separate simulator that uses exact fractions and no flattening.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn list_models(directory: &str) -> Vec<PathBuf> {
    let models = find_models(resolve_crate_path("tests/conformance").join(directory));
    assert!(models.len() > 10);
    models
}

#[test]
fn each_model_emits_its_rows() {
    for model in list_models("runs") {
        let csv = fs::read_to_string(model.with_extension("csv")).unwrap();
        let [actual, expected] = [run_model(&model, &["--outputs", "-"]), csv].map(|text| {
            let mut rows = parse_rows(&text);
            rows.sort_by(|a, b| a.partial_cmp(b).unwrap());
            rows
        });
        assert_eq!(actual.len(), expected.len(), "{}", model.display());
        for (a, b) in actual.iter().zip(&expected) {
            let is_equal = a.0 == b.0 && a.1 == b.1 && (a.2 - b.2).abs() <= 1e-6;
            assert!(is_equal, "{}: {a:?}, not {b:?}", model.display());
        }
    }
}

/// The first line is `# exit N; the message names: A, B`.
#[test]
fn each_invalid_model_is_rejected() {
    for model in list_models("rejected") {
        let text = fs::read_to_string(&model).unwrap();
        let header = text.lines().next().unwrap();
        let (expected, names) = header["# exit ".len()..].split_once("; the message names: ").unwrap();
        let (code, stdout, stderr) = try_run_model(&model, &[]);
        assert_eq!((code.to_string().as_str(), stdout.as_str()), (expected, ""), "{stderr}");
        // The error must not quote line 1, which contains all the expected names.
        assert!(!stderr.contains(header) && names.split(", ").all(|name| stderr.contains(name)), "{stderr}");
    }
}
