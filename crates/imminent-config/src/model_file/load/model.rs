//! Parses the table of one model.

use imminent_core::dynamic::{Interface, Port, PortId};
use imminent_formula::{Binding, List};

use super::couplings::parse_couplings;
use super::study::take_study;
use super::time_base::{take_time, take_time_base};
use crate::arguments::{
    Argument, ArgumentContext, Diagnostic, Diagnostics, Entry, ParseResult, Span, Table, Value, ValueKind,
};
use crate::input::TimeBase;
use crate::model_file::definition::{Component, ComponentKind, Definition, Signature, Study};

const MODEL_KEYS: [&str; 5] = ["inputs", "outputs", "parameters", "components", "couplings"];
const FILE_KEYS: [&str; 9] =
    ["until", "warm_up", "time_unit", "start", "date_order", "models", "results", "scenarios", "study"];

type Resolve<'a> = dyn FnMut(Argument<'_>) -> ParseResult<ComponentKind> + 'a;

pub fn parse_definition(
    name: String,
    mut table: Table,
    (file, is_file): (usize, bool),
    resolve: &mut Resolve<'_>,
    diagnostics: &Diagnostics,
) -> Definition {
    let context = ArgumentContext { names: &(), diagnostics };
    let time_base = if is_file { take_time_base(&mut table, context) } else { TimeBase::new() };
    let [until, warm_up] = ["until", "warm_up"]
        .map(|key| is_file.then(|| take_time(&mut table, key, &time_base, context)).flatten());
    let [inputs, outputs] = ["inputs", "outputs"].map(|key| parse_ports(key, table.remove(key), context));
    let parameters = take_table(&mut table, "parameters", diagnostics);
    parameters.0.iter().for_each(|parameter| validate_parameter(parameter, diagnostics));
    let positions = parameters.0.iter().map(|parameter| parameter.key.clone()).zip(0..).collect();
    let study = if is_file { take_study(&mut table, &positions, context) } else { Study::default() };
    let entries = take_table(&mut table, "components", diagnostics).0.into_iter();
    let components: Vec<_> = entries.map(|entry| parse_component(entry, resolve, context)).collect();
    let couplings = parse_couplings(&take_table(&mut table, "couplings", diagnostics), &components, context);

    for Entry { key, span, .. } in &table.0 {
        let valid = MODEL_KEYS.into_iter().chain(FILE_KEYS.into_iter().filter(|_| is_file));
        let diagnostic = Diagnostic::new(span, format!("unknown key `{key}`")).suggest(key, valid);
        diagnostics.add(add_file_key_help(diagnostic, key));
    }
    let (ports, signature) = (Interface::new(inputs, outputs), Signature::default());
    let constant_defaults =
        Vec::from_iter(parameters.0.iter().map(|entry| bind_constant_default(&entry.value)));
    let computed_positions = (0..parameters.0.len()).filter(|&it| constant_defaults[it].is_none()).collect();
    Definition {
        name,
        is_file,
        file,
        until,
        warm_up,
        time_base,
        study,
        ports,
        parameters,
        positions,
        constant_defaults,
        computed_positions,
        components,
        couplings,
        signature,
    }
}

/// Returns the value of a valid default that reads no name and no file. The parser limits nesting, so recursion is safe.
fn bind_constant_default(value: &Value) -> Option<Binding> {
    match &value.kind {
        ValueKind::Number(number) if !number.to_f64().is_nan() => Some(Binding::Constant(*number)),
        ValueKind::Flag(flag) => Some(Binding::Constant(i64::from(*flag).into())),
        ValueKind::Text(text) => {
            let (syntax, mut has_names) = (text.syntax().ok()?, false);
            syntax.root().for_each_name(&mut |_, _| has_names = true);
            (!has_names).then(|| syntax.bind_value(&mut []).ok())?
        }
        ValueKind::List(items) => {
            let items: Option<Vec<_>> = items.iter().map(bind_constant_default).collect();
            List::new(items?).ok().map(Binding::List)
        }
        _ => None,
    }
}

/// Explains that in TOML a key below a `[header]` belongs to that table.
fn add_file_key_help(diagnostic: Diagnostic, key: &str) -> Diagnostic {
    if FILE_KEYS.contains(&key) || ["inputs", "outputs"].contains(&key) {
        diagnostic.with_help(format!("the file's `{key}` goes at the top, above the first `[header]`"))
    } else {
        diagnostic
    }
}

