//! Wakes a waiting thread.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Wakes a waiting thread from any other thread. If no thread is waiting, the next wait returns at once.
#[derive(Debug, Default)]
pub struct Notifier {
    is_notified: Mutex<bool>,
    changed: Condvar,
}

impl Notifier {
    /// Ends the current wait, or the next one if no thread is waiting.
    pub fn notify(&self) {
        if !std::mem::replace(&mut *lock(&self.is_notified), true) {
            self.changed.notify_one();
        }
    }

    /// Blocks until a notification arrives or `timeout` elapses, and returns whether one arrived.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut is_notified = lock(&self.is_notified);
        if !timeout.is_zero() {
            let result = self.changed.wait_timeout_while(is_notified, timeout, |is_notified| !*is_notified);
            is_notified = result.unwrap_or_else(PoisonError::into_inner).0;
        }
        std::mem::take(&mut *is_notified)
    }
}

/// Ignores poisoning, since no panic can leave this crate's locked data inconsistent.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
