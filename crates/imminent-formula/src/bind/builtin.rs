//! The built-in constants and functions.

use crate::{Binary, Distribution, Error, Span, Unary};

pub(crate) const CONSTANTS: [(&str, f64); 2] = [("pi", std::f64::consts::PI), ("inf", f64::INFINITY)];

#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    If,
    Unary(Unary),
    Binary(Binary),
    /// Applied from left to right to two or more arguments.
    Repeated(Binary),
    Clamp,
    Distribution(Distribution),
    Discrete,
    Empirical,
    Length,
}

const FUNCTIONS: &[(&str, Builtin)] = &[
    ("if", Builtin::If),
    ("min", Builtin::Repeated(Binary::Min)),
    ("max", Builtin::Repeated(Binary::Max)),
    ("clamp", Builtin::Clamp),
    ("pow", Builtin::Binary(Binary::Power)),
    ("atan2", Builtin::Binary(Binary::Atan2)),
    ("hypot", Builtin::Binary(Binary::Hypot)),
    ("discrete", Builtin::Discrete),
    ("empirical", Builtin::Empirical),
    ("len", Builtin::Length),
    ("abs", Builtin::Unary(Unary::Abs)),
    ("sign", Builtin::Unary(Unary::Sign)),
    ("floor", Builtin::Unary(Unary::Floor)),
    ("ceil", Builtin::Unary(Unary::Ceil)),
    ("round", Builtin::Unary(Unary::Round)),
    ("trunc", Builtin::Unary(Unary::Trunc)),
    ("sqrt", Builtin::Unary(Unary::Sqrt)),
    ("cbrt", Builtin::Unary(Unary::Cbrt)),
    ("exp", Builtin::Unary(Unary::Exp)),
    ("ln", Builtin::Unary(Unary::Ln)),
    ("log2", Builtin::Unary(Unary::Log2)),
    ("log10", Builtin::Unary(Unary::Log10)),
    ("sin", Builtin::Unary(Unary::Sin)),
    ("cos", Builtin::Unary(Unary::Cos)),
    ("tan", Builtin::Unary(Unary::Tan)),
    ("asin", Builtin::Unary(Unary::Asin)),
    ("acos", Builtin::Unary(Unary::Acos)),
    ("atan", Builtin::Unary(Unary::Atan)),
    ("sinh", Builtin::Unary(Unary::Sinh)),
    ("cosh", Builtin::Unary(Unary::Cosh)),
    ("tanh", Builtin::Unary(Unary::Tanh)),
];

impl Builtin {
    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        Distribution::ALL
            .iter()
            .map(|&kind| (kind.name(), Self::Distribution(kind)))
            .chain(FUNCTIONS.iter().copied())
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::all().map(|(name, _)| name)
    }

    /// Returns the function called `name` that accepts `count` arguments.
    pub fn find(name: &str, count: usize) -> Option<Self> {
        Self::all()
            .find(|(other, function)| *other == name && function.accepts_count(count))
            .map(|(_, function)| function)
    }

    fn accepts_count(self, count: usize) -> bool {
        match self {
            Self::If | Self::Clamp => count == 3,
            Self::Unary(_) | Self::Length => count == 1,
            Self::Empirical => count == 1 || count == 2,
            Self::Binary(_) => count == 2,
            Self::Repeated(_) => count >= 2,
            Self::Distribution(kind) => count == kind.parameters().len(),
            Self::Discrete => count >= 2 && count.is_multiple_of(2),
        }
    }

    fn parameters(self) -> String {
        match self {
            Self::If => "condition, then, otherwise".into(),
            Self::Clamp => "x, low, high".into(),
            Self::Unary(_) => "x".into(),
            Self::Binary(_) => "a, b".into(),
            Self::Repeated(_) => "a, b, …".into(),
            Self::Distribution(kind) => {
                kind.parameters().iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
            }
            Self::Length => "list".into(),
            Self::Empirical => "values[, weights]".into(),
            Self::Discrete => "value, weight, …".into(),
        }
    }

    /// Returns the usage text of the function called `name`, if there is one.
    pub fn format_usage(name: &str) -> Option<String> {
        let overloads = Self::all().filter(|(other, _)| *other == name);
        let overloads: Vec<_> =
            overloads.map(|(_, function)| format!("`{name}({})`", function.parameters())).collect();
        (!overloads.is_empty()).then(|| format!("write {}", overloads.join(" or ")))
    }

    /// Returns the error for a call that [`Self::find`] could not resolve.
    pub fn create_call_error(name: &str, count: usize, call: &Span, forms: &[&str]) -> Error {
        if let Some(usage) = Self::format_usage(name) {
            let plural = if count == 1 { "" } else { "s" };
            return Error::new(call, format!("`{name}` does not take {count} argument{plural}"))
                .with_help(usage);
        }
        let error = Error::new(&(call.start..call.start + name.len()), format!("unknown function `{name}`"));
        match name {
            "log" => error.with_help("write `ln` for the natural logarithm or `log10` for base 10"),
            _ => error.with_suggestion(name, Self::names().chain(forms.iter().copied())),
        }
    }
}
