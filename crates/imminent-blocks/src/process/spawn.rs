//! Starting and joining processes.

use std::any::Any;
use std::borrow::Cow;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::Poll;

use imminent::fail;

use super::engine::{Engine, Scheduler, Task, WaitKey, WaitTarget};
use super::{Context, ProcessId};

/// The handle of a process that returns a `T`. The process continues when the handle is dropped.
#[derive(Debug)]
pub struct Process<T = ()> {
    id: ProcessId,
    output: PhantomData<fn() -> T>,
}

impl Context {
    /// Starts a process at the current time, after those that are ready. Traces show `name` with a serial number.
    #[inline]
    pub fn spawn<F>(self, name: impl Into<Cow<'static, str>>, future: F) -> Process<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let name = name.into();
        let key = self.0.with(|engine| engine.scheduler.spawn(name, |key| Task::new(key, future)));
        Process { id: ProcessId { context: self, key }, output: PhantomData }
    }
}

/// Cancels the wait of a `join` that is dropped.
struct JoinWait(ProcessId, Option<WaitKey>);

impl Drop for JoinWait {
    fn drop(&mut self) {
        let JoinWait(ProcessId { context, key }, Some(wait)) = *self else { return };
        context.0.try_with(|Engine { scheduler, .. }| {
            if let Some(process) = scheduler.processes.get_mut(key) {
                process.joiner = None;
            }
            scheduler.waits.remove(wait)
        });
    }
}

impl<T: 'static> Process<T> {
    /// Returns the identifier, which is `Copy`, and with which any process can interrupt this one.
    pub fn id(&self) -> ProcessId {
        self.id
    }

    /// Calls [`ProcessId::interrupt`].
    pub fn interrupt(&self, cause: impl Any + Send) -> bool {
        self.id.interrupt(cause)
    }

    /// Waits until the process has finished, and returns its value. The run fails if an earlier call has returned it.
    pub async fn join(&mut self) -> T {
        let id = self.id;
        let mut wait = JoinWait(id, None);
        let output =
            poll_fn(|_| id.context.0.with(|engine| poll_output(id, &mut wait.1, &mut engine.scheduler)))
                .await;
        *output.downcast().expect("a handle has the type of its process")
    }

    /// Ends the process by dropping its future, which cancels its waits and releases its permits.
    pub fn cancel(self) {
        let ProcessId { context, key } = ManuallyDrop::new(self).id;
        let removed = context.0.with(|engine| engine.scheduler.cancel(key));
        removed.inspect(|process| process.drop_future());
    }
}

fn poll_output(
    id: ProcessId,
    wait: &mut Option<WaitKey>,
    scheduler: &mut Scheduler,
) -> Poll<Box<dyn Any + Send>> {
    let process = &mut scheduler.processes[id.key];
    if process.is_finished {
        return Poll::Ready(
            process.output.take().unwrap_or_else(|| fail!("process `{process}` was joined twice")),
        );
    }
    match *wait {
        Some(wait) => _ = scheduler.poll_wait(wait),
        None => {
            *wait = Some(scheduler.add_wait(WaitTarget::Join(id.key)));
            scheduler.processes[id.key].joiner = *wait;
        }
    }
    Poll::Pending
}

impl<T> Drop for Process<T> {
    #[inline]
    fn drop(&mut self) {
        let _removed = self.id.context.0.try_with(|engine| {
            let processes = &mut engine.scheduler.processes;
            let process = processes.get_mut(self.id.key)?;
            process.is_detached = true;
            if process.is_finished { processes.remove(self.id.key) } else { None }
        });
    }
}
