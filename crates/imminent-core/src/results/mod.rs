//! The results that components report at the end of a run.

mod deadlock;
mod defaults;
mod dynamic;
mod encoded;
mod key_list;
mod value;

use std::fmt;
use std::mem::take;

use serde::{Deserialize, Serialize};

use deadlock::find_deadlocked;
pub use deadlock::{BlockedRequest, BlockedResource, GrantId};
pub use defaults::ResultDefaults;
pub(crate) use dynamic::DynamicResults;
pub(crate) use encoded::EncodedResults;
use key_list::KeyList;
pub use value::Value;

use crate::error::format_names;

/// Named values with keys such as `stats.turnaround`, in depth-first order of the components and then in order of
/// reporting.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    /// The path and the state of each resource that may be deadlocked, until all components have reported.
    blocked: Vec<(String, BlockedResource)>,
    keys: KeyList,
    values: Vec<Value>,
    warnings: Vec<Warning>,
    /// The key and the lower bound of each censored result.
    lower_bounds: Vec<(String, f64)>,
    /// The keys of the results that describe only the end of the run.
    snapshot_keys: KeyList,
    defaults: ResultDefaults,
    /// The keys that the reader needs, unless it needs all.
    requested_keys: Option<std::sync::Arc<[String]>>,
}

/// A condition that a component found at the end of a run, and that makes its results easy to misread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// The path of the component that reported the condition.
    pub component: String,
    /// The condition and its remedy. It does not repeat the path.
    pub message: String,
    /// Whether the condition is a defect of the model, which makes `check` fail.
    pub is_defect: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.component, self.message)
    }
}

impl Results {
    /// Reports a count, a number or a time. An `Option` of one reports no data for `None`.
    pub fn report(&mut self, name: &str, value: impl Into<Value>) {
        self.keys.push(&[name]);
        self.values.push(value.into());
    }

    /// Reports a censored result: the run ended before the value was known, which is at least `lower_bound`.
    ///
    /// The result has no data, and a sweep gives it no mean, since the mean of the other runs would be biased.
    pub fn report_censored(&mut self, name: &str, lower_bound: f64) {
        self.lower_bounds.push((name.into(), lower_bound));
        self.report(name, Value::NoData);
    }

    /// Reports a value that describes only the end of the run, such as a queue's final length. It does not converge as
    /// runs get longer, so a sweep's precision applies to it only if it is named.
    pub fn report_snapshot(&mut self, name: &str, value: impl Into<Value>) {
        self.snapshot_keys.push(&[name]);
        self.report(name, value);
    }

    /// Reports a value that is costly to compute. It is skipped if the reader needs only other results.
    pub fn report_with<T: Into<Value>>(&mut self, name: &str, compute: impl FnOnce() -> T) {
        if self.requested_keys.as_ref().is_none_or(|keys| keys.iter().any(|key| key.ends_with(name))) {
            self.report(name, compute());
        }
    }

    /// Declares the results of groups that did not occur. `report` reports those of an empty group, and `pattern` is the
    /// name of a group with `*` for its key, such as `by[*]`. A sweep then averages a count over all its runs.
    pub fn declare_defaults(&mut self, pattern: &str, report: impl FnOnce(&mut Results)) {
        let mut empty = Results::default();
        report(&mut empty);
        self.defaults
            .0
            .extend(empty.iter().map(|(name, value)| (format!("{pattern}.{name}"), value.as_f64())));
    }

    /// Returns the results of groups that did not occur.
    pub fn defaults(&self) -> &ResultDefaults {
        &self.defaults
    }

    /// Reports the default of the result `key`, if its group did not occur.
    pub fn report_default(&mut self, key: &str) {
        if let Some(value) = self.defaults.get(key).filter(|_| self.get(key).is_none()) {
            self.report(key, value);
        }
    }

    pub(crate) fn for_keys(keys: std::sync::Arc<[String]>) -> Results {
        Results { requested_keys: Some(keys), ..Results::default() }
    }

    /// Returns the keys of the results from [`report_snapshot`](Self::report_snapshot).
    pub fn iter_snapshot_keys(&self) -> impl Iterator<Item = &str> {
        self.snapshot_keys.iter()
    }

    /// Returns the lower bound of the result with this key, if it is censored.
    pub fn get_lower_bound(&self, key: &str) -> Option<f64> {
        self.lower_bounds.iter().find_map(|(name, lower_bound)| (name == key).then_some(*lower_bound))
    }

    /// Adds warnings that already name their components, such as those from another process.
    pub fn extend_warnings(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        self.warnings.extend(warnings);
    }

