//! `imminent sweep`: plans the runs, executes them with a progress bar, and writes the report.

mod csv_output;
mod json;
mod progress;
mod row_order;
pub(super) mod status;
mod study;
pub(super) mod table;
pub(super) mod warnings;

use std::num::NonZero;
use std::path::PathBuf;

use imminent_analysis::experiment::{
    DesignPoint, DistributedExecutor, Executor, Factor, Plan, Precision, Report, Sweep, ThreadPoolExecutor,
};
use imminent_analysis::trace::{VisitFormat, VisitWriter};
use imminent_runtime::mpi::World;
use imminent_viewer::chart::render_charts;
use imminent_viewer::report::build_result_charts;

use super::run::sinks::parse_visits_path;
use crate::cli::console::print_note;
use crate::cli::output_file::{DeferredOutputFile, is_standard_output, parse_svg_path};
use crate::cli::{CliError, CliResult, ModelOptions, Program, console, interrupt, ranks};
pub(super) use progress::run_with_progress_bar;
use status::{list_caveats, report_status};
use study::StudyOptions;

/// The maximum number of results in a plot.
pub(super) const MAX_CHARTS: usize = 24;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("adaptive").multiple(true))]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// Vary a parameter over a list, FIRST..LAST or FIRST..LAST:STEP. Repeat it for a full factorial design
    #[arg(long, value_name = "NAME=A,B,C")]
    vary: Vec<Factor>,

    /// The number of replications per design point; with --precision or --minimize, the initial number
    #[arg(long, value_name = "N", default_value_t = Sweep::DEFAULT_REPLICATIONS)]
    replications: usize,

    /// Replicate until the interval's half-width is within MARGIN, as in desk.wait=0.05 or desk.wait=2%
    #[arg(long, value_name = "[RESULT=]MARGIN", group = "adaptive")]
    precision: Vec<Precision>,

    /// The maximum number of replications per design point with --precision or --minimize
    #[arg(long, value_name = "N", default_value_t = Sweep::DEFAULT_MAX_REPLICATIONS, requires = "adaptive")]
    max_replications: usize,

    /// The confidence level of the intervals
    #[arg(long, value_name = "LEVEL", default_value = "95%", value_parser = parse_confidence)]
    confidence: f64,

    /// Keep only these results, or those of these components, such as `line[*].wait`
    #[arg(long, value_name = "RESULT,…", value_delimiter = ',')]
    results: Vec<String>,

    /// The number of concurrent runs [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,

    /// Distribute the runs over the MPI ranks that `mpirun` starts; each uses one thread, or `--threads`
    #[arg(long)]
    mpi: bool,

    /// Print the means and intervals as one JSON object
    #[arg(long)]
    json: bool,

    /// Write a row for each run as CSV; `-` or no path is standard output
    #[arg(long, value_name = "PATH", num_args = 0..=1, default_missing_value = "-")]
    csv: Option<PathBuf>,

    /// Repeat the runs in order, and write a row for each visit of a job to a block, as CSV or Parquet
    #[arg(long, value_name = "PATH", value_parser = parse_visits_path)]
    visits: Option<(PathBuf, VisitFormat)>,

    /// Draw each result's mean and interval against the first --vary, as SVG
    #[arg(long, value_name = "PATH", value_parser = parse_svg_path)]
    plot: Option<PathBuf>,

    // This must be last, because its help heading applies to all later options.
    #[command(flatten)]
    study: StudyOptions,
}

/// Parses a confidence level. A number without `%` is a fraction if it is at most 1, and a percentage otherwise.
fn parse_confidence(text: &str) -> Result<f64, &'static str> {
    let number: f64 = text.trim_end_matches('%').parse().map_err(|_| "expected a level, such as 99%")?;
    Ok(if text.ends_with('%') || number > 1.0 { number / 100.0 } else { number })
}

impl Options {
    /// Makes each run that starts from a checkpoint a replication of its own, with the scenario of its design point.
    pub fn restore_as_replications(mut self) -> Options {
        self.model.varies_scenario = self.study.list_scenario_names().is_some();
        self.model.restore.as_replication = self.model.restore.path.is_some();
        self
    }

    fn build_sweep(&self) -> Sweep {
        // With this setting, the plan rejects a checkpoint that lacks the visits in progress.
        let mut settings = self.model.to_settings();
        settings.tracks_visits = self.visits.is_some() && self.model.restore.path.is_some();
        let sweep = Sweep::new()
            .with_overrides(self.model.to_overrides())
            .settings(settings)
            .replications(self.replications)
            .max_replications(self.max_replications)
            .confidence(self.confidence)
            .results(self.results.iter().map(|name| name.trim()));
        let sweep = self.vary.iter().fold(sweep, |sweep, factor| sweep.vary(&factor.name, &factor.values));
        self.precision.iter().cloned().fold(sweep, Sweep::precision)
    }
}

