//! A value that several processes use.

use std::fmt;

use imminent::fail;

use crate::process::Context;
use crate::process::engine::{Engine, Object, ObjectKey};

/// A variable that the processes of one model share. Traces and the viewer show its value.
pub struct Shared<T>(ObjectKey<SharedState<T>>);

/// It is `None` during [`Shared::update`].
struct SharedState<T>(Option<Box<T>>);

impl<T: fmt::Debug + Send + 'static> Object for SharedState<T> {
    fn describe(&self, _: &Engine) -> Option<String> {
        self.0.as_ref().map(|value| format!("{value:?}"))
    }
}

impl<T: fmt::Debug + Send + 'static> Shared<T> {
    /// Creates a variable. The run fails if the model has another object called `name`.
    pub fn new(context: Context, name: impl Into<String>, value: T) -> Shared<T> {
        let (name, state) = (name.into(), SharedState(Some(Box::new(value))));
        Shared(context.0.with(|engine| engine.objects.insert(Some(name), state)))
    }

    /// Calls `update` with the value, and returns its result. The run fails if `update` uses this variable again.
    pub fn update<R>(self, update: impl FnOnce(&mut T) -> R) -> R {
        let mut value = self.0.get_engine_id().with(|Engine { objects, .. }| {
            let value = objects.get_mut(self.0).0.take();
            value.unwrap_or_else(|| {
                fail!("`{}` was used inside its own `update`", objects.get_name(objects.get_index(self.0)))
            })
        });
        let result = update(&mut value);
        self.0.get_engine_id().with(|engine| engine.objects.get_mut(self.0).0 = Some(value));
        result
    }

    /// Returns a clone of the value.
    pub fn get(self) -> T
    where
        T: Clone,
    {
        self.update(|value| value.clone())
    }

    /// Replaces the value.
    pub fn set(self, value: T) {
        self.update(|previous| std::mem::replace(previous, value));
    }
}

impl<T> Copy for Shared<T> {}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shared").field(&self.0).finish()
    }
}
