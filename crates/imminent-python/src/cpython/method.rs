//! Calls a method of a Python class without looking it up each time.
//!
//! The guards are those of the interpreter's own inline caches: the class has not changed, and the instance has no
//! attribute that hides the method. If the layouts that they read are unknown, each call is a general one.

use std::cell::Cell;
use std::ptr::{null, null_mut};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use super::instance::{Lookup, MANAGED_DICTIONARY_OFFSET, SharedKeys, look_up_name};
use super::{BoxedError, BoxedResult, GilBound, get_class_version_of};

const CACHE_SIZE: usize = 128;

/// The result of a lookup in one version of one class.
#[derive(Clone, Copy)]
struct Entry {
    /// A class version, or `u64::MAX`.
    class_version: u64,
    /// The class keeps it alive until its version changes. It is null if each call needs a lookup.
    function: *mut ffi::PyFunctionObject,
    /// The class keeps them alive.
    keys: *const SharedKeys,
    /// The number of shared keys at that time, of which none is the method's name.
    key_count: isize,
}

// SAFETY: The pointers are used only under the interpreter lock.
unsafe impl Send for Entry {}

impl Entry {
    const EMPTY: Entry = Entry { class_version: u64::MAX, function: null_mut(), keys: null(), key_count: 0 };
}

/// The name of a method, with a cache of its functions by class.
pub struct CachedMethod {
    name: &'static str,
    interned_name: PyOnceLock<Py<PyString>>,
    entries: GilBound<[Cell<Entry>; CACHE_SIZE]>,
}

/// A [`CachedMethod`] with a copy of its entry for the latest object. The call can then begin before that object's class
/// has been read.
pub struct CallSite {
    pub method: &'static CachedMethod,
    entry: Cell<Entry>,
}

impl CallSite {
    pub fn new(method: &'static CachedMethod) -> CallSite {
        CallSite { method, entry: Cell::new(Entry::EMPTY) }
    }

    /// Has the effect of [`CachedMethod::call`].
    #[inline(always)]
    pub fn call<'py, const N: usize>(
        &self,
        arguments: [&Bound<'py, PyAny>; N],
    ) -> BoxedResult<Bound<'py, PyAny>> {
        self.method.call_with_entry(&self.entry, arguments)
    }

    /// Returns the Python function that [`call`](Self::call) would call for `object`, if that is cached.
    #[inline(always)]
    pub(super) fn find_function<'py>(&self, object: &Bound<'py, PyAny>) -> Option<Function<'py>> {
        let (function, _) = self.method.find_function(self.entry.get(), object)?;
        // SAFETY: It is a live Python function.
        unsafe { Bound::from_borrowed_ptr_or_opt(object.py(), function) }.map(Function)
    }

    /// Returns the address of the code object of that function.
    #[inline(always)]
    pub(super) fn find_code_address(&self, object: &Bound<'_, PyAny>) -> Option<usize> {
        let (function, _) = self.method.find_function(self.entry.get(), object)?;
        // SAFETY: It is a live Python function.
        Some(unsafe { (*function.cast::<ffi::PyFunctionObject>()).func_code }.addr())
    }
}

/// A function that is written in Python.
pub(super) struct Function<'py>(Bound<'py, PyAny>);

impl<'py> Function<'py> {
    #[inline(always)]
    pub fn get_code(&self) -> Bound<'py, PyAny> {
        // SAFETY: Each function has a code object.
        unsafe {
            Bound::from_borrowed_ptr(
                self.0.py(),
                (*self.0.as_ptr().cast::<ffi::PyFunctionObject>()).func_code,
            )
        }
    }

    #[inline(always)]
    pub fn get_globals(&self) -> Bound<'py, PyAny> {
        // SAFETY: Each function has a dictionary of global variables.
        unsafe {
            Bound::from_borrowed_ptr(
                self.0.py(),
                (*self.0.as_ptr().cast::<ffi::PyFunctionObject>()).func_globals,
            )
        }
    }
}

impl CachedMethod {
    pub const fn new(name: &'static str) -> CachedMethod {
        let entries = GilBound::new([const { Cell::new(Entry::EMPTY) }; CACHE_SIZE]);
        CachedMethod { name, interned_name: PyOnceLock::new(), entries }
    }

