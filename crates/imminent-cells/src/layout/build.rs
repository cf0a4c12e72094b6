//! Builds and validates a layout.

use std::collections::BTreeMap;

use imminent_config::arguments::Diagnostic;
use imminent_formula::did_you_mean;
use indexmap::IndexSet;

use super::grid::format_label;
use super::neighborhood::{Selection, compute_ball, validate_offset};
use super::{Coordinates, Grid, Layout, Link, NONE, Neighborhood, PagedArray, Stencil};

pub(crate) type LayoutResult = Result<Layout, Vec<Diagnostic>>;

/// The positions and neighborhoods of the cells of one kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    /// The name of the kind, which in a graph is that of its only cell.
    pub name: String,
    pub cells: Vec<Coordinates>,
    pub neighborhoods: Vec<Neighborhood>,
}

/// Creates the diagnostic for an error from the index of its kind, its location and its message.
pub(crate) type LocateError<'a> = &'a dyn Fn(usize, ErrorLocation, String) -> Diagnostic;

/// The part of a [`Placement`] that contains an error.
#[derive(Clone, Copy)]
pub(crate) enum ErrorLocation {
    Name,
    Cell(usize),
    Neighborhood(usize),
    /// The index of a neighborhood, and of one of the neighbors that it lists.
    Neighbor(usize, usize),
}

struct Builder<'a> {
    layout: Layout,
    locate: LocateError<'a>,
    diagnostics: Vec<Diagnostic>,
}

/// The links of a stencil by offset or by cell, so that a later one replaces an earlier one.
#[derive(Default)]
struct StencilBuilder {
    relative: BTreeMap<u32, Link>,
    absolute: BTreeMap<usize, Link>,
}

impl Layout {
    /// Lays out a grid. The first kind gets every cell that no other kind lists.
    pub fn from_grid(grid: Grid, kinds: &[Placement], locate: LocateError) -> LayoutResult {
        let mut builder = Builder::new(grid.count(), Some(grid.clone()), kinds.len(), locate);
        for (kind, placement) in kinds.iter().enumerate().skip(1) {
            for (list_index, at) in placement.cells.iter().enumerate() {
                let free = grid.locate(at).and_then(|cell| match builder.layout.get_kind(cell) {
                    0 => Ok(Some(cell)),
                    same if same == kind => Ok(None),
                    other => Err(format!("{} already belongs to `{}`", format_label(at), kinds[other].name)),
                });
                if let Some(Some(cell)) = builder.record(kind, ErrorLocation::Cell(list_index), free) {
                    builder.assign_kind(cell, kind);
                }
            }
        }
        builder.finish(kinds)
    }

    /// Lays out a graph of one cell per kind. It keeps `display_grid` if the names are exactly its coordinates.
    pub fn from_graph(display_grid: Option<Grid>, kinds: &[Placement], locate: LocateError) -> LayoutResult {
        let mut order: Vec<_> = (0..kinds.len()).collect();
        let display_grid = display_grid.filter(|grid| {
            let mut indices = Vec::from_iter(order.iter().map(|&kind| (grid.find(&kinds[kind].name), kind)));
            indices.sort_unstable();
            let is_complete = indices.iter().map(|entry| entry.0).eq((0..grid.count()).map(Some));
            if is_complete {
                order = indices.into_iter().map(|(_, kind)| kind).collect();
            }
            is_complete
        });
        let mut builder = Builder::new(kinds.len(), display_grid, kinds.len(), locate);
        for (cell, kind) in order.into_iter().enumerate() {
            let name = to_component_name(&kinds[kind].name);
            let named = match builder.layout.names.insert(name.clone()) {
                _ if name.is_empty() => Err("a cell of a graph needs a name".into()),
                false => Err(format!("two cells are called `{name}`")),
                true => Ok(()),
            };
            builder.assign_kind(cell, kind);
            builder.record(kind, ErrorLocation::Name, named);
        }
        builder.finish(kinds)
    }
}

/// Replaces the dots in `name`, which would separate the segments of a path.
fn to_component_name(name: &str) -> String {
    name.replace('.', "_")
}

impl<'a> Builder<'a> {
    fn new(count: usize, grid: Option<Grid>, kinds: usize, locate: LocateError<'a>) -> Self {
        let layout = Layout {
            margins: vec![0; grid.as_ref().map_or(0, |grid| grid.shape().len())],
            grid,
            names: IndexSet::new(),
            count,
            kinds: PagedArray::new(count),
            members: vec![(0, Vec::new()); kinds],
            stencils: Vec::new(),
            offsets: IndexSet::new(),
            subscriptions: Vec::new(),
            details: Vec::new(),
        };
        Builder { layout, locate, diagnostics: Vec::new() }
    }

