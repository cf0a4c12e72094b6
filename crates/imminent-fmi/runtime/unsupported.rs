//! The functions that the standard requires every library to export, and that an exported model has no use for.
//!
//! Each declares only the leading parameters that it reads, which the C calling conventions of Unix allow.

use std::ffi::{c_int, c_void};

use crate::{Instance, OK, run};

/// Errors are the only messages, and are always logged.
#[unsafe(no_mangle)]
pub extern "C" fn fmi3SetDebugLogging() -> c_int {
    OK
}

macro_rules! reject_instantiations {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> *mut c_void {
            std::ptr::null_mut()
        }
    )*};
}

reject_instantiations!(fmi3InstantiateModelExchange fmi3InstantiateScheduledExecution);

/// Defines functions that take value references, and succeed only if they get none.
macro_rules! reject_references {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(instance: Option<&mut Instance>, _references: *const u32, count: usize) -> c_int {
            run(instance, |_| if count == 0 { Ok(()) } else { Err(format!("no variable supports `{}`", stringify!($name))) })
        }
    )*};
}

reject_references! {
    fmi3GetFloat32 fmi3GetInt8 fmi3GetUInt8 fmi3GetInt16 fmi3GetUInt16 fmi3GetInt32 fmi3GetUInt32
    fmi3SetFloat32 fmi3SetInt8 fmi3SetUInt8 fmi3SetInt16 fmi3SetUInt16 fmi3SetInt32 fmi3SetUInt32
    fmi3GetBoolean fmi3GetString fmi3GetBinary fmi3GetClock fmi3SetBoolean fmi3SetString fmi3SetBinary fmi3SetClock
    fmi3GetIntervalDecimal fmi3GetIntervalFraction fmi3GetShiftDecimal fmi3GetShiftFraction
    fmi3SetIntervalDecimal fmi3SetIntervalFraction fmi3SetShiftDecimal fmi3SetShiftFraction
    fmi3GetDirectionalDerivative fmi3GetAdjointDerivative fmi3GetOutputDerivatives
}

macro_rules! reject_calls {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(instance: Option<&mut Instance>) -> c_int {
            run(instance, |_| Err(format!("`{}` is not supported", stringify!($name))))
        }
    )*};
}

reject_calls! {
    fmi3GetNumberOfVariableDependencies fmi3GetVariableDependencies fmi3EnterConfigurationMode fmi3ExitConfigurationMode
    fmi3EvaluateDiscreteStates fmi3EnterContinuousTimeMode fmi3CompletedIntegratorStep fmi3SetTime
    fmi3SetContinuousStates fmi3GetContinuousStateDerivatives fmi3GetEventIndicators fmi3GetContinuousStates
    fmi3GetNominalsOfContinuousStates fmi3GetNumberOfEventIndicators fmi3GetNumberOfContinuousStates
    fmi3ActivateModelPartition
}
