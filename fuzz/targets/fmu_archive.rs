//! Reads the ZIP archive of an FMU.

#![no_main]

use std::path::Component;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match imminent::fmu::validate_archive(bytes) {
    Ok(paths) =>
        assert!(paths.iter().flat_map(|path| path.components()).all(|it| matches!(it, Component::Normal(_)))),
    Err(message) => assert!(!message.is_empty(), "the error has a message"),
});
