//! Every state that serde can describe survives a checkpoint.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use imminent::prelude::*;
use imminent::statistics::Quantiles;
use imminent::{Error, EventList, Prng};
use rand::SeedableRng;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::create_settings;

/// Takes its value in its first transition.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[checkpoint]
struct Holder<T> {
    initial: Option<T>,
    value: Option<T>,
}

impl<T: Debug + Send + Serialize + DeserializeOwned + 'static> Atomic for Holder<T> {
    fn time_advance(&self) -> Time {
        if self.initial.is_some() { Time::ZERO } else { Time::INFINITY }
    }

    fn internal(&mut self) {
        self.value = self.initial.take();
    }
}

fn copy_through_checkpoint<T>(create: impl Fn() -> T, seed: Option<u64>) -> Result<T, Error>
where
    T: Clone + Debug + Send + Serialize + DeserializeOwned + 'static,
{
    let build = || {
        let mut model = Coupled::new();
        model.add("holder", Holder { initial: Some(create()), value: None });
        model
    };
    let mut simulation = Simulation::with_settings(build(), create_settings())?;
    simulation.run()?;
    let copy = simulation.fork(build(), seed)?;
    Ok(copy.find("holder").unwrap().state::<Holder<T>>().unwrap().value.clone().unwrap())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum External {
    Unit,
    Newtype(Option<Box<External>>),
    Tuple(i8, char),
    Struct { time: Time },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Times { times: Vec<Time>, nested: Vec<External>, random: Random },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    options: [Option<Option<()>>; 3],
    integers: (u64, i64, u128, i128, i128),
    keys: BTreeMap<(u8, bool), String>,
    variants: Vec<External>,
    tagged: Tagged,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    omitted: Vec<u8>,
    unordered: (HashSet<u32>, HashMap<String, u32>),
}

fn create_everything() -> Everything {
    let variants = vec![
        External::Unit,
        External::Newtype(Some(Box::new(External::Tuple(-128, 'é')))),
        External::Struct { time: Time::MAX },
    ];
    let times =
        vec![Time::ZERO, Time::TICK, Time::whole(3), Time::MAX, Time::MAX + Time::MAX, Time::INFINITY];
    Everything {
        options: [None, Some(None), Some(Some(()))],
        integers: (u64::MAX, i64::MIN, u128::MAX, i128::MIN, u64::MAX.into()),
        keys: [((1, true), "one".into())].into(),
        tagged: Tagged::Times { times, nested: variants.clone(), random: Prng::seed_from_u64(1).into() },
        variants,
        omitted: Vec::new(),
        unordered: ((0..50).collect(), (0..50).map(|key| (key.to_string(), key)).collect()),
    }
}

#[test]
fn every_shape_of_value_is_restored() {
    assert_eq!(copy_through_checkpoint(create_everything, None).unwrap(), create_everything());
}

#[test]
fn a_stream_in_a_tagged_enum_is_reseeded() {
    let Tagged::Times { random: mut expected, .. } = create_everything().tagged;
    expected.reseed(4);
    let Tagged::Times { random, .. } = copy_through_checkpoint(create_everything, Some(4)).unwrap().tagged;
    assert!(random == expected);
}

#[test]
fn floats_keep_their_bits() {
    let floats = [-0.0, 5e-324, f64::NEG_INFINITY, f64::from_bits(0x7ff8_0000_0000_1234)];
    assert_eq!(copy_through_checkpoint(|| floats, None).unwrap().map(f64::to_bits), floats.map(f64::to_bits));
}

#[test]
fn a_value_that_could_not_be_read_back_is_not_saved() {
    let nest = |depth| (0..depth).fold(External::Unit, |inner, _| External::Newtype(Some(Box::new(inner))));
    assert_eq!(copy_through_checkpoint(|| nest(127), None).unwrap(), nest(127));
    let error = copy_through_checkpoint(|| nest(128), None).unwrap_err().to_string();
    assert_eq!(error, "`holder` cannot be saved in a checkpoint: values are nested more than 256 deep");
}

#[test]
fn an_event_list_keeps_its_order_and_its_identifiers() {
    let create = || {
        let mut list = EventList::new();
        let ids = Vec::from_iter((0..100).map(|item| list.add(Time::whole(item * 37 % 11), item)));
        (list, ids)
    };
    let drain = |(mut list, ids): (EventList<u64>, Vec<_>)| {
        let mut items = Vec::from_iter(list.cancel(ids[70]));
        list.add(Time::whole(5), 100);
        (0..11).for_each(|_| list.take_due(|item| items.push(item)));
        items
    };
    assert_eq!(drain(copy_through_checkpoint(create, None).unwrap()), drain(create()));
}

#[test]
fn quantiles_continue_exactly() {
    let add = |mut quantiles: Quantiles, seed, count| {
        let mut random = Prng::seed_from_u64(seed);
        (0..count).for_each(|_| quantiles.add(1000.0 + random.random::<f64>().powi(3), 1));
        quantiles
    };
    for count in [0, 100, 6000] {
        let create = || add(Quantiles::default(), 1, count);
        let [copy, original] =
            [copy_through_checkpoint(create, None).unwrap(), create()].map(|it| add(it, 2, 6000));
        for fraction in [0.01, 0.5, 0.99] {
            assert_eq!(copy.at(fraction), original.at(fraction));
        }
    }
}
