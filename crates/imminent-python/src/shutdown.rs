//! Stops the daemon threads that run models before the interpreter finalizes.
//!
//! Before Python 3.14, a thread that needs the GIL during finalization is ended with `pthread_exit`, which aborts the
//! process if Rust frames are on its stack. So such a thread blocks forever instead, as it does in later versions.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::cpython::detach;

/// How long the exit waits for a model that does not return.
const TIMEOUT: Duration = Duration::from_secs(1);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The number of threads that are inside [`guard_thread`] and have not been stopped.
static ACTIVE_THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
    static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Calls `work`. The interpreter's exit waits until it returns or calls [`stop_if_exiting`].
pub fn guard_thread<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_GUARDED.set(false);
            ACTIVE_THREAD_COUNT.fetch_sub(1, Ordering::SeqCst);
        }
    }
    stop_if_exiting();
    let _leave = (!IS_GUARDED.replace(true)).then(|| {
        ACTIVE_THREAD_COUNT.fetch_add(1, Ordering::SeqCst);
        Leave
    });
    work()
}

/// Never returns if another thread is exiting the interpreter.
#[inline]
pub fn stop_if_exiting() {
    if IS_EXITING.load(Ordering::Relaxed) {
        stop_thread();
    }
}

#[cold]
#[inline(never)]
fn stop_thread() {
    if IS_EXITING_THREAD.get() {
        return;
    }
    let block = || {
        ACTIVE_THREAD_COUNT.fetch_sub(IS_GUARDED.get().into(), Ordering::SeqCst);
        loop {
            thread::park();
        }
    };
    Python::try_attach(|py| detach(py, block)).unwrap_or_else(block)
}

/// Stop the other threads that run models. It is registered with `atexit`.
#[pyfunction]
pub fn stop_threads(py: Python<'_>) {
    IS_EXITING_THREAD.set(true);
    IS_EXITING.store(true, Ordering::SeqCst);
    let deadline = Instant::now() + TIMEOUT;
    detach(py, || {
        while ACTIVE_THREAD_COUNT.load(Ordering::SeqCst) > 0 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    });
}
