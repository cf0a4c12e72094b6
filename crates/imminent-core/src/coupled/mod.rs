//! Coupled models: a description of components and couplings, which is flattened when a simulation is built.

mod any_model;
mod handle;
mod select;
mod template;
mod tree;
mod tree_snapshot;
mod typed;
mod untyped;

pub use any_model::{AnyModel, Instantiated, Model};
pub use handle::{ArrayHandle, Handle};
pub use select::Candidate;
pub(crate) use select::{Select, UNUSED_SELECT};
pub use template::Template;
pub(crate) use template::TemplateEntry;
pub use tree::{ChildCoupling, ChildDeclaration, ModelTree};
pub use typed::Coupled;
pub(crate) use untyped::{Content, CouplingOptions, CouplingRule, Entry};
pub use untyped::{Coupling, ElementLabels, UntypedCoupled};