    fn record<T>(&mut self, kind: usize, location: ErrorLocation, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.diagnostics.push((self.locate)(kind, location, message))).ok()
    }

    fn assign_kind(&mut self, cell: usize, kind: usize) {
        *self.layout.kinds.get_mut(cell, &0) = kind as u32;
        self.layout.members[kind].1.push(cell as u32);
    }

    fn finish(mut self, kinds: &[Placement]) -> LayoutResult {
        for (kind, placement) in kinds.iter().enumerate() {
            // Most kinds differ from the first only in their state.
            if kind == 0 || placement.neighborhoods != kinds[0].neighborhoods {
                let stencil = self.build_stencil(kind, &placement.neighborhoods);
                self.layout.members[kind].0 = self.layout.stencils.len();
                self.layout.stencils.push(stencil);
            }
            let Layout { stencils, members, subscriptions, .. } = &mut self.layout;
            let links = &stencils[members[kind].0].absolute;
            subscriptions.extend(links.iter().map(|link| (link.step as u32, kind as u32)));
        }
        self.layout.subscriptions.sort_unstable();
        if self.diagnostics.is_empty() { Ok(self.layout) } else { Err(self.diagnostics) }
    }

    fn build_stencil(&mut self, kind: usize, neighborhoods: &[Neighborhood]) -> Stencil {
        let mut links = StencilBuilder::default();
        for (list_index, neighborhood) in neighborhoods.iter().enumerate() {
            let added = self.add(&mut links, neighborhood, kind, list_index);
            self.record(kind, ErrorLocation::Neighborhood(list_index), added);
        }
        let absolute = links.absolute.into_iter().map(|(cell, link)| Link { step: cell as i32, ..link });
        Stencil { relative: links.relative.into_values().collect(), absolute: absolute.collect() }
    }

    fn add(
        &mut self,
        links: &mut StencilBuilder,
        from: &Neighborhood,
        kind: usize,
        list_index: usize,
    ) -> Result<(), String> {
        let mut link = Link { step: 0, offset: NONE, details: NONE, weight: from.weight };
        if !from.details.is_empty() {
            link.details = self.layout.details.len() as u32;
            self.layout.details.push(from.details.clone());
        }
        let grid = self.layout.names.is_empty().then(|| self.layout.grid.clone()).flatten();
        match (&from.selection, grid) {
            (Selection::Named(name), None) => drop(links.absolute.insert(self.find_cell(name)?, link)),
            (Selection::Named(_), Some(_)) => {
                return Err("the cells of a grid have coordinates, not names".into());
            }
            (_, None) => return Err("these neighbors need a grid, but the space is a graph".into()),
            (&Selection::Ball { p, range }, Some(grid)) => {
                for offset in compute_ball(&grid, p, range)? {
                    self.add_offset(links, &grid, &offset, link);
                }
            }
            (Selection::Relative(offsets), Some(grid)) => {
                for (index, offset) in offsets.iter().enumerate() {
                    let result = validate_offset(&grid, offset);
                    if self.record(kind, ErrorLocation::Neighbor(list_index, index), result).is_some() {
                        self.add_offset(links, &grid, offset, link);
                    }
                }
            }
            (Selection::Absolute(cells), Some(grid)) => {
                for (index, at) in cells.iter().enumerate() {
                    let cell = self.record(kind, ErrorLocation::Neighbor(list_index, index), grid.locate(at));
                    links.absolute.extend(cell.map(|cell| (cell, link)));
                }
            }
        }
        Ok(())
    }

    fn add_offset(&mut self, links: &mut StencilBuilder, grid: &Grid, offset: &[i64], link: Link) {
        let offset = grid.shorten_offset(offset);
        for (margin, step) in self.layout.margins.iter_mut().zip(&offset) {
            *margin = step.abs().max(*margin);
        }
        let (step, id) = (grid.stride(&offset) as i32, self.layout.offsets.insert_full(offset).0 as u32);
        links.relative.insert(id, Link { step, offset: id, ..link });
    }

    fn find_cell(&self, name: &str) -> Result<usize, String> {
        let names = &self.layout.names;
        names.get_index_of(&to_component_name(name)).ok_or_else(|| {
            // The search is slow, and a large graph may have an error in every cell.
            let suggestion =
                (self.diagnostics.len() < 10).then(|| did_you_mean(name, names.iter().map(String::as_str)));
            let help = suggestion.flatten().map(|suggestion| format!("; {suggestion}"));
            format!("there is no cell called `{name}`{}", help.unwrap_or_default())
        })
    }
}
