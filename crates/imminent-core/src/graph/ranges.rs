//! Queries on ranges of the depth-first order, for partitioning.

use std::ops::Range;

use super::Hierarchy;
use super::hierarchy::SpanContent;
use crate::index::ComponentId;
use crate::messaging::MessageType;

impl Hierarchy {
    /// Returns the first position of each of up to `partition_count` partitions of about equal size.
    ///
    /// A range of the depth-first order keeps siblings and the rows of a grid together. A cut moves by up to a
    /// sixteenth of a partition if it then splits fewer coupled models.
    pub fn find_even_cuts(&self, partition_count: usize) -> Vec<u32> {
        let (count, partition_count) = (
            u64::from(self.component_count),
            (partition_count as u64).clamp(1, u64::from(self.component_count).max(1)),
        );
        let slack = (count / partition_count / 16) as u32;
        self.find_cuts(
            (1..partition_count).map(|partition| ((count * partition / partition_count) as u32, slack)),
        )
    }

    /// Returns 0, and for each pair of a position and a distance the cut within that distance which splits the fewest
    /// coupled models. Each position must be that of a component other than the first.
    pub fn find_cuts(&self, ideal_cuts: impl Iterator<Item = (u32, u32)>) -> Vec<u32> {
        let mut depths = Vec::<u32>::with_capacity(self.instance_count() as usize);
        for instance in self.iter_instances() {
            depths.push(instance.parent.map_or(0, |(parent, _)| depths[parent as usize] + 1));
        }
        let later = ideal_cuts.map(|(ideal, slack)| self.find_shallowest_cut(ideal, slack, &depths));
        std::iter::once(0).chain(later).collect()
    }

    fn find_shallowest_cut(&self, ideal: u32, slack: u32, depths: &[u32]) -> u32 {
        let runs = self.find_run(ideal.saturating_sub(slack)).1 + 1..=self.find_run(ideal + slack).1;
        let run_starts = runs.map(|run| self.get_run(run).first_id);
        let get_split_depth = |cut: u32| {
            let [mut before, mut after] = [cut - 1, cut].map(|position| self.find_run(position).0.instance);
            // A parent has a lower index than its children.
            while before != after {
                let deeper = if before > after { &mut before } else { &mut after };
                *deeper = self.get_instance_parent(*deeper).map_or(0, |(parent, _)| parent);
            }
            depths[before as usize]
        };
        run_starts
            .chain([ideal])
            .min_by_key(|&cut| (get_split_depth(cut), cut.abs_diff(ideal)))
            .unwrap_or(ideal)
    }

    /// Returns whether the model is one array of components of one type.
    pub fn is_one_array(&self) -> bool {
        self.run_count() == 1 && self.get_instance(self.runs[0].instance).names.len() == 1
    }

    /// Returns the first atomic component in the component with this path.
    pub fn find_first_component(&self, path: &str) -> Option<ComponentId> {
        let run = match self.resolve(path)? {
            (SpanContent::Atomic(run), offset) => {
                return Some(ComponentId(self.get_run(run).first_id + offset));
            }
            // Instances are numbered depth first, so this finds the first run within the instance or after it.
            (SpanContent::Coupled(instance), _) => self.iter_runs().find(|run| run.instance >= instance)?,
        };
        Some(ComponentId(run.first_id))
    }

    /// Returns the components whose array satisfies `is_selected`, in order.
    pub fn find_ranges(&self, is_selected: impl Fn(u32) -> bool) -> Vec<Range<ComponentId>> {
        let ends = self.iter_runs().skip(1).map(|run| run.first_id).chain([self.component_count]);
        self.iter_runs()
            .zip(ends)
            .filter(|(run, _)| is_selected(run.array))
            .map(|(run, end)| ComponentId(run.first_id)..ComponentId(end))
            .collect()
    }

    /// Returns the distinct message types of all ports, in an order that is the same in every process.
    pub fn collect_message_types(&self) -> Vec<&'static MessageType> {
        let interfaces = self
            .runs
            .iter()
            .map(|run| &self.array_interfaces[run.array as usize])
            .chain(self.instances.iter().map(|instance| &instance.interface));
        let mut types = Vec::new();
        for interface in interfaces {
            for port in interface.inputs.ports().iter().chain(interface.outputs.ports()) {
                types.extend(port.message_type.filter(|known| !types.contains(known)));
            }
        }
        types
    }
}
