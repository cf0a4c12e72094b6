//! Times as exact decimals.

use core::fmt::NumBuffer;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{TICKS, Time, TimeError};

const DECIMALS: usize = TICKS.ilog10() as usize;

impl Time {
    /// Passes the text of `Display` to `push` in pieces, without the cost of a formatter.
    #[doc(hidden)]
    #[inline(always)]
    pub fn push_decimal(self, mut push: impl FnMut(&str)) {
        if !self.is_finite() {
            return push("inf");
        }
        push(self.whole_units().format_into(&mut NumBuffer::new()));
        if let fraction @ 1.. = self.0 % TICKS {
            // The leading 1 preserves the leading zeros of the fraction.
            let mut buffer = NumBuffer::new();
            let digits = &((TICKS + fraction) as u32).format_into(&mut buffer)[1..=DECIMALS];
            push(".");
            if fraction.is_multiple_of(10) { push(digits.trim_end_matches('0')) } else { push(digits) }
        }
    }
}

/// The shortest exact decimal, or `inf`.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_finite() {
            return f.pad("inf");
        }
        let (mut text, mut length) = ([0; "18446744073.709551615".len()], 0);
        self.push_decimal(|piece| {
            text[length..][..piece.len()].copy_from_slice(piece.as_bytes());
            length += piece.len();
        });
        f.pad_integral(true, "", str::from_utf8(&text[..length]).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads `inf`, or a decimal with an optional exponent, to the nearest tick and with no float in between.
impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Time, TimeError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let infinite = ["inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word));
        let scaled = if infinite { Some(Scaled::default()) } else { Scaled::read(unsigned) };
        let Scaled { ticks, round_up, has_remainder } =
            scaled.ok_or_else(|| TimeError::NotANumber(text.into()))?;
        if text.starts_with('-') && (infinite || ticks > 0 || has_remainder) {
            Err(TimeError::Negative(text.into()))
        } else if infinite {
            Ok(Time::INFINITY)
        } else if ticks == 0 && has_remainder {
            Err(TimeError::BelowOneTick(text.into()))
        } else {
            Ok(Time::from_ticks(ticks.saturating_add(round_up.into())))
        }
    }
}

/// A decimal, cut after its last whole tick.
#[derive(Default)]
struct Scaled {
    ticks: u64,
    round_up: bool,
    has_remainder: bool,
}

impl Scaled {
    fn read(text: &str) -> Option<Scaled> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let mut before_cut = (whole.len() + DECIMALS) as i64 + i64::from(exponent.parse::<i32>().ok()?);
        let mut scaled = Scaled::default();
        for digit in digits().map(|digit| u64::from(digit - b'0')) {
            if before_cut > 0 {
                scaled.ticks = scaled.ticks.saturating_mul(10).saturating_add(digit);
            } else {
                scaled.round_up |= before_cut == 0 && digit >= 5;
                scaled.has_remainder |= digit > 0;
            }
            before_cut -= 1;
        }
        scaled.ticks = scaled.ticks.saturating_mul(10_u64.saturating_pow(before_cut.clamp(0, 20) as u32));
        Some(scaled)
    }
}

/// In a text format a time is a number of units, unless a float would change it: then it is its exact decimal
/// as a string. In a binary format it is the ticks.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            serializer.serialize_newtype_struct(Time::NEWTYPE_NAME, &self.0)
        } else if self.0.is_multiple_of(TICKS) {
            serializer.serialize_u64(self.whole_units())
        } else if self.fits_a_float() {
            serializer.serialize_f64(self.as_f64())
        } else {
            serializer.collect_str(self)
        }
    }
}

impl Time {
    /// The name by which a checkpoint recognizes a time.
    pub(crate) const NEWTYPE_NAME: &str = "imminent::Time";

    /// Any decimal of up to 15 digits survives a float.
    fn fits_a_float(self) -> bool {
        self.0 < 10_u64.pow(f64::DIGITS)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a time")]
        enum Written {
            Whole(u64),
            Float(f64),
            Text(String),
        }
        if !deserializer.is_human_readable() {
            return u64::deserialize(deserializer).map(Time);
        }
        match Written::deserialize(deserializer)? {
            Written::Whole(units) => Ok(Time::whole(units)),
            Written::Float(units) => units.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
        .map_err(serde::de::Error::custom)
    }
}
