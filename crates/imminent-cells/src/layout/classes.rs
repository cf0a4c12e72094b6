//! Caches the neighbors and the subscribers of a partition's cells. Most cells of a grid share them with many others.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Layout, Link, Links};

/// The number of links and subscribers that the patterns of one space may hold in all.
const MAX_CACHED_STEPS: usize = 1 << 18;
const UNCLASSIFIED: u16 = u16::MAX;

/// The neighbors and the subscribers of a cell, relative to its index.
#[derive(Clone)]
pub(crate) struct Pattern {
    pub id: u32,
    pub links: Arc<[Link]>,
    /// It is `None` if another partition runs one of the subscribers.
    pub subscribers: Option<Arc<[StepRun]>>,
}

/// Consecutive differences between cell indices.
#[derive(Clone, Copy)]
pub(crate) struct StepRun {
    pub first: i32,
    pub count: u32,
}

impl StepRun {
    pub const MAX_COUNT: u32 = 32;
}

/// The cells that have one kind and one pattern.
pub(crate) struct CellClass {
    pub kind: usize,
    pub pattern: Pattern,
}

#[derive(Default)]
pub(crate) struct CellClasses {
    pub local_cells: Range<usize>,
    /// The index in `classes` of each local cell.
    ids: Vec<u16>,
    classes: Vec<CellClass>,
}

/// A stencil, the step and the offset ID of each link, and the steps to the subscribers if all are local.
type PatternKey = (usize, Vec<(i32, u32)>, Option<Vec<i32>>);

impl CellClasses {
    /// Classifies `local_cells`, except those with absolute neighbors and those that do not fit in the cache.
    pub fn new(layout: &Layout, local_cells: Range<usize>) -> CellClasses {
        if layout.stencils.iter().all(|stencil| !stencil.absolute.is_empty()) || !layout.names.is_empty() {
            return CellClasses { local_cells, ..CellClasses::default() };
        }
        let reach = layout.compute_reach();
        let mut classifier = Classifier {
            layout,
            local_cells: local_cells.clone(),
            inner_cells: local_cells.start + reach..local_cells.end.saturating_sub(reach),
            patterns: HashMap::new(),
            step_count: 0,
            class_ids: HashMap::new(),
            classes: Vec::new(),
            interior_ids: vec![None; layout.members.len()],
        };
        let ids = local_cells.clone().map(|cell| classifier.classify(cell).unwrap_or(UNCLASSIFIED)).collect();
        CellClasses { local_cells, ids, classes: classifier.classes }
    }

    /// Returns a view that a loop can keep in registers.
    #[inline(always)]
    pub fn view(&self) -> CellClassesView<'_> {
        CellClassesView { first_cell: self.local_cells.start, ids: &self.ids, classes: &self.classes }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct CellClassesView<'a> {
    first_cell: usize,
    ids: &'a [u16],
    classes: &'a [CellClass],
}

impl<'a> CellClassesView<'a> {
    #[inline(always)]
    pub fn get(self, cell: usize) -> Option<&'a CellClass> {
        self.classes.get(usize::from(*self.ids.get(cell.wrapping_sub(self.first_cell))?))
    }
}

struct Classifier<'a> {
    layout: &'a Layout,
    local_cells: Range<usize>,
    /// An interior cell in this range has only local subscribers.
    inner_cells: Range<usize>,
    patterns: HashMap<PatternKey, Pattern>,
    step_count: usize,
    /// By kind and pattern ID.
    class_ids: HashMap<(usize, u32), u16>,
    classes: Vec<CellClass>,
    /// The class of the interior cells of each kind, in a space with one stencil.
    interior_ids: Vec<Option<u16>>,
}

impl Classifier<'_> {
    fn classify(&mut self, cell: usize) -> Option<u16> {
        let (layout, kind) = (self.layout, self.layout.get_kind(cell));
        if layout.stencils.len() > 1 || !self.inner_cells.contains(&cell) || !layout.is_interior(cell) {
            return self.find_class(cell, kind);
        }
        if self.interior_ids[kind].is_none() {
            self.interior_ids[kind] = self.find_class(cell, kind);
        }
        self.interior_ids[kind]
    }

    fn find_class(&mut self, cell: usize, kind: usize) -> Option<u16> {
        let (layout, mut scratch, mut subscribers) = (self.layout, Links::new(), Vec::new());
        let is_full = self.step_count > MAX_CACHED_STEPS || self.classes.len() == usize::from(UNCLASSIFIED);
        if is_full || !layout.get_stencil(kind).absolute.is_empty() {
            return None;
        }
        let links = layout.get_links(cell, kind, &mut scratch);
        layout.push_subscribers(cell, &mut subscribers);
        subscribers.sort_unstable();
        subscribers.dedup();
        let are_local =
            subscribers.iter().all(|&subscriber| self.local_cells.contains(&(subscriber as usize)));
        let steps = are_local.then(|| subscribers.iter().map(|&other| other as i32 - cell as i32).collect());
        let key =
            (layout.members[kind].0, links.iter().map(|link| (link.step, link.offset)).collect(), steps);

        let id = self.patterns.len() as u32;
        let pattern = self.patterns.entry(key).or_insert_with_key(|(.., steps)| {
            self.step_count += links.len() + subscribers.len();
            Pattern { id, links: links.into(), subscribers: steps.as_deref().map(group_steps) }
        });
        Some(*self.class_ids.entry((kind, pattern.id)).or_insert_with(|| {
            self.classes.push(CellClass { kind, pattern: pattern.clone() });
            (self.classes.len() - 1) as u16
        }))
    }
}

fn group_steps(steps: &[i32]) -> Arc<[StepRun]> {
    let runs = steps
        .chunk_by(|step, next| step + 1 == *next)
        .flat_map(|run| run.chunks(StepRun::MAX_COUNT as usize));
    runs.map(|run| StepRun { first: run[0], count: run.len() as u32 }).collect()
}
