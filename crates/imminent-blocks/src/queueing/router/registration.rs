//! The catalog entry of `router`.

use imminent_config::arguments::{Argument, Arguments, ParseResult, ValueKind, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::values::LetBindings;

use super::{Router, compute_bounds, to_output_index};
use crate::queueing::formula_inputs::ABOUT_INPUTS;

const MAX_OUTPUT_COUNT: usize = 10_000_000;

type Constructor = fn(usize) -> Router;
const NAMED_RULES: [(&str, Constructor); 3] = [
    ("round_robin", Router::round_robin),
    ("random", |output_count| Router::random(&vec![1.0; output_count])),
    ("shortest", Router::shortest),
];

impl Router {
    pub(crate) fn block_type() -> BlockType {
        BlockType::new("router", read)
            .about(
                "Forwards each job to one of its outputs in zero time. `shortest` selects the first output with the \
                 lowest `load`: couple each server's `present` to that input. Within an instant, it adds the jobs that \
                 it sends to a load until that load is reported again. `shortest` and `round_robin` decide once they \
                 have all the jobs and loads of the instant, and `check` fails if one of their outputs is not coupled.",
            )
            .required("ways", "The number of outputs, up to 10,000,000")
            .default("rule", "round_robin", "`round_robin`, `random`, `shortest`, or a formula for an index from 0")
            .optional("weights", "For `random`, a list of each output's relative probability; equal by default")
            .optional("inputs", ABOUT_INPUTS)
    }
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Router> {
    let (output_count, rule) = (arguments.get("ways").count(1)?, arguments.get("rule"));
    if output_count > MAX_OUTPUT_COUNT {
        return Err(arguments.get("ways").reject(format!("a router has at most {MAX_OUTPUT_COUNT} outputs")));
    }
    arguments.declare_element_count(output_count);
    let inputs = arguments.read_inputs_and_lets()?;
    match (find_rule_name(rule, arguments, &inputs), arguments.optional("weights", Ok)?) {
        (Some(name), _) if inputs.has_inputs() && NAMED_RULES.iter().any(|(word, _)| *word == name) => {
            Err(arguments
                .get("inputs")
                .reject(format!("only a formula can read them, but `rule` is `{name}`")))
        }
        (Some("random"), Some(weights)) => read_weights(weights, output_count),
        (_, Some(weights)) => Err(weights.reject("the weights need `rule = \"random\"`")),
        (Some(_), None) => Ok(rule.word(&NAMED_RULES)?(output_count)),
        (None, None) => {
            let (formula, draw) = rule.bind_job_formula(&inputs)?;
            let constant = formula.constant().map(|index| to_output_index(index.to_f64(), output_count));
            constant
                .transpose()
                .map(|_| Router::by(output_count, draw).inputs(inputs))
                .map_err(|message| rule.reject(message))
        }
    }
}

/// Returns the text of `rule` if it is a rule name, possibly misspelled, and not a formula.
fn find_rule_name<'a>(
    rule: Argument<'a>,
    arguments: &Arguments<'_>,
    inputs: &LetBindings,
) -> Option<&'a str> {
    let ValueKind::Text(text) = &rule.value().ok()?.kind else { return None };
    let text = text.as_str();
    let is_unknown_name = text.chars().all(|it| it.is_alphabetic() || it == '_')
        && text != "t"
        && inputs.inputs().iter().all(|name| name != text)
        && arguments.context().names.lookup(text).is_none();
    (is_unknown_name || NAMED_RULES.iter().any(|(word, _)| *word == text)).then_some(text)
}

fn read_weights(list: Argument<'_>, output_count: usize) -> ParseResult<Router> {
    let weights = collect_all(list.list()?.map(Argument::number))?;
    if weights.len() != output_count {
        return Err(list.reject(format!("there are {output_count} outputs, but {} weights", weights.len())));
    }
    compute_bounds(&weights).map(|_| Router::random(&weights)).map_err(|message| list.reject(message))
}
