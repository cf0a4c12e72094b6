//! Tests of formula inputs, blocking, setups, failures, disciplines, shifts and preemption, through model files.

mod cases;
mod networks;
mod references;

use imminent_blocks::{Job, StandardCatalog};
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::dynamic::PortId;
use imminent_core::observe::Step;
use imminent_core::prelude::*;

/// The time, the port and the job of each output of the top model.
type Departures = Vec<(Time, PortId, Job)>;

fn try_start_model(text: &str) -> Result<Simulation, String> {
    let file =
        ModelFile::parse("model.toml", text, &Catalog::standard()).map_err(|error| error.to_string())?;
    let scenario = file.build(&Overrides::new()).map_err(|error| error.to_string())?;
    scenario.start(Settings::default().enable_checkpoints()).map_err(|error| error.to_string())
}

fn start_model(text: &str) -> Simulation {
    try_start_model(text).unwrap_or_else(|message| panic!("{message}\n{text}"))
}

fn record_departures(departures: &mut Departures) -> impl FnMut(&Step) {
    |step| {
        departures.extend(step.outputs().filter_map(|output| {
            Some((step.time(), output.port, output.message.downcast_ref::<Job>()?.clone()))
        }));
    }
}

fn run_model(text: &str, end: u64) -> (Departures, Results) {
    let (mut simulation, mut departures) = (start_model(text), Vec::new());
    simulation.run_until_with(Time::whole(end), &mut record_departures(&mut departures)).unwrap();
    (departures, simulation.results().unwrap())
}

/// Returns a model in which `jobs.output` emits a job for each `[time, work, kind]`, and whose output is `done`. The rows
/// must be in order of time.
fn format_model(jobs: &[[u64; 3]], components: &str, couplings: &str) -> String {
    let times = Vec::from_iter([0].into_iter().chain(jobs.iter().map(|job| job[0])).chain([1_000_000]));
    format!(
        "outputs = ['done']
        parameters = {{ rows = {jobs:?}, times = {times:?} }}
        [components]
        jobs = {{ type = 'job_generator', limit = {}, interval = 'times[job.id + 1] - times[job.id]', \
            attributes = {{ work = 'rows[job.id][1]', kind = 'rows[job.id][2]' }} }}
        {components}
        [couplings]
        {couplings}",
        jobs.len()
    )
}

/// Runs the model of [`format_model`], and returns the departure time of each job that leaves, in order of creation.
fn compute_departure_times(
    jobs: &[[u64; 3]],
    components: &str,
    couplings: &str,
    end: u64,
) -> (Vec<f64>, Results) {
    let (mut departures, results) = run_model(&format_model(jobs, components, couplings), end);
    departures.sort_by_key(|(_, _, job)| job.id);
    (departures.iter().map(|(time, ..)| time.as_f64()).collect(), results)
}

/// Runs the jobs through `desk`, a server with these `keys`.
fn run_server(jobs: &[[u64; 3]], keys: &str, end: u64) -> (Vec<f64>, Results) {
    let server = format!("desk = {{ type = 'server', service = 'job.work', {keys} }}");
    compute_departure_times(jobs, &server, "'jobs.output' = 'desk.input'\n'desk.output' = 'done'", end)
}
