//! Parses the `modelDescription.xml` of an FMU.

#![no_main]

libfuzzer_sys::fuzz_target!(|xml: &str| match imminent::fmu::validate_description(xml) {
    Ok(variable_count) => assert!(variable_count < xml.len(), "each variable is an element"),
    Err(message) => assert!(!message.is_empty(), "the error has a message"),
});