pub fn take_table(table: &mut Table, key: &str, diagnostics: &Diagnostics) -> Table {
    table.remove(key).map(|value| into_table(key, value, diagnostics)).unwrap_or_default()
}

pub fn into_table(key: &str, value: Value, diagnostics: &Diagnostics) -> Table {
    if let ValueKind::Table(table) = value.kind {
        return table;
    }
    let message = format!("`{key}` must be a table, but this is {}", value.describe_kind());
    diagnostics.add(Diagnostic::new(&value.span, message));
    Table::default()
}

/// Rejects a name that would be ambiguous in the endpoint syntax, which uses `.` and `[]`.
fn validate_name(name: &str, span: &Span, diagnostics: &Diagnostics) {
    if name.is_empty() || name.trim() != name || name.contains(|c: char| ".[]".contains(c) || c.is_control())
    {
        let help = "a name is not empty, and has no dot, no brackets and no space at either end";
        diagnostics.add(Diagnostic::new(span, format!("`{name}` cannot be a name")).with_help(help));
    }
}

/// Returns whether a formula can refer to `name`.
pub fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn validate_parameter(Entry { key, span, .. }: &Entry, diagnostics: &Diagnostics) {
    let diagnostic = Diagnostic::new(span, format!("`{key}` cannot be a parameter's name"));
    diagnostics.add(match key.as_str() {
        "i" => diagnostic.with_help("`i` is the index in an array"),
        "until" | "warm_up" => add_file_key_help(diagnostic, key),
        _ if !is_word(key) => diagnostic.with_help("formulas need a name of letters, digits and `_`"),
        _ => return,
    });
}

fn parse_ports(key: &str, list: Option<Value>, context: ArgumentContext<'_>) -> Vec<Port> {
    let mut ports: Vec<Port> = Vec::new();
    for item in list.iter().flat_map(|list| context.argument(key, list).list()).flatten() {
        let (Ok(name), Ok(value)) = (item.text(), item.value()) else { continue };
        validate_name(name, &value.span, context.diagnostics);
        if ports.len() == PortId::MAX_PORTS {
            item.reject(format!("a model has at most {} {key}", PortId::MAX_PORTS));
            break;
        } else if ports.iter().any(|port| port.name == name) {
            item.reject(format!("`{name}` is listed twice"));
        } else {
            ports.push(Port { name: name.to_owned().into(), message_type: None, elements: None });
        }
    }
    ports
}

fn parse_component(
    Entry { key, span, value }: Entry,
    resolve: &mut Resolve<'_>,
    context: ArgumentContext<'_>,
) -> Component {
    validate_name(&key, &span, context.diagnostics);
    let mut arguments = if let ValueKind::Table(table) = value.kind { table } else { Table::default() };
    let (type_value, count) = (arguments.remove("type"), arguments.remove("count"));
    let kind = type_value.as_ref().map(|name| resolve(context.argument("type", name))).unwrap_or_else(|| {
        let diagnostic = Diagnostic::new(&span, format!("the component `{key}` has no `type`"));
        let diagnostic = diagnostic.with_help(format!("write `{key} = {{ type = \"…\" }}`"));
        Err(context.diagnostics.add(add_file_key_help(diagnostic, &key)))
    });
    let type_span = type_value.map_or_else(|| span.clone(), |name| name.span);
    Component { name: key, span, kind, type_span, count, arguments, types: Vec::new() }
}

/// Validates that each argument names a parameter. All models must have been loaded.
pub fn validate_keys(definition: &Definition, models: &[Definition], context: ArgumentContext<'_>) {
    for Component { kind, arguments, span, .. } in &definition.components {
        match kind {
            Ok(ComponentKind::Block(block)) => block.validate_keys(arguments, span, context.diagnostics),
            Ok(ComponentKind::Model(model)) => {
                let Definition { name, parameters, positions, .. } = &models[*model];
                let is_unknown = |entry: &&Entry| !positions.contains_key(&entry.key);
                for Entry { key, span, .. } in arguments.0.iter().filter(is_unknown) {
                    let valid = parameters.0.iter().map(|parameter| parameter.key.as_str()).chain(["count"]);
                    let diagnostic = Diagnostic::new(span, format!("`{name}` has no parameter `{key}`"));
                    context.diagnostics.add_with(|| diagnostic.suggest(key, valid));
                }
            }
            Err(_) => {}
        }
    }
}
