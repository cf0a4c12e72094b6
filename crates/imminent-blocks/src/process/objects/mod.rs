//! The objects that the processes of one model share. Each is a `Copy` handle, and lives as long as the model.

mod container;
mod meters;
mod resource;
mod sampler;
mod shared;
mod signal;
mod store;

pub use container::{Container, Transfer};
pub use meters::{Counter, Tally};
pub use resource::{Acquire, Permit, Resource};
pub use sampler::Sampler;
pub use shared::Shared;
pub use signal::Signal;
pub use store::{Get, Put, Store};
