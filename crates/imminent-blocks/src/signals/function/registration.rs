//! The catalog entry of `function`.

use imminent_config::arguments::{Argument, Arguments, ParseResult, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::values::{Draw, LetBindings};

use super::{Function, Rule};

impl Function {
    pub(crate) fn block_type() -> BlockType {
        BlockType::new("function", read)
            .about(
                "Stores the latest value of each input, and emits a formula of them in zero time. Each input is a \
                 port, and a variable in its formulas, which may be random and can read `t`. Messages on different \
                 ports take effect together. Several on one trigger give an output each, in ascending order; several \
                 on two ports are an error.",
            )
            .required("formula", "The value to emit")
            .optional("inputs", "A table of its inputs, each with its initial value; `{ input = 0 }` by default")
            .default("when", "true", "The condition under which it emits")
            .optional("trigger", "A list of the inputs that cause an output; all by default")
            .optional("let", "Named values for its formulas, evaluated in order at each trigger")
    }
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Function> {
    let inputs = arguments.optional("inputs", read_inputs)?.unwrap_or_else(|| vec![("input", 0.0)]);
    let indices: Vec<_> = inputs.iter().map(|&(name, _)| name).zip(0..).collect();
    let triggers =
        arguments.optional("trigger", |list| collect_all(list.list()?.map(|it| it.word(&indices))));
    let values = arguments.extend_lets(LetBindings::from_inputs(inputs))?;
    let [value, when] = ["formula", "when"].map(|name| read_formula(arguments.get(name), &values));

    let function = Function::with_rule(values, Rule::Formula { value: value?, when: when? });
    Ok(function.triggered_by(triggers?.unwrap_or_else(|| (0..indices.len()).collect())))
}

fn read_inputs(table: Argument<'_>) -> ParseResult<Vec<(&str, f64)>> {
    let inputs = collect_all(table.table()?.map(|entry| Ok((entry.name(), entry.number()?))))?;
    if inputs.is_empty() { Err(table.reject("a function needs an input")) } else { Ok(inputs) }
}

fn read_formula(argument: Argument<'_>, values: &LetBindings) -> ParseResult<Draw> {
    match argument.draw_with(values)? {
        draw if draw.reads_job() => Err(argument.reject("a `function` gets no jobs; `measure` does")),
        draw => Ok(draw),
    }
}
