//! Reads a look-up table, as a whole and by one column.

#![no_main]

use imminent::input::{TimeBase, TimeUnit, read_lookup_table};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    for column in [None, Some("first")] {
        if let Err(error) = read_lookup_table(&file, column, &TimeBase::new().with_unit(TimeUnit::Minute)) {
            assert!(!error.to_string().is_empty(), "the error has a message");
        }
    }
});
