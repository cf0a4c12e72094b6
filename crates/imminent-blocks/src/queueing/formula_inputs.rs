//! The number ports that the formulas of a job block can read.
//!
//! A number and a job can reach a block in different steps of one instant. So a block with such ports holds its arrivals
//! until a deferred phase, and evaluates its formulas then.

use std::collections::VecDeque;
use std::fmt;

use imminent::checkpoint::{FixedParameters, StateError};
use imminent::{Bag, Bags, Time};
use imminent_config::values::{Job, LetBindings, SavedLets};

use crate::abbreviate::abbreviate;
use crate::bag::{select_max_per_element, visit_sorted};

pub(super) const ABOUT_INPUTS: &str =
    "A table of number inputs that its formulas can read, each with its initial value";

/// Stores the latest number of each input.
#[inline]
pub(super) fn update_inputs(bindings: &mut LetBindings, numbers: &Bags<'_, f64>) {
    select_max_per_element(numbers, bindings.values_mut());
}

/// The inputs of a block without `let` values, as an extension of its saved state.
#[derive(Clone, Debug, Default)]
pub(super) struct FormulaInputs {
    pub bindings: LetBindings,
}

impl FormulaInputs {
    pub fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.bindings.list_fixed_parameters(parameters);
    }

    pub fn save(&self) -> Option<SavedLets> {
        self.bindings.has_inputs().then(|| self.bindings.save())
    }

    pub fn restore(&mut self, saved: Option<SavedLets>) -> Result<(), StateError> {
        self.bindings.restore(saved.unwrap_or_default());
        Ok(())
    }
}

/// The arrivals of the current instant whose formulas have not been evaluated, in the order of
/// [`Job::compare_simultaneous`].
#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct HeldJobs {
    now: Time,
    jobs: VecDeque<Job>,
}

impl HeldJobs {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Stores `numbers` in `bindings`, and holds `arrivals`.
    #[inline(never)]
    pub fn insert_all(
        &mut self,
        bindings: &mut LetBindings,
        now: Time,
        numbers: &Bags<'_, f64>,
        arrivals: &Bag<'_, Job>,
    ) {
        update_inputs(bindings, numbers);
        self.now = now;
        visit_sorted(arrivals, |job| {
            let index = self.jobs.partition_point(|other| other.compare_simultaneous(job).is_le());
            self.jobs.insert(index, job.clone());
        });
    }

    /// Removes the first job, and returns it with the current time.
    pub fn pop(&mut self) -> Option<(Time, Job)> {
        self.jobs.pop_front().map(|job| (self.now, job))
    }
}

impl fmt::Debug for HeldJobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        abbreviate(self.jobs.len(), &self.jobs).fmt(f)
    }
}
