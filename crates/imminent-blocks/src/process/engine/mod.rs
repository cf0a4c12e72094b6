//! The state of one process model, and how its processes reach it.

mod current;
mod dispatch;
mod objects;
mod request;
mod ring;
mod scheduler;
mod semaphore;
mod task;
mod timers;

use imminent::dynamic::StreamFactory;
use imminent::{Random, Setup, Time, Value};

pub(super) use current::{EngineId, enter, get_current_time};
pub(super) use objects::{Object, ObjectKey, Objects};
pub(super) use request::Request;
pub(super) use ring::Ring;
pub(super) use scheduler::{PendingInterrupt, ProcessKey, Scheduler, WaitKey, WaitTarget};
pub(super) use semaphore::{Priority, Semaphore, SemaphoreIndex, SemaphoreKind};
pub(super) use task::{Output, Task, TaskId};
pub(super) use timers::Timer;
use timers::TimerQueue;

pub struct Engine {
    /// The time of the latest step. While the engine is the current one, use [`get_current_time`] instead.
    pub last_time: Time,
    pub scheduler: Scheduler,
    pub semaphores: Vec<Semaphore>,
    pub objects: Objects,
    pub has_unsent_messages: bool,
    pub streams: StreamFactory,
    pub random: Random,
    /// The values that processes have reported.
    pub results: Vec<(String, Value)>,
}

impl Engine {
    pub fn new(setup: &mut Setup) -> Engine {
        Engine {
            last_time: setup.now(),
            scheduler: Scheduler::new(setup.limits(), setup.now(), setup.warm_up()),
            semaphores: Vec::new(),
            objects: Objects::new(),
            has_unsent_messages: false,
            streams: setup.create_stream_factory(),
            random: setup.random(),
            results: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn get_id(&self) -> EngineId {
        self.objects.get_engine_id()
    }

    /// Calls [`Scheduler::select_next_task`], and notifies the objects if the warm-up has ended.
    #[inline(always)]
    pub fn select_next_task(&mut self, expiry_end: Time) -> bool {
        let has_task = self.scheduler.select_next_task(expiry_end);
        if get_current_time() >= self.scheduler.pending_warm_up {
            self.end_warm_up();
        }
        has_task
    }

    #[cold]
    fn end_warm_up(&mut self) {
        self.scheduler.pending_warm_up = Time::INFINITY;
        self.objects.iter_mut().for_each(Object::end_warm_up);
    }

    /// Returns each wait that is not ready, with its process.
    pub fn iter_pending_waits(&self) -> impl Iterator<Item = (ProcessKey, WaitTarget)> {
        self.scheduler.iter_pending_waits().chain(self.semaphores.iter().filter_map(Semaphore::get_sole_wait))
    }

    /// Adds a semaphore that can grant up to `limit`. `action` and `name` describe a wait for it.
    pub fn add_semaphore(
        &mut self,
        action: &'static str,
        name: &str,
        kind: SemaphoreKind,
        limit: f64,
    ) -> SemaphoreIndex {
        let index = SemaphoreIndex(self.semaphores.len() as u32);
        self.semaphores.push(Semaphore::new(
            self.get_id(),
            index,
            (action, name.into()),
            kind,
            limit,
            self.scheduler.warm_up,
        ));
        index
    }
}
