//! The library blocks of Imminent. Each is an ordinary atomic model, usable from Rust and from a model file.
//!
//! ```
//! use imminent_blocks::{Draw, JobGenerator, Server, Transducer};
//! use imminent_core::prelude::*;
//!
//! let mut model = Coupled::new();
//! let arrivals = model.add("arrivals", JobGenerator::every(Time::new(3.0)));
//! let cpu = model.add("cpu", Server::new(Draw::formula("uniform(1, 2)")?));
//! let stats = model.add("stats", Transducer::new());
//! model.connect(arrivals.output, cpu.input);
//! model.connect(cpu.output, stats.solved);
//!
//! let mut simulation = Simulation::new(model)?;
//! simulation.run_until(Time::whole(32))?;
//! assert_eq!(simulation.results()?.number("stats.solved"), Some(10.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

// Each group of modules uses only the groups above it.
mod abbreviate;
mod bag;
mod persist;
mod time_advance;

mod pending_output;

mod meters;
mod queueing;

pub mod process;
mod signals;

mod frames;
mod standard;

pub use frames::{JobFrame, LevelFrame};
pub use imminent::{EventId, EventList};
pub use imminent_config::values::{
    Attribute, Draw, EvaluationContext, Job, JobId, LetBindings, Period, Scalar, VisitTracker,
};
pub use meters::{Display, Histogram, Tally, TimeAverage};
pub use queueing::{
    Assign, Batch, Discipline, FailureClock, Failures, Gate, JobGenerator, Join, Measure, Preempt,
    QueuePolicy, Resource, Router, Server, Transducer, Unbatch,
};
pub use signals::{
    Delay, Differencer, Direction, FireOnceNeuron, Function, PulseGenerator, RateEstimator, RateGenerator,
    Schedule, Stop, Stopwatch, Sum, Threshold, Timer,
};
pub use standard::StandardCatalog;
