//! The targets of each output port, after the hierarchy has been flattened.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::{AnyMessage, Arena};
use crate::index::StorageIndex;
use crate::time::Time;

/// The function of a coupling. It converts the message in one slot, and returns the slot of the result.
pub(crate) type Map = Arc<dyn Fn(&mut Arena, u32) -> u32 + Send + Sync>;

/// Where a message goes next.
pub(crate) enum RouteTarget {
    /// An input port of an atomic component.
    Input { component: StorageIndex, port: u32 },
    /// An output port of the top model.
    Outside { port: u32 },
    /// Each target in this range of [`RoutingTable::lists`]. Many ports may share one list.
    List(Range<usize>),
    /// The entry of [`RoutingTable::transforms`] with this index.
    Transform(usize),
    /// The sender's neighborhood buffer. In a message to another partition, the packed `port` is a subscriber there.
    Neighborhood,
    /// The route with this index, which starts at a port of a coupled model. Flattening removes those that are static.
    CoupledPort(usize),
    /// The route with this index, which starts at an input of a dynamic model. A delayed message follows it on arrival.
    DynamicInput(usize),
}

/// A [`RouteTarget`] in eight bytes.
///
/// An input needs no unpacking. Every other variant has a `component` beyond the last storage index, so the bounds check
/// on the component table distinguishes them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct PackedTarget {
    pub component: StorageIndex,
    pub port: u32,
}

impl PackedTarget {
    /// Storage indices stay below the tags of the other variants, also when a node offsets them.
    pub const MAX_COMPONENTS: usize = 1 << 30;
    /// The target of an uncoupled port: an empty list.
    pub const NOWHERE: PackedTarget = PackedTarget::new(PackedTarget::LIST, 0);
    /// The fast path returns this for messages that need the router.
    pub const UNROUTED: PackedTarget = PackedTarget::new(PackedTarget::COUPLED_PORT, 0);
    const LIST: u32 = 1 << 31;
    const OUTSIDE: u32 = PackedTarget::LIST - 1;
    const TRANSFORM: u32 = PackedTarget::LIST - 2;
    const COUPLED_PORT: u32 = PackedTarget::LIST - 3;
    const NEIGHBORHOOD: u32 = PackedTarget::LIST - 4;
    const DYNAMIC_INPUT: u32 = PackedTarget::LIST - 5;

    #[inline(always)]
    const fn new(tag: u32, port: u32) -> PackedTarget {
        PackedTarget { component: StorageIndex(tag), port }
    }

    #[inline(always)]
    pub fn unpack(self) -> RouteTarget {
        let (PackedTarget { component, port }, index) = (self, self.port as usize);
        match component.0 {
            tag @ PackedTarget::LIST.. => {
                RouteTarget::List(index..index + (tag - PackedTarget::LIST) as usize)
            }
            PackedTarget::OUTSIDE => RouteTarget::Outside { port },
            PackedTarget::TRANSFORM => RouteTarget::Transform(index),
            PackedTarget::NEIGHBORHOOD => RouteTarget::Neighborhood,
            PackedTarget::COUPLED_PORT => RouteTarget::CoupledPort(index),
            PackedTarget::DYNAMIC_INPUT => RouteTarget::DynamicInput(index),
            _ => RouteTarget::Input { component, port },
        }
    }

    /// Applies `change` to the component, if this is an input.
    pub fn map_component(self, change: impl Fn(StorageIndex) -> StorageIndex) -> PackedTarget {
        match self.unpack() {
            RouteTarget::Input { component, port } => PackedTarget { component: change(component), port },
            _ => self,
        }
    }
}

impl From<RouteTarget> for PackedTarget {
    #[inline(always)]
    fn from(target: RouteTarget) -> PackedTarget {
        match target {
            RouteTarget::Input { component, port } => PackedTarget { component, port },
            RouteTarget::Outside { port } => PackedTarget::new(PackedTarget::OUTSIDE, port),
            RouteTarget::List(list) if list.is_empty() => PackedTarget::NOWHERE,
            RouteTarget::List(list) => {
                PackedTarget::new(PackedTarget::LIST + list.len() as u32, list.start as u32)
            }
            RouteTarget::Transform(index) => PackedTarget::new(PackedTarget::TRANSFORM, index as u32),
            RouteTarget::Neighborhood => PackedTarget::new(PackedTarget::NEIGHBORHOOD, 0),
            RouteTarget::CoupledPort(route) => PackedTarget::new(PackedTarget::COUPLED_PORT, route as u32),
            RouteTarget::DynamicInput(route) => PackedTarget::new(PackedTarget::DYNAMIC_INPUT, route as u32),
        }
    }
}

