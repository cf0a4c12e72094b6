//! The objective and the constraints of a search for the best design point.

use std::fmt;
use std::str::FromStr;

use imminent_formula::Syntax;

use super::Precision;

/// Asks a sweep for the design point with the best mean of one result, among those that meet constraints on others.
///
/// ```
/// use imminent_analysis::experiment::{Goal, Sweep};
///
/// let goal = Goal::minimize("cost").subject_to("desk.wait < 2".parse()?);
/// assert_eq!(goal.to_string(), "the lowest `cost` with `desk.wait < 2`");
/// let sweep = Sweep::new().vary("servers", 1..=5).goal(goal);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Goal {
    objective: String,
    is_maximum: bool,
    constraints: Vec<Constraint>,
    pub(crate) indifference: Option<Precision>,
}

/// A bound on the mean of a result. The text form is `desk.wait < 2`, with `<`, `<=`, `>` or `>=`.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint {
    result: String,
    is_lower_bound: bool,
    pub(crate) is_strict: bool,
    bound: f64,
}

impl Goal {
    /// Seeks the lowest mean of the result `key`. Without such a result, `key` can be a varied parameter.
    pub fn minimize(key: &str) -> Goal {
        Goal { objective: key.into(), is_maximum: false, constraints: Vec::new(), indifference: None }
    }

    /// Seeks the highest mean of the result `key`.
    pub fn maximize(key: &str) -> Goal {
        Goal { is_maximum: true, ..Goal::minimize(key) }
    }

    /// Adds a constraint that the best point must meet.
    pub fn subject_to(mut self, constraint: Constraint) -> Goal {
        self.constraints.push(constraint);
        self
    }

    /// Accepts any point whose objective is within `margin` of the best, so that a near tie needs no more runs.
    pub fn indifference(self, margin: Precision) -> Goal {
        Goal { indifference: Some(margin), ..self }
    }

    /// Returns the key of the result that is minimized or maximized.
    pub fn objective(&self) -> &str {
        &self.objective
    }

    /// Returns whether the objective is maximized.
    pub fn is_maximum(&self) -> bool {
        self.is_maximum
    }

    /// Returns the constraints.
    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// Returns the keys of the objective and of the constrained results.
    pub fn iter_keys(&self) -> impl Iterator<Item = &str> {
        [self.objective()].into_iter().chain(self.constraints.iter().map(Constraint::result))
    }

    /// Converts a value of the objective so that lower is better.
    pub(crate) fn to_loss(&self, value: f64) -> f64 {
        if self.is_maximum { -value } else { value }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", if self.is_maximum { "highest" } else { "lowest" }, self.objective)?;
        for (index, constraint) in self.constraints.iter().enumerate() {
            write!(f, " {} `{constraint}`", if index == 0 { "with" } else { "and" })?;
        }
        self.indifference.iter().try_for_each(|margin| write!(f, ", to within {margin}"))
    }
}

impl Constraint {
    /// Returns the key of the constrained result.
    pub fn result(&self) -> &str {
        &self.result
    }

    /// Returns the bound on the result's mean.
    pub fn bound(&self) -> f64 {
        self.bound
    }

    /// Returns the distance of `value` from the bound, which is positive on the permitted side.
    pub(crate) fn compute_slack(&self, value: f64) -> f64 {
        if self.is_lower_bound { value - self.bound } else { self.bound - value }
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Constraint, String> {
        const USAGE: &str =
            "expected a result, `<`, `<=`, `>` or `>=`, and a number, such as 'desk.wait < 2'";
        let (result, rest) = text.split_at(text.find(['<', '>']).ok_or(USAGE)?);
        let bound = Syntax::parse(rest[1..].trim_prefix('=')).and_then(|syntax| {
            let is_condition = syntax.text().contains(['<', '>', '&', '|']);
            Ok(Some(syntax.bind_constant(&mut [])?.to_f64())
                .filter(|bound| bound.is_finite() && !is_condition))
        });
        Ok(Constraint {
            result: Some(result.trim()).filter(|result| !result.is_empty()).ok_or(USAGE)?.into(),
            is_lower_bound: rest.starts_with('>'),
            is_strict: !rest[1..].starts_with('='),
            bound: bound.ok().flatten().ok_or(USAGE)?,
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (direction, equality) =
            (if self.is_lower_bound { '>' } else { '<' }, if self.is_strict { "" } else { "=" });
        write!(f, "{} {direction}{equality} {}", self.result, self.bound)
    }
}
