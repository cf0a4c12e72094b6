//! Interrupts.

use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::task::Poll;

use imminent::Time;
use slotmap::Key;

use super::Context;
use super::engine::{PendingInterrupt, ProcessKey};
use super::select::{Either, first_of};

/// Identifies a process. It stays valid after the process has finished, and never refers to another one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProcessId {
    pub(super) context: Context,
    pub(super) key: ProcessKey,
}

impl fmt::Debug for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProcessId").field(&self.key.data()).finish()
    }
}

impl ProcessId {
    /// Interrupts the process, and returns `false` if it has finished. `cause` is any value, such as `()`.
    ///
    /// The process receives the interrupt in its current [`interruptible`](Context::interruptible) wait, or else in
    /// its next one. Several interrupts arrive one at a time, in order.
    pub fn interrupt(self, cause: impl Any + Send) -> bool {
        let is_alive = self.is_alive();
        if is_alive {
            self.context.0.with(|engine| {
                let scheduler = &mut engine.scheduler;
                let interrupt = PendingInterrupt::Requested {
                    sender: scheduler.get_current_key(),
                    cause: Box::new(cause),
                };
                scheduler.interrupt(self.key, interrupt);
            });
        }
        is_alive
    }

    /// Returns whether the process has neither finished nor been canceled.
    pub fn is_alive(self) -> bool {
        self.context.0.with(|engine| engine.scheduler.is_alive(self.key))
    }
}

/// The error of [`Context::interruptible`].
#[derive(Debug)]
pub struct Interrupt {
    /// The process that sent the interrupt, or whose request preempted this one.
    pub sender: ProcessId,
    /// How long the interrupted wait had lasted.
    pub elapsed: Time,
    /// It is `None` for a preemption.
    cause: Option<Box<dyn Any + Send>>,
}

impl Interrupt {
    /// Returns the value that was passed to [`interrupt`](ProcessId::interrupt), if it is a `T`.
    pub fn cause<T: Any>(&self) -> Option<&T> {
        self.cause.as_ref()?.downcast_ref()
    }

    /// Returns whether the process has lost a permit of a [preemptive](super::Resource::preemptive) resource.
    pub fn is_preemption(&self) -> bool {
        self.cause.is_none()
    }
}

impl fmt::Display for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = if self.is_preemption() { "preempted" } else { "interrupted" };
        write!(f, "the process was {event} after waiting for {}", self.elapsed)
    }
}

impl std::error::Error for Interrupt {}

/// Marks its process as interruptible for as long as it exists.
struct InterruptibleWait(ProcessId);

impl InterruptibleWait {
    #[inline]
    fn begin(context: Context) -> InterruptibleWait {
        let wait = InterruptibleWait(context.current_process());
        wait.add_to_count(1);
        wait
    }

    #[inline]
    fn add_to_count(&self, change: i32) {
        self.0.context.0.try_with(|engine| {
            if let Some(process) = engine.scheduler.processes.get_mut(self.0.key) {
                process.interruptible_wait_count += change;
            }
        });
    }
}

impl Drop for InterruptibleWait {
    #[inline]
    fn drop(&mut self) {
        self.add_to_count(-1);
    }
}

impl Context {
    /// Returns the identifier of the process that calls this.
    pub fn current_process(self) -> ProcessId {
        ProcessId { context: self, key: self.0.with(|engine| engine.scheduler.get_current_key()) }
    }

    /// Waits for `future`, unless the process is interrupted or preempted first. If `future` is ready at the same time,
    /// it wins, and the interrupt stays pending.
    ///
    /// # Errors
    /// Returns the oldest pending [`Interrupt`], and drops `future`.
    pub async fn interruptible<F: Future>(self, future: F) -> Result<F::Output, Interrupt> {
        let (start, _wait) = (self.now(), InterruptibleWait::begin(self));
        let receive = poll_fn(|_| self.take_interrupt().map_or(Poll::Pending, Poll::Ready));
        let (sender, cause) = match first_of(future, receive).await {
            Either::First(output) => return Ok(output),
            Either::Second(PendingInterrupt::Requested { sender, cause }) => (sender, Some(cause)),
            Either::Second(PendingInterrupt::Preempted { sender, .. }) => (sender, None),
        };
        Err(Interrupt {
            sender: ProcessId { context: self, key: sender },
            elapsed: self.now() - start,
            cause,
        })
    }

    fn take_interrupt(self) -> Option<PendingInterrupt> {
        self.0.with(|engine| {
            let scheduler = &mut engine.scheduler;
            scheduler.record_suspension();
            let process =
                scheduler.processes.get_mut(scheduler.get_current_key()).filter(|it| !it.is_finished)?;
            let interrupt = process.interrupts.as_mut().and_then(|interrupts| interrupts.pop_front());
            process.was_ever_interruptible = true;
            scheduler.count_work(1);
            interrupt
        })
    }
}
