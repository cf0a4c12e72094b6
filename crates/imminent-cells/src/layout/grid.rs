//! The shape of a grid, and arithmetic on its cells.

use std::fmt::{self, Display};

use imminent_config::arguments::{BuildError, Diagnostic};
use smallvec::SmallVec;

/// A cell's position, or the offset between two cells, with one number for each dimension.
pub type Coordinates = SmallVec<i64, 4>;

/// A rectangular grid in any number of dimensions. Cells are indexed from 0, with the first coordinate varying fastest.
///
/// ```
/// # use imminent_cells::Grid;
/// let grid = Grid::new([5, 3])?.with_origin([-2, 0])?.wrapped(true);
/// assert_eq!(grid.index(&[-1, 2]), Some(11));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    shape: Vec<usize>,
    origin: Vec<i64>,
    is_wrapped: bool,
}

impl Grid {
    /// The maximum number of cells in a grid.
    pub const MAX_CELLS: usize = 50_000_000;
    /// The maximum number of dimensions.
    pub const MAX_DIMENSIONS: usize = 32;

    /// Creates an unwrapped grid with its origin at zero and `shape[axis]` cells along each axis.
    ///
    /// # Errors
    /// Fails if `shape` is empty, contains 0, or exceeds [`Grid::MAX_DIMENSIONS`] or [`Grid::MAX_CELLS`].
    pub fn new(shape: impl Into<Vec<usize>>) -> Result<Grid, BuildError> {
        let shape = shape.into();
        let cells: f64 = shape.iter().map(|&side| side as f64).product();
        if !(1..=Grid::MAX_DIMENSIONS).contains(&shape.len()) {
            Err(create_error(format!(
                "a grid has 1 to {} dimensions, not {}",
                Grid::MAX_DIMENSIONS,
                shape.len()
            )))
        } else if shape.contains(&0) {
            Err(create_error("a grid has at least 1 cell along each dimension".into()))
        } else if cells > Grid::MAX_CELLS as f64 {
            Err(create_error(format!("{cells} cells are past the limit of {}", Grid::MAX_CELLS)))
        } else {
            Ok(Grid { origin: vec![0; shape.len()], shape, is_wrapped: false })
        }
    }

    /// Sets the coordinates of the first cell.
    ///
    /// # Errors
    /// Fails if `origin` does not have one number for each dimension.
    pub fn with_origin(self, origin: impl Into<Vec<i32>>) -> Result<Grid, BuildError> {
        let origin: Vec<_> = origin.into().into_iter().map(i64::from).collect();
        self.validate_dimension(&origin).map_err(create_error)?;
        Ok(Grid { origin, ..self })
    }

    /// Sets whether opposite edges are joined.
    #[must_use]
    pub fn wrapped(self, is_wrapped: bool) -> Grid {
        Grid { is_wrapped, ..self }
    }

    /// Returns the number of cells along each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Returns the coordinates of the first cell.
    pub fn origin(&self) -> &[i64] {
        &self.origin
    }

