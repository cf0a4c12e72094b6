//! The observer that converts steps to trace rows.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use imminent_core::dynamic::{AnyMessage, PortId, PortList};
use imminent_core::observe::{Observer, Sent, Step, Transition};
use imminent_core::{Simulation, Time};

use crate::get_event_name;
use crate::trace::callback::{CallbackWriter, TraceRow};
use crate::trace::format::Format;
use crate::trace::row::{Direction, PortEvent, RowHeader, RowWriter, StateEvent};
use crate::trace::selection::{SelectedComponent, Selection};
use crate::trace::value::MessageSerializer;

/// An observer that streams messages and states to a file.
///
/// A failed write pauses the run, and [`finish`](Self::finish) returns the error. A trace that is dropped without
/// `finish`, for example after a model error, still leaves a valid file.
///
/// ```
/// # use imminent_core::prelude::*;
/// # use imminent_analysis::trace::Trace;
/// # let mut simulation = Simulation::new(Coupled::new())?;
/// # let directory = tempfile::tempdir()?;
/// # let directory = directory.path();
/// let mut trace = Trace::create(directory.join("run.jsonl"), &simulation)?;
/// simulation.run_until_with(Time::whole(100), &mut trace)?;
/// trace.finish(&simulation)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Trace<'out> {
    selection: Selection,
    rows: RowEmitter<'out>,
    format: Format,
    error: Option<io::Error>,
    is_closed: bool,
}

struct RowEmitter<'out> {
    writer: Box<dyn RowWriter + 'out>,
    serializer: MessageSerializer,
    time: Time,
    step: u64,
}

impl<'out> Trace<'out> {
    /// Creates a file at `path` and traces everything to it, in the format that its extension denotes.
    ///
    /// # Errors
    /// Returns an error if the extension is unknown or the file cannot be written.
    pub fn create(path: impl AsRef<Path>, simulation: &Simulation) -> io::Result<Self> {
        let format = Format::from_path(path.as_ref()).map_err(io::Error::other)?;
        Trace::new(File::create(path)?, format, Selection::all(simulation), simulation)
    }

    /// Starts a buffered trace, whose first rows are the current states.
    ///
    /// # Errors
    /// Returns the I/O error if the header or these rows cannot be written, or if the format cannot hold the model.
    pub fn new(
        out: impl Write + Send + 'out,
        format: Format,
        selection: Selection,
        simulation: &Simulation,
    ) -> io::Result<Self> {
        let writer = format.open(Box::new(out), &selection, simulation)?;
        Trace::with_writer(writer, format, selection, simulation)
    }

    /// Starts a trace that passes each row to `receive`, beginning with the current states.
    pub fn with_callback(
        receive: impl FnMut(TraceRow<'_>) + Send + 'out,
        selection: Selection,
        simulation: &Simulation,
    ) -> Self {
        let trace =
            Trace::with_writer(Box::new(CallbackWriter(receive)), Format::Text, selection, simulation);
        trace.expect("a callback does no I/O")
    }

    fn with_writer(
        writer: Box<dyn RowWriter + 'out>,
        format: Format,
        selection: Selection,
        simulation: &Simulation,
    ) -> io::Result<Self> {
        let mut rows =
            RowEmitter { writer, serializer: MessageSerializer::default(), time: simulation.now(), step: 0 };
        rows.write_all_states(&selection, simulation)?;
        Ok(Trace { selection, rows, format, error: None, is_closed: false })
    }

    /// Completes the file.
    ///
    /// # Errors
    /// Returns the first I/O error of any write.
    pub fn finish(mut self, simulation: &Simulation) -> io::Result<()> {
        self.is_closed = true;
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        if self.format == Format::Cadmium {
            self.rows.write_all_states(&self.selection, simulation)?;
        }
        self.rows.writer.close()
    }

    fn write_step(&mut self, step: &Step<'_>) -> io::Result<()> {
        if !self.selection.is_dynamic() {
            return self.write_events(step);
        }
        // A component that was added in a step that was not traced is first seen in a transition.
        let components = step.transitions().map(|it| it.component()).chain(step.added());
        components.for_each(|component| self.selection.insert(component));
        self.write_events(step)?;
        let changes = step.added().map(|it| ("added", it)).chain(step.removed().map(|it| ("removed", it)));
        for (name, component) in changes {
            if let Some(selected) = self.selection.component(component.index()) {
                self.rows.write_state(selected, StateEvent { name, component })?;
            }
        }
        step.removed().for_each(|component| self.selection.remove(component));
        Ok(())
    }

    fn write_events(&mut self, step: &Step<'_>) -> io::Result<()> {
        let Trace { selection, rows, format, .. } = self;
        (rows.time, rows.step) = (step.time(), step.number());
        rows.serializer.begin_step();
        if *format == Format::Cadmium {
            return rows.write_by_component(selection, step);
        }
        step.sent().try_for_each(|sent| rows.write_output(selection, sent))?;
        if let Some(top) = selection.top() {
            let ports = (Direction::Output, &step.interface().outputs);
            step.outputs()
                .try_for_each(|output| rows.write_message(top, None, ports, output.port, output.message))?;
        }
        step.transitions().try_for_each(|transition| rows.write_transition(selection, transition))
    }
}

impl RowEmitter<'_> {
    fn write_all_states(&mut self, selection: &Selection, simulation: &Simulation) -> io::Result<()> {
        simulation.components().try_for_each(|component| match selection.component(component.index()) {
            Some(selected) => {
                self.write_state(selected, StateEvent { name: get_event_name(None), component })
            }
            None => Ok(()),
        })
    }

