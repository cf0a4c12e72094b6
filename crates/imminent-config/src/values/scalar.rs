//! A value that is a number or text.

use std::cmp::Ordering;
use std::fmt;

use imminent::fail;
use imminent_formula::Symbol;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number or text, such as the value of a job's attribute. Numbers are ordered before texts.
///
/// ```
/// use imminent_config::values::Scalar;
///
/// assert_eq!(Scalar::from("walk-in").as_text(), Some("walk-in"));
/// assert!(Scalar::from(7.0) < Scalar::from("ambulance"));
/// ```
#[derive(Clone, Copy, Default)]
pub struct Scalar(f64);

impl Scalar {
    /// Creates text.
    ///
    /// # Errors
    /// Fails as [`Symbol::try_new`] does.
    pub fn try_from_text(text: &str) -> Result<Scalar, String> {
        Symbol::try_new(text).map(Scalar::from)
    }

    /// Returns the number, unless this is text.
    #[inline]
    pub fn as_number(self) -> Option<f64> {
        self.as_symbol().is_none().then_some(self.0)
    }

    /// Returns the text, unless this is a number.
    pub fn as_text(self) -> Option<&'static str> {
        self.as_symbol().map(Symbol::as_str)
    }

    /// Returns the interned text, unless this is a number.
    #[inline]
    pub fn as_symbol(self) -> Option<Symbol> {
        Symbol::from_f64(self.0)
    }

    /// Returns the value as a formula holds it, where text is a NaN. `From<f64>` converts it back.
    #[inline]
    pub fn to_formula_value(self) -> f64 {
        self.0
    }

    /// Returns bits that are equal exactly if the values are.
    #[inline]
    pub fn to_key(self) -> u64 {
        if self.0 == 0.0 { 0 } else { self.0.to_bits() }
    }
}

impl From<f64> for Scalar {
    #[inline]
    fn from(value: f64) -> Scalar {
        Scalar(value)
    }
}

impl From<Symbol> for Scalar {
    #[inline]
    fn from(text: Symbol) -> Scalar {
        Scalar(text.to_f64())
    }
}

/// Panics as by [`fail!`] if [`Scalar::try_from_text`] rejects the text.
impl From<&str> for Scalar {
    fn from(text: &str) -> Scalar {
        Scalar::try_from_text(text).unwrap_or_else(|message| fail!("{message}"))
    }
}

impl PartialEq for Scalar {
    #[inline]
    fn eq(&self, other: &Scalar) -> bool {
        self.to_key() == other.to_key()
    }
}

impl Eq for Scalar {}

impl Ord for Scalar {
    #[inline]
    fn cmp(&self, other: &Scalar) -> Ordering {
        if self == other {
            return Ordering::Equal;
        }
        self.as_text().cmp(&other.as_text()).then(self.0.total_cmp(&other.0))
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Scalar) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Writes text without quotes, and a whole number without a fraction.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_text() {
            Some(text) => f.pad(text),
            None => fmt::Display::fmt(&(self.0 + 0.0), f),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_text() {
            Some(text) => fmt::Debug::fmt(text, f),
            None => fmt::Debug::fmt(&self.0, f),
        }
    }
}

/// The serialized form holds the text itself, which another process may not have interned.
#[derive(Serialize, Deserialize)]
enum SerializedScalar<T> {
    Number(f64),
    Text(T),
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_text().map_or(SerializedScalar::Number(self.0), SerializedScalar::Text).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Scalar, D::Error> {
        match SerializedScalar::<String>::deserialize(deserializer)? {
            SerializedScalar::Number(number) => Ok(Scalar(number)),
            SerializedScalar::Text(text) => Scalar::try_from_text(&text).map_err(D::Error::custom),
        }
    }
}
