use imminent_formula::{Binding, Expr, Syntax};

use crate::{assert_error, bind, evaluate};

const ROUTES: &str = "[[5, 6, 7], [8], []]";

#[test]
fn constant_indices_fold_exactly() {
    for (text, expected) in
        [("[1/3, 2][0]", (1, 3)), ("[[1], [2, load]][1][1]", (4, 5)), ("len([[], [1]])", (2, 1))]
    {
        assert_eq!(bind(text).unwrap().constant().and_then(|it| it.ratio()), Some(expected), "{text}");
    }
}

#[test]
fn indices_are_evaluated_at_run_time() {
    for (text, x, expected) in [
        ("R[x][0]", 1.0, 8.0),
        ("R[0][x]", 2.0, 7.0),
        ("R[x - 1][x]", 1.0, 6.0),
        ("len(R[x])", 0.0, 3.0),
        ("len(R[x])", 2.0, 0.0),
        ("if(len(R[x]) > 0, R[x][0], -1)", 2.0, -1.0),
        ("[job.size, exponential(x - 1)][x]", 0.0, 10.0),
        ("empirical(R[x])", 1.0, 8.0),
    ] {
        assert_eq!(evaluate(&text.replace('R', ROUTES), x), Ok(expected), "{text}");
    }
    for x in [-1.0, 0.5, 3.0, f64::NAN, f64::INFINITY] {
        assert!(evaluate(&format!("{ROUTES}[0][x]"), x).unwrap_err().to_string().contains("its length is 3"));
    }
    assert!(evaluate(&format!("empirical({ROUTES}[x])"), 2.0).is_err());
}

#[test]
fn a_walk_visits_indices_and_items() {
    let mut slots = Vec::new();
    let formula = bind("[[job.size]][x][0]").unwrap();
    formula
        .tree()
        .walk(&mut |expr| slots.extend(if let Expr::Variable(slot) = expr { Some(*slot) } else { None }));
    assert_eq!(slots, [0, 1]);
    assert!(!formula.is_random() && bind("[1, uniform(0, 1)][x]").unwrap().is_random());
}

#[test]
fn misused_lists_are_rejected() {
    assert_error("1 + [1, 2]", "[1, 2]", "is a list");
    assert_error("[[1]][x]", "[[1]][x]", "is a list");
    assert_error("[1][x][0]", "[1][x][0]", "too many indices");
    assert_error("[1, 2][2]", "2", "no element 2");
    assert_error("[1, [2]][x]", "[1, [2]]", "same depth");
    assert_error("len(x)", "x", "takes a list");
    assert_error("empirical([[1]])", "[[1]]", "not of lists");
    assert_error("empirical([1, 2], [1])", "empirical([1, 2], [1])", "2 values, but 1 weights");
    assert_error("empirical([1], [-1])", "empirical([1], [-1])", "not negative");
    assert_error("[1, 2", "[", "never closed");
}

#[test]
fn nesting_and_sharing_are_limited() {
    assert!(Syntax::parse(&format!("x{}", "[0]".repeat(100_000))).is_err());
    // Each list has the previous one twice, so a walk would take 2ⁿ steps.
    let mut binding = Syntax::parse("[uniform(0, 1)]").unwrap().bind_value(&mut []).unwrap();
    let double = Syntax::parse("[a, a]").unwrap();
    let mut nest = || double.bind_value(&mut [("a", binding.clone())]).map(|next: Binding| binding = next);
    assert!((0..30).any(|_| nest().is_err()));
}
