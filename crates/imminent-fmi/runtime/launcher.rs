//! The simulator of an FMU that the Python package has exported. That package has no executable, so this program runs
//! the copy of its extension module that is next to it.

#![allow(unsafe_code)]

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    use std::ffi::{CStr, c_char, c_int, c_void};

    const RTLD_LAZY: c_int = 1;
    unsafe extern "C" {
        fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn() -> u8>;
        fn dlerror() -> *const c_char;
    }
    // SAFETY: The arguments are C strings, the extension module defines the function with this signature, and `dlerror`
    // returns a C string after a failure.
    unsafe {
        let library = dlopen(c"./runtime/libimminent.so".as_ptr(), RTLD_LAZY);
        match if library.is_null() { None } else { dlsym(library, c"imminent_serve_fmu".as_ptr()) } {
            Some(serve) => serve().into(),
            None => {
                eprintln!(
                    "error: cannot load the simulator: {}",
                    CStr::from_ptr(dlerror()).to_string_lossy()
                );
                std::process::ExitCode::FAILURE
            }
        }
    }
}

#[cfg(not(unix))]
fn main() {}
