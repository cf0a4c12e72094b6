//! The set of all charts of a run.

use std::ops::ControlFlow;

use imminent_cells::SpaceView;
use imminent_core::observe::{Component, Observer, Step};
use imminent_core::{Simulation, Time};

use crate::chart::block::Plot;
use crate::chart::data::{Axis, Chart};
use crate::chart::outputs::OutputPlots;
use crate::chart::space::SpacePlot;

/// Collects the charts of one run, from its cell spaces and its [`Plot`]s.
///
/// Create it before the first step. If [`needs_steps`](Self::needs_steps) is true, it must observe the run.
#[derive(Clone)]
pub struct ChartSet {
    spaces: Vec<SpacePlot>,
    /// For each chart, the component indices of its plots.
    charts: Vec<Vec<usize>>,
    outputs: OutputPlots,
    omitted_count: usize,
}

const MAX_SPACES: usize = 6;
const MAX_CHARTS: usize = 24;
const MAX_PLOTS_PER_CHART: usize = 24;

impl ChartSet {
    /// Finds the plots and cell spaces of `simulation`.
    pub fn new(simulation: &Simulation) -> ChartSet {
        let views = SpaceView::all(simulation);
        let mut omitted_count = views.len().saturating_sub(MAX_SPACES);
        let mut spaces: Vec<_> =
            views.into_iter().take(MAX_SPACES).map(|view| SpacePlot::new(view, simulation.now())).collect();
        spaces.iter_mut().for_each(|space| space.refresh(simulation));
        let (mut names, mut charts) = (Vec::new(), Vec::<Vec<usize>>::new());
        let plots = simulation.components().filter_map(|it| Some((it.index(), it.state::<Plot>()?)));
        for (index, plot) in plots {
            let name = plot.shared_chart();
            match names.iter().position(|other| name.is_some() && *other == name) {
                Some(chart) if charts[chart].len() < MAX_PLOTS_PER_CHART => charts[chart].push(index),
                None if names.len() < MAX_CHARTS => {
                    names.push(name);
                    charts.push(vec![index]);
                }
                _ => omitted_count += 1,
            }
        }
        ChartSet { spaces, charts, outputs: OutputPlots::default(), omitted_count }
    }

    /// Returns the path of a plot or cell that cannot be drawn because it runs in another MPI process, if any.
    pub fn find_remote_plot(simulation: &Simulation) -> Option<String> {
        let is_remote_plot = |it: Component<'_>| it.state::<Plot>().is_none() && it.type_name() == "Plot";
        simulation
            .components()
            .find(|&it| is_remote_plot(it) || SpaceView::is_remote_cell(it))
            .map(Component::path)
    }

    /// If the model has no plots, adds a chart for each of its first 24 numeric output ports.
    #[must_use]
    pub fn with_default_output_plots(self, simulation: &Simulation) -> ChartSet {
        if self.charts.is_empty() { ChartSet { outputs: OutputPlots::new(simulation), ..self } } else { self }
    }

    /// Returns whether it must observe every step. A [`Plot`] records its own input and needs no observer.
    pub fn needs_steps(&self) -> bool {
        !self.spaces.is_empty() || !self.outputs.is_empty() && self.outputs.end.is_none()
    }

    /// Ends the output port charts at `now` if nothing else needs steps, so that the run can continue unobserved.
    pub fn stop_output_plots(&mut self, now: Time) {
        if self.spaces.is_empty() {
            self.outputs.end.get_or_insert(now);
        }
    }

    /// Returns about how many bytes of recorded data it holds.
    pub fn estimate_size(&self) -> usize {
        self.spaces.iter().map(SpacePlot::estimate_size).sum::<usize>() + self.outputs.estimate_size()
    }

    /// Returns whether there are no charts.
    pub fn is_empty(&self) -> bool {
        self.charts.is_empty() && self.spaces.is_empty() && self.outputs.is_empty()
    }

    /// Returns the number of plots and spaces beyond the limits of 6 spaces, 24 charts and 24 plots per chart.
    pub fn omitted_count(&self) -> usize {
        self.omitted_count
    }

