//! `imminent warm-up`: recommends a warm-up period, and draws Welch's plot.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;

use imminent_analysis::experiment::{
    Progress, ThreadPoolExecutor, Transient, WarmUpAnalysis, WarmUpError, WarmUpReport,
};
use imminent_viewer::chart::render_charts;
use imminent_viewer::report::build_welch_chart;
use imminent_viewer::svg::format_number;
use serde_json::{Value, json};

use super::sweep::{MAX_CHARTS, run_with_progress_bar};
use crate::cli::output_file::{DeferredOutputFile, is_standard_output, parse_svg_path};
use crate::cli::{CliError, CliResult, ModelOptions, Program, console, interrupt};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// The number of runs that are averaged
    #[arg(long, value_name = "N", default_value_t = WarmUpAnalysis::DEFAULT_REPLICATIONS)]
    replications: usize,

    /// Analyze these results, or the means of these components [default: every mean]
    #[arg(long, value_name = "RESULT,…", value_delimiter = ',')]
    results: Vec<String>,

    /// The number of concurrent runs [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,

    /// Print the recommendation as one JSON object
    #[arg(long)]
    json: bool,

    /// The SVG file of Welch's plot [default: NAME.warm-up.svg]
    #[arg(long, value_name = "PATH", value_parser = parse_svg_path)]
    plot: Option<PathBuf>,
}

pub fn execute(program: &Program, options: &Options) -> CliResult {
    let model = &options.model;
    if options.plot.as_deref().is_some_and(is_standard_output) {
        return Err(CliError::usage("`--plot` cannot write to standard output; give it a path"));
    }
    if model.restore.path.is_some() {
        return Err(CliError::usage("the warm-up is estimated from time 0, so this cannot use `--restore`"));
    }
    let recipe = model.load_recipe(program)?;
    let threads = options.threads.and_then(|count| NonZero::new(count.into()));
    let mut executor = match program.host.as_ref().and_then(|host| host.create_executor(threads)) {
        Some(executor) => executor,
        None => Box::new(ThreadPoolExecutor::new(threads)?),
    };
    let analysis = WarmUpAnalysis::new()
        .with_overrides(model.to_overrides())
        .settings(model.to_settings())
        .replications(options.replications)
        .results(options.results.iter().map(|name| name.trim()));

    interrupt::install_handlers();
    let plot = DeferredOutputFile::create_or_default(options.plot.as_deref(), "warm-up.svg", model)?;
    let progress = Progress::default();
    let result = run_with_progress_bar(&progress, || analysis.run_on(&*recipe, &mut *executor, &progress));
    let report = result.map_err(|error| match error {
        WarmUpError::Invalid(error) => error.into(),
        WarmUpError::Interrupted => CliError::Interrupted,
        error => CliError::Runtime(error.to_string()),
    })?;

    let warnings = Vec::from_iter(report.transients.iter().filter(|it| !it.is_steady).map(|Transient { key, .. }| {
        format!("`{key}` may not be steady by half of `until`; try a later `--until`, and check for a queue that grows")
    }));
    console::print_warnings(&warnings);
    console::print(|out| {
        if options.json { write_json(&report, &warnings, out) } else { write_table(&report, out) }
    })?;
    let mut transients = Vec::from_iter(&report.transients);
    if transients.len() > MAX_CHARTS {
        console::print_note(format_args!("the plot has the {MAX_CHARTS} results with the longest warm-up"));
        transients.sort_by_key(|transient| std::cmp::Reverse(transient.warm_up));
    }
    plot.write(&render_charts(&Vec::from_iter(
        transients.into_iter().take(MAX_CHARTS).map(build_welch_chart),
    )))
}

fn write_table(report: &WarmUpReport, out: &mut dyn Write) -> io::Result<()> {
    let header = ["result", "warm-up", "mean from 0", "mean after it"].map(String::from).into();
    let rows = report.transients.iter().map(|transient| {
        let [overall, steady] = [transient.overall_mean, transient.steady_mean].map(format_number);
        vec![transient.key.clone(), transient.warm_up.to_string(), overall, steady]
    });
    console::write_aligned(&Vec::from_iter([header].into_iter().chain(rows)), out)?;
    let WarmUpReport { warm_up, replications, until, .. } = report;
    match report.transients.iter().all(|transient| transient.is_steady) {
        true => writeln!(out, "\nSet `warm_up = {warm_up}`, by MSER-5 on {replications} runs to {until}."),
        false => writeln!(
            out,
            "\nThe warm-up is at least {warm_up}. Runs to {until} are too short to show its end."
        ),
    }
}

fn write_json(report: &WarmUpReport, warnings: &[String], out: &mut dyn Write) -> io::Result<()> {
    let results = report.transients.iter().map(|it| {
        let fields = json!({
            "warm_up": it.warm_up, "overall_mean": it.overall_mean, "steady_mean": it.steady_mean, "steady": it.is_steady,
        });
        (&it.key, fields)
    });
    let summary = json!({
        "warm_up": report.warm_up,
        "until": report.until,
        "replications": report.replications,
        "results": results.collect::<Value>(),
        "warnings": warnings,
    });
    writeln!(out, "{summary}")
}
