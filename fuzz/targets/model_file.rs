//! Loads a model file, and renders its diagnostics or runs its first steps.

#![no_main]

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::{ModelFile, render_diagnostics};
use imminent_fuzz::{create_settings, run_first_steps};

/// Whether `text` may reference a file outside the examples directory.
fn may_escape_directory(text: &str) -> bool {
    ["\"/", "'/", "\n/", "..", "\\"].iter().any(|pattern| text.contains(pattern))
}

thread_local! {
    static CATALOG: Catalog =
        Catalog::standard().with_block(imminent_continuous::ode::Ode::block_type()).with_block(imminent_cells::block_type());
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if may_escape_directory(text) {
        return;
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/fuzzed.toml");
    let file = CATALOG.with(|catalog| ModelFile::parse(path, text, catalog));
    match file.and_then(|file| file.build(&Overrides::new())) {
        Ok(scenario) => {
            let until = scenario.until;
            let _ = run_first_steps(scenario.start(create_settings()), until);
        }
        Err(error) => assert!(!render_diagnostics(&error, false).is_empty(), "the error has a message"),
    }
});
