//! A cell as an atomic model, and the data that the cells of a space share at run time.

mod checkpoint;
mod fields;
mod metadata;
mod model;
mod rule;
mod sent;
mod state;
mod state_buffer;
mod sweep;
mod totals;

pub(crate) use fields::{CadmiumFormat, collect_field_names};
pub use metadata::Coloring;
pub(crate) use metadata::DisplayMetadata;
pub(crate) use model::{CellPorts, Export, InteriorCell, PortedCell};
pub(crate) use rule::derive_random;
pub use rule::{Cell, Neighbor, Rule, State};
pub(crate) use sent::SentView;
pub use state::DelayType;
pub(crate) use state_buffer::{Behavior, CellStateBuffer, SpaceDefinition, TypedCellStateBuffer};
pub(crate) use sweep::{CellModel, TransitionFunctions};
pub use totals::Update;
pub(crate) use totals::{Measure, Totals};
