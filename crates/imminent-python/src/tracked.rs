//! References from the kernel to Python objects, which the garbage collector can see.
//!
//! A simulation stores Python objects in type-erased states and queues. Each such reference is a [`Tracked`], which
//! registers itself with the simulation that is being built or run on this thread.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::error::lock;
use crate::shutdown::guard_thread;

thread_local! {
    static CURRENT_TRACKER: RefCell<Option<Tracker>> = const { RefCell::new(None) };
}

/// A reference that belongs to the current simulation. Never store one anywhere else.
pub struct Tracked(Arc<Py<PyAny>>);

impl Tracked {
    /// Registers `object` with the current [`Tracker`], if there is one.
    pub fn new(object: &Bound<'_, PyAny>) -> Tracked {
        let reference = Arc::new(object.clone().unbind());
        CURRENT_TRACKER.with_borrow(|tracker| tracker.iter().for_each(|tracker| tracker.insert(&reference)));
        Tracked(reference)
    }
}

impl Deref for Tracked {
    type Target = Py<PyAny>;

    #[inline]
    fn deref(&self) -> &Py<PyAny> {
        &self.0
    }
}

/// The Python references of one simulation.
#[derive(Clone, Default)]
pub struct Tracker(Arc<Mutex<Vec<Weak<Py<PyAny>>>>>);

impl Tracker {
    /// Calls `work`, and registers each [`Tracked`] that it creates.
    pub fn collect<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Tracker>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT_TRACKER.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT_TRACKER.replace(Some(self.clone())));
        guard_thread(work)
    }

    fn insert(&self, reference: &Arc<Py<PyAny>>) {
        let mut references = lock(&self.0);
        if references.len() == references.capacity() {
            references.retain(|reference| reference.strong_count() > 0);
            let live_count = references.len();
            references.reserve(live_count);
        }
        references.push(Arc::downgrade(reference));
    }

    /// Returns whether the simulation has ever held a Python object.
    pub fn has_references(&self) -> bool {
        !lock(&self.0).is_empty()
    }

    /// Shows each live reference to the garbage collector.
    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        lock(&self.0).iter().filter_map(Weak::upgrade).try_for_each(|reference| visit.call(&*reference))
    }
}
