//! The record of a port that the user plots.

use imminent_core::Time;
use imminent_core::observe::Step;

use super::probe::Probe;
use crate::chart::{Chart, Histogram, Series, Weighting};
use crate::svg::format_number;

#[derive(Clone)]
pub(super) struct PlottedPort {
    pub probe: Probe,
    /// The time at which recording began, if that was after the first step.
    pub late_start: Option<Time>,
    series: Series,
    histogram: Histogram,
}

impl PlottedPort {
    pub fn new(probe: Probe, late_start: Option<Time>) -> PlottedPort {
        PlottedPort { probe, late_start, series: Series::default(), histogram: Histogram::default() }
    }

    pub fn observe(&mut self, step: &Step<'_>) {
        self.probe.observe(step, create_recorder(&mut self.series, &mut self.histogram));
    }

    pub fn estimate_size(&self) -> usize {
        self.series.estimate_size() + self.histogram.estimate_size()
    }

    /// Builds the chart of the values up to `now`: against time, or else as a histogram with this `weighting`.
    pub fn build_chart(&mut self, now: Time, weighting: Option<Weighting>) -> Chart {
        self.probe.deliver_until(now, create_recorder(&mut self.series, &mut self.histogram));
        let name = self.probe.target.name();
        let title = self
            .late_start
            .map_or(name.clone(), |start| format!("{name}, from time {}", format_number(start.as_f64())));
        match weighting {
            Some(weighting) => Chart::with_histogram_axes(
                title,
                weighting,
                vec![self.histogram.to_layer(name, weighting, now.as_f64())],
            ),
            None => self.series.to_chart(&title, now),
        }
    }
}

fn create_recorder(series: &mut Series, histogram: &mut Histogram) -> impl FnMut(Time, Option<f64>) {
    |time, value| {
        if let Some(value) = value {
            series.push(time.as_f64(), value);
            histogram.push(time.as_f64(), value);
        }
    }
}
