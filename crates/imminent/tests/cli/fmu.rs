//! `export-fmu`, with the `fmu` block as the importer. The tests of the Python package use FMPy instead.

#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use imminent::fmu::Fmu;
use imminent::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

const QUEUE: &str = "inputs = ['jobs', 'servers']
outputs = ['done', 'waiting']
parameters = { rate = 1, service = '2 / rate', unused = 5 }
components.desk = { type = '../parts/desk.toml', service = 'service' }
couplings = { jobs = 'desk.jobs', servers = 'desk.servers', 'desk.done' = 'done', 'desk.waiting' = 'waiting' }";

const DESK: &str = "inputs = ['jobs', 'servers']
outputs = ['done', 'waiting']
parameters = { service = 1 }
components.cpu = { type = 'server', service = 'service' }
couplings = { jobs = 'cpu.input', servers = 'cpu.servers', 'cpu.output' = 'done', 'cpu.waiting' = 'waiting' }";

/// Returns a directory with `queue.fmu`, from which the model's files have been removed.
fn export_queue() -> TempDir {
    let directory = create_directory(&[]);
    for (path, text) in [("models/queue.toml", QUEUE), ("parts/desk.toml", DESK)] {
        fs::create_dir(directory.path().join(path).parent().unwrap()).unwrap();
        fs::write(directory.path().join(path), text).unwrap();
    }
    let output = run_cli(&directory, "export-fmu models/queue.toml --results desk.cpu.wait");
    assert_exit(output, 0, "parameters: rate, service, seed");
    for name in ["models", "parts"] {
        fs::remove_dir_all(directory.path().join(name)).unwrap();
    }
    directory
}

fn read_results(directory: &TempDir, arguments: &str) -> Value {
    let (code, json, stderr) = run_cli(directory, &format!("{arguments} --json"));
    assert_eq!(code, 0, "{stderr}");
    serde_json::from_str::<Value>(&json).unwrap()["results"].take()
}

/// The proxy library runs in this process, so the test also runs under valgrind.
#[test]
fn the_proxy_runs_saves_and_restores_an_exported_model() {
    let directory = export_queue();
    let start = |job_count| {
        let builder = Fmu::open(directory.path().join("queue.fmu")).unwrap().step(Time::whole(1));
        let block = builder.parameter("rate", 0.5).build().unwrap();
        let [jobs, servers] = ["jobs_count", "servers"].map(|name| block.input_index(name).unwrap());
        let mut model = Coupled::new();
        let queue = model.add("queue", block);
        for (name, port, time, value) in [("jobs", jobs, 0.5, job_count), ("servers", servers, 5.25, 2.0)] {
            let source = model.add(name, Schedule::new([(Time::new(time), value)]));
            model.connect(source.output, queue.input.at(port));
        }
        Simulation::with_settings(model, Settings::default().enable_checkpoints()).unwrap()
    };
    let read_outputs = |simulation: &mut Simulation, time| {
        simulation.run_until(Time::whole(time)).unwrap();
        let results = simulation.results().unwrap();
        ["done_count", "waiting", "desk_cpu_wait"]
            .map(|name| results.number(&format!("queue.{name}")).unwrap())
    };
    // Three services of 4 start at 0.5, 4.5 and 5.25.
    let (mut first, mut second) = (start(3.0), start(3.0));
    assert_eq!(read_outputs(&mut first, 5)[..2], [1.0, 1.0]);
    second.restore(&first.save().unwrap()).unwrap();
    assert_eq!(read_outputs(&mut second, 9)[..2], [2.0, 0.0]);
    assert_eq!(read_outputs(&mut second, 10), [3.0, 0.0, 8.75 / 3.0]);

    let message = start(-1.0).run_until(Time::whole(1)).unwrap_err().to_string();
    assert!(message.contains("`jobs_count` must be from 0 to 1000000, not -1"), "{message}");
}

#[test]
fn the_example_agrees_with_the_same_furnace_as_a_submodel() {
    let read_example = |name| fs::read_to_string(get_example_path(name)).unwrap();
    let (shop, furnace) = (read_example("fmu/heat_treatment"), read_example("fmu/furnace"));
    let native_shop = shop.replace(
        r#""fmu", file = "furnace.fmu", step = 0.25, parameters = { power = "power" }"#,
        r#""minutes.toml", power = "power""#,
    );
    let in_minutes = furnace
        .replace("second", "minute")
        .replace("/ capacity", "* 60 / capacity")
        .replace("sample = 1", "");
    let directory = create_directory(&[
        ("shop.toml", &shop),
        ("furnace.toml", &furnace),
        ("native.toml", &native_shop),
        ("minutes.toml", &in_minutes),
    ]);
    assert_exit(run_cli(&directory, "export-fmu furnace.toml"), 0, "wrote `furnace.fmu`");
    let mut turnarounds = Vec::new();
    for power in [150, 200] {
        let [actual, expected] = ["shop", "native"].map(|name| {
            let results =
                read_results(&directory, &format!("run {name}.toml --until 600 --set power={power}"));
            results["stats.turnaround"].as_f64().unwrap()
        });
        // The FMU reports each change of `is_ready` up to one step late.
        assert!((actual - expected).abs() < 0.02 * expected, "{actual}, not {expected}");
        turnarounds.push(actual);
    }
    assert!(turnarounds[0] > 1.1 * turnarounds[1], "{turnarounds:?}");

    let temporary = create_directory(&[]);
    let sweep = |thread_count| {
        let arguments = format!(
            "sweep shop.toml --until 100 --vary power=100,200 --replications 2 --threads {thread_count}"
        );
        capture_output(
            create_imminent()
                .current_dir(&directory)
                .env("TMPDIR", temporary.path())
                .args(arguments.split(' ')),
        )
    };
    let (sequential, parallel) = (sweep(1), sweep(4));
    assert_eq!((sequential.0, &sequential.1), (0, &parallel.1), "{}", sequential.2);
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0, "the extracted FMU is removed at exit");
}

#[test]
fn a_model_that_an_fmu_cannot_contain_is_rejected() {
    let absolute = format!("components.part = {{ type = '{}' }}", get_example_path("gpt").display());
    let names = "inputs = ['x']
        components = { names = { type = 'schedule', events = [[1, 'a']] }, wait = { type = 'delay', delay = 1 } }
        couplings = { x = 'wait.input', 'names.output' = 'wait.input' }";
    let directory =
        create_directory(&[("absolute.toml", &absolute), ("names.toml", names), ("desk.toml", DESK)]);
    for (arguments, expected) in [
        ("absolute.toml", "use a relative path"),
        ("names.toml", "can send only numbers and jobs"),
        ("desk.toml --results cpu.wiat", "`cpu.wait`"),
        ("desk.toml --inputs desk.toml", "do not apply"),
        ("desk.toml -o desk.toml", "is the model file"),
    ] {
        assert_exit(run_cli(&directory, &format!("export-fmu {arguments}")), 2, expected);
    }
    assert!(!Path::exists(&directory.path().join("desk.fmu")));
}
