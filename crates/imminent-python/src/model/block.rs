//! The blocks of the catalog, with arguments from Python.

use std::sync::{Arc, LazyLock};

use imminent::blocks::StandardCatalog;
use imminent::dynamic::{AnyModel, MessageType};
use imminent_config::arguments::{Entry, Span, Table, Value, ValueKind};
use imminent_config::catalog::{BlockType, Catalog};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyMapping, PyString};

use crate::error::{BuildError, convert_build_error, get_type_name};
use crate::message::{
    JOB, Job, NUMBER, OBJECT, PAIR, PythonObject, TEXT, convert_from_json, convert_to_json,
};
use crate::ports::Ports;

/// The standard blocks. The generic ones can also carry Python objects.
pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    imminent::catalog()
        .with_message::<PythonObject>("object")
        .with_python_loader(super::python_class::load_class)
});

/// Bounds the recursion on a list that contains itself.
const MAX_ARGUMENT_DEPTH: usize = 32;

/// The base class of the classes in `imminent.blocks`. An instance is immutable, and can be added any number of times.
#[pyclass(frozen, subclass, module = "imminent")]
pub struct Block {
    block_type: &'static BlockType,
    arguments: Table,
    span: Span,
    /// The message type that the arguments imply for the generic ports, unless it is the default, `float`.
    pub(super) implied_type: Option<&'static MessageType>,
    pub(super) ports: Arc<Ports>,
}

#[pymethods]
impl Block {
    #[new]
    fn new(type_name: &str, arguments: &Bound<'_, PyDict>) -> PyResult<Block> {
        let py = arguments.py();
        let block_type = CATALOG.block(type_name);
        let block_type =
            block_type.ok_or_else(|| PyValueError::new_err(format!("there is no block `{type_name}`")))?;
        let span = Span::from_text("", "");
        let arguments = convert_table(arguments.as_mapping(), &span, 0)?;
        let inferred_type = block_type.infer_message_type(&arguments, &|name| ["pi", "inf"].contains(&name));
        let is_generic = |port: &imminent::dynamic::Port| block_type.is_generic_port(&port.name);
        let alternatives = [JOB, TEXT, PAIR, OBJECT]
            .into_iter()
            .filter(|_| block_type.ports().outputs.ports().iter().any(is_generic));
        let configure =
            |message_type| Ok((message_type, block_type.instantiate(message_type, &arguments, &span)?.0));
        let (message_type, interface) = configure(inferred_type.unwrap_or(NUMBER))
            .or_else(|error| alternatives.filter_map(|it| configure(it).ok()).next().ok_or(error))
            .map_err(|error| convert_argument_error(py, error))?;
        let ports =
            Ports::new(py, interface).with_generic_ports(|name| block_type.is_generic_port(name)).into();
        Ok(Block {
            block_type,
            arguments,
            span,
            implied_type: (message_type != NUMBER).then_some(message_type),
            ports,
        })
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }
}

impl Block {
    /// Returns whether a formula among the arguments mentions the wait of a job.
    pub(super) fn reads_waits(&self) -> bool {
        fn mentions_wait(value: &Value) -> bool {
            match &value.kind {
                ValueKind::Text(text) => {
                    ["job.last_wait", "job.total_wait"].iter().any(|it| text.as_str().contains(it))
                }
                ValueKind::List(items) => items.iter().any(mentions_wait),
                ValueKind::Table(table) => table.0.iter().any(|entry| mentions_wait(&entry.value)),
                ValueKind::Number(_) | ValueKind::Flag(_) => false,
            }
        }
        self.arguments.0.iter().any(|entry| mentions_wait(&entry.value))
    }

    /// Creates a component whose generic ports carry `message_type`.
    pub(super) fn create(
        &self,
        py: Python<'_>,
        message_type: Option<&'static MessageType>,
        usage: &imminent_config::arguments::BlockUsage,
    ) -> PyResult<AnyModel> {
        let message_type = message_type.or(self.implied_type).unwrap_or(NUMBER);
        let result = self.block_type.instantiate_in(usage, message_type, &self.arguments, &self.span);
        result.map(|(_, model)| model).map_err(|error| convert_argument_error(py, error))
    }
}

