//! Grants units to waiting jobs, and takes them back.

use imminent::{BlockedRequest, BlockedResource, Sender, Time, fail};
use imminent_config::values::Job;

use super::Resource;
use super::level::{get_required_level, subtract_amount};

impl Resource {
    /// Returns the waiting jobs that can be granted now, each with its arrival time, its amount and the level after it.
    pub(super) fn iter_grants(&self) -> impl Iterator<Item = (&Job, Time, f64, f64)> {
        self.queue.iter().scan(self.level.available, |level, (job, arrival, &amount, _)| {
            *level = subtract_amount(*level, amount)?;
            Some((job, arrival, amount, *level))
        })
    }

    pub(super) fn send_grants(&self, output: &mut Sender<'_, Job>, level_output: &mut Sender<'_, f64>) {
        let mut final_level = self.level();
        for (index, (job, arrival, amount, level)) in self.iter_grants().enumerate() {
            output.send(self.prepare_grant(job, arrival, amount, index));
            final_level = level;
        }
        self.level_output.send(final_level.min(self.level.capacity), level_output);
    }

    /// Returns `job` as it leaves with the grant that will be recorded after `earlier_count` others.
    #[inline]
    pub(super) fn prepare_grant(&self, job: &Job, arrival: Time, amount: f64, earlier_count: usize) -> Job {
        let mut job = self.queue.tracker.stamp(job.clone(), arrival, self.now - arrival);
        if arrival < self.now {
            job.remainder = self.release_remainder;
        }
        self.amount_attribute.into_iter().for_each(|attribute| job.set(attribute, amount));
        self.ledger.iter().for_each(|ledger| ledger.attach_receipt(&mut job, earlier_count));
        job
    }

    /// Records a grant that leaves `level` available. Returns its serial number, if there is a ledger.
    #[inline]
    pub(super) fn record_grant(&mut self, arrival: Time, amount: f64, level: f64) -> Option<u64> {
        self.level.available = level;
        self.queue.statistics.record_wait(self.now, self.now - arrival);
        self.ledger.as_mut().map(|ledger| ledger.record_grant(amount))
    }

    /// Applies the grants that `send_grants` sends, and then discards the amount that exceeds the capacity.
    pub(super) fn apply_grants(&mut self) {
        loop {
            let Some((_, arrival, amount, level)) = self.iter_grants().next() else { break };
            self.queue.pop(self.now);
            self.record_grant(arrival, amount, level);
        }
        self.level.discard_overflow(self.now);
        self.level_output.record_sent(self.level());
    }

    pub(super) fn release(&mut self, job: &Job) {
        let Some((serial, amount)) = self.ledger.as_mut().and_then(|ledger| ledger.redeem_receipt(job))
        else {
            // A job whose grant was revoked has nothing to return.
            if self.is_preemptive && self.ledger.as_ref().is_some_and(|ledger| ledger.has_receipt(job)) {
                return;
            }
            fail!(
                "{job:?} arrived on `release`, but holds nothing of this resource: it has not acquired any, or it or a \
                 copy of it has released it already. To add new units, send a number to `add`"
            );
        };
        match &self.ledger {
            Some(ledger) if ledger.is_overtime(serial) => self.level.set_overtime(ledger.sum_overtime()),
            _ => self.level.add(amount),
        }
        self.arbiter.iter_mut().for_each(|arbiter| _ = arbiter.remove_holder(serial));
        self.release_remainder = self.release_remainder.max(job.remainder);
    }

    /// Returns the state for deadlock detection, unless no job can be part of a deadlock here.
    pub(super) fn describe_blocked(&self) -> Option<BlockedResource> {
        let ledger = self.ledger.as_ref().filter(|_| !(self.is_add_coupled || self.is_capacity_coupled))?;
        let without_timeout = self.queue.iter().filter(|(.., deadline)| !deadline.is_finite());
        let requests = Vec::from_iter(without_timeout.map(|(job, _, &amount, _)| BlockedRequest {
            amount: get_required_level(amount),
            held: job.receipts().to_vec(),
        }));
        let (available, outstanding) = (self.level.available, ledger.iter_outstanding());
        (!requests.is_empty()).then(|| BlockedResource {
            available,
            outstanding: outstanding.collect(),
            requests,
        })
    }
}
