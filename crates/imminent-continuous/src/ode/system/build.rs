//! The stages from equations to a system: validation, compilation, linking, and the choice of a method.

use imminent_config::diagnostics::BuildError;
use imminent_formula::Scope;

use super::compile::compile_formulas;
use super::selection::choose_method;
use super::{Accuracy, ClassicSystem, CompiledEvent, DependentLists, System, validate};
use crate::ode::{Equations, Method};

pub(crate) fn build_system(equations: &Equations, outer: &mut dyn Scope) -> Result<System, BuildError> {
    let mut system = match equations.method {
        Method::Auto if equations.algebraic.is_empty() => {
            let mut system = compile_system(equations, Method::Qss3, outer)?;
            system.accuracy.method = choose_method(&system);
            // Only the switches in derivatives are compiled differently for a classic method.
            let mut tapes =
                system.derivatives.iter().flatten().map(|program| system.programs.get_tape(program));
            if system.accuracy.method == Method::Auto && tapes.any(|tape| tape.switch_degree > 0) {
                system = compile_system(equations, Method::Auto, outer)?;
            }
            system
        }
        Method::Auto => compile_system(equations, Method::Bdf, outer)?,
        method => compile_system(equations, method, outer)?,
    };
    if !system.accuracy.method.is_quantized() {
        system.classic = ClassicSystem::new(&system);
        let diagnostics = validate::validate_classic_system(&system);
        if !diagnostics.is_empty() {
            return Err(BuildError { diagnostics });
        }
    }
    Ok(system)
}

fn compile_system(
    equations: &Equations,
    method: Method,
    outer: &mut dyn Scope,
) -> Result<System, BuildError> {
    let mut diagnostics = Vec::new();
    let (variables, events) = validate::validate_names(equations, &mut diagnostics);
    let are_names_valid = diagnostics.is_empty();
    let accuracy = Accuracy { method, ..validate::validate_accuracy(equations, &mut diagnostics) };
    let output_tolerance = validate::validate_output_tolerance(equations, &mut diagnostics);
    let mut system = System { accuracy, output_tolerance, ..System::default() };
    if are_names_valid {
        diagnostics.extend(compile_formulas(&mut system, equations, outer, [&variables, &events]));
    }
    if !diagnostics.is_empty() {
        return Err(BuildError { diagnostics });
    }
    Ok(link_dependencies(System { variables, events, ..system }))
}

fn link_dependencies(mut system: System) -> System {
    let (programs, count, events) = (&system.programs, system.initial.len(), &system.compiled_events);
    let reads =
        |state: usize| system.get_derivative(state).map_or(&[][..], |program| programs.get_reads(program));
    let get_watched_variables = |event: &CompiledEvent| {
        if event.input.is_some() { &[][..] } else { programs.get_reads(&event.condition) }
    };
    let readers = DependentLists::new(count, (0..system.state_count()).map(reads));
    let event_readers = DependentLists::new(count, events.iter().map(get_watched_variables));
    let input_events = DependentLists::new(count, events.iter().map(|event| event.input.as_slice()));
    let mut impacts = Vec::new();
    for event in events {
        let condition_reads = get_watched_variables(event);
        let drives = |state: u32| condition_reads.iter().any(|&other| reads(other as usize).contains(&state));
        impacts.extend(event.assignments.clone().filter(|&position| {
            let state = system.assignments[position].state;
            system.get_derivative(state).is_some()
                && !condition_reads.contains(&(state as u32))
                && drives(state as u32)
        }));
    }
    impacts.into_iter().for_each(|position| system.assignments[position].is_impact = true);
    System { readers, event_readers, input_events, ..system }
}
