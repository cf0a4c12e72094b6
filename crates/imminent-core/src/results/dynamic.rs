//! The results of the components of dynamic models, in memory that does not grow with the number of removed ones.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{EncodedResults, Results, Value};

/// The number of warnings that are kept of components that were added and removed.
const MAX_WARNINGS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct DynamicResults {
    /// The results of initial components, and the warnings of all.
    #[serde(serialize_with = "encode", deserialize_with = "decode")]
    individual: Results,
    /// The results of added components, by path with `*` for each number.
    groups: BTreeMap<String, Group>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Group {
    component_count: u64,
    aggregates: Vec<(String, Aggregate)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Aggregate {
    count: u64,
    /// It is NaN if a value was censored.
    sum: f64,
    min: f64,
    max: f64,
}

impl DynamicResults {
    /// Adds what one component reported. An added component has a `pattern`, its path with `*` for each number.
    pub fn add(
        &mut self,
        mut own: Results,
        pattern: Option<&str>,
        is_removed: bool,
        get_path: impl FnOnce() -> String,
    ) {
        if let Some(pattern) = pattern.filter(|_| !own.values.is_empty()) {
            match self.groups.get_mut(pattern) {
                Some(group) => group.add(&own),
                None => self.groups.entry(pattern.into()).or_default().add(&own),
            }
            (own.keys, own.values, own.lower_bounds, own.snapshot_keys, own.defaults) = Default::default();
        }
        if is_removed {
            own.blocked.clear();
        }
        if pattern.is_some() && is_removed {
            own.warnings.truncate(MAX_WARNINGS.saturating_sub(self.individual.warnings.len()));
        }
        if own.has_reports() {
            self.individual.collect(|out| *out = own, get_path);
        }
    }

    pub fn finish(self, results: &mut Results) {
        results.append(self.individual);
        for (pattern, group) in self.groups {
            results.report(&format!("{pattern}.count"), group.component_count);
            for (name, Aggregate { count, sum, min, max }) in group.aggregates {
                for (statistic, value) in
                    [("sum", sum), ("mean", sum / count as f64), ("min", min), ("max", max)]
                {
                    let value = (count > 0 && !sum.is_nan()).then_some(value);
                    results.report(&format!("{pattern}.{name}.{statistic}"), value);
                }
            }
        }
    }
}

impl Group {
    fn add(&mut self, own: &Results) {
        self.component_count += 1;
        for (name, value) in own.iter().filter(|(_, value)| !matches!(value, Value::Other(_))) {
            let position = self.aggregates.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
                let empty = Aggregate { count: 0, sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };
                self.aggregates.push((name.into(), empty));
                self.aggregates.len() - 1
            });
            if let Some(value) = value.as_f64().or(own.get_lower_bound(name).map(|_| f64::NAN)) {
                let Aggregate { count, sum, min, max } = &mut self.aggregates[position].1;
                (*count, *sum, *min, *max) = (*count + 1, *sum + value, min.min(value), max.max(value));
            }
        }
    }
}

fn encode<S: serde::Serializer>(results: &Results, serializer: S) -> Result<S::Ok, S::Error> {
    EncodedResults::from(results.clone()).serialize(serializer)
}

fn decode<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Results, D::Error> {
    EncodedResults::deserialize(deserializer).map(|encoded| Results::from_iter([encoded]))
}
