//! The position, kind and neighbors of each cell. Neighbors are computed from stencils, and not stored per cell.

mod build;
mod classes;
mod grid;
mod neighborhood;
mod paged_array;

use std::fmt;

use imminent::dynamic::ElementLabels;
use indexmap::IndexSet;
use smallvec::SmallVec;

pub(crate) use build::{ErrorLocation, LayoutResult, LocateError, Placement};
pub(crate) use classes::{CellClasses, StepRun};
use grid::format_label;
pub use grid::{Coordinates, Grid};
pub use neighborhood::Neighborhood;
pub(crate) use neighborhood::coordinates;
pub(crate) use paged_array::PagedArray;

pub(crate) struct Layout {
    /// A graph has a grid only if its cells are named after that grid's coordinates.
    pub grid: Option<Grid>,
    /// The cell names of a graph.
    names: IndexSet<String>,
    pub count: usize,
    /// The kind of each cell. Unallocated entries are 0.
    kinds: PagedArray<u32>,
    /// For each kind, the index of its stencil and the cells that it lists explicitly.
    members: Vec<(usize, Vec<u32>)>,
    stencils: Vec<Stencil>,
    /// The offsets of all stencils.
    offsets: IndexSet<Coordinates>,
    /// The largest magnitude of `offsets` along each dimension.
    margins: Vec<i64>,
    /// Each absolute neighbor with a kind that reads it, sorted.
    subscriptions: Vec<(u32, u32)>,
    details: Vec<Vec<(String, f64)>>,
}

/// The neighbor pattern that the cells of one or more kinds share.
#[derive(Default)]
struct Stencil {
    /// The links sorted by offset ID, with the steps of a cell that is far from the edges.
    relative: Vec<Link>,
    /// The links to absolute and named neighbors, with the steps of cell 0.
    absolute: Vec<Link>,
}

/// The edge from a cell to one neighbor.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// The neighbor's index minus the cell's index.
    pub step: i32,
    /// The index in `Layout::offsets`, or `NONE`.
    pub offset: u32,
    pub details: u32,
    pub weight: f64,
}

const NONE: u32 = u32::MAX;

pub(crate) type Links = SmallVec<Link, 16>;

impl Layout {
    #[inline(always)]
    pub fn get_kind(&self, cell: usize) -> usize {
        self.kinds.get(cell).map_or(0, |&kind| kind as usize)
    }

    pub fn iter_cells(&self, kind: usize) -> impl Iterator<Item = usize> {
        let unlisted = if kind == 0 && self.names.is_empty() { 0..self.count } else { 0..0 };
        let listed = self.members[kind].1.iter().map(|&cell| cell as usize);
        listed.chain(unlisted.filter(|&cell| self.get_kind(cell) == 0))
    }

    #[inline(always)]
    fn get_stencil(&self, kind: usize) -> &Stencil {
        &self.stencils[self.members[kind].0]
    }

    #[inline(always)]
    fn is_interior(&self, cell: usize) -> bool {
        self.grid.as_ref().is_some_and(|grid| grid.is_interior(cell, &self.margins))
    }

    /// Returns the largest difference between the indices of an interior cell and a relative neighbor.
    pub fn compute_reach(&self) -> usize {
        self.grid.as_ref().map_or(0, |grid| grid.stride(&self.margins) as usize)
    }

    /// Returns the links of `cell`. Most cells use the stencil directly; the others' are computed in `scratch`.
    #[inline(always)]
    pub fn get_links<'a>(&'a self, cell: usize, kind: usize, scratch: &'a mut Links) -> &'a [Link] {
        let stencil = self.get_stencil(kind);
        if stencil.absolute.is_empty() && self.is_interior(cell) {
            return &stencil.relative;
        }
        self.compute_links(cell, stencil, scratch);
        scratch
    }

