//! The storage and the encoding of a job's attributes, and waits in a model that is built in Rust.

use std::collections::BTreeMap;

use imminent_blocks::*;
use imminent_core::dynamic::{AnyMessage, MessageType};
use imminent_core::prelude::*;
use proptest::prelude::*;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn attributes_behave_as_a_map_and_clones_are_independent(
        assignments in prop::collection::vec((0..600_u32, 0..6_u32), 0..200),
    ) {
        let (mut job, mut expected, mut snapshots) = (Job::default(), BTreeMap::new(), Vec::new());
        for (name, value) in assignments {
            let value = if value % 2 == 0 { Scalar::from(f64::from(value)) } else { Scalar::from(&*format!("t{value}")) };
            job.set_scalar(Attribute::new(&format!("a{name}")), value);
            expected.insert(format!("a{name}"), value);
            snapshots.extend((name % 16 == 0).then(|| (job.clone(), expected.clone())));
        }
        for (job, expected) in snapshots.into_iter().chain([(job, expected)]) {
            let mut bytes = Vec::new();
            (&job as &dyn AnyMessage).encode(&mut bytes).unwrap();
            let decoded = MessageType::of::<Job>().decode(&bytes).unwrap();
            prop_assert_eq!(decoded.downcast_ref(), Some(&job));
            prop_assert!(expected.iter().all(|(name, &value)| job.get_scalar(Attribute::new(name)) == Some(value)));
            prop_assert_eq!(job.get_scalar(Attribute::new("absent")), None);
            let actual = job.list_attributes().into_iter().map(|(attribute, value)| (attribute.name().into(), value));
            prop_assert!(actual.eq(expected));
        }
    }
}

#[test]
fn the_bits_of_a_text_are_the_same_in_every_release() {
    // The FNV-1a hash of `a` is 0xaf63dc4c8601ec8c.
    assert_eq!(
        Scalar::from("a").to_key(),
        0x7ffc << 48 | (0xaf63_dc4c_8601_ec8c ^ 0xaf63_dc4c) & ((1 << 50) - 1)
    );
}

#[test]
fn waits_need_tracking_and_add_up_over_servers() {
    let run = |settings| {
        let mut model = Coupled::new();
        let source = model.add("source", JobGenerator::every(0.1).limit(2));
        let (first, second) = (model.add("first", Server::new(0.3)), model.add("second", Server::new(0.4)));
        let is_exact = Draw::formula("job.last_wait == 0.1 && job.total_wait == 0.3").unwrap();
        let tally = model.add("exact", Tally::of_jobs(is_exact));
        model.connect(source.output, first.input);
        model.connect(first.output, second.input);
        model.connect(second.output, tally.job);
        let mut simulation = Simulation::with_settings(model, settings)?;
        simulation.run().and_then(|_| simulation.results()).map(|results| results.number("exact.mean"))
    };
    assert_eq!(run(Settings::default().track_visits()), Ok(Some(0.5)));
    assert!(run(Settings::default()).unwrap_err().to_string().contains("call `track_visits`"));
}
