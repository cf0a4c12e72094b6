//! The callbacks that an FMU gets, and the log that they write.

use std::collections::VecDeque;
use std::ffi::{CStr, VaList, c_char, c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

const MAX_MESSAGE_COUNT: usize = 10;
const MAX_MESSAGE_BYTES: usize = 1000;

pub const WARNING: c_int = 1;
pub const DISCARD: c_int = 2;
pub const FATAL: c_int = 4;

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut c_void;
    fn free(pointer: *mut c_void);
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: VaList) -> c_int;
}

/// The messages of one instance. An FMU may log from any thread.
#[derive(Default)]
pub struct Log(Mutex<Messages>);

#[derive(Default)]
pub struct Messages {
    pub latest: VecDeque<String>,
    pub first_warning: Option<String>,
}

impl Log {
    pub fn lock(&self) -> MutexGuard<'_, Messages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, status: c_int, message: &CStr) {
        let bytes = &message.to_bytes()[..message.count_bytes().min(MAX_MESSAGE_BYTES)];
        let text = String::from_utf8_lossy(bytes).replace(char::is_control, " ").trim().to_owned();
        let mut messages = self.lock();
        if status == WARNING {
            messages.first_warning.get_or_insert_with(|| text.clone());
        }
        if messages.latest.len() == MAX_MESSAGE_COUNT {
            messages.latest.pop_front();
        }
        messages.latest.push_back(text);
    }
}

pub type Fmi3Logger = unsafe extern "C" fn(*const Log, c_int, *const c_char, *const c_char);

/// # Safety
/// `log` and `message` must each be null or valid.
pub unsafe extern "C" fn log_message(
    log: *const Log,
    status: c_int,
    _: *const c_char,
    message: *const c_char,
) {
    // SAFETY: The FMU passes back the pointer that it got, whose target outlives the instance.
    if let Some(log) = unsafe { log.as_ref() }.filter(|_| !message.is_null()) {
        // SAFETY: `message` is a C string.
        log.record(status, unsafe { CStr::from_ptr(message) });
    }
}

/// # Safety
/// As for [`log_message`]. `arguments` must match `format`, as for `printf`.
unsafe extern "C" fn log_formatted(
    log: *const Log,
    _instance_name: *const c_char,
    status: c_int,
    category: *const c_char,
    format: *const c_char,
    arguments: ...
) {
    let mut buffer: [c_char; MAX_MESSAGE_BYTES + 1] = [0; _];
    if !format.is_null() {
        // SAFETY: `vsnprintf` does not write the last byte of `buffer`, which therefore is a C string.
        unsafe {
            vsnprintf(buffer.as_mut_ptr(), MAX_MESSAGE_BYTES, format, arguments);
            log_message(log, status, category, buffer.as_ptr());
        }
    }
}

/// `fmi2CallbackFunctions`.
#[repr(C)]
pub struct Fmi2Callbacks {
    logger: unsafe extern "C" fn(*const Log, *const c_char, c_int, *const c_char, *const c_char, ...),
    allocate: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    step_finished: *const c_void,
    environment: *const Log,
}

impl Fmi2Callbacks {
    pub fn new(log: *const Log) -> Fmi2Callbacks {
        let step_finished = std::ptr::null();
        Fmi2Callbacks { logger: log_formatted, allocate: calloc, free, step_finished, environment: log }
    }
}
