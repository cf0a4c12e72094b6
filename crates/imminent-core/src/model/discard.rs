//! Detects components that use one number of a bag and discard a different one.
//!
//! Detection turns the first occurrence into a model error, so that the kernel attributes it to a component and a
//! time. Components need no state for it, and an ordinary run pays nothing for a bag of one message.

use std::cell::Cell;

use crate::error::Error;
use crate::fail;
use crate::model::PortId;

thread_local! {
    static IS_DETECTING: Cell<bool> = const { Cell::new(false) };
    /// The port and the error message of the detected occurrence.
    static DETECTED: Cell<Option<(Option<PortId>, String)>> = const { Cell::new(None) };
}

/// The first number that a component discarded, from [`detect_discarded`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Discarded {
    /// The [`Error::Model`] that names the component, the time and the numbers.
    pub error: Error,
    /// The input port of that component, if it is known.
    pub port: Option<PortId>,
}

/// Declares that a component got `used` and `discarded` in one bag, and ignores the latter.
///
/// `imminent check` reports it if the two differ. In any other run the call has no effect.
#[cold]
pub fn report_discarded(port: Option<PortId>, used: f64, discarded: f64) {
    if IS_DETECTING.get() && used != discarded && !(used.is_nan() && discarded.is_nan()) {
        let message = format!("it uses {used} and discards {discarded}");
        DETECTED.set(Some((port, message.clone())));
        fail!("{message}");
    }
}

/// Calls `run`, in which a simulation on this thread fails at the first [`report_discarded`], and returns that.
pub fn detect_discarded<T>(run: impl FnOnce() -> Result<T, Error>) -> Option<Discarded> {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_DETECTING.set(self.0);
        }
    }
    let _restore = Restore(IS_DETECTING.replace(true));
    let (error, (port, message)) = run().err().zip(DETECTED.take())?;
    // A wrapped model reports the error of an inner component as its own, but has other ports.
    let is_own_error = matches!(&error, Error::Model { cause, .. } if **cause == message);
    Some(Discarded { error, port: port.filter(|_| is_own_error) })
}
