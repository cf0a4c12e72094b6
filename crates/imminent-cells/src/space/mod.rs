//! The public constructors of a cell space.

mod assemble;
mod kind;

use std::sync::Arc;

use imminent::dynamic::{AnyModel, ElementLabels, UntypedCoupled};
use imminent::{Message, Model};
use imminent_config::arguments::{BuildError, Diagnostic};

use crate::cell::{Coloring, DisplayMetadata, Measure, Rule, SpaceDefinition, Update, collect_field_names};
use crate::layout::{Grid, Layout, LayoutResult, LocateError, Placement};
pub use assemble::SpacePorts;
pub use kind::CellKind;
pub(crate) use kind::Connections;

/// A coupled model of cells. It can be run, or be a component with the ports of [`SpacePorts`].
///
/// The [crate] has an example of a grid. This is a graph:
///
/// ```
/// # use imminent_cells::{Cell, CellKind, CellSpace, Neighborhood, Rule};
/// # use imminent_core::prelude::*;
/// struct Rumor;
///
/// impl Rule for Rumor {
///     type State = bool;
///
///     fn next(&self, cell: &mut Cell<bool>) -> bool {
///         *cell.state || cell.neighbors().any(|neighbor| *neighbor.state)
///     }
/// }
///
/// let village = CellSpace::graph([
///     ("ann", CellKind::new(Rumor, true)),
///     ("bob", CellKind::new(Rumor, false).neighbors(Neighborhood::named("ann"))),
///     ("cat", CellKind::new(Rumor, false).neighbors(Neighborhood::named("bob"))),
/// ])?;
/// let mut simulation = Simulation::new(village)?;
/// simulation.run()?;
/// assert_eq!(simulation.now(), Time::whole(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CellSpace<R: Rule<I>, I = f64> {
    definition: Arc<SpaceDefinition<R, I>>,
    /// The couplings of each kind.
    connections: Vec<Connections>,
    totals: Vec<(String, Measure<R::State>)>,
    pub(crate) metadata: DisplayMetadata,
}

impl<R: Rule<I>, I: Message> CellSpace<R, I> {
    /// Creates a grid in which `default` gets every cell that none of the `others` lists with [`CellKind::at`].
    ///
    /// # Errors
    /// Fails if a cell is outside the grid or listed by two kinds, or if a neighborhood is not valid for `grid`.
    pub fn grid(
        grid: Grid,
        default: CellKind<R, I>,
        others: impl IntoIterator<Item = CellKind<R, I>>,
    ) -> Result<Self, BuildError> {
        let named = others.into_iter().enumerate().map(|(index, kind)| (format!("others[{index}]"), kind));
        let kinds = [("default".into(), default)].into_iter().chain(named);
        Self::from_kinds(kinds, |placements, locate| Layout::from_grid(grid, placements, locate))
    }

    /// Creates a graph of named cells, whose neighbors are [named](crate::Neighborhood::named) too.
    ///
    /// # Errors
    /// Fails if a name is empty or repeated, or if a neighborhood does not name one of the cells.
    pub fn graph(
        cells: impl IntoIterator<Item = (impl Into<String>, CellKind<R, I>)>,
    ) -> Result<Self, BuildError> {
        let kinds = cells.into_iter().map(|(name, kind)| (name.into(), kind));
        Self::from_kinds(kinds, |placements, locate| Layout::from_graph(None, placements, locate))
    }

    fn from_kinds(
        kinds: impl Iterator<Item = (String, CellKind<R, I>)>,
        build_layout: impl FnOnce(&[Placement], LocateError) -> LayoutResult,
    ) -> Result<Self, BuildError> {
        let (placements, (behaviors, connections)): (Vec<_>, _) = kinds
            .map(|(name, kind)| (Placement { name, ..kind.placement }, (kind.behavior, kind.connections)))
            .unzip();
        let locate = |kind: usize, _, message: String| Diagnostic {
            component: Some(placements[kind].name.clone()),
            ..Diagnostic::without_span(message)
        };
        let layout = build_layout(&placements, &locate).map_err(|diagnostics| BuildError { diagnostics })?;
        Ok(Self::new(SpaceDefinition { layout: Arc::new(layout), kinds: behaviors }, connections))
    }

    pub(crate) fn new(definition: SpaceDefinition<R, I>, connections: Vec<Connections>) -> Self {
        let fields =
            definition.kinds.first().map(|kind| collect_field_names(&kind.state)).unwrap_or_default();
        let metadata = DisplayMetadata { fields, colorings: Vec::new() };
        CellSpace { definition: Arc::new(definition), connections, totals: Vec::new(), metadata }
    }

    /// Adds the exact sum of `measure` over the last sent states of all cells. It is the next element of the port
    /// `total`, which emits at time 0 and on each change, and the result `totals.NAME`.
    #[must_use]
    pub fn total(
        self,
        name: impl Into<String>,
        measure: impl Fn(&R::State) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.with_total(name.into(), Arc::new(move |_, state| measure(state)))
    }

    pub(crate) fn with_total(mut self, name: String, measure: Measure<R::State>) -> Self {
        self.totals.push((name, measure));
        self
    }

    /// Adds a coloring, which viewers use to draw the cells.
    #[must_use]
    pub fn coloring(mut self, coloring: Coloring) -> Self {
        self.metadata.colorings.push(coloring);
        self
    }

    /// Returns the index of the cell with a name such as `(3,4)`, which is the `cell` of its [`Update`]s.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.definition.layout.find(name)
    }

    /// Returns the names of the elements of the port `input`, in the order in which the kinds first use them.
    pub fn input_names(&self) -> Vec<String> {
        assemble::deduplicate(self.connections.iter().flat_map(|kind| &kind.inputs).map(|(from, _)| from))
    }

    /// Returns the names of the elements of the port `output`, in the order in which the kinds first use them.
    pub fn output_names(&self) -> Vec<String> {
        assemble::deduplicate(self.connections.iter().flat_map(|kind| &kind.outputs))
    }
}

impl<R: Rule<I>, I: Message> From<CellSpace<R, I>> for UntypedCoupled {
    fn from(space: CellSpace<R, I>) -> UntypedCoupled {
        let export = |_, cell, state: &R::State| Update { cell, state: state.clone() };
        space.assemble(Arc::new(export), Default::default())
    }
}

impl<R: Rule<I>, I: Message> Model for CellSpace<R, I> {
    type Ports = SpacePorts<I, Update<R::State>>;

    fn into_any(self) -> AnyModel {
        UntypedCoupled::from(self).into_any()
    }
}
