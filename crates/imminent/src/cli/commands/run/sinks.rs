//! The observers that write the output files of a run.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;

use imminent_analysis::trace::{OutputWriter, Trace, VisitFormat, VisitWriter};
use imminent_core::observe::{Observer, Step};
use imminent_core::{Settings, Simulation, StopReason};

use super::plot::{self, PlotSink};
use super::trace::TraceOptions;
use super::unpaced::RunObserver;
use crate::cli::console::print_note;
use crate::cli::output_file::{Completion, OutputFile, Writer};
use crate::cli::{CliError, CliResult, ModelOptions};

#[derive(clap::Args)]
pub struct SinkOptions {
    /// Write the messages on the top-level output ports as CSV; `-` is standard output
    #[arg(long, value_name = "PATH")]
    pub outputs: Option<PathBuf>,

    #[command(flatten)]
    pub trace: TraceOptions,

    /// Write a row for each visit of a job to a block, as CSV or Parquet; `-` is standard output
    #[arg(long, value_name = "PATH", value_parser = parse_visits_path)]
    pub visits: Option<(PathBuf, VisitFormat)>,

    /// Draw the model's plots and cell spaces as SVG, or its numeric outputs if it has neither
    #[arg(long, value_name = "PATH", value_parser = crate::cli::output_file::parse_svg_path)]
    pub plot: Option<PathBuf>,
}

/// Returns the path of `--visits`, with the format that it implies.
pub fn parse_visits_path(text: &str) -> Result<(PathBuf, VisitFormat), String> {
    Ok((text.into(), VisitFormat::from_path(text.as_ref())?))
}

impl SinkOptions {
    /// Returns `settings` with the recording that the sinks require.
    pub fn apply_to(&self, settings: Settings) -> Settings {
        let settings = if self.visits.is_some() { settings.track_visits() } else { settings };
        if self.plot.is_some() { settings.record_plots() } else { settings }
    }
}

/// An observer that writes a file. If a write fails, it pauses the run and keeps the error for `finish`.
pub trait Sink: Observer {
    fn needs_steps(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, simulation: &Simulation) -> io::Result<()>;
}

impl Sink for OutputWriter<Writer> {
    fn finish(self: Box<Self>, _: &Simulation) -> io::Result<()> {
        OutputWriter::finish(*self)
    }
}

impl Sink for Trace<'static> {
    fn finish(self: Box<Self>, simulation: &Simulation) -> io::Result<()> {
        Trace::finish(*self, simulation)
    }
}

impl Sink for VisitWriter<'static> {
    fn finish(self: Box<Self>, _: &Simulation) -> io::Result<()> {
        VisitWriter::finish(*self)
    }
}

#[derive(Default)]
pub struct Sinks {
    entries: Vec<(Box<dyn Sink>, OutputFile)>,
    has_write_error: bool,
}

impl Sinks {
    /// Opens one sink for each output option that is set.
    pub fn open(
        options: &SinkOptions,
        model: &ModelOptions,
        simulation: &Simulation,
        is_real_time: bool,
    ) -> CliResult<Sinks> {
        let trace = options.trace.resolve(simulation)?;
        let chart_set = options.plot.as_ref().map(|_| plot::require_chart_set(simulation)).transpose()?;
        // Every path is validated before the first header is written.
        let outputs_file = model.create_optional_output(options.outputs.as_deref())?;
        let trace_file = model.create_optional_output(trace.as_ref().map(|(path, ..)| *path))?;
        let visits_file = model.create_optional_output(options.visits.as_ref().map(|(path, _)| &**path))?;
        let plot_file = model.create_optional_output(options.plot.as_deref())?;

        let mut sinks = Sinks::default();
        if let Some((file, writer)) = outputs_file {
            let mut outputs = OutputWriter::new(writer).with_flush_per_step(is_real_time);
            if is_real_time {
                // The header tells a reader that the topics are subscribed to.
                outputs.flush().map_err(|error| file.convert_error(&error))?;
                file.announce_partial();
            }
            sinks.entries.push((Box::new(outputs), file));
            if simulation.interface().outputs.ports().is_empty() {
                print_note("the model has no top-level `outputs`, so `--outputs` writes no rows");
            }
        }
        if let Some(((file, writer), (_, format, selection))) = trace_file.zip(trace) {
            let trace =
                Trace::new(writer, format, selection, simulation).map_err(|error| match error.kind() {
                    io::ErrorKind::Unsupported => CliError::usage(error.to_string()),
                    _ => file.convert_error(&error),
                })?;
            sinks.entries.push((Box::new(trace), file));
        }
        if let Some(((file, writer), (_, format))) = visits_file.zip(options.visits.as_ref()) {
            sinks.entries.push((Box::new(VisitWriter::new(writer, *format)), file));
        }
        if let Some(((file, writer), chart_set)) = plot_file.zip(chart_set) {
            sinks.entries.push((Box::new(PlotSink { chart_set, writer }), file));
        }
        Ok(sinks)
    }

    /// Classifies a run that these sinks observed. `stop_reason` is `None` if the run failed.
    pub fn get_completion(&self, stop_reason: Option<StopReason>, simulation: &Simulation) -> Completion {
        if self.has_write_error {
            Completion::WriteFailed
        } else {
            Completion::from_run(stop_reason, simulation)
        }
    }

    /// Finishes every file, however the run ended, and returns the first write error.
    pub fn close(self, completion: Completion, simulation: &Simulation) -> CliResult {
        let mut result = Ok(());
        for (sink, file) in self.entries {
            let finish_result = sink.finish(simulation).map_err(|error| file.convert_error(&error));
            result = result.and(finish_result.and_then(|()| file.close(completion)));
        }
        result
    }
}

impl RunObserver for Sinks {
    fn needs_steps(&self) -> bool {
        self.entries.iter().any(|(sink, _)| sink.needs_steps())
    }

    fn has_write_error(&self) -> bool {
        self.has_write_error
    }
}

impl Observer for Sinks {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        for (sink, _) in &mut self.entries {
            self.has_write_error |= sink.observe(step).is_break();
        }
        if self.has_write_error { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn needs_only_outputs(&self) -> bool {
        self.entries.iter().all(|(sink, _)| !sink.needs_steps() || sink.needs_only_outputs())
    }
}
