//! Charts of cell spaces.

mod color_map;
mod history;

use imminent_cells::SpaceView;
use imminent_core::observe::{Component, Step};
use imminent_core::{Simulation, Time};

use crate::chart::data::{Axis, Chart, Layer, Raster, Shape};
use crate::svg::format_number;
use color_map::ColorMap;
use history::History;

/// The maximum width and height of a raster. In a larger space, each pixel shows the maximum of several cells.
const MAX_PIXELS: usize = 400;
/// The number of leading fields that are drawn if the space has no `viewer` entry.
const MAX_FIELDS: usize = 3;

/// The recorded data of one cell space: the values of the drawn fields, and each cell's transition count.
#[derive(Clone)]
pub(crate) struct SpacePlot {
    view: SpaceView,
    /// The raster width in cells. Dimensions after the second are stacked as rows, and a graph is one row.
    columns: usize,
    panels: Vec<Panel>,
    transition_counts: Vec<u32>,
    /// Whether each cell has had a transition since it was last read. Cells are read lazily, in `refresh`.
    is_stale: Vec<bool>,
    last_step_time: Time,
}

#[derive(Clone)]
struct Panel {
    field: usize,
    color_map: ColorMap,
    values: Vec<f32>,
    /// A space of one row is drawn against time.
    history: Option<History>,
}

impl SpacePlot {
    /// The history before `start` is blank.
    pub fn new(view: SpaceView, start: Time) -> SpacePlot {
        let count = view.component_indices().len();
        let columns = view.grid().map_or(count, |grid| grid.shape()[0]).max(1);
        let panel = |field, color_map| Panel {
            field,
            color_map,
            values: vec![0.0; count],
            history: (columns == count).then(|| {
                let mut history = History::default();
                history.fill_before(start, || downsample(&vec![f32::NAN; count], count).1);
                history
            }),
        };
        let panels = match view.colorings() {
            [] => Vec::from_fn(view.fields().len().min(MAX_FIELDS), |field| panel(field, ColorMap::VALUES)),
            colorings => colorings.iter().map(|it| panel(it.field, ColorMap::Ranges(it.clone()))).collect(),
        };
        let (transition_counts, is_stale) = (vec![0; count], vec![true; count]);
        SpacePlot { view, columns, panels, transition_counts, is_stale, last_step_time: start }
    }

    pub fn estimate_size(&self) -> usize {
        let estimate = |panel: &Panel| {
            size_of_val(&panel.values[..]) + panel.history.as_ref().map_or(0, History::estimate_size)
        };
        size_of_val(&self.transition_counts[..])
            + self.is_stale.len()
            + self.panels.iter().map(estimate).sum::<usize>()
    }

    pub fn first_index(&self) -> usize {
        self.view.component_indices().start
    }

    fn is_one_row(&self) -> bool {
        self.columns == self.transition_counts.len()
    }

    /// Reads the stale cells. The first call must precede the first step.
    pub fn refresh(&mut self, simulation: &Simulation) {
        let mut fields = Vec::new();
        for cell in 0..self.is_stale.len() {
            if std::mem::take(&mut self.is_stale[cell])
                && let Some(component) = simulation.component(self.view.component_indices().start + cell)
            {
                self.read_cell(cell, component, &mut fields);
            }
        }
    }

    fn read_cell(&mut self, cell: usize, component: Component<'_>, fields: &mut Vec<f64>) {
        fields.clear();
        self.view.push_sent(component, fields);
        self.panels.iter_mut().for_each(|panel| panel.values[cell] = fields[panel.field] as f32);
    }

    pub fn observe(&mut self, step: &Step<'_>) {
        let (indices, mut fields, is_one_row) =
            (self.view.component_indices(), Vec::new(), self.is_one_row());
        if std::mem::replace(&mut self.last_step_time, step.time()) < step.time() && is_one_row {
            for Panel { values, history, .. } in &mut self.panels {
                let row = || downsample(values, values.len()).1;
                history.iter_mut().for_each(|history| history.fill_before(step.time(), row));
            }
        }
        let components = step.transitions().map(|it| it.component());
        for component in components.filter(|it| indices.contains(&it.index())) {
            let cell = component.index() - indices.start;
            self.transition_counts[cell] = self.transition_counts[cell].saturating_add(1);
            if is_one_row { self.read_cell(cell, component, &mut fields) } else { self.is_stale[cell] = true }
        }
    }

    /// Returns the number of charts: one per field, and one for the transition counts.
    pub fn chart_count(&self) -> usize {
        self.panels.len() + 1
    }

    pub fn build_charts(&self, now: Time) -> Vec<Chart> {
        let title = |name: &str| {
            if self.view.path().is_empty() { name.into() } else { format!("{}: {name}", self.view.path()) }
        };
        let field = |panel: &Panel| {
            let title = title(&self.view.fields()[panel.field]);
            let (columns, current) = downsample(&panel.values, self.columns);
            let Some(history) = &panel.history else {
                return self.build_chart(title, None, panel.color_map.rasterize(columns, &current, true));
            };
            let (values, end) = history.collect_rows(now, &current);
            self.build_chart(title, Some(end), panel.color_map.rasterize(columns, &values, false))
        };
        let activity = self.build_activity_chart(title("transitions per cell"));
        self.panels.iter().map(field).chain([activity]).collect()
    }

