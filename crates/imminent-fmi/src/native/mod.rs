//! The binding to the C interface of FMI 2.0 and 3.0. It has all the `unsafe` code of the importer.
//!
//! # Invariants
//! - An FMU is trusted: its functions have the signatures of the standard, and stay within the lengths that they get.
//! - A function pointer is called only while its [`Library`] is loaded. An [`Instance`] owns a reference to it.
//! - An instance is used by one thread at a time, and is freed once. After a fatal status it is not called again.
//! - Everything that an FMU may keep a pointer to has a stable address, and outlives the instance.

#![allow(unsafe_code)]

#[macro_use]
mod instance;
mod library;
mod log;
mod simulation;
mod values;

pub use instance::Instance;
pub use library::Library;

/// Makes the process call `handler` when it exits normally.
pub fn register_exit_handler(handler: extern "C" fn()) {
    // SAFETY: This is the signature of the C standard, and every function pointer is a valid argument.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    atexit(handler);
}
