//! The results of a store equal those that follow from the times of its operations.

use std::sync::{Arc, Mutex};

use imminent::prelude::*;
use imminent_blocks::process::*;
use proptest::prelude::*;

use super::units;

/// Every operation has ended by this time.
const END: u64 = 5000;

/// The start and the end of one operation.
#[derive(Clone, Copy)]
struct Operation {
    is_put: bool,
    start: f64,
    end: f64,
    has_succeeded: bool,
}

/// Runs a process for each script. An entry is whether to put, a delay and a timeout.
fn run_scripts(
    scripts: Vec<Vec<(bool, u64, u64)>>,
    capacity: usize,
    warm_up: u64,
) -> (Vec<Operation>, Results) {
    let operations = Arc::new(Mutex::new(Vec::new()));
    let shared_operations = operations.clone();
    let model = ProcessModel::new(async move |context| {
        let store = Store::bounded(context, "store", capacity);
        for script in scripts {
            let operations = shared_operations.clone();
            context.spawn("user", async move {
                for &(is_put, delay, timeout) in script.iter().cycle().take(400) {
                    context.hold(units(delay)).await;
                    let start = context.now().as_f64();
                    let has_succeeded = match is_put {
                        true => context.timeout(units(timeout), store.put(())).await.is_ok(),
                        false => context.timeout(units(timeout), store.get()).await.is_ok(),
                    };
                    let end = context.now().as_f64();
                    operations.lock().unwrap().push(Operation { is_put, start, end, has_succeeded });
                }
            });
        }
    });
    let mut simulation =
        Simulation::with_settings(model, Settings::default().warm_up(units(warm_up))).unwrap();
    simulation.run_until(units(END)).unwrap();
    let operations = operations.lock().unwrap().clone();
    (operations, simulation.results().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, cases: 96, ..Default::default() })]

    #[test]
    fn the_results_follow_from_the_operations(
        scripts in prop::collection::vec(prop::collection::vec((any::<bool>(), 0..4_u64, 0..8_u64), 1..5), 1..4),
        capacity in prop::sample::select(&[1, 3, 1000][..]),
        warm_up in prop::sample::select(&[0, 17, 300, 4900][..]),
    ) {
        let (operations, results) = run_scripts(scripts, capacity, warm_up);
        let (start, duration) = (warm_up as f64, (END - warm_up) as f64);
        let check = |name: &str, expected: f64| {
            let actual = results.number(&format!("model.store.{name}")).unwrap_or(f64::NAN);
            assert!((actual - expected).abs() < 1e-9 || (actual.is_nan() && expected.is_nan()), "{name}: {actual} {expected}");
        };
        let get_area = |it: &Operation| (END as f64 - it.end.max(start)) * if it.is_put { 1.0 } else { -1.0 };
        check("level", operations.iter().filter(|it| it.has_succeeded).map(get_area).sum::<f64>() / duration);
        for (prefix, is_put) in [("", false), ("put.", true)] {
            let counted = operations.iter().filter(|it| it.is_put == is_put && it.end >= start);
            let area: f64 = counted.clone().map(|it| it.end - it.start.max(start)).sum();
            let (granted, reneged): (Vec<&Operation>, _) = counted.partition(|it| it.has_succeeded);
            let total_wait: f64 = granted.iter().map(|it| it.end - it.start).sum();
            check(&format!("{prefix}queue_length"), area / duration);
            check(&format!("{prefix}wait"), total_wait / granted.len() as f64);
            check(&format!("{prefix}reneged"), reneged.len() as f64);
        }
    }
}
