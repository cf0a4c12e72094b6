//! The step for one imminent component whose only message goes directly to at most two others.
//!
//! Most steps are like that. They have the same effect as in `step.rs`, but need no lists and no router.

use super::KernelState;
use crate::components::{ComponentArray, ComponentRecord, StepContext};
use crate::index::PartitionRange;
use crate::messaging::{BagHead, PackedTarget};
use crate::scheduler::{Event, FixedSearch, LinearSearch, Scheduler, UniqueEvents};
use crate::settings::BagOrder;
use crate::time::Time;

/// Where the fast path found a step that it cannot execute.
pub(super) enum FastPathExit {
    /// The step has not begun. This is the scheduler's next event time, if the fast path has searched for it.
    BeforeStep(Option<Time>),
    /// The outputs have been computed, and must be routed next.
    AfterOutputs,
}

impl KernelState {
    /// Executes steps at or before `until` for as long as the fast path applies.
    #[inline(always)]
    pub(super) fn run_fast_path(&mut self, scheduler: &mut impl Scheduler, until: Time) -> FastPathExit {
        let context = &mut self.context;
        // Delayed messages and deferred components are not in the scheduler, so they bound the time.
        let last_time = until.min(if context.deferred.is_empty() { Time::MAX } else { context.now });
        let is_applicable = self.settings.bag_order == BagOrder::Fixed
            && self.classic.as_ref().is_none_or(|waiting| waiting.is_empty())
            && !self.loop_detector.is_over_budget(context.now, &self.steps);
        context.deferred.fast_path_end = match is_applicable {
            true => self.router.delayed.next_time().min(last_time.after(Time::TICK)),
            false => Time::ZERO,
        };
        match (scheduler.as_calendar(), self.components.records.len()) {
            (Some(calendar), _) => self.execute_unique_events(calendar),
            (None, 1) => {
                self.context.is_only_component = self.router.boundary.is_none();
                self.execute_unique_events(&mut FixedSearch::<1>)
            }
            (None, 2) => self.execute_unique_events(&mut FixedSearch::<2>),
            (None, 3) => self.execute_unique_events(&mut FixedSearch::<3>),
            (None, 4) => self.execute_unique_events(&mut FixedSearch::<4>),
            (None, _) => self.execute_unique_events(&mut LinearSearch::default()),
        }
    }

    #[inline(never)]
    fn execute_unique_events<E: UniqueEvents>(&mut self, events: &mut E) -> FastPathExit {
        let KernelState { components, context, steps, transition_count, loop_detector, prefetcher, .. } =
            self;
        let (range, count) = (context.range, E::COMPONENT_COUNT.unwrap_or(components.records.len()));
        let (mut records, mut arrays) =
            (&mut components.records[..count], components.arrays.all.as_mut_slice());
        loop {
            if let Some(indices) = events.take_prefetch_indices() {
                prefetcher.prefetch_senders(indices, components, context);
                (records, arrays) = (&mut components.records[..count], &mut components.arrays.all);
            }
            if context.messages.flags.any() {
                std::hint::cold_path();
                context.deferred.fast_path_end = Time::ZERO;
            }
            let Event { time, component: sender } =
                match events.pop_unique(records, context.now, context.deferred.fast_path_end) {
                    Ok(event) => event,
                    Err(time) => {
                        return FastPathExit::BeforeStep(
                            (context.deferred.fast_path_end > Time::ZERO).then_some(time),
                        );
                    }
                };
            if steps.begin_step(&mut context.now, time) && loop_detector.is_over_budget(time, steps) {
                context.deferred.fast_path_end = Time::ZERO;
            }

            let record = &mut records[sender];
            let target = arrays[record.array as usize].execute_single_imminent(
                range.to_storage(sender),
                record,
                context,
            );
            if E::COMPONENT_COUNT == Some(1) && context.silent_step_count > 0 {
                *transition_count += std::mem::take(&mut context.silent_step_count);
                steps.begin_instant();
            }
            let next_time = record.next_time;
            if range.offset(target.component).0 < count as u32 {
                events.insert(sender, next_time, time, time);
                deliver(target, range, time, records, arrays, events, context);
                *transition_count += 2;
            } else if target.component == PackedTarget::UNROUTED.component {
                records[sender].bag = BagHead::IMMINENT;
                self.imminent.push(sender);
                return FastPathExit::AfterOutputs;
            } else {
                events.insert(sender, next_time, time, time);
                *transition_count += 1;
                // The order is ascending, so that of two errors that of the lower component is reported.
                if let Some([first, second]) = context.routes.get_pair(target) {
                    deliver(first, range, time, records, arrays, events, context);
                    deliver(second, range, time, records, arrays, events, context);
                    *transition_count += 2;
                }
            }
            context.messages.arena.clear();
        }
    }
}

/// Applies the external transition for the step's only message, and schedules the receiver.
#[inline(always)]
fn deliver(
    target: PackedTarget,
    range: PartitionRange,
    now: Time,
    records: &mut [ComponentRecord],
    arrays: &mut [Box<dyn ComponentArray>],
    events: &mut impl UniqueEvents,
    context: &mut StepContext,
) {
    let receiver = range.offset(target.component);
    let record = &mut records[receiver];
    let old_time = record.next_time;
    let next_time = arrays[record.array as usize].deliver_single_message(target, record, context);
    events.insert(receiver, next_time, old_time, now);
}
