//! Parses the values that a sweep assigns to a parameter.

use std::str::FromStr;

use imminent_formula::{Number, Syntax};

use super::MAX_POINT_COUNT;

/// A varied parameter and its values. The text form is a list of formulas and inclusive ranges.
///
/// ```
/// let factor: imminent_analysis::experiment::Factor = "load=0.1..0.3:0.1, 1..2, max(5, 6)".parse()?;
/// assert_eq!(factor.values, ["0.1", "0.2", "0.3", "1", "2", "max(5, 6)"]);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    /// The name of the parameter.
    pub name: String,
    /// The values, each as a formula.
    pub values: Vec<String>,
}

impl FromStr for Factor {
    type Err = String;

    fn from_str(text: &str) -> Result<Factor, String> {
        let (name, list) =
            text.split_once('=').ok_or("expected NAME=A,B,C or NAME=FIRST..LAST, such as servers=1..4")?;
        let mut values = Vec::new();
        for item in split_items(list) {
            match item.split_once("..") {
                Some((first, rest)) => values.extend(expand_range(first, rest, values.len())?),
                None if item.is_empty() => return Err("a value is missing from the list".into()),
                None if item.contains(':') => return Err("a range is FIRST..LAST or FIRST..LAST:STEP".into()),
                None => values.push(item.into()),
            }
        }
        Ok(Factor { name: name.trim().into(), values })
    }
}

/// Splits at the commas outside brackets.
pub(super) fn split_items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim)
}

/// Expands a range with the exact arithmetic of formula constants, so that three steps of 0.1 equal 0.3.
fn expand_range(first: &str, rest: &str, earlier_count: usize) -> Result<Vec<String>, String> {
    let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
    let [first, last, step] = [evaluate_constant(first)?, evaluate_constant(last)?, evaluate_constant(step)?];
    if [first, last, step].iter().any(|number| !number.to_f64().is_finite()) || step.to_f64() == 0.0 {
        return Err("a range needs finite ends, and a step that is not 0".into());
    }
    let step_count = evaluate_constant(&format!("(({last}) - ({first})) / ({step})"))?.to_f64();
    if step_count < 1.0 && step_count != 0.0 {
        return Err(format!("a step of {step} does not lead from {first} to {last}; write FIRST..LAST:STEP"));
    }
    if step_count >= MAX_POINT_COUNT.saturating_sub(earlier_count) as f64 {
        return Err(format!("a sweep has at most {MAX_POINT_COUNT} points"));
    }
    let value = |index| Ok(evaluate_constant(&format!("({first}) + {index} * ({step})"))?.to_string());
    (0..=step_count as usize).map(value).collect()
}

fn evaluate_constant(text: &str) -> Result<Number, String> {
    let number = Syntax::parse(text).and_then(|syntax| syntax.bind_constant(&mut []));
    number.map_err(|error| format!("`{text}` cannot be part of a range: {}", error.message))
}
