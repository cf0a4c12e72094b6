//! The formula language of Imminent's model files.
//!
//! Text is parsed once to a [`Syntax`]. Binding it in a [`Scope`] resolves its names, folds its constants
//! exactly and gives a [`Formula`], which evaluates without allocating.
//!
//! ```
//! use imminent_formula::{Binding, Prng, Syntax};
//! use rand::SeedableRng;
//!
//! let mut scope = [("rate", Binding::Constant(60.into())), ("job.size", Binding::Variable(0))];
//!
//! let period = Syntax::parse("1 / rate")?.bind(&mut scope)?;
//! assert_eq!(period.constant().and_then(|number| number.ratio()), Some((1, 60)));
//!
//! let service = Syntax::parse("job.size + exponential(1 / rate)")?.bind(&mut scope)?;
//! assert!(service.evaluate(&[2.0], &mut Prng::seed_from_u64(1))? > 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod bind;
mod distribution;
mod error;
mod expr;
mod formula;
mod interpreter;
mod list;
mod number;
mod operator;
mod symbol;
mod syntax;
mod text_use;

pub use batch::{Batch, BatchEnvironment, Lanes, Register};
pub use bind::{Binding, HostFunction, Scope};
pub use distribution::sample_exponential;
pub use distribution::{Distribution, Sampler};
pub use error::{Error, EvalError, Span, did_you_mean, find_closest};
pub use expr::Expr;
pub use formula::Formula;
pub use interpreter::Environment;
pub use list::{List, ListAccess};
pub use number::Number;
pub use operator::{Binary, Unary};
pub use symbol::Symbol;
pub use syntax::{Node, NodeKind, Syntax};
pub use text_use::TextUse;

/// The pseudorandom number generator that random formulas use.
pub type Prng = rand_xoshiro::Xoshiro256PlusPlus;

/// The maximum length of a formula, in bytes.
pub const MAX_LENGTH: usize = 1_000_000;
/// The maximum nesting depth of brackets, calls and operators in the text of one formula.
pub const MAX_NESTING: usize = 200;
/// The maximum depth of a tree after other formulas are substituted into it.
pub const MAX_DEPTH: usize = 500;
/// The maximum number of nodes in a tree after other formulas are substituted into it.
pub const MAX_SIZE: usize = 1_000_000;
