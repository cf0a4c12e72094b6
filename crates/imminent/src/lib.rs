//! Parallel DEVS simulation: exact, repeatable bit for bit, and fast.
//!
//! # A model of your own
//!
//! An atomic model is a state with typed ports. A coupled model connects components, and a coupling of the
//! wrong type or direction does not compile. The library's [`blocks`] are ordinary atomic models.
//!
//! ```
//! use imminent::prelude::*;
//! use std::collections::VecDeque;
//!
//! #[derive(Debug, Ports)]
//! #[input(job: Job)]
//! #[output(done: Job)]
//! struct Processor {
//!     service: Time,
//!     queue: VecDeque<Job>,
//!     left: Time,
//! }
//!
//! impl Atomic for Processor {
//!     fn time_advance(&self) -> Time {
//!         if self.queue.is_empty() { Time::INFINITY } else { self.left }
//!     }
//!
//!     fn output(&self, y: &mut Outputs<Self>) {
//!         y.done.send(self.queue[0].clone());
//!     }
//!
//!     fn internal(&mut self) {
//!         self.queue.pop_front();
//!         self.left = self.service;
//!     }
//!
//!     fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
//!         if !self.queue.is_empty() {
//!             self.left -= elapsed;
//!         }
//!         self.queue.extend(x.job.iter().cloned());
//!     }
//! }
//!
//! let service = Time::new(2.5);
//! let mut shop = Coupled::new();
//! let arrivals = shop.add("arrivals", JobGenerator::every(Time::new(3.0)));
//! let cpu = shop.add("cpu", Processor { service, queue: VecDeque::new(), left: service });
//! let stats = shop.add("stats", Transducer::new());
//! shop.connect(arrivals.output, cpu.job);
//! shop.connect(cpu.done, stats.solved);
//!
//! let mut simulation = Simulation::new(shop)?;
//! simulation.run_until(Time::whole(1000))?;
//! assert_eq!(simulation.results()?.number("stats.turnaround"), Some(2.5));
//! assert_eq!(simulation.state(cpu).queue.len(), 1);
//! # Ok::<(), imminent::Error>(())
//! ```
//!
//! # The commands, for your model
//!
//! One call gives a program all that `imminent` does for a file: `cargo run -- run --set servers=3 --json`.
//!
//! ```no_run
//! use imminent::prelude::*;
//!
//! fn build(parameters: &Parameters) -> Scenario {
//!     let mut shop = Coupled::new();
//!     let arrivals = shop.add("arrivals", JobGenerator::every(parameters.draw("interval", 3.0)));
//!     let desk = shop.add("desk", Server::new(5.0).servers(parameters.count("servers", 2)));
//!     shop.connect(arrivals.output, desk.input);
//!     Scenario::new(shop).until(Time::whole(1000))
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     imminent::main(build)
//! }
//! ```
//!
//! # Your blocks, in model files
//!
//! ```no_run
//! use imminent::blocks::catalog::BlockType;
//! use imminent::prelude::*;
//! # #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
//! # struct Packet;
//! # #[derive(Clone, Debug, Ports)]
//! # struct Beacon { gap: Time }
//! # impl Atomic for Beacon { fn time_advance(&self) -> Time { self.gap } }
//!
//! fn main() -> std::process::ExitCode {
//!     let beacon = BlockType::new("beacon", |arguments| Ok(Beacon { gap: arguments.get("gap").time()? }))
//!         .about("Sends a packet at a fixed interval.")
//!         .default("gap", "10", "The time between packets");
//!     imminent::main_with_blocks(imminent::catalog().with_message::<Packet>("packet").with_block(beacon))
//! }
//! ```
//!
//! With default features off, the crate is the kernel, the formulas, the blocks, [`input`] and [`testing`].

pub mod checkpoint;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod commands;

pub use imminent_blocks::process;
#[cfg(feature = "cells")]
pub use imminent_cells as cells;
pub use imminent_config::factory as recipe;
pub use imminent_config::input;
#[cfg(feature = "ode")]
pub use imminent_continuous::ode;
#[doc(hidden)]
pub use imminent_core::derive;
pub use imminent_core::{
    Accepts, Anything, ArrayHandle, Atomic, Bag, BagOrder, Bags, BlockedRequest, BlockedResource, Candidate,
    Checkpoint, Clock, Coupled, Deferral, Error, EventId, EventList, GrantId, Handle, Inputs, Limits,
    Message, Messages, Model, ModelError, ModelFunction, Outputs, PauseHandle, Payload, Phase, Ports, Prng,
    Random, Recorder, Results, RngExt, Sender, Senders, Settings, Setup, Simulation, Source, Sources,
    StopReason, Structure, StructureError, Summable, Target, Targets, Template, TestInputs, Time, TimeError,
    Traversal, Value, Warning, Wrapped, dynamic, fail, fail_with, observe, parts, statistics,
};
#[cfg(feature = "fmu")]
pub use imminent_fmi as fmu;
pub use imminent_formula as formula;
#[cfg(any(feature = "cli", feature = "mpi"))]
pub use imminent_runtime::mpi;
#[cfg(feature = "mqtt")]
pub use imminent_runtime::mqtt;
#[cfg(feature = "real-time")]
pub use imminent_runtime::realtime;
#[cfg(feature = "plot")]
pub use imminent_viewer::chart as plot;
#[cfg(feature = "cli")]
pub use {
    crate::cli::catalog,
    commands::{main, main_with_blocks, main_with_recipe},
    imminent_analysis::experiment,
    imminent_analysis::trace,
    imminent_config::model_file as file,
};

/// What the Python package needs of the command line. It is not part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod embedding {
    pub use crate::cli::formats::*;
    pub use crate::cli::host::Host;
    pub use crate::commands::{main_with_host, serve_fmu};
}

/// Testing one model step by step, and checking a model for common errors.
pub mod testing {
    pub use imminent_analysis::check::*;
    pub use imminent_analysis::testing::*;
}

/// The library blocks, and what a block of your own needs to be usable in model files.
pub mod blocks {
    pub use imminent_blocks::*;
    pub use imminent_config::{arguments, catalog};
    pub use imminent_core::statistics;
}

/// The items that almost every model needs. The other blocks are in [`blocks`].
pub mod prelude {
    pub use imminent_blocks::{
        Attribute, Delay, Draw, EventId, EventList, Job, JobGenerator, Period, PulseGenerator, Schedule,
        Server, StandardCatalog, Transducer,
    };
    pub use imminent_config::factory::{Parameters, Scenario};
    pub use imminent_core::prelude::*;
}
