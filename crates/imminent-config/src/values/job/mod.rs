//! Jobs, which are the messages of queueing models.

mod attribute;
mod details;
mod format;
mod pool;
mod trie;
mod visit;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use imminent::{GrantId, Time};
use serde::{Deserialize, Serialize};

use crate::values::{DebugText, ExactTime, Remainder, Scalar, StructText};
pub use attribute::Attribute;
use details::{Members, PooledDetails};
pub use visit::VisitTracker;

/// An entity with an identifier, a creation time and attributes, which are numbers or text. A clone takes constant time.
///
/// ```
/// use imminent_config::values::{Attribute, Job};
///
/// let size = Attribute::new("size");
/// let mut job = Job::default();
/// job.set(size, 3.0);
/// assert_eq!(job.get(size), Some(3.0));
/// ```
///
/// A job also carries its waits, and a receipt for each grant of a resource. Equality ignores both.
#[derive(Clone, Default)]
pub struct Job {
    /// The identifier of the job.
    pub id: JobId,
    /// The creation time.
    pub created: Time,
    /// The sub-tick remainder of the time of the job's latest event.
    #[doc(hidden)]
    pub remainder: Remainder,
    details: PooledDetails,
}

/// The identifier of a [`Job`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    /// The index of the component that created the job. Formulas read it as `job.generator`.
    pub generator: u64,
    /// The number of jobs that the component had created before. Formulas read it as `job.id`.
    pub serial: u64,
}

impl JobId {
    /// The generator of the jobs from a table for the first input. It is above the index of every component.
    pub(crate) const FIRST_INPUT_GENERATOR: u64 = 4_000_000_000;

    /// Returns a number that no other identifier has, which formulas read as `job.uid`: the generator × 10¹⁰ plus the
    /// serial number. The generators of the model's inputs count as −1, −2 and so on.
    ///
    /// It returns `None` if the serial number has over ten digits, or if a float cannot hold the result.
    pub fn to_unique_number(self) -> Option<f64> {
        const SERIAL_LIMIT: u64 = 10_000_000_000;
        let (sign, generator) = match self.generator.checked_sub(JobId::FIRST_INPUT_GENERATOR) {
            Some(port) => (-1.0, port + 1),
            None => (1.0, self.generator),
        };
        (self.serial < SERIAL_LIMIT && generator < (1 << 53) / SERIAL_LIMIT)
            .then(|| sign * (generator * SERIAL_LIMIT + self.serial) as f64)
    }
}

impl Job {
    /// Dropping and serializing a batch recurse on its nesting, so that is limited.
    const MAX_BATCH_DEPTH: usize = 32;

    /// Creates a job with no attributes.
    #[inline]
    pub fn new(id: JobId, created: Time) -> Job {
        Job { id, created, remainder: Remainder::default(), details: PooledDetails::default() }
    }

    /// Sets the creation time, and removes all attributes, receipts and members. The identifier is unchanged.
    #[inline]
    pub fn reset(&mut self, created: Time) {
        (self.created, self.details) = (created, PooledDetails::default());
    }

    /// Returns the value of `attribute`, if the job has it and it is a number.
    #[inline]
    pub fn get(&self, attribute: Attribute) -> Option<f64> {
        self.get_scalar(attribute)?.as_number()
    }

    /// Returns the value of `attribute`, if the job has it.
    #[inline(always)]
    pub fn get_scalar(&self, attribute: Attribute) -> Option<Scalar> {
        self.details.get()?.get(attribute)
    }

    /// Returns the value of `attribute` if it is in its first slot, which needs no search.
    #[inline(always)]
    pub(crate) fn get_direct(&self, attribute: Attribute) -> Option<Scalar> {
        self.details.get()?.get_direct(attribute)
    }

    /// Adds `attribute`, or replaces its value.
    #[inline]
    pub fn set(&mut self, attribute: Attribute, value: f64) {
        self.set_scalar(attribute, Scalar::from(value));
    }

    /// Adds `attribute` with a number or text, or replaces its value.
    #[inline(always)]
    pub fn set_scalar(&mut self, attribute: Attribute, value: impl Into<Scalar>) {
        self.details.get_or_create().set(attribute, value.into());
    }

