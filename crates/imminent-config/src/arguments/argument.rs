//! Conversion of one value to the type that a block requires.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use imminent::dynamic::{AnyMessage, MessageType};
use imminent::{Message, Time};
use imminent_formula::{Formula, Number, Scope, Syntax};

use super::{ArgumentContext, Diagnostic, ErrorReported, ParseResult, Span, Value, ValueKind, collect_all};
use crate::input::deserialize_message;
use crate::values::{Attribute, Draw, JobScope, LetBindings, Period};

/// One argument of a block, or a value nested in one.
///
/// # Errors
/// Each conversion records a [`Diagnostic`] and returns [`ErrorReported`] if the argument is missing, if its formula is
/// invalid, or if its value does not meet the requirement that the method states.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub(super) name: &'a str,
    pub(super) value: ParseResult<&'a Value>,
    pub(super) context: ArgumentContext<'a>,
}

/// Conversions to constants. Each constant may be written as a formula.
impl Argument<'_> {
    /// Returns the constant without rounding it to a float.
    pub fn exact(self) -> ParseResult<Number> {
        match self.value?.kind {
            ValueKind::Number(number) => Ok(number),
            _ => self.with_syntax(|syntax| syntax.bind_constant(&mut { self.context })),
        }
    }

    /// Returns a number, which may be infinite.
    pub fn number(self) -> ParseResult<f64> {
        self.exact().map(Number::to_f64)
    }

    /// Returns a number, which must be finite.
    pub fn finite(self) -> ParseResult<f64> {
        self.number_satisfying("finite", f64::is_finite)
    }

    /// Returns a number, which must satisfy `predicate`. The error message is "it must be `requirement`".
    pub fn number_satisfying(
        self,
        requirement: &str,
        predicate: impl FnOnce(f64) -> bool,
    ) -> ParseResult<f64> {
        let number = self.number()?;
        if predicate(number) {
            Ok(number)
        } else {
            Err(self.reject(format!("it must be {requirement}, not {number}")))
        }
    }

    /// Returns an integer, which must be at least `min`.
    pub fn count(self, min: usize) -> ParseResult<usize> {
        self.to_integer(self.exact()?, min)
    }

    /// Returns a non-negative integer, or `usize::MAX` for `inf`.
    pub fn limit(self) -> ParseResult<usize> {
        let number = self.exact()?;
        if number.to_f64() == f64::INFINITY { Ok(usize::MAX) } else { self.to_integer(number, 0) }
    }

    fn to_integer(self, number: Number, min: usize) -> ParseResult<usize> {
        match number.to_integer().and_then(|integer| usize::try_from(integer).ok()) {
            Some(integer) if integer >= min => Ok(integer),
            None if number.to_f64() >= i64::MAX as f64 => Err(self.reject(format!("{number} is too large"))),
            _ => Err(self.reject(format!("{number} is not a whole number of at least {min}"))),
        }
    }

    /// Returns a boolean. Every number other than zero is true.
    pub fn flag(self) -> ParseResult<bool> {
        self.exact().map(Number::is_true)
    }

    /// Returns a time or a duration, rounded to the nearest tick. It may be zero or `inf`.
    pub fn time(self) -> ParseResult<Time> {
        self.exact_time().map(Period::rounded)
    }

    /// Returns a time or a duration without rounding it. It may be zero or `inf`.
    pub fn exact_time(self) -> ParseResult<Period> {
        self.to_duration(self.exact()?)
    }

    /// Returns a duration, which must be positive, without rounding it.
    pub fn period(self) -> ParseResult<Period> {
        let period = self.exact_time()?;
        if period.rounded() > Time::ZERO { Ok(period) } else { Err(self.reject("a period cannot be 0")) }
    }

    fn to_duration(self, number: Number) -> ParseResult<Period> {
        Period::try_from(number).map_err(|error| self.reject(error))
    }
}

