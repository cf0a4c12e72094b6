//! The step for a model of arrays with regular couplings, when many of its components are active.
//!
//! It has the same effect as `step.rs`, but links no bag. Each component's message goes to the arena slot with the
//! component's index. A vectorized pass then computes for each receiver a mask of the couplings that carry a message, and
//! the mask selects a precomputed bag whose slots are relative to the receiver. The components whose next event is at the
//! *common time*, which is usually that of the next step, are only marked, and bypass the scheduler.

mod bits;
mod broadcast;
mod outputs;
mod patterns;
mod plan;
mod transitions;

use super::{KernelResult, KernelState, LogLevel, NextStep};
use crate::components::{ListedBag, Mark};
use crate::index::{LocalIndex, iter_ones};
use crate::memory;
use crate::messaging::BagHead;
use crate::scheduler::Scheduler;
use crate::settings::BagOrder;
use crate::time::Time;
use plan::Plan;

/// The tables by component have this many further entries, so that a loop can read whole blocks.
const PADDING: usize = 65;
/// The most steps that are left to the general path after an attempt has failed.
const MAX_BACKOFF: u32 = 1023;

pub(super) struct DensePath {
    plan: Plan,
    /// By component: the marks that make components imminent in this step, and those that its transitions set.
    marks: Vec<Mark>,
    next_marks: Vec<Mark>,
    /// By component: the bit of the port on which it has sent, and the mask of its couplings that carry a message.
    sent_ports: Vec<u8>,
    masks: Vec<u8>,
    /// The imminent components of one segment, as bits.
    imminent_bits: Vec<u64>,
    /// The components whose transitions are about to be applied, by their kind and the size of their bag.
    lists: [Vec<ListedBag>; transitions::LIST_COUNT],
    /// The time advance that gives the common time.
    common_advance: Time,
    stage: Stage,
    /// The number of steps that are skipped after the next failed attempt, and of those that remain from the latest.
    backoff: u32,
    skip_count: u32,
}

/// The transitions that are being applied, for the attribution of an error.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Idle,
    Broadcast,
    Masked,
}

impl DensePath {
    fn new(plan: Plan) -> DensePath {
        fn create_table<T: Clone>(len: usize, value: T) -> Vec<T> {
            let mut table = Vec::new();
            memory::resize(&mut table, len, value);
            table
        }
        let len = plan.component_count + PADDING;
        DensePath {
            marks: create_table(len, Mark::UNTOUCHED),
            next_marks: create_table(len, Mark::UNTOUCHED),
            sent_ports: create_table(len, 0),
            masks: create_table(len, 0),
            imminent_bits: Vec::new(),
            lists: Default::default(),
            common_advance: Time::ZERO,
            stage: Stage::Idle,
            backoff: 0,
            skip_count: 0,
            plan,
        }
    }

    pub fn is_applying_transitions(&self) -> bool {
        self.stage != Stage::Idle
    }

    /// Marks the components in `imminent`, and empties it.
    fn mark_imminent(&mut self, imminent: &mut Vec<LocalIndex>) {
        imminent.drain(..).for_each(|index| self.marks[index] = Mark::PENDING);
    }

    /// Lists the marked components in the empty `imminent`, and clears the marks.
    fn take_marked(&mut self, imminent: &mut Vec<LocalIndex>) {
        for start in (0..self.plan.component_count).step_by(64) {
            let pending = iter_ones(bits::collect_pending(&self.marks, start));
            imminent.extend(pending.map(|offset| LocalIndex((start + offset) as u32)));
        }
        self.marks.fill(Mark::UNTOUCHED);
    }
}

impl KernelState {
    /// Returns whether the model suits the dense path.
    pub fn has_dense_path(&self) -> bool {
        self.dense.is_some()
    }

    /// Prepares the dense path, if the model and the settings suit it.
    pub(super) fn plan_dense_path(&mut self) {
        let count = self.components.records.len();
        let is_applicable = count == self.hierarchy.component_count as usize
            && self.hierarchy.permutation.get().is_none()
            && self.dynamic.is_none()
            && self.neighborhoods().iter_arrays().next().is_none()
            && !self.settings.is_classic
            && self.settings.bag_order == BagOrder::Fixed
            && self.settings.limits.deliveries_per_step / patterns::MAX_COUPLINGS >= count
            && self.boundary().is_none();
        let plan = is_applicable.then(|| Plan::new(&mut self.components, &self.context.routes)).flatten();
        self.dense = plan.map(|plan| Box::new(DensePath::new(plan)));
        if self.dense.is_some() {
            self.context.messages.arena.reserve_slots(count);
        }
    }

    /// Returns whether a step at `time` needs nothing that only the general path does.
    fn allows_dense_step(&self, time: Time) -> bool {
        self.router.delayed.next_time() > time
            && self.log.level == LogLevel::Nothing
            && !(time == self.context.now && self.loop_detector.is_over_budget(time, &self.steps))
            && self.boundary().is_none()
    }

