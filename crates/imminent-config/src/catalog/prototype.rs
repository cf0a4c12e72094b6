//! Factories for the components of a configured block.

use std::rc::Rc;

use imminent::Model;
use imminent::dynamic::{AnyModel, ChildId, Interface, UntypedCoupled};

/// A block with converted arguments, from which any number of components can be created.
pub(crate) trait Prototype {
    /// Returns the ports, with each port array at its actual size.
    fn interface(&self) -> Interface;
    /// Returns the number of cells, states or outputs in one component.
    fn element_count(&self) -> usize;
    /// Creates one component.
    fn create_model(&self) -> AnyModel;
    /// Adds an array of `count` identical components to `structure`, without boxing each.
    fn add_many(self: Rc<Self>, structure: &mut UntypedCoupled, name: String, count: usize) -> ChildId;
}

pub(super) struct BlockFactory<S, M> {
    pub source: S,
    pub element_count: usize,
    pub make: fn(&S) -> M,
    pub interface: fn(&S) -> Interface,
}

impl<S: 'static, M: Model> Prototype for BlockFactory<S, M> {
    fn interface(&self) -> Interface {
        (self.interface)(&self.source)
    }

    fn element_count(&self) -> usize {
        self.element_count
    }

    fn create_model(&self) -> AnyModel {
        (self.make)(&self.source).into_any()
    }

    fn add_many(self: Rc<Self>, structure: &mut UntypedCoupled, name: String, count: usize) -> ChildId {
        structure.add_many(name, count, move |_| (self.make)(&self.source))
    }
}
