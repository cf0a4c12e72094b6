//! Reads and overwrites a positive `int` of one digit without a call.
//!
//! The layout is private. So [`detect_integer_layout`] compares it with known values, and until that has succeeded,
//! each function here makes the general call.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::{GilBound, Slot};

/// The values that have one digit, and for which the interpreter has no preallocated object.
const ALLOCATED_VALUES: std::ops::Range<i64> = 1 << 12..1 << 30;

/// The part that every `int` has.
#[repr(C)]
struct Layout {
    header: ffi::PyObject,
    /// It encodes the sign and the number of digits.
    tag: usize,
    first_digit: u32,
}

/// The tags of an allocated and of a preallocated positive `int` of one digit. No `int` has the initial tag.
static TAGS: GilBound<Cell<[usize; 2]>> = GilBound::new(Cell::new([usize::MAX / 2; 2]));

/// Enables the direct access if sample values have the expected layout.
pub fn detect_integer_layout(py: Python<'_>) {
    let read_tag = |value: i64| {
        let integer = PyInt::new(py, value);
        let layout = integer.as_ptr().cast::<Layout>();
        // SAFETY: A nonzero `int` is at least this large.
        unsafe { (i64::from((*layout).first_digit) == value).then(|| (*layout).tag) }
    };
    if let [Some(tag), Some(last_tag), Some(preallocated_tag)] =
        [ALLOCATED_VALUES.start, ALLOCATED_VALUES.end - 1, 1].map(read_tag)
        && tag == last_tag
    {
        TAGS.get(py).set([tag, preallocated_tag]);
    }
}

/// Returns the value of `integer` if it is positive and has one digit, and the layout is known.
#[inline(always)]
pub fn read_digit(integer: &Bound<'_, PyInt>) -> Option<u32> {
    let (layout, [allocated, preallocated]) =
        (integer.as_ptr().cast::<Layout>(), TAGS.get(integer.py()).get());
    // SAFETY: Every `int` has a tag, and one with either of these has a digit.
    unsafe { ((*layout).tag == preallocated || (*layout).tag == allocated).then(|| (*layout).first_digit) }
}

impl Slot {
    /// Stores an `int`.
    #[inline(always)]
    pub fn set_integer(&self, py: Python<'_>, value: i64) {
        let unique = self.find_unique(py, &raw const ffi::PyLong_Type).map(<*mut _>::cast::<Layout>);
        // SAFETY: It is an `int` that no other code can observe, and its tag also describes `value`.
        unsafe {
            if let Some(layout) = unique
                && (*layout).tag == TAGS.get(py).get()[0]
                && ALLOCATED_VALUES.contains(&value)
            {
                return (*layout).first_digit = value as u32;
            }
        }
        self.set(PyInt::new(py, value));
    }
}
