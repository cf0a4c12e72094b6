//! The grants of a resource that have not been released.

use std::collections::BTreeMap;

use imminent::GrantId;
use imminent_config::values::Job;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Ledger {
    resource: u64,
    grant_count: u64,
    /// The amount of each outstanding grant, by serial number.
    outstanding: BTreeMap<u64, f64>,
    /// The grants with a lower serial number belong to an earlier shift.
    #[serde(default, skip_serializing_if = "imminent::checkpoint::is_default")]
    shift_start: u64,
}

impl Ledger {
    pub fn new(resource: u64) -> Ledger {
        Ledger { resource, grant_count: 0, outstanding: BTreeMap::new(), shift_start: 0 }
    }

    /// Gives `job` the receipt of the grant that will be recorded after `earlier_count` others.
    pub fn attach_receipt(&self, job: &mut Job, earlier_count: usize) {
        let receipts = job.receipts_mut();
        // A release cannot change the other copies of a job, so one that circulates would collect spent receipts.
        receipts.retain(|id| id.resource != self.resource || self.outstanding.contains_key(&id.serial));
        receipts.push(GrantId { resource: self.resource, serial: self.grant_count + earlier_count as u64 });
    }

    /// Returns the serial number of the grant.
    pub fn record_grant(&mut self, amount: f64) -> u64 {
        self.outstanding.insert(self.grant_count, amount);
        self.grant_count += 1;
        self.grant_count - 1
    }

    /// Removes a grant, and returns its amount.
    pub fn revoke_grant(&mut self, serial: u64) -> Option<f64> {
        self.outstanding.remove(&serial)
    }

    /// Returns whether `job` has a receipt of this resource, even a spent one.
    pub fn has_receipt(&self, job: &Job) -> bool {
        job.receipts().iter().any(|id| id.resource == self.resource)
    }

    /// Assigns all outstanding grants to the earlier shifts.
    pub fn start_shift(&mut self) {
        self.shift_start = self.grant_count;
    }

    pub fn is_overtime(&self, serial: u64) -> bool {
        serial < self.shift_start
    }

    /// Returns the outstanding amount of the earlier shifts.
    pub fn sum_overtime(&self) -> f64 {
        self.outstanding.range(..self.shift_start).map(|(_, amount)| amount).sum()
    }

    /// Removes the latest outstanding grant for which `job` has a receipt, and returns its serial number and amount.
    pub fn redeem_receipt(&mut self, job: &Job) -> Option<(u64, f64)> {
        let mut own_receipts = job.receipts().iter().rev().filter(|id| id.resource == self.resource);
        own_receipts.find_map(|id| Some((id.serial, self.outstanding.remove(&id.serial)?)))
    }

    pub fn iter_outstanding(&self) -> impl Iterator<Item = (GrantId, f64)> {
        self.outstanding
            .iter()
            .map(|(&serial, &amount)| (GrantId { resource: self.resource, serial }, amount))
    }
}
