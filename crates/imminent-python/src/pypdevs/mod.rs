//! Runs models that were written for PythonPDEVS. `python/imminent/pypdevs` has their classes.
//!
//! As a component, such a model runs in the kernel. Under `Simulator` it runs in an [`Engine`], because stored results
//! depend on PythonPDEVS's float clock, on its tolerance for ties, and on the order in which it calls the models.

mod component;
mod copy;
mod engine;
mod event_list;
mod model;
mod select;
mod step;

pub use component::{AtomicAdapter, build_coupled, find_model_kind, read_simulator};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::cpython::find_list_item;
pub use engine::Engine;
pub use model::EventTimes;

pyo3::import_exception!(imminent.pypdevs.util, DEVSException);

/// Return the index of the first of `items` that is the object `item`, or `None`.
///
/// In a list it compares addresses, which is about as fast as the shift of the later items by a removal.
#[pyfunction]
pub fn find_identical(items: &Bound<'_, PyAny>, item: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
    match items.cast::<PyList>() {
        Ok(list) => Ok(find_list_item(list, item)),
        Err(_) => Ok(find_list_item(&items.py().get_type::<PyList>().call1((items,))?.cast_into()?, item)),
    }
}
