//! Classic DEVS in the stages of the Parallel DEVS step: one imminent component is selected, and the others wait.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::{KernelResult, KernelState};
use crate::components::{ComponentRecord, CurrentCall};
use crate::coupled::{Candidate, Select};
use crate::error::{Error, ModelFunction, StructureError};
use crate::fail;
use crate::graph::NodeIndex;
use crate::index::LocalIndex;
use crate::messaging::RouteTarget;
use crate::time::Time;

const MAX_SEARCHED_TARGETS: usize = 100_000_000;

/// The position of a component within each coupled model that contains it, from the top down.
type TreePosition = Vec<u64>;

/// The imminent components that have not been selected. The scheduler no longer has them.
#[derive(Default)]
pub(super) struct WaitingComponents(BTreeMap<TreePosition, LocalIndex>);

impl WaitingComponents {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn drop_cancelled(&mut self, records: &[ComponentRecord], now: Time) {
        self.0.retain(|_, index| records[*index].next_time == now);
    }

    /// Returns the first waiting component in the next child, at `depth`, of the coupled model that contains `previous`.
    fn find_in_next_child(&self, previous: &[u64], depth: usize) -> Option<(&TreePosition, &LocalIndex)> {
        let start = [&previous[..depth], &[previous[depth] + 1]].concat();
        let next = self.0.range((Bound::Included(start), Bound::Unbounded)).next();
        next.filter(|(position, _)| position.starts_with(&previous[..depth]))
    }
}

/// A child of a coupled model.
#[derive(Clone, Copy)]
enum Child {
    Static { instance: u32, index: u32 },
    Dynamic { parent: NodeIndex, node: NodeIndex },
}

impl KernelState {
    /// Reduces `imminent` to one component, or to none if delayed messages or input arrive first.
    #[inline(never)]
    pub(super) fn select_one_imminent(&mut self) {
        let Some(mut waiting) = self.classic.take() else { return };
        let has_arrivals = self.router.delayed.next_time() == self.context.now;
        if has_arrivals || self.imminent.len() > 1 || !waiting.is_empty() {
            waiting.0.extend(self.imminent.iter().map(|&index| (self.get_tree_position(index), index)));
            self.imminent.clear();
            if let Some((_, &first)) = waiting.0.first_key_value().filter(|_| !has_arrivals) {
                self.context.current_call =
                    CurrentCall::new(self.range().to_storage(first), ModelFunction::Select);
                let selected = self.apply_select_functions(&waiting);
                self.imminent.extend(waiting.0.remove(&selected));
            }
        }
        self.classic = Some(waiting);
    }

    /// Descends from the top model, at each level into the child that the coupled model selects.
    fn apply_select_functions(&self, waiting: &WaitingComponents) -> TreePosition {
        let mut selected = waiting.0.first_key_value().expect("a component is imminent");
        let (mut children, mut depth) = (self.list_containing_children(*selected.1), 0);
        while let Some(&child) = children.get(depth) {
            if let Some(select) = self.get_select(child)
                && let firsts = Vec::from_iter(std::iter::successors(Some(selected), |it| {
                    waiting.find_in_next_child(it.0, depth)
                }))
                && firsts.len() > 1
            {
                let get_candidate = |&(_, &index): &(_, &LocalIndex)| {
                    self.get_candidate(self.list_containing_children(index)[depth])
                };
                let choice = select(&Vec::from_iter(firsts.iter().map(get_candidate)));
                selected = *firsts
                    .get(choice)
                    .unwrap_or_else(|| fail!("it returned {choice} for {} candidates", firsts.len()));
                children = self.list_containing_children(*selected.1);
            }
            depth += 1;
        }
        selected.0.clone()
    }

    /// Returns an error for the first component that is coupled to itself with no delay. Large broadcasts would make the
    /// search quadratic, so it is bounded, and leaves the rest to the step.
    pub(super) fn reject_self_couplings(&self) -> Result<(), Error> {
        let mut visited_count = 0;
        for index in self.range().iter() {
            let (own, mut is_found) = (self.range().to_storage(index), false);
            let targets = self.get_output_targets(index).iter().copied();
            self.routes().visit_targets(targets, true, &mut Default::default(), |target| {
                is_found |= matches!(target, RouteTarget::Input { component, .. } if component == own);
                visited_count += 1;
            });
            if is_found {
                let message = "it is coupled to itself with no delay, which Classic DEVS does not allow";
                return Err(Error::Structure(vec![StructureError::new(
                    self.get_path(self.get_id(index)),
                    message.into(),
                )]));
            } else if visited_count > MAX_SEARCHED_TARGETS {
                break;
            }
        }
        Ok(())
    }

    /// Makes each receiver apply δext, even if it is imminent.
    #[inline(never)]
    pub(super) fn cancel_events_of_receivers(&mut self) -> KernelResult {
        let now = self.context.now;
        if let Some(&sender) =
            self.imminent.iter().find(|&&index| !self.components.records[index].bag.is_empty())
        {
            let cause = "it leads back to the sender with no delay, which Classic DEVS does not allow".into();
            let component = self.get_path(self.get_id(sender));
            return Err(Box::new(Error::Model {
                component,
                function: ModelFunction::Coupling,
                time: now,
                cause,
            }));
        }
        for position in self.imminent.len()..self.router.active().len() {
            let receiver = self.router.active()[position];
            if self.components.records[receiver].next_time == now {
                self.components.records[receiver].next_time = Time::INFINITY;
                let position = self.get_tree_position(receiver);
                self.classic.iter_mut().for_each(|waiting| _ = waiting.0.remove(&position));
            }
        }
        Ok(())
    }

    /// Returns the child of the top model that contains a component, and so on down to the component.
    fn list_containing_children(&self, index: LocalIndex) -> Vec<Child> {
        let (id, mut children) = (self.get_id(index), Vec::new());
        let static_leaf = match self.dynamic_graph().and_then(|graph| Some((graph, graph.find_node(id)?))) {
            None => Some(self.hierarchy.get_parent(id)),
            Some((graph, mut node)) => {
                while let Some(parent) = graph[node].parent {
                    children.push(Child::Dynamic { parent, node });
                    node = parent;
                }
                self.hierarchy.get_instance_parent(graph[node].position as u32)
            }
        };
        children.extend(
            self.hierarchy
                .iter_upward(static_leaf)
                .map(|(instance, index)| Child::Static { instance, index }),
        );
        children.reverse();
        children
    }

    fn get_tree_position(&self, index: LocalIndex) -> TreePosition {
        let get_position = |child| match (child, self.dynamic_graph()) {
            (Child::Dynamic { node, .. }, Some(graph)) => graph[node].position,
            (Child::Static { index, .. }, _) => index.into(),
            _ => unreachable!("a dynamic child has a graph"),
        };
        self.list_containing_children(index).into_iter().map(get_position).collect()
    }

    /// Returns the select function of the parent of `child`.
    fn get_select(&self, child: Child) -> Option<&Select> {
        match child {
            Child::Static { instance, .. } => self.hierarchy.get_select(instance),
            Child::Dynamic { parent, .. } => self.dynamic_graph()?.get_coupled(parent).select.as_ref(),
        }
    }

    fn get_candidate(&self, child: Child) -> Candidate {
        match (child, self.dynamic_graph()) {
            (Child::Dynamic { node, .. }, Some(graph)) => {
                Candidate { id: graph.get_handle(node), name: graph.get_name(node, false).to_string() }
            }
            (Child::Static { instance, index }, _) => self.hierarchy.get_candidate(instance, index),
            _ => unreachable!("a dynamic child has a graph"),
        }
    }
}