    /// Returns the attributes that are numbers, sorted by name.
    pub fn attributes(&self) -> impl ExactSizeIterator<Item = (Attribute, f64)> {
        let numbers =
            self.list_attributes().into_iter().filter_map(|(name, value)| Some((name, value.as_number()?)));
        Vec::from_iter(numbers).into_iter()
    }

    /// Returns all attributes, sorted by name.
    pub fn list_attributes(&self) -> Vec<(Attribute, Scalar)> {
        let mut attributes = Vec::new();
        self.visit_attributes(|attribute, value| attributes.push((attribute, value)));
        attributes.sort_unstable_by_key(|(attribute, _)| attribute.name());
        attributes
    }

    /// Calls `visit` for each attribute, without allocating. The order may differ between processes.
    #[inline]
    pub fn visit_attributes(&self, visit: impl FnMut(Attribute, Scalar)) {
        if let Some(details) = self.details.get() {
            details.visit_attributes(visit);
        }
    }

    /// Adds the attributes of `other` that this job lacks.
    pub fn inherit_attributes(&mut self, other: &Job) {
        other.visit_attributes(|attribute, value| {
            if self.get_scalar(attribute).is_none() {
                self.set_scalar(attribute, value);
            }
        });
    }

    /// Returns the resource grants that the job holds, oldest first.
    pub fn receipts(&self) -> &[GrantId] {
        self.details
            .get()
            .and_then(|details| details.shared.as_deref())
            .map_or(&[], |shared| &shared.receipts)
    }

    #[doc(hidden)]
    pub fn receipts_mut(&mut self) -> &mut Vec<GrantId> {
        &mut self.details.get_or_create().get_shared_mut().receipts
    }

    /// Returns the jobs that this one contains, if it is a batch.
    pub fn members(&self) -> &[Job] {
        self.get_members().map_or(&[], |members| &members.jobs)
    }

    fn get_members(&self) -> Option<&Members> {
        self.details.get()?.shared.as_ref()?.members.as_deref()
    }

    /// Makes this job a batch of `jobs`.
    ///
    /// # Errors
    /// Fails if batches would be nested more than 32 deep.
    pub fn set_members(&mut self, jobs: Vec<Job>) -> Result<(), String> {
        let depth = 1 + jobs.iter().filter_map(|job| Some(job.get_members()?.depth)).max().unwrap_or(0);
        if depth > Job::MAX_BATCH_DEPTH {
            return Err(format!("batches are nested more than {} deep", Job::MAX_BATCH_DEPTH));
        }
        self.details.get_or_create().get_shared_mut().members = Some(Arc::new(Members { jobs, depth }));
        Ok(())
    }

    /// Returns the exact time of an arrival at the tick `now`.
    #[inline(always)]
    pub fn get_exact_time(&self, now: Time) -> ExactTime {
        ExactTime::new(now, self.remainder)
    }

    /// Replaces the sub-tick remainder.
    #[inline(always)]
    pub fn with_remainder(mut self, remainder: Remainder) -> Job {
        self.remainder = remainder;
        self
    }

    /// Orders jobs that arrive at the same time: by creation time, by identity, and copies by their attributes.
    #[inline]
    pub fn compare_simultaneous(&self, other: &Job) -> Ordering {
        (self.created, self.id).cmp(&(other.created, other.id)).then_with(|| self.compare_copies(other))
    }

    #[cold]
    fn compare_copies(&self, other: &Job) -> Ordering {
        let [own, others] = [self, other].map(|job| {
            let attributes =
                job.list_attributes().into_iter().map(|(attribute, value)| (attribute.name(), value));
            (Vec::from_iter(attributes), job.receipts(), job.remainder, job.total_wait(), job.last_wait())
        });
        own.cmp(&others)
    }
}

impl PartialEq for Job {
    fn eq(&self, other: &Job) -> bool {
        self.id == other.id
            && self.created == other.created
            && self.list_attributes() == other.list_attributes()
            && self.members() == other.members()
    }
}

impl DebugText for Job {
    fn push_debug(&self, text: &mut String) {
        let push_id = |text: &mut String| {
            self.id.generator.push_debug(text);
            text.push(':');
            self.id.serial.push_debug(text);
        };
        let mut fields =
            StructText::new(text, "Job").add_field_with("id", push_id).add_field("created", &self.created);
        for (attribute, value) in self.list_attributes() {
            fields = fields.add_field(attribute.name(), &value);
        }
        fields.finish();
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_debug_text())
    }
}
