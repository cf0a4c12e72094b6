//! Traces and output files, through the public API.

mod column_types;
mod errors;
mod formats;
mod models;
mod selection;
