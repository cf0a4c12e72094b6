//! Totals that do not depend on the order of their terms.

use crate::fail;
use crate::time::Time;

/// A number whose [`Bag`](crate::Bag) has a `sum`.
pub trait Summable: Copy {
    /// The total, the same for any order of the terms.
    fn total(terms: impl Iterator<Item = Self> + Clone) -> Self;
}

macro_rules! summable_integers {
    ($wide:ty: $($integer:ty),*) => {$(
        impl Summable for $integer {
            #[inline]
            fn total(terms: impl Iterator<Item = Self> + Clone) -> Self {
                let total: $wide = terms.map(|term| term as $wide).sum();
                Self::try_from(total).unwrap_or_else(|_| fail_on_overflow(total as i128, stringify!($integer)))
            }
        }
    )*};
}

// A bag has fewer than 2^31 terms, so the wide total cannot overflow.
summable_integers!(i64: i8, i16, i32, u8, u16, u32);
summable_integers!(i128: i64, isize, u64, usize);

#[cold]
fn fail_on_overflow(total: i128, integer: &str) -> ! {
    fail!("a bag adds up to {total}, which does not fit in `{integer}`")
}

impl Summable for Time {
    fn total(terms: impl Iterator<Item = Time> + Clone) -> Time {
        terms.sum()
    }
}

impl Summable for f32 {
    fn total(terms: impl Iterator<Item = f32> + Clone) -> f32 {
        f64::total(terms.map(f64::from)) as f32
    }
}

impl Summable for f64 {
    #[inline]
    fn total(terms: impl Iterator<Item = f64> + Clone) -> f64 {
        let mut rest = terms.clone();
        let Some(first) = rest.next() else { return 0.0 };
        let Some(second) = rest.next() else { return first };
        if rest.next().is_none() { first + second } else { sum_in_fixed_point(terms) }
    }
}

/// Adds in integers, which is associative. Each term is cut 96 bits below the largest, far below the 53 of a float.
fn sum_in_fixed_point(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    const KEPT_BITS: i32 = 96;
    let largest = terms.clone().map(|term| term.abs().to_bits()).max().unwrap_or(0);
    if !f64::from_bits(largest).is_finite() {
        return terms.filter(|term| !term.is_finite()).sum();
    }
    let shift = KEPT_BITS - ((largest >> 52) as i32 - 1022);
    let total: i128 = terms.map(|term| times_power_of_two(term, shift) as i128).sum();
    times_power_of_two(total as f64, -shift)
}

/// In two halves, because the power itself may be beyond a float.
fn times_power_of_two(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    value * power(exponent / 2) * power(exponent - exponent / 2)
}
