//! The results of groups that did not occur in a run.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

const WILDCARD: &str = "*";

/// The values that results have if their group did not occur: 0 for a count, and no data for a mean.
///
/// Each is stored under a pattern such as `stats.by[*].solved`, whose `*` stands for the key of any group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultDefaults(pub(super) BTreeMap<String, Option<f64>>);

impl ResultDefaults {
    /// Returns the default of the result `key` if a pattern matches it. The inner `None` is no data.
    pub fn get(&self, key: &str) -> Option<Option<f64>> {
        if self.0.is_empty() {
            return None;
        }
        // The indices of groups are consecutive. Those of arrays come before them, and that of a bin after them.
        let count = iter_indices(key).count();
        let mut ranges = (0..count).flat_map(|start| (start + 1..=count).map(move |end| start..end));
        ranges.find_map(|range| {
            let pattern = replace_indices(key, |position, _| range.contains(&position).then_some(WILDCARD));
            self.0.get(&pattern).copied()
        })
    }

    /// Returns each pattern, with each `*` replaced by the index that `name` has at the same position, if any.
    pub fn instantiate(&self, name: &str) -> impl Iterator<Item = String> {
        let indices = Vec::from_iter(iter_indices(name).map(|range| &name[range]));
        self.0.keys().map(move |pattern| {
            replace_indices(pattern, |position, index| {
                indices.get(position).copied().filter(|_| index == WILDCARD)
            })
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the defaults of `other`.
    pub fn merge(&mut self, other: ResultDefaults) {
        self.0.extend(other.0);
    }
}

/// Yields the byte range of the text inside each pair of brackets.
fn iter_indices(key: &str) -> impl Iterator<Item = Range<usize>> {
    key.match_indices('[').filter_map(|(start, _)| {
        let length = key[start + 1..].find(['[', ']'])?;
        Some(start + 1..start + 1 + length)
    })
}

/// Replaces each index for which `replace` returns text. It receives the position and the text of the index.
fn replace_indices<'a>(key: &str, replace: impl Fn(usize, &str) -> Option<&'a str>) -> String {
    let (mut output, mut copied_length) = (String::new(), 0);
    for (position, range) in iter_indices(key).enumerate() {
        if let Some(replacement) = replace(position, &key[range.clone()]) {
            output.extend([&key[copied_length..range.start], replacement]);
            copied_length = range.end;
        }
    }
    output + &key[copied_length..]
}
