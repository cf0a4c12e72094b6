//! The methods that each step calls, and the validation of what a method returns.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::cpython::{BoxedResult, CachedMethod, CallSite, GetterSite};
use crate::error::get_type_name;

/// The methods of one model that its steps call.
pub struct StepMethods {
    pub time_advance: GetterSite,
    pub output: CallSite,
    pub internal: CallSite,
    pub external: CallSite,
    pub confluent: CallSite,
}

impl Default for StepMethods {
    fn default() -> StepMethods {
        static TIME_ADVANCE: CachedMethod = CachedMethod::new("time_advance");
        static PROCEDURES: [CachedMethod; 4] = [
            CachedMethod::new("output"),
            CachedMethod::new("internal"),
            CachedMethod::new("external"),
            CachedMethod::new("confluent"),
        ];
        let [output, internal, external, confluent] = PROCEDURES.each_ref().map(CallSite::new);
        StepMethods { time_advance: GetterSite::new(&TIME_ADVANCE), output, internal, external, confluent }
    }
}

/// Calls a method that must return `None`. The first argument is the model.
#[inline(always)]
pub fn call_cached_procedure<const N: usize>(
    site: &CallSite,
    arguments: [&Bound<'_, PyAny>; N],
) -> BoxedResult<()> {
    #[cold]
    #[inline(never)]
    fn reject_result(site: &CallSite, result: Bound<'_, PyAny>) -> BoxedResult<()> {
        expect_none(site.method.get_name(), &result)
    }
    let result = site.call(arguments)?;
    if result.is_none() { Ok(()) } else { reject_result(site, result) }
}

/// Raises `TypeError` unless the method `name` has returned `None`.
#[inline(always)]
pub fn expect_none(name: &str, value: &Bound<'_, PyAny>) -> BoxedResult<()> {
    if value.is_none() { Ok(()) } else { Err(create_return_error(name, "None", value).into()) }
}

/// Returns the `TypeError` for a method `name` that has returned `value`.
#[cold]
pub fn create_return_error(name: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    let help = match name {
        "output" => "; send a message with `y.port.send(message)`",
        "results" => "; report a result with `out.report(name, value)`",
        "internal" | "external" | "confluent" => "; a transition changes `self`",
        _ => "",
    };
    PyTypeError::new_err(format!("`{name}` must return {expected}, not {}{help}", get_type_name(value)))
}
