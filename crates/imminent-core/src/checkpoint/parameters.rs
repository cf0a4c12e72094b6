//! The digests of the parameters that must not change between saving and restoring.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::Serialize;

use super::names::NameTable;
use super::{Decoder, Encoder, StateError};

/// Equal sets of parameters are shared among this many recent distinct ones.
const RECENT_SET_COUNT: usize = 16;

/// Collects the parameters that a changed value could not affect in a restored run, such as an initial value. Restoring
/// compares them with those of the saved run, and rejects a difference by its name.
pub struct FixedParameters {
    encoder: Encoder,
    names: NameTable,
    /// The parameters of the current component.
    entries: Vec<Entry>,
    recent_sets: VecDeque<(Box<[Entry]>, ParameterSet)>,
    error: Option<StateError>,
}

/// The index of a parameter's name, and the digest of its value.
type Entry = (u32, u32);

/// The names and the digests of one component's fixed parameters. Clones are equal by address.
#[derive(Clone)]
pub(crate) struct ParameterSet(Arc<Vec<(Box<str>, u32)>>);

impl FixedParameters {
    pub(crate) fn new() -> FixedParameters {
        let (names, entries, recent_sets) = Default::default();
        FixedParameters { encoder: Encoder::canonical(), names, entries, recent_sets, error: None }
    }

    /// Adds one parameter.
    pub fn add<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.encode(value);
        self.add_encoded(name);
    }

    /// Adds each field of a struct as a parameter. Any other value is one parameter, called `state`.
    pub fn add_fields<T: Serialize + ?Sized>(&mut self, value: &T) {
        self.encode(value);
        self.add_encoded_fields();
    }

    fn encode<T: Serialize + ?Sized>(&mut self, value: &T) {
        self.encoder.clear();
        if let Err(error) = value.serialize(&mut self.encoder) {
            self.error = Some(error);
        }
    }

    fn add_encoded(&mut self, name: &str) {
        self.entries.push((self.names.intern(name), crc32fast::hash(&self.encoder.bytes)));
    }

    fn add_encoded_fields(&mut self) {
        let Encoder { bytes, outer_fields, .. } = &self.encoder;
        if outer_fields.is_empty() {
            return self.add_encoded("state");
        }
        for (name, range) in outer_fields {
            self.entries.push((self.names.intern_static(name), crc32fast::hash(&bytes[range.clone()])));
        }
    }

    /// Returns the parameters that have been added since the last call, or an error if one could not be serialized.
    pub(crate) fn take_set(&mut self) -> Result<ParameterSet, StateError> {
        let recent = self.recent_sets.iter().find(|(entries, _)| **entries == self.entries);
        let set = recent.map(|(_, set)| set.clone()).unwrap_or_else(|| {
            let resolve = |&(name, digest): &Entry| (self.names.names[name as usize].as_str().into(), digest);
            let set = ParameterSet(Arc::new(self.entries.iter().map(resolve).collect()));
            self.recent_sets.truncate(RECENT_SET_COUNT - 1);
            self.recent_sets.push_front((self.entries.as_slice().into(), set.clone()));
            set
        });
        self.entries.clear();
        self.error.take().map_or(Ok(set), Err)
    }
}

impl ParameterSet {
    /// Returns a value that only its clones have.
    pub fn get_address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn write(&self, encoder: &mut Encoder) {
        for (name, digest) in self.0.iter() {
            encoder.write_name(name);
            encoder.write_u32(*digest);
        }
    }

    /// Returns the name of a parameter that differs from what [`write`](Self::write) wrote, or that only one has.
    pub fn find_change(&self, mut saved: Decoder<'_>) -> Result<Option<String>, StateError> {
        let mut own = self.0.iter().map(|(name, digest)| (&**name, *digest)).peekable();
        let mut unmatched = BTreeSet::new();
        while !saved.is_empty() {
            let entry = (saved.read_name()?, saved.read_u32()?);
            if own.next_if_eq(&entry).is_none() {
                unmatched.insert(entry);
            }
        }
        // The order of the parameters does not matter.
        let changed = own.find(|entry| !unmatched.remove(entry));
        Ok(changed.or(unmatched.first().copied()).map(|(name, _)| name.into()))
    }
}
