use imminent_formula::{Binding, Error, Formula, MAX_DEPTH, MAX_LENGTH, MAX_NESTING, Syntax};

use crate::{bind, create_prng, evaluate};

#[test]
fn long_sums_work_up_to_the_limit() {
    assert_eq!(evaluate(&["x"; 100_000].join(" + "), 2.0), Ok(200_000.0));
    assert_eq!(bind(&["0.1"; 100_000].join(" + ")).unwrap().constant().unwrap().ratio(), Some((10_000, 1)));
    assert!(bind(&"1".repeat(MAX_LENGTH + 1)).unwrap_err().message.contains("limit"));
}

#[test]
fn nesting_works_up_to_the_limit() {
    for (open, close) in
        [("(", ")"), ("-", ""), ("x^", ""), ("if(x, ", ", 0) * x"), ("discrete(", ", x) * x")]
    {
        let nested = |depth| format!("{}x{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(evaluate(&nested(MAX_NESTING), 1.0), Ok(1.0));
        assert!(bind(&nested(20_000)).unwrap_err().message.contains("nested deeper"));
    }
}

fn substitute(text: &str, times: usize) -> Result<Formula, Error> {
    let syntax = Syntax::parse(text)?;
    (0..times).try_fold(bind("x")?, |inner, _| syntax.bind(&mut [("p", Binding::Formula(inner))]))
}

#[test]
fn substitution_is_bounded() {
    let value = |text, times| substitute(text, times).unwrap().evaluate(&[1.0], &mut create_prng());
    assert_eq!(value("p", 100_000), Ok(1.0));
    assert_eq!(value("p + 1", MAX_DEPTH - 1), Ok(MAX_DEPTH as f64));
    assert!(substitute("p + 1", MAX_DEPTH).unwrap_err().message.contains("nested deeper"));
    assert!(substitute("p + p", 100).unwrap_err().message.contains("larger than"));
}
