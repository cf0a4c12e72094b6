//! Block diagrams: a model's structure as nested nodes with ports and routed couplings.
//!
//! An [`ExpansionState`] records which nodes are expanded. A [`Diagram`] lays out the visible nodes and renders SVG.
//!
//! ```
//! use imminent_core::prelude::*;
//! use imminent_viewer::diagram::Diagram;
//!
//! let mut plant = Coupled::new();
//! plant.add_many("line", 1_000_000, |_| Coupled::new());
//! let drawing = Diagram::from_scenario(plant.into(), 100);
//! assert!(drawing.to_svg_file().contains("×1000000"));
//! ```

mod drawing;
mod elements;
mod expansion;
mod geometry;
mod layout;
mod render;

pub use drawing::Diagram;
pub use elements::{Node, NodeKind, Pin, Wire};
#[cfg(feature = "server")]
pub(crate) use elements::{format_message_type, format_type_name};
pub use expansion::{ExpansionState, join_path};
pub use render::STYLE;
