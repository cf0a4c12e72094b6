//! `imminent run`: builds the model, opens the output files, runs it, closes the files and prints a summary.
//!
//! All validation precedes the opening of files. Each output file is a [`sinks::Sink`]. [`unpaced`] runs as fast as
//! possible, and [`real_time`] follows the wall clock.

mod end_condition;
pub(super) mod partition;
pub(super) mod plot;
mod real_time;
mod save;
pub(super) mod sinks;
mod summary;
mod trace;
pub(super) mod unpaced;

use std::io;

use imminent_core::{Settings, Simulation};

use crate::cli::console::print_note;
use crate::cli::{CliResult, ModelOptions, Program, console, interrupt};
use end_condition::EndOptions;
use partition::{PartitionOptions, PreparedRun};
use real_time::RealTimeOptions;
use save::SaveOptions;
use sinks::{SinkOptions, Sinks};
use summary::Summary;
use unpaced::RunControl;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    #[command(flatten)]
    end: EndOptions,

    #[command(flatten)]
    save: SaveOptions,

    #[command(flatten)]
    sinks: SinkOptions,

    #[command(flatten)]
    partition: PartitionOptions,

    /// Keep only these results, or those of these components, such as `line[*].wait`
    #[arg(long, value_name = "RESULT,…", value_delimiter = ',')]
    results: Vec<String>,

    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,

    // This must be last, because its help heading applies to all later options.
    #[command(flatten)]
    real_time: RealTimeOptions,
}

impl Options {
    /// The model must have been loaded, since the settings depend on its checkpoint.
    fn to_settings(&self) -> Settings {
        let settings = self.sinks.apply_to(self.model.to_settings());
        let settings = self.save.apply_to(settings, self.model.restore.get_loaded());
        if self.real_time.live_view.view { settings.record_plots() } else { settings }
    }
}

pub fn execute(program: &Program, options: &Options) -> CliResult {
    options.model.select_results(&options.results);
    if options.real_time.get_speed().is_some() {
        let summary = real_time::run(program, options)?;
        print_summary(&summary, options)?;
        return summary.run.to_result();
    }
    let prepared = options.partition.prepare_run(program, &options.model, &|| options.to_settings())?;
    let Some(PreparedRun { mut simulation, until, recipe }) = prepared else { return Ok(()) };
    if options.sinks.plot.is_some() {
        options.partition.validate_drawable(&simulation)?;
    }

    let (conditions, restored_transitions) =
        (options.end.create_conditions(&simulation)?, simulation.transitions());
    interrupt::install_handlers();
    options.model.output_registry.set_unbounded(!until.is_finite());
    let saver = options.save.create_saver(&options.model, &*recipe)?;
    let mut sinks = Sinks::open(&options.sinks, &options.model, &simulation, false)?;
    let run = program.run_in_host(options.partition.is_parallel(), || {
        unpaced::run_to_end(
            &mut simulation,
            until,
            &mut sinks,
            RunControl { saver: Some(&saver), conditions },
        )
    });
    let completion =
        sinks.get_completion(run.as_ref().ok().map(|run| run.to_completion_reason()), &simulation);
    let save_result = saver.save_at_end(completion, &simulation);
    let close_result = sinks.close(completion, &simulation);
    let run = run?;
    close_result?;

    let mut summary = Summary::new(&simulation, run)?;
    summary.restored_transitions = restored_transitions;
    print_summary(&summary, options)?;
    if options.partition.is_parallel() && !options.json && simulation.partition_report().is_none() {
        print_note("the run used one thread, because more gave no speedup");
    }
    explain_missing_results(&simulation);
    save_result.and(run.to_result())
}

fn print_summary(summary: &Summary, options: &Options) -> CliResult {
    console::print_warnings(summary.results.warnings());
    if options.model.output_registry.uses_standard_output() {
        // A failed write to standard error cannot be reported.
        let _ = summary.write(options.json, &mut io::BufWriter::new(io::stderr()));
        return Ok(());
    }
    console::print(|out| summary.write(options.json, out))
}

fn explain_missing_results(simulation: &Simulation) {
    let warm_up = simulation.settings().warm_up;
    if simulation.components().len() == 0 {
        print_note("the model has no components");
    } else if simulation.now() < warm_up {
        print_note(format_args!("the run ended before its `warm_up` of {warm_up}, so nothing was measured"));
    }
}
