//! The warnings of many runs, counted by kind.

use std::collections::BTreeMap;

use imminent_core::Warning;

/// The warnings of one component that differ only in their numbers, over the runs of a sweep.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WarningSummary {
    /// The warning from the first run that reported it.
    pub example: Warning,
    /// The index in [`Report::points`](super::Report::points) of that run's point.
    pub example_point: usize,
    /// The seed of that run.
    pub example_seed: u64,
    /// The number of runs that reported the warning, by the index of their design point.
    pub run_counts: BTreeMap<usize, usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct WarningSummaries {
    pub summaries: Vec<WarningSummary>,
    /// The index in `summaries` of each component and message pattern.
    indices: BTreeMap<(String, String), usize>,
}

impl WarningSummaries {
    /// Adds the warnings of one run.
    pub fn add_run(&mut self, point: usize, seed: u64, warnings: Vec<Warning>) {
        let mut indices = Vec::from_iter(warnings.into_iter().map(|example| {
            let key = (example.component.clone(), remove_numbers(&example.message));
            *self.indices.entry(key).or_insert_with(|| {
                let (example_point, example_seed, run_counts) = (point, seed, BTreeMap::new());
                self.summaries.push(WarningSummary { example, example_point, example_seed, run_counts });
                self.summaries.len() - 1
            })
        }));
        indices.sort_unstable();
        indices.dedup();
        for index in indices {
            *self.summaries[index].run_counts.entry(point).or_default() += 1;
        }
    }
}

/// Removes each word that has a digit, such as `1.5e-3` or `12%`, and the plural endings that follow from numbers.
fn remove_numbers(message: &str) -> String {
    let words =
        message.split_whitespace().filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    words.map(|word| word.trim_suffix('s')).collect()
}
