//! The options of a server that need a [`Station`](super::Station).

use imminent::Setup;
use imminent::checkpoint::FixedParameters;
use imminent_config::values::{Draw, EvaluationContext};

use crate::queueing::{Preempt, Server};

/// The failures and repairs of each server of a [`Server`].
///
/// ```
/// use imminent_blocks::{Draw, FailureClock, Failures, Server};
///
/// Server::new(2.0).failures(Failures::new(Draw::formula("exponential(90)")?, 10.0).clock(FailureClock::Busy));
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Failures {
    pub(super) time_to_failure: Draw,
    pub(super) time_to_repair: Draw,
    pub(super) clock: FailureClock,
    pub(super) policy: Preempt,
}

/// Specifies which time counts toward a server's next failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum FailureClock {
    /// All the time for which the server is available.
    Elapsed,
    /// Only the time in which it serves a job.
    Busy,
}

impl Failures {
    /// Creates failures that count elapsed time. `time_to_failure` counts from the end of the previous repair.
    pub fn new(time_to_failure: impl Into<Draw>, time_to_repair: impl Into<Draw>) -> Failures {
        let (time_to_failure, time_to_repair) = (time_to_failure.into(), time_to_repair.into());
        Failures { time_to_failure, time_to_repair, clock: FailureClock::Elapsed, policy: Preempt::None }
    }

    /// Sets which time counts toward a failure.
    pub fn clock(self, clock: FailureClock) -> Failures {
        Failures { clock, ..self }
    }

