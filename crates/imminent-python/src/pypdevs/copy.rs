//! Gives each receiver its own copy of a message. The result equals a round trip through `pickle`, which is slower.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};

/// A deeper message is left to `pickle`, which has a recursion limit.
const MAX_DEPTH: usize = 32;
/// A message with more mutable objects is left to `pickle`, since the memo is searched linearly.
const MAX_OBJECT_COUNT: usize = 64;
const MAX_CACHED_CLASSES: usize = 1024;

/// The argument of `setMessageCopy`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum CopyMethod {
    #[default]
    Pickle,
    /// The message's own `copy` method.
    Custom,
    None,
}

/// How `pickle` treats the instances of a class.
enum ClassKind {
    /// It stores a reference, or the instances cannot change.
    Shared,
    /// It calls this `__new__`, and fills the instance's dictionary.
    Plain(Py<PyAny>),
    Custom,
}

#[derive(Default)]
pub struct Copier {
    pub method: CopyMethod,
    /// By the address of the class, which the entry keeps alive.
    classes: HashMap<usize, (Py<PyType>, ClassKind), foldhash::fast::FixedState>,
    /// The address and the copy of each mutable object so far, so that shared references stay shared.
    memo: Vec<(usize, Py<PyAny>)>,
}

#[inline]
fn is_scalar(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_none()
}

impl Copier {
    /// Applies the method to a message of Classic DEVS.
    #[inline]
    pub fn copy_message<'py>(&mut self, message: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match self.method {
            CopyMethod::Pickle => self.copy_deeply(message),
            CopyMethod::Custom => message.call_method0(intern!(message.py(), "copy")),
            CopyMethod::None => Ok(message),
        }
    }

    /// Applies the method to the messages on one port.
    #[inline]
    pub fn copy_bag<'py>(&mut self, bag: Bound<'py, PyList>) -> PyResult<Bound<'py, PyAny>> {
        match self.method {
            CopyMethod::Pickle if !bag.iter().all(|message| is_scalar(&message)) => {
                self.copy_deeply(bag.into_any())
            }
            CopyMethod::Custom => {
                let copies =
                    bag.iter().map(|message| self.copy_message(message)).collect::<PyResult<Vec<_>>>()?;
                PyList::new(bag.py(), copies).map(Bound::into_any)
            }
            _ => Ok(bag.into_any()),
        }
    }

    /// Returns a deep copy, whatever the method is.
    pub fn copy_deeply<'py>(&mut self, value: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let copy = self.try_copy(value.clone(), 0);
        self.memo.clear();
        copy?.map_or_else(|| get_helpers(value.py())?.call_method1("copy_by_pickle", (value,)), Ok)
    }

    /// Returns `None` if `value` contains anything that only `pickle` can copy.
    #[inline]
    fn try_copy<'py>(
        &mut self,
        value: Bound<'py, PyAny>,
        depth: usize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        if is_scalar(&value) { Ok(Some(value)) } else { self.try_copy_compound(value, depth + 1) }
    }

    fn try_copy_compound<'py>(
        &mut self,
        value: Bound<'py, PyAny>,
        depth: usize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, address) = (value.py(), value.as_ptr().addr());
        if let Some((_, copy)) = self.memo.iter().find(|(original, _)| *original == address) {
            return Ok(Some(copy.bind(py).clone()));
        }
        if depth > MAX_DEPTH || self.memo.len() > MAX_OBJECT_COUNT {
            return Ok(None);
        }
        if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            if tuple.iter().all(|item| is_scalar(&item)) {
                return Ok(Some(value));
            }
            let items =
                tuple.iter().map(|item| self.try_copy(item, depth)).collect::<PyResult<Option<Vec<_>>>>()?;
            let copy = items.map(|items| PyTuple::new(py, items).map(Bound::into_any)).transpose()?;
            self.memo.extend(copy.clone().map(|copy| (address, copy.unbind())));
            return Ok(copy);
        }
        if let Ok(list) = value.cast_exact::<PyList>() {
            let copy = list.get_slice(0, list.len());
            self.memo.push((address, copy.clone().into_any().unbind()));
            for (index, item) in copy.iter().enumerate().filter(|(_, item)| !is_scalar(item)) {
                let Some(item) = self.try_copy(item, depth)? else { return Ok(None) };
                copy.set_item(index, item)?;
            }
            return Ok(Some(copy.into_any()));
        }
        let (fields, copy) = match value.cast_exact::<PyDict>() {
            Ok(dictionary) => (dictionary.copy()?, None),
            Err(_) => match self.classify(&value.get_type())? {
                ClassKind::Shared => return Ok(Some(value)),
                ClassKind::Custom => return Ok(None),
                ClassKind::Plain(create) => {
                    let fields = value.getattr(intern!(py, "__dict__"))?.cast_into::<PyDict>()?.copy()?;
                    let copy = create.bind(py).call1((value.get_type(),))?;
                    copy.setattr(intern!(py, "__dict__"), &fields)?;
                    (fields, Some(copy))
                }
            },
        };
        let copy = copy.unwrap_or_else(|| fields.clone().into_any());
        self.memo.push((address, copy.clone().unbind()));
        // Replacing a value does not change the size of the dictionary, so the iteration stays valid.
        for (key, item) in fields.iter().filter(|(key, item)| !(is_scalar(item) && is_scalar(key))) {
            let Some(item) = self.try_copy(item, depth)?.filter(|_| is_scalar(&key)) else { return Ok(None) };
            fields.set_item(key, item)?;
        }
        Ok(Some(copy))
    }

    fn classify(&mut self, class: &Bound<'_, PyType>) -> PyResult<&ClassKind> {
        if self.classes.len() > MAX_CACHED_CLASSES {
            self.classes.clear();
        }
        let entry = match self.classes.entry(class.as_ptr().addr()) {
            std::collections::hash_map::Entry::Occupied(entry) => entry.into_mut(),
            std::collections::hash_map::Entry::Vacant(entry) => {
                let kind = match get_helpers(class.py())?.call_method1("classify", (class,))?.extract()? {
                    "shared" => ClassKind::Shared,
                    "plain" => ClassKind::Plain(class.getattr("__new__")?.unbind()),
                    _ => ClassKind::Custom,
                };
                entry.insert((class.clone().unbind(), kind))
            }
        };
        Ok(&entry.1)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.classes.values().try_for_each(|(class, _)| visit.call(class))
    }
}

fn get_helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static MODULE: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    MODULE.import(py, "imminent.pypdevs", "_copy")
}
