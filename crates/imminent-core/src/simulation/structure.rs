//! The changes that a component can make to its dynamic coupled model.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::{Component, Simulation};
use crate::coupled::{Coupling, CouplingOptions, Handle, Model, ModelTree, Template};
use crate::error::catch_model_error;
use crate::fail;
use crate::graph::{DynamicGraph, NodeIndex};
use crate::kernel::KernelState;
use crate::messaging::{AnyMessage, Message};
use crate::model::{Accepts, Atomic, ChildId, Endpoint, Interface, Ports, Source, Structure, Target};
use crate::time::Time;

impl<M: Atomic> Structure<'_, M> {
    /// Returns the same operations for components and ports whose types are known only at run time.
    pub fn untyped(&mut self) -> UntypedStructure<'_> {
        const {
            assert!(
                M::CHANGES_STRUCTURE,
                "a model that changes the structure needs `const CHANGES_STRUCTURE: bool = true;`"
            )
        };
        UntypedStructure(self.kernel.downcast_mut().expect("a `Structure` holds a kernel"))
    }

    /// Adds an atomic or a coupled component, which is initialized at the current time.
    ///
    /// The components with one `name` are numbered in order of creation: `name[0]`, `name[1]`, …. No number is reused.
    pub fn add<N: Model>(&mut self, name: impl Into<Cow<'static, str>>, model: N) -> Handle<N> {
        Handle::new(self.untyped().add(name, model))
    }

    /// Adds the component that a [template](crate::Coupled::template) creates from `argument`. Unlike one from
    /// [`add`](Self::add), it can be saved in a checkpoint.
    pub fn add_from<A: Message, N: Model>(&mut self, template: Template<A, N>, argument: A) -> Handle<N> {
        Handle::new(self.untyped().add_from(template, None, argument))
    }

    /// Removes a component, with its pending event and its couplings. The messages that it has sent still arrive.
    pub fn remove<N: Model>(&mut self, component: Handle<N>) {
        self.untyped().remove(component.child);
    }

    /// Removes the requester or, if it is part of a coupled component of the dynamic model, that component. A second
    /// call has no effect.
    pub fn remove_self(&mut self) {
        self.untyped().remove_self();
    }

    /// Returns whether `component` is a component of the dynamic model that has not been removed.
    pub fn contains<N: Model>(&mut self, component: Handle<N>) -> bool {
        self.untyped().get_interface(component.child).is_some()
    }

    /// Returns the requester's own handle. The run fails unless the dynamic model is its parent.
    pub fn own(&mut self) -> Handle<M> {
        Handle::new(self.untyped().get_requester())
    }

    /// Returns the dynamic model's own ports. The run fails unless it was created with those of `P`.
    pub fn ports<P: Ports>(&mut self) -> P::Inside {
        let structure = self.untyped();
        let own = structure.self_id();
        if !structure.get_interface(own).is_some_and(Interface::is_declared_by::<P>) {
            fail!("the dynamic model does not have the ports of `{}`", std::any::type_name::<P>());
        }
        P::inside(own)
    }

    /// Couples two ports.
    pub fn connect<T, U: Accepts<T>>(&mut self, from: Source<T>, to: Target<U>) {
        self.connect_delayed(from, to, Time::ZERO);
    }

    /// Couples two ports with a delay.
    pub fn connect_delayed<T, U: Accepts<T>>(&mut self, from: Source<T>, to: Target<U>, delay: Time) {
        self.untyped().connect(Coupling::new(from.0, to.0, delay));
    }

    /// Couples two ports through a pure function.
    pub fn connect_with<T: Message, U: Message>(
        &mut self,
        from: Source<T>,
        to: Target<U>,
        map: impl Fn(&T) -> U + Send + Sync + 'static,
    ) {
        self.untyped().add_coupling([from.0, to.0], CouplingOptions::with_map(map));
    }

    /// Removes every coupling between two ports. The run fails if there is none. Delayed messages on them still arrive.
    pub fn disconnect<T, U>(&mut self, from: Source<T>, to: Target<U>) {
        self.untyped().disconnect(from.0, to.0);
    }
}

/// The operations of [`Structure`], for models whose types are known only at run time.
pub struct UntypedStructure<'a>(&'a mut KernelState);

