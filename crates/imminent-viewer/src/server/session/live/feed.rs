//! The link between the thread that runs one simulation and the thread of its live view.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use imminent_core::Simulation;
use imminent_core::observe::{Observer, Step};

use super::super::observer::ViewerObserver;
use crate::chart::ChartSet;

/// Steps are logged only if a page has sent a query within this time.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a finished run still answers an open page, which then has the final state.
const LINGER_DURATION: Duration = Duration::from_millis(1200);

/// A function to call on the simulation's thread, and the time after which its result is no longer awaited.
type Query = (Box<dyn FnOnce(&Simulation, &mut Recording) + Send>, Instant);

/// What has been recorded of one simulation.
pub(super) struct Recording {
    pub observer: ViewerObserver,
    /// The error message of a run that has ended, if it failed.
    pub outcome: Option<Result<(), String>>,
    last_query_time: Option<Instant>,
}

/// Records one simulation for a [`LiveView`](super::LiveView). It must observe every step.
#[derive(Clone)]
pub struct LiveFeed(Arc<Mutex<(Recording, Receiver<Query>)>>);

/// The view's end of a [`LiveFeed`].
pub(super) struct FeedLink {
    pub node: usize,
    queries: Sender<Query>,
    wake: Box<dyn Fn() + Send>,
}

impl LiveFeed {
    pub(super) fn new(
        simulation: &Simulation,
        node: usize,
        wake: Box<dyn Fn() + Send>,
    ) -> (LiveFeed, FeedLink) {
        let observer = ViewerObserver::new(ChartSet::new(simulation).with_default_output_plots(simulation));
        let ((queries, receiver), recording) =
            (mpsc::channel(), Recording { observer, outcome: None, last_query_time: None });
        (LiveFeed(Arc::new((recording, receiver).into())), FeedLink { node, queries, wake })
    }

    fn lock(&self) -> MutexGuard<'_, (Recording, Receiver<Query>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers the view's pending queries. Call it between two steps, whenever the thread is woken.
    pub fn answer_queries(&self, simulation: &Simulation) {
        let (recording, queries) = &mut *self.lock();
        queries.try_iter().for_each(|query| recording.answer(query, simulation));
    }

    /// Records that the run has ended. If a page is open, it blocks for about a second to answer that page.
    pub fn finish(&self, simulation: &Simulation, outcome: Result<(), String>) {
        let (recording, queries) = &mut *self.lock();
        recording.outcome = Some(outcome);
        let end = Instant::now() + if recording.has_client() { LINGER_DURATION } else { Duration::ZERO };
        while let Some(Ok(query)) =
            end.checked_duration_since(Instant::now()).map(|it| queries.recv_timeout(it))
        {
            recording.answer(query, simulation);
        }
    }
}

impl Recording {
    fn has_client(&self) -> bool {
        self.last_query_time.is_some_and(|time| time.elapsed() < CLIENT_TIMEOUT)
    }

    fn answer(&mut self, (query, deadline): Query, simulation: &Simulation) {
        let observer = &mut self.observer;
        if let Some(last_step) = observer.last_step.filter(|_| !observer.is_logging) {
            observer.log.record_gap(last_step);
        }
        (observer.is_logging, self.last_query_time) = (true, Some(Instant::now()));
        if Instant::now() < deadline {
            query(simulation, self);
        }
    }
}

impl Observer for LiveFeed {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        let recording = &mut self.lock().0;
        recording.observer.is_logging = recording.has_client();
        recording.observer.observe(step)
    }
}

impl FeedLink {
    /// Calls `query` on the simulation's thread, unless that has ended or is busy until `deadline`.
    pub fn send_query(
        &self,
        query: impl FnOnce(&Simulation, &mut Recording) + Send + 'static,
        deadline: Instant,
    ) {
        let _ = self.queries.send((Box::new(query), deadline));
        (self.wake)();
    }
}
