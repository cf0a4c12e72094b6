//! Signals that ask a command to stop: SIGINT (Ctrl-C), SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

/// The exit code that shells expect after Ctrl-C.
pub const EXIT_CODE: u8 = 130;

static IS_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Installs handlers, after which a signal only sets [`is_requested`]. A second signal exits the process, in case a
/// step never returns. Panics if the operating system rejects a handler.
pub fn install_handlers() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| platform::install_handlers().expect("the signals can be handled"));
}

pub fn is_requested() -> bool {
    IS_REQUESTED.load(Ordering::Relaxed)
}

/// Has the effect of a first signal.
pub fn request_stop() {
    IS_REQUESTED.store(true, Ordering::Relaxed);
}

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::time::{Duration, Instant};
    use std::{io, mem, ptr, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    use super::{EXIT_CODE, IS_REQUESTED};

    pub fn install_handlers() -> io::Result<()> {
        // `nohup` starts a process with SIGHUP ignored.
        let signals = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
        for signal in signals.clone() {
            signal_hook::flag::register(signal, IS_REQUESTED.clone())?;
        }
        let mut signals = Signals::new(signals)?;
        thread::spawn(move || {
            let mut first_signal_time = None;
            for signal in &mut signals {
                if first_signal_time.get_or_insert_with(Instant::now).elapsed()
                    > get_debounce_interval(signal)
                {
                    signal_hook::low_level::exit(EXIT_CODE.into());
                }
            }
        });
        Ok(())
    }

    /// Returns how long after the first signal `signal` counts as its duplicate. `timeout` signals both the process
    /// and its group, and a closed terminal sends SIGHUP from both the kernel and the shell.
    fn get_debounce_interval(signal: c_int) -> Duration {
        Duration::from_millis(if signal == SIGINT { 200 } else { 1000 })
    }

    #[allow(unsafe_code, reason = "neither std nor signal-hook reports the disposition of a signal")]
    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros is a valid `sigaction`. With a null new action, the call only writes to `action`.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::flag;

    use super::{EXIT_CODE, IS_REQUESTED};

    pub fn install_handlers() -> std::io::Result<()> {
        [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
            flag::register_conditional_shutdown(signal, EXIT_CODE.into(), IS_REQUESTED.clone())?;
            flag::register(signal, IS_REQUESTED.clone()).map(drop)
        })
    }
}
