//! The `cell_space` block, whose rules are formulas.

mod batch;
mod compile;
mod fields;
mod program;
mod scope;
mod sweep;

use std::sync::Arc;

use imminent::dynamic::UntypedCoupled;
use imminent_config::arguments::{Argument, Arguments, ParseResult, Span, ValueKind};
use imminent_config::catalog::BlockType;

use crate::cell::Export;
use crate::layout::{CellPosition, Layout};
use crate::scenario::{Scenario, Sections, read_colorings};
use crate::space::SpacePorts;
use compile::Compiler;
use fields::Fields;
use program::Program;

/// Returns the block type `cell_space`, to be added to a [`Catalog`](imminent_config::catalog::Catalog).
pub fn block_type() -> BlockType {
    BlockType::coupled::<SpacePorts<f64, f64>, _, _>("cell_space", read)
        .about(
            "A grid or a graph of cells whose rules are formulas. It runs Cadmium's Cell-DEVS scenarios. \
             Its inputs are named by `eic`, and its outputs by `eoc` and `totals`.",
        )
        .optional("scenario", "A Cadmium scenario file, or a table of `shape`, `origin` and `wrapped`")
        .optional("cells", "Instead of a file: `default`, and named entries that are merged over it")
        .optional("viewer", "How to color the cells: a list of `{ field, breaks, colors }`")
        .optional("state", "The initial value of each field where the scenario has none; may be random")
        .optional("config", "Constants for the formulas, which override the scenario's")
        .optional("let", "Named formulas for the rules, evaluated once each, in order")
        .optional("rule", "For each field that changes, its next value")
        .default("output_delay", "1", "The delay before a change is sent; a formula of the new state")
        .optional("totals", "Formulas to sum over all cells, each as an output and a result")
        .optional("outputs", "For each `eoc` port, the value that a cell sends; by default its first field")
        .result("totals.NAME", "The total at the end of the run")
}

fn read(arguments: &Arguments<'_>) -> ParseResult<impl Fn() -> UntypedCoupled + use<>> {
    let (scenario, is_inline) = read_scenario(arguments)?;
    arguments.declare_element_count(scenario.layout.count);
    let compiler = Compiler::new(arguments, &scenario, is_inline)?;
    let behaviors = compiler.compile_behaviors()?;
    let programs = behaviors.iter().map(|kind| kind.rule.program.clone()).collect();
    let programs = Arc::new(Programs { layout: scenario.layout.clone(), programs });

    let mut space = scenario.create_space(behaviors);
    space.metadata.fields = compiler.symbol_table.fields.iter().cloned().collect();
    space.metadata.colorings = match arguments.optional("viewer", Argument::value)? {
        None => scenario.read_valid_colorings(&space.metadata.fields),
        viewer => read_colorings(viewer, &space.metadata.fields, arguments.context()),
    };
    for (total, (name, value)) in compiler.totals.iter().enumerate() {
        if space.output_names().contains(name) || space.input_names().contains(name) {
            let argument = arguments.context().argument(name, value);
            return Err(argument.reject("an `eic` or `eoc` has a port of this name"));
        }
        let programs = programs.clone();
        let measure = move |cell, state: &Fields| {
            let (program, position) = programs.get(cell);
            program.measure(&program.totals[total], state, position)
        };
        space = space.with_total(name.clone(), Arc::new(measure));
    }
    let export: Export<Fields, f64> = Arc::new(move |port, cell, state| {
        let (program, position) = programs.get(cell);
        program.outputs[port].as_ref().map_or(state[0], |formula| program.measure(formula, state, position))
    });
    Ok(move || space.assemble(export.clone(), sweep::TRANSITION_FUNCTIONS))
}

/// Returns the scenario, and whether it is written in the model file.
fn read_scenario(arguments: &Arguments<'_>) -> ParseResult<(Scenario, bool)> {
    let (scenario, cells) = (arguments.optional("scenario", Ok)?, arguments.optional("cells", Ok)?);
    let context = arguments.context();
    match (scenario, cells) {
        (Some(file), cells) if matches!(file.value()?.kind, ValueKind::Text(_)) => match cells {
            Some(cells) => Err(cells.reject("the cells are already in the scenario file")),
            None => {
                let text = Span::read(&file.path()?).map_err(|message| file.reject(message))?;
                Ok((Scenario::parse(&text, context)?, false))
            }
        },
        (Some(first), _) | (None, Some(first)) => {
            let [scenario, cells] = [scenario, cells].map(|part| part?.value().ok().cloned());
            let parts = Sections { span: first.value()?.span.clone(), scenario, cells, viewer: None };
            parts.validate_keys(context.diagnostics);
            Ok((Scenario::read(parts, context)?, true))
        }
        (None, None) => Err(arguments.reject("a `cell_space` needs `scenario`, or `cells` for a graph")),
    }
}

struct Programs {
    layout: Arc<Layout>,
    /// The program of each kind.
    programs: Vec<Arc<Program>>,
}

impl Programs {
    fn get(&self, index: usize) -> (&Program, CellPosition<'_>) {
        (&self.programs[self.layout.get_kind(index)], CellPosition { layout: &self.layout, index })
    }
}
