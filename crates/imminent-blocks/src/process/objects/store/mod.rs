//! A queue of items.

#![expect(unsafe_code, reason = "locking the engine would add two stores to each operation")]

mod state;

use std::fmt;
use std::hint::cold_path;
use std::pin::Pin;
use std::task::{self, Poll};

use imminent::fail;

use self::state::StoreState;
use crate::process::Context;
use crate::process::engine::{
    Engine, ObjectKey, Request, Scheduler, Semaphore, SemaphoreIndex, SemaphoreKind,
};

/// A first-in, first-out queue of items between processes.
///
/// It reports `level`, the mean number of items, and the queue results of its `get` requests. A bounded store reports
/// those of its `put` requests under `put`.
pub struct Store<T>(ObjectKey<StoreState<T>>);

/// These have no `'static` bound, so neither have the futures. With one, the compiler cannot prove that a process is
/// `Send` if it passes a `Get<Box<dyn Trait>>` to `timeout`.
impl<T> Store<T> {
    #[inline(always)]
    fn try_bypass_get(self) -> Option<T> {
        // SAFETY: The function only reads and writes fields.
        unsafe { self.0.with_unlocked(StoreState::try_bypass_get) }
    }

    #[inline(never)]
    fn poll_without_bypass(self, request: &mut Request) -> Poll<T> {
        self.0
            .with(
                #[inline(always)]
                |state, scheduler, semaphores| state.poll_handoff(request, scheduler, semaphores),
            )
            .unwrap_or_else(|| {
                self.pop_if_granted(|content, scheduler| request.poll(1.0, content, scheduler))
                    .map_or(Poll::Pending, Poll::Ready)
            })
    }

    #[inline(never)]
    fn pop_if_granted(self, acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool) -> Option<T> {
        self.0.with(|state, scheduler, semaphores| state.pop_if_granted(scheduler, semaphores, acquire))
    }

    /// Appends `item` if that needs no grant, or if `acquire` gets one.
    #[inline(always)]
    fn try_push(
        self,
        item: T,
        acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool,
    ) -> Result<(), T> {
        // SAFETY: The function only reads and writes fields.
        let outcome = unsafe {
            self.0.with_unlocked(
                #[inline(always)]
                |state| state.try_bypass_put(item),
            )
        };
        let Err(item) = outcome else { return Ok(()) };
        cold_path();
        self.push_without_bypass(item, acquire)
    }

    #[inline(never)]
    fn push_without_bypass(
        self,
        item: T,
        acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool,
    ) -> Result<(), T> {
        self.0
            .with(
                #[inline(always)]
                |state, scheduler, semaphores| {
                    scheduler.count_work(1);
                    state.try_hand_off(item, scheduler, semaphores)
                },
            )
            .or_else(|item| self.push_if_granted(item, acquire))
    }

    #[inline(never)]
    fn push_if_granted(
        self,
        item: T,
        acquire: impl FnOnce(&mut Semaphore, &mut Scheduler) -> bool,
    ) -> Result<(), T> {
        self.0.with(|state, scheduler, semaphores| {
            state
                .push_if_granted(item, scheduler, semaphores, acquire)
                .inspect(|()| state.count_bypass_work(scheduler))
        })
    }

    pub(in crate::process) fn get_index(self, engine: &Engine) -> u32 {
        engine.objects.get_index(self.0)
    }

    /// Appends an item to an unbounded store.
    #[inline]
    pub(in crate::process) fn push(
        self,
        Engine { objects, semaphores, scheduler, .. }: &mut Engine,
        item: T,
    ) {
        let state = objects.get_mut(self.0);
        _ = state
            .try_hand_off(item, scheduler, semaphores)
            .or_else(|item| state.push_if_granted(item, scheduler, semaphores, |_, _| true));
    }
}

