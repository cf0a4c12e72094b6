//! The saved state of a resource.

use imminent::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};
use imminent::{Deferral, Time};
use imminent_config::values::{Remainder, SavedDraw, SavedLets};
use serde::{Deserialize, Serialize};

use super::Resource;
use super::arbiter::Arbiter;
use super::ledger::Ledger;
use super::level::ResourceLevel;
use crate::queueing::waiting::SavedQueue;

#[derive(Serialize, Deserialize)]
struct SavedResource {
    amount: SavedDraw,
    #[serde(default, skip_serializing_if = "SavedLets::is_empty")]
    lets: SavedLets,
    ledger: Option<Ledger>,
    level: ResourceLevel,
    queue: SavedQueue<f64>,
    /// The latest value on the output `level`.
    sent_level: Option<f64>,
    now: Time,
    release_remainder: Remainder,
    advance: Time,
    deferral: Deferral,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arbiter: Option<Box<Arbiter>>,
}

impl Persist for Resource {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("resource", 1).with_added_ports(2, 1)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        parameters.add("capacity", &self.level.capacity);
        parameters.add("initial", &self.level.available);
        parameters.add("warm_up", &self.warm_up);
        let flags = [("preempt", self.is_preemptive), ("shift_overlap", self.overlaps_shifts)];
        flags.into_iter().filter(|&(_, is_set)| is_set).for_each(|(name, _)| parameters.add(name, &true));
        self.lets.list_fixed_parameters(parameters);
        self.queue.policy.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write(&SavedResource {
            amount: self.amount.save(),
            lets: self.lets.save(),
            ledger: self.ledger.clone(),
            level: self.level.clone(),
            queue: self.queue.save(),
            sent_level: self.level_output.save(),
            now: self.now,
            release_remainder: self.release_remainder,
            advance: self.advance,
            deferral: self.deferral,
            arbiter: self.arbiter.clone(),
        })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let saved: SavedResource = reader.read()?;
        self.amount.restore(saved.amount);
        self.lets.restore(saved.lets);
        self.queue.restore(saved.queue, saved.now);
        self.level_output.restore(saved.sent_level);
        (self.ledger, self.level, self.release_remainder) =
            (saved.ledger, saved.level, saved.release_remainder);
        (self.now, self.advance, self.deferral) = (saved.now, saved.advance, saved.deferral);
        self.arbiter = saved.arbiter;
        Ok(())
    }
}
