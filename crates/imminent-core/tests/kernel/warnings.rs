//! Warnings and censored results are the same in partitions and on ranks as on one thread.

use imminent::parts::Division;
use imminent::prelude::*;

use crate::cluster::run_on_ranks;

#[derive(Debug, Ports)]
struct Reporter(usize);

impl Atomic for Reporter {
    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn results(&self, end: Time, out: &mut Results) {
        match self.0 % 3 {
            0 => out.warn("it is slow"),
            1 => out.report_defect("it is stuck"),
            _ => out.report_censored("time", end.as_f64()),
        }
    }
}

fn build_model() -> Coupled {
    let mut model = Coupled::new();
    model.add_many("unit", 6, Reporter);
    model
}

fn run_to_results(mut simulation: Simulation) -> Results {
    simulation.run_until(Time::whole(4)).unwrap();
    simulation.results().unwrap()
}

#[test]
fn warnings_and_lower_bounds_reach_rank_0() {
    let expected = run_to_results(Simulation::new(build_model()).unwrap());
    let warnings = expected.warnings().iter().map(|warning| (&*warning.component, warning.is_defect));
    assert!(warnings.eq([("unit[0]", false), ("unit[1]", true), ("unit[3]", false), ("unit[4]", true)]));
    assert_eq!(
        (expected.number("unit[5].time"), expected.get_lower_bound("unit[5].time")),
        (None, Some(4.0))
    );

    let mut partitioned = Simulation::new(build_model()).unwrap();
    partitioned.divide(&Division::Even(3)).unwrap();
    assert_eq!(run_to_results(partitioned), expected);
    assert_eq!(
        run_on_ranks(3, Settings::default(), |_| build_model().into(), run_to_results).unwrap(),
        expected
    );
}
