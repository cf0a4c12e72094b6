//! A pool of identical servers.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{self, Poll};

use imminent::{Results, Time};
use slotmap::{Key, SlotMap, new_key_type};

use crate::process::Context;
use crate::process::engine::{
    Engine, Object, ObjectKey, PendingInterrupt, Priority, ProcessKey, Request, Scheduler, Semaphore,
    SemaphoreIndex, SemaphoreKind, get_current_time,
};
use crate::process::generic::{UsageStatistics, select_victim};

new_key_type! { struct PermitKey; }

/// A number of identical servers, with one queue. It reports the results of a [`Server`](crate::Server), in which a
/// canceled request counts as `reneged`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource(ObjectKey<ResourceState>);

struct Holder {
    process: ProcessKey,
    priority: Priority,
    /// The number of earlier grants.
    serial: u64,
}

struct ResourceState {
    semaphore: SemaphoreIndex,
    capacity: usize,
    is_preemptive: bool,
    has_changed_capacity: bool,
    holders: SlotMap<PermitKey, Holder>,
    grant_count: u64,
    usage: UsageStatistics,
}

impl Resource {
    /// Creates a resource with `capacity` servers. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>, capacity: usize) -> Resource {
        Resource::create(context, name.into(), capacity, false)
    }

    /// Creates a resource on which a request that cannot be granted preempts a holder with a higher `priority` value.
    /// It selects the highest value, and of those the latest grant.
    ///
    /// The holder loses its permit and receives an [`Interrupt`](crate::process::Interrupt). The run fails if its wait
    /// is not [`interruptible`](Context::interruptible).
    pub fn preemptive(context: Context, name: impl Into<String>, capacity: usize) -> Resource {
        Resource::create(context, name.into(), capacity, true)
    }

    fn create(context: Context, name: String, capacity: usize, is_preemptive: bool) -> Resource {
        context.0.with(|engine| {
            let semaphore = engine.add_semaphore("acquire", &name, SemaphoreKind::Internal, capacity as f64);
            let mut state = ResourceState {
                semaphore,
                capacity,
                is_preemptive,
                has_changed_capacity: false,
                holders: SlotMap::with_key(),
                grant_count: 0,
                usage: UsageStatistics::since(engine.scheduler.warm_up),
            };
            state.record_usage(get_current_time());
            Resource(engine.objects.insert(Some(name), state))
        })
    }

    /// Waits for a server. Requests are granted in order of [`priority`](Acquire::priority), and then of arrival.
    #[inline(always)]
    pub fn acquire(&self) -> Acquire<'_> {
        Acquire { resource: self, request: Request::default() }
    }

    /// Returns a permit if a server is free now.
    pub fn try_acquire(&self) -> Option<Permit<'_>> {
        self.with_state(|state, semaphore, scheduler| {
            semaphore.try_acquire(1.0, scheduler).then(|| state.add_holder(Priority::default(), scheduler))
        })
        .map(|key| Permit { resource: self, key })
    }

    /// Changes the number of servers. If it falls, the holders keep their permits until they drop them.
    pub fn set_capacity(&self, capacity: usize) {
        self.with_state(|state, semaphore, scheduler| {
            (state.capacity, state.has_changed_capacity, semaphore.limit) = (capacity, true, capacity as f64);
            state.record_usage(get_current_time());
            semaphore.dispatch(scheduler);
        });
    }

    /// Returns the number of servers.
    pub fn capacity(&self) -> usize {
        self.with_state(|state, _, _| state.capacity)
    }

    /// Returns the number of servers that have been granted.
    pub fn busy_count(&self) -> usize {
        self.with_state(|_, semaphore, _| semaphore.grant_count)
    }

    /// Returns the number of requests that wait.
    pub fn queue_length(&self) -> usize {
        self.with_state(|_, semaphore, _| semaphore.waiting_count)
    }

    #[inline(always)]
    fn with_state<R>(&self, work: impl FnOnce(&mut ResourceState, &mut Semaphore, &mut Scheduler) -> R) -> R {
        self.0.with(
            #[inline(always)]
            |state, scheduler, semaphores| {
                let semaphore = &mut semaphores[state.semaphore];
                work(state, semaphore, scheduler)
            },
        )
    }
}

impl ResourceState {
    #[inline(always)]
    fn record_usage(&mut self, now: Time) {
        self.usage.record(now, self.holders.len(), self.capacity);
    }

    #[inline(always)]
    fn add_holder(&mut self, priority: Priority, scheduler: &Scheduler) -> PermitKey {
        let key = self.holders.insert(Holder {
            process: scheduler.get_current_key(),
            priority,
            serial: self.grant_count,
        });
        self.grant_count += 1;
        self.record_usage(get_current_time());
        key
    }

