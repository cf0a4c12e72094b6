//! Converts a batch of samples to times, with vector instructions.

use imminent::Time;

use crate::values::ExactDuration;

/// Below this many units, the ticks of a duration are less than 2^52.
const MAX_COMMON_UNITS: f64 = 4e6;
/// Adding it to a float from 0 to 2^52 rounds that to an integer, which the low bits of the sum then hold.
const SHIFT: f64 = (1_u64 << 52) as f64;

/// Returns `None` if `units` is not a time, or has a sub-tick part.
pub(super) fn convert_duration(units: f64) -> Option<Time> {
    Time::try_new(units).ok().filter(|_| ExactDuration::recognize_fraction(units).is_none())
}

/// Appends what [`convert_duration`] gives for each of `samples`, in reverse order, and returns the totals of the
/// samples and of the times. If a sample is unusual, it returns `None` and appends nothing.
pub(super) fn convert_common_durations(samples: &[f64], times: &mut Vec<Time>) -> Option<(f64, Time)> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn convert_with_avx2(samples: &[f64], times: &mut Vec<Time>) -> Option<(f64, Time)> {
            convert_in_lanes(samples, times, f64::floor)
        }
        #[expect(unsafe_code, reason = "AVX2 needs a third of the instructions, and gives the same bits")]
        // SAFETY: The processor has AVX2.
        return unsafe { convert_with_avx2(samples, times) };
    }
    convert_in_lanes(samples, times, floor_by_addition)
}

/// Without SSE4.1, `f64::floor` is a library call.
#[inline(always)]
fn floor_by_addition(value: f64) -> f64 {
    let nearest = value + SHIFT - SHIFT;
    nearest - if nearest > value { 1.0 } else { 0.0 }
}

/// Its loops have no branches, so that they are vectorized.
#[inline(always)]
fn convert_in_lanes(
    samples: &[f64],
    times: &mut Vec<Time>,
    floor: impl Fn(f64) -> f64,
) -> Option<(f64, Time)> {
    const TICKS: f64 = Time::TICKS_PER_UNIT as f64;
    let is_usual = |units: f64| {
        (units > 1.0 / TICKS) & (units < MAX_COMMON_UNITS) & !ExactDuration::may_be_fraction(units)
    };
    let (start, mut unusual_count, mut total_ticks) = (times.len(), 0, 0);
    times.extend(samples.iter().rev().map(|&units| {
        let whole = floor(units);
        let ticks = (whole * TICKS + floor((units - whole) * TICKS + 0.5) + SHIFT).to_bits() % (1 << 52);
        (unusual_count, total_ticks) = (unusual_count + u64::from(!is_usual(units)), total_ticks + ticks);
        Time::from_ticks(ticks)
    }));
    if unusual_count > 0 {
        times.truncate(start);
        return None;
    }
    let (chunks, rest) = samples.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + chunk[lane]);
    }
    Some((sums.iter().chain(rest).sum(), Time::from_ticks(total_ticks)))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_vectorized_conversion_matches_the_general_one() {
        let (mut random, mut common_count) = (imminent::Prng::seed_from_u64(1), 0);
        let mut samples =
            vec![0.0, -1.0, f64::NAN, f64::INFINITY, 1e-9, 1.5e-9, 1.0 / 3.0, 1.999_999_999_5, 4e6];
        samples.extend((0..20_000).map(|_| 10_f64.powf(random.random_range(-11.0..8.0))));
        samples.extend((0..20_000).map(|_| (f64::from(random.random::<u32>()) + 0.5) / 1e9));
        for units in samples {
            let (mut times, mut portable_times) = (Vec::new(), Vec::new());
            let totals = convert_common_durations(&[units], &mut times);
            let portable_totals = convert_in_lanes(&[units], &mut portable_times, floor_by_addition);
            assert_eq!((portable_totals, &portable_times), (totals, &times), "{units}");
            if let Some(totals) = totals {
                assert_eq!(totals, (units, times[0]));
                assert_eq!(Some(times[0]), convert_duration(units), "{units}");
                common_count += 1;
            }
        }
        assert!(common_count > 35_000, "{common_count}");
    }

    #[test]
    fn a_batch_is_converted_in_reverse_order() {
        let mut random = imminent::Prng::seed_from_u64(2);
        for length in 1..=64 {
            let samples = Vec::from_iter((0..length).map(|_| random.random_range(0.1..10.0)));
            let expected = Vec::from_iter(samples.iter().rev().map(|&units| Time::new(units)));
            let (mut times, mut portable_times) = (Vec::new(), Vec::new());
            let (total_units, total) = convert_common_durations(&samples, &mut times).unwrap();
            assert_eq!(
                convert_in_lanes(&samples, &mut portable_times, floor_by_addition),
                Some((total_units, total))
            );
            assert_eq!((&times, &portable_times), (&expected, &expected));
            assert_eq!(total, expected.into_iter().sum());
            assert!((total_units - samples.iter().sum::<f64>()).abs() < 1e-10);
        }
    }
}
