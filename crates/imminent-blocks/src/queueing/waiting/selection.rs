//! The order of a queue that is evaluated at each selection.

use imminent::Time;
use imminent_config::values::{EvaluationContext, Job, JobId};
use smallvec::SmallVec;

use super::{Entry, Queue, QueueKey};

/// The values of a [selection scope](super::QueuePolicy::create_selection_scope) for one job.
pub(crate) struct SelectionValues(SmallVec<f64, 8>);

impl SelectionValues {
    /// Combines the current `inputs` with the `let` values in `arrival_values`, which follow the inputs of that time.
    pub fn new(inputs: &[f64], arrival_values: &[f64], wait: Time, last_key: Option<f64>) -> SelectionValues {
        let values = inputs.iter().chain(arrival_values.iter().skip(inputs.len())).copied();
        SelectionValues(values.chain([wait.as_f64(), last_key.unwrap_or(f64::INFINITY)]).collect())
    }

    pub fn create_context<'a>(&'a self, now: Time, job: &'a Job) -> EvaluationContext<'a> {
        EvaluationContext::new(now, Some(job)).with_lets(&self.0)
    }
}

impl<Demand> Queue<Demand> {
    /// Returns the job to serve next, in a queue that is not FIFO. Among the jobs with the lowest priority value, it is
    /// the first with the lowest `order`. `get_values` receives a job's arrival time and demand.
    pub fn select(
        &mut self,
        now: Time,
        get_values: impl Fn(Time, &Demand) -> SelectionValues,
    ) -> Option<(&QueueKey, &Demand)> {
        let priority = self.ordered.first_key()?.priority;
        let mut candidates = self
            .ordered
            .iter()
            .take_while(|(key, ..)| key.priority == priority)
            .map(|(key, demand, _)| (key, demand));
        let Some(order) = &mut self.policy.order else { return candidates.next() };
        let ranked = candidates.map(|(key, demand)| {
            (
                order.sample_number(&get_values(key.arrival, demand).create_context(now, &key.job)),
                (key, demand),
            )
        });
        ranked.reduce(|best, other| if other.0 < best.0 { other } else { best }).map(|(_, job)| job)
    }

    /// Removes the job to serve next.
    pub fn pop_selected(
        &mut self,
        now: Time,
        get_values: impl Fn(Time, &Demand) -> SelectionValues,
    ) -> Option<Entry<Demand>> {
        if !self.policy.has_order() {
            return self.pop(now);
        }
        let key = self.select(now, get_values)?.0.clone();
        self.remove(&key, now)
    }

    /// Removes the first job with the identifier `id` from a queue that is not FIFO.
    pub fn remove_job(&mut self, id: JobId, now: Time) -> Option<Entry<Demand>> {
        let key = self.ordered.iter().find(|(key, ..)| key.job.id == id)?.0.clone();
        self.remove(&key, now)
    }
}
