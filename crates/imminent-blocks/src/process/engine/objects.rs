//! The objects of a model, and the typed keys through which handles reach them without a dynamic type check.

#![expect(unsafe_code, reason = "a checked downcast is a virtual call in each operation of a process")]

use std::any::Any;
use std::collections::HashSet;
use std::fmt;

use imminent::{Results, Time, fail};

use super::current::fail_unavailable;
use super::{Engine, EngineId, ProcessKey, Scheduler, Semaphore, SemaphoreIndex};

/// The state behind a handle such as a resource or a tally.
#[allow(unused_variables)]
pub trait Object: Any + Send {
    /// Reports the object's results under `name`.
    fn report(&self, name: &str, end: Time, engine: &Engine, out: &mut Results) {}

    /// Is called in the first step that is not before the warm-up time, if the object exists by then.
    fn end_warm_up(&mut self) {}

    /// Returns the object's state for traces, if it has one worth showing.
    fn describe(&self, engine: &Engine) -> Option<String> {
        None
    }

    /// Returns the semaphore of the object and the processes that hold it, if only they can unblock its waiters.
    fn list_holders(&self) -> Option<(SemaphoreIndex, Vec<ProcessKey>)> {
        None
    }
}

/// Only reserves a name.
impl Object for () {}

/// Points to an object in the [`Objects`] of `engine`.
pub struct ObjectKey<T> {
    engine: EngineId,
    entry: *mut Entry<T>,
}

// SAFETY: The pointer is used only with exclusive or shared access to the table that owns the object.
unsafe impl<T> Send for ObjectKey<T> {}
// SAFETY: As for `Send`.
unsafe impl<T> Sync for ObjectKey<T> {}

#[repr(C)]
struct Entry<T: ?Sized> {
    index: u32,
    object: T,
}

impl<T> ObjectKey<T> {
    #[inline(always)]
    pub fn get_engine_id(self) -> EngineId {
        self.engine
    }

    /// Calls `work` with the object. It fails as [`EngineId::with`] does.
    #[inline(always)]
    pub fn with<R>(self, work: impl FnOnce(&mut T, &mut Scheduler, &mut Vec<Semaphore>) -> R) -> R {
        self.engine.with(
            #[inline(always)]
            |Engine { scheduler, semaphores, .. }| {
                // SAFETY: The table of this engine owns the entry, and `work` cannot reach that table.
                work(unsafe { &mut (*self.entry).object }, scheduler, semaphores)
            },
        )
    }

    /// Is like [`with`](Self::with), but leaves the engine available, which saves two stores.
    ///
    /// # Safety
    /// `work` must not run a user's code, such as a destructor or a panic hook, which could use a handle.
    #[inline(always)]
    pub unsafe fn with_unlocked<R>(self, work: impl FnOnce(&mut T) -> R) -> R {
        self.engine.get_pointer_or_fail();
        // SAFETY: As in `with`, since nothing else accesses the engine during `work`.
        work(unsafe { &mut (*self.entry).object })
    }
}

impl<T> Copy for ObjectKey<T> {}

impl<T> Clone for ObjectKey<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> PartialEq for ObjectKey<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.engine, self.entry) == (other.engine, other.entry)
    }
}

impl<T> Eq for ObjectKey<T> {}

impl<T> fmt::Debug for ObjectKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ObjectKey")
    }
}

/// The objects of a model. None is ever removed or replaced.
pub struct Objects {
    engine: EngineId,
    /// Each is a leaked box, which is freed with the table.
    all: Vec<*mut Entry<dyn Object>>,
    /// An object without a name belongs to the engine, and is not reported.
    names: Vec<Option<String>>,
    used_names: HashSet<String>,
}

impl Objects {
    /// Returns an empty table with a new [`EngineId`].
    pub(super) fn new() -> Objects {
        let engine = EngineId::create();
        Objects { engine, all: Vec::new(), names: Vec::new(), used_names: HashSet::new() }
    }

    #[inline(always)]
    pub fn get_engine_id(&self) -> EngineId {
        self.engine
    }

    /// Adds an object. The run fails if `name` is empty or in use.
    pub fn insert<T: Object>(&mut self, name: Option<String>, object: T) -> ObjectKey<T> {
        let index = self.add_name(name);
        let entry = Box::into_raw(Box::new(Entry { index, object }));
        self.all.push(entry);
        ObjectKey { engine: self.engine, entry }
    }

    fn add_name(&mut self, name: Option<String>) -> u32 {
        if let Some(name) = &name {
            if name.is_empty() {
                fail!("the name of a shared object must not be empty");
            } else if !self.used_names.insert(name.clone()) {
                fail!("it has two objects called `{name}`; create the object once, and pass on its handle");
            }
        }
        let index =
            u32::try_from(self.all.len()).unwrap_or_else(|_| fail!("it has over {} objects", u32::MAX));
        self.names.push(name);
        index
    }

    /// Returns the key of the object at `index`, if that is a `T`.
    pub fn find_key<T: Object>(&self, index: u32) -> Option<ObjectKey<T>> {
        let entry = *self.all.get(index as usize)?;
        (self.get_at(index as usize) as &dyn Any)
            .is::<T>()
            .then_some(ObjectKey { engine: self.engine, entry: entry.cast() })
    }

    fn get_at(&self, index: usize) -> &dyn Object {
        // SAFETY: This table owns the entry.
        unsafe { &(*self.all[index]).object }
    }

    /// Returns the pointer of `key`, which is then valid for as long as the table exists. The run fails if `key` is of
    /// another model.
    #[inline(always)]
    fn validate<T>(&self, key: ObjectKey<T>) -> *mut Entry<T> {
        if key.engine != self.engine {
            fail_unavailable();
        }
        key.entry
    }

    #[inline(always)]
    pub fn get_mut<T>(&mut self, key: ObjectKey<T>) -> &mut T {
        // SAFETY: No other table has this ID, so this one created the key and owns the entry.
        unsafe { &mut (*self.validate(key)).object }
    }

    #[inline(always)]
    pub fn get<T>(&self, key: ObjectKey<T>) -> &T {
        // SAFETY: As in `get_mut`.
        unsafe { &(*self.validate(key)).object }
    }

    pub fn get_index<T>(&self, key: ObjectKey<T>) -> u32 {
        // SAFETY: As in `get_mut`.
        unsafe { (*self.validate(key)).index }
    }

    pub fn get_name(&self, index: u32) -> &str {
        self.names[index as usize].as_deref().unwrap_or_default()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut dyn Object> {
        // SAFETY: This table owns the entries, and each occurs once.
        self.all.iter().map(|&entry| unsafe { &mut (*entry).object })
    }

    /// Returns each object that has a name, in order of creation.
    pub fn iter_named(&self) -> impl Iterator<Item = (&str, &dyn Object)> {
        self.names.iter().enumerate().filter_map(|(index, name)| Some((name.as_deref()?, self.get_at(index))))
    }
}

// SAFETY: The table owns its objects, which are `Send`.
unsafe impl Send for Objects {}

impl Drop for Objects {
    fn drop(&mut self) {
        // SAFETY: Each pointer is from `Box::into_raw`, and no key is valid without this table.
        self.all.drain(..).for_each(|entry| drop(unsafe { Box::from_raw(entry) }));
    }
}
