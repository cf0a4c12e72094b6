//! Registers the block in a catalog, and parses its arguments from a model file.

use imminent_config::arguments::{
    Argument, Arguments, Entry, ErrorReported, ParseResult, Value, ValueKind, collect_all,
};
use imminent_config::catalog::BlockType;
use imminent_config::diagnostics::{Diagnostic, Location};

use crate::ode::equations::{Definition, Variable};
use crate::ode::{Equations, Event, Method, Ode};

impl Ode {
    /// Returns the block type `ode`, for a [`Catalog`](imminent_config::catalog::Catalog).
    pub fn block_type() -> BlockType {
        BlockType::new("ode", parse_block)
            .about(
                "Integrates differential equations, with events. Each state and each event is an output of its own \
                 name, and each entry of `inputs` is an input.",
            )
            .optional("states", "Each state's initial value, or `{ count, initial }` for an array")
            .optional("derivatives", "Each state's derivative. A state with none changes only at events")
            .optional("algebraic", "The equation `left == right` of each state that has no derivative, but follows the others")
            .optional("events", "Each event's condition `when`, or the input that it fires `on`; what it is to `set`; and `count` for an array")
            .optional("inputs", "Each input's value before its first message, written like `states`")
            .optional("let", "Named formulas that the others can use")
            .default("method", Method::default().name(), "`auto`, `tsit45`, `qss1` to `qss3`, or for stiff systems `bdf` and `liqss1` to `liqss3`")
            .one_of(&list_methods())
            .default("tolerance", "1e-6", "The error of a step, or the quantum, relative to a state's magnitude")
            .optional("absolute", "A fixed lower bound on that error. By default it follows each state's scale")
            .optional("max_step", "The longest step of a classic method, or of a non-polynomial formula")
            .optional("sample", "Emits the states with this period, instead of at each step")
            .optional("output_tolerance", "Without `sample`, a state also emits when it has moved by this fraction of its range so far: by default 1e-3")
            .result("STATE", "The last value of each scalar state")
            .result("EVENT", "How often each event fired")
            .result("steps", "The number of steps. A quantized method counts those of each state")
            .result("method", "The method that `auto` has chosen")
    }
}

fn parse_block(arguments: &Arguments<'_>) -> ParseResult<Ode> {
    let method = arguments.get("method").word(&list_methods());
    let number = |key| arguments.optional(key, Argument::number);
    let (tolerance, absolute, max_step) = (number("tolerance"), number("absolute"), number("max_step"));
    let output_tolerance = number("output_tolerance");
    let sample = arguments.optional("sample", parse_formula);
    let states = parse_entries(arguments, "states", parse_variable);
    let inputs = parse_entries(arguments, "inputs", parse_variable);
    let lets = parse_entries(arguments, "let", parse_definition);
    let derivatives = parse_entries(arguments, "derivatives", parse_definition);
    let algebraic = parse_entries(arguments, "algebraic", parse_definition);
    let events = parse_entries(arguments, "events", parse_event);
    let equations = Equations {
        method: method?,
        tolerance: tolerance?,
        absolute: absolute?,
        max_step: max_step?,
        sample: sample?,
        output_tolerance: output_tolerance?,
        states: states?,
        inputs: inputs?,
        lets: lets?,
        derivatives: derivatives?,
        algebraic: algebraic?,
        events: events?,
    };
    if equations.states.is_empty() && equations.events.is_empty() {
        return Err(arguments.reject("`ode` needs `states`"));
    }
    let variables = equations.states.iter().chain(&equations.inputs).map(|variable| variable.count);
    let counts = variables.chain(equations.events.iter().map(|event| event.count));
    arguments.declare_element_count(counts.fold(0, |sum, count| count.unwrap_or(1).saturating_add(sum)));
    equations.build_in(&mut arguments.context()).map_err(|error| {
        let reports =
            error.diagnostics.into_iter().map(|diagnostic| report_diagnostic(arguments, diagnostic));
        reports.reduce(|first, _| first).expect("an error has at least one diagnostic")
    })
}

