//! The shared library of an exported FMU. It implements the C interface of FMI 3.0 by forwarding each call to a simulator
//! process. The build script compiles it with `rustc` alone, so it uses only `std`.
//!
//! # Safety
//! Every function requires what the standard does: each pointer is valid for its stated length, an instance or a state
//! comes from this library and has not been freed, and one thread at a time uses an instance.

#![cfg(unix)]
#![allow(unsafe_code, non_snake_case, missing_docs, clippy::missing_safety_doc)]

mod connection;
#[path = "../src/export/protocol.rs"]
mod protocol;
mod unsupported;

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use connection::Connection;
use protocol::operation;

const OK: c_int = 0;
const ERROR: c_int = 3;

type Text = *const c_char;
/// An `fmi3FMUState`, which is a serialized state.
type State = Option<Box<Vec<u8>>>;

#[derive(Clone, Copy)]
struct Logger {
    environment: *mut c_void,
    callback: Option<unsafe extern "C" fn(*mut c_void, c_int, Text, Text)>,
}

impl Logger {
    fn log_error(self, message: &str) {
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        if let Some(callback) = self.callback {
            // SAFETY: The importer gave the callback and its environment. The strings are C strings.
            unsafe { callback(self.environment, ERROR, c"logStatusError".as_ptr(), message.as_ptr()) };
        }
    }
}

pub struct Instance {
    connection: Connection,
    logger: Logger,
}

/// Runs the body of an FMI function, logs its error, and returns the status.
fn run(instance: Option<&mut Instance>, body: impl FnOnce(&mut Connection) -> Result<(), String>) -> c_int {
    let Some(Instance { connection, logger }) = instance else { return ERROR };
    body(connection).inspect_err(|message| logger.log_error(message)).map_or(ERROR, |()| OK)
}

/// `pointer` may be null if `length` is 0.
unsafe fn borrow_slice<'a, T>(pointer: *const T, length: usize) -> &'a [T] {
    // SAFETY: The caller guarantees `length` elements.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer, length) } }
}

