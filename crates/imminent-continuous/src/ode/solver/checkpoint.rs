//! The saved state of a solver, between two transitions of its block.

use std::borrow::Cow;

use imminent_core::Prng;
use imminent_core::checkpoint::StateError;
use serde::{Deserialize, Serialize};

use super::classic::Classic;
use super::events::EventState;
use super::indexed_heap::IndexedHeap;
use super::rate_limit::TotalStepBacklog;
use super::scale::Scales;
use super::state::State;
use super::tick_values::TickValues;
use super::{CompensatedTime, Solver};

/// The names of the fields of these types are stored data.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSolver<'a> {
    now: CompensatedTime,
    steps: u64,
    states: Cow<'a, [State]>,
    scales: Cow<'a, Scales>,
    tick_values: Cow<'a, TickValues>,
    events: Cow<'a, [EventState]>,
    /// The time and the item of each update, in heap order, which breaks ties.
    updates: Vec<(CompensatedTime, u32)>,
    total_backlog: TotalStepBacklog,
    stream: Prng,
    #[serde(default)]
    classic: Cow<'a, Option<Box<Classic>>>,
}

impl Solver {
    /// The lists of stale and of triggered events are empty whenever `advance_to` has returned.
    pub fn save(&self) -> SavedSolver<'_> {
        let data = &self.data;
        SavedSolver {
            now: data.now,
            steps: data.steps,
            states: Cow::Borrowed(&data.states),
            scales: Cow::Borrowed(&data.scales),
            tick_values: Cow::Borrowed(&data.tick_values),
            events: Cow::Borrowed(&data.event_states),
            updates: data.queue.iter_entries().collect(),
            total_backlog: data.total_backlog,
            stream: data.random.clone(),
            classic: Cow::Borrowed(&data.classic),
        }
    }

    pub fn restore(&mut self, saved: SavedSolver<'_>) -> Result<(), StateError> {
        let data = &mut self.data;
        let queue =
            IndexedHeap::from_entries(self.system.state_count() + data.event_states.len(), saved.updates);
        let has_same_size = saved.states.len() == data.states.len()
            && saved.events.len() == data.event_states.len()
            && match (&*saved.classic, &data.classic) {
                (Some(saved), Some(own)) => own.has_same_shape(saved),
                (saved, own) => saved.is_none() && own.is_none(),
            };
        data.queue = queue.filter(|_| has_same_size).ok_or("its number of states or events has changed")?;
        data.classic = saved.classic.into_owned();
        data.states.clone_from_slice(&saved.states);
        data.event_states.clone_from_slice(&saved.events);
        (data.scales, data.tick_values) = (saved.scales.into_owned(), saved.tick_values.into_owned());
        (data.now, data.steps, data.total_backlog, data.random) =
            (saved.now, saved.steps, saved.total_backlog, saved.stream);
        Ok(())
    }
}
