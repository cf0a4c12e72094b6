//! Reads and changes a list without a call.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::{BoxedResult, Slot, find_exact};

impl Slot {
    /// Returns whether the object is an empty list of Python's own type.
    #[inline(always)]
    pub fn holds_empty_list(&self, py: Python<'_>) -> bool {
        // SAFETY: `py` proves the lock, and no Python code runs meanwhile.
        let object = unsafe { &*self.0.get() }.as_ref();
        object.and_then(|object| find_exact::<PyList>(object.bind(py))).is_some_and(|list| list.len() == 0)
    }
}

/// Returns `list[index]`, unless `index` is out of range.
#[inline(always)]
pub fn get_list_item<'py>(list: &Bound<'py, PyList>, index: usize) -> Option<Bound<'py, PyAny>> {
    // SAFETY: The index is in range.
    (index < list.len()).then(|| unsafe { list.get_item_unchecked(index) })
}

/// Returns the index of the first item of `list` that is the object `item`.
#[inline(always)]
pub fn find_list_item(list: &Bound<'_, PyList>, item: &Bound<'_, PyAny>) -> Option<usize> {
    const CHUNK_LENGTH: usize = 16;
    let (raw, length) = (list.as_ptr().cast::<ffi::PyListObject>(), list.len());
    // SAFETY: A list that is not empty has a buffer with `length` items, and no Python code runs meanwhile.
    let items = (length > 0).then(|| unsafe { std::slice::from_raw_parts((*raw).ob_item, length) })?;
    // The compiler vectorizes the search of a whole chunk.
    let is_absent =
        |chunk: &&[_; CHUNK_LENGTH]| !chunk.iter().fold(false, |found, &it| found | (it == item.as_ptr()));
    let start = items.as_chunks().0.iter().take_while(is_absent).count() * CHUNK_LENGTH;
    items[start..].iter().position(|&it| it == item.as_ptr()).map(|index| start + index)
}

/// Calls `list.append(item)`.
#[inline(always)]
pub fn append_list_item<'py>(list: &Bound<'py, PyList>, item: &Bound<'py, PyAny>) -> BoxedResult<()> {
    #[inline(never)]
    fn grow_and_append<'py>(list: &Bound<'py, PyList>, item: &Bound<'py, PyAny>) -> BoxedResult<()> {
        Ok(list.append(item)?)
    }
    let raw = list.as_ptr().cast::<ffi::PyListObject>();
    // SAFETY: The buffer has `allocated` elements, and the list takes over the new reference.
    unsafe {
        let length = (*raw).ob_base.ob_size;
        if length >= (*raw).allocated {
            return grow_and_append(list, item);
        }
        (*raw).ob_item.offset(length).write(item.clone().into_ptr());
        (*raw).ob_base.ob_size = length + 1;
    }
    Ok(())
}

/// Calls `list.pop(index)`. A short list keeps its buffer, so a queue that empties and refills does not allocate.
#[inline(always)]
pub fn pop_list_item<'py>(list: &Bound<'py, PyList>, index: usize) -> BoxedResult<Bound<'py, PyAny>> {
    const MAX_KEPT_CAPACITY: isize = 64;
    #[inline(never)]
    fn pop_and_shrink<'py>(list: &Bound<'py, PyList>, index: usize) -> BoxedResult<Bound<'py, PyAny>> {
        Ok(list.call_method1(pyo3::intern!(list.py(), "pop"), (index,))?)
    }
    let length = list.len();
    // SAFETY: The list owns `length` items. One reference moves to the result, and no Python code runs meanwhile.
    unsafe {
        let raw = list.as_ptr().cast::<ffi::PyListObject>();
        if index >= length || ((*raw).allocated > MAX_KEPT_CAPACITY && (*raw).allocated > 4 * length as isize)
        {
            return pop_and_shrink(list, index);
        }
        let position = (*raw).ob_item.add(index);
        let item = position.read();
        if index + 1 < length {
            position.copy_from(position.add(1), length - index - 1);
        }
        (*raw).ob_base.ob_size -= 1;
        Ok(Bound::from_owned_ptr(list.py(), item))
    }
}
