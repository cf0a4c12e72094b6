use std::io::ErrorKind;

use imminent::prelude::*;
use imminent_analysis::trace::{Format, OutputWriter, Selection, Trace};

use crate::trace::models::{create_chain, trace_bytes};

fn iter_formats() -> impl Iterator<Item = Format> {
    Format::names().map(|name| name.parse().unwrap())
}

/// A slice simulates a disk with a fixed capacity.
#[test]
fn full_disk_is_an_error_in_every_format() {
    for format in iter_formats() {
        let size = trace_bytes(create_chain("e", 3000, &[("1", 3.0)]), format, &[]).len();
        for capacity in [0, size / 2, size - 1] {
            let (mut simulation, mut disk) = (create_chain("e", 3000, &[("1", 3.0)]), vec![0; capacity]);
            let result = Trace::new(&mut disk[..], format, Selection::all(&simulation), &simulation)
                .and_then(|mut trace| {
                    simulation.run_with(&mut trace).unwrap();
                    trace.finish(&simulation)
                });
            assert_eq!(result.unwrap_err().kind(), ErrorKind::WriteZero, "{format:?} with {capacity} bytes");
        }
    }
}

#[test]
fn failed_write_pauses_run() {
    let times = Vec::from_iter((0..20_000).map(|time| time.to_string()));
    let mut simulation = create_chain("e", 1, &Vec::from_iter(times.iter().map(|time| (&**time, 1))));
    let mut outputs = OutputWriter::new(&mut [][..]);
    assert_eq!(simulation.run_with(&mut outputs), Ok(StopReason::Paused));
    assert!(outputs.finish().is_err());
}

#[test]
fn model_error_leaves_trace_of_earlier_steps() {
    for format in iter_formats().filter(|&format| format != Format::Cadmium) {
        let (mut simulation, mut file) = (create_chain("e", 1, &[("1", 3), ("2", 4), ("2", 5)]), Vec::new());
        let mut trace = Trace::new(&mut file, format, Selection::all(&simulation), &simulation).unwrap();
        assert!(simulation.run_with(&mut trace).is_err());
        drop(trace);
        assert_eq!(file, trace_bytes(create_chain("e", 1, &[("1", 3)]), format, &[]), "{format:?}");
    }
}
