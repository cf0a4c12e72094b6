//! Errors in model files, input files and equations, with their locations.

mod source;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use imminent_formula::did_you_mean;

pub use source::{Source, Span};

/// One error in a model file, an input file or a set of equations.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// The text to underline, if the error is in a [`Source`].
    pub span: Option<Span>,
    /// The location of an error in data that is not kept as a [`Source`].
    pub location: Option<Box<Location>>,
    /// The description of the error.
    pub message: String,
    /// A suggested correction.
    pub help: Option<String>,
    /// The path of the component in which the error occurred, if the span does not identify it.
    pub component: Option<String>,
}

/// The location of a [`Diagnostic`] that has no [`Span`].
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// The path of an input file and a one-based line number, as far as they are known.
    Input(Option<PathBuf>, Option<usize>),
    /// A key path such as `["events", "bounce", "when"]`, and the invalid byte range of its formula, if any.
    Key(Vec<String>, Option<Range<usize>>),
}

impl Diagnostic {
    /// Creates a diagnostic for the text at `span`.
    pub fn new(span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: Some(span.clone()), ..Diagnostic::without_span(message) }
    }

    /// Creates a diagnostic that has no location.
    pub fn without_span(message: impl Into<String>) -> Diagnostic {
        Diagnostic { span: None, location: None, message: message.into(), help: None, component: None }
    }

    /// Creates a diagnostic at `location`.
    pub fn at(location: Location, message: impl Into<String>) -> Diagnostic {
        Diagnostic { location: Some(Box::new(location)), ..Diagnostic::without_span(message) }
    }

    /// Sets the suggested correction.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the item of `valid` that is closest to `name`. If none is close, it lists up to 12 valid names.
    #[must_use]
    pub fn suggest<'a>(self, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        let valid: Vec<_> = valid.into_iter().collect();
        match did_you_mean(name, valid.iter().copied()) {
            Some(help) => self.with_help(help),
            None if (1..=12).contains(&valid.len()) => {
                self.with_help(format!("expected `{}`", valid.join("`, `")))
            }
            None => self,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{}:{}: ", span.source.path.display(), span.line())?;
        }
        match self.location.as_deref() {
            Some(Location::Input(Some(path), Some(line))) => write!(f, "{}, line {line}: ", path.display())?,
            Some(Location::Input(Some(path), None)) => write!(f, "{}: ", path.display())?,
            Some(Location::Input(None, Some(line))) => write!(f, "line {line}: ")?,
            Some(Location::Key(key, _)) => write!(f, "in `{}`: ", key.join("."))?,
            Some(Location::Input(None, None)) | None => {}
        }
        if let Some(component) = &self.component {
            write!(f, "in `{component}`, ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

/// Proof that a diagnostic has been recorded.
#[derive(Clone, Copy, Debug)]
pub struct ErrorReported(());

/// Collects diagnostics. It drops repetitions at one span, since one error may occur in every element of an array.
#[derive(Debug, Default)]
pub struct Diagnostics {
    recorded: RefCell<Vec<Diagnostic>>,
    overflowed: Cell<bool>,
}

impl Diagnostics {
    const MAX_COUNT: usize = 200;

    /// Records `diagnostic`.
    pub fn add(&self, diagnostic: Diagnostic) -> ErrorReported {
        self.add_with(|| diagnostic)
    }

    /// Records a diagnostic that is expensive to create. If the list is full, `create` is not called.
    pub fn add_with(&self, create: impl FnOnce() -> Diagnostic) -> ErrorReported {
        if self.is_full() {
            self.overflowed.set(true);
            return ErrorReported(());
        }
        let (diagnostic, mut recorded) = (create(), self.recorded.borrow_mut());
        // Several missing arguments give different diagnostics at the same span.
        let same_kind = |other: &Diagnostic| other.message == diagnostic.message || other.component.is_some();
        if !recorded.iter().any(|other| other.span == diagnostic.span && same_kind(other)) {
            recorded.push(diagnostic);
        }
        ErrorReported(())
    }

    /// Returns whether further diagnostics are dropped.
    pub(crate) fn is_full(&self) -> bool {
        self.count() == Diagnostics::MAX_COUNT
    }

    /// Returns the number of recorded diagnostics.
    pub fn count(&self) -> usize {
        self.recorded.borrow().len()
    }

    /// Prepends `component` to the component path of each diagnostic from the index `start` on.
    #[cfg(feature = "model-file")]
    pub(crate) fn prefix_component(&self, start: usize, component: impl Fn() -> String) {
        for diagnostic in &mut self.recorded.borrow_mut()[start..] {
            let inner = diagnostic.component.as_ref();
            let path = inner.map_or_else(&component, |inner| format!("{}.{inner}", component()));
            diagnostic.component = Some(path);
        }
    }

    /// Returns `value` if no diagnostic was recorded.
    ///
    /// # Errors
    /// Returns all recorded diagnostics, in source order.
    pub fn finish<T>(self, value: Result<T, ErrorReported>) -> Result<T, BuildError> {
        let mut diagnostics = self.recorded.into_inner();
        diagnostics
            .sort_by_cached_key(|it| it.span.clone().map(|at| (at.source.path.clone(), at.range.start)));
        if self.overflowed.get() {
            let message = format!("errors after the first {} are not listed", Self::MAX_COUNT);
            diagnostics.push(Diagnostic::without_span(message));
        }
        value.ok().filter(|_| diagnostics.is_empty()).ok_or(BuildError { diagnostics })
    }
}

/// The error of loading or building a model, or of reading its input.
#[derive(Clone, PartialEq)]
pub struct BuildError {
    /// Every error that was found.
    pub diagnostics: Vec<Diagnostic>,
}

impl BuildError {
    /// Sets the path of the input file that the diagnostics refer to.
    #[must_use]
    pub fn in_file(mut self, path: &Path) -> BuildError {
        for location in self.diagnostics.iter_mut().filter_map(|it| it.location.as_deref_mut()) {
            if let Location::Input(file, _) = location {
                *file = Some(path.into());
            }
        }
        self
    }
}

impl From<Diagnostic> for BuildError {
    fn from(diagnostic: Diagnostic) -> BuildError {
        BuildError { diagnostics: vec![diagnostic] }
    }
}

/// Writes one line for each diagnostic.
impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// Delegates to `Display`, because `main` and `unwrap` print the `Debug` form.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for BuildError {}
