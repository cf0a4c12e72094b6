//! The atomic model of a cell.
#![allow(non_snake_case, reason = "the port has Cadmium's name")]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use imminent::prelude::*;
use imminent::sweep::SweepFunctions;

use super::state::CellState;
use super::state_buffer::{CellStateBuffer, SpaceDefinition, TypedCellStateBuffer, downcast_buffer};
use super::sweep::{ApplyTransitions, CellModel, TransitionFunctions};
use super::{CadmiumFormat, Cell, Rule, Update};
use crate::layout::{CellPosition, Link, Links};

/// A cell that communicates only with its neighbors.
#[derive(Ports)]
#[output(outputNeighborhood: CadmiumFormat<R::State>)]
#[checkpoint(custom)]
pub(crate) struct InteriorCell<R: Rule<I>, I, O> {
    pub cell_state: CellState<R::State, Arc<SpaceDefinition<R, I>>>,
    output: PhantomData<fn() -> O>,
}

impl<R: Rule<I>, I: Message, O: Message> InteriorCell<R, I, O> {
    pub fn new(index: usize, definition: Arc<SpaceDefinition<R, I>>) -> Self {
        let state = definition.kinds[definition.layout.get_kind(index)].state.clone();
        let cell_state = CellState::Uninitialized { state, key: index as u32, init_data: definition };
        InteriorCell { cell_state, output: PhantomData }
    }

    pub fn state(&self) -> &R::State {
        self.cell_state.state()
    }

    /// Applies the rule to the cell with `index`, which has no message from an ordinary model.
    #[inline(always)]
    fn update(&mut self, index: usize, buffer: &TypedCellStateBuffer<R, I, O>, now: Time) {
        match buffer.classes.view().get(index) {
            Some(class) => {
                self.update_state((index, class.kind, &class.pattern.links), buffer, (now, &[]), R::next)
            }
            None => self.update_general(index, buffer, (now, &[]), None),
        }
    }

    /// Changes the state of the cell with `index` to `next`, which its rule has computed with no inputs.
    #[inline(never)]
    pub fn change_state(
        &mut self,
        next: R::State,
        index: usize,
        buffer: &TypedCellStateBuffer<R, I, O>,
        now: Time,
    ) {
        self.update_general(index, buffer, (now, &[]), Some(next));
    }

    /// Changes the state to `next`, or else to the result of the rule.
    #[inline(never)]
    fn update_general(
        &mut self,
        index: usize,
        buffer: &TypedCellStateBuffer<R, I, O>,
        input: (Time, &[(&str, &I)]),
        next: Option<R::State>,
    ) {
        let (layout, mut scratch) = (&*buffer.definition.layout, Links::new());
        let (kind, class) = (layout.get_kind(index), buffer.classes.view().get(index));
        let links =
            class.map_or_else(|| layout.get_links(index, kind, &mut scratch), |class| &class.pattern.links);
        self.update_state((index, kind, links), buffer, input, |rule, cell| {
            next.unwrap_or_else(|| rule.next(cell))
        });
    }

    #[inline(always)]
    fn update_state(
        &mut self,
        (index, kind, links): (usize, usize, &[Link]),
        buffer: &TypedCellStateBuffer<R, I, O>,
        (now, inputs): (Time, &[(&str, &I)]),
        compute_next: impl FnOnce(&R, &mut Cell<'_, R::State, I>) -> R::State,
    ) {
        let SpaceDefinition { layout, kinds } = &*buffer.definition;
        let (behavior, (state, key)) = (&kinds[kind], self.cell_state.get_state_and_key_mut());
        let (position, sent) = (CellPosition { layout, index }, buffer.sent.view());
        let mut cell = Cell { state, position, now, links, sent, inputs, key };
        let next = compute_next(&behavior.rule, &mut cell);
        if next != *cell.state {
            let delay = behavior.rule.delay(&mut Cell { state: &next, ..cell });
            self.cell_state.change(next, delay, behavior.delay_type);
        }
    }
}

/// Applies an external transition outside a sweep, as the kernel's fast path does for a single message.
fn apply_external<M: CellModel>(model: &mut M, elapsed: Time, x: &Inputs<M>) {
    let (buffer, index) = x.neighborhood_buffer::<CellStateBuffer>().expect("every cell has a buffer");
    model.get_cell_mut().cell_state.elapse(elapsed);
    model.apply_rule(index, downcast_buffer(buffer), x);
}

impl<R: Rule<I>, I: Message, O: Message> CellModel for InteriorCell<R, I, O> {
    type Rule = R;
    type Input = I;
    type Output = O;

    #[inline(always)]
    fn get_cell(&self) -> &Self {
        self
    }

    #[inline(always)]
    fn get_cell_mut(&mut self) -> &mut Self {
        self
    }

    #[inline(always)]
    fn send_to_ports(&self, _y: &mut Outputs<Self>) {}

    #[inline(always)]
    fn has_messages(_x: &Inputs<Self>) -> bool {
        false
    }

    #[inline(always)]
    fn apply_rule(&mut self, index: usize, buffer: &TypedCellStateBuffer<R, I, O>, x: &Inputs<Self>) {
        self.update(index, buffer, x.now());
    }

