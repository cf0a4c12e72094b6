use crate::{assert_error, bind, create_prng, evaluate};

#[test]
fn operators_have_standard_precedence_and_semantics() {
    for (text, expected) in [
        ("-x^2", -4.0),
        ("x^3^2", 512.0),
        ("x^-1 * 6", 3.0),
        ("(-x)^2", 4.0),
        ("1 + x * 3", 7.0),
        ("8 / x / 2", 2.0),
        ("1 - x - 3", -4.0),
        ("-7 % x", 1.0),
        ("7 % -x", -1.0),
        ("1 + x < 4", 1.0),
        ("x || 0 && 0", 1.0),
        ("!x + 1", 1.0),
        ("x - -+x", 4.0),
        ("(1 < x) < 2", 1.0),
        ("x > 1 && x < 3", 1.0),
        ("max(1, x, -5)", 2.0),
        ("clamp(x, 3, 4)", 3.0),
        ("round(-x - .5)", -3.0),
        ("log10(50 * x)", 2.0),
        ("ln(x / 2)", 0.0),
        ("if(x == 2,\r\n\tjob.size,\n 0)\n", 10.0),
        ("1e-1 * 10+x", 3.0),
        ("cos(pi * x)", 1.0),
    ] {
        assert_eq!(evaluate(text, 2.0), Ok(expected), "{text}");
        assert_eq!(
            evaluate(&text.replace("max", "M").replace('x', "2").replace('M', "max"), 0.0),
            Ok(expected),
            "{text}"
        );
    }
}

#[test]
fn error_spans_cover_the_invalid_text() {
    for (text, underlined, expected) in [
        (" ", " ", "empty"),
        ("1 +", "", "the end"),
        ("2 * (1 + x", "(", "never closed"),
        ("1)", ")", "an operator"),
        ("1 < x < 3", "<", "&&"),
        ("log(x)", "log", "`ln`"),
        ("log(x)", "log", "`log10`"),
        ("1 / laod", "laod", "`load`"),
        ("job.sise", "job.sise", "`job.size`"),
        ("exponentail(1)", "exponentail", "`exponential`"),
        ("normal(1)", "normal(1)", "normal(mean, sd, low, high)"),
        ("sin + 1", "sin", "sin(x)"),
        ("x = 1", "=", "=="),
        ("2x", "2x", "not a number"),
        ("1 − x", "−", "`-`"),
        ("2 ** 3", "**", "^"),
        ("x[0]", "x[0]", "not an array"),
        ("x + sqrt(-1)", "sqrt(-1)", "not a number"),
        ("max(1, 0 / 0)", "0 / 0", "not a number"),
        ("if(1, 2, laod)", "laod", "`load`"),
        ("0 && lg(2)", "lg", "unknown function"),
        ("1e999", "1e999", "too large"),
    ] {
        assert_error(text, underlined, expected);
    }
}

#[test]
fn skipped_operands_neither_draw_nor_fail() {
    for text in
        ["if(x, 1, exponential(-x))", "x || uniform(0, 1)", "!(!x && exponential(-x))", "if(0, 0 / 0, 1)"]
    {
        let mut random = create_prng();
        assert_eq!(bind(text).unwrap().evaluate(&[1.0], &mut random), Ok(1.0), "{text}");
        assert_eq!(random, create_prng());
    }
}
