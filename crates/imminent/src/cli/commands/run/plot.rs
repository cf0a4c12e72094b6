//! The sink of `--plot`, which draws charts as SVG.

use std::io::{self, Write};
use std::ops::ControlFlow;

use imminent_core::Simulation;
use imminent_core::observe::{Observer, Step};
use imminent_viewer::chart::ChartSet;

use super::sinks::Sink;
use super::unpaced::RunObserver;
use crate::cli::console::print_note;
use crate::cli::output_file::Writer;
use crate::cli::{CliError, CliResult};

pub struct PlotSink {
    pub chart_set: ChartSet,
    pub writer: Writer,
}

/// Selects the model's cell spaces and plots, or its numeric outputs if it has neither.
pub fn create_chart_set(simulation: &Simulation) -> ChartSet {
    let chart_set = ChartSet::new(simulation).with_default_output_plots(simulation);
    if let omitted_count @ 1.. = chart_set.omitted_count() {
        print_note(format_args!("there are too many plots, so {omitted_count} are not drawn"));
    }
    chart_set
}

/// Calls [`create_chart_set`], and fails if there is nothing to draw.
pub fn require_chart_set(simulation: &Simulation) -> CliResult<ChartSet> {
    let message = "`--plot` has nothing to draw: add a `plot` block, a cell space or a numeric output";
    let chart_set = create_chart_set(simulation);
    if chart_set.is_empty() { Err(CliError::usage(message)) } else { Ok(chart_set) }
}

impl Observer for PlotSink {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        self.chart_set.observe(step)
    }

    fn needs_only_outputs(&self) -> bool {
        self.chart_set.needs_only_outputs()
    }
}

impl Sink for PlotSink {
    fn needs_steps(&self) -> bool {
        self.chart_set.needs_steps()
    }

    fn finish(mut self: Box<Self>, simulation: &Simulation) -> io::Result<()> {
        self.writer.write_all(
            imminent_viewer::chart::render_charts(&self.chart_set.build_charts(simulation)).as_bytes(),
        )?;
        self.writer.flush()
    }
}

impl RunObserver for ChartSet {
    fn needs_steps(&self) -> bool {
        ChartSet::needs_steps(self)
    }
}
