//! Samples many exponential variates in one loop.
//!
//! The ziggurat of `rand_distr` accepts 98% of its candidates with one multiplication, and a polynomial decides nearly
//! all others. This loop handles those cases itself, since a call would make the compiler keep the generator in memory.

use std::convert::Infallible;
use std::sync::LazyLock;

use rand::{Rng, RngExt, SeedableRng, TryRng};
use rand_distr::Exp1;

use super::standard::{EXPONENTIAL_TAIL, sample_exponential};
use crate::Prng;

const LAYER_COUNT: usize = 256;
/// The candidates of the first layers can reach `EXPONENTIAL_TAIL`.
const TAIL_LAYER_COUNT: usize = 2;
/// Subtracting it from a float in [1, 2) gives a multiple of 2^-53 in (0, 1).
const UNIT_OFFSET: f64 = 1.0 - f64::EPSILON / 2.0;

/// The layers of the ziggurat. A candidate is uniform over the width of its layer.
struct Ziggurat {
    widths: [f64; LAYER_COUNT],
    /// A candidate below its bound is accepted at once. Above it lies the wedge, which the density crosses.
    bounds: [f64; LAYER_COUNT],
    /// A random number below it gives a candidate below the bound. Comparing it resolves the branch sooner.
    thresholds: [u64; LAYER_COUNT],
    /// The height of each layer, as a fraction of the density at its bound.
    relative_heights: [f64; LAYER_COUNT],
}

static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(|| {
    // The tables are private. The smallest candidate of a layer is 2^-53 of its width, and is accepted.
    let widths: [f64; LAYER_COUNT] = std::array::from_fn(|layer| {
        Prefixed(Some(layer as u64), Prng::seed_from_u64(0)).sample::<f64, _>(Exp1) / (1.0 - UNIT_OFFSET)
    });
    let bounds =
        std::array::from_fn(|layer| widths.get(layer + 1).map_or(0.0, |width| width.min(EXPONENTIAL_TAIL)));
    let relative_heights = std::array::from_fn(|layer| -libm::expm1(bounds[layer] - widths[layer]));
    let thresholds =
        std::array::from_fn(|layer| (bounds[layer] / widths[layer] * (1.0 - 1e-12) * 2_f64.powi(64)) as u64);
    Ziggurat { widths, bounds, thresholds, relative_heights }
});

impl Ziggurat {
    /// Returns whether a point in the wedge of a layer is below the density, unless it is too close to tell.
    /// `depth` is the fraction of the layer's height that lies above the point.
    #[inline(always)]
    fn test_wedge(&self, layer: usize, candidate: f64, depth: f64) -> Option<bool> {
        let offset = candidate - self.bounds[layer];
        // The series of `1 - exp(-offset)` alternates, so the next term bounds its error.
        let square = offset * offset;
        let clearance =
            self.relative_heights[layer] * depth - (offset - square * (0.5 - offset * (1.0 / 6.0)));
        let is_certain = clearance.abs() > square * square * (1.0 / 24.0) + 1e-9;
        (is_certain && offset >= 0.0 && layer >= TAIL_LAYER_COUNT).then_some(clearance > 0.0)
    }

    /// Returns the first random number whose candidate needs the exact test, and the samples that are still to be filled.
    #[inline(never)]
    fn fill_until_uncertain<'a>(
        &self,
        samples: &'a mut [f64],
        mean: f64,
        random: &mut Prng,
    ) -> Option<(u64, &'a mut [f64])> {
        let (mut local, mut rest) = (random.clone(), samples);
        while let Some((bits, unfilled)) = self.fill_until_wedge(rest, mean, &mut local) {
            *random = local.clone();
            let candidate = self.get_candidate(bits);
            unfilled[0] = candidate * mean;
            let Some(is_accepted) = self.test_wedge(bits as usize % LAYER_COUNT, candidate, local.random())
            else {
                return Some((bits, unfilled));
            };
            rest = &mut unfilled[usize::from(is_accepted)..];
        }
        *random = local;
        None
    }

    /// Is like [`fill_until_uncertain`](Self::fill_until_uncertain), but stops at any number above its threshold.
    #[inline(always)]
    fn fill_until_wedge<'a>(
        &self,
        samples: &'a mut [f64],
        mean: f64,
        random: &mut Prng,
    ) -> Option<(u64, &'a mut [f64])> {
        let mut fill = |samples: &mut [f64]| {
            samples.iter_mut().enumerate().find_map(|(index, sample)| {
                let bits = random.next_u64();
                if bits >= self.thresholds[bits as usize % LAYER_COUNT] {
                    std::hint::cold_path();
                    return Some((bits, index));
                }
                *sample = self.get_candidate(bits) * mean;
                None
            })
        };
        // The chunks unroll the loop.
        let mut rest = samples;
        while let Some(chunk) = rest.first_chunk_mut::<4>() {
            match fill(chunk) {
                Some((bits, index)) => return Some((bits, &mut rest[index..])),
                None => rest = &mut rest[4..],
            }
        }
        fill(rest).map(|(bits, index)| (bits, &mut rest[index..]))
    }

    #[inline(always)]
    fn get_candidate(&self, bits: u64) -> f64 {
        (f64::from_bits(bits >> 12 | 1.0_f64.to_bits()) - UNIT_OFFSET)
            * self.widths[bits as usize % LAYER_COUNT]
    }
}

/// Fills `samples` with what consecutive calls of [`sample_exponential`] give, times `mean`.
pub(super) fn fill_exponential(samples: &mut [f64], mean: f64, random: &mut Prng) {
    let (ziggurat, mut rest) = (&*ZIGGURAT, samples);
    while let Some((bits, [sample, later @ ..])) = ziggurat.fill_until_uncertain(rest, mean, random) {
        *sample = mean * sample_exponential(&mut Prefixed(Some(bits), &mut *random));
        rest = later;
    }
}

/// A generator whose first number is given.
struct Prefixed<R>(Option<u64>, R);

impl<R: Rng> TryRng for Prefixed<R> {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.0.take().unwrap_or_else(|| self.1.next_u64()))
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.1.try_next_u32()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.1.try_fill_bytes(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_has_the_bits_of_single_samples_and_leaves_the_same_stream() {
        let [mut random, mut reference] = [1, 1].map(Prng::seed_from_u64);
        let mut tail_count = 0;
        for length in 0..1000 {
            let mut samples = vec![0.0; length];
            fill_exponential(&mut samples, 0.3, &mut random);
            let expected = Vec::from_iter((0..length).map(|_| 0.3 * sample_exponential(&mut reference)));
            assert_eq!((&samples, &random), (&expected, &reference));
            tail_count += samples.iter().filter(|&&sample| sample > 0.3 * EXPONENTIAL_TAIL).count();
        }
        assert!(tail_count > 100, "{tail_count}");
    }
}
