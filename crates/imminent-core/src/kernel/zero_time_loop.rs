//! Distinguishes a zero-time loop, which is Zeno behavior, from a long but finite cascade.
//!
//! The amount of work cannot decide that, since a legitimate instant can be arbitrarily large. So when an instant has
//! used its budget, the detector looks for a reason why it might never end, and renews the budget if there is none.

use super::clock::StepCounter;
use super::{KernelResult, KernelState, ZeroDelayGraph};
use crate::components::StepContext;
use crate::index::{LocalIndex, StorageIndex};
use crate::settings::Limits;
use crate::time::Time;

/// A component that is imminent with no input in this many consecutive steps is a loop by itself.
const MAX_SELF_LOOP_STEPS: u32 = 64;
/// The work that each step counts for. The fast path adds nothing else, so it need not call `count_step`.
const STEP_WORK: u64 = 2;

#[derive(Default)]
pub(super) struct LoopDetector {
    budget: u64,
    /// The time that the following fields refer to.
    instant: Time,
    /// The number of outputs and deliveries.
    work: u64,
    /// The work that has been examined and accepted.
    accepted_work: u64,
    has_exceeded_budget: bool,
    is_suspicious: bool,
    /// The components that have been imminent with no input in every step of the current examination.
    self_looping: Vec<LocalIndex>,
    examined_step_count: u32,
    /// The cycle that the examination began with. It is reported only if no component loops by itself, because at time 0
    /// every component counts as having made a transition.
    cycle: Option<Vec<StorageIndex>>,
}

impl LoopDetector {
    pub fn new(limits: &Limits, context: &StepContext) -> LoopDetector {
        let size = context.range.len as usize + context.routes.first.len() + context.routes.lists.len();
        LoopDetector {
            budget: limits.work_per_instant.saturating_add(16 * size) as u64,
            ..LoopDetector::default()
        }
    }

    /// Adapts to a table whose components have been renumbered.
    pub fn resize(&mut self, limits: &Limits, context: &StepContext) {
        self.budget = LoopDetector::new(limits, context).budget;
        self.self_looping.clear();
    }

    /// Adds the work of a routed step, and returns whether the step must be examined.
    #[inline(always)]
    pub fn count_step(&mut self, context: &StepContext, steps: &StepCounter, work: usize) -> bool {
        if context.now != self.instant {
            (self.instant, self.work, self.accepted_work, self.has_exceeded_budget) =
                (context.now, 0, 0, false);
        }
        self.work += (work + context.messages.arena.overflow_bytes() / 64) as u64;
        self.is_over_budget(context.now, steps)
    }

    #[inline(always)]
    pub fn is_over_budget(&self, now: Time, steps: &StepCounter) -> bool {
        let work = STEP_WORK * steps.count();
        (if now == self.instant { work + self.work - self.accepted_work } else { work }) > self.budget
    }

    pub fn take_suspicion(&mut self) -> bool {
        std::mem::take(&mut self.is_suspicious)
    }
}

/// Examines a routed step of an instant that is over its budget, and returns an error if it is part of a loop.
#[cold]
pub(super) fn examine_step(kernel: &mut KernelState) -> KernelResult {
    if !std::mem::replace(&mut kernel.loop_detector.has_exceeded_budget, true) {
        // One large step is no loop, and does not yet identify the members of one.
        kernel.loop_detector.self_looping.clear();
        return Ok(());
    }
    if kernel.loop_detector.self_looping.is_empty() {
        kernel.loop_detector.cycle = ZeroDelayGraph::new(kernel).find_loop();
        kernel.loop_detector.self_looping.extend(&kernel.imminent);
        kernel.loop_detector.examined_step_count = 0;
    }
    let KernelState { loop_detector: detector, components, context, steps, .. } = kernel;
    let records = &components.records;
    detector
        .self_looping
        .retain(|&index| records[index].next_time == context.now && records[index].bag.is_empty());
    detector.examined_step_count += 1;
    if detector.self_looping.is_empty() {
        if let Some(members) = detector.cycle.take() {
            return Err(kernel.describe_loop(members));
        }
        (detector.accepted_work, detector.is_suspicious) = (STEP_WORK * steps.count() + detector.work, true);
    } else if detector.examined_step_count == MAX_SELF_LOOP_STEPS {
        return Err(kernel.describe_loop(
            kernel.loop_detector.self_looping.iter().map(|&index| kernel.range().to_storage(index)),
        ));
    }
    Ok(())
}
