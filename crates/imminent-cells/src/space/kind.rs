//! The description of a set of cells with the same behavior.

use std::marker::PhantomData;

use crate::cell::{Behavior, DelayType, Rule};
use crate::layout::{Neighborhood, Placement, coordinates};

/// The rule, initial state, neighbors and ports of a set of cells, like an entry of a scenario's `cells`.
/// The [crate] has an example.
pub struct CellKind<R: Rule<I>, I = f64> {
    pub(super) behavior: Behavior<R, R::State>,
    pub(super) placement: Placement,
    pub(super) connections: Connections,
    input: PhantomData<fn(I)>,
}

/// The couplings between the cells of one kind and the ports of their space.
#[derive(Clone, Debug, Default)]
pub(crate) struct Connections {
    /// Pairs of the space's port and the cell's port.
    pub inputs: Vec<(String, String)>,
    pub outputs: Vec<String>,
}

impl<R: Rule<I>, I> CellKind<R, I> {
    /// Creates a kind with `rule`, the initial `state`, an inertial delay and no neighbors.
    pub fn new(rule: R, state: R::State) -> Self {
        let behavior = Behavior { rule, state, delay_type: DelayType::default() };
        let (placement, connections) = Default::default();
        CellKind { behavior, placement, connections, input: PhantomData }
    }

    /// Sets the initial state.
    #[must_use]
    pub fn state(mut self, state: R::State) -> Self {
        self.behavior.state = state;
        self
    }

    /// Sets how a state change affects earlier changes that have not been sent.
    #[must_use]
    pub fn delay(mut self, delay_type: DelayType) -> Self {
        self.behavior.delay_type = delay_type;
        self
    }

    /// Adds the neighbors that `neighborhood` selects.
    #[must_use]
    pub fn neighbors(mut self, neighborhood: Neighborhood) -> Self {
        self.placement.neighborhoods.push(neighborhood);
        self
    }

    /// Sets the grid coordinates of the cells of this kind.
    #[must_use]
    pub fn at(mut self, cells: impl IntoIterator<Item = impl AsRef<[i64]>>) -> Self {
        self.placement.cells = coordinates(cells);
        self
    }

    /// Couples the space's input `name` to these cells, which read it with [`Cell::inputs`](crate::Cell::inputs).
    #[must_use]
    pub fn input(mut self, name: &str) -> Self {
        self.connections.inputs.push((name.into(), name.into()));
        self
    }

    /// Makes these cells send an [`Update`](crate::Update) on the space's output `name`.
    #[must_use]
    pub fn output(mut self, name: &str) -> Self {
        self.connections.outputs.push(name.into());
        self
    }
}

impl<R: Rule<I> + Clone, I> Clone for CellKind<R, I> {
    fn clone(&self) -> Self {
        let (placement, connections) = (self.placement.clone(), self.connections.clone());
        CellKind { behavior: self.behavior.clone(), placement, connections, input: PhantomData }
    }
}
