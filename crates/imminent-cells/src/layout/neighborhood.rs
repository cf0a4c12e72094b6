//! The specification of a cell's neighbors.

use super::grid::{Coordinates, Grid, format_label};

/// A set of a cell's neighbors, and their vicinity: a weight for the rule to use, which is 1 by default.
///
/// A range includes the cell itself. Where a cell's neighborhoods overlap, the later one sets the vicinity, and
/// an absolute one overrides a relative one.
///
/// ```
/// # use imminent_cells::Neighborhood;
/// let around = Neighborhood::von_neumann(1).vicinity(0.25);
/// let itself = Neighborhood::relative([[0, 0]]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Neighborhood {
    pub(super) selection: Selection,
    pub(super) weight: f64,
    pub(super) details: Vec<(String, f64)>,
}

/// A `Ball` contains the cells within `range` by the Minkowski distance of order `p`.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Selection {
    Ball { p: f64, range: f64 },
    Relative(Vec<Coordinates>),
    Absolute(Vec<Coordinates>),
    Named(String),
}

impl Neighborhood {
    /// The maximum number of cells in the bounding box of a range.
    pub const MAX_CELLS: usize = 1_000_000;

    fn new(selection: Selection) -> Neighborhood {
        Neighborhood { selection, weight: 1.0, details: Vec::new() }
    }

    /// Selects the cells within the Chebyshev distance `range`.
    pub fn moore(range: usize) -> Neighborhood {
        Neighborhood::minkowski(f64::INFINITY, range as f64)
    }

    /// Selects the cells within the Manhattan distance `range`.
    pub fn von_neumann(range: usize) -> Neighborhood {
        Neighborhood::minkowski(1.0, range as f64)
    }

    /// Selects the cells within the Euclidean distance `range`.
    pub fn euclidean(range: f64) -> Neighborhood {
        Neighborhood::minkowski(2.0, range)
    }

    /// Selects the cells within `range` by the Minkowski distance of order `p`, which must be at least 1.
    pub fn minkowski(p: f64, range: f64) -> Neighborhood {
        Neighborhood::new(Selection::Ball { p, range })
    }

    /// Selects the cells at `offsets` from the cell.
    pub fn relative(offsets: impl IntoIterator<Item = impl AsRef<[i64]>>) -> Neighborhood {
        Neighborhood::new(Selection::Relative(coordinates(offsets)))
    }

    /// Selects the cells at the coordinates `cells`.
    pub fn absolute(cells: impl IntoIterator<Item = impl AsRef<[i64]>>) -> Neighborhood {
        Neighborhood::new(Selection::Absolute(coordinates(cells)))
    }

    /// Selects the cell `name` of a graph.
    pub fn named(name: impl Into<String>) -> Neighborhood {
        Neighborhood::new(Selection::Named(name.into()))
    }

    /// Sets the weight of these neighbors.
    #[must_use]
    pub fn vicinity(self, weight: f64) -> Neighborhood {
        Neighborhood { weight, ..self }
    }

    /// Adds a named value to the vicinity, which [`Neighbor::detail`](crate::Neighbor::detail) returns.
    #[must_use]
    pub fn detail(mut self, name: impl Into<String>, value: f64) -> Neighborhood {
        self.details.push((name.into(), value));
        self
    }
}

pub(crate) fn coordinates(list: impl IntoIterator<Item = impl AsRef<[i64]>>) -> Vec<Coordinates> {
    list.into_iter().map(|each| each.as_ref().into()).collect()
}

/// Returns every offset that is within `range` and shorter than the grid.
pub(super) fn compute_ball(grid: &Grid, p: f64, range: f64) -> Result<Vec<Coordinates>, String> {
    if range.is_nan() || range < 0.0 {
        return Err(format!("a range cannot be {range}"));
    } else if p.is_nan() || p < 1.0 {
        return Err(format!("`p` must be at least 1, but it is {p}"));
    }
    let radii: Vec<_> = grid.shape().iter().map(|side| (range as usize).min(side - 1)).collect();
    let bounds = Grid::new(Vec::from_iter(radii.iter().map(|radius| 2 * radius + 1)))
        .and_then(|bounds| bounds.with_origin(Vec::from_iter(radii.iter().map(|&radius| -(radius as i32)))));
    let Some(bounds) = bounds.ok().filter(|bounds| bounds.count() <= Neighborhood::MAX_CELLS) else {
        return Err(format!("a range of {range} spans more than {} cells", Neighborhood::MAX_CELLS));
    };
    let is_within = |offset: &Coordinates| {
        let power = |step: &i64| libm::pow(step.abs() as f64, p);
        p.is_infinite() || libm::pow(offset.iter().map(power).sum(), 1.0 / p) <= range
    };
    Ok((0..bounds.count()).map(|index| bounds.coordinates(index)).filter(is_within).collect())
}

pub(super) fn validate_offset(grid: &Grid, offset: &[i64]) -> Result<(), String> {
    grid.validate_dimension(offset)?;
    let fits = offset.iter().zip(grid.shape()).all(|(step, &side)| step.unsigned_abs() < side as u64);
    fits.then_some(()).ok_or_else(|| format!("the offset {} is longer than the grid", format_label(offset)))
}