    #[inline(never)]
    fn compute_links(&self, cell: usize, stencil: &Stencil, links: &mut Links) {
        if let Some(grid) = &self.grid {
            let digits: Coordinates = grid.digits(cell).collect();
            links.extend(stencil.relative.iter().filter_map(|link| {
                let neighbor = grid.shift(&digits, &self.offsets[link.offset as usize], 1)?;
                Some(Link { step: neighbor as i32 - cell as i32, ..*link })
            }));
        }
        let relative = links.len();
        for link in &stencil.absolute {
            let link = Link { step: link.step - cell as i32, ..*link };
            match links[..relative].iter_mut().find(|other| other.step == link.step) {
                Some(same) => *same = Link { offset: same.offset, ..link },
                None => links.push(link),
            }
        }
    }

    /// Appends the cells that have `cell` as a neighbor, possibly with duplicates.
    #[inline]
    pub fn push_subscribers(&self, cell: usize, subscribers: &mut Vec<u32>) {
        match &self.stencils[..] {
            [only] if self.is_interior(cell) => {
                subscribers.extend(only.relative.iter().map(|link| (cell as i32 - link.step) as u32));
            }
            _ => self.compute_subscribers(cell, subscribers),
        }
        let first = self.subscriptions.partition_point(|&(publisher, _)| publisher < cell as u32);
        for &(_, kind) in self.subscriptions[first..].iter().take_while(|entry| entry.0 == cell as u32) {
            subscribers.extend(self.iter_cells(kind as usize).map(|subscriber| subscriber as u32));
        }
    }

    #[inline(never)]
    fn compute_subscribers(&self, cell: usize, subscribers: &mut Vec<u32>) {
        let Some(grid) = &self.grid else { return };
        let digits: Coordinates = grid.digits(cell).collect();
        subscribers.extend(self.offsets.iter().zip(0..).filter_map(|(offset, id)| {
            let subscriber = grid.shift(&digits, offset, -1)?;
            let relative = &self.get_stencil(self.get_kind(subscriber)).relative;
            relative.binary_search_by_key(&id, |link| link.offset).is_ok().then_some(subscriber as u32)
        }));
    }

    /// Returns the ID that a [`Link`] has for `offset`, if any cell has a neighbor there.
    pub fn find_offset_id(&self, offset: &[i64]) -> Option<u32> {
        let grid = self.grid.as_ref().filter(|grid| grid.shape().len() == offset.len())?;
        self.offsets.get_index_of(&grid.shorten_offset(offset)).map(|id| id as u32)
    }

    pub fn offset(&self, link: &Link) -> Option<&[i64]> {
        self.offsets.get_index(link.offset as usize).map(|offset| &offset[..])
    }

    pub fn detail(&self, link: &Link, name: &str) -> Option<f64> {
        let details = self.details.get(link.details as usize)?;
        details.iter().find_map(|(other, value)| (other == name).then_some(*value))
    }

    pub fn has_detail(&self, name: &str) -> bool {
        self.details.iter().flatten().any(|(other, _)| other == name)
    }
}

impl ElementLabels for Layout {
    fn write(&self, cell: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names.get_index(cell) {
            Some(name) => f.write_str(name),
            None => write!(f, "{}", format_label(&CellPosition { layout: self, index: cell }.coordinates())),
        }
    }

    fn find(&self, label: &str) -> Option<usize> {
        self.names.get_index_of(label).or_else(|| self.grid.as_ref()?.find(label))
    }
}

/// The position of a cell in its space. It is displayed as the cell's name, such as `(3,4)`.
#[derive(Clone, Copy)]
pub struct CellPosition<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) index: usize,
}

impl CellPosition<'_> {
    /// Returns the cell's index in its space.
    pub fn index(self) -> usize {
        self.index
    }

    /// Returns the cell's coordinates, which are empty in a graph.
    pub fn coordinates(self) -> Coordinates {
        self.layout.grid.as_ref().map(|grid| grid.coordinates(self.index)).unwrap_or_default()
    }
}

impl fmt::Display for CellPosition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layout.write(self.index, f)
    }
}