fn parse_entries<'a, T>(
    arguments: &Arguments<'a>,
    key: &'a str,
    read: impl Fn(Argument<'a>) -> ParseResult<T>,
) -> ParseResult<Vec<T>> {
    collect_all(arguments.optional(key, Argument::table)?.into_iter().flatten().map(read))
}

fn parse_formula(argument: Argument<'_>) -> ParseResult<String> {
    argument.with_syntax(|syntax| Ok(syntax.text().to_owned()))
}

fn parse_definition(entry: Argument<'_>) -> ParseResult<Definition> {
    Ok(Definition { name: entry.name().into(), formula: parse_formula(entry)? })
}

fn parse_variable(entry: Argument<'_>) -> ParseResult<Variable> {
    if !matches!(entry.value()?.kind, ValueKind::Table(_)) {
        return Ok(Variable { initial: parse_definition(entry)?, count: None });
    }
    let [Some(count), Some(initial)] = parse_fields(entry, ["count", "initial"])? else {
        return Err(entry.reject("an array is written `{ count = …, initial = … }`"));
    };
    let (count, formula) = (count.count(0), parse_formula(initial));
    Ok(Variable { initial: Definition { name: entry.name().into(), formula: formula? }, count: Some(count?) })
}

fn parse_event(entry: Argument<'_>) -> ParseResult<Event> {
    let [when, on, set, count] = parse_fields(entry, ["when", "on", "set", "count"])?;
    if when.is_none() && on.is_none() {
        return Err(entry.reject("an event needs `when` or `on`"));
    }
    let (when, input) = (when.map_or(Ok("1".into()), parse_formula), on.map(parse_formula).transpose());
    let sets = set.map_or(Ok(Vec::new()), |set| collect_all(set.table()?.map(parse_definition)));
    let count = count.map(|count| count.count(0)).transpose();
    Ok(Event { input: input?, count: count?, sets: sets?, ..Event::new(entry.name(), when?) })
}

/// Returns the entry for each of `keys`, and rejects any other key in `table`.
fn parse_fields<'a, const N: usize>(
    table: Argument<'a>,
    keys: [&str; N],
) -> ParseResult<[Option<Argument<'a>>; N]> {
    let mut fields = [None; N];
    collect_all(table.table()?.map(|entry| {
        let position = keys.iter().position(|key| *key == entry.name());
        let unknown = || entry.reject(format!("the keys of `{}` are `{}`", table.name(), keys.join("`, `")));
        fields[position.ok_or_else(unknown)?] = Some(entry);
        Ok(())
    }))?;
    Ok(fields)
}

/// Records a diagnostic at the source location that its key path refers to.
fn report_diagnostic(arguments: &Arguments<'_>, diagnostic: Diagnostic) -> ErrorReported {
    let Some(Location::Key(key, span)) = diagnostic.location.as_deref() else {
        return arguments.context().diagnostics.add(diagnostic);
    };
    let top = match arguments.get(&key[0]).value() {
        Ok(value) => value,
        Err(reported) => return reported,
    };
    let (mut location, mut value) = (top.span.clone(), top);
    for key in &key[1..] {
        if let Some(entry) = find_child(value, key) {
            (location, value) = (entry.span.clone(), &entry.value);
        }
    }
    if let Some(span) = span {
        location = find_child(value, "initial").map_or(value, |entry| &entry.value).get_subspan(span.clone());
    }
    arguments.context().diagnostics.add(Diagnostic { span: Some(location), location: None, ..diagnostic })
}

fn find_child<'a>(value: &'a Value, key: &str) -> Option<&'a Entry> {
    let ValueKind::Table(table) = &value.kind else { return None };
    table.0.iter().find(|entry| entry.key == key)
}

fn list_methods() -> [(&'static str, Method); Method::ALL.len()] {
    Method::ALL.map(|method| (method.name(), method))
}
