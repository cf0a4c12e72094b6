//! The saved state of a cell. The kernel saves the state that it last sent.

use imminent::checkpoint::{FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter};
use imminent::{Message, Prng, RngExt, Time};
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::Rule;
use super::model::{InteriorCell, PortedCell};
use super::state::CellState;
use crate::layout::CellPosition;

const FORMAT: StateFormat = StateFormat::new("cell", 1);

#[derive(Serialize, Deserialize)]
struct SavedCell<S> {
    state: S,
    /// The key of its random streams.
    key: u32,
    /// The delay until `state` is sent, if that is the only pending output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delay: Option<Time>,
    /// Otherwise the pending outputs, each with its delay, in order.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<(Time, S)>,
}

impl<R: Rule<I>, I: Message, O: Message> Persist for InteriorCell<R, I, O> {
    fn get_format(&self) -> StateFormat {
        FORMAT
    }

    /// A changed rule takes effect, except for its `initialize`. That is compared on a stream that no seed affects.
    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let CellState::Uninitialized { state, key, init_data } = &self.cell_state else { return };
        let (mut state, position) =
            (state.clone(), CellPosition { layout: &init_data.layout, index: *key as usize });
        let rule = &init_data.kinds[position.layout.get_kind(position.index)].rule;
        rule.initialize(&mut state, position, &mut Prng::seed_from_u64((*key).into()).into());
        parameters.add("state", &state);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let (state, key, delay, outputs) = match &self.cell_state {
            CellState::Simple { state, key, advance } => {
                (state, key, advance.is_finite().then_some(*advance), Vec::new())
            }
            CellState::Queued { state, key, queue } => (state, key, None, queue.iter_delays().collect()),
            CellState::Uninitialized { .. } => return Err("it has not been initialized".into()),
        };
        writer.write(&SavedCell { state, key: *key, delay, outputs })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let SavedCell { state, key, delay, outputs } = reader.read()?;
        let derive_key =
            |seed| Prng::seed_from_u64(Prng::seed_from_u64(seed).random::<u64>() ^ u64::from(key)).random();
        let key = reader.new_seed().map_or(key, derive_key);
        self.cell_state = match outputs.is_empty() {
            true => CellState::Simple { state, key, advance: delay.unwrap_or(Time::INFINITY) },
            false => CellState::Queued { state, key, queue: Box::new(outputs.into_iter().collect()) },
        };
        Ok(())
    }
}

impl<R: Rule<I>, I: Message, O: Message> Persist for PortedCell<R, I, O> {
    fn get_format(&self) -> StateFormat {
        FORMAT
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.cell.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        self.cell.save(writer)
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        self.cell.restore(reader)
    }
}
