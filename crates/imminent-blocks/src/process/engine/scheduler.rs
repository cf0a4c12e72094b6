//! The processes of a model, and what they wait for.

use std::any::Any;
use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;

use imminent::dynamic::SilentSteps;
use imminent::{Limits, Time, fail};
use slab::Slab;
use slotmap::{KeyData, SlotMap};

use super::{Output, Ring, SemaphoreIndex, Task, TaskId, TimerQueue, get_current_time};

/// The methods of a new key type would not be inlined into other crates.
pub type ProcessKey = slotmap::DefaultKey;

/// The index of a [`Wait`]. It is valid until the future that has added the wait removes it.
pub type WaitKey = usize;

pub enum PendingInterrupt {
    Requested { sender: ProcessKey, cause: Box<dyn Any + Send> },
    Preempted { sender: ProcessKey, resource: SemaphoreIndex, permit: KeyData },
}

pub struct ProcessRecord {
    /// It is `None` after the process has finished.
    pub task: Option<Task>,
    /// The return value, until it is joined.
    pub output: Option<Output>,
    pub name: Cow<'static, str>,
    /// The number of processes that were spawned before it.
    pub serial: u64,
    pub joiner: Option<WaitKey>,
    /// Few processes are ever interrupted.
    #[expect(clippy::box_collection, reason = "it keeps the record small")]
    pub interrupts: Option<Box<VecDeque<PendingInterrupt>>>,
    /// It is also set if the process has canceled itself, and has not suspended yet.
    pub is_finished: bool,
    /// Whether its handle has been dropped.
    pub is_detached: bool,
    pub interruptible_wait_count: i32,
    pub was_ever_interruptible: bool,
}

impl ProcessRecord {
    /// Calls [`Task::drop_future`]. Dropping the record is not enough, since its timers refer to the task too.
    pub fn drop_future(&self) {
        self.task.iter().for_each(Task::drop_future);
    }

    #[inline(always)]
    pub fn has_interrupts(&self) -> bool {
        self.interrupts.as_ref().is_some_and(|interrupts| !interrupts.is_empty())
    }

    /// Returns whether it has been interrupted although none of its waits has been interruptible.
    #[inline(always)]
    pub fn ignores_interrupts(&self) -> bool {
        self.has_interrupts() && !self.was_ever_interruptible
    }
}

impl fmt::Display for ProcessRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.serial == 0 { f.write_str(&self.name) } else { write!(f, "{}#{}", self.name, self.serial) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum WaitTarget {
    Hold(Time),
    Timeout(Time),
    Semaphore(SemaphoreIndex),
    Join(ProcessKey),
}

/// A wait for a semaphore or a process.
pub struct Wait {
    /// The task to wake. It is `None` once the wait is ready.
    pub task: Option<Task>,
    pub target: WaitTarget,
}

pub struct Scheduler {
    /// The process that is running.
    pub current: Option<Task>,
    /// It equals the current time if the current process has polled a wait that is not ready, other than the staged hold. So a
    /// shortcut, which advances the clock, need not reset it.
    pub(super) suspension_time: Time,
    /// Before this time, only the end of a hold can resume a process, the kernel allows silent steps, and the
    /// warm-up does not end.
    pub(super) shortcut_end: Time,
    pub steps: SilentSteps,
    /// The time from which statistics count.
    pub warm_up: Time,
    /// It is `warm_up` until a step has reached that, and then infinite.
    pub(super) pending_warm_up: Time,
    pub processes: SlotMap<ProcessKey, ProcessRecord>,
    pub waits: Slab<Wait>,
    pub spawn_count: u64,
    /// A process that was interrupted and finished without any interruptible wait.
    pub ignored_interrupt: Option<String>,
    pub(super) ready: Ring<Task>,
    pub holds: TimerQueue,
    /// They expire after all holds that end at the same time.
    pub timeouts: TimerQueue,
    /// The number of operations that take no time until the next check of `work_per_instant`.
    work_budget: isize,
    /// The time of the latest such check, and the work that earlier checks have found at that time.
    checked_work: (Time, usize),
    limits: Limits,
}

impl Scheduler {
    pub fn new(limits: Limits, now: Time, warm_up: Time) -> Scheduler {
        Scheduler {
            current: None,
            suspension_time: Time::INFINITY,
            shortcut_end: Time::ZERO,
            steps: SilentSteps::default(),
            warm_up,
            pending_warm_up: if now < warm_up { warm_up } else { Time::INFINITY },
            processes: SlotMap::with_key(),
            waits: Slab::new(),
            spawn_count: 0,
            ignored_interrupt: None,
            ready: Ring::default(),
            holds: TimerQueue::default(),
            timeouts: TimerQueue::default(),
            work_budget: 0,
            checked_work: (Time::INFINITY, 0),
            limits,
        }
    }

    /// Makes the transition end at this instant, so that the kernel calls the output function.
    #[inline]
    pub fn forbid_silent_steps(&mut self) {
        self.steps.forbid();
        self.shortcut_end = Time::ZERO;
    }

    /// Returns the key of the current process, or the null key.
    #[inline(always)]
    pub fn get_current_key(&self) -> ProcessKey {
        self.current.as_ref().map(Task::get_key).unwrap_or_default()
    }

    #[inline(always)]
    pub fn get_current_id(&self) -> Option<TaskId> {
        self.current.as_ref().map(Task::get_id)
    }

    /// Records that the current process has polled a wait that is not ready.
    #[inline(always)]
    pub fn record_suspension(&mut self) {
        self.suspension_time = get_current_time();
    }