/// Conversions to formulas.
impl Argument<'_> {
    /// Binds a formula, which may be random, in `scope`. To see the model's parameters, `scope` must fall back on the
    /// [`ArgumentContext`].
    pub fn formula(self, scope: &mut impl Scope) -> ParseResult<Formula> {
        self.with_syntax(|syntax| syntax.bind(scope))
    }

    /// Returns a value source whose formula may be random, and may read `t` and a job.
    pub fn draw(self) -> ParseResult<Draw> {
        self.draw_with(&LetBindings::default())
    }

    /// Returns a value source as [`draw`](Self::draw) does, whose formula may also read the names in `lets`.
    pub fn draw_with(self, lets: &LetBindings) -> ParseResult<Draw> {
        Ok(self.bind_job_formula(lets)?.1)
    }

    /// Returns a source of durations as [`draw_with`](Self::draw_with) does. A constant must be a valid time.
    pub fn draw_time(self, lets: &LetBindings) -> ParseResult<Draw> {
        match self.bind_job_formula(lets)? {
            (formula, draw) if let (Some(number), None) = (formula.constant(), draw.constant_time()) => {
                self.to_duration(number).map(|_| draw)
            }
            (_, draw) => Ok(draw),
        }
    }

    /// Returns the value source of [`draw_with`](Self::draw_with) together with its bound formula.
    pub fn bind_job_formula(self, lets: &LetBindings) -> ParseResult<(Formula, Draw)> {
        let mut outer = self.context;
        let mut scope = JobScope::new(&mut outer, lets);
        let formula = self.formula(&mut scope)?;
        let (draw, value) = (scope.finish(formula.clone()), self.value?);
        if let Some(usage) = self.context.names.get_job_usage() {
            draw.visit_reachable_attributes(|attribute| {
                usage.record_read(attribute, || locate_read(value, attribute))
            });
            usage.texts.borrow_mut().record_formula(&formula, value);
            if draw.reads_wait() {
                usage.require_visit_tracking();
            }
        }
        Ok((formula, draw))
    }

    /// Returns the attribute that this entry of a table names, and records that the block sets it.
    pub fn assigned_attribute(self) -> ParseResult<Attribute> {
        let attribute = Attribute::try_new(self.name).map_err(|message| self.reject(message))?;
        self.context.names.get_job_usage().inspect(|usage| usage.record_assignment(attribute.name()));
        Ok(attribute)
    }

    /// Calls `process` with the parsed formula, and records its error at the corresponding location in the file.
    pub fn with_syntax<T>(
        self,
        process: impl FnOnce(&Syntax) -> Result<T, imminent_formula::Error>,
    ) -> ParseResult<T> {
        let value = self.value?;
        let result = match &value.kind {
            ValueKind::Number(number) => process(&Syntax::from(*number)),
            ValueKind::Flag(flag) => process(&Number::from(i64::from(*flag)).into()),
            ValueKind::Text(text) if let Ok(flag) = text.as_str().parse::<bool>() => {
                process(&Number::from(i64::from(flag)).into())
            }
            ValueKind::Text(text) => text.syntax().map_err(Clone::clone).and_then(process),
            _ => return Err(self.reject_kind("a number or a formula")),
        };
        result.map_err(|error| self.context.diagnostics.add(value.locate_error(&error)))
    }
}

