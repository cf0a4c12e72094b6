//! An engine-independent atomic model, so that all engines do the same work.

use std::fmt::Debug;

pub use imminent::Message;

/// The time advance of a passive model.
pub const INFINITY: u64 = u64::MAX;

/// An atomic model with at most one input port. A confluent transition is `internal`, then `external`.
///
/// Times are integers below 2^53, so engines that keep time in an `f64` stay exact.
pub trait Model: Debug + Send + Sync + 'static {
    type Message: Message;

    /// Whether the model has an input port.
    const HAS_INPUT: bool = true;

    /// Whether its times are in ticks of 1e-9 units instead of whole units.
    const USES_TICKS: bool = false;

    fn time_advance(&self) -> u64 {
        INFINITY
    }

    /// Calls `send` with the index of an output port and a message.
    fn output(&self, _send: impl FnMut(usize, Self::Message)) {}

    fn internal(&mut self) {}

    fn external<'a>(&mut self, _now: u64, _elapsed: u64, _bag: impl Iterator<Item = &'a Self::Message>) {}

    /// Returns this model's term of the checksum, which is the wrapping sum over all models.
    fn checksum(&self) -> u64 {
        0
    }
}

/// One step of SplitMix64, the only source of randomness.
#[inline]
pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// Adds `terms` to `sum`, wrapping, so that the order of a bag does not matter.
#[inline]
pub fn wrapping_sum(mut sum: u64, terms: impl Iterator<Item = u64>) -> u64 {
    for term in terms {
        sum = sum.wrapping_add(term);
    }
    sum
}
