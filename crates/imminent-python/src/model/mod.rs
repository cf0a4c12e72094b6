//! Describes models in Python, and builds them for the kernel.

mod block;
mod component;
mod coupled;
mod coupling;
mod dynamic;
mod handle;
mod mapping;
mod model_file;
mod pickling;
mod python_class;
mod scenario;
mod select;

pub use block::{Block, CATALOG, describe_blocks};
pub use component::{BuildContext, ModelKind};
pub use coupled::Coupled;
pub use dynamic::Structure;
pub use handle::{Endpoint, Handle};
pub use model_file::{LoadedFile, ModelFile, create_overrides};
pub use pickling::{get_contents, set_contents, unpickle_handle};
pub use python_class::HAS_LOADED_CLASS;
pub use scenario::{Scenario, build_scenario, build_top_level};
