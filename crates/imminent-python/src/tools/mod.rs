//! The tools that build a model several times: sweeps, `check`, the viewer and the command line.

mod check;
mod command_line;
mod executor;
mod recipe;
mod sweep;
mod viewer;
mod worker;

pub use check::run_check;
pub use command_line::run_command_line;
pub use recipe::Recipe;
pub use sweep::{SweepData, run_sweep};
pub use viewer::{ViewerServer, draw_diagram};
