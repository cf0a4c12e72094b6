//! Errors from parsing, binding and evaluating formulas.

/// A range of bytes in a formula's text. Both ends lie on character boundaries.
pub type Span = std::ops::Range<usize>;

/// An error from parsing or binding a formula.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", help.as_ref().map(|help| format!("; {help}")).unwrap_or_default())]
pub struct Error {
    /// The text to underline. It is empty at the end of an unfinished formula.
    pub span: Span,
    /// The description of the error.
    pub message: String,
    /// A suggested correction, such as the closest valid name.
    pub help: Option<String>,
}

impl Error {
    /// Creates an error without a suggestion.
    #[cold]
    pub fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), help: None }
    }

    /// Sets the suggested correction.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn with_suggestion<'a>(self, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        Self { help: did_you_mean(name, valid), ..self }
    }
}

/// Returns a suggestion of the item of `valid` that is closest to `name`, if its edit distance is small.
///
/// ```
/// let advice = imminent_formula::did_you_mean("laod", ["mean", "load"]);
/// assert_eq!(advice.as_deref(), Some("did you mean `load`?"));
/// ```
pub fn did_you_mean<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<String> {
    find_closest(name, valid).map(|near| format!("did you mean `{near}`?"))
}

/// Returns the item of `valid` that is closest to `name`, if its edit distance is small.
pub fn find_closest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Computing the edit distance takes quadratic time, so very long names are skipped.
    if name.len() > 200 {
        return None;
    }
    let name = name.to_lowercase();
    let distance = |other: &str| match strsim::osa_distance(&name, &other.to_lowercase()) {
        far if far > 2 && name.len() > 2 && other.starts_with(&name) => 2,
        distance => distance,
    };
    let (distance, best) = valid.into_iter().map(|other| (distance(other), other)).min()?;
    (distance <= name.len().div_ceil(3).max(1) + usize::from(name.len() == 3)).then_some(best)
}

/// An error from evaluating a formula. Its message names the function and the invalid value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
#[expect(clippy::box_collection, reason = "one pointer wide keeps every evaluation's result small")]
pub struct EvalError(Box<String>);

impl EvalError {
    /// Creates an error with `message`, for a host function.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(message.into()))
    }

    pub(crate) fn at(self, span: &Span) -> Error {
        Error::new(span, *self.0)
    }
}
