//! Visualizes models and their runs. The modules are [`svg`], [`diagram`], [`chart`], [`report`] and `server`, which
//! needs the feature of that name. Each uses only those before it.

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

pub mod chart;
pub mod diagram;
pub mod report;
#[cfg(feature = "server")]
pub mod server;
pub mod svg;
