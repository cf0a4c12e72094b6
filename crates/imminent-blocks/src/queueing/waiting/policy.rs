//! A queue's limit, order and timeout.

use imminent::statistics::ABOUT_WARM_UP;
use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::{DetachedSetup, Draw, EvaluationContext, ExactTime, Job, LetBindings};

use crate::queueing::ABOUT_LET;
use crate::queueing::formula_inputs::ABOUT_INPUTS;

/// The limit, order and timeout of the queue of a [`Server`](crate::Server) or a [`Resource`](crate::Resource).
///
/// ```
/// use imminent_blocks::{Draw, QueuePolicy, Server};
///
/// Server::new(5.0).queue_policy(QueuePolicy::new().priority(Draw::formula("job.class")?).patience(30.0));
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct QueuePolicy {
    pub(super) limit: usize,
    pub(super) discipline: Discipline,
    pub(super) priority: Option<Box<Draw>>,
    pub(super) timeout: Option<Box<Draw>>,
    pub(super) order: Option<Box<Draw>>,
}

/// The order of service among jobs of equal priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Discipline {
    /// First in, first out.
    Fifo,
    /// Last in, first out.
    Lifo,
}

impl Default for QueuePolicy {
    fn default() -> QueuePolicy {
        QueuePolicy {
            limit: usize::MAX,
            discipline: Discipline::Fifo,
            priority: None,
            timeout: None,
            order: None,
        }
    }
}

impl QueuePolicy {
    /// Creates a FIFO policy with no limit and no timeout.
    pub fn new() -> QueuePolicy {
        QueuePolicy::default()
    }

    /// Sets the maximum number of waiting jobs. Further arrivals leave on `dropped`.
    pub fn queue_limit(self, limit: usize) -> QueuePolicy {
        QueuePolicy { limit, ..self }
    }

    /// Sets the order of service among jobs of equal priority.
    pub fn discipline(self, discipline: Discipline) -> QueuePolicy {
        QueuePolicy { discipline, ..self }
    }

    /// Sets the priority of each job. The lowest value is served first.
    pub fn priority(self, priority: impl Into<Draw>) -> QueuePolicy {
        QueuePolicy { priority: Some(Box::new(priority.into())), ..self }
    }

    /// Sets the timeout of each job, after which it leaves the queue on `reneged`.
    pub fn patience(self, timeout: impl Into<Draw>) -> QueuePolicy {
        QueuePolicy { timeout: Some(Box::new(timeout.into())), ..self }
    }

    /// Selects, among the jobs of equal priority, the one with the lowest value of `order`. It is evaluated for each of
    /// them at each selection, and can read the [selection scope](Self::create_selection_scope).
    ///
    /// ```
    /// use imminent_blocks::{Draw, LetBindings, QueuePolicy};
    ///
    /// let scope = QueuePolicy::create_selection_scope(&LetBindings::default());
    /// QueuePolicy::new().order(Draw::formula_with("-job.weight * waited", &scope)?);
    /// # Ok::<(), imminent_formula::Error>(())
    /// ```
    pub fn order(self, order: impl Into<Draw>) -> QueuePolicy {
        QueuePolicy { order: Some(Box::new(order.into())), ..self }
    }

    /// Extends a block's `inputs` with `waited`, the job's wait in this queue so far, and `last_key`, the key for which
    /// the server is [set up](crate::Server::setup), or infinity if it has none.
    pub fn create_selection_scope(inputs: &LetBindings) -> LetBindings {
        inputs.with_variables(&["waited", "last_key"])
    }

    pub(crate) fn has_order(&self) -> bool {
        self.order.is_some()
    }

    /// Returns whether jobs leave only in the order of their arrival.
    pub(super) fn is_fifo(&self) -> bool {
        self.discipline == Discipline::Fifo
            && self.priority.is_none()
            && self.timeout.is_none()
            && self.order.is_none()
    }

    pub(super) fn initialize(&mut self, setup: &DetachedSetup) {
        self.priority.iter_mut().for_each(|draw| draw.initialize_from(setup, "priority"));
        self.timeout.iter_mut().for_each(|draw| draw.initialize_from(setup, "patience"));
        self.order.iter_mut().for_each(|draw| draw.initialize_from(setup, "order"));
    }

    /// Samples for every job, whether it waits or not, so that it gets the same values in every variant of a model.
    #[inline]
    pub(super) fn draw_priority_and_deadline(
        &mut self,
        job: &Job,
        arrival: &EvaluationContext<'_>,
    ) -> (f64, ExactTime) {
        let priority = self.priority.as_mut().map_or(0.0, |draw| draw.sample_number(arrival));
        let timeout = self.timeout.as_mut().map(|draw| draw.sample_duration(arrival));
        (priority, timeout.map_or(ExactTime::NEVER, |timeout| job.get_exact_time(arrival.now) + timeout))
    }

    /// `order` is bound in the selection scope of `order_lets`.
    pub(crate) fn read(
        arguments: &Arguments<'_>,
        disciplines: &[(&str, Discipline)],
        [lets, order_lets]: [&LetBindings; 2],
    ) -> ParseResult<QueuePolicy> {
        let limit = arguments.get("queue_limit").limit();
        let discipline = arguments.get("discipline").word(disciplines);
        let priority = arguments.optional("priority", |it: Argument<'_>| it.draw_with(lets));
        let timeout = arguments.optional("patience", |it: Argument<'_>| it.draw_time(lets));
        let order =
            arguments.optional("order", |it| it.draw_with(&QueuePolicy::create_selection_scope(order_lets)));
        Ok(QueuePolicy {
            limit: limit?,
            discipline: discipline?,
            priority: priority?.map(Box::new),
            timeout: timeout?.map(Box::new),
            order: order?.map(Box::new),
        })
    }

    /// Adds the parameters and results of a queue to a block's own, which end with `discipline`.
    pub(crate) fn declare_parameters(block: BlockType) -> BlockType {
        block
            .default("queue_limit", "inf", "The queue capacity. Further arrivals leave on `dropped`")
            .optional("priority", "Sampled for each job. The lowest value is served first")
            .optional("order", "Evaluated at each selection, for each job of that priority. The lowest is served first. It can read `waited`")
            .optional("patience", "The timeout, sampled for each job, after which it leaves on `reneged`")
            .optional("inputs", ABOUT_INPUTS)
            .optional("let", ABOUT_LET)
            .optional("warm_up", ABOUT_WARM_UP)
            .result("queue_length", "The time-weighted mean number of waiting jobs")
            .result("wait", "The mean time in the queue of the jobs that were served")
            .result("dropped", "The number of jobs that arrived at a full queue")
            .result("reneged", "The number of jobs that timed out in the queue")
            .result("waiting", "The final queue length. The run warns if it biases `wait`")
            .result("oldest_wait", "The longest wait among the jobs still queued at the end, or 0")
    }
}