#[allow(missing_docs, reason = "`Structure` documents these")]
impl UntypedStructure<'_> {
    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, model: impl Model) -> ChildId {
        self.0.edit_structure(|graph, scope, tables| {
            let model = model.instantiate(&mut tables.components.arrays);
            graph.add(scope, name.into(), model, tables).map(|node| graph.get_handle(node))
        })
    }

    /// `name` replaces that of the template.
    pub fn add_from<A: Message, N>(
        &mut self,
        template: Template<A, N>,
        name: Option<String>,
        argument: A,
    ) -> ChildId {
        self.0.edit_structure(|graph, scope, tables| {
            let is_own = template.id.belongs_to(graph.get_self_id(scope).model);
            let index = if is_own { template.id.index as usize } else { usize::MAX };
            graph
                .add_from_template((scope, index), name.map(Cow::from), &argument, tables)
                .map(|node| graph.get_handle(node))
        })
    }

    pub fn remove(&mut self, component: ChildId) {
        self.0.edit_structure(|graph, scope, tables| {
            let node =
                graph.resolve(scope, component).map_err(|problem| format!("it tried to remove {problem}"))?;
            if node == scope {
                return Err("a dynamic model cannot be removed from within".into());
            }
            graph.remove(node, tables);
            Ok(())
        });
    }

    pub fn remove_self(&mut self) {
        let (graph, _, requester) = self.0.get_scope();
        let node = graph.find_scope(requester).1;
        if !graph.is_removed(node) {
            self.0.edit_structure(|graph, _, tables| {
                graph.remove(node, tables);
                Ok(())
            });
        }
    }

    pub fn connect(&mut self, coupling: Coupling) {
        self.add_coupling([coupling.from, coupling.to], coupling.into());
    }

    /// Couples two ports through a pure function. The run fails unless they carry `T` and `U`.
    pub fn connect_with<T: Message, U: Message>(
        &mut self,
        from: Endpoint,
        to: Endpoint,
        map: impl Fn(&T) -> U + Send + Sync + 'static,
    ) {
        self.add_coupling([from, to], CouplingOptions::with_map(map));
    }

    /// Adds a coupling as [`UntypedCoupled::connect_with_any`](crate::dynamic::UntypedCoupled::connect_with_any) does.
    pub fn connect_with_any(
        &mut self,
        coupling: Coupling,
        map: impl Fn(&dyn AnyMessage) -> Box<dyn AnyMessage> + Send + Sync + 'static,
    ) {
        self.add_coupling(
            [coupling.from, coupling.to],
            CouplingOptions::from(coupling).with_untyped_map(map),
        );
    }

    #[inline(always)]
    fn add_coupling(&mut self, ends: [Endpoint; 2], options: CouplingOptions) {
        self.0.edit_structure(|graph, scope, tables| graph.connect(scope, ends, options, None, tables));
    }

    pub fn disconnect(&mut self, from: Endpoint, to: Endpoint) {
        self.0.edit_structure(|graph, scope, tables| graph.disconnect(scope, [from, to], tables));
    }

    /// Returns the dynamic model itself, for couplings to and from its own ports.
    pub fn self_id(&self) -> ChildId {
        let (graph, scope, _) = self.0.get_scope();
        graph.get_self_id(scope)
    }

    /// Returns the component that makes the change. The run fails unless the dynamic model is its parent.
    pub fn get_requester(&self) -> ChildId {
        match self.0.get_scope() {
            (graph, scope, node) if graph[node].parent == Some(scope) => graph.get_handle(node),
            _ => fail!("it is no direct child of the dynamic model, so it cannot be coupled there"),
        }
    }

    /// Returns the ports of a component or of the dynamic model, or `None` if there is no such component.
    pub fn get_interface(&self, component: ChildId) -> Option<&Interface> {
        let (graph, scope, _) = self.0.get_scope();
        Some(graph.get_interface(graph.resolve(scope, component).ok()?, &self.0.components().arrays))
    }

    /// Returns the name of a component, such as `machine[3]`, or `None` if there is no such component.
    pub fn get_name(&self, component: ChildId) -> Option<String> {
        let (graph, scope, _) = self.0.get_scope();
        let node = graph.resolve(scope, component).ok().filter(|&node| node != scope)?;
        Some(graph.get_name(node, false).to_string())
    }

    /// Calls `work` with a reference to the dynamic model's components that has no lifetime, for an object in another
    /// language. The reference expires when `work` returns, and this waits until every upgrade of it has been dropped.
    pub fn share_children<R>(&mut self, work: impl FnOnce(Weak<Children>) -> R) -> R {
        let result = self.0.lend_graph(|graph, scope| {
            let mut children = Arc::new(Children { graph, scope });
            let result = catch_model_error(|| work(Arc::downgrade(&children)));
            loop {
                match Arc::try_unwrap(children) {
                    Ok(children) => return (children.graph, result),
                    Err(shared) => children = shared,
                }
                std::thread::yield_now();
            }
        });
        result.unwrap_or_else(|error| error.raise())
    }
}

/// The components of a dynamic model, from [`UntypedStructure::share_children`].
pub struct Children {
    graph: DynamicGraph,
    scope: NodeIndex,
}

impl Children {
    /// Returns whether `component` is the dynamic model, or one of its components that has not been removed.
    pub fn contains(&self, component: ChildId) -> bool {
        self.graph.resolve(self.scope, component).is_ok()
    }

    /// Returns the number of components that the model has ever had, which is the position of the next one.
    pub fn get_created_count(&self) -> u64 {
        self.graph.get_created_count(self.scope)
    }

    /// Returns the number that the next component called `name` gets.
    pub fn get_next_number(&self, name: &str) -> u64 {
        self.graph.get_coupled(self.scope).get_next_number(name)
    }
}

impl Simulation {
    /// Gives the dynamic models in `tree`, which must be of this simulation's model, their current components and
    /// couplings. It takes time linear in their size.
    pub fn update_tree(&self, tree: &mut Rc<ModelTree>) {
        let (kernel, engine) = (self.engine.borrow().get_last_kernel(), self.engine.borrow());
        let Some(graph) = kernel.dynamic_graph() else { return };
        let tables = (kernel.hierarchy(), &kernel.components().arrays, kernel.routes());
        for (path, subtree) in graph.build_trees(tables, |id| Component::new(engine, id).type_name()) {
            if path.is_empty() {
                *tree = subtree.into()
            } else {
                tree.replace_subtree(&path, subtree);
            }
        }
    }

    /// Returns the number of atomic components outside dynamic models. They have the lowest indices, and never change.
    pub fn static_component_count(&self) -> usize {
        self.kernel().hierarchy().component_count as usize
    }

    /// Returns whether the model is or contains a [dynamic](crate::Coupled::dynamic) coupled model.
    pub fn has_dynamic_structure(&self) -> bool {
        self.kernel().hierarchy().has_dynamic_models()
    }
}
