//! Describes models with data: the catalog of block types, their arguments, input tables and model files.

// The derive macro refers to its types through `imminent`.
extern crate imminent_core as imminent;

pub mod arguments;
pub mod catalog;
pub mod diagnostics;
pub mod factory;
pub mod input;
#[cfg(feature = "model-file")]
pub mod model_file;
pub mod values;
