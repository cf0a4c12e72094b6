//! Bounds how soon a partition can affect the others, which is how long all can run independently.

use std::collections::HashMap;
use std::ops::Range;

use crate::index::{ComponentId, LocalIndex, StorageIndex};
use crate::kernel::KernelState;
use crate::messaging::{PackedTarget, RouteTarget};
use crate::time::Time;

/// With more components whose own lookahead counts, reading their event times in each round would cost too much.
const MAX_TRACKED_COMPONENTS: usize = 4096;
/// Many sources at a boundary leave no time between their events.
const MAX_TRACKED_SOURCES: usize = 64;
/// The result for a longer list is cached, since many routes may share it.
const MAX_UNCACHED_LENGTH: usize = 8;

/// Stopping the run counts as an output of the partition, since no partition may run past that time.
pub(super) struct LookaheadBounds {
    /// The minimum time from any event to the arrival of a resulting message in another partition.
    pub lookahead: Time,
    pub limiting_component: Option<ComponentId>,
    /// The components whose scheduled events can cause an earlier arrival, each with its shortest coupling delay.
    tracked: Vec<(LocalIndex, Time)>,
}

impl LookaheadBounds {
    /// Computes the bounds over `components`, for the partition whose storage indices satisfy `is_inside`.
    pub fn new(
        kernel: &KernelState,
        is_inside: &dyn Fn(StorageIndex) -> bool,
        components: impl Iterator<Item = LocalIndex>,
    ) -> LookaheadBounds {
        let arrays = &kernel.components().arrays.all;
        let stoppers =
            kernel.hierarchy().find_ranges(|array| arrays[array as usize].model_type().can_stop_run);
        let (cache, stack, has_delayed_stop) = Default::default();
        let mut search = RouteSearch { kernel, is_inside, stoppers, cache, stack, has_delayed_stop };
        let mut bounds =
            LookaheadBounds { lookahead: Time::INFINITY, limiting_component: None, tracked: Vec::new() };
        // A component that is added later may stop the run.
        if kernel.dynamic_graph().is_some() {
            return LookaheadBounds { lookahead: Time::ZERO, ..bounds };
        }
        let can_input_stop = kernel
            .get_top_input_targets()
            .iter()
            .any(|&target| search.follow(target, StorageIndex(0)).can_stop);
        for index in components {
            let (sender, targets) = (kernel.range().to_storage(index), kernel.get_output_targets(index));
            let delay = targets
                .iter()
                .map(|&target| search.follow(target, sender).delay)
                .min()
                .unwrap_or(Time::INFINITY);
            if search.can_stop_run(sender) {
                bounds.tracked.push((index, Time::ZERO));
            }
            if delay.is_finite() {
                let id = kernel.get_id(index);
                // Nothing can advance the output of a component that has no input, so only its scheduled event counts.
                let is_source = bounds.tracked.len() < MAX_TRACKED_SOURCES
                    && kernel.hierarchy().get_interface(id).inputs.ids().next().is_none()
                    && kernel.neighborhoods().iter_arrays().len() == 0;
                let lookahead =
                    if is_source { Time::INFINITY } else { kernel.components().state(index).lookahead() };
                bounds.add(id, index, delay, lookahead);
            }
            if bounds.lookahead == Time::ZERO {
                return bounds;
            }
        }
        if can_input_stop || search.has_delayed_stop {
            (bounds.lookahead, bounds.limiting_component) =
                (Time::ZERO, search.stoppers.first().map(|ids| ids.start));
        }
        bounds
    }

    fn add(&mut self, id: ComponentId, index: LocalIndex, delay: Time, declared_lookahead: Time) {
        let is_tracked = declared_lookahead > Time::ZERO && self.tracked.len() < MAX_TRACKED_COMPONENTS;
        self.tracked.extend(is_tracked.then_some((index, delay)));
        let lookahead = if is_tracked { declared_lookahead + delay } else { delay };
        if lookahead < self.lookahead {
            (self.lookahead, self.limiting_component) = (lookahead, Some(id));
        }
    }

