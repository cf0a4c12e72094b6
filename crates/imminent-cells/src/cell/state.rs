//! A cell's state and its pending outputs.

use std::collections::VecDeque;

use imminent::Time;
use imminent::sweep::ElementTransition;

/// Specifies how a state change affects earlier changes that have not been sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DelayType {
    /// The change replaces them.
    #[default]
    Inertial,
    /// Each change is sent at its own time. Of two with the same output time, the later one is sent.
    Transport,
    /// The change cancels those whose output time is at or after its own.
    Hybrid,
}

/// The fields are repeated so that they share a word with the tag: with a one-byte state this takes 16 bytes.
pub(crate) enum CellState<S, B> {
    /// Before initialization, `key` is the cell's index, and `init_data` provides the rule that sets the initial state.
    Uninitialized { state: S, key: u32, init_data: B },
    /// The current state is sent after `advance`, and no other output is pending.
    Simple { state: S, key: u32, advance: Time },
    /// The pending outputs are in `queue`.
    Queued { state: S, key: u32, queue: Box<OutputQueue<S>> },
}

pub(crate) struct OutputQueue<S> {
    clock: Time,
    /// The pending outputs, sorted by time. It is never empty.
    changes: VecDeque<(Time, S)>,
}

impl<S> OutputQueue<S> {
    /// Returns each pending output with the delay until it is sent.
    pub fn iter_delays(&self) -> impl Iterator<Item = (Time, &S)> {
        self.changes.iter().map(|(time, state)| (*time - self.clock, state))
    }
}

/// Collects pending outputs, each with its delay, in order.
impl<S> FromIterator<(Time, S)> for OutputQueue<S> {
    fn from_iter<T: IntoIterator<Item = (Time, S)>>(outputs: T) -> Self {
        OutputQueue { clock: Time::ZERO, changes: outputs.into_iter().collect() }
    }
}

use CellState::{Queued, Simple, Uninitialized};

impl<S: Clone, B> CellState<S, B> {
    #[inline(always)]
    pub fn state(&self) -> &S {
        let (Uninitialized { state, .. } | Simple { state, .. } | Queued { state, .. }) = self;
        state
    }

    /// Returns the state, and the key of the cell's random streams.
    #[inline(always)]
    pub fn get_state_and_key(&self) -> (&S, u32) {
        let (Uninitialized { state, key, .. } | Simple { state, key, .. } | Queued { state, key, .. }) = self;
        (state, *key)
    }

    #[inline(always)]
    pub fn get_state_and_key_mut(&mut self) -> (&mut S, &mut u32) {
        let (Uninitialized { state, key, .. } | Simple { state, key, .. } | Queued { state, key, .. }) = self;
        (state, key)
    }

    #[inline(always)]
    pub fn get_time_advance(&self) -> Time {
        match self {
            Simple { advance, .. } => *advance,
            Queued { queue, .. } => queue.changes[0].0 - queue.clock,
            Uninitialized { .. } => Time::ZERO,
        }
    }

    /// Returns the next state to send.
    #[inline(always)]
    pub fn get_next_output(&self) -> &S {
        if let Queued { queue, .. } = self { &queue.changes[0].1 } else { self.state() }
    }

    /// Removes the output that has just been sent, and advances to its time.
    #[inline(always)]
    pub fn pop(&mut self) {
        match self {
            Simple { advance, .. } => *advance = Time::INFINITY,
            Queued { state, key, queue } if queue.changes.len() == 1 => {
                *self = Simple { state: state.clone(), key: *key, advance: Time::INFINITY };
            }
            Queued { queue, .. } => queue.clock = queue.changes.pop_front().expect("it is never empty").0,
            Uninitialized { .. } => {}
        }
    }

    /// Removes the output that an imminent cell has just sent, or lets the elapsed time pass.
    #[inline(always)]
    pub fn advance_clock(&mut self, ElementTransition { is_imminent, elapsed, .. }: ElementTransition) {
        match self {
            // Both cases share a branch, since `is_imminent` is unpredictable.
            Simple { advance, .. } if is_imminent | !advance.is_finite() => *advance = Time::INFINITY,
            _ => self.advance_pending_outputs(is_imminent, elapsed),
        }
    }

    #[inline(never)]
    fn advance_pending_outputs(&mut self, is_imminent: bool, elapsed: Time) {
        if is_imminent { self.pop() } else { self.elapse(elapsed) }
    }

    #[inline(always)]
    pub fn elapse(&mut self, elapsed: Time) {
        match self {
            Simple { advance, .. } if advance.is_finite() => *advance -= elapsed,
            Queued { queue, .. } => queue.clock += elapsed,
            _ => {}
        }
    }

    /// Sets the state to `next`, and schedules its output after `delay`.
    #[inline(always)]
    pub fn change(&mut self, next: S, delay: Time, delay_type: DelayType) {
        match self.replace_output(delay, delay_type) {
            Some(state) => *state = next,
            None => self.enqueue(next, delay, delay_type),
        }
    }

    /// Schedules the output of a change after `delay`, if no other output stays pending. Returns the state, which the
    /// caller must then change.
    #[inline(always)]
    pub fn replace_output(&mut self, delay: Time, delay_type: DelayType) -> Option<&mut S> {
        match self {
            Simple { state, advance, .. } if !advance.is_finite() || delay_type.cancels(*advance, delay) => {
                *advance = delay;
                Some(state)
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn enqueue(&mut self, next: S, delay: Time, delay_type: DelayType) {
        if let Simple { state, key, advance } = self {
            let queue = OutputQueue { clock: Time::ZERO, changes: [(*advance, state.clone())].into() };
            *self = Queued { state: state.clone(), key: *key, queue: Box::new(queue) };
        }
        let Queued { state, queue, .. } = self else { unreachable!("the cell is initialized") };
        let (output_time, changes) = (queue.clock + delay, &mut queue.changes);
        let index = changes.partition_point(|(time, _)| *time < output_time);
        while changes.get(index).is_some_and(|(time, _)| delay_type.cancels(*time, output_time)) {
            changes.remove(index);
        }
        changes.insert(index, (output_time, next.clone()));
        *state = next;
    }
}

impl DelayType {
    /// Returns whether a change with the output time `new` cancels an earlier change with the output time `old`.
    #[inline(always)]
    fn cancels(self, old: Time, new: Time) -> bool {
        match self {
            DelayType::Inertial => true,
            DelayType::Transport => old == new,
            DelayType::Hybrid => old >= new,
        }
    }
}
