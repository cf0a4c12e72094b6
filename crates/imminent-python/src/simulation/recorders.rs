//! The observers that a simulation keeps between runs.

use std::ops::ControlFlow;
use std::path::Path;

use imminent::Simulation;
use imminent::observe::{Observer, Step};
use imminent::plot::ChartSet;
use imminent::trace::{Format, Selection, Trace, TraceRow, VisitTable};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::message::{NUMBER, convert_message};
use crate::table::{Cell, Columns};
use crate::tracked::Tracked;

/// Everything that observes the steps of one simulation.
#[derive(Default)]
pub struct Recorders {
    traces: Vec<Trace<'static>>,
    /// The trace of the current run that goes to a file.
    trace_file: Option<Trace<'static>>,
    has_write_error: bool,
    /// The table of the top-level outputs, and whether its values are numbers.
    outputs: Option<(Columns, bool)>,
    /// The functions that receive the top-level outputs.
    pub listeners: Vec<Tracked>,
    /// The charts, if plots are recorded.
    pub charts: Option<ChartSet>,
    /// The visits, if they are recorded.
    pub visits: Option<VisitTable>,
    /// The exception of a listener, which has paused the run.
    pub exception: Option<PyErr>,
}

fn select_components(simulation: &Simulation, patterns: &[String]) -> PyResult<Selection> {
    Selection::only(simulation, patterns).map_err(|error| PyValueError::new_err(error.to_string()))
}

impl Recorders {
    /// Returns `self`, unless there is nothing to record, in which case the run can use the fast path.
    pub fn as_observer(&mut self) -> Option<&mut (dyn Observer + Send)> {
        let needs_steps = !(self.traces.is_empty() && self.listeners.is_empty())
            || self.trace_file.is_some()
            || self.outputs.is_some()
            || self.visits.is_some()
            || self.charts.as_ref().is_some_and(ChartSet::needs_steps);
        needs_steps.then_some(self)
    }

    /// Starts a trace in memory, and returns its table.
    pub fn record_trace(&mut self, simulation: &Simulation, patterns: &[String]) -> PyResult<Columns> {
        let (number, text) = (Cell::Float(0.0), Cell::Text(""));
        let table = Columns::with_schema([
            ("time", number),
            ("ticks", Cell::Unsigned(0)),
            ("step", Cell::Integer(0)),
            ("component", text),
            ("event", text),
            ("port", text),
            ("number", number),
            ("value", text),
            ("phase", text),
            ("next", number),
        ]);
        let columns = table.clone();
        let push_row = move |row: TraceRow<'_>| {
            columns.push_row(&[
                Cell::Float(row.time.as_f64()),
                Cell::Unsigned(row.time.ticks()),
                Cell::Integer(row.step.cast_signed()),
                Cell::Text(row.component),
                Cell::Text(row.event),
                row.port.into(),
                row.number.into(),
                row.value.into(),
                row.phase.into(),
                row.next.map(imminent::Time::as_f64).into(),
            ]);
        };
        self.traces.push(Trace::with_callback(
            push_row,
            select_components(simulation, patterns)?,
            simulation,
        ));
        Ok(table)
    }

    /// Starts a trace in the file at `path`, whose extension selects the format.
    pub fn open_trace_file(
        &mut self,
        simulation: &Simulation,
        path: &Path,
        patterns: &[String],
    ) -> PyResult<()> {
        let format = Format::from_path(path).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let selection = select_components(simulation, patterns)?;
        let file =
            std::fs::File::create(path).map_err(|error| crate::error::convert_io_error(path, &error))?;
        self.trace_file = Some(Trace::new(file, format, selection, simulation)?);
        Ok(())
    }

    /// Returns whether the trace file cannot be written, which has paused the run.
    pub fn has_failed(&self) -> bool {
        self.has_write_error
    }

    /// Completes the trace file, if there is one, and returns its first error.
    pub fn close_trace_file(&mut self, simulation: &Simulation) -> std::io::Result<()> {
        self.has_write_error = false;
        self.trace_file.take().map_or(Ok(()), |trace| trace.finish(simulation))
    }

    /// Starts recording the top-level outputs, and returns their table.
    pub fn record_outputs(&mut self, simulation: &Simulation) -> Columns {
        let (table, _) = self.outputs.get_or_insert_with(|| {
            let is_numeric =
                simulation.interface().outputs.ports().iter().all(|port| port.message_type == Some(NUMBER));
            let value = if is_numeric { Cell::Float(0.0) } else { Cell::Text("") };
            (
                Columns::with_schema([
                    ("time", Cell::Float(0.0)),
                    ("port", Cell::Text("")),
                    ("value", value),
                ]),
                is_numeric,
            )
        });
        table.clone()
    }

    fn observe_outputs(&mut self, step: &Step<'_>) -> PyResult<()> {
        for output in step.outputs() {
            let (time, port) = (step.time().as_f64(), step.interface().outputs.label(output.port));
            if let Some((table, is_numeric)) = &self.outputs {
                let json = (!is_numeric).then(|| {
                    serde_json::to_string(output.message).unwrap_or_else(|_| format!("{:?}", output.message))
                });
                let value =
                    json.as_deref().map_or(output.message.downcast_ref::<f64>().copied().into(), Cell::Text);
                table.push_row(&[Cell::Float(time), Cell::Text(&port), value]);
            }
            for listener in &self.listeners {
                Python::attach(|py| {
                    listener.call1(py, (time, &*port, convert_message(py, output.message)?))
                })?;
            }
        }
        Ok(())
    }
}

impl Observer for Recorders {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        // Only a trace file can fail.
        let _ = (self.traces.observe(step), self.charts.observe(step), self.visits.observe(step));
        let flow = self.trace_file.observe(step);
        self.has_write_error = flow.is_break();
        if let Err(exception) = self.observe_outputs(step) {
            self.exception = Some(exception);
            return ControlFlow::Break(());
        }
        flow
    }

    fn needs_only_outputs(&self) -> bool {
        self.traces.is_empty()
            && self.trace_file.is_none()
            && self.visits.is_none()
            && self.charts.needs_only_outputs()
    }
}
