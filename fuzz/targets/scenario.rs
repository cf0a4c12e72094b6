//! Loads a Cadmium scenario, and renders its diagnostics or runs its first steps.

#![no_main]

use std::collections::BTreeMap;

use imminent_cells::{Cell, CellSpace, Rule};
use imminent_core::{Simulation, Time};
use imminent_fuzz::{create_settings, run_first_steps};

struct CopyNeighbor;

impl Rule for CopyNeighbor {
    type State = BTreeMap<String, f64>;

    fn next(&self, cell: &mut Cell<Self::State>) -> Self::State {
        cell.neighbors().last().map_or(cell.state, |neighbor| neighbor.state).clone()
    }
}

libfuzzer_sys::fuzz_target!(
    |json: &str| match CellSpace::<CopyNeighbor>::parse(json, |_| Ok(CopyNeighbor)) {
        Ok(space) => _ = run_first_steps(Simulation::with_settings(space, create_settings()), Time::INFINITY),
        Err(error) => assert!(
            !imminent_config::model_file::render_diagnostics(&error, false).is_empty(),
            "the error has a message"
        ),
    }
);
