//! Serializes floats that JSON cannot represent.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A float that text formats write as a string, such as `"inf"`, if it is not finite. JSON would write `null`.
#[derive(Clone, Copy)]
pub struct JsonFloat(pub f64);

impl Serialize for JsonFloat {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.is_finite() || !serializer.is_human_readable() {
            true => serializer.serialize_f64(self.0),
            false => serializer.collect_str(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for JsonFloat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<JsonFloat, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a number")]
        enum Written {
            Number(f64),
            Text(String),
        }
        if !deserializer.is_human_readable() {
            return f64::deserialize(deserializer).map(JsonFloat);
        }
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(JsonFloat(number)),
            Written::Text(text) => text.parse().map(JsonFloat).map_err(serde::de::Error::custom),
        }
    }
}