    fn build_activity_chart(&self, title: String) -> Chart {
        let (columns, counts) = downsample_by(&self.transition_counts, self.columns, |count| count as f32);
        if !self.is_one_row() {
            return self.build_chart(title, None, ColorMap::ACTIVITY.rasterize(columns, &counts, true));
        }
        let (x, stride) = (self.build_axis(0), self.columns.div_ceil(MAX_PIXELS));
        let first = x.range.map_or(0.0, |[low, _]| low + 0.5);
        let points =
            counts.iter().enumerate().map(|(index, &count)| [first + (index * stride) as f64, count.into()]);
        Chart { title, x, y: Axis::default(), layers: vec![Layer::new("", Shape::Pulses, points.collect())] }
    }

    /// Builds a chart whose y axis is time up to `end_time`, or the second dimension if that is `None`.
    fn build_chart(&self, title: String, end_time: Option<f64>, raster: Raster) -> Chart {
        let time_axis = |end| Axis { label: "time".into(), range: Some([0.0, end]), names: Vec::new() };
        let (x, y) = (self.build_axis(0), end_time.map_or_else(|| self.build_axis(1), time_axis));
        Chart { title, x, y, layers: vec![Layer::new("", Shape::Raster(raster), Vec::new())] }
    }

    fn build_axis(&self, dimension: usize) -> Axis {
        let Some(grid) = self.view.grid() else {
            let name = |cell| self.view.position(cell).to_string();
            let names =
                if self.columns <= MAX_PIXELS { (0..self.columns).map(name).collect() } else { Vec::new() };
            return Axis { label: "cell".into(), range: Some([-0.5, self.columns as f64 - 0.5]), names };
        };
        let (low, length) =
            (grid.origin()[dimension] as f64 - 0.5, [self.columns, grid.count() / self.columns][dimension]);
        let label = if dimension == 1 && grid.shape().len() > 2 { "y, layer after layer" } else { "" };
        Axis { label: label.into(), range: Some([low, low + length as f64]), names: Vec::new() }
    }

    /// Returns a header, and then a row for each cell with its position, its last sent state and its transition count.
    pub fn list_cell_rows(&self, simulation: &Simulation) -> Vec<Vec<String>> {
        let create_row = |(cell, index): (usize, usize)| {
            let mut values = Vec::new();
            self.view.push_sent(simulation.component(index)?, &mut values);
            values.push(self.transition_counts[cell].into());
            Some(Vec::from_iter(
                [self.view.position(cell).to_string()].into_iter().chain(values.iter().map(f64::to_string)),
            ))
        };
        let header = [&["cell".into()], self.view.fields(), &["transitions".into()]].concat();
        [header].into_iter().chain(self.view.component_indices().enumerate().filter_map(create_row)).collect()
    }

    /// Returns the path and fields of the cell at fractions `x` and `y` of the raster's width and height.
    pub fn describe_cell(
        &self,
        simulation: &Simulation,
        chart: usize,
        [x, y]: [f64; 2],
    ) -> Option<(String, String)> {
        let to_index = |fraction: f64, count: usize| ((fraction * count as f64) as usize).min(count - 1);
        let cell = to_index(y, self.transition_counts.len() / self.columns) * self.columns
            + to_index(x, self.columns);
        let component = simulation.component(self.view.component_indices().start + cell)?;
        let past = self.panels.get(chart).and_then(|panel| {
            let column = cell / self.columns.div_ceil(MAX_PIXELS);
            let (time, value) = panel.history.as_ref()?.sample(simulation.now(), y, column)?;
            let name = &self.view.fields()[panel.field];
            Some(format!("{name} at time {}: {}", format_number(time), format_number(value.into())))
        });
        let lines: Vec<_> =
            [describe_cell(&self.view, component), format!("transitions: {}", self.transition_counts[cell])]
                .into_iter()
                .chain(past)
                .collect();
        Some((component.path(), lines.join("\n")))
    }
}

/// Returns a line for each field of `cell`: its last sent value, which charts show, and any value that it has yet to send.
pub(crate) fn describe_cell(view: &SpaceView, cell: Component<'_>) -> String {
    let (mut sent, mut current) = (Vec::new(), Vec::new());
    view.push_sent(cell, &mut sent);
    view.push_state(cell, &mut current);
    let describe_field =
        |(name, (sent, current)): (&String, (f64, f64))| match [sent, current].map(format_number) {
            [sent, current] if sent == current => format!("{name}: {sent}"),
            [sent, current] => format!("{name}: {sent} (next: {current})"),
        };
    Vec::from_iter(view.fields().iter().zip(sent.into_iter().zip(current)).map(describe_field)).join("\n")
}

fn downsample(values: &[f32], columns: usize) -> (usize, Vec<f32>) {
    downsample_by(values, columns, |value| value)
}

/// Downsamples `values` by max pooling, and returns the width and the pixels of the result.
fn downsample_by<T: Copy>(values: &[T], columns: usize, number: impl Fn(T) -> f32) -> (usize, Vec<f32>) {
    let [block_width, block_height] =
        [columns, values.len() / columns].map(|cells| cells.div_ceil(MAX_PIXELS).max(1));
    let (mut pixels, mut maxima) = (Vec::new(), vec![0.0; columns]);
    for band in values.chunks(columns * block_height) {
        maxima.fill(f32::NAN);
        for row in band.chunks(columns) {
            maxima.iter_mut().zip(row).for_each(|(max, value)| *max = number(*value).max(*max));
        }
        pixels.extend(maxima.chunks(block_width).map(|cells| cells.iter().copied().fold(f32::NAN, f32::max)));
    }
    (columns.div_ceil(block_width), pixels)
}
