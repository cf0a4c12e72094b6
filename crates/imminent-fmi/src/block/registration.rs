//! Registers the block in a catalog, and parses its arguments from a model file.

use std::collections::BTreeMap;

use imminent_config::arguments::{Argument, Arguments, ErrorReported, ParseResult, ValueKind, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::diagnostics::{BuildError, Diagnostic, Location};
use imminent_continuous::integrator::Scheme;

use super::configuration::Values;
use super::{Fmu, FmuBuilder};
use crate::description::{FmiInterface, ValueType};

const METHODS: [(&str, Scheme); 3] =
    [("auto", Scheme::Auto), ("tsit45", Scheme::Tsit45), ("bdf", Scheme::Bdf)];

/// The argument for each variable under `parameters`.
type Assignments<'a> = BTreeMap<String, Argument<'a>>;

impl Fmu {
    /// Returns the block type `fmu`, for a [`Catalog`](imminent_config::catalog::Catalog).
    pub fn block_type() -> BlockType {
        BlockType::new("fmu", parse_block)
            .about(
                "Runs a Functional Mock-up Unit of FMI 2.0 or 3.0, such as a Modelica model. Each numeric input and \
                 output of the FMU is a port of its own name. It loads native code, so use only FMUs that you trust.",
            )
            .required("file", "The FMU")
            .optional("parameters", "The start values of the FMU's parameters, states and inputs, by name")
            .optional("outputs", "The names of other variables that are to have output ports")
            .optional("interface", "`co_simulation`, which is the default if the FMU has it, or `model_exchange`")
            .one_of(&FmiInterface::NAMES)
            .optional("step", "The period of the outputs, and the longest step. By default it is the FMU's")
            .optional("tolerance", "The solver's relative tolerance. By default it is the FMU's")
            .optional("method", "For model exchange: `auto`, which is the default, `tsit45`, or `bdf` for stiff systems")
            .one_of(&METHODS)
            .optional("start_time", "The FMU's time at model time 0. By default it is the FMU's")
            .result("OUTPUT", "The last value that each scalar output sent")
    }
}

fn parse_block(arguments: &Arguments<'_>) -> ParseResult<Fmu> {
    let mut assignments = Assignments::new();
    let table = arguments.optional("parameters", |table| collect_assignments(table, "", &mut assignments));
    let interface = arguments.optional("interface", |it| it.word(&FmiInterface::NAMES));
    let scheme = arguments.optional("method", |it| it.word(&METHODS));
    let step = arguments.optional("step", Argument::period);
    let tolerance = arguments.optional("tolerance", Argument::number);
    let start_time = arguments.optional("start_time", Argument::number);
    let outputs =
        arguments.optional("outputs", |list| collect_all(list.list()?.map(|it| it.text().map(String::from))));

    let report = |error| report_diagnostics(arguments, &assignments, error);
    let mut builder = Fmu::open(arguments.get("file").path()?).map_err(report)?;
    let parse = |(name, &argument): (&String, _)| Ok((name.clone(), parse_values(&builder, name, argument)?));
    builder.parameters = collect_all(assignments.iter().map(parse))?.into_iter().collect();
    table?;
    (builder.interface, builder.scheme, builder.step) = (interface?, scheme?, step?);
    (builder.tolerance, builder.start_time, builder.outputs) =
        (tolerance?, start_time?, outputs?.unwrap_or_default());
    builder.time_unit = arguments.context().names.get_time_base().unit;
    let block = builder.build().map_err(report)?;
    arguments.declare_element_count(block.configuration.outputs.names.len());
    Ok(block)
}

/// Joins the keys of nested tables with dots, since TOML parses `pump.speed = 3` as such tables.
fn collect_assignments<'a>(
    table: Argument<'a>,
    prefix: &str,
    assignments: &mut Assignments<'a>,
) -> ParseResult<()> {
    for entry in table.table()? {
        let name = format!("{prefix}{}", entry.name());
        if matches!(entry.value()?.kind, ValueKind::Table(_)) {
            collect_assignments(entry, &format!("{name}."), assignments)?;
        } else if assignments.insert(name, entry).is_some() {
            return Err(entry.reject("the variable is set twice"));
        }
    }
    Ok(())
}

/// Text is a formula, unless the variable is a string.
fn parse_values(builder: &FmuBuilder, name: &str, argument: Argument<'_>) -> ParseResult<Values> {
    match builder.fmu.description.find_variable(name).map(|variable| variable.value_type) {
        Some(ValueType::String) => Ok(Values::String(argument.text()?.into())),
        Some(ValueType::Number(_)) => parse_numbers(argument).map(Values::Numbers),
        // The builder rejects the variable, whatever its value.
        _ => Ok(Values::Numbers(Vec::new())),
    }
}

/// Flattens nested lists in row-major order.
fn parse_numbers(argument: Argument<'_>) -> ParseResult<Vec<f64>> {
    match argument.value()?.kind {
        ValueKind::List(_) => Ok(collect_all(argument.list()?.map(parse_numbers))?.concat()),
        _ => Ok(vec![argument.number()?]),
    }
}

/// Records each diagnostic at the argument that its key path refers to.
fn report_diagnostics(
    arguments: &Arguments<'_>,
    assignments: &Assignments<'_>,
    error: BuildError,
) -> ErrorReported {
    let report = |diagnostic: Diagnostic| {
        let argument = match diagnostic.location.as_deref() {
            Some(Location::Key(key, _)) if key.len() > 1 => assignments.get(&key[1]).copied(),
            Some(Location::Key(key, _)) => arguments.iter().find(|argument| argument.name() == key[0]),
            _ => None,
        };
        let span = argument.unwrap_or(arguments.get("file")).value().ok().map(|value| value.span.clone());
        arguments.context().diagnostics.add(Diagnostic { span, location: None, ..diagnostic })
    };
    error.diagnostics.into_iter().map(report).reduce(|first, _| first).expect("an error has a diagnostic")
}
