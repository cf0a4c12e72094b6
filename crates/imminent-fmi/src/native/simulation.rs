//! The functions that advance an instance, in co-simulation and in model exchange.

use std::ffi::c_int;

use super::instance::{Instance, Result};
use super::library::Fmi2EventInfo;
use super::log::DISCARD;
use crate::description::Version;

/// The `fmi2StatusKind` that asks whether the FMU has ended the simulation.
const FMI2_TERMINATED: c_int = 3;

/// The result of one iteration of an event.
pub struct DiscreteUpdate {
    pub needs_iteration: bool,
    pub is_terminated: bool,
    /// The time of the next time event.
    pub next_time: Option<f64>,
}

/// What an FMU requests at the end of an integrator step.
pub struct StepRequests {
    pub needs_event: bool,
    pub is_terminated: bool,
}

/// Declares a method that reads a vector of the system. The FMU rejects a wrong length.
macro_rules! declare_vector_getters {
    ($($name:ident),*) => {$(
        pub fn $name(&self, values: &mut [f64]) -> Result {
            // SAFETY: `values` has the given length.
            if values.is_empty() { Ok(()) } else { unsafe { call!(self.$name(values.as_mut_ptr(), values.len())) } }
        }
    )*};
}

impl Instance {
    /// Does one communication step, and returns whether the FMU has ended the simulation.
    pub fn do_step(&self, time: f64, step_size: f64) -> Result<bool> {
        if self.library.version == Version::Fmi3 {
            let ([event, terminate, early_return], end) = (&mut [0; 3], &mut 0.0);
            // SAFETY: Each pointer is to a local of the declared type.
            let status = unsafe {
                call_unchecked!(self.fmi3_do_step(time, step_size, true, event, terminate, early_return, end))
            };
            if status != DISCARD || *terminate == 0 {
                self.check_status(&self.library.fmi3_do_step.name, status)?;
            }
            return Ok(*terminate != 0);
        }
        let mut is_terminated = 0;
        // SAFETY: The only pointer is to a local of the declared type.
        unsafe {
            let status = call_unchecked!(self.fmi2_do_step(time, step_size, 1));
            if status == DISCARD
                && call_unchecked!(self.fmi2_get_boolean_status(FMI2_TERMINATED, &mut is_terminated)) == 0
                && is_terminated != 0
            {
                return Ok(true);
            }
            self.check_status(&self.library.fmi2_do_step.name, status).map(|()| false)
        }
    }

    /// Returns the numbers of continuous states and of event indicators.
    pub fn get_system_size(&self) -> Result<(usize, usize)> {
        let description = &self.fmu.description;
        let (mut state_count, mut indicator_count) =
            (description.derivatives.len(), description.indicator_count);
        if self.library.version == Version::Fmi3 {
            // SAFETY: Each pointer is to a local of the declared type.
            unsafe {
                call!(self.fmi3_get_state_count(&mut state_count))?;
                call!(self.fmi3_get_indicator_count(&mut indicator_count))?;
            }
        }
        Ok((state_count, indicator_count))
    }

    /// Sets the time and the continuous states.
    pub fn set_point(&self, time: f64, states: &[f64]) -> Result {
        // SAFETY: `states` has the given length.
        unsafe {
            call!(self.set_time(time))?;
            if states.is_empty() { Ok(()) } else { call!(self.set_states(states.as_ptr(), states.len())) }
        }
    }

    declare_vector_getters!(get_states, get_indicators, get_nominals);

    /// Reads the derivatives. They are NaN if the FMU discards the point, which asks for a shorter step.
    pub fn get_derivatives(&self, values: &mut [f64]) -> Result {
        // SAFETY: `values` has the given length.
        let status = unsafe { call_unchecked!(self.get_derivatives(values.as_mut_ptr(), values.len())) };
        if status == DISCARD {
            values.fill(f64::NAN);
            return Ok(());
        }
        self.check_status(&self.library.get_derivatives.name, status)
    }

    pub fn complete_step(&self) -> Result<StepRequests> {
        // SAFETY: Each pointer is to a local of the declared type.
        unsafe {
            if self.library.version == Version::Fmi2 {
                let [event, terminate] = &mut [0; 2];
                call!(self.fmi2_complete_step(1, event, terminate))?;
                Ok(StepRequests { needs_event: *event != 0, is_terminated: *terminate != 0 })
            } else {
                let [event, terminate] = &mut [0; 2];
                call!(self.fmi3_complete_step(true, event, terminate))?;
                Ok(StepRequests { needs_event: *event != 0, is_terminated: *terminate != 0 })
            }
        }
    }

    pub fn enter_event_mode(&self) -> Result {
        // SAFETY: The function takes only the instance.
        unsafe { call!(self.enter_event_mode()) }
    }

    pub fn enter_continuous_mode(&self) -> Result {
        // SAFETY: The function takes only the instance.
        unsafe { call!(self.enter_continuous_mode()) }
    }

    pub fn update_discrete_states(&self) -> Result<DiscreteUpdate> {
        let mut info = Fmi2EventInfo::default();
        if self.library.version == Version::Fmi2 {
            // SAFETY: `Fmi2EventInfo` has the layout of `fmi2EventInfo`.
            unsafe { call!(self.fmi2_update_discrete_states(&mut info)) }?;
        } else {
            let mut flags = [0; 5];
            let ([iterate, terminate, nominals, states, has_time], time) = (&mut flags, &mut info.next_time);
            // SAFETY: Each pointer is to a local of the declared type.
            unsafe {
                call!(self.fmi3_update_discrete_states(iterate, terminate, nominals, states, has_time, time))
            }?;
            info.flags = flags.map(c_int::from);
        }
        let [needs_iteration, is_terminated, _, _, has_time] = info.flags.map(|flag| flag != 0);
        Ok(DiscreteUpdate { needs_iteration, is_terminated, next_time: has_time.then_some(info.next_time) })
    }
}