    /// Returns the earliest time at which a scheduled event of a tracked component can arrive in another partition.
    pub fn find_earliest_output_time(&self, kernel: &KernelState) -> Time {
        let tracked = if self.lookahead > Time::ZERO { &self.tracked[..] } else { &[] };
        tracked
            .iter()
            .map(|&(index, delay)| kernel.get_next_event_time(index) + delay)
            .min()
            .unwrap_or(Time::INFINITY)
    }
}

#[derive(Clone, Copy)]
struct RouteBound {
    /// The shortest delay to another partition, or to a component that can stop the run.
    delay: Time,
    can_stop: bool,
}

impl RouteBound {
    const NONE: RouteBound = RouteBound { delay: Time::INFINITY, can_stop: false };
}

/// A depth-first traversal of routes, with an explicit stack.
struct RouteSearch<'a> {
    kernel: &'a KernelState,
    is_inside: &'a dyn Fn(StorageIndex) -> bool,
    /// The components that can stop the run.
    stoppers: Vec<Range<ComponentId>>,
    /// By the start of a long list.
    cache: HashMap<usize, RouteBound>,
    stack: Vec<Frame>,
    /// If so, a message that has already been sent could stop the run at a time that no bound covers.
    has_delayed_stop: bool,
}

enum Frame {
    List { list: Range<usize>, next: usize, bound: RouteBound },
    Delay(Time),
}

impl RouteSearch<'_> {
    fn can_stop_run(&self, component: StorageIndex) -> bool {
        let id = self.kernel.hierarchy().get_id(component);
        self.stoppers
            .get(self.stoppers.partition_point(|ids| ids.end <= id))
            .is_some_and(|ids| ids.contains(&id))
    }

    fn get_receiver_bound(&self, receiver: StorageIndex) -> RouteBound {
        let can_stop = self.can_stop_run(receiver);
        if can_stop || !(self.is_inside)(receiver) {
            RouteBound { delay: Time::ZERO, can_stop }
        } else {
            RouteBound::NONE
        }
    }

    fn follow(&mut self, target: PackedTarget, sender: StorageIndex) -> RouteBound {
        let (lists, mut bound) = (&self.kernel.routes().lists, self.descend(target, sender));
        while let Some(frame) = self.stack.pop() {
            match frame {
                Frame::Delay(delay) => {
                    self.has_delayed_stop |= bound.can_stop && delay > Time::ZERO;
                    bound.delay += delay;
                }
                Frame::List { list, next, bound: earlier } => {
                    bound = RouteBound {
                        delay: bound.delay.min(earlier.delay),
                        can_stop: bound.can_stop | earlier.can_stop,
                    };
                    if next < list.end {
                        self.stack.push(Frame::List { list, next: next + 1, bound });
                        bound = self.descend(lists[next], sender);
                    } else if list.len() > MAX_UNCACHED_LENGTH
                        && lists[list.start] != RouteTarget::Neighborhood.into()
                    {
                        self.cache.insert(list.start, bound);
                    }
                }
            }
        }
        bound
    }

    /// Returns the bound of the first leaf of `target`, and pushes what remains to be followed.
    fn descend(&mut self, mut target: PackedTarget, sender: StorageIndex) -> RouteBound {
        loop {
            match target.unpack() {
                RouteTarget::Input { component, .. } => return self.get_receiver_bound(component),
                RouteTarget::Neighborhood => {
                    let bounds = self
                        .kernel
                        .neighborhoods()
                        .list_subscribers(sender)
                        .map(|index| self.get_receiver_bound(index));
                    return bounds.min_by_key(|bound| bound.delay).unwrap_or(RouteBound::NONE);
                }
                RouteTarget::Transform(index) => {
                    let transform = &self.kernel.routes().transforms[index];
                    self.stack.push(Frame::Delay(transform.delay));
                    target = transform.to;
                }
                RouteTarget::List(list)
                    if list.len() > MAX_UNCACHED_LENGTH
                        && let Some(&bound) = self.cache.get(&list.start) =>
                {
                    return bound;
                }
                RouteTarget::List(list) => {
                    self.stack.push(Frame::List { next: list.start, list, bound: RouteBound::NONE });
                    return RouteBound::NONE;
                }
                RouteTarget::Outside { .. } | RouteTarget::CoupledPort(_) | RouteTarget::DynamicInput(_) => {
                    return RouteBound::NONE;
                }
            }
        }
    }
}
