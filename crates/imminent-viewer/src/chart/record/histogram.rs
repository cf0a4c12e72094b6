//! The record of a histogram.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::chart::data::{Layer, Shape, Weighting};

/// The exact distribution of a signal's finite values, in bounded memory.
///
/// The width of its bins is a power of ten, which grows with the range of the values. A displayed bar is a union of bins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Histogram {
    /// The count and the duration of the values in each bin.
    bins: BTreeMap<i64, [f64; 2]>,
    /// The number of bins per unit is ten to this power.
    exponent: i32,
    has_fractions: bool,
    /// The time and the bin of the latest value, if it is finite.
    latest: Option<(f64, i64)>,
}

const MAX_BIN_SPAN: i64 = 2000;
const MAX_BIN_INDEX: f64 = 1e12;
const MAX_BAR_COUNT: i64 = 40;
const EXPONENTS: std::ops::RangeInclusive<i32> = -310..=30;

impl Default for Histogram {
    fn default() -> Histogram {
        Histogram { bins: BTreeMap::new(), exponent: *EXPONENTS.end(), has_fractions: false, latest: None }
    }
}

impl Histogram {
    /// Adds `value`, which holds from `time` until the next value.
    pub fn push(&mut self, time: f64, value: f64) {
        if let Some((since, bin)) = self.latest.take() {
            self.bins.entry(bin).or_default()[1] += (time - since).max(0.0);
        }
        if !value.is_finite() {
            return;
        }
        self.has_fractions |= value.fract() != 0.0;
        let bin = loop {
            let scaled = value * 10_f64.powi(self.exponent);
            // The tolerance keeps a decimal, such as 0.29, from falling into the bin below after rounding.
            let bin = (scaled + scaled.abs() * 1e-14).floor() as i64;
            if scaled.abs() < MAX_BIN_INDEX
                && self.get_span().is_none_or(|[first, last]| last.max(bin) - first.min(bin) < MAX_BIN_SPAN)
            {
                break bin;
            }
            (self.bins, self.exponent) = (self.merge_bins(10), self.exponent - 1);
        };
        self.bins.entry(bin).or_default()[0] += 1.0;
        self.latest = Some((time, bin));
    }

    fn get_span(&self) -> Option<[i64; 2]> {
        Some([*self.bins.first_key_value()?.0, *self.bins.last_key_value()?.0])
    }

    fn merge_bins(&self, factor: i64) -> BTreeMap<i64, [f64; 2]> {
        let mut merged = BTreeMap::<i64, [f64; 2]>::new();
        for (bin, [count, duration]) in &self.bins {
            let totals = merged.entry(bin.div_euclid(factor)).or_default();
            *totals = [totals[0] + count, totals[1] + duration];
        }
        merged
    }

    /// Returns whether a histogram that was read from a checkpoint has the invariants of one that was recorded.
    pub(crate) fn is_valid(&self) -> bool {
        let mut bins = self.bins.keys().chain(self.latest.iter().map(|(_, bin)| bin));
        EXPONENTS.contains(&self.exponent) && bins.all(|&bin| (bin as f64).abs() <= MAX_BIN_INDEX + 1.0)
    }

    /// Returns about how many bytes it holds.
    pub fn estimate_size(&self) -> usize {
        self.bins.len() * 32
    }

    /// Returns the bars at time `now`. Their width is 1, 2 or 5 times a power of ten.
    pub fn to_layer(&self, label: impl Into<String>, weighting: Weighting, now: f64) -> Layer {
        let mut closed = self.clone();
        closed.push(now, f64::NAN);
        let ([first, last], bins_per_unit) =
            (closed.get_span().unwrap_or_default(), 10_f64.powi(self.exponent));
        let factors = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power)));
        // Integers get bars of at least one unit, and a single value gets one of about a tenth of its magnitude.
        let min_factor = match (self.has_fractions, first == last) {
            (false, _) => bins_per_unit,
            (true, true) => first.abs() as f64 / 20.0,
            (true, false) => 1.0,
        };
        let fits = |factor: &i64| {
            *factor as f64 >= min_factor
                && last.div_euclid(*factor) - first.div_euclid(*factor) < MAX_BAR_COUNT
        };
        // No factor fits if every value is zero.
        let (factor, width) =
            factors.into_iter().find(fits).map_or((1, 1.0), |it| (it, it as f64 / bins_per_unit));
        let offset = if !self.has_fractions && width == 1.0 { 0.0 } else { 0.5 };
        let total_duration: f64 = closed.bins.values().map(|[_, duration]| duration).sum();
        let create_point = |(bar, [count, duration]): (i64, [f64; 2])| {
            let height = if weighting == Weighting::Count { count } else { duration / total_duration };
            (height > 0.0).then_some([(bar as f64 + offset) * width, height])
        };
        Layer::new(
            label,
            Shape::Bars(width),
            closed.merge_bins(factor).into_iter().filter_map(create_point).collect(),
        )
    }
}
