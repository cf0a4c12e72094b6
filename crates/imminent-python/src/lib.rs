//! The extension module `imminent._native`. The package in `python/imminent` is its public interface.
//!
//! Each group of modules depends only on the groups before it.

// A test binary could not be linked, since the symbols of Python come from the interpreter.
#![cfg(all(feature = "extension", not(test)))]

mod cpython;
mod shutdown;

mod error;
mod names;
mod table;
mod time;
mod tracked;

mod message;
mod pickled_state;
mod ports;
mod random;

mod atomic;
mod cells;
mod model;
mod process;

mod pypdevs;
mod simulation;

mod tools;

/// The compiled part of Imminent.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::atomic::{Clock, Inputs, OutputPort, OutputPortArray, Outputs, Reporter, Setup};
    #[pymodule_export]
    use crate::cells::{Cell, Neighbor};
    #[pymodule_export]
    use crate::message::{Job, describe_state};
    #[pymodule_export]
    use crate::model::{Block, Coupled, Endpoint, Handle, ModelFile, Scenario, describe_blocks};
    #[pymodule_export]
    use crate::model::{Structure, get_contents, set_contents, unpickle_handle};
    #[pymodule_export]
    use crate::ports::PortArray;
    #[pymodule_export]
    use crate::process::create_process_module;
    #[pymodule_export]
    use crate::pypdevs::{Engine, EventTimes, find_identical};
    #[pymodule_export]
    use crate::random::RandomStream;
    #[pymodule_export]
    use crate::shutdown::stop_threads;
    #[pymodule_export]
    use crate::simulation::{Bench, ComponentSnapshot, LiveInput, RealTime, Simulation};
    #[pymodule_export]
    use crate::table::Columns;
    #[pymodule_export]
    use crate::tools::{
        Recipe, SweepData, ViewerServer, draw_diagram, run_check, run_command_line, run_sweep,
    };

    #[pymodule_init]
    fn initialize(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::atomic::install_shortcuts(module.py())
    }

    #[pymodule_export]
    const DEFAULT_BOX_COUNT: usize = imminent_viewer::diagram::Diagram::DEFAULT_MAX_NODES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
