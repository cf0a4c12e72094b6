//! Cell-DEVS spaces. You write a cell's state, its rule and its delay, and each cell becomes an atomic model.
//!
//! ```
//! use imminent_cells::{Cell, CellKind, CellSpace, Grid, Neighborhood, Rule};
//! use imminent_core::prelude::*;
//!
//! #[derive(Clone)]
//! struct Life;
//!
//! impl Rule for Life {
//!     type State = bool;
//!
//!     fn next(&self, cell: &mut Cell<bool>) -> bool {
//!         // A range includes the cell itself.
//!         let alive = cell.neighbors().filter(|neighbor| *neighbor.state).count();
//!         alive == 3 || (alive == 4 && *cell.state)
//!     }
//! }
//!
//! let dead = CellKind::new(Life, false).neighbors(Neighborhood::moore(1));
//! let glider = dead.clone().state(true).at([[1, 0], [2, 1], [0, 2], [1, 2], [2, 2]]);
//! let life = CellSpace::grid(Grid::new([20, 20])?.wrapped(true), dead, [glider])?;
//!
//! let mut simulation = Simulation::new(life.total("alive", |alive| f64::from(*alive)))?;
//! simulation.run_until(Time::whole(100))?;
//! assert_eq!(simulation.results()?.number("totals.alive"), Some(5.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`CellSpace::load`] reads a Cadmium scenario, and [`SpaceView`] inspects the spaces of a running simulation.

extern crate imminent_core as imminent;

mod layout;

mod cell;

mod space;
mod view;

mod scenario;

mod formula;

pub use cell::{Cell, Coloring, DelayType, Neighbor, Rule, State, Update};
pub use formula::block_type;
pub use layout::{CellPosition, Coordinates, Grid, Neighborhood};
pub use scenario::Entry;
pub use space::{CellKind, CellSpace, SpacePorts};
pub use view::SpaceView;
