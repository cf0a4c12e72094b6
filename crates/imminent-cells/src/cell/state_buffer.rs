//! The data that the cells of a space share: the layout, the rules and each cell's last sent state.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use imminent::Message;
use imminent::dynamic::{AnyMessage, NeighborhoodBuffer};
use imminent::observe::Component;

use super::fields::{CadmiumFormat, push_numbers};
use super::model::{InteriorCell, PortedCell};
use super::sent::SentStates;
use super::{DelayType, DisplayMetadata, Rule, TransitionFunctions};
use crate::layout::{CellClasses, Layout};

/// The bytes of a message to the totals and of its delivery, apart from the state. Every cell sends one at time 0.
const UPDATE_OVERHEAD: usize = 44;

/// The rule, initial state and delay type of the cells of one kind.
#[derive(Clone)]
pub(crate) struct Behavior<R, S> {
    pub rule: R,
    pub state: S,
    pub delay_type: DelayType,
}

/// The immutable part of a space.
pub(crate) struct SpaceDefinition<R: Rule<I>, I> {
    pub layout: Arc<Layout>,
    pub kinds: Vec<Behavior<R, R::State>>,
}

/// The neighborhood buffer of a space. It has no type parameters, so that a viewer can downcast to it.
pub(crate) struct CellStateBuffer {
    pub layout: Arc<Layout>,
    pub metadata: Arc<DisplayMetadata>,
    pub states: Box<dyn AnyCellStateBuffer>,
    /// The bytes that a run allocates for each cell, apart from its state.
    cell_size: usize,
}

/// The last sent state of each cell. `O` is the type of the messages that the cells send to ordinary models.
pub(crate) struct TypedCellStateBuffer<R: Rule<I>, I, O> {
    pub definition: Arc<SpaceDefinition<R, I>>,
    pub sent: SentStates<R::State>,
    pub classes: CellClasses,
    pub transition_functions: TransitionFunctions<R, I, O>,
    /// Scratch space for the subscribers of a cell that has no class.
    pub subscribers: Vec<u32>,
}

pub(crate) trait AnyCellStateBuffer: Any + Send {
    fn publish(&mut self, cell: usize, message: &dyn AnyMessage);
    fn fork(&self) -> Box<dyn AnyCellStateBuffer>;
    fn set_local_cells(&mut self, cells: Range<usize>);
    fn get_published(&self, cell: usize) -> Option<Box<dyn AnyMessage>>;
    /// Appends the fields of a cell's current state.
    fn push_state(&self, cell: Component<'_>, numbers: &mut Vec<f64>);
    /// Appends the fields of a cell's last sent state. Returns `false` if this buffer has not received it.
    fn push_sent(&self, cell: usize, numbers: &mut Vec<f64>) -> bool;
}

impl CellStateBuffer {
    pub fn new<R: Rule<I>, I: Message, O: Message>(
        definition: Arc<SpaceDefinition<R, I>>,
        metadata: Arc<DisplayMetadata>,
        transition_functions: TransitionFunctions<R, I, O>,
        total_count: usize,
    ) -> CellStateBuffer {
        let state_size = size_of::<R::State>().max(metadata.fields.len());
        let update_size = if total_count > 0 { state_size + UPDATE_OVERHEAD } else { 0 };
        let cell_size = state_size + size_of::<u16>() + update_size + total_count * size_of::<f64>();
        let (layout, sent) = (definition.layout.clone(), SentStates::new(definition.layout.count));
        let states = Box::new(TypedCellStateBuffer::new(definition, sent, transition_functions));
        CellStateBuffer { layout, metadata, states, cell_size }
    }
}

impl<R: Rule<I>, I, O> TypedCellStateBuffer<R, I, O> {
    fn new(
        definition: Arc<SpaceDefinition<R, I>>,
        sent: SentStates<R::State>,
        transition_functions: TransitionFunctions<R, I, O>,
    ) -> Self {
        let (classes, subscribers) = Default::default();
        TypedCellStateBuffer { definition, sent, classes, transition_functions, subscribers }
    }
}

const TYPE_INVARIANT: &str = "the cells and their buffer have the same types";

#[inline]
pub(super) fn downcast_buffer<B: AnyCellStateBuffer>(buffer: &dyn Any) -> &B {
    let buffer = buffer.downcast_ref::<CellStateBuffer>();
    buffer.and_then(|buffer| (&*buffer.states as &dyn Any).downcast_ref()).expect(TYPE_INVARIANT)
}

#[inline]
pub(super) fn downcast_buffer_mut<B: AnyCellStateBuffer>(buffer: &mut dyn Any) -> &mut B {
    let buffer = buffer.downcast_mut::<CellStateBuffer>();
    buffer.and_then(|buffer| (&mut *buffer.states as &mut dyn Any).downcast_mut()).expect(TYPE_INVARIANT)
}

impl NeighborhoodBuffer for CellStateBuffer {
    fn publish(&mut self, cell: usize, message: &dyn AnyMessage) {
        self.states.publish(cell, message);
    }

    fn append_subscribers(&self, cell: usize, subscribers: &mut Vec<u32>) {
        self.layout.push_subscribers(cell, subscribers);
    }

    fn set_local_elements(&mut self, cells: Range<usize>) {
        self.states.set_local_cells(cells);
    }

    fn estimate_element_size(&self) -> usize {
        self.cell_size
    }

    fn is_savable(&self) -> bool {
        true
    }

    fn get_published(&self, cell: usize) -> Option<Box<dyn AnyMessage>> {
        self.states.get_published(cell)
    }

    fn fork(&self) -> Box<dyn NeighborhoodBuffer> {
        let (layout, metadata) = (self.layout.clone(), self.metadata.clone());
        Box::new(CellStateBuffer { layout, metadata, states: self.states.fork(), cell_size: self.cell_size })
    }
}

impl<R: Rule<I>, I: Message, O: Message> AnyCellStateBuffer for TypedCellStateBuffer<R, I, O> {
    fn publish(&mut self, cell: usize, message: &dyn AnyMessage) {
        let CadmiumFormat(state) =
            message.downcast_ref::<CadmiumFormat<R::State>>().expect("a cell sends its state");
        self.sent.set(cell, state);
    }

    fn set_local_cells(&mut self, cells: Range<usize>) {
        let layout = &*self.definition.layout;
        if !cells.is_empty() {
            let reach = layout.compute_reach();
            self.sent.cover(cells.start.saturating_sub(reach)..layout.count.min(cells.end + reach));
        }
        self.classes = CellClasses::new(layout, cells);
    }

    fn get_published(&self, cell: usize) -> Option<Box<dyn AnyMessage>> {
        Some(Box::new(CadmiumFormat(self.sent.view().get(cell)?.clone())))
    }

    fn fork(&self) -> Box<dyn AnyCellStateBuffer> {
        let TransitionFunctions { interior, ported } = self.transition_functions;
        Box::new(Self::new(
            self.definition.clone(),
            self.sent.clone(),
            TransitionFunctions { interior, ported },
        ))
    }

    fn push_state(&self, cell: Component<'_>, numbers: &mut Vec<f64>) {
        let ported = || cell.state::<PortedCell<R, I, O>>().map(|ported| &ported.cell);
        if let Some(cell) = cell.state::<InteriorCell<R, I, O>>().or_else(ported) {
            push_numbers(cell.state(), numbers);
        }
    }

    fn push_sent(&self, cell: usize, numbers: &mut Vec<f64>) -> bool {
        self.sent.view().get(cell).map(|state| push_numbers(state, numbers)).is_some()
    }
}
