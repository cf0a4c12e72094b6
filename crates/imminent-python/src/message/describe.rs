//! Formats states and messages as text that contains no address, so that equal runs give equal traces.

use std::collections::HashSet;
use std::fmt::Write;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple, PyType};

use crate::error::get_type_name;

/// Beyond these limits a value is written as `...`.
const MAX_DEPTH: usize = 16;
const MAX_LENGTH: usize = 1 << 20;

/// The prefix of the attributes that the package itself sets on a model.
const INTERNAL_PREFIX: &str = "_imminent_";

/// Returns the class and the attributes of a model, without its port declarations.
#[pyfunction]
pub fn describe_state(model: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut writer = Writer::default();
    writer.write_instance(model, list_state_attributes(model)?)?;
    Ok(writer.text)
}

/// Returns the attributes of a model, without its port declarations.
pub fn list_state_attributes<'py>(model: &Bound<'py, PyAny>) -> PyResult<Attributes<'py>> {
    let mut attributes = get_attributes(model)?;
    attributes.retain(|(name, _)| name != "inputs" && name != "outputs");
    Ok(attributes)
}

/// Returns `repr(value)`, in which an instance of a class without `__repr__` shows its attributes.
pub fn describe_value(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut writer = Writer::default();
    writer.write_value(value)?;
    Ok(writer.text)
}

type Attributes<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// Returns the attributes in an instance's `__dict__` and `__slots__`.
pub(super) fn get_attributes<'py>(value: &Bound<'py, PyAny>) -> PyResult<Attributes<'py>> {
    let py = value.py();
    // An instance of an extension type has no such state.
    let state = match py.get_type::<PyAny>().call_method1(intern!(py, "__getstate__"), (value,)) {
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => return Ok(Vec::new()),
        state => state?,
    };
    let parts = state.cast::<PyTuple>().map_or_else(|_| vec![state.clone()], |parts| parts.iter().collect());
    let dictionaries = parts.iter().filter_map(|part| part.cast::<PyDict>().ok()?.copy().ok());
    let attributes =
        dictionaries.flatten().filter_map(|(name, item)| Some((name.extract::<String>().ok()?, item)));
    Ok(attributes.filter(|(name, _)| !name.starts_with(INTERNAL_PREFIX)).collect())
}

#[derive(Default)]
struct Writer {
    text: String,
    /// The addresses of the containers that are being written.
    enclosing: Vec<usize>,
    /// The addresses of the instances that have been written. Each shows its attributes once.
    written: HashSet<usize>,
}

impl Writer {
    fn write_value(&mut self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        static DEQUE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, class) = (value.py(), value.get_type());
        let has_default_repr = || {
            let name = intern!(py, "__repr__");
            PyResult::Ok(class.getattr(name)?.is(py.get_type::<PyAny>().getattr(name)?))
        };
        if value.is_exact_instance_of::<PyFloat>()
            || value.is_exact_instance_of::<PyInt>()
            || value.is_instance_of::<PyString>()
        {
            self.text += &value.repr()?.to_string_lossy();
        } else if value.is_exact_instance_of::<PyList>() {
            self.write_items(value, "[", "]")?;
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            self.write_items(value, "(", if tuple.len() == 1 { ",)" } else { ")" })?;
        } else if class.is(DEQUE.import(py, "collections", "deque")?) {
            self.write_items(value, "deque([", "])")?;
        } else if value.is_exact_instance_of::<PySet>() || value.is_exact_instance_of::<PyFrozenSet>() {
            self.write_set(value)?;
        } else if let Ok(dictionary) = value.cast_exact::<PyDict>() {
            self.write_group(value, ["{", "}"], dictionary.copy()?, |writer, (key, item)| {
                writer.write_value(&key)?;
                writer.text += ": ";
                writer.write_value(&item)
            })?;
        } else if class.hasattr(intern!(py, "time_advance"))?
            || class.hasattr(intern!(py, "getModelFullName"))?
        {
            // The state of another model is no part of this value.
            let _ = write!(self.text, "{}(...)", get_type_name(value));
        } else if has_default_repr()? {
            self.write_instance(value, get_attributes(value)?)?;
        } else {
            self.write_without_addresses(&value.repr()?.to_string_lossy());
        }
        Ok(())
    }

    fn write_items(&mut self, container: &Bound<'_, PyAny>, open: &str, close: &str) -> PyResult<()> {
        self.write_group(container, [open, close], container.try_iter()?, |writer, item| {
            writer.write_value(&item?)
        })
    }

    /// Sorts the items, since their order depends on addresses and on the process's hash seed.
    fn write_set(&mut self, set: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut texts = Vec::new();
        for item in set.try_iter()? {
            let start = self.text.len();
            self.write_group(set, ["", ""], [item?], |writer, item| writer.write_value(&item))?;
            texts.push(self.text.split_off(start));
        }
        texts.sort_unstable();
        self.text += &if texts.is_empty() { "set()".into() } else { format!("{{{}}}", texts.join(", ")) };
        Ok(())
    }

    fn write_instance(&mut self, instance: &Bound<'_, PyAny>, attributes: Attributes<'_>) -> PyResult<()> {
        self.text += &get_type_name(instance);
        if !self.written.insert(instance.as_ptr().addr()) {
            self.text += "(...)";
            return Ok(());
        }
        self.write_group(instance, ["(", ")"], attributes, |writer, (name, value)| {
            let _ = write!(writer.text, "{name}=");
            writer.write_value(&value)
        })
    }

    fn write_group<T>(
        &mut self,
        container: &Bound<'_, PyAny>,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        mut write_item: impl FnMut(&mut Writer, T) -> PyResult<()>,
    ) -> PyResult<()> {
        let address = container.as_ptr().addr();
        let is_elided = self.enclosing.len() == MAX_DEPTH || self.enclosing.contains(&address);
        self.text += open;
        self.enclosing.push(address);
        for (index, item) in items.into_iter().enumerate() {
            self.text += if index > 0 { ", " } else { "" };
            if is_elided || self.text.len() > MAX_LENGTH {
                self.text += "...";
                break;
            }
            write_item(self, item)?;
        }
        self.enclosing.pop();
        self.text += close;
        Ok(())
    }

    /// Writes `<function f at 0x7f00>` as `<function f>`.
    fn write_without_addresses(&mut self, text: &str) {
        for (index, piece) in text.split(" at 0x").enumerate() {
            self.text +=
                if index == 0 { piece } else { piece.trim_start_matches(|c: char| c.is_ascii_hexdigit()) };
        }
    }
}
