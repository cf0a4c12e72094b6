//! The error type of real-time runs.

use std::fmt;
use std::time::Duration;

use imminent_core::Time;

/// An error that prevents a real-time run from starting or continuing.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The model failed.
    #[error(transparent)]
    Model(#[from] imminent_core::Error),

    /// An instant began later than [`RealTime::fail_beyond`](crate::realtime::RealTime::fail_beyond) allows.
    #[error("the step at time {time} is {lateness:.1?} late, and the limit is {limit:?}")]
    TooLate { time: Time, lateness: Duration, limit: Duration },

    /// Live input could not be recorded.
    #[error("cannot write the recording of the inputs: {0}")]
    Recording(std::io::Error),

    /// The configuration is invalid, and the run has not started.
    #[error("{0}")]
    Setup(String),

    /// The connection to a broker or to another node failed.
    #[error("{0}")]
    Link(String),
}

/// Prints the message, since `main` and `unwrap` show the `Debug` form.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