    /// Returns the method's name.
    pub fn get_name(&self) -> &'static str {
        self.name
    }

    /// Has the effect of `arguments[0].name(*arguments[1:])`.
    #[inline(always)]
    pub fn call<'py, const N: usize>(
        &self,
        arguments: [&Bound<'py, PyAny>; N],
    ) -> BoxedResult<Bound<'py, PyAny>> {
        self.call_with_entry(self.get_entry(arguments[0].py(), get_class_version_of(arguments[0])), arguments)
    }

    /// `entry` must be empty or from this method.
    #[inline(always)]
    fn call_with_entry<'py, const N: usize>(
        &self,
        entry: &Cell<Entry>,
        arguments: [&Bound<'py, PyAny>; N],
    ) -> BoxedResult<Bound<'py, PyAny>> {
        let (object, pointers) = (arguments[0], arguments.map(Bound::as_ptr));
        // SAFETY: The arguments are live objects. `find_function` returns a live Python function, whose frame takes a
        // reference to it before any code runs.
        unsafe {
            let result = match self.find_function(entry.get(), object) {
                Some((function, vectorcall)) => vectorcall(function, pointers.as_ptr(), N, null_mut()),
                None => self.call_after_lookup(entry, object, &pointers),
            };
            Bound::from_owned_ptr_or_opt(object.py(), result).ok_or_else(|| BoxedError::fetch(object.py()))
        }
    }

    #[inline(always)]
    fn get_entry<'a>(&'a self, py: Python<'a>, class_version: u32) -> &'a Cell<Entry> {
        &self.entries.get(py)[class_version as usize % CACHE_SIZE]
    }

    fn get_interned_name<'a, 'py>(&'a self, py: Python<'py>) -> &'a Bound<'py, PyString> {
        self.interned_name.get_or_init(py, || PyString::intern(py, self.name).unbind()).bind(py)
    }

    /// Returns the cached function and its entry point, if a lookup in `object` would find that function.
    #[inline(always)]
    fn find_function(
        &self,
        entry: Entry,
        object: &Bound<'_, PyAny>,
    ) -> Option<(*mut ffi::PyObject, ffi::vectorcallfunc)> {
        let is_current = || u64::from(get_class_version_of(object)) == entry.class_version;
        if !is_current() || entry.function.is_null() {
            return None;
        }
        // SAFETY: No two classes have the same version, so `resolve` has checked the layout of this one.
        unsafe {
            let dictionary =
                object.as_ptr().cast::<*mut ffi::PyObject>().offset(MANAGED_DICTIONARY_OFFSET).read();
            // In CPython 3.12, an odd pointer is that of the attributes' values.
            let is_visible = match dictionary.is_null() || dictionary.addr() % 2 == 1 {
                true => (*entry.keys).key_count == entry.key_count,
                false => {
                    std::hint::cold_path();
                    self.is_absent_from(Bound::from_borrowed_ptr_or_opt(object.py(), dictionary)?)
                        && is_current()
                }
            };
            is_visible.then(|| Some((entry.function.cast(), (*entry.function).vectorcall?)))?
        }
    }

    /// It may run any code, to compare a key that is not a string.
    #[inline(never)]
    fn is_absent_from(&self, dictionary: Bound<'_, PyAny>) -> bool {
        let name = self.get_interned_name(dictionary.py());
        dictionary.cast_exact::<PyDict>().is_ok_and(|it| matches!(it.contains(name), Ok(false)))
    }

    /// Updates the cache if it is out of date, copies its entry to `own_entry`, and makes the general call.
    ///
    /// # Safety
    /// `arguments` must be live objects, starting with `object`.
    #[cold]
    #[inline(never)]
    unsafe fn call_after_lookup(
        &self,
        own_entry: &Cell<Entry>,
        object: &Bound<'_, PyAny>,
        arguments: &[*mut ffi::PyObject],
    ) -> *mut ffi::PyObject {
        let name = self.get_interned_name(object.py());
        let version = get_class_version_of(object);
        let (entry, class_version) = (self.get_entry(object.py(), version), u64::from(version));
        let Entry { function, keys, key_count, .. } = entry.get();
        // SAFETY: If the entry has a function and the version of a live class, that keeps its keys alive.
        let is_valid = entry.get().class_version == class_version
            && (function.is_null() || unsafe { (*keys).key_count } == key_count);
        if version != 0 && !is_valid {
            entry.set(Entry { class_version, ..resolve(&object.get_type(), name).unwrap_or(Entry::EMPTY) });
        }
        own_entry.set(entry.get());
        // SAFETY: The caller guarantees it.
        unsafe {
            ffi::PyObject_VectorcallMethod(name.as_ptr(), arguments.as_ptr(), arguments.len(), null_mut())
        }
    }
}

/// Returns an entry without a version for the Python function that `class` has for `name`, if the guards apply.
#[cold]
fn resolve(class: &Bound<'_, PyType>, name: &Bound<'_, PyString>) -> Option<Entry> {
    let Lookup { keys, key_index: None, class_attribute: Some(attribute) } = look_up_name(class, name)?
    else {
        return None;
    };
    // SAFETY: The attribute is a live object, and the class keeps its keys alive.
    let (is_function, key_count) =
        unsafe { (ffi::PyFunction_Check(attribute.as_ptr()) != 0, (*keys).key_count) };
    is_function.then_some(Entry { function: attribute.as_ptr().cast(), keys, key_count, ..Entry::EMPTY })
}
