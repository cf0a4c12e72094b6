//! Helpers that the fuzz targets share.

use imminent_core::{Error, Settings, Simulation, Time};

/// Returns settings whose low limits bound the run time of any model.
pub fn create_settings() -> Settings {
    let mut settings = Settings::default();
    let limits = &mut settings.limits;
    (limits.components, limits.couplings) = (3000, 30_000);
    (limits.work_per_instant, limits.messages_per_step, limits.deliveries_per_step) = (1000, 1000, 10_000);
    settings
}

/// Executes up to 40 steps and reads the results. An error is acceptable; a panic, even in a model, is a bug.
pub fn run_first_steps(simulation: Result<Simulation, Error>, until: Time) -> Result<(), Error> {
    let mut simulation = simulation?;
    for _ in 0..40 {
        if simulation.next_time() > until || simulation.step()?.is_none() {
            break;
        }
    }
    simulation.results().map(drop)
}

/// Lets a panic in a model's code become an error, as it does outside the fuzzer. Any other is a finding.
pub fn ignore_model_panics() {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !imminent_core::is_inside_model() {
            report_panic(panic);
        }
    }));
}
