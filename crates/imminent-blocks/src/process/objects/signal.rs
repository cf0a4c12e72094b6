//! A broadcast to waiting processes.

use std::future::poll_fn;
use std::task::Poll;

use crate::process::Context;
use crate::process::engine::{Engine, Request, SemaphoreIndex, SemaphoreKind};

/// Wakes all the processes that wait for it. It has no state, so a notification with no waiter has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    context: Context,
    semaphore: SemaphoreIndex,
}

impl Signal {
    /// Creates a signal. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>) -> Signal {
        let name = name.into();
        context.0.with(|engine| {
            let semaphore = engine.add_semaphore("wait for", &name, SemaphoreKind::Internal, CLOSED);
            engine.objects.insert(Some(name), ());
            Signal { context, semaphore }
        })
    }

    /// Waits for the next [`notify_all`](Self::notify_all).
    pub async fn wait(self) {
        let mut request = Request::default();
        poll_fn(|_| {
            self.context.0.with(|Engine { semaphores, scheduler, .. }| {
                let semaphore = &mut semaphores[self.semaphore];
                request
                    .poll(0.0, semaphore, scheduler)
                    .then(|| semaphore.release(0.0))
                    .map_or(Poll::Pending, Poll::Ready)
            })
        })
        .await;
    }

    /// Wakes the processes that wait now, in order of arrival.
    pub fn notify_all(self) {
        self.context.0.with(|Engine { semaphores, scheduler, .. }| {
            let semaphore = &mut semaphores[self.semaphore];
            semaphore.limit = 0.0;
            semaphore.dispatch(scheduler);
            semaphore.limit = CLOSED;
        });
    }
}

/// A limit at which not even the amount 0 can be granted.
const CLOSED: f64 = -1.0;
