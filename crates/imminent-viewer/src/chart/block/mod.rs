//! The `plot` block.

mod checkpoint;
mod registration;

use std::fmt;

use imminent_core::prelude::*;
use imminent_core::{Bag, Message};

use crate::chart::data::{Axis, Chart, GridCell, Layer, Shape, Weighting};
use crate::chart::record::{Grid, Histogram, Series, Trajectory};

/// A sink that the viewer, `--plot` and reports draw. It records its input only if [`Settings::record_plots`] is set.
///
/// | Kind | `numbers` | `point` | `mark` |
/// |---|---|---|---|
/// | [`time`](Self::time), [`pulse`](Self::pulse), [`histogram`](Self::histogram) | `input`, or one for each of its [`inputs`](Self::inputs) | | |
/// | [`phase`](Self::phase) | `x`, `y` | `point` | |
/// | [`grid`](Self::grid) | `x`, `y` | `point` | `mark` |
#[derive(Clone, Ports)]
#[input(numbers[self.names]: f64, point[self.point_names()]: [f64; 2], mark[self.mark_names()]: GridCell)]
#[checkpoint(custom)]
pub struct Plot {
    names: Vec<String>,
    record: Record,
    /// A chart with the title and axes, and no layers.
    template: Chart,
    shared_chart: Option<String>,
    label: Option<String>,
    dim_after: Time,
    is_interpolated: bool,
    weighting: Weighting,
    warm_up: Time,
    is_recording: bool,
    /// The latest value on each port of `numbers`.
    latest: Vec<Option<f64>>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
enum Record {
    Time(Vec<Series>),
    Pulse(Vec<Series>),
    Phase(Trajectory),
    Grid(Grid),
    Histogram(Vec<Histogram>),
}

impl Plot {
    /// Creates a plot of values against time, in which each value holds until the next.
    pub fn time() -> Plot {
        Plot::new(Record::Time(Vec::new()), &["input"])
    }

    /// Creates a stem plot, with one stem at the time of each value.
    pub fn pulse() -> Plot {
        Plot::new(Record::Pulse(Vec::new()), &["input"])
    }

    /// Creates a histogram of the values after the warm-up.
    pub fn histogram(weighting: Weighting) -> Plot {
        Plot { weighting, ..Plot::new(Record::Histogram(Vec::new()), &["input"]) }
    }

    /// Creates a phase plot. Each new x or y is paired with the latest value of the other.
    pub fn phase() -> Plot {
        Plot::new(Record::Phase(Trajectory::default()), &["x", "y"])
    }

    /// Creates a plot of cells at integer coordinates, with colors and text.
    pub fn grid() -> Plot {
        Plot::new(Record::Grid(Grid::default()), &["x", "y"])
    }

    fn new(record: Record, names: &[&str]) -> Plot {
        Plot {
            names: names.iter().map(ToString::to_string).collect(),
            record,
            template: Chart::default(),
            shared_chart: None,
            label: None,
            dim_after: Time::INFINITY,
            is_interpolated: false,
            weighting: Weighting::Count,
            warm_up: Time::ZERO,
            is_recording: false,
            latest: Vec::new(),
        }
    }

    /// Gives a time plot, a pulse plot or a histogram one port and one series per name. It has no effect on other kinds.
    #[must_use]
    pub fn inputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Plot {
        if self.has_series() {
            self.names = names.into_iter().map(Into::into).collect();
        }
        self
    }

    /// Sets the heading.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Plot {
        self.template.title = title.into();
        self
    }

    /// Sets the labels and ranges of the axes.
    #[must_use]
    pub fn axes(self, x: Axis, y: Axis) -> Plot {
        Plot { template: Chart { x, y, ..self.template }, ..self }
    }

    /// Shares one chart with every other plot that has the same chart `name`.
    #[must_use]
    pub fn chart(self, name: impl Into<String>) -> Plot {
        Plot { shared_chart: Some(name.into()), ..self }
    }

    /// Sets the name in the legend. The default is the component's path.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Plot {
        Plot { label: Some(label.into()), ..self }
    }

    /// Dims the points whose age exceeds `dim_after`.
    #[must_use]
    pub fn dim_after(self, dim_after: Time) -> Plot {
        Plot { dim_after, ..self }
    }

    /// Sets whether a time plot interpolates linearly between its values instead of drawing steps.
    #[must_use]
    pub fn interpolate(self, is_interpolated: bool) -> Plot {
        Plot { is_interpolated, ..self }
    }

    /// Returns whether each input is a series of its own, and not a coordinate.
    fn has_series(&self) -> bool {
        matches!(self.record, Record::Time(_) | Record::Pulse(_) | Record::Histogram(_))
    }

    fn point_names(&self) -> Vec<String> {
        (!self.has_series()).then(|| "point".into()).into_iter().collect()
    }

    fn mark_names(&self) -> Vec<String> {
        matches!(self.record, Record::Grid(_)).then(|| "mark".into()).into_iter().collect()
    }
}

/// Chart construction.
impl Plot {
    pub(crate) fn shared_chart(&self) -> Option<&str> {
        self.shared_chart.as_deref()
    }

