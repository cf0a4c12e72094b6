//! The interactive viewer.
//!
//! A [`Session`] runs the simulation and holds all viewer state, so reloading the page loses nothing. A [`Server`]
//! forwards the page's HTTP requests to it. The page's sources are in `page/`. With an [`Editor`], the page can change
//! the model's file. A [`LiveView`] shows a real-time run that other threads drive.

mod editor;
mod http;
mod session;
mod target;

pub use editor::Editor;
pub use http::Server;
pub use session::{LiveFeed, LiveView, Model, NodeAssignment, Session, Speed, StartError};
