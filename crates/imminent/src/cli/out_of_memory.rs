//! Ends a command with a clear error if it runs out of memory after the checks of the build, as when a queue grows
//! without bound. The system would otherwise abort or kill it.
//!
//! When little memory remains, the run is stopped between two steps, so that it can close its files. If the process
//! grows too fast for that, or an allocation fails, it exits at once and lists the files that are incomplete.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Once, OnceLock};
use std::thread;
use std::time::Duration;

use imminent_core::memory_limit::{MemoryUsage, OutOfMemory};

use crate::cli::interrupt;

const EXIT_CODE: i32 = 1;
/// The process exits when it keeps growing while fewer bytes remain. A run is stopped at twice that, or more.
const MIN_HEADROOM: u64 = 48 << 20;
/// An upper bound on the bytes per second at which the process can fill new pages.
const MAX_GROWTH_RATE: f64 = 4e9;
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Twice the number of files that a command can write.
const MAX_NOTE_COUNT: usize = 16;

static STOP_REASON: OnceLock<String> = OnceLock::new();
/// The line of each [`ExitNote`], and whether it still applies. A signal handler can read them, as they have no lock.
static NOTES: [OnceLock<(String, AtomicBool)>; MAX_NOTE_COUNT] = [const { OnceLock::new() }; _];

/// A note about a file, which is printed if the process exits for lack of memory while this value exists.
pub struct ExitNote(Option<&'static AtomicBool>);

impl ExitNote {
    pub fn new(text: &str) -> ExitNote {
        static NOTE_COUNT: AtomicUsize = AtomicUsize::new(0);
        let slot = NOTES.get(NOTE_COUNT.fetch_add(1, Ordering::Relaxed));
        ExitNote(slot.map(|slot| &slot.get_or_init(|| (format!("note: {text}\n"), true.into())).1))
    }
}

impl Drop for ExitNote {
    fn drop(&mut self) {
        self.0.inspect(|applies| applies.store(false, Ordering::Relaxed));
    }
}

/// Installs the handler for a failed allocation, and starts the thread that monitors the resident memory.
pub fn install_handlers() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // Without either, the system's own handling remains.
        #[cfg(target_os = "linux")]
        let _ = handle_failed_allocation();
        let _ = thread::Builder::new().stack_size(128 << 10).spawn(monitor_resident_memory);
    });
}

/// Stops the command as a signal does, except that it replaces no file and fails with `reason`.
pub fn request_stop(reason: String) {
    STOP_REASON.get_or_init(|| reason);
    interrupt::request_stop();
}

/// Returns the argument of [`request_stop`], if it has been called.
pub fn get_stop_reason() -> Option<&'static str> {
    STOP_REASON.get().map(String::as_str)
}

/// Detects that the process is using up the last of the memory, and not merely that others have left little.
#[derive(Default)]
struct GrowthDetector {
    /// The resident bytes when the headroom was last sufficient.
    safe_resident: Option<u64>,
}

impl GrowthDetector {
    /// Returns whether the process has grown by more than `headroom` since that fell below `min_headroom`.
    fn update(&mut self, resident: u64, headroom: u64, min_headroom: u64) -> bool {
        let safe_resident = self.safe_resident.filter(|_| headroom < min_headroom).unwrap_or(resident);
        self.safe_resident = Some(safe_resident);
        resident > safe_resident + headroom
    }
}

fn monitor_resident_memory() {
    let [mut stop_detector, mut exit_detector]: [GrowthDetector; 2] = Default::default();
    while let Some(usage) = MemoryUsage::read()
        && let headrooms = usage.list_headrooms().into_iter().filter(|it| it.limit.counts_resident_pages())
        && let Some(headroom) = headrooms.min_by_key(|headroom| headroom.bytes)
    {
        let error = OutOfMemory { required_bytes: None, headroom };
        let stop_headroom = (2 * MIN_HEADROOM).max(usage.resident / 16);
        if exit_detector.update(usage.resident, headroom.bytes, MIN_HEADROOM) {
            anstream::eprint!("error: {error}\n{}", String::from_iter(iter_notes()));
            signal_hook::low_level::exit(EXIT_CODE);
        } else if stop_detector.update(usage.resident, headroom.bytes, stop_headroom) {
            request_stop(error.to_string());
        }
        let seconds = headroom.bytes.max(MIN_HEADROOM) as f64 / MAX_GROWTH_RATE / 2.0;
        thread::sleep(Duration::from_secs_f64(seconds).min(MAX_POLL_INTERVAL));
    }
}

fn iter_notes() -> impl Iterator<Item = &'static str> {
    let notes = NOTES.iter().filter_map(OnceLock::get);
    notes.filter(|(_, applies)| applies.load(Ordering::Relaxed)).map(|(line, _)| line.as_str())
}

/// Rust aborts when an allocation fails, which leaves `ENOMEM` in `errno`. Any other abort goes on as usual.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "stable Rust has no hook for a failed allocation")]
fn handle_failed_allocation() -> std::io::Result<signal_hook::SigId> {
    const MESSAGE: &str = "error: the model does not fit in memory: the system refused an allocation, as it does at \
        the limit of `ulimit -v` or `ulimit -d`\n";
    let handle_abort = || {
        if std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
            for line in [MESSAGE].into_iter().chain(iter_notes()) {
                // SAFETY: the pointer and the length are those of `line`.
                unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
            }
            signal_hook::low_level::exit(EXIT_CODE);
        }
    };
    // SAFETY: the handler only reads `errno` and atomics, and calls `write` and `_exit`, which are async-signal-safe.
    unsafe { signal_hook::low_level::register(signal_hook::consts::SIGABRT, handle_abort) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_growth_into_the_last_memory_is_detected() {
        let mut detector = GrowthDetector::default();
        let readings = [(100, 900), (950, 50), (950, 10), (955, 5), (958, 2)];
        let detections = readings.map(|(resident, headroom)| detector.update(resident, headroom, 48));
        assert_eq!(detections, [false, false, false, false, true]);
    }
}
