//! The saved state of a station.

use imminent::Time;
use imminent::checkpoint::{StateError, StateReader, StateWriter};
use imminent_config::values::{SavedDraw, SavedLets};
use serde::{Deserialize, Serialize};

use super::machine::{Machine, Task};
use super::{State, Station};
use crate::queueing::server::checkpoint::{resolve_server_count, to_saved_count};
use crate::queueing::waiting::SavedQueue;

#[derive(Serialize, Deserialize)]
struct SavedStation {
    service: SavedDraw,
    /// The sources of the setups and the failures.
    draws: Vec<SavedDraw>,
    lets: SavedLets,
    /// The parameter `servers`.
    servers: u64,
    queue: SavedQueue<Task>,
    machines: Vec<Machine>,
    /// The latest values on the outputs `waiting` and `present`.
    levels: [Option<f64>; 2],
    state: State,
}

impl Station {
    pub fn save(&self, initial_server_count: usize, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write(&SavedStation {
            service: self.service.save(),
            draws: self.options.iter_draws().map(|draw| draw.save()).collect(),
            lets: self.lets.save(),
            servers: to_saved_count(initial_server_count),
            queue: self.queue.save(),
            machines: self.pool.get_machines().to_vec(),
            levels: self.level_outputs.map(|output| output.save()),
            state: self.state.clone(),
        })
    }

    pub fn restore(
        &mut self,
        initial_server_count: usize,
        reader: &mut StateReader<'_>,
    ) -> Result<(), StateError> {
        let saved: SavedStation = reader.read()?;
        self.service.restore(saved.service);
        self.options.iter_draws_mut().zip(saved.draws).for_each(|((_, draw), saved)| draw.restore(saved));
        self.lets.restore(saved.lets);
        self.queue.restore(saved.queue, saved.state.now);
        self.pool = self.create_pool();
        saved.machines.into_iter().for_each(|machine| _ = self.pool.push(machine));
        self.level_outputs.iter_mut().zip(saved.levels).for_each(|(output, level)| output.restore(level));
        self.state = saved.state;

        let counts = (saved.servers, to_saved_count(self.state.server_count));
        let is_imminent =
            self.state.advance > Time::ZERO && self.state.now + self.state.advance == reader.now();
        let is_changed = resolve_server_count(initial_server_count, counts, is_imminent)?.is_none();
        // A larger `queue_limit` can admit blocked jobs.
        if is_changed || (self.state.advance > Time::ZERO && !is_imminent && self.needs_allocation()) {
            self.advance_clock(reader.now());
            if is_changed {
                self.set_server_count(initial_server_count);
            }
            self.end_transition();
            reader.reschedule();
        }
        Ok(())
    }
}
