//! Python classes as components of model files: `type = "models.py:Processor"`.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use imminent::dynamic::{AnyModel, Interface};
use imminent::formula::{Number, Syntax};
use imminent_config::arguments::{Argument, ArgumentContext, Arguments, ParseResult, ValueKind, collect_all};
use imminent_config::catalog::BlockType;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::BuildContext;
use super::component::inspect_model;
use crate::error::defer_exception;
use crate::names::intern_name;
use crate::ports::Ports;

thread_local! {
    /// Set whenever a model file on this thread refers to a Python class.
    pub static HAS_LOADED_CLASS: Cell<bool> = const { Cell::new(false) };
}

/// The name of a parameter, whether it is required, and the name of its type, which may be empty.
type ParameterDescription = (String, bool, String);

/// Runs the file at `path`, and returns the block type for its class or function `name`.
pub fn load_class(path: &Path, name: &str) -> Result<BlockType, String> {
    HAS_LOADED_CLASS.set(true);
    Python::attach(|py| create_block_type(py, path, name).map_err(|error| defer_exception(py, error)))
}

fn create_block_type(py: Python<'_>, path: &Path, name: &str) -> PyResult<BlockType> {
    let (class, parameters, has_other_keys): (Bound<'_, PyAny>, Vec<ParameterDescription>, bool) =
        py.import("imminent._classes")?.call_method1("load_class", (path, name))?.extract()?;
    let is_atomic = !class
        .cast::<pyo3::types::PyType>()
        .is_ok_and(|it| it.is_subclass_of::<super::Coupled>().unwrap_or(false));
    // The ports of a function's model, and those that are set on the instance, are not known yet.
    let known_ports = Ports::from_declarations(&class, is_atomic)
        .map_or_else(|_| Interface::of(&()).into(), |it| it.interface);
    let (class, types) = (Arc::new(class.unbind()), parameters.clone());
    let block = BlockType::dynamic(intern_name(name), &known_ports, move |arguments| {
        let values = collect_all(arguments.iter().map(|argument| {
            let type_name = types.iter().find(|(name, ..)| name == argument.name()).map_or("", |(.., it)| it);
            Ok((argument.name().to_owned(), read_value(argument, type_name, arguments.context())?))
        }))?;
        prepare_component(class.clone(), values, arguments)
    });
    let block = parameters.iter().fold(block, |block, (name, is_required, _)| match is_required {
        true => block.required(intern_name(name), "an argument of the Python class"),
        false => block.optional(intern_name(name), ""),
    });
    Ok(if has_other_keys { block.with_other_keys() } else { block })
}

/// Creates the first instance, for its ports, and returns those with the function that creates components.
fn prepare_component(
    class: Arc<Py<PyAny>>,
    values: Vec<(String, Value)>,
    arguments: &Arguments<'_>,
) -> ParseResult<(Interface, impl Fn() -> AnyModel + use<>)> {
    let create_instance = move |py: Python<'_>| {
        let model = class.bind(py).call((), Some(&convert_entries(py, &values)?))?;
        PyResult::Ok((inspect_model(&model)?, model.unbind()))
    };
    let first = Python::attach(|py| {
        create_instance(py).map_err(|error| arguments.reject(defer_exception(py, error)))
    })?;
    let (interface, first) = (Interface::clone(&first.0.ports.interface), Cell::new(Some(first)));
    let usage =
        arguments.context().names.get_job_usage().filter(|_| super::component::receives_jobs(&interface));
    usage.inspect(|usage| usage.require_visit_tracking());
    let context = BuildContext::default();
    Ok((interface, move || {
        Python::attach(|py| {
            let instance = first.take().map_or_else(|| create_instance(py), Ok);
            let component =
                instance.and_then(|(kind, model)| (kind.create)(model.bind(py), &kind.ports, &context));
            component.unwrap_or_else(|error| AnyModel::invalid(defer_exception(py, error)))
        })
    }))
}

/// An evaluated argument. Each instance gets its own Python objects for it.
enum Value {
    Flag(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Table(Vec<(String, Value)>),
}

impl From<Number> for Value {
    fn from(number: Number) -> Value {
        number.to_integer().map_or(Value::Float(number.to_f64()), Value::Integer)
    }
}

/// Evaluates an argument for a parameter of the type `type_name`. Without a type, a string that is a constant formula
/// becomes a number.
fn read_value(
    argument: Argument<'_>,
    type_name: &str,
    mut context: ArgumentContext<'_>,
) -> ParseResult<Value> {
    let read_item = |item| read_value(item, "", context);
    Ok(match (type_name, &argument.value()?.kind) {
        ("float", _) => Value::Float(argument.number()?),
        ("int", _) => argument.exact()?.into(),
        ("bool", _) | (_, ValueKind::Flag(_)) => Value::Flag(argument.flag()?),
        (_, &ValueKind::Number(number)) => number.into(),
        (_, ValueKind::List(_)) => Value::List(collect_all(argument.list()?.map(read_item))?),
        (_, ValueKind::Table(_)) => Value::Table(collect_all(
            argument.table()?.map(|entry| Ok((entry.name().into(), read_item(entry)?))),
        )?),
        (_, ValueKind::Text(text)) => {
            match text.syntax().ok().and_then(|it| Some((it, it.bind(&mut context).ok()?))) {
                Some((_, formula))
                    if type_name != "str"
                        && let Some(number) = formula.constant() =>
                {
                    number.into()
                }
                Some((syntax, formula)) if formula.is_random() => {
                    Value::Text(substitute_parameters(syntax, context))
                }
                _ => Value::Text(text.as_str().into()),
            }
        }
    })
}

/// Returns the text of a formula with each parameter replaced by its value, for `Random.draw`.
fn substitute_parameters(syntax: &Syntax, mut context: ArgumentContext<'_>) -> String {
    let (mut names, mut text) = (Vec::new(), syntax.text().to_owned());
    syntax.root().for_each_name(&mut |name, span| names.push((name, span)));
    names.sort_by_key(|(_, span)| std::cmp::Reverse(span.start));
    for (name, span) in names {
        if let Ok(number) = Syntax::parse(name).and_then(|name| name.bind_constant(&mut context)) {
            text.replace_range(
                span,
                &if number.to_f64() < 0.0 { format!("({number})") } else { number.to_string() },
            );
        }
    }
    text
}

fn convert_entries<'py>(py: Python<'py>, entries: &[(String, Value)]) -> PyResult<Bound<'py, PyDict>> {
    let dictionary = PyDict::new(py);
    entries.iter().try_for_each(|(key, value)| dictionary.set_item(key, convert_value(py, value)?))?;
    Ok(dictionary)
}

fn convert_value<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Flag(flag) => flag.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::List(items) => items
            .iter()
            .map(|item| convert_value(py, item))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        Value::Table(entries) => convert_entries(py, entries).map(Bound::into_any),
    }
}
