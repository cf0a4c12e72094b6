//! The saved state of value sources.

use imminent::Prng;
use imminent::checkpoint::FixedParameters;
use serde::{Deserialize, Serialize};

use super::{Draw, Evaluator, Kind, LetBindings, RoundingTotals};

/// The position of a [`Draw`] in its random stream. It holds no formula, so a changed one takes effect.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedDraw(Option<SavedStream>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedStream {
    stream: Prng,
    #[serde(default, skip_serializing_if = "RoundingTotals::is_empty")]
    rounding: RoundingTotals,
}

impl Draw {
    /// Returns the state, for a checkpoint. It is exact for a source that gives only numbers or only durations.
    pub fn save(&self) -> SavedDraw {
        let Kind::Dynamic(dynamic) = &self.0 else { return SavedDraw(None) };
        // Presampled durations are not saved. The stream is rewound to the first of them.
        let stream = match &dynamic.evaluator {
            Evaluator::Formula(bound) if !dynamic.presampled.is_empty() => {
                let mut stream = dynamic.batch_start.clone();
                (dynamic.presampled.len()..dynamic.batch_length)
                    .for_each(|_| _ = bound.0.evaluate(&[], &mut stream));
                stream
            }
            _ => dynamic.random.clone(),
        };
        SavedDraw(Some(SavedStream { stream, rounding: dynamic.rounding }))
    }

    /// Continues from a saved state. If either source is a constant, this one stays as it was initialized.
    pub fn restore(&mut self, saved: SavedDraw) {
        if let (Kind::Dynamic(dynamic), Some(SavedStream { stream, rounding })) = (&mut self.0, saved.0) {
            (dynamic.random, dynamic.rounding) = (stream, rounding);
            dynamic.presampled.clear();
        }
    }
}

/// The state of [`LetBindings`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SavedLets {
    values: Vec<f64>,
    draws: Vec<SavedDraw>,
}

impl SavedLets {
    /// Returns whether it has no inputs and no entries.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl LetBindings {
    /// Lists the names of the entries, and the initial values of the inputs. A saved state refers to them by position.
    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        if self.has_inputs() {
            parameters.add("inputs", self.get_input_values());
        }
        if !self.is_empty() {
            parameters.add("let", &Vec::from_iter(self.get_entries().iter().map(|(name, _)| name)));
        }
    }

    /// Returns the state, for a checkpoint.
    pub fn save(&self) -> SavedLets {
        SavedLets {
            values: self.values().into(),
            draws: self.get_entries().iter().map(|(_, draw)| draw.save()).collect(),
        }
    }

    /// Continues from a saved state.
    pub fn restore(&mut self, saved: SavedLets) {
        self.values_mut().iter_mut().zip(saved.values).for_each(|(value, saved)| *value = saved);
        self.iter_entries_mut().zip(saved.draws).for_each(|((_, draw), saved)| draw.restore(saved));
    }
}
