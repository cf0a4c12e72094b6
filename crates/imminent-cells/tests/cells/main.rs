//! Tests of cell spaces.

extern crate imminent_core as imminent;

mod batches;
mod equivalence;
mod formulas;
mod rust;
mod scenarios;

use imminent::prelude::*;
use imminent_blocks::StandardCatalog;
use imminent_cells::SpaceView;
use imminent_config::arguments::BuildError;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;

/// Builds a model file in which `block` describes the component `space`, beside a file `scenario.json`.
fn build(block: &str, json: &str) -> Result<Simulation, BuildError> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.toml");
    std::fs::write(&path, format!("[components.space]\ntype = 'cell_space'\n{block}")).unwrap();
    std::fs::write(directory.path().join("scenario.json"), json).unwrap();
    let file = ModelFile::load(path, &Catalog::standard().with_block(imminent_cells::block_type()))?;
    Ok(file.build(&Overrides::new())?.start(Settings::default()).unwrap())
}

/// Returns every field of every cell of the first space.
fn collect_states(simulation: &Simulation) -> Vec<f64> {
    let (space, mut values) = (SpaceView::all(simulation).remove(0), Vec::new());
    space
        .component_indices()
        .for_each(|index| space.push_state(simulation.component(index).unwrap(), &mut values));
    values
}

/// Returns the states after each cell has applied its rule once.
fn compute_first_states(block: &str, json: &str) -> Vec<f64> {
    let mut simulation = build(block, json).unwrap();
    simulation.step().unwrap();
    collect_states(&simulation)
}

/// Asserts that `result` has exactly one diagnostic, which underlines `underlined` and contains `expected`.
#[track_caller]
fn assert_rejected<T>(result: Result<T, BuildError>, underlined: &str, expected: &str) {
    let error = result.err().expect("the model is rejected");
    let [diagnostic] = &error.diagnostics[..] else { panic!("there are several diagnostics: {error}") };
    let span = diagnostic.span.as_ref().expect("the diagnostic has a span");
    let (text, message) = (&span.source.text[span.range.clone()], diagnostic.to_string());
    assert!(text == underlined && message.contains(expected), "`{text}`: {message}");
}
