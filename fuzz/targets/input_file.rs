//! Reads a table, a Cadmium event file or a line of live input, for ports of each kind and with and without dates.
//!
//! The input's length selects the port and the time base, so that each input is parsed once.

#![no_main]

use std::sync::LazyLock;

use imminent_config::input::{Events, TimeBase, TimeUnit, parse_input_line};
use imminent_config::values::Job;
use imminent_core::dynamic::{Interface, MessageType, Port, PortList};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Values(bool, char, Option<i8>),
    Branch { left: Box<Tree>, rest: Vec<Tree> },
}

static INPUTS: LazyLock<PortList> = LazyLock::new(|| {
    let types = [
        ("out", MessageType::of::<f64>()),
        ("text", MessageType::of::<String>()),
        ("job", MessageType::of::<Job>()),
        ("pair", MessageType::of::<(u8, imminent_core::Time)>()),
        ("tree", MessageType::of::<Tree>()),
    ];
    let ports =
        types.map(|(name, carries)| Port { name: name.into(), message_type: Some(carries), elements: None });
    Interface::new(ports.into(), Vec::new()).inputs
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let time_base = match bytes.len() % 3 {
        0 => TimeBase::new(),
        1 => TimeBase::new().with_unit(TimeUnit::Minute).with_start("2024-03-01".parse().unwrap()),
        _ => TimeBase::new()
            .with_unit(TimeUnit::Nanosecond)
            .with_start("2024-03-01T00:00:00+01:00".parse().unwrap()),
    };
    let port = INPUTS.ports().get(bytes.len() / 3 % (INPUTS.ports().len() + 1)).map(|port| &*port.name);
    match Events::parse_with(bytes, &INPUTS, port, &time_base) {
        Ok(events) => assert!(events.iter().is_sorted_by_key(|(time, ..)| time)),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    let _ = parse_input_line(&INPUTS, &String::from_utf8_lossy(bytes));
});
