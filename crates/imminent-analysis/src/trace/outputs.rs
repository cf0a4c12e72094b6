//! Writes the outputs of the top model as CSV.

use std::io::{self, Write};
use std::ops::ControlFlow;

use imminent_core::Time;
use imminent_core::dynamic::{AnyMessage, PortList};
use imminent_core::observe::{Observer, Step};

use crate::trace::spreadsheet;
use crate::trace::value::{MessageSerializer, is_integer_type, push_time_as_float};
use crate::trace::write_buffer::WriteBuffer;

/// An observer that writes the outputs of the top model as CSV, with the header `time,port,value`.
///
/// Writes are buffered. A failed write pauses the run, and [`finish`](Self::finish) returns the error.
///
/// ```
/// # use imminent_core::prelude::*;
/// # use imminent_analysis::trace::OutputWriter;
/// # let mut simulation = Simulation::new(Coupled::new())?;
/// let mut csv = Vec::new();
/// let mut outputs = OutputWriter::new(&mut csv);
/// simulation.run_with(&mut outputs)?;
/// outputs.finish()?;
/// assert_eq!(csv, b"time,port,value\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OutputWriter<W: Write> {
    buffer: WriteBuffer<W>,
    serializer: MessageSerializer,
    error: Option<io::Error>,
    flushes_each_step: bool,
    /// Whether every port carries integers, once the ports are known.
    has_only_integers: Option<bool>,
}

impl<W: Write> OutputWriter<W> {
    /// Creates a writer that writes to `out`.
    pub fn new(out: W) -> Self {
        OutputWriter {
            buffer: WriteBuffer::new(out, "time,port,value\n"),
            serializer: MessageSerializer::default(),
            error: None,
            flushes_each_step: false,
            has_only_integers: None,
        }
    }

    /// Sets whether to flush after each step, as a real-time run requires.
    #[must_use]
    pub fn with_flush_per_step(mut self, flushes_each_step: bool) -> Self {
        self.flushes_each_step = flushes_each_step;
        self
    }

    /// Writes the buffered rows.
    ///
    /// # Errors
    /// Returns the I/O error of the write.
    pub fn flush(&mut self) -> io::Result<()> {
        self.buffer.flush()
    }

    /// Writes the remaining rows.
    ///
    /// # Errors
    /// Returns the first I/O error that occurred while observing or flushing.
    pub fn finish(mut self) -> io::Result<()> {
        self.error.take().map_or_else(|| self.flush(), Err)
    }

    /// Declares the ports of the rows that [`write_row`](Self::write_row) adds. Only the first call has an effect.
    ///
    /// Integers are written as floats, such as `3.0`, unless every port carries integers. So readers infer one type
    /// for the column `value` from any rows.
    #[inline]
    pub fn declare_ports(&mut self, ports: &PortList) {
        self.has_only_integers.get_or_insert_with(|| {
            ports.ports().iter().all(|port| port.message_type.is_some_and(is_integer_type))
        });
    }

    /// Appends a row for a message that was not observed in a step.
    ///
    /// # Errors
    /// Returns the I/O error if the buffer is full and cannot be written.
    #[inline]
    pub fn write_row(&mut self, time: Time, port: &str, message: &dyn AnyMessage) -> io::Result<()> {
        let row = &mut self.buffer.rows;
        push_time_as_float(row, time);
        row.push(b',');
        spreadsheet::push_name(row, port);
        row.push(b',');
        self.serializer.begin_step();
        match self.serializer.serialize(message).0 {
            number if number.is_number() && self.has_only_integers != Some(true) => number.push_as_float(row),
            value => spreadsheet::push_value(row, value),
        }
        self.buffer.end_row()
    }

    fn write_step(&mut self, step: &Step<'_>) -> io::Result<()> {
        let ports = &step.interface().outputs;
        self.declare_ports(ports);
        step.outputs()
            .try_for_each(|output| self.write_row(step.time(), &ports.label(output.port), output.message))?;
        if self.flushes_each_step && !self.buffer.rows.is_empty() { self.flush() } else { Ok(()) }
    }
}

impl<W: Write> Observer for OutputWriter<W> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if self.error.is_none() {
            self.error = self.write_step(step).err();
        }
        if self.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn needs_only_outputs(&self) -> bool {
        true
    }
}

/// Flushes the buffered rows after an early return, such as one caused by a model error.
impl<W: Write> Drop for OutputWriter<W> {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
