//! `Quantiles` against the order statistics of the same values.

use imminent_core::statistics::Quantiles;
use imminent_core::{Prng, RngExt};
use rand::SeedableRng;

/// Returns a value with mean 0, standard deviation 1 and a nearly normal distribution.
fn sample_noise(random: &mut Prng) -> f64 {
    (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0
}

/// Asserts that each quantile of `count` weighted values is within `tolerance` of the exact one.
#[track_caller]
fn assert_accuracy(count: usize, tolerance: f64, sample: impl Fn(usize, &mut Prng) -> (f64, u64)) {
    let (mut random, mut quantiles) = (Prng::seed_from_u64(1), Quantiles::default());
    let mut values = Vec::from_iter((0..count).map(|index| sample(index, &mut random)));
    values.iter().for_each(|&(value, weight)| quantiles.add(value, weight));
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total_weight: u64 = values.iter().map(|(_, weight)| weight).sum();
    for fraction in [0.25, 0.5, 0.95, 0.99] {
        let mut cumulative_weight = 0;
        let reaches_fraction = |(_, weight): &&(f64, u64)| {
            cumulative_weight += weight;
            cumulative_weight as f64 >= fraction * total_weight as f64
        };
        let (expected, actual) =
            (values.iter().find(reaches_fraction).unwrap().0, quantiles.at(fraction).unwrap());
        assert!(
            (actual - expected).abs() <= tolerance,
            "quantile {fraction} is {actual}, expected {expected}"
        );
    }
}

#[test]
fn few_distinct_values_are_exact() {
    assert_accuracy(512, 0.0, |_, random| (1e9 + sample_noise(random), 1));
    assert_accuracy(50_000, 0.0, |_, random| (1e6 + f64::from(random.random_range(0..500)) / 10.0, 1));
}

#[test]
fn error_is_small_relative_to_the_standard_deviation_at_any_offset() {
    for offset in [0.0, 3.0, 8.0, 17.0, 33.0, 70.0, 130.0, 1024.0, 10_132.5, -1e6, 1.7e12] {
        for count in [600, 3000, 60_000] {
            assert_accuracy(count, 0.035, |_, random| (offset + sample_noise(random), 1));
        }
    }
}

#[test]
fn quantiles_are_weighted() {
    assert_accuracy(60_000, 0.02, |_, random| {
        let noise = sample_noise(random);
        (1e5 + noise, if noise > 0.0 { 3_000_000_000 } else { random.random_range(1..1_000_000_000) })
    });
}

#[test]
fn outliers_and_transients_do_not_reduce_the_resolution() {
    let add_offset = |random: &mut Prng| 1e5 + sample_noise(random);
    assert_accuracy(60_000, 0.02, |index, random| (if index == 0 { 0.0 } else { add_offset(random) }, 1));
    assert_accuracy(100_000, 0.02, |index, random| {
        (add_offset(random) * (index as f64 / 5000.0).min(1.0), 1)
    });
    assert_accuracy(100_000, 0.02, |index, random| {
        (add_offset(random) * if index % 10 == 0 { random.random() } else { 1.0 }, 1)
    });
}

#[test]
fn each_of_several_clusters_is_resolved() {
    assert_accuracy(60_000, 0.05, |index, random| ([1e3, 1e5, 1e7][index % 3] + sample_noise(random), 1));
}

#[test]
fn drifting_values_are_resolved() {
    assert_accuracy(100_000, 100.0, |index, _| (1.7e9 + index as f64, 1));
}

#[test]
fn extreme_values_stay_finite() {
    let mut quantiles = Quantiles::default();
    (0..600).map(f64::from).chain([f64::MAX, f64::MIN, 5e-324]).for_each(|value| quantiles.add(value, 1));
    assert_eq!([0.0, 1.0].map(|fraction| quantiles.at(fraction)), [Some(f64::MIN), Some(f64::MAX)]);
}

#[test]
fn memory_grows_with_the_number_of_values_up_to_a_bound() {
    let measure_bytes = |count: u32, get_value: fn(f64) -> f64| {
        let mut quantiles = Quantiles::default();
        let add_values = || (0..count).for_each(|index| quantiles.add(get_value(index.into()), 1));
        allocation_counter::measure(add_values).bytes_current
    };
    assert!(measure_bytes(2, |index| 0.001 + 1000.0 * index) < 128);
    assert!(measure_bytes(100, f64::exp2) < 100 * 40);
    assert!(measure_bytes(300_000, |index| 1e5 + index.sin()) < 100_000);
}
