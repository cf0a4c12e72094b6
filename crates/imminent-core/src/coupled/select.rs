//! The tie-breaking function of Classic DEVS.

use std::sync::Arc;

use super::{Handle, Model};
use crate::model::ChildId;

pub(crate) type Select = Arc<dyn Fn(&[Candidate]) -> usize + Send + Sync>;

pub(crate) const UNUSED_SELECT: &str = "it has a `select` function, which only Classic DEVS uses; set `Settings::classic()`, or in Python `classic=True`";

/// A child of a coupled model that is imminent or contains an imminent component, for
/// [`Coupled::select`](crate::Coupled::select).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Its identity, as [`UntypedCoupled::add`](super::UntypedCoupled::add) returned it.
    pub id: ChildId,
    /// Its name within the coupled model, such as `cpu` or `line[2]`.
    pub name: String,
}

impl Candidate {
    /// Returns whether this is the component that `handle` refers to.
    pub fn is<M: Model>(&self, handle: Handle<M>) -> bool {
        self.id == handle.child
    }
}
