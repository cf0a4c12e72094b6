//! The memory and the state text of large models.

use imminent::Error;
use imminent_blocks::*;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::prelude::*;

fn start_model(text: &str, settings: Settings) -> Simulation {
    let file =
        ModelFile::parse("model.toml", text, &Catalog::standard()).unwrap_or_else(|error| panic!("{error}"));
    file.build(&Overrides::new()).unwrap_or_else(|error| panic!("{error}")).start(settings).unwrap()
}

/// Returns the bytes that a simulation holds at time 2 for each of `COUNT` components, the kernel's included.
fn measure_bytes_per_component(text: &str) -> i64 {
    const COUNT: i64 = 4096;
    let mut simulation = None;
    let memory = allocation_counter::measure(|| {
        let started = start_model(&text.replace("COUNT", &COUNT.to_string()), Settings::default());
        simulation.insert(started).run_until(Time::whole(2)).unwrap();
    });
    memory.bytes_current / COUNT
}

#[test]
fn an_unused_server_takes_under_300_bytes() {
    for keys in
        ["servers = 1", "servers = 3, priority = 'job.id', patience = 'uniform(1, 2)', preempt = 'resume'"]
    {
        let bytes = measure_bytes_per_component(&format!(
            "components.desk = {{ type = 'server', count = COUNT, service = 'exponential(1)', {keys} }}
             couplings.'desk[i].output' = 'desk[i + 1].input'"
        ));
        assert!(bytes < 300, "{keys}: {bytes} bytes");
    }
}

#[test]
fn a_meter_of_two_distant_values_takes_under_500_bytes() {
    for meter in ["tally", "time_average"] {
        let bytes = measure_bytes_per_component(&format!(
            "components.source = {{ type = 'schedule', events = [[0, 0.001], [1, 1000], [2, 0]] }}
             components.meter = {{ type = '{meter}', count = COUNT }}
             couplings.'source.output' = 'meter[i].input'"
        ));
        assert!(bytes < 500, "{meter}: {bytes} bytes");
    }
}

#[test]
fn the_state_text_of_a_block_does_not_grow_with_its_jobs_or_ports() {
    let blocks = [
        ("type = 'delay', delay = 1e9", "input", ""),
        ("type = 'server', service = 1e9", "input", ""),
        ("type = 'server', service = 1e9, servers = 'inf'", "input", ""),
        ("type = 'server', service = 1e9, servers = 'inf', preempt = 'resume'", "input", ""),
        ("type = 'server', service = 1e9, servers = 'inf', hold = true", "input", ""),
        ("type = 'server', service = 1e9, discipline = 'processor_sharing'", "input", ""),
        ("type = 'resource', capacity = 1", "acquire", ""),
        ("type = 'gate'", "input", ""),
        ("type = 'batch', size = 1000", "input", ""),
        ("type = 'join'", "input[0]", ""),
        (
            "type = 'router', ways = 300, rule = 'shortest'",
            "input",
            "couplings.'level.output' = 'block.load[i]'",
        ),
    ];
    for (keys, port, couplings) in blocks {
        let text = format!(
            "components.source = {{ type = 'job_generator', interval = 1 }}
             components.level = {{ type = 'schedule', events = [[0, 1]] }}
             components.block = {{ {keys} }}
             couplings.'source.output' = 'block.{port}'
             {couplings}"
        );
        let mut simulation = start_model(&text, Settings::default());
        simulation.run_until(Time::whole(300)).unwrap();
        let state = simulation.components().find(|it| it.path() == "block").unwrap().describe();
        assert!(state.len() < 200, "{keys}: {state}");
    }
}

#[test]
fn exponential_growth_of_messages_fails_early_and_linear_growth_does_not() {
    let run = |targets: &str| {
        let text = format!(
            "components.source = {{ type = 'job_generator', interval = 1 }}
             components.relay = {{ type = 'assign', set.x = 1 }}
             components.short = {{ type = 'delay', delay = 1 }}
             components.long = {{ type = 'delay', delay = 2 }}
             couplings.'source.output' = 'relay.input'
             couplings.'short.output' = 'relay.input'
             couplings.'long.output' = 'relay.input'
             couplings.'relay.output' = [{targets}]"
        );
        let mut settings = Settings::default();
        settings.limits.messages_per_step = 4000;
        start_model(&text, settings).run_until(Time::whole(5000))
    };
    for targets in [
        "{ to = 'relay.input', delay = 1 }, { to = 'relay.input', delay = 2 }",
        "{ to = 'relay.input', delay = 1 }, { to = 'relay.input', delay = 20 }",
        "'short.input', 'long.input'",
    ] {
        std::assert_matches!(run(targets), Err(Error::MessageGrowth { .. }), "{targets}");
    }
    run("{ to = 'relay.input', delay = 1e6 }").unwrap();
}
