//! Atomic models and their ports: what the author of a model writes and uses.

mod atomic;
mod clock;
mod deferral;
mod discard;
mod dynamic;
mod phase;
mod ports;
mod setup;
mod silent_steps;
mod structure;
mod test_inputs;

pub use atomic::Atomic;
pub use clock::Clock;
pub use deferral::Deferral;
pub use discard::{Discarded, detect_discarded, report_discarded};
pub use dynamic::{DynamicAtomic, DynamicModel};
pub use phase::Phase;
pub use ports::*;
pub(crate) use setup::Environment;
pub use setup::{Setup, Traversal};
pub use silent_steps::SilentSteps;
pub use structure::Structure;
pub use test_inputs::{TestInput, TestInputs};
