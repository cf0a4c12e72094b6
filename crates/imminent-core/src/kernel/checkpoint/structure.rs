//! Digests of the ports and couplings of a model. They do not depend on the layout of the routing table.

use std::collections::BTreeMap;

use crate::index::LocalIndex;
use crate::kernel::KernelState;
use crate::messaging::{PackedTarget, RouteTarget};
use crate::model::Interface;
use crate::random::split_mix;

/// The sum for a longer list is cached, since many ports can share it.
const MAX_UNCACHED_LENGTH: usize = 8;

/// In place of a receiver's identity, for an output of the top model.
const TOP_MODEL: u32 = u32::MAX;

enum Task {
    Visit(PackedTarget),
    /// Cache the sum for a list, which is what has been added to this value.
    Cache(PackedTarget, u64),
}

pub(super) struct StructureDigests<'a> {
    kernel: &'a KernelState,
    /// By component array: the digest of its original ports, and the number of elements of those outputs.
    interface_digests: Vec<Option<(u32, usize)>>,
    list_sums: BTreeMap<PackedTarget, u64>,
    stack: Vec<Task>,
}

impl StructureDigests<'_> {
    pub fn new(kernel: &KernelState) -> StructureDigests<'_> {
        let interface_digests = vec![None; kernel.components.arrays.interfaces.len()];
        StructureDigests { kernel, interface_digests, list_sums: BTreeMap::new(), stack: Vec::new() }
    }

    pub fn compute_top_digest(&mut self) -> u32 {
        let (ports, _) = digest_interface(self.kernel.hierarchy.interface(), [0, 0]);
        self.add_couplings(ports, self.kernel.get_top_input_targets(), usize::MAX)
    }

    pub fn compute_component_digest(&mut self, index: LocalIndex) -> u32 {
        let components = &self.kernel.components;
        let array = components.records[index].array as usize;
        let (ports, original_count) = *self.interface_digests[array].get_or_insert_with(|| {
            let format = components.state(index).as_persistent().map(|state| state.get_format());
            digest_interface(
                &components.arrays.interfaces[array],
                format.map_or([0, 0], |it| it.added_port_counts),
            )
        });
        self.add_couplings(ports, self.kernel.get_output_targets(index), original_count)
    }

    /// The targets after the first `original_count` count only if they have receivers.
    fn add_couplings(&mut self, ports: u32, targets: &[PackedTarget], original_count: usize) -> u32 {
        let add_target = |digest, (offset, &target): (usize, _)| match self.sum_receivers(target) {
            sum if offset < original_count => split_mix(digest ^ sum),
            0 => digest,
            sum => split_mix(digest ^ sum.wrapping_add(offset as u64)),
        };
        targets.iter().enumerate().fold(u64::from(ports), add_target) as u32
    }

    /// Returns the sum of a hash of each port that `target` leads to.
    fn sum_receivers(&mut self, target: PackedTarget) -> u64 {
        if target == PackedTarget::NOWHERE {
            return 0;
        }
        let (routes, mut sum) = (self.kernel.routes(), 0_u64);
        let hash = |receiver: u32, port: u32| split_mix(u64::from(receiver) << 32 | u64::from(port));
        let mut first = Some(Task::Visit(target));
        while let Some(task) = first.take().or_else(|| self.stack.pop()) {
            let target = match task {
                Task::Visit(target) => target,
                Task::Cache(list, start) => {
                    self.list_sums.insert(list, sum.wrapping_sub(start));
                    continue;
                }
            };
            match target.unpack() {
                RouteTarget::Input { component, port } => {
                    sum = sum.wrapping_add(hash(self.kernel.hierarchy.get_id(component).0, port));
                }
                RouteTarget::Outside { port } => sum = sum.wrapping_add(hash(TOP_MODEL, port)),
                RouteTarget::Transform(index) => self.stack.push(Task::Visit(routes.transforms[index].to)),
                RouteTarget::List(_) if let Some(&cached) = self.list_sums.get(&target) => {
                    sum = sum.wrapping_add(cached);
                }
                RouteTarget::List(list) => {
                    self.stack.extend((list.len() > MAX_UNCACHED_LENGTH).then_some(Task::Cache(target, sum)));
                    self.stack.extend(routes.lists[list].iter().copied().map(Task::Visit));
                }
                RouteTarget::Neighborhood | RouteTarget::CoupledPort(_) | RouteTarget::DynamicInput(_) => {}
            }
        }
        sum
    }
}

/// Returns the digest of the ports without the added ones, and the number of elements of those outputs.
fn digest_interface(interface: &Interface, added_port_counts: [usize; 2]) -> (u32, usize) {
    let mut hasher = crc32fast::Hasher::new();
    let [inputs, outputs] =
        [(&interface.inputs, added_port_counts[0]), (&interface.outputs, added_port_counts[1])]
            .map(|(list, added_count)| &list.ports()[..list.ports().len().saturating_sub(added_count)]);
    for ports in [inputs, outputs] {
        for port in ports {
            hasher.update(format!("{} {}", port.name, port.size()).as_bytes());
            if let Some(crate::model::Elements::Named(names)) = &port.elements {
                names.iter().for_each(|name| hasher.update(format!(" {name}").as_bytes()));
            }
            hasher.update(b"\n");
        }
        hasher.update(b"\n");
    }
    (hasher.finalize(), outputs.iter().map(|port| port.size()).sum())
}
