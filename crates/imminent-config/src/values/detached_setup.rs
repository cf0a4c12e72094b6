//! The part of a [`Setup`] that outlives initialization.

use imminent::dynamic::StreamFactory;
use imminent::{Prng, Setup};

use super::VisitTracker;

/// What value sources and queues read from a [`Setup`]. A block keeps it to create its state at the first input.
#[derive(Clone)]
pub struct DetachedSetup {
    streams: StreamFactory,
    /// The tracker of the component.
    pub tracker: VisitTracker,
}

impl DetachedSetup {
    /// Copies the data of the component that `setup` initializes.
    pub fn new(setup: &Setup) -> DetachedSetup {
        DetachedSetup { streams: setup.create_stream_factory(), tracker: VisitTracker::new(setup) }
    }

    /// Returns the stream of [`Setup::random_for`].
    pub(super) fn create_stream(&self, purpose: &str) -> Prng {
        self.streams.create_for(purpose).into()
    }
}
