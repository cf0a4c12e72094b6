//! The clock of an environment, which keeps Python's number types.

use std::cell::Cell;
use std::cmp::Ordering;

use imminent::Time;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

use crate::cpython::{find_exact, read_digit};

/// A float holds every integer below this magnitude exactly.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// How a number is stored. Its size leaves no padding in an [`Instant`], which would be copied in small pieces.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(u32)]
pub enum NumberKind {
    /// An `int` that a float holds exactly.
    #[default]
    Integer,
    Float,
    /// An instance of a subclass of `float`, such as NumPy's `float64`. It compares as its value does.
    FloatObject,
    /// Any other type, such as `Fraction`, or a large `int`.
    Object,
}

/// Returns the value of an exact `float` or of a small exact `int`.
#[inline(always)]
pub fn extract_native(number: &Bound<'_, PyAny>) -> Option<(f64, NumberKind)> {
    #[inline(never)]
    fn extract_integer(integer: &Bound<'_, PyInt>) -> f64 {
        integer.extract::<i64>().map_or(f64::INFINITY, |value| value as f64)
    }
    if let Some(float) = find_exact::<PyFloat>(number) {
        return Some((float.value(), NumberKind::Float));
    }
    let integer = find_exact(number)?;
    let value = match read_digit(integer) {
        Some(digit) => digit.into(),
        None => Some(extract_integer(integer)).filter(|value| value.abs() < MAX_EXACT_INTEGER)?,
    };
    Some((value, NumberKind::Integer))
}

/// Return the nearest tick of a model to `time`, as an `int` that is not negative, or else infinity.
#[pyfunction]
pub fn convert_to_ticks<'py>(time: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = time.py();
    if let Some((value, _)) = extract_native(time)
        && let ticks @ ..MAX_EXACT_INTEGER = (value * Time::TICKS_PER_UNIT as f64).round_ties_even()
    {
        return Ok(PyInt::new(py, ticks as u64).into_any());
    } else if time.eq(f64::INFINITY)? {
        return Ok(PyFloat::new(py, f64::INFINITY).into_any());
    }
    let ticks = py.import("builtins")?.call_method1("round", (time.mul(Time::TICKS_PER_UNIT)?,))?;
    Ok(if ticks.lt(0)? { PyInt::new(py, 0).into_any() } else { ticks })
}

/// An [`Instant`] whose kind is `Integer` or `Float`, and whose value is not NaN.
#[derive(Clone, Copy)]
pub struct NativeInstant {
    pub value: f64,
    /// The priority, above 32 bits that tell whether the time is a `float`. Two fields would be written separately and
    /// copied together, which stalls the processor.
    rank: i64,
}

impl NativeInstant {
    #[inline(always)]
    pub fn new((value, kind): (f64, NumberKind), priority: i32) -> Self {
        NativeInstant { value, rank: i64::from(priority) << 32 | i64::from(kind != NumberKind::Integer) }
    }

    #[inline(always)]
    pub fn get_kind(self) -> NumberKind {
        if self.rank as u32 == 0 { NumberKind::Integer } else { NumberKind::Float }
    }

    #[inline(always)]
    pub fn get_priority(self) -> i32 {
        (self.rank >> 32) as i32
    }

    /// Returns the sum of two native numbers as Python would compute it, unless that is NaN or a large `int`.
    #[inline(always)]
    pub fn from_sum(time: (f64, NumberKind), delay: (f64, NumberKind), priority: i32) -> Option<Self> {
        let value = time.0 + delay.0;
        match (time.1, delay.1) {
            (NumberKind::Integer, NumberKind::Integer) => (value.abs() < MAX_EXACT_INTEGER)
                .then_some(NativeInstant::new((value, NumberKind::Integer), priority)),
            _ => (!value.is_nan()).then_some(NativeInstant::new((value, NumberKind::Float), priority)),
        }
    }
}

impl Ord for NativeInstant {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.value
            .partial_cmp(&other.value)
            .unwrap_or(Ordering::Equal)
            .then(self.get_priority().cmp(&other.get_priority()))
    }
}

/// The operators are faster than their defaults, which match on an `Ordering`.
impl PartialOrd for NativeInstant {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    #[inline(always)]
    fn lt(&self, other: &Self) -> bool {
        self.value < other.value || (self.value <= other.value && self.get_priority() < other.get_priority())
    }

    #[inline(always)]
    fn le(&self, other: &Self) -> bool {
        !other.lt(self)
    }
}

impl PartialEq for NativeInstant {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for NativeInstant {}

impl From<NativeInstant> for Instant {
    fn from(time: NativeInstant) -> Instant {
        Instant { value: time.value, priority: time.get_priority(), kind: time.get_kind(), object: None }
    }
}

/// A time and a priority, which together order the events.
pub struct Instant {
    /// The nearest float, or NaN if there is none. Rounding preserves order, so only ties need the object.
    pub value: f64,
    pub priority: i32,
    pub kind: NumberKind,
    /// The time, if `kind` is `FloatObject` or `Object`.
    pub object: Option<Py<PyAny>>,
}

thread_local! {
    /// The exception of a comparison, which `Ord` cannot return.
    static COMPARISON_ERROR: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Raises the exception of any comparison of instants since the last call.
pub fn check_comparisons() -> PyResult<()> {
    COMPARISON_ERROR.take().map_or(Ok(()), Err)
}

impl Instant {
    pub fn from_object(time: &Bound<'_, PyAny>, priority: i32) -> Instant {
        match extract_native(time) {
            Some((value, kind)) => Instant { value, priority, kind, object: None },
            None => {
                let value = time.extract().unwrap_or(f64::NAN);
                let kind = if time.is_instance_of::<PyFloat>() {
                    NumberKind::FloatObject
                } else {
                    NumberKind::Object
                };
                Instant { value, priority, kind, object: Some(time.clone().unbind()) }
            }
        }
    }

    #[inline(always)]
    pub fn to_object<'py>(&self, py: Python<'py>) -> Bound<'py, PyAny> {
        match (&self.object, self.kind) {
            (Some(object), _) => object.bind(py).clone(),
            (None, NumberKind::Integer) => PyInt::new(py, self.value as i64).into_any(),
            (None, _) => PyFloat::new(py, self.value).into_any(),
        }
    }

    #[cold]
    fn compare_objects(&self, other: &Instant) -> Ordering {
        Python::attach(|py| {
            let (time, other) = (self.to_object(py), other.to_object(py));
            if time.is(&other) {
                return Ordering::Equal;
            }
            time.compare(other).unwrap_or_else(|error| {
                COMPARISON_ERROR.set(Some(error));
                Ordering::Equal
            })
        })
    }
}

impl Ord for Instant {
    #[inline(always)]
    fn cmp(&self, other: &Instant) -> Ordering {
        if self.value < other.value {
            Ordering::Less
        } else if self.value > other.value {
            Ordering::Greater
        } else if self.kind != NumberKind::Object && other.kind != NumberKind::Object {
            self.priority.cmp(&other.priority)
        } else {
            self.compare_objects(other).then(self.priority.cmp(&other.priority))
        }
    }
}

impl PartialOrd for Instant {
    #[inline(always)]
    fn partial_cmp(&self, other: &Instant) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Instant {
    fn eq(&self, other: &Instant) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Instant {}