    /// Builds a chart with the configured title and axes, and the layers at `now`.
    pub(crate) fn build_chart(&self, path: &str, now: Time) -> Chart {
        let (label, dim_before) = (self.label.as_deref().unwrap_or(path), now.saturating_sub(self.dim_after));
        let format_label = |name: &String| match (self.names.len(), &self.shared_chart) {
            (1, _) => label.into(),
            (_, None) => name.clone(),
            (_, Some(_)) => format!("{label} {name}"),
        };
        let series_layers = |series_list: &[Series], shape: Shape| {
            let layer = |(series, name): (&Series, &String)| {
                let layer = series.to_layer(format_label(name), shape.clone());
                let dimmed_count = layer.points.partition_point(|[time, _]| *time < dim_before.as_f64());
                Layer { dimmed_count, ..layer }
            };
            series_list.iter().zip(&self.names).map(layer).collect()
        };
        let layers = match &self.record {
            Record::Time(series_list) if self.is_interpolated => series_layers(series_list, Shape::Line),
            Record::Time(series_list) => series_layers(series_list, Shape::Steps(now.as_f64())),
            Record::Pulse(series_list) => series_layers(series_list, Shape::Pulses),
            Record::Histogram(histograms) => {
                let layer = |(it, name): (&Histogram, _)| {
                    it.to_layer(format_label(name), self.weighting, now.as_f64())
                };
                histograms.iter().zip(&self.names).map(layer).collect()
            }
            Record::Phase(trajectory) => vec![trajectory.to_layer(label.into(), dim_before)],
            Record::Grid(cells) => vec![cells.to_layer(label.into(), dim_before)],
        };
        Chart { layers, ..self.template.clone() }
    }

    /// Builds an empty chart with the title and axes that apply where no plot configures them.
    pub(crate) fn build_default_chart(&self, path: &str, now: Time) -> Chart {
        let title = self.shared_chart().unwrap_or(path);
        if let Record::Histogram(_) = self.record {
            return Chart::with_histogram_axes(title, self.weighting, Vec::new());
        } else if self.has_series() {
            return Chart::with_time_axis(title, now.as_f64(), Vec::new());
        }
        let [x, y] = ["x", "y"].map(|label| Axis { label: label.into(), ..Axis::default() });
        Chart { title: title.into(), x, y, layers: Vec::new() }
    }
}

/// Recording.
impl Plot {
    fn record_inputs(&mut self, x: &Inputs<Self>) {
        let now = x.now();
        if let Record::Time(series_list) | Record::Pulse(series_list) = &mut self.record {
            for (port, series) in series_list.iter_mut().enumerate() {
                visit_sorted(x.numbers.at(port), f64::total_cmp, |value| series.push(now.as_f64(), *value));
            }
            return;
        }
        if let Record::Histogram(histograms) = &mut self.record {
            for (port, histogram) in histograms.iter_mut().enumerate() {
                visit_sorted(x.numbers.at(port), f64::total_cmp, |value| {
                    if now < self.warm_up {
                        // Only a level outlasts the warm-up.
                        *histogram = Histogram::default();
                    }
                    if now >= self.warm_up || self.weighting == Weighting::Time {
                        histogram.push(now.max(self.warm_up).as_f64(), *value);
                    }
                });
            }
            return;
        }
        for (port, latest) in self.latest.iter_mut().enumerate() {
            visit_sorted(x.numbers.at(port), f64::total_cmp, |value| *latest = Some(*value));
        }
        if let (false, [Some(column), Some(row)]) = (x.numbers.is_empty(), &self.latest[..]) {
            self.record_point(now, [*column, *row]);
        }
        let by_position = |a: &[f64; 2], b: &[f64; 2]| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1]));
        visit_sorted(x.point.at(0), by_position, |point| self.record_point(now, *point));
        if let Record::Grid(cells) = &mut self.record {
            let by_style = |a: &GridCell, b: &GridCell| (&a.color, &a.text).cmp(&(&b.color, &b.text));
            visit_sorted(x.mark.at(0), by_style, |mark| cells.set_cell(now, mark));
        }
    }

    fn record_point(&mut self, now: Time, [x, y]: [f64; 2]) {
        match &mut self.record {
            Record::Phase(trajectory) => trajectory.push(now, [x, y]),
            Record::Grid(cells) => cells.set_cell(now, &GridCell { x, y, ..GridCell::default() }),
            Record::Time(_) | Record::Pulse(_) | Record::Histogram(_) => {}
        }
    }
}

/// Visits the messages of `bag` in sorted order, so that charts do not depend on the order within a bag.
fn visit_sorted<T: Message>(
    bag: Bag<'_, T>,
    compare: impl Fn(&T, &T) -> std::cmp::Ordering,
    visit: impl FnMut(&T),
) {
    if bag.len() < 2 {
        return bag.iter().for_each(visit);
    }
    let mut messages: Vec<_> = bag.iter().collect();
    messages.sort_by(|a, b| compare(a, b));
    messages.into_iter().for_each(visit);
}

impl Atomic for Plot {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn initialize(&mut self, setup: &mut Setup) {
        self.is_recording = setup.records_plots();
        self.latest = vec![None; self.names.len()];
        if let Record::Time(series_list) | Record::Pulse(series_list) = &mut self.record {
            series_list.resize_with(self.names.len(), Series::default);
        }
        if let Record::Histogram(histograms) = &mut self.record {
            histograms.resize_with(self.names.len(), Histogram::default);
            self.warm_up = setup.warm_up();
        }
    }

    #[inline]
    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if self.is_recording {
            self.record_inputs(x);
        }
    }
}

/// Omits the record, so that traces are the same whether or not plots are recorded.
impl fmt::Debug for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plot").field("title", &self.template.title).finish_non_exhaustive()
    }
}
