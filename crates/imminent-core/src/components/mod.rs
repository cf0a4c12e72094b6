//! The atomic components of a running model. Those of one type are stored in one `Vec`, so that one virtual call serves
//! a sequence of them.

mod array;
mod call;
mod context;
mod deferred;
mod dense;
mod state;
mod sweep;
mod table;

pub(crate) use array::{ComponentArray, ModelType};
pub(crate) use context::{Appender, CurrentCall, IndexList, StepContext};
pub(crate) use deferred::DeferredComponents;
pub(crate) use dense::{DenseArray, ListedBag, Mark, Segment, UniformInput, get_port_bit};
pub(crate) use state::State;
pub use sweep::{ElementTransition, OutputSweep, SweepFunctions, TransitionSweep};
pub use table::{ComponentArrays, StateIndex};
pub(crate) use table::{ComponentRecord, ComponentTable};
