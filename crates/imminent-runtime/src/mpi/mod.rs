//! The ranks of an MPI job as a [`Cluster`](imminent_core::parts::Cluster).
//!
//! ```no_run
//! use imminent_core::prelude::*;
//!
//! let world = imminent_runtime::mpi::World::join()?;
//! let build = || Ok(Coupled::new());
//! if let Some(mut simulation) = Simulation::on_cluster(world.cluster(), build, "", Settings::default(), None)? {
//!     simulation.run()?;
//!     println!("{:?}", simulation.results()?);
//! }
//! # Ok::<(), imminent_core::Error>(())
//! ```

#[cfg_attr(not(feature = "mpi"), path = "stub.rs")]
mod world;

pub use world::{MpiCommunicator, World};
