//! A priority queue whose entries also have deadlines.

use std::collections::{BTreeMap, BTreeSet};

use imminent::Time;
use imminent_config::values::ExactTime;

use super::QueueKey;

/// An entry of a [`DeadlineQueue`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Entry<T> {
    pub key: QueueKey,
    pub value: T,
    pub deadline: ExactTime,
}

/// Entries ordered both by key and by deadline. Every operation takes logarithmic time.
#[derive(Clone, Debug)]
pub(crate) struct DeadlineQueue<T> {
    len: usize,
    /// It is allocated at the first insertion, since most of these queues stay empty.
    storage: Option<Box<Storage<T>>>,
}

#[derive(Clone, Debug)]
struct Storage<T> {
    /// The only entry. Most of these queues seldom have two, and this saves the tree operations.
    single: Option<Entry<T>>,
    by_key: BTreeMap<QueueKey, (T, ExactTime)>,
    /// The entries of `by_key` whose deadline is finite.
    by_deadline: BTreeSet<(Time, QueueKey)>,
}

impl<T> Default for DeadlineQueue<T> {
    fn default() -> Self {
        DeadlineQueue { len: 0, storage: None }
    }
}

impl<T> Storage<T> {
    #[cold]
    fn create() -> Box<Self> {
        Box::new(Storage { single: None, by_key: BTreeMap::new(), by_deadline: BTreeSet::new() })
    }

    fn insert_into_trees(&mut self, Entry { key, value, deadline }: Entry<T>) {
        if deadline.tick.is_finite() {
            self.by_deadline.insert((deadline.tick, key.clone()));
        }
        self.by_key.insert(key, (value, deadline));
    }

    /// Completes the removal of an entry from `by_key`.
    fn remove_deadline(&mut self, (key, (value, deadline)): (QueueKey, (T, ExactTime))) -> Entry<T> {
        let indexed = (deadline.tick, key);
        self.by_deadline.remove(&indexed);
        Entry { key: indexed.1, value, deadline }
    }
}

impl<T> DeadlineQueue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the storage, unless the queue is empty.
    #[inline(always)]
    fn get_storage(&self) -> Option<&Storage<T>> {
        self.storage.as_deref().filter(|_| self.len > 0)
    }

    #[inline]
    pub fn insert(&mut self, entry: Entry<T>) {
        let storage = self.storage.get_or_insert_with(Storage::create);
        self.len += 1;
        if self.len == 1 {
            storage.single = Some(entry);
            return;
        }
        if let Some(single) = storage.single.take() {
            storage.insert_into_trees(single);
        }
        storage.insert_into_trees(entry);
    }

    pub fn get(&self, key: &QueueKey) -> Option<&T> {
        let storage = self.get_storage()?;
        let single = storage.single.as_ref().filter(|single| single.key == *key);
        single.map(|single| &single.value).or_else(|| Some(&storage.by_key.get(key)?.0))
    }

    /// Removes the only entry, or else the one that `remove` takes from the trees.
    #[inline(always)]
    fn remove_with(&mut self, remove: impl FnOnce(&mut Storage<T>) -> Option<Entry<T>>) -> Option<Entry<T>> {
        self.len = self.len.checked_sub(1)?;
        let storage = self.storage.as_mut()?;
        storage.single.take().or_else(|| remove(storage))
    }

    pub fn remove(&mut self, key: &QueueKey) -> Option<Entry<T>> {
        self.get(key)?;
        self.remove_with(|trees| trees.by_key.remove_entry(key).map(|entry| trees.remove_deadline(entry)))
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<Entry<T>> {
        self.remove_with(|trees| trees.by_key.pop_first().map(|entry| trees.remove_deadline(entry)))
    }

    pub fn pop_last(&mut self) -> Option<Entry<T>> {
        self.remove_with(|trees| trees.by_key.pop_last().map(|entry| trees.remove_deadline(entry)))
    }

    /// Removes the entry with the earliest deadline, if that is at or before `now`, which must be finite.
    #[inline]
    pub fn pop_expired(&mut self, now: Time) -> Option<Entry<T>> {
        if self.get_next_deadline() > now {
            return None;
        }
        self.remove_with(|trees| {
            let (key, (value, deadline)) = trees.by_key.remove_entry(&trees.by_deadline.pop_first()?.1)?;
            Some(Entry { key, value, deadline })
        })
    }

    #[inline]
    pub fn get_next_deadline(&self) -> Time {
        match self.get_storage() {
            None => Time::INFINITY,
            Some(Storage { single: Some(single), .. }) => single.deadline.tick,
            Some(trees) => trees.by_deadline.first().map_or(Time::INFINITY, |&(deadline, _)| deadline),
        }
    }

    #[inline]
    pub fn first_key(&self) -> Option<&QueueKey> {
        let Storage { single, by_key, .. } = self.get_storage()?;
        single.as_ref().map(|single| &single.key).or_else(|| Some(by_key.first_key_value()?.0))
    }

    #[inline]
    pub fn last_key(&self) -> Option<&QueueKey> {
        let Storage { single, by_key, .. } = self.get_storage()?;
        single.as_ref().map(|single| &single.key).or_else(|| Some(by_key.last_key_value()?.0))
    }

    /// Returns each entry's key, value and deadline, in order of key.
    pub fn iter(&self) -> impl Iterator<Item = (&QueueKey, &T, ExactTime)> {
        let single = self.get_single().map(|single| (&single.key, &single.value, single.deadline));
        let others = self.get_storage().map(|trees| trees.by_key.iter()).unwrap_or_default();
        single.into_iter().chain(others.map(|(key, (value, deadline))| (key, value, *deadline)))
    }

    #[inline(always)]
    fn get_single(&self) -> Option<&Entry<T>> {
        self.get_storage()?.single.as_ref()
    }

    /// Returns the key and the deadline of each entry whose deadline is at or before `now`.
    #[inline]
    pub fn iter_expired(&self, now: Time) -> impl Iterator<Item = (&QueueKey, ExactTime)> {
        let single = self.get_single().map(|single| (&single.key, single.deadline));
        let others = self.get_storage().map(|trees| trees.by_deadline.iter()).unwrap_or_default();
        let expired = others.take_while(move |(deadline, _)| *deadline <= now);
        (single.filter(move |(_, deadline)| deadline.tick <= now).into_iter())
            .chain(expired.filter_map(|(_, key)| Some((key, self.get_storage()?.by_key[key].1))))
    }
}
