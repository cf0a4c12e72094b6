//! The Parallel DEVS step. The sequential loop, observed runs, partitions and wrapped models all use these stages.

use super::{KernelResult, KernelState, NextStep, zero_time_loop};
use crate::model::Deferral;
use crate::scheduler::Scheduler;
use crate::settings::BagOrder;

impl KernelState {
    /// Executes one step.
    #[inline]
    pub(super) fn execute_step(&mut self, scheduler: &mut impl Scheduler, step: NextStep) -> KernelResult {
        self.select_imminent(scheduler, step); // The components whose next event time is the minimum.
        self.compute_outputs(); //                λ of each imminent component.
        self.complete_step(scheduler)
    }

    /// Executes the stages of a step that follow its outputs.
    #[inline(always)]
    pub(super) fn complete_step(&mut self, scheduler: &mut impl Scheduler) -> KernelResult {
        self.route_messages()?; //                Along the couplings, into the receivers' bags.
        self.apply_transitions(); //              δint, δext or δcon of each active component, and then ta.
        self.reschedule(scheduler); //            Their new event times, into the future event list.
        self.clear_messages();
        self.change_structure(scheduler) //       Of dynamic coupled models, as their components request.
    }

    /// Advances the clock to `step`, and fills `imminent` in ascending order. It stays empty if the step is only for
    /// delayed messages or for another partition.
    #[inline(always)]
    pub(super) fn select_imminent(&mut self, scheduler: &mut impl Scheduler, step: NextStep) {
        if step.phase != Deferral::None {
            self.activate_deferred(scheduler, step.phase);
        }
        scheduler.take_imminent(step.time, self.context.now, &self.components.records, &mut self.imminent);
        self.steps.begin_step(&mut self.context.now, step.time);
        if self.classic.is_some() {
            self.select_one_imminent();
        }
    }

    /// Collects the outputs of the imminent components in the arena. No model state changes.
    #[inline(always)]
    pub(super) fn compute_outputs(&mut self) {
        self.components.compute_outputs(&self.imminent, &mut self.context);
    }

    /// Links each output, and each delayed message whose time has come, into the bags of its receivers. The imminent
    /// components and the receivers are then the *active* components.
    #[inline(never)]
    pub(super) fn route_messages(&mut self) -> KernelResult {
        self.hierarchy.remap_sender_ids(&mut self.context.messages.arena);
        let routed = self.router.route(&self.imminent, &mut self.components.records, &mut self.context);
        routed.map_err(|error| self.describe_message_limit_error(error))?;
        if !self.neighborhoods().subscribers.is_empty() {
            self.activate_subscribers();
        }
        if self.loop_detector.count_step(
            &self.context,
            &self.steps,
            self.imminent.len() + self.router.delivery_count(),
        ) {
            zero_time_loop::examine_step(self)?;
        }
        if self.settings.bag_order != BagOrder::Fixed {
            self.router.reorder_bags(
                self.settings.bag_order,
                self.transition_count,
                &self.components.records,
                &mut self.context,
            );
        }
        if self.classic.is_some() { self.cancel_events_of_receivers() } else { Ok(()) }
    }

    /// Applies one transition in each active component: δint if its bag is empty, δcon if it is imminent and has input,
    /// and δext otherwise. Each record then holds the component's new event time.
    #[inline(always)]
    pub(super) fn apply_transitions(&mut self) {
        let active = self.router.active_mut().as_mut_slice();
        // Transitions cannot observe each other, so their order is free. Grouping them by type saves virtual calls, and
        // otherwise ascending order reads memory fastest.
        if active.len() >= self.min_grouped_count {
            self.sorter.group_by_array(active, &self.components);
        } else if active.len() > self.imminent.len() && self.sorter.is_dense(active.len()) {
            self.sorter.sort_distinct(active);
        }
        self.components.apply_transitions(active, &mut self.context);
        self.transition_count += active.len() as u64;
        self.imminent.clear();
        self.router.active_mut().clear();
        if self.log.needs_step(&self.router) {
            let time = self.time();
            self.log.append_step(time, &self.router, &self.context, &self.components, &self.hierarchy);
        }
    }

    /// Inserts the new event times into the future event list.
    #[inline(always)]
    pub(super) fn reschedule(&mut self, scheduler: &mut impl Scheduler) {
        let (imminent, later) = (self.context.imminent_again.as_slice(), self.context.rescheduled.as_slice());
        scheduler.schedule_batch(imminent, later, &self.components.records, self.context.now);
    }

    /// Drops the step's messages. Until then an observer can read them.
    #[inline(always)]
    pub(super) fn clear_messages(&mut self) {
        self.context.messages.arena.clear();
    }

    /// Lets the components that have just made a transition change their dynamic models, and drops what they remove.
    #[inline(always)]
    pub(super) fn change_structure(&mut self, scheduler: &mut impl Scheduler) -> KernelResult {
        if self.has_requesters() {
            self.call_requesters(scheduler)?;
            self.release_changes(scheduler);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn has_requesters(&self) -> bool {
        !self.context.deferred.requesters.is_empty()
    }

    /// Begins a round of the instant, and schedules the components that are deferred to `phase` at the current time.
    pub(super) fn activate_deferred(&mut self, scheduler: &mut impl Scheduler, phase: Deferral) {
        let now = self.context.now;
        self.steps.begin_round(now, phase);
        self.context
            .deferred
            .activate(phase, &mut self.components, now, |index| scheduler.schedule(index, now, now, now));
    }
}
