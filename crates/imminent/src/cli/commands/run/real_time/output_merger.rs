//! Merges the outputs of several nodes into one CSV file.

use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use imminent_analysis::trace::OutputWriter;
use imminent_core::Time;
use imminent_core::dynamic::AnyMessage;
use imminent_core::observe::{Observer, Step, StepKey};

use crate::cli::output_file::Writer;

/// The row order of a single process: by time, step, sender index and sequence number.
type SortKey = (Time, StepKey, Option<usize>, u64);

/// Buffers each row until every node has advanced past its time.
pub struct OutputMerger(Mutex<State>);

struct State {
    /// The next event time of each node.
    next_times: Vec<Time>,
    pending_rows: BTreeMap<SortKey, (String, Box<dyn AnyMessage>)>,
    row_count: u64,
    writer: OutputWriter<Writer>,
    write_error: Option<io::Error>,
}

impl OutputMerger {
    pub fn new(node_count: usize, writer: Writer) -> OutputMerger {
        Self(Mutex::new(State {
            next_times: vec![Time::ZERO; node_count],
            pending_rows: BTreeMap::new(),
            row_count: 0,
            writer: OutputWriter::new(writer),
            write_error: None,
        }))
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records the next event time of a node, and writes the rows that precede the next events of all nodes.
    pub fn advance(&self, node_index: usize, next_time: Time) {
        let mut state = self.lock_state();
        state.next_times[node_index] = next_time;
        if state.write_error.is_none() {
            state.write_error = state.write_ready_rows().err();
        }
    }

    pub fn finish(&self) -> io::Result<()> {
        let mut state = self.lock_state();
        state.next_times.clear();
        state.write_error.take().map_or_else(|| state.write_ready_rows(), Err)
    }
}

impl State {
    fn write_ready_rows(&mut self) -> io::Result<()> {
        let horizon = self.next_times.iter().copied().min().unwrap_or(Time::INFINITY);
        while let Some(row) = self.pending_rows.first_entry().filter(|row| row.key().0 < horizon) {
            let ((time, ..), (port, message)) = row.remove_entry();
            self.writer.write_row(time, &port, &*message)?;
        }
        self.writer.flush()
    }
}

impl Observer for &OutputMerger {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let mut state = self.lock_state();
        state.writer.declare_ports(&step.interface().outputs);
        for output in step.outputs() {
            state.row_count += 1;
            let key = (step.time(), step.key(), output.sender.map(|sender| sender.index()), state.row_count);
            let port = step.interface().outputs.label(output.port).into();
            state.pending_rows.insert(key, (port, output.message.boxed()));
        }
        if state.write_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn needs_only_outputs(&self) -> bool {
        true
    }
}