pub fn execute(program: &Program, options: &Options) -> CliResult {
    let model = &options.model;
    let is_csv_on_stdout = options.csv.as_deref().is_some_and(is_standard_output);
    if is_csv_on_stdout && options.json {
        return Err(CliError::usage("`--json` and `--csv` both use standard output; give `--csv` a path"));
    }
    let (visits_path, visit_format) = options.visits.clone().unzip();
    for (flag, path) in
        [("--plot", &options.plot), ("--report", &options.study.report), ("--visits", &visits_path)]
    {
        if path.as_deref().is_some_and(is_standard_output) {
            return Err(CliError::usage(format!("`{flag}` cannot write to standard output; give it a path")));
        }
    }
    let world = options.mpi.then(World::join).transpose()?;
    let recipe = ranks::load_recipe(world.as_ref(), program, model)?;
    let threads = options.threads.or(options.mpi.then_some(1)).and_then(|count| NonZero::new(count.into()));
    let host_executor = program.host.as_ref().and_then(|host| host.create_executor(threads));
    let sweep = ranks::require_success_on_all(
        world.as_ref(),
        options.study.apply_to(options.build_sweep(), &*recipe),
    )?;
    let prepared = Plan::new(&sweep, &*recipe).and_then(|plan| Ok((plan, ThreadPoolExecutor::new(threads)?)));
    let (plan, threads) = ranks::require_success_on_all(world.as_ref(), prepared.map_err(CliError::from))?;
    let mut executor: Box<dyn Executor> = match &world {
        Some(world) if ranks::is_follower(world) => {
            interrupt::install_handlers();
            run_with_progress_bar(plan.progress(), || {
                DistributedExecutor::new(world.cluster(), threads).serve(&plan)
            });
            return Ok(());
        }
        Some(world) => Box::new(DistributedExecutor::new(world.cluster(), threads)),
        None => host_executor.unwrap_or(Box::new(threads)),
    };

    interrupt::install_handlers();
    let csv = model.create_optional_output(options.csv.as_deref())?;
    let visits = model.create_optional_output(visits_path.as_deref())?;
    let plot = DeferredOutputFile::create(options.plot.as_deref(), model)?;
    let page = DeferredOutputFile::create(options.study.report.as_deref(), model)?;
    let report = run_with_progress_bar(plan.progress(), || plan.execute(&mut *executor));

    let was_interrupted = plan.progress().is_stopped();
    // A sweep that is interrupted before any run finishes does not modify existing files.
    let has_results = !was_interrupted || plan.progress().finished_count() > 0;
    let (csv, plot, page) = if has_results { (csv, plot, page) } else { (None, None, None) };
    // If one output cannot be written, the others still are.
    let save_result = csv.map_or(Ok(()), |(file, writer)| {
        csv_output::write_report(&report, model, writer).map_err(|error| file.convert_error(&error))?;
        file.commit()
    });
    let save_result = save_result.and(plot.map_or(Ok(()), |file| file.write(&render_plot(&report))));
    let warnings = warnings::describe_warnings(&report);
    let checkpoint_time = model.restore.get_loaded().map(imminent_core::Checkpoint::time);
    let condition =
        checkpoint_time.map(|time| format!("The intervals are conditional on the checkpoint at time {time}"));
    let save_result = save_result.and(page.map_or(Ok(()), |file| {
        let caveats =
            [condition.iter().cloned().collect(), list_caveats(&report, &plan), warnings.clone()].concat();
        file.write(&study::render_report(&report, &*recipe, model, &caveats)?)
    }));
    console::print_warnings(&warnings);
    if !is_csv_on_stdout {
        console::print(|out| match options.json {
            true => json::write_report(&report, &warnings, was_interrupted, checkpoint_time, out),
            false => table::write_report(&report, out)
                .and_then(|()| condition.iter().try_for_each(|text| writeln!(out, "\n{text}."))),
        })?;
    }
    let save_result = save_result.and(visits.zip(visit_format).map_or(Ok(()), |((file, writer), format)| {
        let mut visits = VisitWriter::new(writer, format);
        let result = run_with_progress_bar(plan.progress(), || {
            visits.write_sweep(&plan, &report).map_err(|it| it.to_string())
        });
        result.map_err(|error| {
            CliError::Runtime(format!("a run failed when `--visits` repeated it: {error}"))
        })?;
        visits.finish().map_err(|error| file.convert_error(&error))?;
        // After an interruption the file would lack some runs of the report.
        if plan.progress().is_stopped() { Ok(()) } else { file.commit() }
    }));
    match save_result {
        Ok(()) | Err(CliError::BrokenPipe) => report_status(&report, &plan, model),
        error => error,
    }
}

/// Returns an SVG document with the charts of the first results.
pub fn render_plot(report: &Report) -> String {
    if report.keys().len() > MAX_CHARTS {
        print_note(format_args!("`--plot` draws the first {MAX_CHARTS} results; `--results` selects others"));
    }
    render_charts(&Vec::from_iter(
        report.keys().iter().take(MAX_CHARTS).flat_map(|key| build_result_charts(report, key)),
    ))
}

/// Returns ` at NAME=VALUE ...` for use in a message, or an empty string if no parameter varies.
fn format_point_suffix(point: &DesignPoint) -> String {
    let assignments = format_assignments(point.parameters());
    if assignments.is_empty() { assignments } else { format!(" at {assignments}") }
}

fn format_assignments(parameters: &[(String, String)]) -> String {
    Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
}
