//! Assigns components to partitions.

use crate::error::Error;
use crate::graph::{Hierarchy, IndexPermutation};
use crate::index::ComponentId;
use crate::kernel::{KernelState, PartitionMap};

/// Specifies how a model is partitioned.
#[derive(Clone, Debug, PartialEq)]
pub enum Division {
    /// This many partitions of about equal size. Each is a range of components in depth-first order, which splits as few
    /// coupled models as possible. On threads, components with zero-delay couplings between them are brought together
    /// from anywhere, if that cuts far fewer such couplings.
    Even(usize),
    /// A partition starts at each of these atomic or coupled components, in depth-first order.
    At(Vec<String>),
}

/// A [`Division`], applied to a sequential kernel.
#[derive(Default)]
pub(crate) struct Partitioning {
    pub map: PartitionMap,
    pub permutation: Option<IndexPermutation>,
}

impl Partitioning {
    /// Returns the partition of the component at a depth-first position.
    pub(super) fn get_partition(&self, id: ComponentId) -> usize {
        let moved = self.permutation.as_ref().map(|permutation| permutation.get_storage_index(id));
        self.map.get_partition(moved.unwrap_or(id.unpermuted()))
    }
}

impl Division {
    pub(crate) fn partition(&self, kernel: &KernelState) -> Result<Partitioning, Error> {
        kernel.require_parallel_devs()?;
        let last_cut = kernel
            .hierarchy()
            .has_dynamic_models()
            .then(|| kernel.hierarchy().find_last_cut(kernel.routes()));
        let map = PartitionMap::new(self.find_starts(kernel.hierarchy(), last_cut)?);
        let clustered = (matches!(self, Division::Even(_)) && last_cut.is_none())
            .then(|| super::clustering::improve_partitioning(kernel, &map, &|_| 1));
        Ok(clustered.flatten().unwrap_or(Partitioning { map, permutation: None }))
    }

    /// Returns the depth-first position of each partition's first component. Dynamic models set a `last_cut`.
    pub(crate) fn find_starts(
        &self,
        hierarchy: &Hierarchy,
        last_cut: Option<u32>,
    ) -> Result<Vec<u32>, Error> {
        let mut starts = match self {
            Division::Even(count) => hierarchy.find_even_cuts(*count),
            Division::At(paths) => {
                let missing = |path| Error::Partition(format!("there is no component `{path}` to cut at"));
                let find_start = |path: &String| {
                    hierarchy.find_first_component(path).map(|id| id.0).ok_or_else(|| missing(path.clone()))
                };
                paths.iter().map(find_start).chain([Ok(0)]).collect::<Result<_, _>>()?
            }
        };
        if let Some(last_cut) = last_cut.filter(|&last_cut| starts.iter().any(|&start| start > last_cut)) {
            if let Division::At(_) = self {
                return Err(Error::Partition(format!(
                    "no partition can start after `{}`, because it is coupled to a dynamic model",
                    hierarchy.path(ComponentId(last_cut))
                )));
            }
            let last = starts.len() as u64 - 1;
            starts = (0..=last).map(|partition| (u64::from(last_cut) * partition / last) as u32).collect();
        }
        starts.sort_unstable();
        starts.dedup();
        Ok(starts)
    }
}
