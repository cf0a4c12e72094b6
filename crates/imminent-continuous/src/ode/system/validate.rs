//! Validates the names, the settings, and what a method requires of the equations.

use std::collections::BTreeSet;

use imminent_config::diagnostics::Diagnostic;
use imminent_formula::{NodeKind, Syntax};

use super::{Accuracy, SymbolTable, System};
use crate::integrator::MAX_FACTOR_ENTRIES;
use crate::ode::error::create_diagnostic;
use crate::ode::{Equations, MAX_ELEMENTS, Method};

pub(crate) const DEFAULT_TOLERANCE: f64 = 1e-6;

const DEFAULT_OUTPUT_TOLERANCE: f64 = 1e-3;

/// Root finding squares the quantum, which must not underflow.
pub(crate) const MIN_QUANTUM: f64 = 1e-140;

pub(super) fn validate_accuracy(equations: &Equations, diagnostics: &mut Vec<Diagnostic>) -> Accuracy {
    let relative = equations.tolerance.unwrap_or(DEFAULT_TOLERANCE);
    let absolute = equations.absolute.unwrap_or(relative);
    let mut require = |is_satisfied: bool, key, message| {
        diagnostics.extend((!is_satisfied).then(|| create_diagnostic(&[key], message)))
    };
    require(
        (0.0..1.0).contains(&relative),
        "tolerance",
        "`tolerance` is relative, and must be at least 0 and below 1",
    );
    let is_valid = equations.absolute.is_none_or(|absolute| (0.0..f64::INFINITY).contains(&absolute));
    require(is_valid, "absolute", "`absolute` must be finite and not negative");
    require(relative != 0.0 || absolute != 0.0, "tolerance", "`tolerance` and `absolute` cannot both be 0");
    require(
        equations.max_step.is_none_or(|step| step >= 1e-9),
        "max_step",
        "`max_step` must be at least one tick",
    );
    require(
        equations.algebraic.is_empty() || matches!(equations.method, Method::Auto | Method::Bdf),
        "method",
        "`algebraic` needs the method `bdf` or `auto`",
    );
    Accuracy {
        method: equations.method,
        relative,
        absolute: equations.absolute.map(|absolute| absolute.max(MIN_QUANTUM)),
        max_step: equations.max_step.unwrap_or(f64::INFINITY),
    }
}

pub(super) fn validate_output_tolerance(equations: &Equations, diagnostics: &mut Vec<Diagnostic>) -> f64 {
    let tolerance = equations.output_tolerance.unwrap_or(DEFAULT_OUTPUT_TOLERANCE);
    if tolerance.is_nan() || tolerance <= 0.0 {
        let message = format!("`output_tolerance` must be above 0, but is {tolerance}");
        diagnostics.push(create_diagnostic(&["output_tolerance"], message));
    } else if equations.output_tolerance.is_some() && equations.sample.is_some() {
        diagnostics.push(create_diagnostic(
            &["output_tolerance"],
            "`output_tolerance` has no effect when `sample` is set",
        ));
    }
    tolerance
}

pub(super) fn validate_classic_system(system: &System) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if system.accuracy.method == Method::Bdf && !system.classic.pattern.can_be_factored() {
        let message = format!(
            "the states are too densely coupled for `bdf`: a factor of the Jacobian has more than {MAX_FACTOR_ENTRIES} entries"
        );
        diagnostics.push(create_diagnostic(&["derivatives"], message));
    }
    let is_algebraic = |variable: usize| system.has_algebraic_equation(variable);
    for symbol in system.variables.symbols.iter().filter(|symbol| is_algebraic(symbol.first)) {
        let find_fault = |state: usize| {
            let (reads, label) = (system.programs.get_reads(system.get_derivative(state)?), || {
                system.variables.get_label(state)
            });
            if !reads.iter().any(|&read| is_algebraic(read as usize)) {
                return Some(format!(
                    "the equation of `{0}` reads no algebraic state, and so determines none; write it as `{0} == …`, or differentiate a constraint until it reads one",
                    label()
                ));
            }
            let is_read = system.readers.get_dependents(state).any(is_algebraic);
            (!is_read).then(|| {
                format!("no algebraic equation reads `{0}`; write its equation as `{0} == …`", label())
            })
        };
        let fault = (symbol.first..).take(symbol.count.unwrap_or(1)).find_map(find_fault);
        diagnostics.extend(fault.map(|message| create_diagnostic(&["algebraic", &symbol.name], message)));
    }
    diagnostics
}

/// Validates the names, and assigns indices to the variables and the events.
pub(super) fn validate_names(
    equations: &Equations,
    diagnostics: &mut Vec<Diagnostic>,
) -> (SymbolTable, SymbolTable) {
    let (mut variables, mut events, mut used_names) =
        (SymbolTable::default(), SymbolTable::default(), BTreeSet::new());
    let states = equations.states.iter().map(|state| ("states", &state.initial.name, state.count));
    let inputs = equations.inputs.iter().map(|input| ("inputs", &input.initial.name, input.count));
    let compiled_events = equations.events.iter().map(|event| ("events", &event.when.name, event.count));
    let lets = equations.lets.iter().map(|entry| ("let", &entry.name, None));
    for (table, name, count) in states.chain(inputs).chain(compiled_events).chain(lets) {
        let is_name =
            |syntax: Syntax| matches!(&syntax.root().kind, NodeKind::Name(read) if **read == **name);
        let is_within_limit = count.unwrap_or(1) <= MAX_ELEMENTS.saturating_sub(variables.len + events.len);
        let message = if name.contains('.') || !Syntax::parse(name).is_ok_and(is_name) {
            format!("`{name}` is not a valid name: use letters, digits and `_`, and `count` for an array")
        } else if name == "t" {
            "`t` is the time, so choose another name".into()
        } else if !used_names.insert(name) {
            format!("the name `{name}` is used twice")
        } else if !is_within_limit {
            format!("a block has at most {MAX_ELEMENTS} states, inputs and events")
        } else {
            match table {
                "states" | "inputs" => variables.push(name, count),
                "events" => events.push(name, count),
                _ => {}
            }
            continue;
        };
        diagnostics.push(create_diagnostic(&[table, name], message));
    }
    (variables, events)
}
