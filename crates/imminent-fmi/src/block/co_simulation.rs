//! Advances an FMU that has its own solver.
//!
//! A component cannot know its next input, and few FMUs can undo a step. So the FMU trails the model's clock: a step is
//! done when the clock reaches its end, and an input that arrives earlier ends a shorter step at its own time.

use imminent_core::Time;
use serde::{Deserialize, Serialize};

use super::configuration::Configuration;
use crate::native::Instance;

#[derive(Clone, Serialize, Deserialize)]
pub struct CoSimulation {
    /// The latest communication point, in model time and in the FMU's time.
    time: Time,
    fmu_time: f64,
    /// The start time, and the number of steps since then, of an FMU with a fixed step size.
    fmu_start_time: f64,
    step_count: u64,
    pub is_terminated: bool,
}

impl CoSimulation {
    pub fn new(time: Time, fmu_time: f64) -> CoSimulation {
        CoSimulation { time, fmu_time, fmu_start_time: fmu_time, step_count: 0, is_terminated: false }
    }

    /// Returns whether an input can be set at `now`, which an FMU with a fixed step size allows only between its steps.
    pub fn accepts_input(&self, configuration: &Configuration, now: Time) -> bool {
        configuration.capabilities.has_variable_step || now == self.time
    }

    /// Does the step that ends at `now`.
    pub fn advance(
        &mut self,
        instance: &Instance,
        configuration: &Configuration,
        now: Time,
    ) -> Result<(), String> {
        if now == self.time {
            return Ok(());
        }
        let (step_size, end) = if configuration.capabilities.has_variable_step {
            let end = configuration.time_scale.to_fmu_time(now);
            (end - self.fmu_time, end)
        } else {
            self.step_count += 1;
            let step_size = configuration.get_step_size();
            (step_size, self.fmu_start_time + self.step_count as f64 * step_size)
        };
        // Late in a long run, adjacent ticks are the same float.
        if step_size > 0.0 {
            self.is_terminated = instance.do_step(self.fmu_time, step_size)?;
        }
        (self.time, self.fmu_time) = (now, end);
        Ok(())
    }
}
