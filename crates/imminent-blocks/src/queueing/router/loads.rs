//! The load of each output of a router.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use imminent::{Bags, Time};
use smallvec::SmallVec;

use crate::abbreviate::abbreviate;
use crate::bag::select_max_per_element;

/// An update or a selection takes logarithmic time in the number of outputs.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Loads {
    reported: Vec<f64>,
    /// The reported load plus the jobs sent in the current instant since that report.
    estimated: Vec<f64>,
    /// The indices at which `estimated` may differ from `reported`.
    sent_to: Vec<usize>,
    /// A tournament tree: node `i` holds the minimum of the nodes `2i` and `2i + 1`. The root is node 1, and the
    /// leaves follow the inner nodes, in order of output.
    #[serde(skip)]
    tree: Vec<SortKey>,
}

/// Orders outputs by load, as `total_cmp` does except that -0 equals 0, and then by index.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey(u128);

impl SortKey {
    fn new(load: f64, index: usize) -> SortKey {
        #[cfg(test)]
        tests::KEY_COUNT.set(tests::KEY_COUNT.get() + 1);
        let bits = (load + 0.0).to_bits();
        let ordered_bits = if bits >> 63 == 0 { bits | 1 << 63 } else { !bits };
        SortKey(u128::from(ordered_bits) << 64 | index as u128)
    }

    fn get_index(self) -> usize {
        self.0 as usize
    }
}

impl Loads {
    pub fn new(output_count: usize) -> Loads {
        let (reported, estimated) = (vec![0.0; output_count], vec![0.0; output_count]);
        Loads { reported, estimated, sent_to: Vec::new(), tree: Vec::new() }
    }

    /// Builds the tree. It must be called after `new` and after deserializing.
    pub fn build_tree(&mut self) {
        let count = self.estimated.len();
        self.tree = vec![SortKey::default(); count];
        self.tree.extend(self.estimated.iter().enumerate().map(|(index, &load)| SortKey::new(load, index)));
        (1..count).rev().for_each(|node| self.tree[node] = self.tree[2 * node].min(self.tree[2 * node + 1]));
    }

    fn set_estimate(&mut self, index: usize, load: f64) {
        if std::mem::replace(&mut self.estimated[index], load).to_bits() == load.to_bits() {
            return;
        }
        let (mut node, mut key) = (self.estimated.len() + index, SortKey::new(load, index));
        while std::mem::replace(&mut self.tree[node], key) != key && node > 1 {
            (node, key) = (node / 2, key.min(self.tree[node ^ 1]));
        }
    }

    pub fn update(&mut self, elapsed: Time, reports: &Bags<'_, f64>) {
        select_max_per_element(reports, &mut self.reported);
        reports.indices().for_each(|index| self.set_estimate(index, self.reported[index]));
        while elapsed > Time::ZERO
            && let Some(index) = self.sent_to.pop()
        {
            self.set_estimate(index, self.reported[index]);
        }
    }

    /// Returns the outputs for `job_count` jobs. Each takes the first with the lowest load, and adds 1 to that load.
    pub fn select_outputs(&self, job_count: usize) -> SmallVec<usize, 1> {
        if job_count <= 1 {
            return SmallVec::from_iter((job_count == 1).then(|| self.tree[1].get_index()));
        }
        // The heap holds subtrees that cover all outputs, each with the load of its minimum if that has changed.
        let mut subtrees = BinaryHeap::from([Reverse((self.tree[1], 1, None))]);
        let select = |_| {
            let Reverse((key, root, load_bits)) = subtrees.pop().expect("a router has an output");
            let (index, leaf) = (key.get_index(), self.estimated.len() + key.get_index());
            let path =
                std::iter::successors(Some(leaf), |node| Some(node / 2)).take_while(|&node| node != root);
            subtrees.extend(path.map(|node| Reverse((self.tree[node ^ 1], node ^ 1, None))));
            let load = load_bits.map_or(self.estimated[index], f64::from_bits) + 1.0;
            subtrees.push(Reverse((SortKey::new(load, index), leaf, Some(load.to_bits()))));
            index
        };
        (0..job_count).map(select).collect()
    }

    /// Counts the jobs that [`select_outputs`](Self::select_outputs) assigned.
    pub fn record_sent(&mut self, job_count: usize) {
        for _ in 0..job_count {
            let index = self.tree[1].get_index();
            self.set_estimate(index, self.estimated[index] + 1.0);
            self.sent_to.push(index);
        }
    }
}

impl fmt::Debug for Loads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        abbreviate(self.estimated.len(), &self.estimated).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;

    use super::*;

    thread_local!(pub static KEY_COUNT: Cell<usize> = const { Cell::new(0) });

    #[test]
    fn a_selection_reads_only_the_loads_that_it_changes() {
        let mut loads = Loads::new(10_000);
        loads.build_tree();
        KEY_COUNT.set(0);
        assert_eq!(loads.select_outputs(3)[..], [0, 1, 2]);
        loads.record_sent(3);
        assert_eq!((loads.select_outputs(1)[0], KEY_COUNT.get()), (3, 6));
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

        #[test]
        fn selections_match_a_linear_search(halves in prop::collection::vec(-4..6, 1..40), job_count in 0..60_usize) {
            let mut expected_loads = Vec::from_iter(halves.iter().map(|&half| f64::from(half) / 2.0));
            let mut loads = Loads::new(halves.len());
            loads.build_tree();
            expected_loads.iter().enumerate().for_each(|(index, &load)| loads.set_estimate(index, load));
            for actual in loads.select_outputs(job_count) {
                let min = expected_loads.iter().copied().fold(f64::INFINITY, f64::min);
                prop_assert_eq!(Some(actual), expected_loads.iter().position(|&load| load == min));
                expected_loads[actual] += 1.0;
            }
            loads.record_sent(job_count);
            prop_assert_eq!(loads.estimated, expected_loads);
        }
    }
}
