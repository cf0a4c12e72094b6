//! Tests of the loader.

mod couplings;
mod custom_blocks;
mod diagnostics;
mod lists;
mod overrides;
mod texts;

use imminent::observe::Step;
use imminent::prelude::*;
use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::diagnostics::BuildError;
use imminent_config::factory::{Overrides, Recipe, Scenario};
use imminent_config::model_file::ModelFile;

fn build(text: &str, catalog: &Catalog) -> Result<Scenario, BuildError> {
    ModelFile::parse("model.toml", text, catalog)?.build(&Overrides::new())
}

/// Runs the model, and returns its outputs as `time port message`.
fn collect_outputs_with(text: &str, catalog: &Catalog) -> Vec<String> {
    let mut simulation = build(text, catalog).unwrap().start(Settings::default()).unwrap();
    let mut rows = Vec::new();
    let mut record = |step: &Step| {
        let label = |port| step.interface().outputs.label(port);
        rows.extend(
            step.outputs().map(|out| format!("{} {} {:?}", step.time(), label(out.port), out.message)),
        );
    };
    simulation.run_with(&mut record).unwrap();
    rows
}

fn collect_outputs(text: &str) -> Vec<String> {
    collect_outputs_with(text, &Catalog::standard())
}

fn get_build_error(text: &str) -> String {
    build(text, &Catalog::standard()).err().expect("the model is invalid").to_string()
}

/// Returns models `m0` to `m{depth}`, each of which has components called `names` of the next model's type.
fn generate_nested_models(depth: usize, names: &[&str]) -> String {
    let component = |level, name| format!("models.m{level}.components.{name}.type = 'm{}'\n", level + 1);
    let levels: String =
        (0..depth).flat_map(|level| names.iter().map(move |name| component(level, name))).collect();
    format!("components.top.type = 'm0'\n{levels}models.m{depth}.components.leaf.type = 'sum'")
}