    fn select_function(functions: &TransitionFunctions<R, I, O>) -> ApplyTransitions<Self> {
        functions.interior
    }
}

impl<R: Rule<I>, I: Message, O: Message> Atomic for InteriorCell<R, I, O> {
    const SWEEP_FUNCTIONS: Option<SweepFunctions<Self>> = Some(Self::FUNCTIONS);

    #[inline]
    fn time_advance(&self) -> Time {
        self.cell_state.get_time_advance()
    }

    #[inline]
    fn output(&self, y: &mut Outputs<Self>) {
        y.outputNeighborhood.send(CadmiumFormat(self.cell_state.get_next_output().clone()));
    }

    #[inline]
    fn internal(&mut self) {
        self.cell_state.pop();
    }

    #[inline]
    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        apply_external(self, elapsed, x);
    }

    fn initialize(&mut self, setup: &mut Setup) {
        let CellState::Uninitialized { state, key: index, init_data } = &self.cell_state else { return };
        let (layout, index) = (&*init_data.layout, *index as usize);
        let (mut state, mut random) = (state.clone(), setup.random());
        let rule = &init_data.kinds[layout.get_kind(index)].rule;
        rule.initialize(&mut state, CellPosition { layout, index }, &mut random);
        self.cell_state = CellState::Simple { state, key: random.random(), advance: Time::ZERO };
    }
}

impl<R: Rule<I>, I, O> fmt::Debug for InteriorCell<R, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CadmiumFormat(self.cell_state.state()).fmt(f)
    }
}

/// Creates a cell's message for an output of its space, from the port index, the cell index and the state.
pub(crate) type Export<S, O> = Arc<dyn Fn(usize, usize, &S) -> O + Send + Sync>;

/// The ports that couple the cells of one kind to ordinary models.
pub(crate) struct CellPorts<S, O> {
    pub inputs: Arc<[String]>,
    pub outputs: Arc<[String]>,
    /// The index of each of `outputs` among the outputs of the space.
    pub space_output_indices: Vec<usize>,
    pub export: Export<S, O>,
    /// The length of the port array `totals`: 1 if the space has totals, and otherwise 0.
    pub totals: usize,
}

/// A cell that is also coupled to ordinary models.
#[derive(Ports)]
#[input(input[self.cell_ports.inputs]: I)]
#[output(outputNeighborhood: CadmiumFormat<R::State>)]
#[output(output[self.cell_ports.outputs]: O, totals[self.cell_ports.totals]: Update<R::State>)]
#[checkpoint(custom)]
pub(crate) struct PortedCell<R: Rule<I>, I, O> {
    pub cell: InteriorCell<R, I, O>,
    pub index: usize,
    pub cell_ports: Arc<CellPorts<R::State, O>>,
}

impl<R: Rule<I>, I: Message, O: Message> CellModel for PortedCell<R, I, O> {
    type Rule = R;
    type Input = I;
    type Output = O;

    #[inline(always)]
    fn get_cell(&self) -> &InteriorCell<R, I, O> {
        &self.cell
    }

    #[inline(always)]
    fn get_cell_mut(&mut self) -> &mut InteriorCell<R, I, O> {
        &mut self.cell
    }

    #[inline(always)]
    fn send_to_ports(&self, y: &mut Outputs<Self>) {
        let state = self.cell.cell_state.get_next_output();
        for (own, &port) in self.cell_ports.space_output_indices.iter().enumerate() {
            y.output.send_to(own, (self.cell_ports.export)(port, self.index, state));
        }
        if self.cell_ports.totals > 0 {
            y.totals.send_to(0, Update { cell: self.index, state: state.clone() });
        }
    }

    #[inline(always)]
    fn has_messages(x: &Inputs<Self>) -> bool {
        x.all().next().is_some()
    }

    #[inline(always)]
    fn apply_rule(&mut self, index: usize, buffer: &TypedCellStateBuffer<R, I, O>, x: &Inputs<Self>) {
        if !Self::has_messages(x) {
            return self.cell.update(index, buffer, x.now());
        }
        let inputs =
            Vec::from_iter(x.input.iter().map(|(port, message)| (&*self.cell_ports.inputs[port], message)));
        self.cell.update_general(index, buffer, (x.now(), &inputs), None);
    }

    fn select_function(functions: &TransitionFunctions<R, I, O>) -> ApplyTransitions<Self> {
        functions.ported
    }
}

impl<R: Rule<I>, I: Message, O: Message> Atomic for PortedCell<R, I, O> {
    const SWEEP_FUNCTIONS: Option<SweepFunctions<Self>> = Some(Self::FUNCTIONS);

    #[inline]
    fn time_advance(&self) -> Time {
        self.cell.time_advance()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.outputNeighborhood.send(CadmiumFormat(self.cell.cell_state.get_next_output().clone()));
        self.send_to_ports(y);
    }

    fn internal(&mut self) {
        self.cell.internal();
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        apply_external(self, elapsed, x);
    }

    fn initialize(&mut self, setup: &mut Setup) {
        self.cell.initialize(setup);
    }
}

impl<R: Rule<I>, I, O> fmt::Debug for PortedCell<R, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cell.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_with_a_one_byte_state_takes_16_bytes() {
        assert_eq!(size_of::<InteriorCell<Arc<dyn Rule<State = u8>>, f64, f64>>(), 16);
    }
}
