//! Differential equations as an atomic model, integrated by classic or quantized state methods.
//!
//! [`Equations`] holds the formulas as text. Building it compiles each formula to a tape, and returns an [`Ode`].
//!
//! ```
//! use imminent_core::prelude::*;
//! use imminent_continuous::ode::{Equations, Event};
//!
//! let ball = Equations::new()
//!     .state("h", 5)
//!     .state("v", 10)
//!     .derivative("h", "v")
//!     .derivative("v", -10)
//!     .event(Event::new("bounce", "h < 0").set("v", "-0.8 * v"))
//!     .build()?;
//!
//! let mut model = Coupled::new();
//! let ball = model.add("ball", ball);
//! let mut simulation = Simulation::new(model)?;
//! simulation.run_until(Time::whole(5))?;
//! assert_eq!(simulation.results()?.number("ball.bounce"), Some(2.0));
//! assert!(simulation.state(ball).value("h", simulation.now()) > Some(0.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each module depends only on those listed before it.

mod block;
mod checkpoint;
mod emitter;
mod equations;
mod error;
mod method;
mod polynomial;
mod registration;
mod solver;
mod system;
mod tape;

pub use block::Ode;
pub use equations::{Equations, Event};
pub use method::Method;

/// The maximum number of states, inputs and events in one block, counting each element of an array.
pub const MAX_ELEMENTS: usize = 10_000_000;
/// The maximum number of terms in the formulas of one block, after expanding its arrays and `let` entries.
pub const MAX_TERMS: usize = 500_000_000;
