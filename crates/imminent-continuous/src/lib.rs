//! Continuous and hybrid systems as atomic models.

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

pub mod integrator;
pub mod ode;
