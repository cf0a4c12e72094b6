//! Evaluates a method that only returns an attribute, a global variable or a constant, without creating a frame.
//!
//! Most models' `time_advance` is such a method, and the frame costs several times as much as its body.

use std::cell::{Cell, RefCell};

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyModule, PyString};

use super::instance::InstanceAttribute;
use super::method::Function;
use super::{BoxedError, BoxedResult, CachedMethod, CallSite, find_exact};

/// An expression such as `self.state.sigma`.
struct AttributePath {
    root: Root,
    attributes: Vec<Py<PyString>>,
}

enum Root {
    /// It has the position of the first attribute, if that is known.
    Instance(Option<InstanceAttribute>),
    Global(Py<PyString>),
    Constant(Py<PyAny>),
}

impl AttributePath {
    /// Returns the expression that `code` returns, if it does nothing else. `object` is a typical `self`.
    fn parse(code: &Bound<'_, PyAny>, object: &Bound<'_, PyAny>) -> PyResult<Option<AttributePath>> {
        static FUNCTION: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let path = FUNCTION.import(code.py(), "imminent._getters", "find_attribute_path")?.call1((code,))?;
        let Some((kind, operand, attributes)) =
            path.extract::<Option<(String, Bound<'_, PyAny>, Vec<Py<PyString>>)>>()?
        else {
            return Ok(None);
        };
        let root = match &*kind {
            "instance" => Root::Instance(
                attributes.first().and_then(|name| InstanceAttribute::locate(object, name.bind(code.py()))),
            ),
            "global" => Root::Global(operand.extract()?),
            _ => Root::Constant(operand.unbind()),
        };
        Ok(Some(AttributePath { root, attributes }))
    }

    /// Returns `None` if a name is missing. The method itself then finds a built-in name, or raises the exception.
    #[inline(always)]
    fn evaluate<'py>(
        &self,
        function: &Function<'py>,
        object: &Bound<'py, PyAny>,
    ) -> Option<BoxedResult<Bound<'py, PyAny>>> {
        let (mut attributes, py) = (self.attributes.iter(), object.py());
        let mut value = match &self.root {
            Root::Instance(Some(first)) if let Some(value) = first.read(object) => {
                attributes.next();
                value
            }
            Root::Instance(_) => object.clone(),
            Root::Global(name) => find_item(&function.get_globals(), name)?,
            Root::Constant(constant) => constant.bind(py).clone(),
        };
        for name in attributes {
            value = match read_attribute(&value, name) {
                Ok(value) => value,
                Err(error) => return filter_missing_attribute(py, error).map(Err),
            };
        }
        Some(Ok(value))
    }
}

#[inline(always)]
fn find_item<'py>(dictionary: &Bound<'py, PyAny>, name: &Py<PyString>) -> Option<Bound<'py, PyAny>> {
    find_exact::<PyDict>(dictionary)?.get_item(name).ok()?
}

/// Has the effect of `getattr`, for a name that is not special.
#[inline(always)]
fn read_attribute<'py>(object: &Bound<'py, PyAny>, name: &Py<PyString>) -> PyResult<Bound<'py, PyAny>> {
    let global = find_exact::<PyModule>(object).and_then(|module| find_item(&module.dict(), name));
    global.map_or_else(|| object.getattr(name), Ok)
}

#[cold]
#[inline(never)]
fn filter_missing_attribute(py: Python<'_>, error: PyErr) -> Option<BoxedError> {
    (!error.is_instance_of::<PyAttributeError>(py)).then(|| error.into())
}

/// A [`CallSite`] for a method without arguments.
pub struct GetterSite {
    site: CallSite,
    /// The code object of the latest call, and its expression.
    latest: RefCell<Option<(Py<PyAny>, Option<AttributePath>)>>,
    /// The address of that code object and the attribute, if the expression is one attribute of `self`.
    latest_attribute: Cell<Option<(usize, InstanceAttribute)>>,
}

impl GetterSite {
    pub fn new(method: &'static CachedMethod) -> GetterSite {
        GetterSite {
            site: CallSite::new(method),
            latest: RefCell::new(None),
            latest_attribute: Cell::new(None),
        }
    }

    /// Has the effect of [`CallSite::call`]. If `may_inline`, no debugger or profiler needs to see the call.
    #[inline(always)]
    pub fn call<'py>(&self, object: &Bound<'py, PyAny>, may_inline: bool) -> BoxedResult<Bound<'py, PyAny>> {
        if may_inline
            && let Some((code_address, attribute)) = self.latest_attribute.get()
            && self.site.find_code_address(object) == Some(code_address)
            && let Some(value) = attribute.read(object)
        {
            return Ok(value);
        }
        self.call_in_general(object, may_inline)
    }

    #[inline(never)]
    fn call_in_general<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        may_inline: bool,
    ) -> BoxedResult<Bound<'py, PyAny>> {
        if may_inline && let Some(function) = self.site.find_function(object) {
            let latest = self.latest.borrow();
            match &*latest {
                Some((code, path)) if function.get_code().is(code) => {
                    if let Some(result) = path.as_ref().and_then(|path| path.evaluate(&function, object)) {
                        return result;
                    }
                }
                _ => {
                    drop(latest);
                    self.parse_code(function.get_code(), object)?;
                }
            }
        }
        self.site.call([object])
    }

    #[cold]
    #[inline(never)]
    fn parse_code(&self, code: Bound<'_, PyAny>, object: &Bound<'_, PyAny>) -> BoxedResult<()> {
        let path = AttributePath::parse(&code, object)?;
        self.latest_attribute.set(match &path {
            Some(AttributePath { root: Root::Instance(Some(first)), attributes })
                if attributes.len() == 1 =>
            {
                Some((code.as_ptr().addr(), *first))
            }
            _ => None,
        });
        drop(self.latest.replace(Some((code.unbind(), path))));
        Ok(())
    }
}
