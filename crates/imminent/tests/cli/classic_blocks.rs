//! In Classic DEVS an imminent block can get input first. The job blocks then give the times of Parallel DEVS.

use imminent::file::ModelFile;
use imminent::observe::{Received, Step};
use imminent::prelude::*;
use imminent::recipe::{Overrides, Recipe};

const JOB_COUNT: usize = 40;

/// Jobs arrive at whole times and need whole durations, so most events tie.
const SOURCE: &str = "jobs = { type = 'job_generator', interval = 'randint(0, 3)', limit = 40, \
                      attributes = { work = 'randint(0, 4)', class = 'randint(0, 2)' } }";

/// Returns the time, the port and the serial number of each job that leaves the model, in ascending order.
fn list_departures(text: &str, settings: Settings) -> Vec<(Time, u64, String)> {
    let file =
        ModelFile::parse("model.toml", text, &imminent::catalog()).unwrap_or_else(|error| panic!("{error}"));
    let scenario = file.build(&Overrides::new()).unwrap_or_else(|error| panic!("{error}"));
    let (mut simulation, mut departures) = (scenario.start(settings).unwrap(), Vec::new());
    let ports = simulation.interface().outputs.clone();
    let mut record = |step: &Step<'_>| {
        let get_row = |Received { port, message, .. }: Received<'_>| {
            (step.time(), message.downcast_ref::<Job>().unwrap().id.serial, ports.label(port).to_string())
        };
        departures.extend(step.outputs().map(get_row));
    };
    simulation.run_with(&mut record).unwrap_or_else(|error| panic!("{error}\n{text}"));
    departures.sort();
    departures
}

/// The default `select` prefers the first component, so both orders of `components` are run.
fn assert_same_departures(components: &[&str], couplings: &str) {
    let mut components = [&[SOURCE], components].concat();
    for seed in 1..=6 {
        components.reverse();
        let text = format!(
            "outputs = ['done', 'lost']\n[components]\n{}\n[couplings]\n{couplings}",
            components.join("\n")
        );
        let actual = list_departures(&text, Settings::classic().seed(seed));
        assert_eq!(actual, list_departures(&text, Settings::default().seed(seed)), "seed {seed}:\n{text}");
        assert_eq!(actual.len(), JOB_COUNT, "{text}");
    }
}

#[test]
fn a_server_completes_a_job_that_ends_when_input_arrives() {
    let policies = [
        "servers = 1",
        "servers = 2",
        "queue_limit = 0",
        "queue_limit = 2",
        "patience = 2",
        "discipline = 'lifo'",
        "priority = 'job.class'",
        "priority = 'job.class', preempt = 'resume'",
        "priority = 'job.class', preempt = 'restart', servers = 2",
    ];
    for policy in policies {
        for levels in ["", "cpu.present = 'length.input'"] {
            let server = format!("cpu = {{ type = 'server', service = 'job.work', {policy} }}");
            let couplings =
                "jobs.output = 'cpu.input'\ncpu.output = 'done'\ncpu.dropped = 'lost'\ncpu.reneged = 'lost'";
            assert_same_departures(
                &[&server, "length = { type = 'time_average' }"],
                &format!("{couplings}\n{levels}"),
            );
        }
    }
}

#[test]
fn a_resource_a_router_and_a_delay_conserve_jobs() {
    for policy in ["amount = 1", "amount = '1 + job.class'", "queue_limit = 1", "patience = 1"] {
        let resource = format!("tools = {{ type = 'resource', capacity = 3, {policy} }}");
        let components = [
            "label = { type = 'assign', set.work = 'job.work + 1' }",
            &resource,
            "split = { type = 'router', ways = 2, rule = 'job.class > 0' }",
            "short = { type = 'delay', delay = 'job.work' }",
            "long = { type = 'delay', delay = '2 * job.work' }",
        ];
        let couplings = "jobs.output = 'label.input'\nlabel.output = 'tools.acquire'\ntools.output = 'split.input'\n\
                         'split.output[0]' = 'short.input'\n'split.output[1]' = 'long.input'\n\
                         short.output = ['tools.release', 'done']\nlong.output = ['tools.release', 'done']\n\
                         tools.dropped = 'lost'\ntools.reneged = 'lost'";
        assert_same_departures(&components, couplings);
    }
}

#[test]
fn a_batch_a_gate_and_a_join_release_jobs_at_the_same_times() {
    let unbatch = "open = { type = 'unbatch' }";
    for keys in
        ["size = 4", "size = 3, timeout = 2", "timeout = 0", "size = 2, timeout = 3, key = 'job.class'"]
    {
        let batch = format!("pack = {{ type = 'batch', {keys} }}");
        let couplings = "jobs.output = 'pack.input'\npack.output = 'open.input'\nopen.output = 'done'";
        assert_same_departures(&[&batch, unbatch], couplings);
    }
    let signal = "signal = { type = 'schedule', events = [[0, 0], [3, 2], [4, 0], [6, 1], [9, 0], [12, 3], [500, 40]] }";
    for port in ["open", "release"] {
        let couplings =
            format!("jobs.output = 'door.input'\nsignal.output = 'door.{port}'\ndoor.output = 'done'");
        assert_same_departures(&["door = { type = 'gate' }", signal], &couplings);
    }
    for keys in ["ways = 2", "key = 'job.class'"] {
        let join = format!("merge = {{ type = 'join', {keys} }}");
        let couplings = "jobs.output = ['merge.input[0]', 'work.input']\nwork.output = 'merge.input[1]'\nmerge.output = 'done'";
        assert_same_departures(&[&join, "work = { type = 'delay', delay = 'job.work' }"], couplings);
    }
}
