//! The parameters of a server, and the methods that set them.

use std::sync::Arc;

use imminent::Time;
use imminent_config::values::{DetachedSetup, Draw, LetBindings};

use super::station::Options;
use super::{Server, State};
use crate::queueing::QueuePolicy;

#[derive(Clone)]
pub(super) struct Parameters {
    pub service: Draw,
    pub lets: LetBindings,
    pub server_count: usize,
    pub policy: QueuePolicy,
    pub preempt: Preempt,
    pub warm_up: Option<Time>,
    /// It is `None` unless one of these options is set.
    pub options: Option<Box<Options>>,
}

/// Specifies what happens to a job in service when a more urgent job arrives, or its server is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Preempt {
    /// The service continues until it completes.
    None,
    /// The job returns to the queue, and later receives the remaining service time.
    Resume,
    /// The job returns to the queue, and later receives the same service time in full.
    Restart,
    /// The job returns to the queue, and later receives a newly sampled service time.
    Resample,
}

impl Parameters {
    /// Returns whether they need a state for each server.
    pub fn needs_station(&self) -> bool {
        self.options.is_some()
            || self.preempt == Preempt::Resample
            || self.lets.has_inputs()
            || self.policy.has_order()
    }

    /// Returns `service` and `lets` with the random streams of one component.
    pub fn create_sources(&self, setup: &DetachedSetup) -> (Draw, LetBindings) {
        let (mut service, mut lets) = (self.service.clone(), self.lets.clone());
        service.initialize_from(setup, "service");
        lets.initialize_from(setup);
        (service, lets)
    }
}

impl Server {
    /// Creates one server with the service time `service` and an unlimited FIFO queue.
    pub fn new(service: impl Into<Draw>) -> Server {
        let parameters = Parameters {
            service: service.into(),
            lets: LetBindings::default(),
            server_count: 1,
            policy: QueuePolicy::new(),
            preempt: Preempt::None,
            warm_up: None,
            options: None,
        };
        Server { parameters: Arc::new(parameters), state: State::Uninitialized }
    }

    pub(super) fn with_parameters(mut self, set: impl FnOnce(&mut Parameters)) -> Server {
        set(Arc::make_mut(&mut self.parameters));
        self
    }

    /// Sets the number of servers, until the input `servers` changes it. `usize::MAX` means no limit.
    #[must_use]
    pub fn servers(self, servers: usize) -> Server {
        self.with_parameters(|it| it.server_count = servers)
    }

    /// Sets the policy of the queue, including its limit.
    #[must_use]
    pub fn queue_policy(self, policy: QueuePolicy) -> Server {
        self.with_parameters(|it| it.policy = policy)
    }

    /// Sets the maximum number of waiting jobs, which excludes those in service.
    #[must_use]
    pub fn queue_limit(self, limit: usize) -> Server {
        self.with_parameters(|it| it.policy = std::mem::take(&mut it.policy).queue_limit(limit))
    }

    /// Sets whether and how a service can be preempted.
    #[must_use]
    pub fn preempt(self, preempt: Preempt) -> Server {
        self.with_parameters(|it| it.preempt = preempt)
    }

    /// Sets the elements of the port array `inputs`, which [formulas](Draw::formula_with) can read.
    #[must_use]
    pub fn inputs(self, inputs: LetBindings) -> Server {
        self.with_parameters(|it| it.lets = inputs)
    }

    /// Sets the time at which the statistics start, instead of the run's warm-up.
    #[must_use]
    pub fn warm_up(self, warm_up: Time) -> Server {
        self.with_parameters(|it| it.warm_up = Some(warm_up))
    }
}