/// Conversions to strings and nested values.
impl<'a> Argument<'a> {
    /// Returns a string.
    pub fn text(self) -> ParseResult<&'a str> {
        match &self.value?.kind {
            ValueKind::Text(text) => Ok(text.as_str()),
            _ => Err(self.reject_kind("text in quotes")),
        }
    }

    /// Returns the value that `choices` pairs with the string, which must be one of its keywords.
    pub fn word<T: Clone>(self, choices: &[(&str, T)]) -> ParseResult<T> {
        let (word, span) = (self.text()?, &self.value?.span);
        let chosen = choices.iter().find(|(choice, _)| *choice == word);
        chosen.map(|(_, meaning)| meaning.clone()).ok_or_else(|| {
            let diagnostic = Diagnostic::new(span, format!("`{}` cannot be `{word}`", self.name));
            self.context.diagnostics.add(diagnostic.suggest(word, choices.iter().map(|(choice, _)| *choice)))
        })
    }

    /// Returns a path. A relative one is resolved against the directory of the file that contains it.
    pub fn path(self) -> ParseResult<PathBuf> {
        Ok(self.value?.span.source.path.parent().unwrap_or(Path::new("")).join(self.text()?))
    }

    /// Returns the items of a list.
    pub fn list(self) -> ParseResult<impl ExactSizeIterator<Item = Argument<'a>>> {
        match &self.value?.kind {
            ValueKind::List(items) => {
                Ok(items.iter().map(move |item| self.context.argument(self.name, item)))
            }
            _ => Err(self.reject_kind("a list")),
        }
    }

    /// Returns the items of a list of length `N`. The error message names the items as in `shape`.
    pub fn tuple<const N: usize>(self, shape: [&str; N]) -> ParseResult<[Argument<'a>; N]> {
        match &self.value?.kind {
            ValueKind::List(items) if items.len() == N => {
                Ok(std::array::from_fn(|index| self.context.argument(self.name, &items[index])))
            }
            _ => Err(self.reject(format!("expected `[{}]`", shape.join(", ")))),
        }
    }

    /// Returns the entries of a table in source order. The [`name`](Self::name) of each is its key.
    pub fn table(self) -> ParseResult<impl ExactSizeIterator<Item = Argument<'a>>> {
        match &self.value?.kind {
            ValueKind::Table(table) => {
                Ok(table.0.iter().map(move |entry| self.context.argument(&entry.key, &entry.value)))
            }
            _ => Err(self.reject_kind("a table")),
        }
    }

    /// Returns a message of type `T`, which is written with the structure of its JSON. An `f64` may be a formula.
    pub fn message<T: Message>(self) -> ParseResult<T> {
        let message: Box<dyn AnyMessage> = if MessageType::of::<T>() == MessageType::of::<f64>() {
            Box::new(self.number()?)
        } else {
            deserialize_message(MessageType::of::<T>(), self.json()?).map_err(|error| self.reject(error))?
        };
        Ok(message.downcast_ref::<T>().expect("the message has type `T`").clone())
    }

    /// Returns the value as JSON. Strings are not evaluated as formulas.
    pub fn json(self) -> ParseResult<serde_json::Value> {
        Ok(match &self.value?.kind {
            ValueKind::Number(number) => number.to_integer().map_or(number.to_f64().into(), Into::into),
            ValueKind::Flag(flag) => (*flag).into(),
            ValueKind::Text(text) => text.as_str().into(),
            ValueKind::List(_) => collect_all(self.list()?.map(Argument::json))?.into(),
            ValueKind::Table(_) => {
                collect_all(self.table()?.map(|entry| Ok((entry.name, entry.json()?))))?.into_iter().collect()
            }
        })
    }

    /// Returns the name that diagnostics use for the argument.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// Returns the unconverted value, for an argument that accepts several kinds.
    pub fn value(self) -> ParseResult<&'a Value> {
        self.value
    }

    /// Records a diagnostic that the value is invalid, with `reason` as the explanation.
    #[cold]
    pub fn reject(self, reason: impl Display) -> ErrorReported {
        let diagnostic =
            |value: &Value| Diagnostic::new(&value.span, format!("invalid `{}`: {reason}", self.name));
        self.value.map_or_else(|reported| reported, |value| self.context.diagnostics.add(diagnostic(value)))
    }

    fn reject_kind(self, expected: &str) -> ErrorReported {
        self.reject(format!(
            "expected {expected}, but this is {}",
            self.value.map_or("missing", Value::describe_kind)
        ))
    }
}

/// Returns the span of the first `job.NAME` for `attribute` in the formula `value`.
fn locate_read(value: &Value, attribute: Attribute) -> Span {
    let mut range = None;
    if let ValueKind::Text(text) = &value.kind
        && let Ok(syntax) = text.syntax()
    {
        syntax.root().for_each_name(&mut |name, span| {
            if name.strip_prefix("job.") == Some(attribute.name()) {
                range.get_or_insert(span);
            }
        });
    }
    range.map_or_else(|| value.span.clone(), |range| value.get_subspan(range))
}
