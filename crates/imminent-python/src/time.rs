//! Converts Python's numbers to model time.

use imminent::Time;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat};

use crate::cpython::{BoxedResult, find_exact};
use crate::error::get_type_name;

const TICK: f64 = 1.0 / Time::TICKS_PER_UNIT as f64;
/// Below it, `Time::try_new` cannot fail and makes no call.
const MAX_COMMON_TIME: f64 = 1e9;

/// An argument that is converted by [`extract_time`].
#[derive(Clone, Copy)]
pub struct TimeArgument(pub Time);

impl FromPyObject<'_, '_> for TimeArgument {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(TimeArgument(extract_time(&value)?))
    }
}

/// Converts a `float`, an `int`, a `Fraction` or a `Decimal` to the nearest tick, which may be zero.
///
/// # Errors
/// Raises `TypeError` for any other type, and `ValueError` for NaN or a negative time.
#[inline(always)]
pub fn extract_time(value: &Bound<'_, PyAny>) -> BoxedResult<Time> {
    match find_exact::<PyFloat>(value) {
        Some(float) => round_to_tick(float.value()),
        None => extract_other_time(value),
    }
}

#[inline(never)]
fn extract_other_time(value: &Bound<'_, PyAny>) -> BoxedResult<Time> {
    match value.cast::<PyFloat>() {
        Ok(float) => round_to_tick(float.value()),
        Err(_) => Ok(extract_exact_time(value)?),
    }
}

/// Converts a float to the nearest tick. A negative value of less than a tick is a rounding residue, and becomes zero.
///
/// # Errors
/// Raises `ValueError` for NaN or any other negative value.
#[inline(always)]
pub fn round_to_tick(units: f64) -> BoxedResult<Time> {
    #[inline(never)]
    fn round_rare_time(units: f64) -> BoxedResult<Time> {
        match units {
            _ if units < TICK / 2.0 && units > -TICK => Ok(Time::ZERO),
            _ => Time::try_new(units).map_err(|error| PyValueError::new_err(error.to_string()).into()),
        }
    }
    match units {
        TICK..MAX_COMMON_TIME if let Ok(time) = Time::try_new(units) => Ok(time),
        f64::INFINITY => Ok(Time::INFINITY),
        _ => round_rare_time(units),
    }
}

fn extract_exact_time(value: &Bound<'_, PyAny>) -> PyResult<Time> {
    let py = value.py();
    let units = match value.extract::<f64>() {
        Ok(units) if !value.is_instance_of::<PyBool>() => units,
        Err(error) if !error.is_instance_of::<PyTypeError>(py) => return Err(error),
        _ => {
            let message =
                format!("a time must be a number, such as `im.INFINITY`, not {}", get_type_name(value));
            return Err(PyTypeError::new_err(message));
        }
    };
    // A float is exact enough for a small integer, and shields the exact path from huge exponents.
    let is_in_range = (TICK / 4.0..=Time::MAX.as_f64()).contains(&units);
    let is_small_integer = units < 1e6 && units == f64::from(units as u32);
    let as_integer_ratio = intern!(py, "as_integer_ratio");
    if !is_in_range || is_small_integer || !value.hasattr(as_integer_ratio)? {
        return Ok(round_to_tick(units)?);
    }
    let [numerator, denominator]: [Bound<'_, PyAny>; 2] = value.call_method0(as_integer_ratio)?.extract()?;
    let half_ticks = numerator.mul(2 * Time::TICKS_PER_UNIT)?.floor_div(denominator)?;
    Ok(Time::from_wide_ticks(half_ticks.extract::<u128>()?.div_ceil(2)))
}