    /// Warns that a result is correct but easy to misread. `imminent run` and `imminent sweep` print the warning.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.warnings.push(Warning { component: String::new(), message: message.into(), is_defect: false });
    }

    /// Reports a defect of the model, such as a deadlock. `imminent run` prints it as a warning, and `check` fails.
    pub fn report_defect(&mut self, message: impl Into<String>) {
        self.warnings.push(Warning { component: String::new(), message: message.into(), is_defect: true });
    }

    /// Reports a resource whose requests wait with no timeout. If the requests of several such resources, or of one,
    /// wait for each other in a cycle, the results contain a defect that names those resources.
    pub fn report_blocked(&mut self, resource: BlockedResource) {
        self.blocked.push((String::new(), resource));
    }

    /// Replaces the blocked resources by a defect, if they are deadlocked.
    pub(crate) fn detect_deadlock(&mut self) {
        let (paths, resources): (Vec<_>, Vec<_>) = take(&mut self.blocked).into_iter().unzip();
        let deadlocked =
            Vec::from_iter(find_deadlocked(&resources).into_iter().map(|index| paths[index].clone()));
        if let Some(first) = deadlocked.first() {
            let message = format!(
                "deadlock: the jobs that wait for {} hold the units that they wait for, and nothing can release \
                 those; acquire resources in one order, or set `patience`",
                format_names(&deadlocked)
            );
            self.warnings.push(Warning { component: first.clone(), message, is_defect: true });
        }
    }

    /// Returns the warnings and defects of all components, in order of component index.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Returns the result with this key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.iter().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// Returns the result with this key, if it is numeric and has data. The count of a group that did not occur is 0.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key).map_or_else(|| self.defaults.get(key)?, Value::as_f64)
    }

    /// Returns each key with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.keys.iter().zip(&self.values)
    }

    /// Removes the results whose key does not satisfy `is_kept`. The warnings remain.
    pub fn retain(&mut self, mut is_kept: impl FnMut(&str) -> bool) {
        let (keys, snapshot_keys) = (take(&mut self.keys), take(&mut self.snapshot_keys));
        let kept = keys.iter().zip(take(&mut self.values)).filter(|(key, _)| is_kept(key));
        kept.for_each(|(key, value)| self.report(key, value));
        self.lower_bounds.retain(|(key, _)| is_kept(key));
        self.snapshot_keys.extend(snapshot_keys.iter().filter(|key| is_kept(key)));
    }

    /// Calls `report`, and prefixes its results and warnings with `name`. It is for a named part of a component.
    pub fn report_nested(&mut self, name: &str, report: impl FnOnce(&mut Results)) {
        self.collect(report, || name.into());
    }

    /// Lets one component report, and prefixes its path. Most report nothing, so the path is created only on demand.
    pub(crate) fn collect(&mut self, report: impl FnOnce(&mut Results), get_path: impl FnOnce() -> String) {
        let mut own = Results { requested_keys: self.requested_keys.clone(), ..Results::default() };
        report(&mut own);
        let path = std::cell::LazyCell::new(get_path);
        // A wrapped model passes on the warnings and resources of its components, which have paths already.
        let names = (own.blocked.iter_mut().map(|(name, _)| name))
            .chain(own.warnings.iter_mut().map(|warning| &mut warning.component))
            .chain(own.lower_bounds.iter_mut().map(|(name, _)| name));
        names.for_each(|name| *name = prefix_name(&path, name).concat());
        for (list, names) in
            [(&mut self.keys, &mut own.keys), (&mut self.snapshot_keys, &mut own.snapshot_keys)]
        {
            take(names).iter().for_each(|name| list.push(&prefix_name(&path, name)));
        }
        let defaults = take(&mut own.defaults.0).into_iter();
        self.defaults.0.extend(defaults.map(|(pattern, value)| (format!("{}.{pattern}", *path), value)));
        self.append(own);
    }

    /// Returns whether there is a result, a warning or a blocked resource.
    #[inline]
    pub(crate) fn has_reports(&self) -> bool {
        !(self.values.is_empty() && self.warnings.is_empty() && self.blocked.is_empty())
    }

    fn append(&mut self, other: Results) {
        self.defaults.merge(other.defaults);
        self.blocked.extend(other.blocked);
        self.keys.extend(other.keys.iter());
        self.values.extend(other.values);
        self.warnings.extend(other.warnings);
        self.lower_bounds.extend(other.lower_bounds);
        self.snapshot_keys.extend(other.snapshot_keys.iter());
    }
}

/// Returns the parts of the key for `name` in the component at `path`.
fn prefix_name<'a>(path: &'a str, name: &'a str) -> [&'a str; 3] {
    [path, if name.is_empty() { "" } else { "." }, name]
}

/// Results are serialized as a map from key to value, with `null` for no data.
impl Serialize for Results {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