/// Removes the source locations that refer to no file.
fn convert_argument_error(py: Python<'_>, mut error: imminent_config::arguments::BuildError) -> PyErr {
    for diagnostic in &mut error.diagnostics {
        if let Some(span) = diagnostic.span.take_if(|span| span.source.path.as_os_str().is_empty())
            && !span.source.text.is_empty()
            && !diagnostic.message.starts_with("invalid `")
        {
            diagnostic.message = format!("in `{}`: {}", span.source.text, diagnostic.message);
        }
    }
    convert_build_error(py, &error)
}

fn convert_table(mapping: &Bound<'_, PyMapping>, span: &Span, depth: usize) -> PyResult<Table> {
    let mut entries = Vec::new();
    for item in mapping.items()? {
        let (key, value): (String, Bound<'_, PyAny>) = item.extract()?;
        // `None` selects the default of a parameter.
        if !value.is_none() {
            entries.push(Entry {
                value: convert_value(&key, &value, span, depth + 1)?,
                key,
                span: span.clone(),
            });
        }
    }
    Ok(Table(entries))
}

/// Converts the argument `name`, or a value that is nested in it.
fn convert_value(name: &str, value: &Bound<'_, PyAny>, span: &Span, depth: usize) -> PyResult<Value> {
    let py = value.py();
    let kind = if depth > MAX_ARGUMENT_DEPTH {
        return Err(BuildError::new_err(format!(
            "`{name}` is nested more than {MAX_ARGUMENT_DEPTH} levels deep"
        )));
    } else if let Ok(flag) = value.cast::<PyBool>() {
        ValueKind::Flag(flag.is_true())
    } else if value.is_instance_of::<PyString>() || value.hasattr("__fspath__")? {
        let text = py.import("os")?.call_method1("fspath", (value,))?;
        return Ok(Value::with_label("", text.extract()?));
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        ValueKind::Table(convert_table(mapping, span, depth)?)
    } else if value.is_instance_of::<Job>() {
        return convert_value(name, &convert_from_json(py, &convert_to_json(value)?)?, span, depth);
    } else if value.len().is_ok() {
        let items = value.try_iter()?.map(|item| convert_value(name, &item?, span, depth + 1));
        ValueKind::List(items.collect::<PyResult<_>>()?)
    } else {
        let number = imminent::formula::Syntax::parse(&format_number(name, value)?)
            .and_then(|it| it.bind_constant(&mut []));
        ValueKind::Number(number.map_err(|_| BuildError::new_err(format!("`{name}` cannot be {value}")))?)
    };
    Ok(Value { kind, span: Span::from_text("", "") })
}

/// Returns a number as a formula with the same exact value. A float stands for its shortest decimal, as in a model file.
///
/// # Errors
/// Raises `TypeError` if `value`, which is the argument `name`, is not a number.
pub fn format_number(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(integer) = value.extract::<i128>() {
        return Ok(integer.to_string());
    }
    let Ok(number) = value.extract::<f64>() else {
        let actual = get_type_name(value);
        return Err(PyTypeError::new_err(format!(
            "`{name}` must be a number or a formula in a str, not {actual}"
        )));
    };
    let is_exact = number.is_finite() && !value.is_instance_of::<PyFloat>();
    Ok(if is_exact { value.str()?.to_string() } else { format!("{number:?}") })
}

/// Return the name, the description, the parameters, the ports and the results of each block.
#[pyfunction]
pub fn describe_blocks(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let describe = |block: &BlockType| {
        let parameters = block.parameters().iter().map(|parameter| {
            serde_json::json!({
                "name": parameter.name,
                "description": parameter.about,
                "is_required": parameter.is_required,
                "default": parameter.describe_default(),
                "words": parameter.words,
            })
        });
        let [inputs, outputs] = CATALOG.describe_ports(block);
        serde_json::json!({
            "name": block.name(),
            "summary": block.summary(),
            "description": block.description(),
            "parameters": Vec::from_iter(parameters),
            "inputs": inputs,
            "outputs": outputs,
            "results": block.results(),
        })
    };
    convert_from_json(py, &CATALOG.blocks().into_iter().map(describe).collect())
}
