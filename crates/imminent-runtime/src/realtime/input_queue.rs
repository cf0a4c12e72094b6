//! The queue of live input and control requests from other threads.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};

use imminent_core::dynamic::{AnyMessage, PortId};

use crate::realtime::error::Error;
use crate::realtime::notifier::{Notifier, lock};
use crate::realtime::report::InputCounts;

pub(crate) type InputEvent = (PortId, Box<dyn AnyMessage>);
pub(crate) type RejectionListener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
pub(crate) struct InputQueue {
    pub state: Mutex<QueueState>,
    pub has_capacity: Condvar,
    pub notifier: Notifier,
}

#[derive(Default)]
pub(crate) struct QueueState {
    pub events: VecDeque<InputEvent>,
    /// The approximate size of `events`.
    pub size_in_bytes: usize,
    /// The number of `LiveInput`s that exist.
    pub sender_count: usize,
    pub is_closed: bool,
    pub counts: InputCounts,
    pub on_rejection: Option<RejectionListener>,
    pub is_pause_requested: bool,
    pub error: Option<Error>,
}

/// Controls a run from any thread. Unlike a [`LiveInput`](crate::realtime::LiveInput), it does not keep an idle run alive.
#[derive(Clone)]
pub struct ControlHandle(pub(crate) Arc<InputQueue>);

impl ControlHandle {
    /// Makes the current run, or else the next, return [`StopReason::Paused`](imminent_core::StopReason::Paused) before its next
    /// instant.
    pub fn pause(&self) {
        lock(&self.0.state).is_pause_requested = true;
        self.wake();
    }

    /// Makes the run return `error` before its next instant. If an error is already pending, that one is kept.
    pub fn fail(&self, error: Error) {
        lock(&self.0.state).error.get_or_insert(error);
        self.wake();
    }

    /// Makes the current or the next call of [`RealTime::wait`](crate::realtime::RealTime::wait) return.
    pub fn wake(&self) {
        self.0.notifier.notify();
    }
}