/// The part of a coupling's delay that is shorter than one tick.
#[derive(Clone, Copy, Debug)]
pub struct SubTickDelay {
    /// The length, in units of 2^-64 ticks.
    pub fraction: u64,
    /// Adds `fraction` to the exact time of a message that enters the coupling at the given time. It returns a copy
    /// of the message if the message records its exact time, and the resulting additional delay of zero or one tick.
    pub apply: ApplyFraction,
}

type ApplyFraction = fn(&dyn AnyMessage, Time, u64) -> (Option<Box<dyn AnyMessage>>, Time);

/// A coupling with a delay or a function.
#[derive(Clone)]
pub(crate) struct CouplingTransform {
    pub delay: Time,
    pub sub_tick: Option<SubTickDelay>,
    pub map: Option<Map>,
    pub to: PackedTarget,
}

impl CouplingTransform {
    /// Returns whether the coupling has neither a delay nor a function.
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.map.is_none() && self.delay == Time::ZERO
    }
}

#[derive(Clone, Default)]
pub(crate) struct RoutingTable {
    /// The target of each route. A route starts at each output of an atomic component and each port of a coupled model.
    pub first: Vec<PackedTarget>,
    pub lists: Vec<PackedTarget>,
    pub transforms: Vec<CouplingTransform>,
}

impl RoutingTable {
    /// Returns the targets in ascending order, if `target` is a list of two.
    #[inline(always)]
    pub fn get_pair(&self, target: PackedTarget) -> Option<[PackedTarget; 2]> {
        if target.component.0 != PackedTarget::LIST + 2 {
            return None;
        }
        let &[a, b] = self.lists.get(target.port as usize..)?.first_chunk()?;
        Some(if a.component < b.component { [a, b] } else { [b, a] })
    }

    /// Returns the target for `lists[start..]`. A list that equals the `previous` one is replaced by that one.
    pub fn finish_list(&mut self, start: usize, previous: &mut Range<usize>) -> PackedTarget {
        let lists = &mut self.lists;
        match lists.len() - start {
            0 => return PackedTarget::NOWHERE,
            1 => return lists.swap_remove(start),
            _ if lists[previous.clone()] == lists[start..] => lists.truncate(start),
            _ => *previous = start..lists.len(),
        }
        RouteTarget::List(previous.clone()).into()
    }

    /// Calls `visit` with each input and each output of the top model that `targets` lead to. It skips the lists in
    /// `visited_lists`, and adds to those.
    pub fn visit_targets(
        &self,
        targets: impl IntoIterator<Item = PackedTarget>,
        zero_delay_only: bool,
        visited_lists: &mut BTreeSet<PackedTarget>,
        mut visit: impl FnMut(RouteTarget),
    ) {
        let mut pending = Vec::from_iter(targets);
        while let Some(target) = pending.pop() {
            match target.unpack() {
                RouteTarget::List(list) if visited_lists.insert(target) => pending.extend(&self.lists[list]),
                RouteTarget::Transform(index)
                    if !zero_delay_only || self.transforms[index].delay == Time::ZERO =>
                {
                    pending.push(self.transforms[index].to);
                }
                RouteTarget::CoupledPort(route) | RouteTarget::DynamicInput(route)
                    if visited_lists.insert(target) =>
                {
                    pending.push(self.first[route]);
                }
                end @ (RouteTarget::Input { .. } | RouteTarget::Outside { .. }) => visit(end),
                _ => {}
            }
        }
    }

    /// Returns whether `target` leads to the port of a coupled model at which `route` starts.
    pub fn reaches(&self, target: PackedTarget, route: u32) -> bool {
        let (mut visited, route) = (BTreeSet::new(), route as usize);
        self.visit_targets([target], false, &mut visited, |_| {});
        [RouteTarget::CoupledPort(route), RouteTarget::DynamicInput(route)]
            .into_iter()
            .any(|port| visited.contains(&port.into()))
    }

    /// Returns the inputs and the outputs of the top model that `targets` lead to, sorted.
    pub fn collect_final_targets(
        &self,
        targets: impl IntoIterator<Item = PackedTarget>,
    ) -> Vec<PackedTarget> {
        let mut final_targets = Vec::new();
        self.visit_targets(targets, false, &mut BTreeSet::new(), |target| final_targets.push(target.into()));
        final_targets.sort_unstable();
        final_targets
    }

    pub fn iter_targets_mut(&mut self) -> impl Iterator<Item = &mut PackedTarget> {
        let transformed = self.transforms.iter_mut().map(|transform| &mut transform.to);
        self.first.iter_mut().chain(&mut self.lists).chain(transformed)
    }
}
