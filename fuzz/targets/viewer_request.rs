//! Sends each line as a request to a viewer that edits a file. The file must load after each one.
//!
//! Each edit flushes the file to its disk, so set `TMPDIR` to a file system in memory.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use imminent::blocks::catalog::Catalog;
use imminent::file::ModelFile;
use imminent_fuzz::{create_settings, ignore_model_panics};
use imminent_viewer::server::{Editor, Model, Session};
use libfuzzer_sys::Corpus;
use serde::de::IgnoredAny;

const MODEL: &str = r#"# A queue.
until = 20
inputs = ["extra"]
parameters = { load = 0.8 }

[components]
jobs = { type = "job_generator", interval = "1 / load" } # regular
line = { type = "stage", count = 2 }

[components.stats]
type = "transducer"

[couplings]
extra = "line[0].input"
"jobs.output" = ["line[0].input", "stats.arrived"]
"line[i].output" = { to = "line[i + 1].input", delay = 1 }
"line[1].output" = "stats.solved"

[models.stage]
inputs = ["input"]
outputs = ["output"]
components.cpu = { type = "server", service = 1 }
couplings = { input = "cpu.input", cpu.output = "output" }

[results]
wait = "mean(line[*].cpu.wait)"
"#;

static CATALOG: LazyLock<Catalog> = LazyLock::new(imminent::catalog);

fn send_requests(text: &str) {
    let directory = tempfile::tempdir().unwrap();
    let (path, mut loaded_text) = (directory.path().join("model.toml"), MODEL.to_owned());
    fs::write(&path, MODEL).unwrap();
    let (editor, factory) = Editor::open(&path, CATALOG.clone(), Ok).unwrap();
    let model =
        Model { name: "model".into(), factory, overrides: Default::default(), settings: create_settings() };
    let mut session = Session::new(model).unwrap();
    session.set_editor(editor);
    for request in text.lines() {
        let _ = session.handle_request(request);
        session.run_time_slice();
        let current_text = fs::read_to_string(&path).unwrap();
        if current_text != loaded_text {
            ModelFile::parse(&path, &current_text, &CATALOG).unwrap();
            loaded_text = current_text;
        }
    }
}

libfuzzer_sys::fuzz_target!(init: ignore_model_panics(), |text: &str| -> Corpus {
    // An edit could name a file outside the temporary directory. Invalid JSON would only exercise `serde_json`.
    if text.contains(['/', '\\']) || text.lines().any(|line| serde_json::from_str::<IgnoredAny>(line).is_err()) {
        return Corpus::Reject;
    }
    send_requests(text);
    Corpus::Keep
});
