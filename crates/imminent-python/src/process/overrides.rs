//! Detects the methods that a subclass or an instance has replaced. The engine calls the others directly.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::cpython::{ClassVersion, get_instance_dictionary, has_instance_attributes, is_native_method};

/// A method that the engine calls, and that a program may replace.
#[derive(Clone, Copy)]
pub enum Method {
    Schedule,
    Step,
    DoPut,
    DoGet,
    TriggerPut,
    TriggerGet,
    Release,
}

impl Method {
    #[inline(always)]
    pub fn get_name(self, py: Python<'_>) -> &Bound<'_, PyString> {
        match self {
            Method::Schedule => intern!(py, "schedule"),
            Method::Step => intern!(py, "step"),
            Method::DoPut => intern!(py, "_do_put"),
            Method::DoGet => intern!(py, "_do_get"),
            Method::TriggerPut => intern!(py, "_trigger_put"),
            Method::TriggerGet => intern!(py, "_trigger_get"),
            Method::Release => intern!(py, "release"),
        }
    }
}

/// For each method, the latest version of an object's class in which it is known to be native.
#[derive(Default)]
pub struct OverrideCache([ClassVersion; Method::Release as usize + 1]);

impl OverrideCache {
    /// Returns whether `method` of `object`, which owns this cache, may be other than the native one.
    #[inline(always)]
    pub fn is_overridden(&self, object: &Bound<'_, PyAny>, method: Method) -> bool {
        !(self.0[method as usize].has_instance(object) && !has_instance_attributes(object))
            && self.find_override(object, method)
    }

    #[cold]
    #[inline(never)]
    fn find_override(&self, object: &Bound<'_, PyAny>, method: Method) -> bool {
        let (name, version) = (method.get_name(object.py()), &self.0[method as usize]);
        if !version.has_instance(object) {
            let class = object.get_type();
            if !class.getattr(name).is_ok_and(|attribute| is_native_method(&attribute)) {
                return true;
            }
            version.record(&class);
        }
        get_instance_dictionary(object).is_some_and(|dictionary| dictionary.contains(name).unwrap_or(true))
    }
}
