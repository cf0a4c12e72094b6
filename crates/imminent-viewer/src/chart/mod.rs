//! The [`Plot`] block, bounded records that preserve extrema, and [`Chart`]s that render them as SVG.
//!
//! ```
//! use imminent_blocks::PulseGenerator;
//! use imminent_core::prelude::*;
//! use imminent_viewer::chart::{ChartSet, Plot};
//!
//! let mut model = Coupled::new();
//! let clock = model.add("clock", PulseGenerator::every(Time::whole(2)));
//! let plot = model.add("plot", Plot::pulse().title("Ticks"));
//! model.connect(clock.output, plot.numbers.at(0));
//!
//! let mut simulation = Simulation::with_settings(model, Settings::default().record_plots())?;
//! simulation.run_until(Time::whole(10))?;
//! let charts = ChartSet::new(&simulation).build_charts(&simulation);
//! assert_eq!(charts[0].layers[0].points.len(), 5);
//! assert!(imminent_viewer::chart::render_charts(&charts).contains("Ticks"));
//! # Ok::<(), imminent_core::Error>(())
//! ```

mod block;
mod chart_set;
mod data;
mod outputs;
mod readout;
mod record;
mod render;
mod space;

pub use block::Plot;
pub use chart_set::ChartSet;
pub use data::{Axis, Chart, GridCell, Layer, Raster, Shape, Weighting};
pub use outputs::{is_numeric, to_number};
pub use readout::Readout;
pub use record::{Histogram, Series};
pub use render::{ChartView, PlotBounds, STYLE, STYLE_COUNT, render_charts};
#[cfg(feature = "server")]
pub(crate) use {readout::format_coordinate, space::describe_cell};