    /// Writes a step in Cadmium's order, in which each component's outputs directly precede its new state.
    fn write_by_component(&mut self, selection: &Selection, step: &Step<'_>) -> io::Result<()> {
        let mut sent = step.sent().peekable();
        step.transitions().try_for_each(|transition| {
            let index = transition.component().index();
            while let Some(output) = sent.next_if(|sent| sent.sender.index() == index) {
                self.write_output(selection, output)?;
            }
            self.write_transition(selection, transition)
        })
    }

    #[inline]
    fn write_output(&mut self, selection: &Selection, sent: Sent<'_>) -> io::Result<()> {
        let Some(selected) = selection.component(sent.sender.index()) else { return Ok(()) };
        let ports = (Direction::Output, &sent.sender.interface().outputs);
        self.write_message(selected, Some(sent.sender.index()), ports, sent.port, sent.message)
    }

    #[inline]
    fn write_transition(&mut self, selection: &Selection, transition: Transition<'_>) -> io::Result<()> {
        let component = transition.component();
        let Some(selected) = selection.component(component.index()) else { return Ok(()) };
        let ports = (Direction::Input, &component.interface().inputs);
        for input in transition.inputs() {
            self.write_message(selected, Some(component.index()), ports, input.port, input.message)?;
        }
        self.write_state(selected, StateEvent { name: get_event_name(Some(transition.kind())), component })
    }

    #[inline]
    fn write_message(
        &mut self,
        selected: &SelectedComponent,
        index: Option<usize>,
        (direction, port_list): (Direction, &PortList),
        port: PortId,
        message: &dyn AnyMessage,
    ) -> io::Result<()> {
        if !(selected.includes_port(direction, port) && self.writer.includes_direction(direction)) {
            return Ok(());
        }
        let header = self.create_header(selected, index);
        let (label, (value, serial)) = (&*port_list.label(port), self.serializer.serialize(message));
        self.writer.write_message(header, PortEvent { direction, port, label, message, value, serial })
    }

    #[inline]
    fn write_state(&mut self, selected: &SelectedComponent, event: StateEvent<'_>) -> io::Result<()> {
        if !selected.includes_state() {
            return Ok(());
        }
        self.writer.write_state(self.create_header(selected, Some(event.component.index())), event)
    }

    #[inline]
    fn create_header<'a>(&self, selected: &'a SelectedComponent, index: Option<usize>) -> RowHeader<'a> {
        RowHeader { time: self.time, step: self.step, index, path: &selected.path }
    }
}

impl Observer for Trace<'_> {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        if self.error.is_none() {
            self.error = self.write_step(step).err();
        }
        if self.error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Trace<'_> {
    fn drop(&mut self) {
        if !self.is_closed && self.error.is_none() {
            let _ = self.rows.writer.close();
        }
    }
}