    /// Sets how a service continues after a repair. With [`Preempt::None`], the default, it follows the server's
    /// [`preempt`](Server::preempt), and resumes if that is `None` too.
    pub fn on_failure(self, policy: Preempt) -> Failures {
        Failures { policy, ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Changeover {
    pub time: Draw,
    pub key: Draw,
}

#[derive(Clone, Debug, Default)]
pub(in crate::queueing::server) struct Options {
    pub(super) changeover: Option<Changeover>,
    initial_key_source: Option<Draw>,
    /// The value of that source, once the server is initialized.
    pub(super) initial_key: Option<f64>,
    pub(super) failures: Option<Failures>,
    pub(super) holds_jobs: bool,
    pub(super) blocks_when_full: bool,
    pub(super) is_interruptible: bool,
    pub(super) overlaps_shifts: bool,
    /// With processor sharing, the maximum number of jobs in service.
    pub(super) sharing_limit: Option<usize>,
}

impl Options {
    /// Returns an error message if two options contradict each other.
    pub fn validate(&self, preempt: Preempt) -> Result<(), String> {
        let exclusive = [
            ("setup", self.changeover.is_some()),
            ("time_to_failure", self.failures.is_some()),
            ("shift_overlap", self.overlaps_shifts),
            ("hold", self.holds_jobs),
            ("preempt", preempt != Preempt::None),
        ];
        match exclusive.into_iter().find(|&(_, is_set)| is_set && self.sharing_limit.is_some()) {
            Some((name, _)) => Err(format!(
                "`{name}` applies to a job's own server, so it cannot be combined with processor sharing"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn get_failure_clock(&self) -> Option<FailureClock> {
        self.failures.as_ref().map(|failures| failures.clock)
    }

    pub(super) fn iter_draws(&self) -> impl Iterator<Item = &Draw> {
        let changeover = self.changeover.iter().flat_map(|it| [&it.time, &it.key]);
        changeover.chain(self.failures.iter().flat_map(|it| [&it.time_to_failure, &it.time_to_repair]))
    }

    /// Returns the sources of [`iter_draws`](Self::iter_draws), each with the key of its random stream.
    pub(super) fn iter_draws_mut(&mut self) -> impl Iterator<Item = (&str, &mut Draw)> {
        let changeover =
            self.changeover.iter_mut().flat_map(|it| [("setup", &mut it.time), ("setup_key", &mut it.key)]);
        changeover.chain(self.failures.iter_mut().flat_map(|it| {
            [("time_to_failure", &mut it.time_to_failure), ("time_to_repair", &mut it.time_to_repair)]
        }))
    }

    pub(super) fn initialize(&mut self, setup: &Setup) {
        self.iter_draws_mut().for_each(|(purpose, draw)| draw.initialize(setup, purpose));
        self.initial_key = self.initial_key_source.as_mut().map(|draw| {
            draw.initialize(setup, "initial_key");
            draw.sample_scalar(&EvaluationContext::new(setup.now(), None)).to_formula_value()
        });
    }

    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let flags = [
            ("setup", self.changeover.is_some()),
            ("time_to_failure", self.failures.is_some()),
            ("failure_clock", self.get_failure_clock() == Some(FailureClock::Busy)),
            ("hold", self.holds_jobs),
            ("when_full", self.blocks_when_full),
            ("interruptible", self.is_interruptible),
            ("shift_overlap", self.overlaps_shifts),
        ];
        flags.into_iter().filter(|&(_, is_set)| is_set).for_each(|(name, _)| parameters.add(name, &true));
        self.initial_key_source.iter().for_each(|key| parameters.add("initial_key", &format!("{key:?}")));
        self.sharing_limit.iter().for_each(|limit| parameters.add("sharing_limit", limit));
    }
}

/// With any of these options, a server starts its services in the grant phase of an instant.
impl Server {
    fn with_option(self, set: impl FnOnce(&mut Options)) -> Server {
        self.with_parameters(|parameters| set(parameters.options.get_or_insert_default()))
    }

    /// Makes a server take `time` before a job whose `key` differs from that of its previous job. `time` can read the
    /// [selection scope](crate::QueuePolicy::create_selection_scope).
    #[must_use]
    pub fn setup(self, time: impl Into<Draw>, key: impl Into<Draw>) -> Server {
        self.with_option(|options| {
            options.changeover = Some(Changeover { time: time.into(), key: key.into() })
        })
    }

    /// Sets the key for which each server is set up at first, which is sampled once. Without it, a server's first job needs no setup.
    #[must_use]
    pub fn initial_key(self, key: impl Into<Draw>) -> Server {
        self.with_option(|options| options.initial_key_source = Some(key.into()))
    }

    /// Makes each server fail and be repaired. Its job stays with it during a repair.
    #[must_use]
    pub fn failures(self, failures: Failures) -> Server {
        self.with_option(|options| options.failures = Some(failures))
    }

    /// Makes a job keep its server after it has left on `output`, until it arrives on `release`.
    #[must_use]
    pub fn hold(self) -> Server {
        self.with_option(|options| options.holds_jobs = true)
    }

    /// Makes an arrival at a full queue wait outside it, instead of being dropped. Each job is sent on `accepted` when it
    /// enters. Couple that output to `release` of each upstream server that [holds](Self::hold) its jobs.
    #[must_use]
    pub fn block_when_full(self) -> Server {
        self.with_option(|options| options.blocks_when_full = true)
    }

    /// Enables the input `interrupt`, which removes a job. It leaves on `interrupted`, with the attribute `remaining`.
    #[must_use]
    pub fn interruptible(self) -> Server {
        self.with_option(|options| options.is_interruptible = true)
    }

    /// Makes each number on `servers` start a new shift at once, while the busy servers finish their jobs.
    #[must_use]
    pub fn overlap_shifts(self) -> Server {
        self.with_option(|options| options.overlaps_shifts = true)
    }

    /// Serves up to `limit` jobs at once, with equal shares of the servers and at most one server each. `usize::MAX`
    /// means no limit. Initialization fails if there are also setups, failures, held jobs, preemption or overlapping shifts.
    #[must_use]
    pub fn processor_sharing(self, limit: usize) -> Server {
        self.with_option(|options| options.sharing_limit = Some(limit))
    }
}
