//! The value of one result.

use std::fmt;

use serde::Serialize;

use crate::fail;
use crate::time::Time;

/// One result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// A count.
    Count(u64),
    /// A measurement. It is never NaN. An infinite one is serialized as the text `inf` or `-inf`.
    Number(#[serde(serialize_with = "serialize_number")] f64),
    /// An exact time.
    Time(Time),
    /// Anything else, such as a message.
    Other(Box<serde_json::Value>),
    /// A statistic that had nothing to measure.
    NoData,
}

/// JSON would write infinity as `null`, which stands for no data.
fn serialize_number<S: serde::Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.is_finite() { serializer.serialize_f64(*number) } else { serializer.collect_str(number) }
}

impl Value {
    /// Converts any serializable value. One that serializes as a number becomes a [`Value::Number`]. The run fails if
    /// the value cannot be written as JSON.
    pub fn of(value: &impl Serialize) -> Value {
        match serde_json::to_value(value) {
            Ok(json) => json.as_f64().map_or_else(|| Value::Other(Box::new(json)), Value::Number),
            Err(error) => fail!("a result cannot be written as JSON: {error}"),
        }
    }

    /// Returns the value as a float, if it is numeric and has data.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Value::Count(count) => Some(count as f64),
            Value::Number(number) => Some(number),
            Value::Time(time) => Some(time.as_f64()),
            Value::Other(_) | Value::NoData => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Count(count) => count.fmt(f),
            Value::Number(number) => number.fmt(f),
            Value::Time(time) => time.fmt(f),
            Value::Other(json) => json.fmt(f),
            Value::NoData => f.pad("no data"),
        }
    }
}

impl From<u64> for Value {
    fn from(count: u64) -> Value {
        Value::Count(count)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Value {
        Value::Count(count as u64)
    }
}

/// NaN, such as the mean of no values, becomes [`Value::NoData`].
impl From<f64> for Value {
    fn from(number: f64) -> Value {
        if number.is_nan() { Value::NoData } else { Value::Number(number) }
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Value {
        Value::Time(time)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::NoData, Into::into)
    }
}