    #[inline(always)]
    fn remove_holder(
        &mut self,
        key: PermitKey,
        semaphore: &mut Semaphore,
        scheduler: &mut Scheduler,
    ) -> bool {
        let was_held = self.holders.remove(key).is_some();
        if was_held {
            self.record_usage(get_current_time());
            semaphore.release(1.0);
            semaphore.dispatch(scheduler);
        }
        was_held
    }

    /// Preempts holders while the first waiter is more urgent than one of them. A process never preempts itself.
    #[inline(never)]
    fn preempt(&mut self, semaphore: &mut Semaphore, scheduler: &mut Scheduler) {
        while let Some((priority, sender)) = semaphore.get_first_waiter(scheduler) {
            let others = self.holders.iter().filter(|(_, holder)| holder.process != sender);
            let holders =
                others.map(|(key, holder)| ((holder.priority, holder.serial), (key, holder.process)));
            let Ok(victim) = select_victim(holders, &(priority, u64::MAX), |a, b| Ok::<_, Infallible>(a < b));
            let Some((key, process)) = victim else { return };
            scheduler.interrupt(
                process,
                PendingInterrupt::Preempted { sender, resource: self.semaphore, permit: key.data() },
            );
            self.remove_holder(key, semaphore, scheduler);
        }
    }
}

impl Object for ResourceState {
    fn report(&self, name: &str, end: Time, engine: &Engine, out: &mut Results) {
        self.usage.report(name, end, out);
        engine.semaphores[self.semaphore].report(name, end, 0, out);
    }

    fn describe(&self, engine: &Engine) -> Option<String> {
        let waiting_count = engine.semaphores[self.semaphore].waiting_count;
        Some(format!("{} of {} busy, {waiting_count} waiting", self.holders.len(), self.capacity))
    }

    fn list_holders(&self) -> Option<(SemaphoreIndex, Vec<ProcessKey>)> {
        let holders = self.holders.values().map(|holder| holder.process);
        (!self.has_changed_capacity).then(|| (self.semaphore, holders.collect()))
    }
}

/// The future of [`Resource::acquire`].
#[derive(Debug)]
#[must_use = "a process waits only when it awaits this"]
pub struct Acquire<'a> {
    resource: &'a Resource,
    request: Request,
}

impl Acquire<'_> {
    /// Sets the priority. The lowest value is served first, and the default is 0. The run fails if it is NaN.
    #[inline]
    pub fn priority(mut self, priority: impl Into<f64>) -> Self {
        self.request.set_priority(priority.into());
        self
    }
}

impl<'a> Future for Acquire<'a> {
    type Output = Permit<'a>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Permit<'a>> {
        let Acquire { resource, ref mut request } = *self;
        let key = resource.with_state(|state, semaphore, scheduler| {
            let key = request
                .poll(1.0, semaphore, scheduler)
                .then(|| state.add_holder(request.get_priority(), scheduler));
            // A more urgent request may have arrived between the grant and this poll.
            if state.is_preemptive {
                state.preempt(semaphore, scheduler);
            }
            key
        });
        key.map_or(Poll::Pending, |key| Poll::Ready(Permit { resource, key }))
    }
}

/// One server of a [`Resource`]. Dropping the permit releases it.
///
/// It borrows the handle, so it stays in the process that acquired it. To pass a unit to another process, use a
/// [`Container`](crate::process::Container).
#[derive(Debug)]
#[must_use = "the server is released when the permit is dropped; bind it to a name such as `_permit`"]
pub struct Permit<'a> {
    resource: &'a Resource,
    key: PermitKey,
}

impl Permit<'_> {
    /// Returns whether the server has been taken by a more urgent request.
    pub fn is_preempted(&self) -> bool {
        self.resource.with_state(|state, _, _| !state.holders.contains_key(self.key))
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        let Resource(key) = *self.resource;
        key.get_engine_id().try_with(|Engine { objects, semaphores, scheduler, .. }| {
            let state = objects.get_mut(key);
            let semaphore = state.semaphore;
            if !state.remove_holder(self.key, &mut semaphores[semaphore], scheduler)
                && let Some(process) = scheduler.processes.get_mut(scheduler.get_current_key())
                && let Some(interrupts) = &mut process.interrupts
            {
                // The process has finished with the server at the instant of its preemption.
                interrupts.retain(|interrupt| {
                    !matches!(*interrupt, PendingInterrupt::Preempted { resource, permit, .. }
                        if (resource, permit) == (semaphore, self.key.data()))
                });
            }
        });
    }
}
