//! Coupled models without static types.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{AnyModel, Candidate, Instantiated, Model, Select, TemplateEntry};
use crate::components::ComponentArrays;
use crate::messaging::{AnyMessage, Map, Message, NeighborhoodBuffer, SubTickDelay};
use crate::model::TestInput;
use crate::model::{Atomic, ChildId, Endpoint, Interface, ModelId, PortId};
use crate::time::Time;

/// A coupled model whose ports and message types are known only at run time. [`Coupled`](crate::Coupled) is a
/// typed view of one. Types and directions are checked when the simulation is built.
pub struct UntypedCoupled {
    pub(crate) id: ModelId,
    pub(crate) interface: Arc<Interface>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) couplings: Vec<(Endpoint, Endpoint, Option<Box<CouplingOptions>>)>,
    pub(crate) rules: Vec<CouplingRule>,
    pub(crate) test_inputs: Vec<TestInput>,
    pub(crate) observed_outputs: Vec<(Range<usize>, PortId)>,
    /// The neighborhood buffers, each with the indices of its children.
    pub(crate) neighborhoods: Vec<(Range<u32>, Box<dyn NeighborhoodBuffer>)>,
    pub(crate) is_dynamic: bool,
    pub(crate) select: Option<Select>,
    pub(crate) templates: Vec<TemplateEntry>,
    next_child: ChildId,
}

/// A named component, or array of components.
pub(crate) struct Entry {
    pub name: Cow<'static, str>,
    pub content: Content,
    pub labels: Option<Arc<dyn ElementLabels>>,
}

/// Names for the elements of an array, such as `(3,4)`, in place of `name[index]`. They differ from each other and
/// from the names of other components, and have no dot.
pub trait ElementLabels: Send + Sync {
    /// Writes the name of `element`.
    ///
    /// # Errors
    /// Returns the formatter's error.
    fn write(&self, element: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// Returns the element whose name is `label`.
    fn find(&self, label: &str) -> Option<usize>;
}

type ElementFactory = Box<dyn Fn(usize, &mut ComponentArrays) -> Instantiated>;

pub(crate) enum Content {
    Single(AnyModel),
    Array(usize, ElementFactory),
}

/// The delay and the function of a coupling.
#[derive(Default)]
pub(crate) struct CouplingOptions {
    pub delay: Time,
    pub sub_tick: Option<SubTickDelay>,
    pub map: Option<Map>,
}

impl CouplingOptions {
    pub fn with_map<T: Message, U: Message>(
        map: impl Fn(&T) -> U + Send + Sync + 'static,
    ) -> CouplingOptions {
        let map: Map =
            Arc::new(move |arena, slot| arena.push(arena.origin(slot), map(arena.entries().get(slot))));
        CouplingOptions { map: Some(map), ..CouplingOptions::default() }
    }

    pub fn with_untyped_map(
        self,
        map: impl Fn(&dyn AnyMessage) -> Box<dyn AnyMessage> + Send + Sync + 'static,
    ) -> CouplingOptions {
        let map: Map =
            Arc::new(move |arena, slot| arena.push_clone(arena.origin(slot), &*map(arena.get_any(slot))));
        CouplingOptions { map: Some(map), ..self }
    }
}

impl From<Coupling> for CouplingOptions {
    fn from(Coupling { delay, sub_tick, .. }: Coupling) -> CouplingOptions {
        CouplingOptions { delay, sub_tick, map: None }
    }
}

type CouplingsAt = Box<dyn Fn(usize, &mut Vec<Coupling>)>;

/// Couplings that are computed for each index when the simulation is built.
pub(crate) struct CouplingRule {
    pub indices: Range<usize>,
    pub couplings: CouplingsAt,
}

/// One coupling.
#[derive(Clone, Copy, Debug)]
pub struct Coupling {
    /// A component's output, or the model's own input.
    pub from: Endpoint,
    /// A component's input, or the model's own output.
    pub to: Endpoint,
    /// The delay, rounded down to a tick.
    pub delay: Time,
    /// The rest of a delay that is no whole number of ticks. `delay` must then be positive.
    pub sub_tick: Option<SubTickDelay>,
}

impl Coupling {
    /// Returns a coupling whose delay is a whole number of ticks.
    pub fn new(from: Endpoint, to: Endpoint, delay: Time) -> Coupling {
        Coupling { from, to, delay, sub_tick: None }
    }
}

impl UntypedCoupled {
    /// Returns an empty model with these ports.
    pub fn new(interface: impl Into<Arc<Interface>>) -> UntypedCoupled {
        let id = ModelId::generate();
        UntypedCoupled {
            id,
            interface: interface.into(),
            entries: Vec::new(),
            couplings: Vec::new(),
            rules: Vec::new(),
            neighborhoods: Vec::new(),
            test_inputs: Vec::new(),
            observed_outputs: Vec::new(),
            is_dynamic: false,
            select: None,
            templates: Vec::new(),
            next_child: ChildId::new(id, 0),
        }
    }

    /// Declares that its components can change it during a run, as [`Coupled::dynamic`](crate::Coupled::dynamic) does.
    pub fn set_dynamic(&mut self) {
        self.is_dynamic = true;
    }

