//! The integration tests of this crate.

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

mod integrator;
mod ode;
