//! Reads one time series from a file.

use std::path::Path;

use imminent_core::dynamic::{Interface, MessageType, Port};
use imminent_core::{Message, Time};

use super::events::{Events, TableSummary};
use super::rows::PortSelection;
use super::{TimeBase, text};
use crate::arguments::{Argument, Arguments, ParseResult};
use crate::diagnostics::BuildError;

/// Reads a time series whose times are plain numbers, sorted by time.
///
/// # Errors
/// Fails as [`Events::read`] does, or if the rows name more than one port.
pub fn read_series<T: Message>(path: impl AsRef<Path>) -> Result<Vec<(Time, T)>, BuildError> {
    Ok(read_series_with(path, None, &TimeBase::new())?.0)
}

/// Reads the time series in the column called `column`, or else in the file's only column of values.
///
/// # Errors
/// Fails as [`read_series`] does, or if the file has no such column.
pub fn read_series_with<T: Message>(
    path: impl AsRef<Path>,
    column: Option<&str>,
    time_base: &TimeBase,
) -> Result<(Vec<(Time, T)>, TableSummary), BuildError> {
    let (path, selection) = (path.as_ref(), PortSelection::SingleSeries { column });
    let port = Port { name: "value".into(), message_type: Some(MessageType::of::<T>()), elements: None };
    let inputs = Interface::new(vec![port], Vec::new()).inputs;
    let events =
        text::read_file(path).and_then(|bytes| Events::parse_table(&bytes, &inputs, selection, time_base));
    let events = events.map_err(|error| error.in_file(path))?.with_path(path);
    let series =
        events.iter().filter_map(|(time, _, message)| Some((time, message.downcast_ref::<T>()?.clone())));
    Ok((series.collect(), events.summaries()[0].clone()))
}

impl Arguments<'_> {
    /// Reads the time series in `file` with the model's time base. The run reports the warnings about the file.
    ///
    /// # Errors
    /// Records the error of [`read_series_with`] as a diagnostic of `file`.
    pub fn read_series<T: Message>(
        &self,
        file: Argument<'_>,
        column: Option<&str>,
    ) -> ParseResult<Vec<(Time, T)>> {
        let scope = self.context().names;
        let result = read_series_with(file.path()?, column, &scope.get_time_base());
        let (series, summary) = result.map_err(|error| file.reject(error))?;
        scope.record_table(summary);
        Ok(series)
    }
}
