use imminent_formula::Number;

use crate::bind;

fn constant(text: &str) -> Number {
    bind(text).unwrap().constant().unwrap()
}

#[test]
fn rational_arithmetic_is_exact() {
    for (text, ratio) in [
        ("1/60", (1, 60)),
        ("0.1 + 0.2 == 0.3", (1, 1)),
        ("1 / load", (5, 4)),
        ("(2/3)^-2", (9, 4)),
        ("-0.7 % 0.3", (1, 5)),
        ("17000000000.000000001", (17_000_000_000_000_000_001, 1_000_000_000)),
        ("min(0.1, inf)", (1, 10)),
        ("if(pi > 3, abs(-0.1), 1)", (1, 10)),
        ("floor(sqrt(10)) / 10", (3, 10)),
        ("ceil(-2.5)", (-2, 1)),
        ("1e-30 * 1e30 * 1e-30 + 1e-30", (1, 5 * 10_i128.pow(29))),
        ("1 + 1e-30 > 1 + 1e-31", (1, 1)),
    ] {
        assert_eq!(constant(text).ratio(), Some(ratio), "{text}");
    }
}

#[test]
fn overflow_and_irrational_functions_fall_back_to_floats() {
    for (text, value) in [
        ("2^200", 2f64.powi(200)),
        ("sqrt(2)", std::f64::consts::SQRT_2),
        ("1e300", 1e300),
        ("-1 / 0", f64::NEG_INFINITY),
    ] {
        assert_eq!((constant(text).ratio(), constant(text).to_f64()), (None, value), "{text}");
    }
}

#[test]
fn toml_numbers_parse_and_print() {
    for (text, printed) in [
        ("1e-12", "0.000000000001"),
        ("+inf", "inf"),
        ("-inf", "-inf"),
        ("-1_000.50", "-1000.5"),
        ("0xff", "255"),
        ("0b11", "3"),
        ("0e999", "0"),
    ] {
        assert_eq!(text.parse::<Number>().unwrap().to_string(), printed);
    }
    for text in ["nan", "", "1e", "--1", "infinity", "1e-999"] {
        assert!(text.parse::<Number>().is_err(), "{text}");
    }
}
