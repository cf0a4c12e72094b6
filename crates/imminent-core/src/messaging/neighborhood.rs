//! Arrays whose elements read their neighbors' latest outputs, with no couplings.
//!
//! The kernel reaches these through one route target, `RouteTarget::Neighborhood`. A model that has such an array is
//! never permuted, so its elements have consecutive storage indices.

use std::any::Any;
use std::ops::Range;

use super::{AnyMessage, SubscriberSet};
use crate::index::{PartitionRange, StorageIndex};

/// Stores the latest output of each element of an array, and computes which elements read it.
///
/// When an element sends on its first output port, the message is published here. Its subscribers then make an external
/// or confluent transition in that step, with empty bags, and read the buffer through
/// [`Inputs::neighborhood_buffer`](crate::Inputs::neighborhood_buffer).
pub trait NeighborhoodBuffer: Any + Send {
    /// Stores the message that `element` has sent.
    fn publish(&mut self, element: usize, message: &dyn AnyMessage);

    /// Appends the elements that read `element`. The result must never change.
    fn append_subscribers(&self, element: usize, subscribers: &mut Vec<u32>);

    /// Returns a copy for another partition. Each copy receives only the messages that its own elements read.
    fn fork(&self) -> Box<dyn NeighborhoodBuffer>;

    /// Receives the elements that this copy's partition runs, before that partition's first step.
    fn set_local_elements(&mut self, _elements: Range<usize>) {}

    /// Returns about how many bytes a run allocates for each element, apart from its state.
    fn estimate_element_size(&self) -> usize {
        0
    }

    /// Returns whether the buffer implements [`get_published`](Self::get_published), which a checkpoint needs, and
    /// a run that goes back from several threads to one.
    fn is_savable(&self) -> bool {
        false
    }

    /// Returns the latest message of `element`, if it has sent one. Restoring a checkpoint publishes it again.
    fn get_published(&self, _element: usize) -> Option<Box<dyn AnyMessage>> {
        None
    }
}

/// The neighborhood buffers of a model, each with the storage indices of its array, in ascending order.
#[derive(Default)]
pub(crate) struct Neighborhoods {
    arrays: Vec<(Range<u32>, Box<dyn NeighborhoodBuffer>)>,
    /// The subscribers of the outputs that sweeps have published in this step.
    pub subscribers: SubscriberSet,
    /// Whether an observer reads the messages of this step, so that each output must be one.
    pub is_observed: bool,
}

impl Neighborhoods {
    pub fn insert(&mut self, first: StorageIndex, count: u32, buffer: Box<dyn NeighborhoodBuffer>) {
        let position = self.arrays.partition_point(|(array, _)| array.start <= first.0);
        self.arrays.insert(position, (first.0..first.0 + count, buffer));
    }

    pub fn iter_arrays(&self) -> impl ExactSizeIterator<Item = Range<u32>> {
        self.arrays.iter().map(|(array, _)| array.clone())
    }

    pub fn is_savable(&self) -> bool {
        self.arrays.iter().all(|(_, buffer)| buffer.is_savable())
    }

    pub fn fork(&self) -> Neighborhoods {
        let arrays = self.arrays.iter().map(|(array, buffer)| (array.clone(), buffer.fork())).collect();
        Neighborhoods { arrays, ..Neighborhoods::default() }
    }

    /// Prepares the buffers for a kernel that runs the components in `range`.
    pub fn set_partition(&mut self, range: PartitionRange) {
        if !self.arrays.is_empty() {
            self.subscribers = SubscriberSet::new(range.len);
        }
        for (array, buffer) in &mut self.arrays {
            let to_element = |index: u32| (index.clamp(array.start, array.end) - array.start) as usize;
            buffer.set_local_elements(to_element(range.first.0)..to_element(range.first.0 + range.len));
        }
    }

    #[inline]
    fn find_position(&self, component: StorageIndex) -> Option<usize> {
        let position = self.arrays.partition_point(|(array, _)| array.start <= component.0).checked_sub(1)?;
        (component.0 < self.arrays[position].0.end).then_some(position)
    }

    /// Returns the storage indices and the buffer of the array that contains `component`.
    #[inline]
    pub fn find_array(&self, component: StorageIndex) -> Option<(Range<u32>, &dyn NeighborhoodBuffer)> {
        let (array, buffer) = &self.arrays[self.find_position(component)?];
        Some((array.clone(), &**buffer))
    }

    /// Returns what [`find_array`](Self::find_array) does, and the set of subscribers.
    #[inline]
    pub fn find_mut(
        &mut self,
        component: StorageIndex,
    ) -> Option<(Range<u32>, &mut dyn NeighborhoodBuffer, &mut SubscriberSet)> {
        let position = self.find_position(component)?;
        let (array, buffer) = &mut self.arrays[position];
        Some((array.clone(), &mut **buffer, &mut self.subscribers))
    }

    /// Returns the buffer of the array that contains `component`, and the component's index in that array.
    #[inline]
    pub fn find(&self, component: StorageIndex) -> Option<(&dyn NeighborhoodBuffer, usize)> {
        self.find_array(component).map(|(array, buffer)| (buffer, (component.0 - array.start) as usize))
    }

    /// Returns the components that read the outputs of `component`.
    pub fn list_subscribers(&self, component: StorageIndex) -> impl Iterator<Item = StorageIndex> + use<> {
        let (mut elements, mut first) = (Vec::new(), 0);
        if let Some((buffer, element)) = self.find(component) {
            buffer.append_subscribers(element, &mut elements);
            first = component.0 - element as u32;
        }
        elements.into_iter().map(move |element| StorageIndex(first + element))
    }

    /// Stores a message of `sender`, which must be in an array, and notifies no subscriber.
    pub fn store(&mut self, sender: StorageIndex, message: &dyn AnyMessage) {
        let (array, buffer, _) = self.find_mut(sender).expect("the sender is in an array");
        buffer.publish((sender.0 - array.start) as usize, message);
    }

    /// Publishes a message of `sender`, which must be in an array, and calls `notify` with each subscriber. `scratch`
    /// must be empty, and is left so.
    #[inline(always)]
    pub fn publish(
        &mut self,
        sender: StorageIndex,
        message: &dyn AnyMessage,
        scratch: &mut Vec<u32>,
        mut notify: impl FnMut(StorageIndex),
    ) {
        let (array, buffer, _) = self.find_mut(sender).expect("the sender is in an array");
        let (first, count) = (array.start, array.end - array.start);
        buffer.publish((sender.0 - first) as usize, message);
        buffer.append_subscribers((sender.0 - first) as usize, scratch);
        for element in scratch.drain(..) {
            assert!(element < count, "a neighborhood buffer names a subscriber beyond its array");
            notify(StorageIndex(first + element));
        }
    }
}
