//! The parameters of a model written in Rust.

use std::cell::RefCell;
use std::fmt::Debug;

use imminent::Time;

use super::{Overrides, Scenario};
use crate::arguments::{Argument, ArgumentContext, BuildError, Diagnostics, ParseResult};
use crate::values::Draw;

/// The parameters of a [`Recipe`](super::Recipe) that is a function. Reading a parameter declares it.
///
/// For an invalid override a method returns the default, and the build fails after the function has returned.
pub struct Parameters<'a> {
    overrides: &'a Overrides,
    declared: RefCell<Vec<(String, String)>>,
    diagnostics: Diagnostics,
}

impl<'a> Parameters<'a> {
    pub(super) fn new(overrides: &'a Overrides) -> Self {
        Parameters { overrides, declared: RefCell::default(), diagnostics: Diagnostics::default() }
    }

    /// Returns the parameter `name` as a number.
    pub fn number(&self, name: &str, default: f64) -> f64 {
        self.get(name, default, |argument| argument.number())
    }

    /// Returns the parameter `name` as a non-negative integer.
    pub fn count(&self, name: &str, default: usize) -> usize {
        self.get(name, default, |argument| argument.count(0))
    }

    /// Returns the parameter `name` as a time.
    pub fn time(&self, name: &str, default: Time) -> Time {
        self.get(name, default, |argument| argument.time())
    }

    /// Returns the parameter `name` as a value source, whose formula may be random.
    pub fn draw(&self, name: &str, default: impl Into<Draw>) -> Draw {
        self.get(name, default.into(), |argument| argument.draw())
    }

    /// Returns the override of the parameter `name` as converted by `read`, or else `default`.
    pub fn get<T: Debug>(
        &self,
        name: &str,
        default: T,
        read: impl FnOnce(Argument<'_>) -> ParseResult<T>,
    ) -> T {
        let context = ArgumentContext { names: &(), diagnostics: &self.diagnostics };
        let given = self.overrides.get(name).and_then(|value| read(context.argument(name, value)).ok());
        let (value, mut declared) = (given.unwrap_or(default), self.declared.borrow_mut());
        if declared.iter().all(|(other, _)| other != name) {
            declared.push((name.into(), format!("{value:?}")));
        }
        value
    }

    pub(super) fn finish(self, scenario: Scenario) -> Result<Scenario, BuildError> {
        let parameters = self.declared.into_inner();
        let names: Vec<_> = parameters.iter().map(|(name, _)| name.as_str()).collect();
        self.overrides.validate_names(&names, &self.diagnostics);
        self.diagnostics.finish(Ok(Scenario { parameters, ..scenario }))
    }
}
