//! Results in a form that a binary format can read back, for gathering them from ranks.

use serde::{Deserialize, Serialize};

use super::{BlockedResource, ResultDefaults, Results, Value, Warning};
use crate::time::Time;

#[derive(Serialize, Deserialize)]
pub(crate) struct EncodedResults {
    blocked: Vec<(String, BlockedResource)>,
    entries: Vec<(String, EncodedValue)>,
    warnings: Vec<Warning>,
    lower_bounds: Vec<(String, f64)>,
    snapshot_keys: Vec<String>,
    #[serde(default)]
    defaults: ResultDefaults,
}

#[derive(Serialize, Deserialize)]
enum EncodedValue {
    Count(u64),
    Number(f64),
    Time(Time),
    Json(String),
    NoData,
}

impl From<Results> for EncodedResults {
    fn from(
        Results { blocked, keys, values, warnings, lower_bounds, snapshot_keys, defaults, .. }: Results,
    ) -> Self {
        let encode = |value| match value {
            Value::Count(count) => EncodedValue::Count(count),
            Value::Number(number) => EncodedValue::Number(number),
            Value::Time(time) => EncodedValue::Time(time),
            Value::Other(json) => EncodedValue::Json(json.to_string()),
            Value::NoData => EncodedValue::NoData,
        };
        let entries = keys.iter().zip(values).map(|(key, value)| (key.into(), encode(value))).collect();
        let snapshot_keys = snapshot_keys.iter().map(String::from).collect();
        EncodedResults { blocked, entries, warnings, lower_bounds, snapshot_keys, defaults }
    }
}

/// Concatenates the results of several ranks.
impl FromIterator<EncodedResults> for Results {
    fn from_iter<I: IntoIterator<Item = EncodedResults>>(ranks: I) -> Results {
        let decode = |value| match value {
            EncodedValue::Count(count) => Value::Count(count),
            EncodedValue::Number(number) => Value::Number(number),
            EncodedValue::Time(time) => Value::Time(time),
            EncodedValue::Json(text) => serde_json::from_str(&text).map_or(Value::NoData, Value::Other),
            EncodedValue::NoData => Value::NoData,
        };
        let mut results = Results::default();
        for EncodedResults { blocked, entries, warnings, lower_bounds, snapshot_keys, defaults } in ranks {
            entries.into_iter().for_each(|(key, value)| results.report(&key, decode(value)));
            results.snapshot_keys.extend(snapshot_keys.iter().map(String::as_str));
            results.append(Results { blocked, warnings, lower_bounds, defaults, ..Results::default() });
        }
        results
    }
}
