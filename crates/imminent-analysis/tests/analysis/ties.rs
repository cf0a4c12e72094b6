//! The list of simultaneous events.

use imminent::prelude::*;
use imminent_analysis::check::{Check, TieKind};
use imminent_blocks::{Delay, PulseGenerator};

/// Pulses with the periods 2 and 3 enter a delay of 4.
fn create_model() -> Coupled {
    let mut model = Coupled::new();
    let delay = model.add("delay", Delay::<f64>::new(4.0));
    for (name, period) in [("fast", 2), ("slow", 3)] {
        let clock = model.add(name, PulseGenerator::every(Time::whole(period)));
        model.connect(clock.output, delay.input);
    }
    model
}

#[test]
fn a_parallel_run_lists_each_kind_of_tie_with_its_first_time_and_its_count() {
    let report = Check::new(create_model).until(Time::whole(12)).list_ties().run();
    report.assert_passed();
    let ties =
        Vec::from_iter(report.ties.iter().flatten().map(|tie| (tie.kind, tie.time.whole_units(), tie.count)));
    // Input meets a departure at 6, 8, 10 and 12. Both clocks send at 6 and 12.
    assert_eq!(ties, [(TieKind::Confluent, 6, 4), (TieKind::SeveralSenders, 6, 2)]);
}

#[test]
fn a_classic_run_has_none() {
    let report =
        Check::new(create_model).settings(Settings::classic()).until(Time::whole(12)).list_ties().run();
    report.assert_passed();
    assert_eq!(report.ties, Some(Vec::new()));
}
