//! `imminent report`: runs a model and writes one HTML page with its diagram, results and charts.

use std::path::PathBuf;

use imminent_config::factory::Recipe;
use imminent_core::{StopReason, Time};
use imminent_viewer::diagram::Diagram;
use imminent_viewer::report::Report;

use super::run::partition::{PartitionOptions, PreparedRun};
use super::run::unpaced::RunControl;
use super::run::{plot, unpaced};
use crate::cli::output_file::{Completion, DeferredOutputFile};
use crate::cli::{CliError, CliResult, ModelOptions, Program, console, interrupt};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// The output file; `-` is standard output [default: NAME.report.html]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Keep only these results, or those of these components, such as `line[*].wait`
    #[arg(long, value_name = "RESULT,…", value_delimiter = ',')]
    results: Vec<String>,

    #[command(flatten)]
    partition: PartitionOptions,
}

pub fn execute(program: &Program, Options { model, output, results, partition }: &Options) -> CliResult {
    model.select_results(results);
    let prepared = partition.prepare_run(program, model, &|| model.to_settings().record_plots())?;
    let Some(PreparedRun { mut simulation, until, recipe }) = prepared else { return Ok(()) };
    partition.validate_drawable(&simulation)?;
    let mut chart_set = plot::create_chart_set(&simulation);

    interrupt::install_handlers();
    let output_file = DeferredOutputFile::create_or_default(output.as_deref(), "report.html", model)?;
    let run = program.run_in_host(partition.is_parallel(), || {
        unpaced::run_to_end(&mut simulation, until, &mut chart_set, RunControl::default())
    })?;
    if Completion::from_run(Some(run.stop_reason), &simulation) == Completion::NotStarted {
        return Err(CliError::Interrupted);
    }
    let results = simulation.results()?;
    // An earlier build could draw from a global generator, so that the run would differ from that of `run`.
    let scenario = recipe.build(&model.to_overrides())?;
    let parameters = scenario.parameters.clone();
    let report = Report {
        name: &model.get_name(),
        command: &match run.was_interrupted() {
            true => format_interrupted_command(model, &*recipe, simulation.now()),
            false => model.format_run_command(model.set.iter(), model.get_seed(), None),
        },
        parameters: &parameters,
        simulation: &simulation,
        stop_reason: match run.stop_reason {
            StopReason::EndTimeReached => "The run reached its end time.",
            StopReason::NoPendingEvents => "The run ended because nothing more was scheduled.",
            StopReason::StoppedByModel => "The model stopped the run.",
            StopReason::Paused => "The run was interrupted.",
        },
        results: &results,
        diagram: &Diagram::from_scenario(scenario, Diagram::DEFAULT_MAX_NODES),
        omitted_plot_count: chart_set.omitted_count(),
        charts: &chart_set.build_charts(&simulation),
    };
    console::print_warnings(results.warnings());
    output_file.write(&report.render_html())?;
    run.to_result()
}

/// Returns the command that repeats a run up to `end_time`. It omits each `--set` that affects only the model's
/// `until`, because `run` rejects such an assignment together with `--until`.
fn format_interrupted_command(model: &ModelOptions, recipe: &dyn Recipe, end_time: Time) -> String {
    // The overrides are valid without `--until`, so each diagnostic rejects one parameter, and quotes its name first.
    let error = recipe.build(&model.to_overrides().with_replaced_until()).err();
    let diagnostics = error.iter().flat_map(|error| &error.diagnostics);
    let rejected = Vec::from_iter(diagnostics.filter_map(|diagnostic| diagnostic.message.split('`').nth(1)));
    let assignments = model.set.iter().filter(|(name, _)| !rejected.contains(&name.as_str()));
    model.format_run_command(assignments, model.get_seed(), Some(end_time))
}
