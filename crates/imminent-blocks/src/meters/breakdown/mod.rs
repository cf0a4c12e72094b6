//! The optional statistics of a meter: groups, percentiles, a histogram, and the share within a limit.

mod checkpoint;
mod options;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use imminent::statistics::DEFAULT_PERCENTILES;
use imminent::{Results, Setup, fail};
use imminent_config::values::{Draw, EvaluationContext, Scalar};

use super::Histogram;
pub(crate) use options::{declare_distribution, declare_groups, define_builders};

/// The maximum number of groups of one meter.
const MAX_GROUP_COUNT: usize = 10_000;
/// The maximum number of bins in all its groups.
const MAX_TOTAL_BIN_COUNT: usize = 250_000;

/// The options of a meter and their state. It is only a null pointer if the meter has none.
///
/// `S` holds the statistics that the meter always has. The meter keeps those of all values, and this those of each group.
#[derive(Clone, Default)]
pub(crate) struct Breakdown<S>(Option<Box<Inner<S>>>);

#[derive(Clone, Default)]
struct Inner<S> {
    /// The name and the formula of each level of grouping, outermost first.
    levels: Vec<(String, Draw)>,
    percentiles: Option<Vec<f64>>,
    histogram: Option<Histogram>,
    limit: Option<Draw>,
    /// The weights of all values.
    weights: Weights,
    /// In order of creation, so that a parent precedes its children.
    groups: Vec<Group<S>>,
    /// The index in `groups` for each parent and key.
    indices: HashMap<(Option<usize>, u64), usize, BuildHasherDefault<DefaultHasher>>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Group<S> {
    parent: Option<usize>,
    key: Scalar,
    statistics: S,
    weights: Weights,
}

/// The number of values, or their total duration in ticks.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Weights {
    total: u64,
    within: u64,
    /// The bins after the last one that has a value are omitted.
    bins: Vec<u64>,
}

impl Weights {
    fn add(&mut self, weight: u64, is_within: bool, bin: Option<usize>) {
        self.total += weight;
        self.within += if is_within { weight } else { 0 };
        if let Some(bin) = bin {
            self.bins.resize(self.bins.len().max(bin + 1), 0);
            self.bins[bin] += weight;
        }
    }
}

/// How a meter weights its values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Weighting {
    Equal,
    ByTime,
}

impl<S: Default> Breakdown<S> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn iter_draws(&self) -> impl Iterator<Item = &Draw> {
        self.0.iter().flat_map(|inner| inner.levels.iter().map(|(_, draw)| draw).chain(&inner.limit))
    }

    /// Returns whether a formula reads a job.
    pub fn reads_job(&self) -> bool {
        self.iter_draws().any(Draw::reads_job)
    }

    pub fn initialize(&mut self, setup: &Setup) {
        if let Some(inner) = &mut self.0 {
            inner.levels.iter_mut().for_each(|(name, draw)| draw.initialize(setup, &format!("by.{name}")));
            inner.limit.iter_mut().for_each(|draw| draw.initialize(setup, "within"));
        }
    }

    /// Discards the statistics, and keeps the options.
    pub fn clear(&mut self) {
        if let Some(inner) = &mut self.0 {
            (inner.weights, inner.groups, inner.indices) = Default::default();
        }
    }

    /// Counts `value` with `weight`, and calls `update` with the statistics of each group that it belongs to.
    #[inline(always)]
    pub fn add(&mut self, context: &EvaluationContext<'_>, value: f64, weight: u64, update: impl Fn(&mut S)) {
        if let Some(inner) = &mut self.0 {
            inner.add(context, value, weight, &update);
        }
    }

    /// Calls `update` for the groups of a job that has no value yet. It stops at a level whose attributes the job lacks.
    pub fn update_groups(&mut self, context: &EvaluationContext<'_>, update: impl Fn(&mut S)) {
        let Some(inner) = &mut self.0 else { return };
        let has_attributes = |(_, draw): &&(String, Draw)| {
            draw.attributes()
                .all(|attribute| context.job.is_some_and(|job| job.get_scalar(attribute).is_some()))
        };
        let level_count = inner.levels.iter().take_while(has_attributes).count();
        inner.visit_groups(context, level_count, |group| update(&mut group.statistics));
    }

    /// Reports the results of all values, and then those of each group. `report` receives the statistics of a group, or
    /// `None` for all values, and the percentiles.
    pub fn report(
        &self,
        weighting: Weighting,
        out: &mut Results,
        report: impl Fn(Option<&S>, &[f64], &mut Results),
    ) {
        let Some(inner) = &self.0 else { return report(None, &DEFAULT_PERCENTILES, out) };
        let report_group = |statistics: Option<&S>, weights: &Weights, out: &mut Results| {
            report(statistics, inner.percentiles.as_deref().unwrap_or(&DEFAULT_PERCENTILES), out);
            inner.report_shares(weights, weighting, out);
        };
        report_group(None, &inner.weights, out);
        let mut paths: Vec<Vec<Scalar>> = Vec::new();
        for group in &inner.groups {
            paths.push([group.parent.map_or(&[][..], |parent| &paths[parent]), &[group.key]].concat());
        }
        let mut sorted = Vec::from_iter(paths.iter().zip(&inner.groups));
        sorted.sort_by_key(|&(path, _)| path);
        for (path, group) in sorted {
            let name = inner.format_name(path.iter().map(format_key));
            out.report_nested(&name, |out| report_group(Some(&group.statistics), &group.weights, out));
        }
        for level_count in 1..=inner.levels.len() {
            let pattern = inner.format_name(std::iter::repeat_n("*".into(), level_count));
            out.declare_defaults(&pattern, |out| report_group(Some(&S::default()), &Weights::default(), out));
        }
    }
}

