//! The design points with which the others are compared.

use std::fmt;
use std::str::FromStr;

use imminent_config::arguments::Diagnostic;

use super::Factor;
use super::factor::split_items;
use super::sweep::SCENARIO_FACTOR;

/// The values of some factors of a sweep. Each point is compared with the point that has these values, and the same
/// values of the other factors.
///
/// The text form is a scenario's name, `NAME=VALUE`, or several of those with commas between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline(Vec<(String, String)>);

impl Baseline {
    /// Returns whether it names a scenario.
    pub fn has_scenario(&self) -> bool {
        self.0.iter().any(|(name, _)| name == SCENARIO_FACTOR)
    }

    /// Returns the index of the baseline of each point of a full factorial design.
    pub(crate) fn resolve(&self, factors: &[Factor]) -> Result<Vec<usize>, Diagnostic> {
        let point_count: usize = factors.iter().map(|factor| factor.values.len()).product();
        let mut indices = Vec::from_iter(0..point_count);
        for (name, value) in &self.0 {
            let position = factors.iter().position(|factor| factor.name == *name).ok_or_else(|| {
                let diagnostic =
                    Diagnostic::without_span(format!("the baseline sets `{name}`, which is not varied"));
                diagnostic.suggest(name, factors.iter().map(|factor| factor.name.as_str()))
            })?;
            let values = &factors[position].values;
            let is_equal = |other: &String| {
                other == value || other.parse::<f64>().is_ok_and(|it| value.parse() == Ok(it))
            };
            let level = values.iter().position(is_equal).ok_or_else(|| {
                let diagnostic =
                    Diagnostic::without_span(format!("the sweep has no point with {name}={value}"));
                diagnostic.suggest(value, values.iter().map(String::as_str))
            })?;
            let stride: usize = factors[position + 1..].iter().map(|factor| factor.values.len()).product();
            for index in &mut indices {
                *index = *index - *index / stride % values.len() * stride + level * stride;
            }
        }
        Ok(indices)
    }
}

impl FromStr for Baseline {
    type Err = String;

    fn from_str(text: &str) -> Result<Baseline, String> {
        let parse_item = |item: &str| match item.split_once('=').unwrap_or((SCENARIO_FACTOR, item)) {
            ("", _) | (_, "") => Err("expected the name of a scenario, or NAME=VALUE".into()),
            (name, value) => Ok((name.trim().into(), value.trim().into())),
        };
        split_items(text).map(parse_item).collect::<Result<_, String>>().map(Baseline)
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_item = |(name, value): &(String, String)| match name.as_str() {
            SCENARIO_FACTOR => value.clone(),
            _ => format!("{name}={value}"),
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(format_item)).join(","))
    }
}
