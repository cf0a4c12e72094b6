//! Runs a model against the wall clock, with live input. It is exported as `imminent::realtime`.
//!
//! [`RealTime`] paces a simulation by a [`Clock`]. Other threads send it messages through a [`LiveInput`], and control
//! it through a [`ControlHandle`].

mod clock;
mod driver;
mod error;
mod input;
mod input_queue;
mod notifier;
mod report;
mod time_mapping;

pub use clock::{Clock, FakeClock, WallClock};
pub use driver::{RealTime, Turn};
pub use error::Error;
pub use input::{LiveInput, MAX_INPUT_SIZE, SendError};
pub use input_queue::ControlHandle;
pub use notifier::Notifier;
#[cfg(feature = "mqtt")]
pub(crate) use notifier::lock;
pub use report::{InputCounts, LatencyHistogram, Report};
pub use time_mapping::{Speed, TimeMapping};
