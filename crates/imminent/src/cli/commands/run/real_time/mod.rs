//! Runs that follow the wall clock: the whole model, one node (`--node`), or all nodes as threads (`--place` alone).

mod live_view;
mod local_nodes;
mod options;
mod output_merger;
mod report;
mod runner;

use std::time::Instant;

use imminent_core::{Simulation, Time};
use imminent_runtime::mqtt::{Broker, Node, Placement, RunName};
use imminent_runtime::realtime::Error;

use super::Options;
use super::sinks::Sinks;
use super::summary::Summary;
use super::unpaced::RunOutcome;
use crate::cli::console::print_note;
use crate::cli::fingerprint::{Fingerprint, Peers, compute_fingerprint};
use crate::cli::inputs::InputFile;
use crate::cli::{CliError, CliResult, Program, SharedRecipe, interrupt};
pub use options::RealTimeOptions;
pub use report::RealTimeReport;
use runner::Runner;

pub fn run(program: &Program, options: &Options) -> CliResult<Summary> {
    let Options { model, real_time, .. } = options;
    if real_time.stdin && model.inputs.iter().any(InputFile::is_standard_input) {
        return Err(CliError::usage("`--stdin` and `--inputs -` cannot both read standard input"));
    }
    let (broker, recipe) = (real_time.build_broker()?, model.load_recipe(program)?);
    if let Some(host) = program.host.as_ref().filter(|_| real_time.has_nodes()) {
        host.validate_nodes().map_err(CliError::usage)?;
    }
    program.seed_global_generators(model);
    let scenario = recipe.build(&model.to_overrides())?;
    let fingerprint = real_time.has_nodes().then(|| compute_fingerprint(model, Peers::Nodes(&scenario)));
    let context = RunContext { options, recipe, broker, until: scenario.until, fingerprint };
    let mut simulation = scenario.start(options.to_settings())?;
    let restored_transitions = simulation.transitions();
    let placement = real_time.build_placement(&simulation)?;

    interrupt::install_handlers();
    let registry = &model.output_registry;
    registry.set_real_time();
    registry.set_unbounded(!context.until.is_finite());
    if real_time.has_network_output() {
        registry.add_network_output();
    }
    let saver = options.save.create_saver(model, &*context.recipe)?;
    let recording = model.create_optional_output(real_time.record.as_deref())?;
    let node = match (&placement, &real_time.node, context.broker.as_ref().zip(real_time.run.as_ref())) {
        (None, ..) => None,
        (Some(placement), Some(name), Some(session)) => {
            Some(context.create_node(&mut simulation, placement, name, session)?)
        }
        (Some(placement), ..) => return local_nodes::run(&context, simulation, placement, recording),
    };
    let mut runner = Runner::new(real_time, simulation, node, context.broker.as_ref(), true)?;
    let live_view = context.start_live_view(&runner.simulation, placement.as_ref())?;
    let node_index =
        placement.as_ref().zip(real_time.node.as_ref()).and_then(|(it, name)| it.find_node_index(name));
    live_view.iter().for_each(|view| runner.attach_view(view, node_index.unwrap_or(0)));
    let mut sinks = Sinks::open(&options.sinks, model, &runner.simulation, true)?;
    let recording = runner.start_recording(recording)?;
    if let (Some(placement), Some(name)) = (&placement, &real_time.node) {
        let names = placement.nodes().join("`, `");
        print_note(format_args!("node `{name}` starts when all nodes have joined: `{names}`"));
    }

    let start = Instant::now();
    let result = runner.run(context.until, &mut sinks, Some(&saver));
    let elapsed = start.elapsed();
    let completion = sinks.get_completion(result.as_ref().ok().map(|result| result.0), &runner.simulation);
    let save_result = saver.save_at_end(completion, &runner.simulation);
    let record_result = recording.map_or(Ok(()), |file| file.close(completion));
    let close_result = sinks.close(completion, &runner.simulation);
    let (stop_reason, report) = result?;
    close_result.and(record_result).and(save_result)?;
    let mut summary = Summary::new(&runner.simulation, RunOutcome { stop_reason, elapsed, end_cause: None })?;
    summary.restored_transitions = restored_transitions;
    summary.real_time = Some(match &real_time.node {
        Some(name) => RealTimeReport::from_nodes([(name.clone(), report)].into()),
        None => RealTimeReport::Single { real_time: Box::new(report) },
    });
    Ok(summary)
}

/// The configuration that all nodes of a run share.
struct RunContext<'a> {
    options: &'a Options,
    recipe: SharedRecipe,
    broker: Option<Broker>,
    until: Time,
    /// `None` if the run has no nodes.
    fingerprint: Option<Fingerprint>,
}

impl RunContext<'_> {
    fn start_simulation(&self) -> CliResult<Simulation> {
        Ok(self.recipe.build(&self.options.model.to_overrides())?.start(self.options.to_settings())?)
    }

    fn create_node<'a>(
        &self,
        simulation: &mut Simulation,
        placement: &'a Placement,
        name: &str,
        session: (&Broker, &RunName),
    ) -> CliResult<Node<'a>> {
        let fingerprint = self.fingerprint.as_ref().expect("a run with nodes has a fingerprint");
        let node = Node::new(simulation, placement, name, session, self.until, fingerprint)?;
        Ok(node.with_join_timeout(self.options.real_time.join_timeout))
    }
}

impl From<Error> for CliError {
    fn from(error: Error) -> CliError {
        match error {
            Error::Model(error) => error.into(),
            Error::Setup(message) => CliError::usage(message),
            Error::Recording(error) => CliError::from_write_error("the recording", &error),
            _ => CliError::Runtime(error.to_string()),
        }
    }
}
