use imminent_formula::{Number, Unary};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{bind, create_prng, evaluate};

/// Formulas on which floats are exact, or round just as folding does.
fn generate_formulas() -> impl Strategy<Value = String> {
    let leaf = select(
        &[
            "x",
            "x",
            "0",
            "1",
            "3",
            "0.5",
            "2.25",
            "(x^2)",
            "(x / 4)",
            "(x % 1.5)",
            "(7 % -2)",
            "sqrt(abs(x) + 0.125)",
        ][..],
    );
    leaf.prop_map(String::from).prop_recursive(3, 12, 3, |inner| {
        let operator = select(&["+", "-", "*", "<", "<=", ">", ">=", "==", "!=", "&&", "||"][..]);
        let function = select(&["-", "!", "abs", "sign", "floor", "ceil", "round", "trunc"][..]);
        prop_oneof![
            (inner.clone(), operator, inner.clone()).prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            (function, inner.clone()).prop_map(|(name, a)| format!("{name}({a})")),
            (select(&["if", "min", "clamp"][..]), [inner.clone(), inner.clone(), inner])
                .prop_map(|(name, all)| format!("{name}({})", all.join(", "))),
        ]
    })
}

const FRAGMENTS: &[&str] = &[
    "x",
    "1",
    "0",
    "9e37",
    "1e-38",
    "170141183460469231731687303715884105727",
    "inf",
    ".",
    "e",
    "é",
    " ",
    "(",
    ")",
    "[",
    "]",
    ",",
    "-",
    "+",
    "*",
    "/",
    "%",
    "^",
    "<",
    "&&",
    "!",
    "if(",
    "round(",
    "normal(",
    "discrete(",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn folding_agrees_with_evaluation(text in generate_formulas(), halves in -8..8) {
        let x = f64::from(halves) / 2.0;
        let folded = bind(&text.replace('x', &format!("({x})"))).unwrap().constant().unwrap();
        prop_assert_eq!(Ok(folded.to_f64()), evaluate(&text, x));
    }

    #[test]
    fn decimals_round_as_the_standard_library_does(digits: i128, shift in 0..127, exponent in -45..10) {
        let text = format!("{}e{exponent}", digits >> shift);
        let number: Number = text.parse().unwrap();
        prop_assert_eq!(number.to_f64(), text.parse::<f64>().unwrap());
        prop_assert_eq!(number.to_string().parse::<Number>().unwrap().to_f64(), number.to_f64());
    }

    #[test]
    fn rounding_agrees_with_the_standard_library(bits: u64, quarters: i64, shift in 0..64, ulps in -1..=1_i64) {
        let near_tie = ((quarters >> shift) as f64 / 4.0).to_bits().wrapping_add_signed(ulps);
        for x in [f64::from_bits(bits), f64::from_bits(near_tie), -0.0, f64::INFINITY] {
            let actual = [Unary::Floor, Unary::Ceil, Unary::Round, Unary::Trunc].map(|op| op.apply(x));
            let get_bits = |value: f64| (!value.is_nan()).then_some(value.to_bits());
            prop_assert_eq!(actual.map(get_bits), [x.floor(), x.ceil(), x.round(), x.trunc()].map(get_bits), "{}", x);
        }
    }

    #[test]
    fn no_text_panics(text in prop_oneof![".{0,12}", prop::collection::vec(select(FRAGMENTS), 0..8).prop_map(|pieces| pieces.concat())]) {
        match bind(&text) {
            Ok(formula) => drop(formula.evaluate(&[1.5, 0.0], &mut create_prng())),
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }
}
