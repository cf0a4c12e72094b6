//! The assignment of components to partitions, and the messages that leave a partition.
//!
//! Threads, ranks and nodes all use these types. They differ only in how the outgoing batches are transported.

use std::sync::Arc;

use crate::index::{ComponentId, LocalIndex, PartitionRange, StorageIndex};
use crate::messaging::{Arena, Envelope, MessageBatch, RouteTarget, TimedEnvelope};
use crate::time::Time;

/// Maps each route target to a partition. A partition is a range of storage indices.
///
/// A node runs an arbitrary set of components, and stores the others too. Its map has two partitions: a route to a remote
/// component is encoded as `index + component_count`, which lies in the second.
#[derive(Clone, Default)]
pub(crate) struct PartitionMap {
    starts: Arc<[StorageIndex]>,
    /// For a node, whether each component is remote.
    remote: Option<Arc<[bool]>>,
}

impl PartitionMap {
    pub fn new(starts: impl IntoIterator<Item = u32>) -> PartitionMap {
        PartitionMap { starts: starts.into_iter().map(StorageIndex).collect(), remote: None }
    }

    pub(super) fn for_node(assignment: &[u16], own_node: u16) -> PartitionMap {
        let remote = Some(assignment.iter().map(|&node| node != own_node).collect());
        PartitionMap { remote, ..PartitionMap::new([0, assignment.len() as u32]) }
    }

    /// Returns the first storage index of each partition.
    pub fn starts(&self) -> &[StorageIndex] {
        &self.starts
    }

    pub fn get_partition(&self, index: StorageIndex) -> usize {
        self.starts.partition_point(|&start| start <= index) - 1
    }

    pub(super) fn is_node(&self) -> bool {
        self.remote.is_some()
    }

    pub(super) fn is_remote(&self, index: LocalIndex) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote[index])
    }

    pub(super) fn encode_for_node(&self, index: StorageIndex) -> StorageIndex {
        StorageIndex(index.0 + if self.is_remote(LocalIndex(index.0)) { self.starts[1].0 } else { 0 })
    }

    /// Returns the remote component that a node's encoded route leads to.
    pub fn decode_for_node(&self, index: StorageIndex) -> StorageIndex {
        StorageIndex(index.0 - self.starts[1].0)
    }
}

/// The earliest of the outgoing messages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EarliestExport {
    pub delivery_time: Time,
    pub send_time: Time,
    pub sender: ComponentId,
}

pub(crate) struct Boundary {
    pub map: PartitionMap,
    /// Every partition routes the same input from outside, and only the first passes it to the top model's outputs.
    pub(super) is_first: bool,
    /// The messages for each partition, in order of sending.
    pub outgoing: Vec<MessageBatch>,
    /// For each partition, the slots of the latest message and of its clone, which all its receivers there share.
    latest: Vec<Option<(u32, u32)>>,
    pub earliest: Option<EarliestExport>,
    pub sent_count: u64,
}

impl Boundary {
    pub(super) fn new(map: PartitionMap, is_first: bool) -> Boundary {
        let (outgoing, latest) = map.starts.iter().map(|_| (MessageBatch::default(), None)).unzip();
        Boundary { map, is_first, outgoing, latest, earliest: None, sent_count: 0 }
    }

    /// Forgets the arena slots of the previous step.
    pub(super) fn begin_step(&mut self) {
        self.latest.fill(None);
    }

    /// Takes a delivery that belongs to another partition. Returns `false` if it belongs to this one.
    pub(super) fn export(&mut self, delivery: TimedEnvelope, range: PartitionRange, arena: &Arena) -> bool {
        let (Envelope { slot, to }, origin) = (delivery.envelope, arena.origin(delivery.envelope.slot));
        let receiver = match to.unpack() {
            RouteTarget::Input { component, .. } if !range.contains(component) => component,
            RouteTarget::Neighborhood => StorageIndex(to.port),
            RouteTarget::Outside { .. } => return origin.is_common_input() && range.first.0 > 0,
            _ => return false,
        };
        if origin.is_common_input() {
            return true;
        }
        let partition = self.map.get_partition(receiver);
        let batch = &mut self.outgoing[partition];
        let slot = match self.latest[partition] {
            // A neighborhood buffer needs a message once, and finds its subscribers itself. It is first in its list.
            Some((original, _)) if original == slot && matches!(to.unpack(), RouteTarget::Neighborhood) => {
                return true;
            }
            Some((original, clone)) if original == slot => clone,
            _ => {
                self.sent_count += 1;
                self.latest[partition].insert((slot, batch.arena.copy_from(arena, slot))).1
            }
        };
        batch.entries.push(TimedEnvelope { envelope: Envelope { slot, to }, ..delivery });
        let export = EarliestExport {
            delivery_time: delivery.delivery_time,
            send_time: delivery.send_time,
            sender: origin.sender,
        };
        self.earliest = Some(self.earliest.map_or(export, |earliest| earliest.min(export)));
        true
    }
}