    /// Records a suspension, and returns the task that its wait must resume.
    #[inline(always)]
    pub(super) fn suspend_current_task(&mut self) -> Task {
        self.record_suspension();
        self.current.clone().unwrap_or_else(|| fail_without_process())
    }

    /// Removes a process, and returns its record. The current process instead runs until it suspends.
    pub fn cancel(&mut self, key: ProcessKey) -> Option<ProcessRecord> {
        let Some(task) = self.current.as_ref().filter(|task| task.get_key() == key) else {
            return self.processes.remove(key);
        };
        let process = self.processes.get_mut(key)?;
        (process.is_finished, process.is_detached, self.shortcut_end) = (true, true, Time::ZERO);
        task.get_flags().needs_validation.set(true);
        None
    }

    /// Adds a process, which starts after those that are ready.
    #[inline]
    pub fn spawn(
        &mut self,
        name: Cow<'static, str>,
        create_task: impl FnOnce(ProcessKey) -> Task,
    ) -> ProcessKey {
        if self.processes.len() >= self.limits.components {
            fail!("it has {} processes, which is the limit `components`", self.processes.len());
        }
        let key = self.processes.insert_with_key(|key| ProcessRecord {
            task: Some(create_task(key)),
            output: None,
            name,
            serial: self.spawn_count,
            joiner: None,
            interrupts: None,
            is_finished: false,
            is_detached: false,
            interruptible_wait_count: 0,
            was_ever_interruptible: false,
        });
        self.spawn_count += 1;
        self.processes[key].task.clone().into_iter().for_each(|task| self.wake(task));
        key
    }

    /// Queues a task to be polled, unless it is queued already.
    #[inline(always)]
    pub(super) fn wake(&mut self, task: Task) {
        if !task.get_flags().is_queued.replace(true) {
            self.ready.push(task);
            self.shortcut_end = Time::ZERO;
        }
    }

    /// Adds an interrupt for a process and wakes it, if it has not finished.
    pub fn interrupt(&mut self, key: ProcessKey, interrupt: PendingInterrupt) {
        let Some(process) = self.processes.get_mut(key) else { return };
        process.interrupts.get_or_insert_default().push_back(interrupt);
        if let Some(task) = process.task.clone() {
            task.get_flags().needs_validation.set(true);
            self.wake(task);
        }
    }

    /// Returns whether the process exists and has not finished.
    pub fn is_alive(&self, key: ProcessKey) -> bool {
        self.processes.get(key).is_some_and(|process| !process.is_finished)
    }

    /// Makes the current process wait for `target`.
    #[inline(always)]
    pub fn add_wait(&mut self, target: WaitTarget) -> WaitKey {
        let task = Some(self.suspend_current_task());
        self.waits.insert(Wait { task, target })
    }

    /// Marks a wait as ready and wakes its process.
    #[inline(always)]
    pub fn complete_wait(&mut self, key: WaitKey) {
        if let Some(task) = self.waits[key].task.take() {
            self.wake(task);
        }
    }

    /// Returns whether the wait is ready, and if so removes it.
    #[inline(always)]
    pub fn poll_wait(&mut self, key: WaitKey) -> bool {
        let is_ready = self.waits[key].task.is_none();
        match is_ready {
            true => _ = self.waits.remove(key),
            false => self.reassign_wait(key),
        }
        is_ready
    }

    /// Assigns a wait that is not ready to the current process.
    #[inline(never)]
    fn reassign_wait(&mut self, key: WaitKey) {
        self.waits[key].task = Some(self.suspend_current_task());
    }

    /// Returns each timer and each [`Wait`] that is not ready, with its process.
    pub(super) fn iter_pending_waits(&self) -> impl Iterator<Item = (ProcessKey, WaitTarget)> {
        let holds = self.holds.iter().map(|(process, time)| (process, WaitTarget::Hold(time)));
        let timers =
            holds.chain(self.timeouts.iter().map(|(process, time)| (process, WaitTarget::Timeout(time))));
        self.waits
            .iter()
            .filter_map(|(_, wait)| Some((wait.task.as_ref()?.get_key(), wait.target)))
            .chain(timers)
    }

    /// Returns the time of the next timer, or infinity.
    #[inline(always)]
    pub fn get_next_time(&self) -> Time {
        self.holds.get_next_time().min(self.timeouts.get_next_time())
    }

    #[inline(always)]
    pub fn has_ready_process(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Counts `count` operations that take no time. The run fails if this instant has had too many.
    #[inline(always)]
    pub fn count_work(&mut self, count: u16) {
        self.work_budget -= count as isize;
        if self.work_budget < 0 {
            self.check_work_limit();
        }
    }

    #[cold]
    fn check_work_limit(&mut self) {
        const CHECK_INTERVAL: usize = 512;
        let work =
            if self.checked_work.0 == get_current_time() { self.checked_work.1 + CHECK_INTERVAL } else { 0 };
        self.checked_work = (get_current_time(), work);
        self.work_budget += CHECK_INTERVAL as isize;
        if work > self.limits.work_per_instant.saturating_add(16 * self.processes.capacity()) {
            fail!(
                "process `{}` is in a zero-time loop: the processes have completed {work} waits while no time passed, \
                 which exceeds the limit `work_per_instant`",
                self.format_current(),
            );
        }
    }

    /// Returns the name of the current process.
    pub fn format_current(&self) -> String {
        self.processes.get(self.get_current_key()).map(ToString::to_string).unwrap_or_default()
    }
}

#[cold]
fn fail_without_process() -> ! {
    fail!("a wait was polled outside a process; await it in an `async` function")
}
