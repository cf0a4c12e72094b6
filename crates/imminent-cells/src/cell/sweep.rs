//! Computes the outputs and applies the transitions of a sequence of cells.

use imminent::dynamic::NeighborhoodBuffer;
use imminent::prelude::*;
use imminent::sweep::{OutputSweep, SubscriberSet, SweepFunctions, TransitionSweep};

use super::Rule;
use super::model::{InteriorCell, PortedCell};
use super::state_buffer::{TypedCellStateBuffer, downcast_buffer, downcast_buffer_mut};
use crate::layout::StepRun;

/// The buffer of the space that contains cells of the type `M`.
pub(crate) type BufferOf<M> =
    TypedCellStateBuffer<<M as CellModel>::Rule, <M as CellModel>::Input, <M as CellModel>::Output>;

/// Applies the transitions of a sweep.
pub(crate) type ApplyTransitions<M, Buffer = BufferOf<M>> = fn(&mut TransitionSweep<'_, M>, &Buffer);

/// The atomic model of a cell, with or without ports to ordinary models.
pub(crate) trait CellModel: Atomic {
    type Rule: Rule<Self::Input>;
    type Input: Message;
    type Output: Message;

    const FUNCTIONS: SweepFunctions<Self> = SweepFunctions {
        compute_outputs: compute_outputs::<Self>,
        apply_transitions: |sweep, buffer| {
            let buffer: &BufferOf<Self> = downcast_buffer(buffer);
            Self::select_function(&buffer.transition_functions)(sweep, buffer);
        },
    };

    fn get_cell(&self) -> &InteriorCell<Self::Rule, Self::Input, Self::Output>;

    fn get_cell_mut(&mut self) -> &mut InteriorCell<Self::Rule, Self::Input, Self::Output>;

    /// Sends the outputs other than the one to the neighbors.
    fn send_to_ports(&self, y: &mut Outputs<Self>);

    /// Returns whether `x` has a message from an ordinary model.
    fn has_messages(x: &Inputs<Self>) -> bool;

    /// Applies the rule to the cell with `index`, whose clock has been advanced.
    fn apply_rule(&mut self, index: usize, buffer: &BufferOf<Self>, x: &Inputs<Self>);

    fn select_function(
        functions: &TransitionFunctions<Self::Rule, Self::Input, Self::Output>,
    ) -> ApplyTransitions<Self>;
}

/// The functions that apply the transitions of a space's cells.
pub(crate) struct TransitionFunctions<R: Rule<I>, I, O> {
    pub interior: ApplyTransitions<InteriorCell<R, I, O>, TypedCellStateBuffer<R, I, O>>,
    pub ported: ApplyTransitions<PortedCell<R, I, O>, TypedCellStateBuffer<R, I, O>>,
}

impl<R: Rule<I>, I: Message, O: Message> Default for TransitionFunctions<R, I, O> {
    fn default() -> Self {
        TransitionFunctions { interior: apply_transitions, ported: apply_transitions }
    }
}

/// Applies the rule to one cell at a time.
fn apply_transitions<M: CellModel>(sweep: &mut TransitionSweep<'_, M>, buffer: &BufferOf<M>) {
    sweep.apply(
        usize::MAX,
        #[inline(always)]
        |model, transition, x| {
            model.get_cell_mut().cell_state.advance_clock(transition);
            if !x.is_empty() {
                model.apply_rule(transition.element, buffer, x);
            }
        },
    );
}

/// Senders that have one pattern, and indices so close that their subscribers can be inserted together.
struct SenderGroup<'a> {
    first_cell: usize,
    /// Bit `i` is set if the cell `first_cell + i` sends.
    bits: u64,
    subscribers: &'a [StepRun],
}

impl SenderGroup<'_> {
    const MAX_WIDTH: usize = (u64::BITS - StepRun::MAX_COUNT) as usize;

    #[inline(never)]
    fn insert_subscribers(self, set: &mut SubscriberSet) {
        for run in self.subscribers {
            let bits = (1..run.count).fold(self.bits, |bits, _| bits | bits << 1);
            set.insert(self.first_cell.wrapping_add_signed(run.first as isize), bits);
        }
    }
}

fn compute_outputs<M: CellModel>(
    sweep: &mut OutputSweep<'_, M>,
    buffer: &mut dyn NeighborhoodBuffer,
    set: &mut SubscriberSet,
) {
    let BufferOf::<M> { definition, sent, classes, subscribers: scratch, .. } = downcast_buffer_mut(buffer);
    let (view, mut group) = (classes.view(), SenderGroup { first_cell: 0, bits: 0, subscribers: &[] });
    sweep.for_each(
        #[inline(always)]
        |cell, model, y| {
            if let Some(subscribers) = view.get(cell).and_then(|class| class.pattern.subscribers.as_deref()) {
                let position = cell.wrapping_sub(group.first_cell);
                if position < SenderGroup::MAX_WIDTH && subscribers.as_ptr() == group.subscribers.as_ptr() {
                    group.bits |= 1 << position;
                } else {
                    let next = SenderGroup { first_cell: cell, bits: 1, subscribers };
                    std::mem::replace(&mut group, next).insert_subscribers(set);
                }
            } else {
                std::hint::cold_path();
                scratch.clear();
                definition.layout.push_subscribers(cell, scratch);
                if !scratch.iter().all(|&subscriber| classes.local_cells.contains(&(subscriber as usize))) {
                    return model.output(y);
                }
                scratch.iter().for_each(|&subscriber| set.insert(subscriber as usize, 1));
            }
            sent.set(cell, model.get_cell().cell_state.get_next_output());
            model.send_to_ports(y);
        },
    );
    group.insert_subscribers(set);
}
