//! A process model that is the only component executes its steps itself.

use imminent::{Error, StopReason};
use imminent_blocks::process::*;

use super::{collect_log, create_simulation, run_until, units};

#[test]
fn an_error_has_the_time_of_its_step() {
    let error = run_until(100, async |context| {
        for _ in 0..5 {
            context.hold(units(3)).await;
        }
        panic!("out of stock");
    });
    assert!(matches!(error, Err(Error::Model { time, .. }) if time == units(15)), "{error:?}");
}

#[test]
fn a_pause_ends_the_run_after_the_current_step() {
    let slot = std::sync::Arc::new(std::sync::OnceLock::<imminent::PauseHandle>::new());
    let shared_slot = slot.clone();
    let mut simulation = create_simulation(async move |context| {
        loop {
            context.hold(units(1)).await;
            if context.now() == units(5) {
                shared_slot.get().unwrap().pause();
            }
        }
    });
    slot.get_or_init(|| simulation.pause_handle());
    assert_eq!(simulation.run_until(units(100)).unwrap(), StopReason::Paused);
    assert_eq!((simulation.now(), simulation.transitions()), (units(5), 6));
}

#[test]
fn a_sampler_gives_its_durations_of_zero() {
    let log = collect_log(async |context, log| {
        let sampler = Sampler::from_formula(context, "coin", "bernoulli(0.5)");
        let mean = (0..10_000).map(|_| sampler.sample_time().as_f64()).sum::<f64>() / 10_000.0;
        log.record(context, (mean - 0.5).abs() < 0.02);
    });
    assert_eq!(log, ["0 true"]);
}
