//! The order of a queue.

use std::cmp::Ordering;

use imminent::Time;
use imminent_config::values::Job;

use super::Discipline;

/// A job and its position in a queue. The smallest key is served first.
///
/// The order does not depend on the steps in which the jobs of one instant arrive.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct QueueKey {
    /// The lowest is served first. It is never NaN.
    pub priority: f64,
    pub discipline: Discipline,
    pub arrival: Time,
    pub job: Job,
    /// Distinguishes identical copies of a job.
    pub sequence_number: u64,
}

impl Ord for QueueKey {
    #[inline]
    fn cmp(&self, other: &QueueKey) -> Ordering {
        if self.priority != other.priority {
            return self.priority.total_cmp(&other.priority);
        }
        if self.sequence_number == other.sequence_number {
            return Ordering::Equal;
        }
        let order = self.arrival.cmp(&other.arrival).then_with(|| {
            self.job.compare_simultaneous(&other.job).then(self.sequence_number.cmp(&other.sequence_number))
        });
        if self.discipline == Discipline::Fifo { order } else { order.reverse() }
    }
}

impl PartialOrd for QueueKey {
    #[inline]
    fn partial_cmp(&self, other: &QueueKey) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for QueueKey {
    fn eq(&self, other: &QueueKey) -> bool {
        self.sequence_number == other.sequence_number
    }
}

impl Eq for QueueKey {}
