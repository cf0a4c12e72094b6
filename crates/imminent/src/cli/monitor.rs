//! A thread that polls for signals and progress, so that the simulation loop never reads a clock.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Calls `work` on this thread while another thread calls `poll` periodically. Polling stops before this returns.
pub fn run_with_monitor<T>(mut poll: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || {
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                poll();
            }
        });
        work()
    })
}
