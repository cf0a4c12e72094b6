use imminent_formula::{Binding, Environment, Error, EvalError, Formula, HostFunction, Prng, Scope, Syntax};

use crate::{bind, create_prng};

#[test]
fn a_random_parameter_is_sampled_at_each_use_and_is_not_constant() {
    let mut scope = [("u", Binding::Formula(bind("uniform(0, 1)").unwrap()))];
    let syntax = Syntax::parse("u - u").unwrap();
    let formula = syntax.bind(&mut scope).unwrap();
    assert!(formula.is_random() && syntax.uses_name("u") && !syntax.uses_name("i"));
    assert_ne!(formula.evaluate(&[], &mut create_prng()), Ok(0.0));
    assert!(syntax.bind_constant(&mut scope).unwrap_err().message.contains("`u - u` is random"));
    assert_eq!(format!("{formula:?}"), "u - u");
    let _: &(dyn Send + Sync) = &(formula, syntax);
}

/// Element `i` of a row `x` of three, where `total(value)` sums over the row.
struct Row {
    i: usize,
    totals: Vec<Formula>,
}

const ROW: [f64; 3] = [1.0, 2.0, 3.0];

impl Scope for Row {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        [("i", Binding::Constant(self.i.into())), ("x", Binding::Array(ROW.len()))].lookup(name)
    }

    fn names(&self) -> Vec<String> {
        vec!["i".into(), "x".into()]
    }

    fn element(&mut self, _: &str, index: usize) -> Option<Binding> {
        Some(Binding::Variable(index))
    }

    fn host_functions(&self) -> &[&str] {
        &["total"]
    }

    fn bind_host_function(&mut self, form: &HostFunction<'_>) -> Result<Binding, Error> {
        self.totals.push(form.bind(&form.arguments[0], &mut [("each", Binding::Variable(0))])?);
        Ok(Binding::HostFunction { id: self.totals.len() - 1, random: false })
    }
}

impl Environment for Row {
    fn variable(&self, slot: usize) -> f64 {
        ROW[slot]
    }

    fn call_host_function(&self, id: usize, random: &mut Prng) -> Result<f64, EvalError> {
        ROW.iter().map(|&each| self.totals[id].evaluate(&[each], random)).sum()
    }
}

fn evaluate_in_row(text: &str, i: usize) -> Result<f64, String> {
    let mut row = Row { i, totals: Vec::new() };
    let formula = Syntax::parse(text).unwrap().bind(&mut row).map_err(|error| error.to_string())?;
    Ok(formula.evaluate(&row, &mut create_prng()).unwrap())
}

#[test]
fn indices_are_checked_only_where_they_are_reached() {
    assert_eq!(evaluate_in_row("if(i > 0, x[i - 1], 9)", 0), Ok(9.0));
    assert_eq!(evaluate_in_row("if(i > 0, x[i - 1], 9)", 2), Ok(2.0));
    assert_eq!(evaluate_in_row("x[(i - 1) % 3]", 0), Ok(3.0));
    for (text, expected) in [
        ("x[i - 1]", "no element -1"),
        ("x[3]", "no element 3"),
        ("x[0.5]", "no element 0.5"),
        ("x[x[0]]", "constant"),
        ("x", "an array"),
    ] {
        assert!(evaluate_in_row(text, 0).unwrap_err().contains(expected), "{text}");
    }
}

#[test]
fn a_host_adds_functions() {
    assert_eq!(evaluate_in_row("total(each^2) + total(each > 1) + x[i]", 0), Ok(17.0));
    assert!(evaluate_in_row("totl(1)", 0).unwrap_err().contains("`total`"));
}
