//! Runs all nodes in this process. Each has its own thread, kernel, clock and broker connection.

use std::time::Instant;
use std::{iter, panic, thread};

use imminent_core::observe::Observer;
use imminent_core::{Results, Simulation};
use imminent_runtime::mqtt::{LocalBroker, Placement, RunName};
use imminent_runtime::realtime::Error;
use imminent_viewer::chart::{self, ChartSet};

use super::super::plot;
use super::output_merger::OutputMerger;
use super::report::RealTimeReport;
use super::runner::Runner;
use super::{RunContext, RunOutcome, Summary};
use crate::cli::output_file::{Completion, DeferredOutputFile, OutputFile, Writer};
use crate::cli::{CliError, CliResult};

pub fn run(
    context: &RunContext<'_>,
    first: Simulation,
    placement: &Placement,
    recording: Option<(OutputFile, Writer)>,
) -> CliResult<Summary> {
    let (options, real_time, nodes) = (context.options, &context.options.real_time, placement.nodes());
    if options.sinks.trace.path.is_some() {
        return Err(CliError::usage("`--trace` requires `--node`; to trace the whole model, omit `--place`"));
    }
    if options.sinks.visits.is_some() {
        return Err(CliError::usage(
            "`--visits` requires `--node`; to record the whole model, omit `--place`",
        ));
    }
    let mut chart_sets = Vec::new();
    if options.sinks.plot.is_some() {
        chart_sets.push(plot::require_chart_set(&first)?);
        chart_sets.resize_with(nodes.len(), || ChartSet::new(&first).with_default_output_plots(&first));
    }
    let mut local_broker = None;
    let broker = match &context.broker {
        Some(broker) => broker.clone(),
        None => local_broker.insert(LocalBroker::start()?).broker().with_timeout(real_time.timeout),
    };
    let (run_name, mut runners) = (RunName::unique(), Vec::new());
    let simulations = [Ok(first)].into_iter().chain(iter::repeat_with(|| context.start_simulation()));
    for (name, simulation) in nodes.iter().zip(simulations) {
        let mut simulation = simulation?;
        let node = context.create_node(&mut simulation, placement, name, (&broker, &run_name))?;
        let receives_input = runners.is_empty();
        runners.push(Runner::new(real_time, simulation, Some(node), Some(&broker), receives_input)?);
    }

    let live_view = context.start_live_view(&runners[0].simulation, Some(placement))?;
    if let Some(view) = &live_view {
        runners.iter_mut().enumerate().for_each(|(index, runner)| runner.attach_view(view, index));
    }
    let outputs = options.model.create_optional_output(options.sinks.outputs.as_deref())?;
    let plot_file = DeferredOutputFile::create(options.sinks.plot.as_deref(), &options.model)?;
    let (file, merger) = outputs.map(|(file, writer)| (file, OutputMerger::new(nodes.len(), writer))).unzip();
    file.iter().for_each(OutputFile::announce_partial);
    let recording = runners[0].start_recording(recording)?;

    let (start, until, merger) = (Instant::now(), context.until, merger.as_ref());
    let (simulations, results): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let mut chart_sets = chart_sets.iter_mut();
        let threads = Vec::from_iter(runners.into_iter().enumerate().map(|(index, runner)| {
            let chart_set = chart_sets.next();
            scope.spawn(move || {
                let mut runner: Runner<'_> = runner;
                let advance = move |time| merger.iter().for_each(|merger| merger.advance(index, time));
                runner.node = runner.node.take().map(|node| node.on_progress(advance));
                let chart_set = chart_set.map(|chart_set| chart_set as &mut dyn Observer);
                let result = runner.run(until, &mut (merger, chart_set), None);
                (runner.simulation, result)
            })
        }));
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|result| result.unwrap_or_else(|payload| panic::resume_unwind(payload))).unzip()
    });

    let result = find_root_cause(results);
    let merge_result = merger.map_or(Ok(()), OutputMerger::finish);
    let furthest = simulations.iter().max_by_key(|node| (node.transitions(), node.now()));
    let stop_reason = result.as_ref().ok().map(|nodes| nodes[0].0);
    let completion = match merge_result {
        Ok(()) => Completion::from_run(stop_reason, furthest.expect("a run has a node")),
        Err(_) => Completion::WriteFailed,
    };
    let write_result = file.map_or(Ok(()), |file| match &merge_result {
        Ok(()) => file.close(completion),
        Err(error) => Err(file.convert_error(error)),
    });
    let record_result = recording.map_or(Ok(()), |file| file.close(completion));
    let plot_result = (plot_file.filter(|_| completion == Completion::Complete))
        .map_or(Ok(()), |plot_file| plot_file.write(&render_plots(chart_sets, &simulations, placement)));
    // A write error pauses one node, which the other nodes report as an error of their own.
    write_result?;
    let (stop_reasons, reports): (Vec<_>, Vec<_>) = result?.into_iter().unzip();
    record_result.and(plot_result)?;
    let mut summary = Summary::new(
        &simulations[0],
        RunOutcome { stop_reason: stop_reasons[0], elapsed: start.elapsed(), end_cause: None },
    )?;
    summary.transitions = simulations.iter().map(Simulation::transitions).sum();
    summary.results = merge_results(&simulations)?;
    summary.real_time = Some(RealTimeReport::from_nodes(nodes.iter().cloned().zip(reports).collect()));
    Ok(summary)
}

/// Renders each plot and cell space from the data of the node that ran it.
fn render_plots(chart_sets: Vec<ChartSet>, simulations: &[Simulation], placement: &Placement) -> String {
    let find_node =
        |index| placement.nodes().partition_point(|name| name.as_str() < placement.get_node_name(index));
    let mut chart_sets = chart_sets.into_iter().enumerate();
    let (_, mut merged) = chart_sets.next().expect("a run has a node");
    chart_sets.for_each(|(node, chart_set)| merged.merge(chart_set, |index| find_node(index) == node));
    chart::render_charts(
        &merged.build_distributed_charts(&simulations[0], |index| &simulations[find_node(index)]),
    )
}

/// Returns all values, or the original error. The other nodes repeat it as a longer `Error::Link`.
fn find_root_cause<T>(results: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
    let (values, errors): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    let sort_key = |error: &Error| (matches!(error, Error::Link(_)), error.to_string().len());
    let root_cause = errors.into_iter().filter_map(Result::err).min_by_key(sort_key);
    root_cause.map_or_else(|| values.into_iter().collect(), Err)
}

/// Merges the results and warnings of all nodes in component order, as a single process reports them.
fn merge_results(simulations: &[Simulation]) -> CliResult<Results> {
    let node_results =
        simulations.iter().map(Simulation::collect_component_results).collect::<Result<Vec<_>, _>>()?;
    let mut entries = Vec::from_iter(node_results.iter().flat_map(Results::iter));
    entries.sort_by_cached_key(|(key, _)| find_component_index(&simulations[0], key));
    let mut warnings = Vec::from_iter(node_results.iter().flat_map(Results::warnings).cloned());
    warnings.sort_by_cached_key(|warning| find_component_index(&simulations[0], &warning.component));
    let mut merged = Results::default();
    entries.into_iter().for_each(|(key, value)| merged.report(key, value.clone()));
    merged.extend_warnings(warnings);
    Ok(simulations[0].apply_result_hook(merged))
}

/// Returns the index of the atomic component whose path is `name` or a prefix of it.
fn find_component_index(simulation: &Simulation, name: &str) -> Option<usize> {
    Some(simulation.find_reporter(name)?.index())
}
