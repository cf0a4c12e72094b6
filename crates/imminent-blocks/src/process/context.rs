//! The handle through which a process reaches its model.

use std::fmt;

use imminent::{Prng, Time, Value};

use super::engine::EngineId;

/// A handle to the [`ProcessModel`](super::ProcessModel) that a process runs in. It is `Copy`, and the same for all
/// processes of that model.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Context(pub(super) EngineId);

impl Context {
    /// Returns the current time.
    #[inline(always)]
    pub fn now(self) -> Time {
        self.0.get_time()
    }

    /// Calls `sample` with a random stream that all processes of the model share. A [`Sampler`](super::Sampler) has
    /// a stream of its own. The run fails if `sample` uses a handle of the model.
    #[inline]
    pub fn sample<T>(self, sample: impl FnOnce(&mut Prng) -> T) -> T {
        self.0.with(|engine| sample(&mut engine.random))
    }

    /// Sets the model's result called `name`, replacing any earlier value.
    pub fn report(self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        self.0.with(|engine| match engine.results.iter_mut().find(|(other, _)| other == name) {
            Some((_, previous)) => *previous = value,
            None => engine.results.push((name.into(), value)),
        });
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Context")
    }
}
