//! The saved state of a [`Breakdown`].

use imminent::checkpoint::{FixedParameters, StateError};
use imminent_config::values::{Draw, SavedDraw};

use super::{Breakdown, Group, Weights};

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct SavedBreakdown<S> {
    weights: Weights,
    groups: Vec<Group<S>>,
    draws: Vec<SavedDraw>,
}

impl<S: Clone + Default> Breakdown<S> {
    /// The percentiles are computed at the end, so they may change.
    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        let Some(inner) = &self.0 else { return };
        if !inner.levels.is_empty() {
            parameters.add(
                "by",
                &Vec::from_iter(inner.levels.iter().map(|(name, draw)| (name, format!("{draw:?}")))),
            );
        }
        inner.histogram.iter().for_each(|histogram| parameters.add("histogram", histogram));
        inner.limit.iter().for_each(|limit| parameters.add("within", &format!("{limit:?}")));
    }

    pub fn save(&self) -> Option<SavedBreakdown<S>> {
        let (inner, draws) = (self.0.as_ref()?, self.iter_draws().map(Draw::save).collect());
        Some(SavedBreakdown { weights: inner.weights.clone(), groups: inner.groups.clone(), draws })
    }

    pub fn restore(&mut self, saved: Option<SavedBreakdown<S>>) -> Result<(), StateError> {
        let (Some(inner), Some(SavedBreakdown { weights, groups, draws })) = (&mut self.0, saved) else {
            return Ok(());
        };
        if groups.iter().enumerate().any(|(index, group)| group.parent >= Some(index)) {
            return Err(serde::de::Error::custom("a group precedes its parent"));
        }
        let own_draws = inner.levels.iter_mut().map(|(_, draw)| draw).chain(&mut inner.limit);
        own_draws.zip(draws).for_each(|(draw, saved)| draw.restore(saved));
        inner.indices =
            groups.iter().zip(0..).map(|(it, index)| ((it.parent, it.key.to_key()), index)).collect();
        (inner.weights, inner.groups) = (weights, groups);
        Ok(())
    }
}