    /// Makes `port` of the atomic components with these [`indices`](crate::observe::Component::index) count as
    /// [coupled](crate::Setup::is_coupled), so that an observer sees its messages. It applies to the top model of a
    /// sequential run.
    pub fn observe_output(&mut self, indices: Range<usize>, port: PortId) {
        self.observed_outputs.push((indices, port));
    }

    /// Sets the tie-breaking function, as [`Coupled::select`](crate::Coupled::select) does.
    pub fn select(&mut self, select: impl Fn(&[Candidate]) -> usize + Send + Sync + 'static) {
        self.select = Some(Arc::new(select));
    }

    /// Returns the number of its children, with each element of an array.
    pub(crate) fn count_children(&self) -> usize {
        let count_elements =
            |entry: &Entry| if let Content::Array(count, _) = entry.content { count } else { 1 };
        self.entries.iter().map(count_elements).fold(0, usize::saturating_add)
    }

    /// Couples each of its own ports to the same port of `child`.
    pub(crate) fn connect_through(&mut self, child: ChildId) {
        let (own, ports) = (self.self_id(), self.interface.clone());
        let inward = ports.inputs.ids().map(|port| (own.port(port), child.port(port)));
        for (from, to) in inward.chain(ports.outputs.ids().map(|port| (child.port(port), own.port(port)))) {
            self.connect(Coupling::new(from, to, Time::ZERO));
        }
    }

    /// Returns its ports.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Returns the model itself, for couplings to and from its own ports.
    pub fn self_id(&self) -> ChildId {
        ChildId::own(self.id)
    }

    /// Adds a component.
    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, model: impl Model) -> ChildId {
        self.push(name.into(), Content::Single(model.into_any()), 1)
    }

    /// Adds `name[0]` to `name[count - 1]`, and returns the first. They are created when the simulation is built.
    pub fn add_many<M: Model>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        count: usize,
        create: impl Fn(usize) -> M + 'static,
    ) -> ChildId {
        let create =
            Box::new(move |index, arrays: &mut ComponentArrays| create(index).instantiate_element(arrays));
        self.push(name.into(), Content::Array(count, create), count)
    }

    /// Adds an array like [`add_many`](Self::add_many), of atomic models that are named by `labels` and share `buffer`.
    pub fn add_neighborhood_array<M: Model>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        count: usize,
        create: impl Fn(usize) -> M + 'static,
        labels: Arc<dyn ElementLabels>,
        buffer: Box<dyn NeighborhoodBuffer>,
    ) -> ChildId {
        let create = Box::new(move |index, arrays: &mut ComponentArrays| create(index).instantiate(arrays));
        let (entry, first) =
            (self.entries.len(), self.push(name.into(), Content::Array(count, create), count));
        self.entries[entry].labels = Some(labels);
        self.neighborhoods.push((first.index..self.next_child.index, buffer));
        first
    }

    fn push(&mut self, name: Cow<'static, str>, content: Content, count: usize) -> ChildId {
        self.entries.push(Entry { name, content, labels: None });
        let first = self.next_child;
        self.next_child = first.nth(count);
        first
    }

    /// Adds a coupling.
    pub fn connect(&mut self, coupling: Coupling) {
        let options = (coupling.delay > Time::ZERO).then(|| Box::new(coupling.into()));
        self.couplings.push((coupling.from, coupling.to, options));
    }

    /// Couples two ports through a pure function. The run fails unless they carry `T` and `U`.
    pub fn connect_with<T: Message, U: Message>(
        &mut self,
        from: Endpoint,
        to: Endpoint,
        map: impl Fn(&T) -> U + Send + Sync + 'static,
    ) {
        self.couplings.push((from, to, Some(Box::new(CouplingOptions::with_map(map)))));
    }

    /// Adds a coupling with a pure function of messages of any type. The run fails unless the function returns the
    /// type that the target carries.
    pub fn connect_with_any(
        &mut self,
        coupling: Coupling,
        map: impl Fn(&dyn AnyMessage) -> Box<dyn AnyMessage> + Send + Sync + 'static,
    ) {
        let options = CouplingOptions::from(coupling).with_untyped_map(map);
        self.couplings.push((coupling.from, coupling.to, Some(Box::new(options))));
    }

    /// Adds the couplings that `rule` appends for each index. It is called when the simulation is built.
    pub fn connect_each(
        &mut self,
        indices: Range<usize>,
        rule: impl Fn(usize, &mut Vec<Coupling>) + 'static,
    ) {
        self.rules.push(CouplingRule { indices, couplings: Box::new(rule) });
    }
}

/// An atomic model as a top model with the same ports, whose only component is called `model`.
impl<M: Atomic> From<M> for UntypedCoupled {
    fn from(model: M) -> UntypedCoupled {
        let mut top = UntypedCoupled::new(Interface::of(&model));
        let child = top.add("model", model);
        top.connect_through(child);
        top
    }
}

/// Drops nested models iteratively, so that a deep hierarchy cannot overflow the stack.
impl Drop for UntypedCoupled {
    fn drop(&mut self) {
        while let Some(entry) = self.entries.pop() {
            if let Content::Single(model) = entry.content
                && let Some(mut nested) = model.into_coupled()
            {
                self.entries.append(&mut nested.entries);
            }
        }
    }
}
