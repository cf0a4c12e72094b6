use std::fs;

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::model_file::ModelFile;
use imminent_core::Settings;

use crate::model_file::{build, generate_nested_models, get_build_error};

#[test]
fn all_diagnostics_are_reported_without_duplicates() {
    let text = "untill = 1
        parameters.load = '1 +'
        components.a = { type = 'server', service = 'load', servers = 1.5 }
        components.b = { type = 'stage', count = 100, mean = '1 - i' }
        couplings.a.output = 'b[100].input'
        models.stage = { inputs = ['input'], parameters.mean = 1, components.d = { type = 'delay', delay = 'mean' } }";
    let expected = [
        "model.toml:1: unknown key `untill`; did you mean `until`?",
        "model.toml:2: expected a number",
        "model.toml:3: invalid `servers`",
        "model.toml:6: in `b[2]`, invalid `delay`",
    ];
    let message = get_build_error(&text.replace("b[100]", "b[0]"));
    assert!(
        message.lines().count() == 4 && message.lines().zip(expected).all(|(a, b)| a.starts_with(b)),
        "{message}"
    );
    assert!(get_build_error(text).contains("model.toml:5: `b` has no element 100"));
}

#[test]
fn size_limits_are_checked_before_allocation() {
    let arrays = |count| {
        format!(
            "components.a = {{ type = 'row', count = 100_000, n = '{count}' }}
             models.row = {{ parameters.n = 1, components.b = {{ type = 'sum', count = 'n' }} }}"
        )
    };
    for text in [arrays("100000"), arrays("100000 + i"), generate_nested_models(200, &["a", "b"])] {
        assert!(get_build_error(&text).contains("past the limit of 20000000 components"));
    }
    let routers = "components.r = { type = 'router', ways = 10_000_000, count = 6 }";
    assert!(get_build_error(routers).contains("past the limit of 50000000 cells, states and ways"));
    assert!(
        get_build_error(&generate_nested_models(20_000, &["a"])).contains("past the limit of 1000 levels")
    );
    assert!(get_build_error(&format!("until = {}", "[".repeat(100_000))).starts_with("model.toml:1:"));
}

#[test]
fn includes_are_relative_and_cycles_are_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
    let load = || ModelFile::load(directory.path().join("top.toml"), &Catalog::standard());
    fs::create_dir(directory.path().join("parts")).unwrap();
    write("top.toml", "\u{feff}[components]\r\na.type = 'parts/a.toml'\r\n");
    write("parts/a.toml", "components.b.type = 'b.toml'");
    write("parts/b.toml", "");
    assert!(load().is_ok());
    write("parts/b.toml", "components.c.type = '../top.toml'");
    let message = load().err().unwrap().to_string();
    assert!(message.contains("b.toml:1:") && message.contains("top.toml` contains itself"), "{message}");
}

#[test]
fn duplicate_couplings_and_cycles_report_their_line() {
    let message = |text| {
        let scenario = build(text, &Catalog::standard()).unwrap();
        scenario.start(Settings::default()).expect_err("the model is invalid").to_string()
    };
    let overlap = "components.rows = { type = 'row', count = 2, n = '3 + i' }
        [models.row]
        parameters.n = 1
        components = { hub = { type = 'router', ways = 'n' }, d = { type = 'delay', delay = 1, count = 'n' } }
        couplings.'hub.output[i]' = 'd[i].input'
        couplings.'hub.output[i + 3]' = 'd[i + 3].input'
        couplings.'d[i].output' = 'hub.input'";
    assert_eq!(
        message(overlap),
        "model.toml:6: in `rows[1]`: `rows[1].hub.output[3]` is coupled to `rows[1].d[3].input` more than once"
    );
    let cycle = "models.pipe = { inputs = ['a'], outputs = ['b'], couplings.a = 'b' }
        components.p = { type = 'pipe', count = 50 }
        couplings.'p[i].b' = 'p[i].a'";
    assert_eq!(
        message(cycle),
        "model.toml:3: in the top model: a loop is made of couplings alone, through `p[0].a`, `p[0].b`"
    );
}

#[test]
fn line_endings_and_encodings_are_normalized() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.toml");
    let message = |bytes: Vec<u8>| {
        fs::write(&path, bytes).unwrap();
        ModelFile::load(&path, &Catalog::standard()).err().expect("the model is invalid").to_string()
    };
    for line_end in ["\n", "\r\n", "\r"] {
        let text = ["\u{feff}# Café", "until = 1", "'größe' = 2", ""].join(line_end);
        let utf_16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        for bytes in [text.clone().into_bytes(), utf_16(u16::to_le_bytes), utf_16(u16::to_be_bytes)] {
            assert!(message(bytes).contains("model.toml:3: unknown key `größe`"));
        }
        assert!(
            message([b"until = 1", line_end.as_bytes(), b"# Caf\xe9"].concat())
                .contains("line 2 is not UTF-8")
        );
    }
}
