//! Inspects one atomic component.

use std::any::Any;
use std::fmt;

use super::engine::EngineRef;
use crate::components::State;
use crate::components::StateIndex;
use crate::index::{ComponentId, LocalIndex};
use crate::kernel::{KernelState, TransitionRecord};
use crate::messaging::NeighborhoodBuffer;
use crate::model::{Atomic, Clock, Interface, TestInput};
use crate::partition::ComponentSnapshot;
use crate::time::Time;

/// An atomic component of a simulation, of any type. It can be on another rank.
#[derive(Clone, Copy)]
pub struct Component<'a> {
    engine: EngineRef<'a>,
    pub(super) id: ComponentId,
    /// Within a step, the transitions after its own, whose components an observer is likely to inspect next.
    pub(super) following: Option<&'a [TransitionRecord]>,
}

impl<'a> Component<'a> {
    #[inline]
    pub(super) fn new(engine: EngineRef<'a>, id: ComponentId) -> Self {
        Component { engine, id, following: None }
    }

    /// Returns its kernel and its index there, if it is in this process.
    #[inline]
    pub(super) fn locate(self) -> Option<(&'a KernelState, LocalIndex)> {
        match self.engine {
            EngineRef::Sequential(kernel) => Some((kernel, LocalIndex(self.id.0))),
            EngineRef::Parallel(coordinator) => coordinator.locate(self.id),
        }
    }

    #[inline]
    fn get_array(self) -> u32 {
        let local = self.locate().map(|(kernel, index)| kernel.components().records[index].array);
        local.unwrap_or_else(|| self.engine.get_any_kernel().hierarchy().get_array(self.id))
    }

    /// Reads a property from the component's kernel or, if that is on another rank, from a snapshot.
    #[inline]
    fn inspect<T>(
        self,
        read_local: impl FnOnce(&KernelState, LocalIndex) -> T,
        read_remote: impl FnOnce(ComponentSnapshot) -> T,
    ) -> T {
        match (self.locate(), self.engine, self.following) {
            (Some((kernel, index)), ..) => read_local(kernel, index),
            (_, EngineRef::Parallel(coordinator), Some(following)) => read_remote(
                coordinator.get_snapshot(self.id, following.iter().map(|transition| transition.component)),
            ),
            (_, EngineRef::Parallel(coordinator), None) => {
                let later = (self.id.0 + 1..coordinator.get_any_kernel().hierarchy().component_count)
                    .map(ComponentId);
                read_remote(coordinator.get_snapshot(self.id, later))
            }
            (_, EngineRef::Sequential(_), _) => unreachable!("a sequential kernel has every component"),
        }
    }

    /// Returns its depth-first position among the atomic components. The components of dynamic models follow all
    /// others, in order of creation, and no index is reused.
    #[inline]
    pub fn index(self) -> usize {
        let graph = self.engine.get_last_kernel().dynamic_graph();
        graph.map_or(self.id.0 as usize, |graph| graph.get_public_index(self.id) as usize)
    }

    /// Returns its path, such as `line[2].cpu`. Each call allocates it. It is `(removed)` for the sender of a delayed
    /// message that was removed in an earlier step.
    pub fn path(self) -> String {
        self.engine.get_last_kernel().get_path(self.id)
    }

    /// Returns the name of its type.
    pub fn type_name(self) -> String {
        let Some((kernel, index)) = self.locate() else {
            return self.engine.get_last_kernel().components().arrays.get_type_name(self.get_array());
        };
        let (components, record) = (kernel.components(), &kernel.components().records[index]);
        components.arrays.get_state_type_name(StateIndex { array: record.array, element: record.element })
    }

    /// Returns its ports.
    #[inline]
    pub fn interface(self) -> &'a Interface {
        &self.engine.get_last_kernel().components().arrays.interfaces[self.get_array() as usize]
    }

    /// Returns its state, if it is an `M` and in this process.
    pub fn state<M: Atomic>(self) -> Option<&'a M> {
        let (kernel, index) = self.locate()?;
        (kernel.components().state(index) as &dyn Any).downcast_ref()
    }

    /// Returns the neighborhood buffer of its array, if that is a `B` and in this process, and its index in the array.
    pub fn neighborhood_buffer<B: NeighborhoodBuffer>(self) -> Option<(&'a B, usize)> {
        let (buffer, element) = self.locate()?.0.neighborhoods().find(self.id.unpermuted())?;
        Some(((buffer as &dyn Any).downcast_ref()?, element))
    }

    /// Returns [`Atomic::phase`], or its error in angle brackets.
    pub fn phase(self) -> String {
        self.inspect(|kernel, index| read_state(kernel, index, State::phase), |remote| remote.phase)
    }

    /// Returns [`Atomic::describe`], or its error in angle brackets.
    pub fn describe(self) -> String {
        self.inspect(|kernel, index| read_state(kernel, index, State::describe), |remote| remote.description)
    }

    /// Returns [`Atomic::test_inputs`], or nothing if the component is on another rank.
    pub fn test_inputs(self) -> Vec<TestInput> {
        self.locate()
            .map(|(kernel, index)| kernel.components().state(index).test_inputs())
            .unwrap_or_default()
    }

    /// Returns [`Atomic::lookahead`].
    pub fn lookahead(self) -> Time {
        self.inspect(|kernel, index| kernel.components().state(index).lookahead(), |remote| remote.lookahead)
    }

    /// Returns the time of its latest transition, or else of its start.
    #[inline]
    pub fn last_time(self) -> Time {
        self.inspect(
            |kernel, index| kernel.components().records[index].get_last_time(kernel.time().now),
            |remote| remote.last_time,
        )
    }

    /// Returns the time of its next internal event, or infinity.
    #[inline]
    pub fn next_time(self) -> Time {
        self.inspect(KernelState::get_next_event_time, |remote| remote.next_time)
    }
}

/// Calls `read` with the clock at the component's latest transition.
fn read_state<T>(
    kernel: &KernelState,
    index: LocalIndex,
    read: impl FnOnce(&(dyn State + 'static)) -> T,
) -> T {
    let last_time = kernel.components().records[index].get_last_time(kernel.time().now);
    Clock::scope(last_time, || read(kernel.components().state(index)))
}

impl fmt::Debug for Component<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path(), self.describe())
    }
}