    /// Executes `step`. If it is dense, this also executes the dense steps at or before `until` that follow it.
    #[inline(never)]
    pub(super) fn execute_dense_steps(
        &mut self,
        scheduler: &mut impl Scheduler,
        step: NextStep,
        until: Time,
    ) -> KernelResult {
        self.select_imminent(scheduler, step);
        if self.allows_dense_step(step.time)
            && let Some(dense) =
                self.dense.as_mut().filter(|it| self.imminent.len() >= it.plan.min_imminent_count)
        {
            if dense.skip_count == 0 {
                dense.mark_imminent(&mut self.imminent);
                return self.execute_marked_steps(scheduler, until);
            }
            dense.skip_count -= 1;
        }
        self.compute_outputs();
        self.complete_step(scheduler)
    }

    /// Completes a step whose only imminent component has computed its output. If that is a broadcast, this also
    /// executes the dense steps at or before `until` that follow it.
    #[inline(never)]
    pub(super) fn complete_broadcast(&mut self, scheduler: &mut impl Scheduler, until: Time) -> KernelResult {
        if self.allows_dense_step(self.context.now)
            && let (Some(dense), &[sender]) = (&mut self.dense, self.imminent.as_slice())
            && let Some(count) = dense.apply_broadcast(sender, &mut self.components, &mut self.context)
        {
            self.imminent.clear();
            let continues = self.advance_dense_step(scheduler, count, count, until);
            return if continues { self.execute_marked_steps(scheduler, until) } else { Ok(()) };
        }
        self.complete_step(scheduler)
    }

    /// Executes the step of the marked components, which has begun, and the dense steps that follow it.
    fn execute_marked_steps(&mut self, scheduler: &mut impl Scheduler, until: Time) -> KernelResult {
        while let KernelState { dense: Some(dense), components, context, imminent, .. } = self {
            let imminent_count = match dense.compute_outputs(components, context) {
                Ok(count) => count,
                Err(end) => {
                    dense.backoff = (2 * dense.backoff + 1).min(MAX_BACKOFF);
                    dense.skip_count = dense.backoff;
                    dense.take_marked(imminent);
                    let (done, rest) =
                        imminent.split_at(imminent.partition_point(|index| (index.0 as usize) < end));
                    done.iter().for_each(|&index| components.records[index].bag = BagHead::IMMINENT);
                    components.compute_outputs(rest, context);
                    return self.complete_step(scheduler);
                }
            };
            dense.backoff /= 2;
            let count = dense.apply_masked_transitions(components, context);
            if !self.advance_dense_step(scheduler, imminent_count, count, until) {
                break;
            }
        }
        Ok(())
    }

    /// Ends a step whose transitions have been applied. If the next one is dense, this begins it and returns `true`.
    /// Otherwise it moves the marked components to the scheduler.
    fn advance_dense_step(
        &mut self,
        scheduler: &mut impl Scheduler,
        imminent_count: usize,
        transition_count: usize,
        until: Time,
    ) -> bool {
        self.transition_count += transition_count as u64;
        self.loop_detector.count_step(&self.context, &self.steps, imminent_count + transition_count);
        self.reschedule(scheduler);
        self.clear_messages();
        let now = self.context.now;
        let time = self.dense.as_ref().map_or(now, |dense| now.after(dense.common_advance));
        let is_allowed = time <= until.min(Time::MAX)
            && self.allows_dense_step(time)
            && self.context.deferred.is_empty()
            && !self.flags().any();

        let KernelState { dense: Some(dense), components, context, imminent, steps, .. } = self else {
            return false;
        };
        let records = components.records.as_slice();
        std::mem::swap(&mut dense.marks, &mut dense.next_marks);
        dense.next_marks.fill(Mark::UNTOUCHED);
        // If many components have missed the common time, one of them gives the next.
        let (again, later) = (context.imminent_again.as_slice(), context.rescheduled.as_slice());
        let missed = if again.len() > later.len() { again } else { later };
        if missed.len() > imminent_count / 2 {
            dense.common_advance = records[missed[missed.len() / 2]].next_time.since(now);
        }
        if is_allowed
            && imminent_count >= dense.plan.min_imminent_count
            && (0..records.len()).step_by(64).any(|start| bits::collect_pending(&dense.marks, start) != 0)
            && scheduler.find_next_time(records, now) >= time
        {
            scheduler.take_imminent(time, now, records, imminent);
            dense.mark_imminent(imminent);
            steps.begin_step(&mut context.now, time);
            return true;
        }
        dense.take_marked(imminent);
        let (again, later) = imminent.split_at(if time == now { imminent.len() } else { 0 });
        scheduler.schedule_batch(again, later, records, now);
        imminent.clear();
        false
    }
}
