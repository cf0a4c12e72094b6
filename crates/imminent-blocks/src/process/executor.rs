//! The loop that polls processes.

use std::task::Poll;

use imminent::{Time, fail};

use super::engine::{Engine, EngineId, Output, PendingInterrupt, enter};

/// Polls processes until none can proceed at the current time, and then at each later time at which the kernel allows
/// a silent step. Timeouts expire only if they are before `expiry_end`.
#[inline(never)]
pub(super) fn run_processes(engine: &mut Engine, expiry_end: Time) {
    let id = engine.get_id();
    enter(engine, move || {
        let mut has_task = select_next_task(id, expiry_end);
        while has_task {
            has_task = match id.resume_tasks() {
                Poll::Pending => suspend_current(id, expiry_end),
                Poll::Ready(output) => finish_current(id, Some(output), expiry_end),
            };
        }
    });
}

#[inline(never)]
fn select_next_task(id: EngineId, expiry_end: Time) -> bool {
    id.with(|engine| engine.select_next_task(expiry_end))
}

/// Handles a poll that has returned `Pending`, and returns whether a next task has been selected.
#[inline(always)]
fn suspend_current(id: EngineId, expiry_end: Time) -> bool {
    let has_task = id.with(
        #[inline(always)]
        |engine| {
            let scheduler = &engine.scheduler;
            let is_flagged =
                scheduler.current.as_ref().is_some_and(|task| task.get_flags().needs_validation.get());
            if (is_flagged || !scheduler.has_suspended()) && !validate_suspension(engine) {
                return None;
            }
            Some(engine.select_next_task(expiry_end))
        },
    );
    has_task.unwrap_or_else(|| finish_current(id, None, expiry_end))
}

/// Returns whether the current process is alive. The run fails if it is, and its wait is invalid.
#[cold]
fn validate_suspension(engine: &Engine) -> bool {
    let scheduler = &engine.scheduler;
    let Some(process) = scheduler.processes.get(scheduler.get_current_key()).filter(|it| !it.is_finished)
    else {
        return false;
    };
    if !scheduler.has_suspended() {
        fail!(
            "process `{process}` awaits a future that is not from `imminent::process`, which nothing can wake"
        );
    }
    for interrupt in process.interrupts.iter().flat_map(|interrupts| interrupts.iter()) {
        if let &PendingInterrupt::Preempted { resource, .. } = interrupt {
            fail!(
                "process `{process}` was preempted from `{}` in a wait that is not interruptible; wrap each wait in \
                 `context.interruptible` while the process holds the permit",
                engine.semaphores[resource].name
            );
        }
    }
    process.task.iter().for_each(|task| task.get_flags().needs_validation.set(process.has_interrupts()));
    true
}

/// Ends the current process, which has returned `output` or has been canceled, and returns whether a next task has
/// been selected.
///
/// The future and the output are dropped while the engine is available, since their destructors may release something.
#[inline(never)]
fn finish_current(id: EngineId, mut output: Option<Output>, expiry_end: Time) -> bool {
    let task = id.with(|engine| engine.scheduler.current.clone()).expect("a task has been selected");
    task.drop_future();
    let removed = id.with(|Engine { scheduler, .. }| {
        let process = scheduler.processes.get_mut(task.get_key())?;
        if process.ignores_interrupts() && !process.is_finished {
            scheduler.ignored_interrupt.get_or_insert_with(|| process.to_string());
        }
        if process.is_detached {
            return scheduler.processes.remove(task.get_key());
        }
        if process.task.take().is_some() {
            (process.output, process.is_finished) = (output.take(), true);
            process.joiner.take().into_iter().for_each(|joiner| scheduler.complete_wait(joiner));
        }
        None
    });
    drop((removed, output, task));
    select_next_task(id, expiry_end)
}
