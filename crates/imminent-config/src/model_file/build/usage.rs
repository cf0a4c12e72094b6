//! Records which parameters the first pass reads, and for what.
//!
//! It records by definition and not by instance, because the first pass reads equal instances only once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::arguments::JobUsage;
use crate::input::TableSummary;

/// A model's index in the library, and a parameter's position in that model.
pub type ParameterId = (usize, usize);

/// The consumer of a parameter's value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    /// An argument of a block, a count, a coupling, or a time of the run.
    #[default]
    Model,
    Parameter(ParameterId),
    /// The file's `until`, when the caller replaces it.
    ReplacedUntil,
}

#[derive(Default)]
pub struct Usage {
    current_reader: Cell<Reader>,
    reads: RefCell<BTreeSet<(Reader, ParameterId)>>,
    /// The model and component index of each array that has no elements, and so was not read.
    empty_arrays: RefCell<BTreeSet<(usize, usize)>>,
    is_recording: Cell<bool>,
    /// The tables that blocks have read.
    pub tables: RefCell<BTreeSet<TableSummary>>,
    pub jobs: JobUsage,
}

impl Usage {
    pub fn set_recording(&self, is_recording: bool) {
        self.is_recording.set(is_recording);
    }

    /// Attributes the reads that `read` makes to `reader`.
    pub fn with_reader<T>(&self, reader: Reader, read: impl FnOnce() -> T) -> T {
        let outer = self.current_reader.replace(reader);
        let result = read();
        self.current_reader.set(outer);
        result
    }

    #[inline]
    pub fn record_read(&self, parameter: ParameterId) {
        if self.is_recording.get() {
            self.reads.borrow_mut().insert((self.current_reader.get(), parameter));
        }
    }

    pub fn record_empty_array(&self, model: usize, component: usize) {
        self.empty_arrays.borrow_mut().insert((model, component));
    }

    pub fn get_empty_arrays(&self) -> BTreeSet<(usize, usize)> {
        self.empty_arrays.borrow().clone()
    }

    /// Returns the parameters that affect the model, directly or through other parameters.
    pub fn find_effective(&self) -> BTreeSet<ParameterId> {
        let (reads, mut effective, mut pending) = (self.reads.borrow(), BTreeSet::new(), vec![Reader::Model]);
        while let Some(reader) = pending.pop() {
            for &(_, parameter) in reads.range((reader, (0, 0))..=(reader, (usize::MAX, usize::MAX))) {
                pending.extend(effective.insert(parameter).then_some(Reader::Parameter(parameter)));
            }
        }
        effective
    }

    pub fn find_readers(&self, parameter: ParameterId) -> Vec<Reader> {
        let reads = self.reads.borrow();
        reads.iter().filter(|(_, other)| *other == parameter).map(|&(reader, _)| reader).collect()
    }
}