    /// Returns whether opposite edges are joined.
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }

    /// Returns the number of cells.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns the coordinates of the cell at `index`.
    pub fn coordinates(&self, index: usize) -> Coordinates {
        self.digits(index).zip(&self.origin).map(|(digit, origin)| digit + origin).collect()
    }

    /// Returns the index of the cell at `coordinates`, or `None` if they are outside the grid.
    pub fn index(&self, coordinates: &[i64]) -> Option<usize> {
        let axes = coordinates.iter().zip(&self.origin).zip(&self.shape);
        let index = axes.rev().try_fold(0, |index, ((at, origin), &side)| {
            let digit = usize::try_from(at.checked_sub(*origin)?).ok()?;
            (digit < side).then(|| index * side + digit)
        });
        index.filter(|_| coordinates.len() == self.shape.len())
    }

    /// Like [`index`](Self::index), but returns an error message if there is no such cell.
    pub(super) fn locate(&self, coordinates: &[i64]) -> Result<usize, String> {
        self.validate_dimension(coordinates)?;
        self.index(coordinates).ok_or_else(|| {
            let (cell, last) = (format_label(coordinates), self.coordinates(self.count() - 1));
            format!(
                "{cell} is outside the grid, which runs from {} to {}",
                format_label(&self.origin),
                format_label(&last)
            )
        })
    }

    pub(crate) fn validate_dimension(&self, coordinates: &[i64]) -> Result<(), String> {
        let (actual, expected) = (coordinates.len(), self.shape.len());
        (actual == expected).then_some(()).ok_or_else(|| {
            format!(
                "{} has dimension {actual}, but the grid has dimension {expected}",
                format_label(coordinates)
            )
        })
    }

    /// Returns the index of the cell with a name such as `(3,4)`.
    pub(super) fn find(&self, name: &str) -> Option<usize> {
        let numbers = name.strip_circumfix('(', ')')?.split(',');
        self.index(&numbers.map(|number| number.trim().parse().ok()).collect::<Option<Coordinates>>()?)
    }

    /// Returns a cell's coordinates relative to the origin, which are the mixed-radix digits of its index.
    #[inline(always)]
    pub(super) fn digits(&self, index: usize) -> impl Iterator<Item = i64> {
        // Division is faster in 32 bits, and the last digit needs none.
        let mut rest = index as u32;
        self.shape.iter().map(move |&side| {
            let side = side as u32;
            let digit;
            (digit, rest) = if rest < side { (rest, 0) } else { (rest % side, rest / side) };
            i64::from(digit)
        })
    }

    /// Returns whether a cell is at least `margins` from the edges.
    #[inline(always)]
    pub(super) fn is_interior(&self, index: usize, margins: &[i64]) -> bool {
        let mut axes = self.digits(index).zip(&self.shape).zip(margins);
        axes.all(|((digit, &side), &margin)| digit >= margin && digit + margin < side as i64)
    }

    /// Returns the cell at `sign * offset` from the cell with `digits`. The offset must be shorter than the grid.
    #[inline]
    pub(super) fn shift(&self, digits: &[i64], offset: &[i64], sign: i64) -> Option<usize> {
        let axes = digits.iter().zip(offset).zip(&self.shape);
        axes.rev().try_fold(0, |index, ((digit, step), &side)| {
            let (moved, length) = (digit + sign * step, side as i64);
            let wrapped = moved + length * (i64::from(moved < 0) - i64::from(moved >= length));
            (self.is_wrapped || wrapped == moved).then_some(index * side + wrapped as usize)
        })
    }

    /// Returns the index difference that `offset` gives if it crosses no edge.
    pub(super) fn stride(&self, offset: &[i64]) -> i64 {
        offset.iter().zip(&self.shape).rev().fold(0, |stride, (step, &side)| stride * side as i64 + step)
    }

    /// Returns the shortest equivalent of `offset`, which differs from it only on a wrapped grid.
    pub(super) fn shorten_offset(&self, offset: &[i64]) -> Coordinates {
        let shorten = |(&step, &side): (&i64, &usize)| {
            let (forward, side) = (step.rem_euclid(side as i64), side as i64);
            if forward > side / 2 { forward - side } else { forward }
        };
        if self.is_wrapped { offset.iter().zip(&self.shape).map(shorten).collect() } else { offset.into() }
    }
}

/// Formats coordinates as Cadmium names a cell: `(3,4)`.
pub(super) fn format_label(coordinates: &[i64]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str("(")?;
        for (axis, at) in coordinates.iter().enumerate() {
            f.write_str(if axis == 0 { "" } else { "," })?;
            at.fmt(f)?;
        }
        f.write_str(")")
    })
}

fn create_error(message: String) -> BuildError {
    Diagnostic::without_span(message).into()
}
