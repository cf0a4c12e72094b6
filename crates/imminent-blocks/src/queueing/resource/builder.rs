//! The methods that set the parameters of a resource.

use imminent::{Deferral, Time};
use imminent_config::values::{Draw, LetBindings, Remainder};

use super::Resource;
use super::level::ResourceLevel;
use crate::queueing::QueuePolicy;
use crate::queueing::level_output::LevelOutput;
use crate::queueing::waiting::Queue;

impl Resource {
    /// Creates a full resource, of which each job acquires 1 unit.
    pub fn new(capacity: f64) -> Resource {
        Resource {
            amount: 1.0.into(),
            lets: LetBindings::default(),
            warm_up: None,
            amount_attribute: None,
            ledger: None,
            is_add_coupled: false,
            is_capacity_coupled: false,
            is_preemptive: false,
            overlaps_shifts: false,
            arbiter: None,
            level: ResourceLevel::full(capacity),
            queue: Queue::new(),
            level_output: LevelOutput::default(),
            now: Time::ZERO,
            release_remainder: Remainder::default(),
            advance: Time::INFINITY,
            deferral: Deferral::None,
        }
    }

    /// Sets the initial available amount. Initialization fails unless `level` is finite and from 0 to the capacity.
    #[must_use]
    pub fn initial(mut self, level: f64) -> Resource {
        self.level.available = level;
        self
    }

    /// Sets the amount that each job acquires. The run fails if a value is negative or exceeds the capacity.
    #[must_use]
    pub fn amount(self, amount: impl Into<Draw>) -> Resource {
        Resource { amount: amount.into(), ..self }
    }

    /// Sets the policy of the queue.
    #[must_use]
    pub fn queue_policy(mut self, policy: QueuePolicy) -> Resource {
        self.queue.policy = policy;
        self
    }

    /// Revokes the least urgent grants for a job with a lower priority value, and when the capacity falls. Their jobs are
    /// sent on `preempted`. Couple that to `interrupt` of the [server](crate::Server::interruptible) that has them.
    #[must_use]
    pub fn preemptive(self) -> Resource {
        Resource { is_preemptive: true, ..self }
    }

    /// Makes each number on `capacity` start a new shift with all its units available, while those in use finish.
    #[must_use]
    pub fn overlap_shifts(self) -> Resource {
        Resource { overlaps_shifts: true, ..self }
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Resource {
        Resource { lets: inputs, ..self }
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> Resource {
        Resource { warm_up: Some(warm_up), ..self }
    }
}
