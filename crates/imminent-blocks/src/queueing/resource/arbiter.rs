//! The transitions of a resource with `inputs`, `order` or `preempt`.
//!
//! Those need to change the state in order to decide. So the grants are made in the transition of the grant phase, and
//! are sent in the next step.

use std::collections::BTreeMap;

use imminent::prelude::*;
use imminent_config::values::Job;

use super::Resource;
use super::level::subtract_amount;
use crate::queueing::formula_inputs::HeldJobs;
use crate::queueing::waiting::{QueueKey, SelectionValues};

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Arbiter {
    arrivals: HeldJobs,
    /// Whether anything has changed since the latest grant phase.
    is_selection_due: bool,
    holders: Holders,
    /// The messages to send on `output`, `preempted` and `level`.
    granted: Vec<Job>,
    preempted: Vec<Job>,
    level: Option<f64>,
    preemption_count: u64,
}

/// The grants that can be revoked.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Holders {
    /// The serial number and the amount of each grant, with the least urgent holder last.
    by_urgency: BTreeMap<QueueKey, (u64, f64)>,
    by_serial: BTreeMap<u64, QueueKey>,
}

impl Arbiter {
    /// Makes the grant `serial` irrevocable, and returns its holder.
    pub fn remove_holder(&mut self, serial: u64) -> Option<QueueKey> {
        self.holders.by_serial.remove(&serial).inspect(|key| _ = self.holders.by_urgency.remove(key))
    }

    pub fn clear_holders(&mut self) {
        self.holders = Holders::default();
    }

    pub fn get_preemption_count(&self) -> u64 {
        self.preemption_count
    }

    pub fn restart_statistics(&mut self) {
        self.preemption_count = 0;
    }

    pub fn collect_input(&mut self, resource: &mut Resource, x: &Inputs<Resource>) {
        self.arrivals.insert_all(&mut resource.lets, x.now(), &x.inputs, &x.acquire);
        // A job that an arrival preempts stops at the exact time of that arrival.
        resource.release_remainder =
            x.acquire.iter().map(|job| job.remainder).fold(resource.release_remainder, Ord::max);
        self.is_selection_due = true;
    }

    /// Returns the deferral of the step that is due now, if there is one.
    pub fn find_next_phase(&self) -> Option<Deferral> {
        if self.granted.is_empty() && self.preempted.is_empty() && self.level.is_none() {
            self.is_selection_due.then_some(Deferral::Grant)
        } else {
            Some(Deferral::None)
        }
    }

    pub fn send(&self, y: &mut Outputs<Resource>) {
        y.output.send_all(self.granted.iter().cloned());
        y.preempted.send_all(self.preempted.iter().cloned());
        y.level.send_all(self.level);
    }

    pub fn handle_internal_event(&mut self, resource: &mut Resource) {
        match resource.deferral {
            Deferral::Grant => self.make_grants(resource),
            Deferral::Expire => self.is_selection_due = true,
            _ => {
                self.granted.clear();
                self.preempted.clear();
                self.level = None;
            }
        }
    }

    fn make_grants(&mut self, resource: &mut Resource) {
        let now = resource.now;
        self.is_selection_due = false;
        while let Some((_, job)) = self.arrivals.pop() {
            resource.enqueue(&job);
        }
        while resource.level.has_deficit()
            && let Some((_, &(serial, _))) = self.holders.by_urgency.last_key_value()
        {
            self.revoke_grant(resource, serial);
        }
        loop {
            let inputs = resource.lets.get_input_values();
            let get_values = |arrival, _: &f64| SelectionValues::new(inputs, &[], now - arrival, None);
            let Some((key, &amount)) = resource.queue.select(now, get_values) else { break };
            let mut key = key.clone();
            let Some(victims) = self.select_victims(&key, amount, resource.level.available) else { break };
            victims.into_iter().for_each(|serial| self.revoke_grant(resource, serial));
            resource.queue.remove(&key, now);
            key.job = resource.prepare_grant(&key.job, key.arrival, amount, 0);
            self.granted.push(key.job.clone());
            let level = (resource.level.available - amount).max(0.0);
            if let Some(serial) = resource.record_grant(key.arrival, amount, level)
                && resource.is_preemptive
                && amount > 0.0
            {
                self.holders.by_urgency.insert(key.clone(), (serial, amount));
                self.holders.by_serial.insert(serial, key);
            }
        }
        resource.level.discard_overflow(now);
        self.level = Some(resource.level()).filter(|&level| resource.level_output.is_stale(level));
        resource.level_output.record_sent(resource.level());
    }

    /// Returns the grants to revoke so that `amount` is available to the job `key`, or `None` if they would not suffice.
    fn select_victims(&self, key: &QueueKey, amount: f64, mut level: f64) -> Option<Vec<u64>> {
        let holders =
            self.holders.by_urgency.iter().rev().take_while(|(holder, _)| holder.priority > key.priority);
        let (mut candidates, mut victims) =
            (holders.filter(|(holder, _)| holder.job.id != key.job.id), Vec::new());
        while subtract_amount(level, amount).is_none() {
            let (_, &(serial, held_amount)) = candidates.next()?;
            victims.push(serial);
            level += held_amount;
        }
        Some(victims)
    }

    fn revoke_grant(&mut self, resource: &mut Resource, serial: u64) {
        let Some(holder) = self.remove_holder(serial) else { return };
        let amount = resource.ledger.as_mut().and_then(|ledger| ledger.revoke_grant(serial));
        resource.level.add(amount.unwrap_or_default());
        self.preemption_count += u64::from(resource.level.is_measuring(resource.now));
        self.preempted.push(holder.job.with_remainder(resource.release_remainder));
    }
}