impl<S: Default> Inner<S> {
    #[inline(never)]
    fn add(&mut self, context: &EvaluationContext<'_>, value: f64, weight: u64, update: &dyn Fn(&mut S)) {
        let is_within = self.limit.as_mut().is_some_and(|limit| value <= limit.sample_number(context));
        let bin = self.histogram.as_ref().map(|histogram| histogram.find_bin(value));
        self.weights.add(weight, is_within, bin);
        self.visit_groups(context, self.levels.len(), |group| {
            group.weights.add(weight, is_within, bin);
            update(&mut group.statistics);
        });
    }

    /// Visits the group at each of the first `level_count` levels, and creates those that are new.
    fn visit_groups(
        &mut self,
        context: &EvaluationContext<'_>,
        level_count: usize,
        visit: impl Fn(&mut Group<S>),
    ) {
        let mut parent = None;
        for (_, draw) in &mut self.levels[..level_count] {
            let key = draw.sample_scalar(context);
            let index = *self.indices.entry((parent, key.to_key())).or_insert_with(|| {
                let bin_count = self.histogram.as_ref().map_or(1, Histogram::count_bins);
                let max_count = MAX_GROUP_COUNT.min(MAX_TOTAL_BIN_COUNT / bin_count);
                if self.groups.len() >= max_count {
                    fail!(
                        "`by` has more than the limit of {max_count} groups at `{draw:?}` = {key}; round the value, as \
                         in `floor(t / 60) % 24`"
                    );
                }
                self.groups.push(Group { parent, key, statistics: S::default(), weights: Weights::default() });
                self.groups.len() - 1
            });
            visit(&mut self.groups[index]);
            parent = Some(index);
        }
    }

    fn report_shares(&self, weights: &Weights, weighting: Weighting, out: &mut Results) {
        let compute_share = |weight: u64| (weights.total > 0).then(|| weight as f64 / weights.total as f64);
        if self.limit.is_some() {
            out.report("within", compute_share(weights.within));
        }
        for (bin, edge) in self.histogram.iter().flat_map(Histogram::iter_lower_edges).enumerate() {
            let weight = weights.bins.get(bin).copied().unwrap_or(0);
            if weighting == Weighting::Equal {
                out.report(&format!("histogram[{edge}].count"), weight);
            }
            out.report(&format!("histogram[{edge}].share"), compute_share(weight));
        }
    }

    fn format_name(&self, keys: impl Iterator<Item = String>) -> String {
        Vec::from_iter(self.levels.iter().zip(keys).map(|((name, _), key)| format!("{name}[{key}]")))
            .join(".")
    }
}

/// Percent-encodes the characters that have a meaning in the key of a result, and those that would break its line.
fn format_key(key: &Scalar) -> String {
    let encode = |character: char| match character {
        '[' | ']' | '*' | '\0'..='\x1f' => format!("%{:02X}", u32::from(character)),
        _ => character.into(),
    };
    key.to_string().chars().map(encode).collect()
}
