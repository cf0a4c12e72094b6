//! A continuous amount with a capacity.

use std::pin::Pin;
use std::task::{self, Poll};

use imminent::{Results, Time, fail};

use crate::process::Context;
use crate::process::engine::{
    Engine, Object, ObjectKey, Request, SemaphoreIndex, SemaphoreKind, get_current_time,
};
use crate::process::generic::LevelStatistics;

/// An amount, such as the fuel in a tank, that processes add to and take from.
///
/// It reports the results of the [`Resource`](crate::Resource) block for its `get` requests, and if its capacity is
/// finite, those of its `put` requests under `put`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Container(ObjectKey<ContainerState>);

struct ContainerState {
    capacity: f64,
    level: f64,
    /// Grants the level to `get` requests.
    content: SemaphoreIndex,
    /// Grants the free capacity to `put` requests.
    space: SemaphoreIndex,
    statistics: LevelStatistics,
}

impl Container {
    /// Creates a container that holds `level`. `capacity` may be infinite.
    ///
    /// The run fails unless `level` is finite and from 0 to `capacity`, or if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>, capacity: f64, level: f64) -> Container {
        let name = name.into();
        if !(level.is_finite() && (0.0..=capacity).contains(&level)) {
            fail!("the level of `{name}` must lie between 0 and its capacity, {capacity}, but it is {level}");
        }
        context.0.with(|engine| {
            let content = engine.add_semaphore("get from", &name, SemaphoreKind::Internal, level);
            let space = engine.add_semaphore("put into", &name, SemaphoreKind::Internal, capacity - level);
            let mut statistics = LevelStatistics::since(engine.scheduler.warm_up);
            statistics.record(get_current_time(), level);
            let state = ContainerState { capacity, level, content, space, statistics };
            Container(engine.objects.insert(Some(name), state))
        })
    }

    /// Waits until the container holds `amount`, and takes it. A request never overtakes an earlier one of the same
    /// priority. The run fails unless `amount` is finite and from 0 to the capacity.
    pub fn get(self, amount: f64) -> Transfer {
        self.create_transfer(amount, false)
    }

    /// Waits until `amount` fits, and adds it. The order and the valid amounts are those of [`get`](Self::get).
    pub fn put(self, amount: f64) -> Transfer {
        self.create_transfer(amount, true)
    }

    fn create_transfer(self, amount: f64, is_put: bool) -> Transfer {
        self.0.get_engine_id().with(|engine| {
            let ContainerState { capacity, content, space, .. } = *engine.objects.get(self.0);
            if !(amount.is_finite() && (0.0..=capacity).contains(&amount)) {
                let name = engine.objects.get_name(engine.objects.get_index(self.0));
                fail!(
                    "`amount` must lie between 0 and the capacity of `{name}`, {capacity}, but it is {amount}"
                );
            }
            let semaphore = if is_put { space } else { content };
            Transfer { container: self, semaphore, amount, request: Request::default() }
        })
    }

    /// Returns the current amount.
    pub fn level(self) -> f64 {
        self.0.get_engine_id().with(|engine| engine.objects.get(self.0).level)
    }

    /// Returns the capacity.
    pub fn capacity(self) -> f64 {
        self.0.get_engine_id().with(|engine| engine.objects.get(self.0).capacity)
    }
}

impl Object for ContainerState {
    fn report(&self, name: &str, end: Time, engine: &Engine, out: &mut Results) {
        self.statistics.report(name, end, Some(self.capacity), out);
        engine.semaphores[self.content].report(name, end, 0, out);
        if self.capacity.is_finite() {
            engine.semaphores[self.space].report(&format!("{name}.put"), end, 0, out);
        }
    }

    fn describe(&self, _: &Engine) -> Option<String> {
        Some(format!("level {}", self.level))
    }
}

/// The future of [`Container::get`] and [`Container::put`].
#[derive(Debug)]
#[must_use = "a process waits only when it awaits this"]
pub struct Transfer {
    container: Container,
    semaphore: SemaphoreIndex,
    amount: f64,
    request: Request,
}

impl Transfer {
    /// Sets the priority. The lowest value is served first, and the default is 0. The run fails if it is NaN.
    pub fn priority(mut self, priority: impl Into<f64>) -> Self {
        self.request.set_priority(priority.into());
        self
    }
}

impl Future for Transfer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        let Transfer { container: Container(key), semaphore, amount, ref mut request } = *self;
        key.get_engine_id().with(|Engine { objects, semaphores, scheduler, .. }| {
            if !request.poll(amount, &mut semaphores[semaphore], scheduler) {
                return Poll::Pending;
            }
            semaphores[semaphore].release(amount);
            let state = objects.get_mut(key);
            let change = if semaphore == state.space { amount } else { -amount };
            state.level = (state.level + change).clamp(0.0, state.capacity);
            state.statistics.record(get_current_time(), state.level);
            for (side, limit) in [(state.content, state.level), (state.space, state.capacity - state.level)] {
                semaphores[side].limit = limit;
                semaphores[side].dispatch(scheduler);
            }
            Poll::Ready(())
        })
    }
}
