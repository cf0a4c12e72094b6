//! Passes the rows of a trace to a function, for a table in memory.

use std::io;

use imminent_core::Time;

use crate::trace::row::{PortEvent, RowHeader, RowWriter, StateEvent};

/// One row of a trace, with the columns of the Parquet format.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TraceRow<'a> {
    /// The time of the step.
    pub time: Time,
    /// The number of the step at that time.
    pub step: u64,
    /// The path of the component, which is empty for the top model.
    pub component: &'a str,
    /// The direction of a message, or the kind of a transition.
    pub event: &'static str,
    /// The port of a message.
    pub port: Option<&'a str>,
    /// A message that is a number.
    pub number: Option<f64>,
    /// A state as text, or as JSON a message that `number` cannot hold.
    pub value: Option<&'a str>,
    /// The phase of a state.
    pub phase: Option<&'a str>,
    /// The time of the next internal event of a state.
    pub next: Option<Time>,
}

pub(super) struct CallbackWriter<F>(pub F);

fn create_row<'a>(header: RowHeader<'a>, event: &'static str) -> TraceRow<'a> {
    let (RowHeader { time, step, path, .. }, (port, number, value, phase, next)) =
        (header, Default::default());
    TraceRow { time, step, component: path, event, port, number, value, phase, next }
}

impl<F: FnMut(TraceRow<'_>) + Send> RowWriter for CallbackWriter<F> {
    fn write_message(&mut self, header: RowHeader<'_>, event: PortEvent<'_>) -> io::Result<()> {
        let (port, number) = (Some(event.label), event.value.as_f64());
        let value = event.value.get_inexact_json(number).and_then(|json| str::from_utf8(json).ok());
        self.0(TraceRow { port, number, value, ..create_row(header, event.direction.name()) });
        Ok(())
    }

    fn write_state(&mut self, header: RowHeader<'_>, event: StateEvent<'_>) -> io::Result<()> {
        let (state, phase) = (event.component.describe(), event.component.phase());
        let (value, phase, next) = (Some(&*state), Some(&*phase), Some(event.component.next_time()));
        self.0(TraceRow { value, phase, next, ..create_row(header, event.name) });
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
