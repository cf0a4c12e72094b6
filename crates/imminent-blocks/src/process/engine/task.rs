//! The future of a process, with its type erased.

#![expect(unsafe_code, reason = "an `Rc<dyn _>` computes the offsets of its fields in each resumption")]

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::num::NonZero;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{self, Poll};

use super::{ProcessKey, Scheduler};

pub type Output = Box<dyn Any + Send>;

/// A counted reference to the future of a process. Its record has one, and so has each of its timers and waits,
/// which can therefore resume it without a lookup.
///
/// Invariants: it points to a leaked `Box<Allocation<F>>`, whose functions are those of that `F`. All references to one
/// future belong to one engine.
pub struct Task(NonNull<Header>);

/// Distinguishes a task from all others that exist at the same time. No result depends on its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId(NonZero<usize>);

/// A reference to a task that is not counted, and that borrows nothing from the scheduler.
pub(super) struct RawTask(NonNull<Header>);

// SAFETY: By the invariant, all references move to another thread together. The future itself is `Send`.
unsafe impl Send for Task {}

#[repr(C)]
struct Allocation<F> {
    header: Header,
    future: UnsafeCell<ManuallyDrop<F>>,
}

struct Header {
    resume: unsafe fn(NonNull<Header>, *mut Scheduler) -> Poll<Output>,
    destroy: unsafe fn(NonNull<Header>, Destruction),
    key: ProcessKey,
    reference_count: Cell<u32>,
    state: Cell<State>,
    flags: TaskFlags,
}

/// The part of a process's record that the scheduler reads in most resumptions.
#[derive(Default)]
pub struct TaskFlags {
    pub is_queued: Cell<bool>,
    /// It is set if the process has pending interrupts or has canceled itself, and can be set otherwise.
    pub needs_validation: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Suspended,
    /// A call of `resume` has the only reference to the future.
    Running,
    Dropped,
}

/// Sets a state to `Suspended` when it is dropped.
struct Running<'a>(&'a Cell<State>);

impl Drop for Running<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(State::Suspended);
    }
}

#[derive(PartialEq)]
enum Destruction {
    Future,
    Allocation,
}

impl<F: Future<Output: Send + 'static>> Allocation<F> {
    /// # Safety
    /// `header` must be that of a task that was created from an `F`, and the rest as for [`RawTask::resume`].
    unsafe fn resume(header: NonNull<Header>, scheduler: *mut Scheduler) -> Poll<Output> {
        // SAFETY: The header is the first field of the allocation.
        let Allocation { header, future } = unsafe { header.cast::<Self>().as_ref() };
        // A timer, a wait or an entry of the ready queue can outlive its process.
        if header.state.get() != State::Suspended {
            std::hint::cold_path();
            return Poll::Pending;
        }
        header.state.set(State::Running);
        let _running = Running(&header.state);
        // SAFETY: The future was suspended. The allocation never moves, and the future is only dropped in place.
        let mut future = unsafe { Pin::new_unchecked(&mut **future.get()) };
        // The scheduler knows which process each wait belongs to, so it needs no waker.
        let mut context = task::Context::from_waker(task::Waker::noop());
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
                return Poll::Ready(Box::new(output));
            }
            // SAFETY: The poll has returned, so no other reference is in use. The function only reads and writes fields.
            if !unsafe { &mut *scheduler }.try_continue() {
                return Poll::Pending;
            }
        }
    }

    /// # Safety
    /// As for `resume`. If the allocation is destroyed, no other task may refer to it.
    unsafe fn destroy(header: NonNull<Header>, destruction: Destruction) {
        let allocation = header.cast::<Self>();
        // SAFETY: The header is the first field of the allocation.
        let Allocation { header, future } = unsafe { allocation.as_ref() };
        if header.state.get() == State::Suspended {
            header.state.set(State::Dropped);
            // SAFETY: The future was suspended, and is not used again.
            unsafe { ManuallyDrop::drop(&mut *future.get()) }
        }
        if destruction == Destruction::Allocation && header.state.get() != State::Running {
            // SAFETY: The pointer is from a box, and this is its last use.
            drop(unsafe { Box::from_raw(allocation.as_ptr()) });
        }
    }
}

impl Task {
    #[inline]
    pub fn new<F: Future<Output: Send + 'static> + Send + 'static>(key: ProcessKey, future: F) -> Task {
        let (resume, destroy) = (Allocation::<F>::resume, Allocation::<F>::destroy);
        let header = Header {
            resume,
            destroy,
            key,
            reference_count: Cell::new(1),
            state: Cell::new(State::Suspended),
            flags: TaskFlags::default(),
        };
        Task(
            NonNull::from(Box::leak(Box::new(Allocation {
                header,
                future: UnsafeCell::new(ManuallyDrop::new(future)),
            })))
            .cast(),
        )
    }

    #[inline(always)]
    fn get_header(&self) -> &Header {
        // SAFETY: The allocation exists for as long as any task refers to it.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn get_key(&self) -> ProcessKey {
        self.get_header().key
    }

    #[inline(always)]
    pub fn get_flags(&self) -> &TaskFlags {
        &self.get_header().flags
    }

    #[inline(always)]
    pub fn get_id(&self) -> TaskId {
        TaskId(self.0.addr())
    }

    #[inline(always)]
    pub(super) fn as_raw(&self) -> RawTask {
        RawTask(self.0)
    }

    /// Drops the future, unless it is running. That cancels its waits, so its engine should be available.
    #[inline]
    pub fn drop_future(&self) {
        // SAFETY: As in `resume`.
        unsafe { (self.get_header().destroy)(self.0, Destruction::Future) }
    }
}

impl RawTask {
    /// Polls the future, and polls it again for as long as its own hold is the next event of `scheduler`.
    ///
    /// # Safety
    /// A [`Task`] must still refer to the future. `scheduler` must be valid for the whole call, and no reference to it
    /// may be in use, except inside a poll.
    #[inline(always)]
    pub unsafe fn resume(self, scheduler: *mut Scheduler) -> Poll<Output> {
        // SAFETY: The function is that of this allocation's type, and an allocation is not freed while it is running.
        unsafe { (self.0.as_ref().resume)(self.0, scheduler) }
    }
}

impl Clone for Task {
    #[inline(always)]
    fn clone(&self) -> Task {
        self.get_header().reference_count.update(|count| count.strict_add(1));
        Task(self.0)
    }
}

impl Drop for Task {
    #[inline(always)]
    fn drop(&mut self) {
        let Header { destroy, ref reference_count, .. } = *self.get_header();
        reference_count.update(|count| count - 1);
        if reference_count.get() == 0 {
            // SAFETY: The function is that of this allocation's type, and this was the last reference.
            unsafe { destroy(self.0, Destruction::Allocation) }
        }
    }
}
