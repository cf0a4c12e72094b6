//! Builds a model from a [`Library`] and parameter values.
//!
//! The first pass evaluates every value and sums the sizes, and retains only the top level. If it finds no error, the
//! second pass describes the model to the kernel, which creates the elements of each array.

mod assemble;
mod coupling;
mod index;
mod instance;
mod locate;
mod overrides;
mod parameter;
mod resolved_model;
mod scope;
mod usage;
mod validate;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use imminent_core::dynamic::MessageType;
use imminent_core::{Coupled, Time};
use imminent_formula::Binding;

use crate::arguments::{
    ArgumentContext, BuildError, Diagnostics, ParameterScope, ParseResult, Value, ValueKind,
};
use crate::factory::{Overrides, Scenario, visit_result_names};
use crate::model_file::definition::{Library, Study};
use crate::values::Job;
use assemble::assemble_model;
use instance::Instance;
use usage::Reader;

pub fn build_scenario(
    library: &Arc<Library>,
    overrides: &Overrides,
    diagnostics: &Diagnostics,
) -> ParseResult<Scenario> {
    let top = Rc::new(Instance::new_top_level(library, overrides, diagnostics));
    let (definition, context) = (top.definition(), ArgumentContext { names: &*top.parameters, diagnostics });
    let time = |name, value: &Option<Value>| value.as_ref().map(|value| context.argument(name, value).time());
    let usage = &top.parameters.usage;
    let until_reader = if overrides.replaces_until() { Reader::ReplacedUntil } else { Reader::Model };
    let until = usage.with_reader(until_reader, || time("until", &definition.until));
    let warm_up = time("warm_up", &definition.warm_up);
    let result_parameters = bind_result_parameters(&definition.study, &*top.parameters);
    validate::validate_model(&top, diagnostics)?;
    // An invalid component may not have read all its arguments.
    if diagnostics.count() == 0 {
        overrides::validate_overrides(library, usage, overrides, diagnostics);
        let inputs = top.get_or_resolve(diagnostics).interface.inputs.ports();
        // The arguments of an empty array are not read, and neither is a model that only such an array uses.
        if usage.get_empty_arrays().is_empty()
            && inputs.iter().all(|it| it.message_type != Some(MessageType::of::<Job>()))
        {
            usage.jobs.validate(diagnostics);
        }
    }
    usage.set_recording(false);

    let model = if diagnostics.count() == 0 { assemble_model(&top) } else { Coupled::new().into() };
    let mut scenario = Scenario::new(model).until(until.unwrap_or(Ok(Time::INFINITY))?);
    scenario.parameters = top.parameters.describe_values();
    (scenario.rules.formulas, scenario.rules.parameters) =
        (definition.study.results.clone(), result_parameters);
    let definitions = library.clone();
    scenario.find_type_name = Arc::new(move |path| definitions.find_type_name(path));
    scenario.tracks_visits = usage.jobs.tracks_visits();
    scenario.texts = usage.jobs.take_texts();
    scenario.texts.is_incomplete |= !usage.get_empty_arrays().is_empty();
    scenario.notes = definition.study.notes.clone();
    scenario.tables = usage.tables.take().into_iter().collect();
    let scenario = scenario.time_base(definition.time_base).warm_up(warm_up.unwrap_or(Ok(Time::ZERO))?);
    Ok(scenario.with_locator(move |errors| locate::locate_errors(&top, errors)))
}

/// Looks up the parameters that the formulas under `[results]` read.
fn bind_result_parameters(study: &Study, parameters: &dyn ParameterScope) -> BTreeMap<String, Binding> {
    let mut bindings = BTreeMap::new();
    for (_, value) in &study.results {
        if let ValueKind::Text(text) = &value.kind
            && let Ok(syntax) = text.syntax()
        {
            visit_result_names(syntax, &mut |name| {
                bindings.extend(parameters.lookup(name).map(|it| (name.into(), it)))
            });
        }
    }
    bindings
}

/// Calls [`Diagnostics::finish`], and removes the diagnostics that only result from an invalid parameter.
pub fn finish_diagnostics<T>(diagnostics: Diagnostics, value: ParseResult<T>) -> Result<T, BuildError> {
    diagnostics.finish(value).map_err(|mut error| {
        error.diagnostics.retain(|diagnostic| diagnostic.message != scope::INVALID_PARAMETER_MESSAGE);
        error
    })
}

/// Runs one level of a recursion over nested models, on a new stack segment if the current one is nearly full.
fn grow_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 4 << 20, level)
}
