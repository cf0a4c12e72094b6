//! The arguments of a block, independent of the file format.
//!
//! Each fallible method records a [`Diagnostic`] and returns [`ErrorReported`]. A block that converts all its arguments
//! before the first `?` therefore reports all their errors at once.

mod argument;
mod block_usage;
mod job_usage;
mod text_usage;
mod value;

use std::cell::Cell;

use imminent_formula::{Binding, Scope};

use crate::catalog::BlockType;
pub use crate::diagnostics::{BuildError, Diagnostic, Diagnostics, ErrorReported, Span};
use crate::input::{TableSummary, TimeBase};
use crate::values::LetBindings;
pub use argument::Argument;
pub use block_usage::BlockUsage;
pub use job_usage::JobUsage;
pub(crate) use text_usage::TextUsage;
pub use value::{Entry, Table, Text, Value, ValueKind};

/// The result of converting an argument. An error has already been recorded in the [`Diagnostics`].
pub type ParseResult<T> = Result<T, ErrorReported>;

/// The names that are in scope for a block: the model's parameters, and `i` in an array.
pub trait ParameterScope {
    /// Returns the binding of `name`, if it is in scope.
    fn lookup(&self, name: &str) -> Option<Binding>;
    /// Returns every name in scope, for spelling suggestions.
    fn names(&self) -> Vec<String>;
    /// Returns the time base with which the model reads its tables.
    fn get_time_base(&self) -> TimeBase {
        TimeBase::new()
    }
    /// Records that a block has read a table, so that the run can warn about it.
    fn record_table(&self, _summary: TableSummary) {}
    /// Returns the record of what the whole model does with jobs, if one is kept.
    fn get_job_usage(&self) -> Option<&JobUsage> {
        None
    }
}

/// The empty scope.
impl ParameterScope for () {
    fn lookup(&self, _: &str) -> Option<Binding> {
        None
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The context in which values are converted. It implements [`Scope`], so a block's own scope can fall back on it.
#[derive(Clone, Copy)]
pub struct ArgumentContext<'a> {
    /// The names that formulas can use.
    pub names: &'a dyn ParameterScope,
    /// The collector of errors.
    pub diagnostics: &'a Diagnostics,
}

impl<'a> ArgumentContext<'a> {
    /// Wraps `value` as an argument that diagnostics refer to as `name`.
    #[inline]
    pub fn argument(self, name: &'a str, value: &'a Value) -> Argument<'a> {
        Argument { name, value: Ok(value), context: self }
    }
}

impl Scope for ArgumentContext<'_> {
    #[inline]
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        self.names.lookup(name)
    }

    fn names(&self) -> Vec<String> {
        // The search for a suggestion is slow, and a large file may have an error in every formula.
        if self.diagnostics.is_full() { Vec::new() } else { self.names.names() }
    }
}

/// The arguments of one component.
pub struct Arguments<'a> {
    pub(crate) block: &'a BlockType,
    pub(crate) table: &'a Table,
    pub(crate) span: &'a Span,
    pub(crate) context: ArgumentContext<'a>,
    pub(crate) element_count: Cell<usize>,
}

impl<'a> Arguments<'a> {
    /// Returns the argument `name`, or else its declared default. If there is neither, it records a diagnostic.
    pub fn get(&self, name: &'a str) -> Argument<'a> {
        let value = self.table.get(name).or_else(|| self.block.get_default(name));
        let value = value
            .ok_or_else(|| self.context.diagnostics.add(self.block.create_missing_error(name, self.span)));
        Argument { name, value, context: self.context }
    }

    /// Converts the argument `name` with `read`, or returns `None` if it is absent.
    ///
    /// # Errors
    /// Returns the error of `read`.
    pub fn optional<T>(
        &self,
        name: &'a str,
        read: impl FnOnce(Argument<'a>) -> ParseResult<T>,
    ) -> ParseResult<Option<T>> {
        self.table.get(name).map(|value| read(self.context.argument(name, value))).transpose()
    }

    /// Returns the arguments that are present, in source order.
    pub fn iter(&self) -> impl Iterator<Item = Argument<'a>> {
        self.table.0.iter().map(|entry| self.context.argument(&entry.key, &entry.value))
    }

    /// Binds the entries `let.NAME`, for [`Argument::draw_with`].
    ///
    /// # Errors
    /// Fails at the first entry that is not a valid formula.
    pub fn lets(&self) -> ParseResult<LetBindings> {
        self.extend_lets(LetBindings::default())
    }

    /// Reads the table `inputs` of initial values, and then binds the entries `let.NAME`, which can read the inputs. The
    /// block must have a last input array `inputs[…]` of numbers, whose names are [`LetBindings::inputs`].
    ///
    /// # Errors
    /// Fails if an input has the name of a port or no number as its value, or as [`lets`](Self::lets) does.
    pub fn read_inputs_and_lets(&self) -> ParseResult<LetBindings> {
        let read_input = |entry: Argument<'a>| {
            let (ports, name) = (self.block.ports(), entry.name());
            if ports.inputs.ports().iter().chain(ports.outputs.ports()).any(|port| port.name == name) {
                return Err(entry.reject(format!("`{}` already has a port of that name", self.block.name())));
            }
            Ok((name, entry.number()?))
        };
        let inputs = self.optional("inputs", |table| collect_all(table.table()?.map(read_input)))?;
        self.extend_lets(inputs.map(LetBindings::from_inputs).unwrap_or_default())
    }

    #[doc(hidden)]
    pub fn extend_lets(&self, mut lets: LetBindings) -> ParseResult<LetBindings> {
        for entry in self.optional("let", Argument::table)?.into_iter().flatten() {
            let (formula, draw) = entry.bind_job_formula(&lets)?;
            lets.push(entry.name(), formula, draw);
        }
        Ok(lets)
    }

    /// Returns the context in which the arguments are converted.
    pub fn context(&self) -> ArgumentContext<'a> {
        self.context
    }

    /// Declares the number of cells, states or outputs in the block, which counts toward the model's size limit.
    pub fn declare_element_count(&self, count: usize) {
        self.element_count.set(count);
    }

    /// Records a diagnostic for the component as a whole.
    pub fn reject(&self, message: impl Into<String>) -> ErrorReported {
        self.context.diagnostics.add(Diagnostic::new(self.span, message))
    }
}

/// Collects `items` without stopping at an error, so that every diagnostic is recorded.
///
/// # Errors
/// Fails if any item is an error.
pub fn collect_all<T>(items: impl IntoIterator<Item = ParseResult<T>>) -> ParseResult<Vec<T>> {
    let mut result = Ok(());
    let all = items
        .into_iter()
        .filter_map(|item| item.map_err(|diagnostic| result = Err(diagnostic)).ok())
        .collect();
    result.map(|()| all)
}
