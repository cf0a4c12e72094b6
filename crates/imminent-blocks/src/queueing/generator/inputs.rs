//! The formula inputs of a generator.
//!
//! An interval is drawn again, with the same random numbers, whenever input arrives in the instant in which it began. So
//! it reads the final values of that instant. The attributes read the latest values before their job is sent.

use imminent::{Inputs, Time};
use imminent_config::values::{EvaluationContext, ExactTime, Period, SavedDraw, SavedLets};

use super::JobGenerator;
use crate::queueing::formula_inputs::update_inputs;

/// The state from which the current interval was drawn.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct WaitStart {
    time: ExactTime,
    first: Option<Period>,
    interval: SavedDraw,
    lets: SavedLets,
}

impl JobGenerator {
    /// Evaluates the `let` values for a wait that starts at `time`.
    #[inline(never)]
    pub(super) fn evaluate_lets(&mut self, time: ExactTime) {
        if self.lets.has_inputs() {
            let start =
                WaitStart { time, first: self.first, interval: self.interval.save(), lets: self.lets.save() };
            self.wait_start = Some(Box::new(start));
        }
        self.lets.evaluate(EvaluationContext::new(time.tick, Some(&self.next_job)));
    }

    /// Stores the inputs, and undoes the draws of a wait that began now. Returns the start of a wait to draw.
    #[cold]
    pub(super) fn apply_inputs(&mut self, x: &Inputs<Self>) -> Option<ExactTime> {
        update_inputs(&mut self.lets, &x.inputs);
        let is_active = self.is_active();
        let Some(start) = self.wait_start.take_if(|start| is_active && start.time.tick == x.now()) else {
            self.draw_attributes();
            let is_infinite = self.countdown.find_infinite_wait_start().is_some();
            return (is_infinite && !x.inputs.is_empty()).then(|| ExactTime::at(x.now()));
        };
        let values = self.lets.values().to_vec();
        self.lets.restore(start.lets);
        self.lets.values_mut().copy_from_slice(&values);
        self.interval.restore(start.interval);
        self.first = start.first;
        Some(start.time)
    }

    /// Returns whether the next job follows an interval of zero, which later input can still revise.
    #[inline(always)]
    pub(super) fn is_job_provisional(&self) -> bool {
        self.advance == Time::ZERO && self.wait_start.is_some()
    }
}
