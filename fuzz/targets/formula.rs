//! Parses, binds and evaluates a formula. The first line, if there are two, is the parameter `p`.

#![no_main]

use imminent_formula::{Binding, Formula, Prng, Syntax};
use rand::SeedableRng;

fn bind(text: &str, p: Binding) -> Option<Formula> {
    let mut scope = [("p", p), ("n", Binding::Constant(3.into())), ("x", Binding::Variable(0))];
    let bound = Syntax::parse(text).and_then(|syntax| syntax.bind(&mut scope));
    bound.inspect_err(|error| assert!(text.get(error.span.start..error.span.end).is_some())).ok()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (parameter, text) = text.split_once('\n').unwrap_or(("1", text));
    let Some(p) = bind(parameter, Binding::Variable(0)) else { return };
    let Some(formula) = bind(text, Binding::Formula(p)) else { return };
    assert!(formula.constant().is_none_or(|number| !number.to_f64().is_nan()));
    for x in [0.0, 1.0, -2.5, 1e-300, 1e15, f64::MAX, f64::INFINITY] {
        let _ = formula.evaluate(&[x], &mut Prng::seed_from_u64(1));
    }
});
