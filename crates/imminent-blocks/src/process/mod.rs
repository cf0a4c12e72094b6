//! Sequential behavior as `async` functions.
//!
//! A [`ProcessModel`] is an ordinary atomic model that hosts any number of processes. They share its clock, its ports
//! and the objects that they create, such as a [`Resource`].
//!
//! ```
//! use imminent_blocks::process::{Context, ProcessModel, Resource};
//! use imminent_core::prelude::*;
//!
//! async fn customer(context: Context, desk: Resource) {
//!     let _permit = desk.acquire().await;
//!     context.hold(Time::new(2.5)).await;
//! }
//!
//! let bank = ProcessModel::new(async |context| {
//!     let desk = Resource::new(context, "desk", 1);
//!     for _ in 0..3 {
//!         context.spawn("customer", customer(context, desk));
//!     }
//! });
//!
//! let mut model = Coupled::new();
//! model.add("bank", bank);
//! let mut simulation = Simulation::new(model)?;
//! simulation.run_until(Time::whole(10))?;
//! assert_eq!(simulation.results()?.number("bank.desk.wait"), Some(2.5));
//! # Ok::<(), imminent_core::Error>(())
//! ```
//!
//! A wait begins when it is first polled, and dropping it cancels it. A process can await only the futures of this
//! module, and combinations of them. The run fails if a handle is used outside the processes of its own model.

// Each group of modules uses only the groups above it.
#[doc(hidden)]
pub mod generic;

mod engine;

mod context;
mod executor;
mod interrupt;
mod spawn;
mod timer;

mod objects;
mod ports;
mod select;

mod model;
mod report;

pub use context::Context;
pub use interrupt::{Interrupt, ProcessId};
pub use model::ProcessModel;
pub use objects::{
    Acquire, Container, Counter, Get, Permit, Put, Resource, Sampler, Shared, Signal, Store, Tally, Transfer,
};
pub use select::{Either, first_of, first_of_all};
pub use spawn::Process;
pub use timer::{Hold, TimedOut};
