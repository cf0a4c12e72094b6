//! The saved state of a plot, which is what it has recorded.

use std::borrow::Cow;

use imminent_core::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter,
};
use serde::{Deserialize, Serialize};

use super::{Plot, Record};
use crate::chart::data::Weighting;

#[derive(Serialize, Deserialize)]
struct SavedPlot<'a> {
    record: Cow<'a, Record>,
    latest: Cow<'a, [Option<f64>]>,
}

impl Persist for Plot {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("plot", 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let kind = match self.record {
            Record::Time(_) => "time",
            Record::Pulse(_) => "pulse",
            Record::Phase(_) => "phase",
            Record::Grid(_) => "grid",
            Record::Histogram(_) if self.weighting == Weighting::Time => "time_histogram",
            Record::Histogram(_) => "histogram",
        };
        parameters.add("kind", kind);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write(&SavedPlot { record: Cow::Borrowed(&self.record), latest: Cow::Borrowed(&self.latest) })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        if self.is_recording {
            let SavedPlot { record, latest } = reader.read()?;
            if !record.is_valid() {
                return Err("its record is invalid".into());
            }
            (self.record, self.latest) = (record.into_owned(), latest.into_owned());
        }
        Ok(())
    }
}

impl Record {
    fn is_valid(&self) -> bool {
        match self {
            Record::Time(series_list) | Record::Pulse(series_list) => {
                series_list.iter().all(|series| series.is_valid())
            }
            Record::Phase(trajectory) => trajectory.is_valid(),
            Record::Grid(_) => true,
            Record::Histogram(histograms) => histograms.iter().all(|histogram| histogram.is_valid()),
        }
    }
}