unsafe fn borrow_text<'a>(text: Text) -> &'a [u8] {
    // SAFETY: The caller guarantees a C string.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// Writes an output argument, which may be uninitialized or null.
unsafe fn write_output<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: The caller guarantees that it can be written.
        unsafe { pointer.write(value) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3GetVersion() -> Text {
    c"3.0".as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3InstantiateCoSimulation(
    _name: Text,
    token: Text,
    resources: Text,
    _is_visible: bool,
    _is_logging: bool,
    uses_event_mode: bool,
    allows_early_return: bool,
    _intermediate_variables: *const u32,
    _intermediate_variable_count: usize,
    environment: *mut c_void,
    callback: Option<unsafe extern "C" fn(*mut c_void, c_int, Text, Text)>,
    _intermediate_update: *const c_void,
) -> Option<Box<Instance>> {
    // SAFETY: Both are C strings or null.
    let (token, resources) =
        unsafe { (borrow_text(token), Path::new(OsStr::from_bytes(borrow_text(resources)))) };
    let logger = Logger { environment, callback };
    let instantiate = || {
        let mut connection = Connection::open(resources)
            .map_err(|error| format!("cannot start the simulator in `{}`: {error}", resources.display()))?;
        connection.request(
            operation::INSTANTIATE,
            &[uses_event_mode.into(), allows_early_return.into()],
            token,
        )?;
        Ok(Box::new(Instance { connection, logger }))
    };
    instantiate().inspect_err(|message: &String| logger.log_error(message)).ok()
}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3FreeInstance(_instance: Option<Box<Instance>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3EnterInitializationMode(
    instance: Option<&mut Instance>,
    _has_tolerance: bool,
    _tolerance: f64,
    start_time: f64,
    _has_stop_time: bool,
    _stop_time: f64,
) -> c_int {
    run(instance, |it| it.request(operation::ENTER_INITIALIZATION, &[start_time.to_bits()], &[]).map(drop))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3DoStep(
    instance: Option<&mut Instance>,
    time: f64,
    step_size: f64,
    _is_final: bool,
    needs_event: *mut bool,
    is_terminated: *mut bool,
    is_early: *mut bool,
    end_time: *mut f64,
) -> c_int {
    run(instance, |connection| {
        let words =
            connection.request(operation::DO_STEP, &[time.to_bits(), step_size.to_bits()], &[])?.words;
        // SAFETY: These are output arguments.
        unsafe {
            write_output(needs_event, words[0] != 0);
            write_output(is_terminated, words[1] != 0);
            write_output(is_early, words[2] != 0);
            write_output(end_time, f64::from_bits(words[3]));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3UpdateDiscreteStates(
    instance: Option<&mut Instance>,
    needs_iteration: *mut bool,
    is_terminated: *mut bool,
    nominals_changed: *mut bool,
    states_changed: *mut bool,
    has_next_time: *mut bool,
    next_time: *mut f64,
) -> c_int {
    run(instance, |connection| {
        let words = connection.request(operation::UPDATE_DISCRETE_STATES, &[], &[])?.words;
        // SAFETY: These are output arguments.
        unsafe {
            for flag in [needs_iteration, nominals_changed, states_changed, has_next_time] {
                write_output(flag, false);
            }
            write_output(is_terminated, words[0] != 0);
            write_output(next_time, 0.0);
        }
        Ok(())
    })
}

/// Defines the functions whose only argument is the instance.
macro_rules! forward_operations {
    ($($name:ident: $code:ident,)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(instance: Option<&mut Instance>) -> c_int {
            run(instance, |connection| connection.request(operation::$code, &[], &[]).map(drop))
        }
    )*};
}

forward_operations! {
    fmi3ExitInitializationMode: EXIT_INITIALIZATION,
    fmi3EnterEventMode: ENTER_EVENT_MODE,
    fmi3EnterStepMode: ENTER_STEP_MODE,
    fmi3Terminate: TERMINATE,
    fmi3Reset: RESET,
}

/// Defines the getter and the setter of each type that variables have. All have 64 bits, so each value is a word.
macro_rules! forward_accessors {
    ($($get:ident, $set:ident: $type_name:literal;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $get(
            instance: Option<&mut Instance>, references: *const u32, count: usize, values: *mut u64, value_count: usize,
        ) -> c_int {
            run(instance, |connection| {
                // SAFETY: `references` has `count` elements.
                let references = Vec::from_iter(unsafe { borrow_slice(references, count) }.iter().map(|&it| it.into()));
                let words = connection.request(operation::GET, &references, $type_name.as_bytes())?.words;
                for (index, &word) in words.iter().take(value_count).enumerate() {
                    // SAFETY: `values` has `value_count` elements, and their type has 64 bits.
                    unsafe { values.add(index).write(word) };
                }
                Ok(())
            })
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $set(
            instance: Option<&mut Instance>, references: *const u32, count: usize, values: *const u64, value_count: usize,
        ) -> c_int {
            // SAFETY: The arrays have the given lengths.
            let (references, values) = unsafe { (borrow_slice(references, count), borrow_slice(values, value_count)) };
            run(instance, |connection| {
                if values.len() != count {
                    return Err(format!("expected one value for each of {count} variables of type {}", $type_name));
                }
                let words = Vec::from_iter(references.iter().map(|&it| it.into()).chain(values.iter().copied()));
                connection.request(operation::SET, &words, $type_name.as_bytes()).map(drop)
            })
        }
    )*};
}

forward_accessors! {
    fmi3GetFloat64, fmi3SetFloat64: "Float64";
    fmi3GetInt64, fmi3SetInt64: "Int64";
    fmi3GetUInt64, fmi3SetUInt64: "UInt64";
}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3GetFMUState(instance: Option<&mut Instance>, state: &mut State) -> c_int {
    run(instance, |connection| {
        **state.get_or_insert_default() = connection.request(operation::SAVE_STATE, &[], &[])?.bytes;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3SetFMUState(instance: Option<&mut Instance>, state: Option<&Vec<u8>>) -> c_int {
    run(instance, |it| it.request(operation::RESTORE_STATE, &[], state.ok_or("the state is null")?).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn fmi3FreeFMUState(_instance: *mut Instance, state: Option<&mut State>) -> c_int {
    drop(state.map(Option::take));
    OK
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3SerializedFMUStateSize(
    _: *mut Instance,
    state: Option<&Vec<u8>>,
    size: *mut usize,
) -> c_int {
    // SAFETY: `size` is an output argument.
    state.map(|state| unsafe { write_output(size, state.len()) }).map_or(ERROR, |()| OK)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3SerializeFMUState(
    instance: Option<&mut Instance>,
    state: Option<&Vec<u8>>,
    bytes: *mut u8,
    size: usize,
) -> c_int {
    run(instance, |_| {
        let state = state.filter(|state| state.len() <= size).ok_or("the state is null or exceeds `size`")?;
        // SAFETY: `bytes` has `size` elements.
        unsafe { bytes.copy_from_nonoverlapping(state.as_ptr(), state.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fmi3DeserializeFMUState(
    _instance: *mut Instance,
    bytes: *const u8,
    size: usize,
    state: *mut State,
) -> c_int {
    // SAFETY: `bytes` has `size` elements, and `state` is an output argument.
    unsafe { write_output(state, Some(Box::new(borrow_slice(bytes, size).into()))) };
    OK
}
