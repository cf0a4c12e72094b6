//! Resources, containers and stores.
//!
//! Their queues, users and items are Python lists, since programs read and change them.

mod base;
mod kinds;
mod policy;
mod request;
mod statistics;

use pyo3::prelude::*;

pub use base::{Side, retry_requests};
pub use request::ResourceEvent;

pub fn add_classes(module: &Bound<'_, PyModule>) -> PyResult<()> {
    request::add_class(module)?;
    base::add_class(module)?;
    kinds::add_classes(module)
}