    /// Builds the charts at the current time. On a shared chart, the first plot that sets a title, label or range wins.
    pub fn build_charts(&mut self, simulation: &Simulation) -> Vec<Chart> {
        self.build_distributed_charts(simulation, |_| simulation)
    }

    /// Merges the data of another node of the same run. `is_hosted` tells whether that node runs a component index.
    pub fn merge(&mut self, other: ChartSet, is_hosted: impl Fn(usize) -> bool) {
        let pairs = self.spaces.iter_mut().zip(other.spaces);
        pairs.filter(|(it, _)| is_hosted(it.first_index())).for_each(|(ours, theirs)| *ours = theirs);
        self.outputs.merge(other.outputs);
    }

    /// Works like [`build_charts`](Self::build_charts) for a distributed run. `get_host` maps a component index to its simulation.
    pub fn build_distributed_charts<'a>(
        &mut self,
        simulation: &Simulation,
        get_host: impl Fn(usize) -> &'a Simulation,
    ) -> Vec<Chart> {
        self.spaces.iter_mut().for_each(|space| space.refresh(get_host(space.first_index())));
        let now = simulation.now();
        let chart = |indices: &Vec<usize>| {
            let components = indices.iter().filter_map(|&index| get_host(index).component(index));
            let plots: Vec<_> = components.filter_map(|it| Some((it.state::<Plot>()?, it.path()))).collect();
            let default = plots.first().map(|(plot, path)| plot.build_default_chart(path, now));
            plots.iter().map(|(plot, path)| plot.build_chart(path, now)).chain(default).reduce(merge_charts)
        };
        let spaces = self.spaces.iter().flat_map(|space| space.build_charts(now));
        let plots = self.charts.iter().filter_map(chart);
        spaces.chain(plots).chain(self.outputs.build_charts(simulation)).collect()
    }

    /// Returns the indices of the components whose states each chart draws. A chart of an output port has no entry.
    pub fn list_sources(&self) -> Vec<Vec<usize>> {
        let spaces =
            self.spaces.iter().flat_map(|space| vec![vec![space.first_index()]; space.chart_count()]);
        spaces.chain(self.charts.iter().cloned()).collect()
    }

    /// Returns the path and state of the cell at `position`, given as fractions of the width and height of the chart
    /// with index `chart`. Returns `None` if that chart does not show a cell space.
    pub fn describe_cell(
        &self,
        simulation: &Simulation,
        chart: usize,
        position: [f64; 2],
    ) -> Option<(String, String)> {
        let (space, chart) = self.find_space(chart)?;
        space.describe_cell(simulation, chart, position)
    }

    /// Returns a table of the cells that the chart with index `chart` shows, or `None` if it shows no cell space.
    pub fn list_cell_rows(&self, simulation: &Simulation, chart: usize) -> Option<Vec<Vec<String>>> {
        Some(self.find_space(chart)?.0.list_cell_rows(simulation))
    }

    /// Returns the space of the chart with index `chart`, and the index of that chart among those of the space.
    fn find_space(&self, mut chart: usize) -> Option<(&SpacePlot, usize)> {
        for space in &self.spaces {
            match chart.checked_sub(space.chart_count()) {
                Some(remainder) => chart = remainder,
                None => return Some((space, chart)),
            }
        }
        None
    }
}

impl Observer for ChartSet {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.spaces.iter_mut().for_each(|space| space.observe(step));
        self.outputs.observe(step);
        ControlFlow::Continue(())
    }

    fn needs_only_outputs(&self) -> bool {
        self.spaces.is_empty()
    }
}

fn merge_charts(mut first: Chart, second: Chart) -> Chart {
    let text = |first: String, second: String| if first.is_empty() { second } else { first };
    let axis = |first: Axis, second: Axis| Axis {
        label: text(first.label, second.label),
        range: first.range.or(second.range),
        names: first.names,
    };
    first.layers.extend(second.layers);
    let (x, y) = (axis(first.x, second.x), axis(first.y, second.y));
    Chart { title: text(first.title, second.title), x, y, layers: first.layers }
}
