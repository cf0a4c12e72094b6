//! The sparsity pattern of a Jacobian.

use std::sync::OnceLock;

use rsparse::data::Sprs;

/// The maximum number of entries in each triangular factor of the matrix that an implicit step solves.
pub const MAX_FACTOR_ENTRIES: usize = 50_000_000;

/// Up to this size, a fill-reducing order gains nothing.
const MAX_UNORDERED_SIZE: usize = 8;

/// The entries of a Jacobian that may be nonzero, and the rows that are algebraic.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    /// The entries and the whole diagonal, in compressed sparse column format.
    pub(super) column_starts: Vec<isize>,
    pub(super) rows: Vec<usize>,
    /// The index of each of those among the given entries, or `None` for an added diagonal.
    pub(super) entries: Vec<Option<u32>>,
    pub(super) entry_count: usize,
    pub(super) is_algebraic: Vec<bool>,
    order: OnceLock<EliminationOrder>,
}

#[derive(Clone, Debug)]
pub(super) struct EliminationOrder {
    pub columns: Vec<isize>,
    /// The number of entries in each factor, if every pivot is on the diagonal.
    pub factor_entry_count: usize,
}

impl Pattern {
    /// Creates the pattern of a system with one flag in `is_algebraic` for each state. `entries` are distinct pairs of
    /// a row and a column.
    pub fn new(is_algebraic: Vec<bool>, entries: impl IntoIterator<Item = (usize, usize)>) -> Pattern {
        let size = is_algebraic.len();
        let mut cells: Vec<_> =
            entries.into_iter().zip(0..).map(|((row, column), entry)| (column, row, Some(entry))).collect();
        let entry_count = cells.len();
        cells.extend((0..size).map(|index| (index, index, None)));
        cells.sort_unstable_by_key(|&(column, row, entry)| (column, row, entry.is_none()));
        cells.dedup_by_key(|&mut (column, row, _)| (column, row));
        let find_start = |column| cells.partition_point(|cell| cell.0 < column) as isize;
        Pattern {
            column_starts: (0..=size).map(find_start).collect(),
            rows: cells.iter().map(|cell| cell.1).collect(),
            entries: cells.iter().map(|cell| cell.2).collect(),
            entry_count,
            is_algebraic,
            order: OnceLock::new(),
        }
    }

    /// Creates the pattern of `size` differential equations that all read every state. Its entries are in row order.
    pub fn dense(size: usize) -> Pattern {
        Pattern::new(vec![false; size], (0..size * size).map(|entry| (entry / size, entry % size)))
    }

    /// Returns the number of states.
    pub fn get_size(&self) -> usize {
        self.is_algebraic.len()
    }

    /// Returns the number of entries.
    pub fn get_entry_count(&self) -> usize {
        self.entry_count
    }

    /// Returns whether the factors have at most [`MAX_FACTOR_ENTRIES`]. Use [`Scheme::Bdf`](super::Scheme::Bdf) only
    /// if they do.
    pub fn can_be_factored(&self) -> bool {
        self.get_order().factor_entry_count <= MAX_FACTOR_ENTRIES
    }

    /// Returns the row and the index of each entry in `column`.
    pub(super) fn iter_column(&self, column: usize) -> impl Iterator<Item = (usize, usize)> {
        self.get_column_range(column).filter_map(|cell| Some((self.rows[cell], self.entries[cell]? as usize)))
    }

    pub(super) fn get_column_range(&self, column: usize) -> std::ops::Range<usize> {
        self.column_starts[column] as usize..self.column_starts[column + 1] as usize
    }

    pub(super) fn create_matrix(&self, values: Vec<f64>) -> Sprs<f64> {
        let size = self.get_size();
        let (p, i) = (self.column_starts.clone(), self.rows.clone());
        Sprs { nzmax: values.len(), m: size, n: size, p, i, x: values }
    }

    /// Returns the approximate minimum degree order of the symmetrized pattern.
    pub(super) fn get_order(&self) -> &EliminationOrder {
        self.order.get_or_init(|| {
            let size = self.get_size();
            let mut columns: Vec<_> = (0..size as isize).collect();
            if size <= MAX_UNORDERED_SIZE {
                return EliminationOrder { columns, factor_entry_count: size * size };
            }
            let matrix = self.create_matrix(vec![1.0; self.rows.len()]);
            let analysis = rsparse::schol(&rsparse::add(&matrix, &rsparse::transpose(&matrix), 1.0, 1.0), 0);
            for (&position, column) in analysis.pinv.iter().flatten().zip(0..) {
                columns[position as usize] = column;
            }
            EliminationOrder { columns, factor_entry_count: analysis.lnz }
        })
    }
}
