//! The engine whose processes run on this thread.
//!
//! Handles are `Copy` indices, and reach their engine through a thread-local variable. So a future is `Send` without
//! locks or reference counts.

#![expect(
    unsafe_code,
    reason = "moving a box in and out of the variable would add to each operation of a process"
)]

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;

use imminent::{Time, fail};

use super::{Engine, Output, Timer};

/// Identifies an engine among all that the program has created. No result depends on it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EngineId(u64);

/// The number is omitted, since it differs between runs.
impl fmt::Debug for EngineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("EngineId")
    }
}

/// No engine has this ID.
const UNAVAILABLE: u64 = 0;

/// Invariant: unless `id` is [`UNAVAILABLE`], `engine` is the exclusive reference that a running call of [`enter`] got
/// to the engine with that ID, and no reference derived from it is in use.
///
/// The two times are here, and not in the engine, to avoid a dependent load in the choice of the next process.
struct Current {
    id: Cell<u64>,
    engine: Cell<*mut Engine>,
    now: Cell<Time>,
    /// The end of the hold that the current process has started and that is not in the queue yet, or infinity. It is
    /// zero until a process has been selected, so that no hold is staged without one.
    staged_hold: Cell<Time>,
}

impl Current {
    #[inline(always)]
    const fn new(id: u64, engine: *mut Engine, now: Time) -> Current {
        let (now, staged_hold) = (Cell::new(now), Cell::new(Time::ZERO));
        Current { id: Cell::new(id), engine: Cell::new(engine), now, staged_hold }
    }

    #[inline(always)]
    fn swap(&self, other: &Current) {
        self.id.set(other.id.replace(self.id.get()));
        self.engine.set(other.engine.replace(self.engine.get()));
        self.now.set(other.now.replace(self.now.get()));
        self.staged_hold.set(other.staged_hold.replace(self.staged_hold.get()));
    }
}

thread_local! {
    static CURRENT: Current = const { Current::new(UNAVAILABLE, std::ptr::null_mut(), Time::ZERO) };
}

#[inline(always)]
fn access_current<R>(work: impl FnOnce(&Current) -> R) -> R {
    // Unlike `with`, this is always inlined.
    CURRENT.try_with(work).expect("the variable has no destructor")
}

/// Returns the time of the current engine, or zero if there is none.
#[inline(always)]
pub fn get_current_time() -> Time {
    access_current(|current| current.now.get())
}

#[inline(always)]
pub(super) fn set_current_time(now: Time) {
    access_current(|current| current.now.set(now));
}

#[inline(always)]
pub(super) fn get_staged_hold() -> Time {
    access_current(|current| current.staged_hold.get())
}

#[inline(always)]
pub(super) fn set_staged_hold(end: Time) {
    access_current(|current| current.staged_hold.set(end));
}

/// Makes the current engine unavailable for as long as it exists.
struct Lock(EngineId);

impl Lock {
    /// `id` must be that of the current engine.
    #[inline(always)]
    fn acquire(id: EngineId) -> Lock {
        access_current(|current| current.id.set(UNAVAILABLE));
        Lock(id)
    }
}

impl Drop for Lock {
    #[inline(always)]
    fn drop(&mut self) {
        access_current(|current| current.id.set(self.0.0));
    }
}

/// Restores the variable to `outer` when it is dropped, and saves the time in `engine`.
struct Entered<'a> {
    engine: &'a mut Engine,
    outer: Current,
}

impl Drop for Entered<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.engine.last_time = get_current_time();
        access_current(|current| current.swap(&self.outer));
    }
}

/// Makes `engine` the current one while `work` runs. Calls nest if a process runs a simulation of its own.
#[inline(always)]
pub fn enter<R>(engine: &mut Engine, work: impl FnOnce() -> R) -> R {
    let entered =
        Entered { outer: Current::new(engine.get_id().0, std::ptr::null_mut(), engine.last_time), engine };
    entered.outer.engine.set(&raw mut *entered.engine);
    access_current(|current| current.swap(&entered.outer));
    work()
}

impl EngineId {
    pub(super) fn create() -> EngineId {
        static NEXT_ID: AtomicU64 = AtomicU64::new(UNAVAILABLE + 1);
        EngineId(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }

    #[inline(always)]
    fn get_pointer(self) -> Option<*mut Engine> {
        access_current(|current| (current.id.get() == self.0).then(|| current.engine.get()))
    }

    /// Calls `work` with the engine if a process of that engine is running on this thread. It is for destructors, which
    /// must not fail.
    #[inline(always)]
    pub fn try_with<R>(self, work: impl FnOnce(&mut Engine) -> R) -> Option<R> {
        let engine = self.get_pointer()?;
        let _lock = Lock::acquire(self);
        // SAFETY: The invariant of `Current` held, and the ID is unavailable for as long as the reference exists.
        Some(work(unsafe { &mut *engine }))
    }

    /// Calls `work` with the engine. The run fails unless a process of that engine is running on this thread.
    ///
    /// `work` must not drop a user's value, whose destructor may need the engine too.
    #[inline(always)]
    pub fn with<R>(self, work: impl FnOnce(&mut Engine) -> R) -> R {
        match self.try_with(work) {
            Some(result) => result,
            None => fail_unavailable(),
        }
    }

    /// It fails as [`with`](Self::with) does.
    #[inline(always)]
    pub(super) fn get_pointer_or_fail(self) -> *mut Engine {
        self.get_pointer().unwrap_or_else(|| fail_unavailable())
    }

    #[inline(always)]
    pub fn get_time(self) -> Time {
        self.get_pointer_or_fail();
        get_current_time()
    }

    /// Calls [`try_stage_hold`](super::Scheduler::try_stage_hold).
    #[inline(always)]
    pub fn try_stage_hold(self, duration: Time) -> Option<Timer> {
        // SAFETY: No other reference to the engine is in use, and that function only reads and writes fields.
        unsafe { &(*self.get_pointer_or_fail()).scheduler }.try_stage_hold(duration)
    }

    /// Polls the current task, and then each task to which [`try_switch`](super::Scheduler::try_switch) leads.
    #[inline(always)]
    pub fn resume_tasks(self) -> Poll<Output> {
        // SAFETY: The invariant of `Current` holds now, and again after each poll. The scheduler owns each task when its
        // poll begins. `try_switch` runs no user's code, since the record of a suspended process keeps its task alive.
        unsafe {
            let scheduler = &raw mut (*self.get_pointer_or_fail()).scheduler;
            let mut task = (*scheduler).current.as_ref().expect("a task has been selected").as_raw();
            loop {
                if let Poll::Ready(output) = task.resume(scheduler) {
                    return Poll::Ready(output);
                }
                let Some(next) = (*scheduler).try_switch() else { return Poll::Pending };
                task = next.as_raw();
            }
        }
    }
}

#[cold]
pub(super) fn fail_unavailable() -> ! {
    fail!(
        "a handle of a process model was used outside the processes of that model, or in a closure that samples \
         random numbers; use ports between models"
    )
}
