//! The public interface for running, observing and inspecting a model.

mod checkpoint;
mod component;
mod engine;
mod observer;
mod parallel;
mod reachability;
mod recorder;
mod remote;
mod run;
mod selected_results;
mod step;
mod structure;
mod thread_controller;
mod wrapped;

pub use component::Component;
pub use observer::Observer;
pub use recorder::Recorder;
pub use remote::RemoteMessage;
pub use run::{PauseHandle, Simulation};
pub use step::{Received, Sent, Step, Transition};
pub use structure::{Children, UntypedStructure};
pub use wrapped::Wrapped;