impl<T: Send + 'static> Store<T> {
    /// Creates an empty store of unlimited capacity. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>) -> Store<T> {
        Store::create(context, name.into(), None)
    }

    /// Creates an empty store for at most `capacity` items. The run fails if `capacity` is 0.
    pub fn bounded(context: Context, name: impl Into<String>, capacity: usize) -> Store<T> {
        let name = name.into();
        if capacity == 0 {
            fail!("the capacity of `{name}` must be at least 1");
        }
        Store::create(context, name, Some(capacity))
    }

    fn create(context: Context, name: String, capacity: Option<usize>) -> Store<T> {
        context.0.with(|engine| {
            let mut add_semaphore =
                |action| engine.add_semaphore(action, &name, SemaphoreKind::Internal, 0.0);
            let content = add_semaphore("get from");
            let space = capacity.map(|capacity| (add_semaphore("put into"), capacity));
            Store::insert(engine, Some(name), content, space)
        })
    }

    /// `space` is the semaphore of the `put` requests and the capacity, if the store is bounded.
    pub(in crate::process) fn insert(
        engine: &mut Engine,
        name: Option<String>,
        content: SemaphoreIndex,
        space: Option<(SemaphoreIndex, usize)>,
    ) -> Store<T> {
        let state = StoreState::new(content, space, engine.scheduler.warm_up);
        Store(engine.objects.insert(name, state))
    }

    /// Returns the object at `index`, if that is a store of `T`.
    pub(in crate::process) fn find(engine: &Engine, index: u32) -> Option<Store<T>> {
        engine.objects.find_key(index).map(Store)
    }

    /// Waits for an item, and removes the oldest one.
    #[inline(always)]
    pub fn get(self) -> Get<T> {
        Get { store: self, request: Request::default() }
    }

    /// Waits until the store has capacity, and appends `item`. Canceling the wait drops the item.
    #[inline(always)]
    pub fn put(self, item: T) -> Put<T> {
        Put { store: self, request: Request::default(), item: Some(item) }
    }

    /// Removes the oldest item, if that is possible without waiting.
    pub fn try_get(self) -> Option<T> {
        self.try_bypass_get()
            .or_else(|| self.pop_if_granted(|content, scheduler| content.try_acquire(1.0, scheduler)))
    }

    /// Appends `item` without waiting.
    ///
    /// # Errors
    /// Returns `item` if the store is full.
    pub fn try_put(self, item: T) -> Result<(), T> {
        self.try_push(item, |space, scheduler| space.try_acquire(1.0, scheduler))
    }

    /// Returns the number of items.
    pub fn len(self) -> usize {
        self.0.with(|state, _, _| state.len())
    }

    /// Returns whether the store has no items.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

impl<T> Copy for Store<T> {}

impl<T> Clone for Store<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.0).finish()
    }
}

/// The future of [`Store::get`] and [`Context::receive`].
#[derive(Debug)]
#[must_use = "a process waits only when it awaits this"]
pub struct Get<T> {
    store: Store<T>,
    request: Request,
}

impl<T> Get<T> {
    /// Sets the priority among the processes that wait for an item. The lowest value is served first, and the default
    /// is 0. The run fails if it is NaN.
    pub fn priority(mut self, priority: impl Into<f64>) -> Self {
        self.request.set_priority(priority.into());
        self
    }
}

impl<T> Future for Get<T> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<T> {
        let Get { store, ref mut request } = *self;
        if let Some(item) = store.try_bypass_get() {
            return Poll::Ready(item);
        }
        cold_path();
        store.poll_without_bypass(request)
    }
}

/// The future of [`Store::put`].
#[derive(Debug)]
#[must_use = "the item is added only when the process awaits this"]
pub struct Put<T> {
    store: Store<T>,
    request: Request,
    item: Option<T>,
}

/// The item is never pinned.
impl<T> Unpin for Put<T> {}

impl<T> Future for Put<T> {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        let Put { store, ref mut request, ref mut item } = *self;
        let value = item.take().expect("a `put` is not polled after it has completed");
        match store.try_push(value, |space, scheduler| request.poll(1.0, space, scheduler)) {
            Ok(()) => Poll::Ready(()),
            Err(value) => {
                *item = Some(value);
                Poll::Pending
            }
        }
    }
}
