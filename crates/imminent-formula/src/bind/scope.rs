//! The interface through which a host program binds names.

use crate::bind::Binder;
use crate::{Error, Formula, List, Node, Number, Span, Syntax};

/// The meaning of a name in a [`Scope`].
#[derive(Clone, Debug)]
pub enum Binding {
    /// A constant.
    Constant(Number),
    /// A slot of the [`Environment`](crate::Environment), read at each evaluation.
    Variable(usize),
    /// Another formula, which is evaluated, and so sampled, at each use. It must use the same slot numbering.
    Formula(Formula),
    /// A list, which may be indexed at run time. Its formulas must use the same slot numbering.
    List(List),
    /// An array of this length, whose elements [`Scope::element`] gives.
    Array(usize),
    /// A host function, which the [`Environment`](crate::Environment) evaluates on demand.
    HostFunction {
        /// The identifier that the host assigned to the call.
        id: usize,
        /// Whether the evaluation consumes random numbers.
        random: bool,
    },
    /// A name that exists but cannot be used here, with the error message.
    Rejected(String),
}

/// The names that a formula may use. They shadow `pi` and `inf`.
///
/// An array of `(name, binding)` pairs is the simplest scope.
pub trait Scope {
    /// Returns the binding of `name`, which may contain dots.
    fn lookup(&mut self, name: &str) -> Option<Binding>;

    /// Returns the valid names. It is called only for spelling suggestions.
    fn names(&self) -> Vec<String>;

    /// Returns the binding of an element of a [`Binding::Array`]. `index` is within its bounds.
    fn element(&mut self, _name: &str, _index: usize) -> Option<Binding> {
        None
    }

    /// Returns whether formulas may contain text. Their [`Environment`](crate::Environment) must then say so too.
    fn allows_text(&self) -> bool {
        false
    }

    /// Returns the names of the host functions, which receive unbound arguments and shadow built-in functions.
    fn host_functions(&self) -> &[&str] {
        &[]
    }

    /// Binds a call of a host function, usually by storing its arguments and returning an identifier for the call.
    ///
    /// # Errors
    /// The default implementation rejects every call.
    fn bind_host_function(&mut self, form: &HostFunction<'_>) -> Result<Binding, Error> {
        Err(Error::new(&form.span, format!("`{}` cannot be used here", form.name)))
    }
}

impl<const N: usize> Scope for [(&str, Binding); N] {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        self.iter().find(|(other, _)| *other == name).map(|(_, binding)| binding.clone())
    }

    fn names(&self) -> Vec<String> {
        self.iter().map(|(name, _)| name.to_string()).collect()
    }
}

/// A call of a host function, such as `count(alive == 1)`.
#[derive(Debug)]
pub struct HostFunction<'a> {
    /// The name of the function.
    pub name: &'a str,
    /// The unbound arguments. The host must validate their number.
    pub arguments: &'a [Node],
    /// The span of the whole call.
    pub span: Span,
    pub(crate) syntax: &'a Syntax,
}

impl HostFunction<'_> {
    /// Binds `argument` as a separate formula in `scope`.
    ///
    /// # Errors
    /// Fails as [`Syntax::bind`] does.
    pub fn bind(&self, argument: &Node, scope: &mut impl Scope) -> Result<Formula, Error> {
        let value = Binder { syntax: self.syntax, scope }.bind_root(argument)?;
        Ok(Formula::new(self.syntax.text()[argument.span.clone()].into(), value))
    }
}
