//! Tests of process models.

mod diagnostics;
mod memory;
mod queue_theory;
mod scripts;
mod semantics;
mod silent_steps;
mod store_statistics;

use std::sync::{Arc, Mutex};

use imminent::Error;
use imminent::prelude::*;
use imminent_blocks::process::{Context, ProcessModel};

fn units(count: u64) -> Time {
    Time::whole(count)
}

/// Returns a simulation of one process model, called `model`.
fn create_simulation<F>(main: impl FnOnce(Context) -> F + Clone + Send + 'static) -> Simulation
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut top = Coupled::new();
    top.add("model", ProcessModel::new(main));
    Simulation::new(top).unwrap()
}

fn run_until<F>(
    until: u64,
    main: impl FnOnce(Context) -> F + Clone + Send + 'static,
) -> Result<Results, Error>
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut simulation = create_simulation(main);
    simulation.run_until(units(until))?;
    simulation.results()
}

/// Records texts with their times, such as `3 done`.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn record(&self, context: Context, text: impl std::fmt::Display) {
        self.0.lock().unwrap().push(format!("{} {text}", context.now()));
    }

    fn take_entries(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Runs `main` until time 100, and returns what its processes have logged.
fn collect_log<F>(main: impl FnOnce(Context, Log) -> F + Clone + Send + 'static) -> Vec<String>
where
    F: Future<Output = ()> + Send + 'static,
{
    let log = Log::default();
    let shared_log = log.clone();
    run_until(100, move |context| main(context, shared_log)).unwrap();
    log.take_entries()
}
