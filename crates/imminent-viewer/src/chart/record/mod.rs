//! The data that plots record. The memory of each record is bounded, however long the run is.

mod grid;
mod histogram;
mod series;
mod trajectory;

pub(crate) use grid::Grid;
pub use histogram::Histogram;
pub use series::Series;
pub(crate) use series::decimate;
pub(crate) use trajectory::Trajectory;
