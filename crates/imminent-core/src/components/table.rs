//! The table of a partition's atomic components.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use super::array::{ComponentArray, ModelType, TypedComponentArray};
use super::{State, StepContext};
use crate::index::LocalIndex;
use crate::memory::{self, PrefetchDepth};
use crate::memory_limit::Progress;
use crate::messaging::{BagHead, PackedTarget, RoutingTable, short_name};
use crate::model::{Atomic, Deferral, DynamicAtomic, Elements, Interface};
use crate::time::Time;

const MAX_DENSE_STATE_SIZE: usize = 128;

/// The kernel's data on one atomic component. Two fit in a cache line.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct ComponentRecord {
    /// The time of its latest transition. With initial elapsed time it can lie before 0, and then wraps around.
    pub last_time: Time,
    /// The time of its next internal event. It is infinite while the component is deferred.
    pub next_time: Time,
    pub bag: BagHead,
    /// The array that holds its state, and the index in that array.
    pub array: u32,
    pub element: u32,
    /// The route from its first output port. Those of the other ports follow.
    pub first_route: u32,
}

impl ComponentRecord {
    /// Returns the record of a component that is not yet initialized.
    #[inline]
    pub fn new(StateIndex { array, element }: StateIndex, first_route: u32) -> ComponentRecord {
        let (last_time, next_time, bag) = (Time::ZERO, Time::INFINITY, BagHead::IDLE);
        ComponentRecord { last_time, next_time, bag, array, element, first_route }
    }

    /// Returns the position of its state in an array of `state_count` states.
    pub fn get_progress(&self, state_count: u32) -> Progress {
        let (position, remaining_count) = (self.element as usize, (state_count - self.element) as usize);
        Progress { sequence_id: self.array.into(), position, remaining_count }
    }

    /// Returns `last_time`, or zero if that lies before the start of the run.
    #[inline]
    pub fn get_last_time(&self, now: Time) -> Time {
        if self.last_time <= now { self.last_time } else { Time::ZERO }
    }
}

/// The location of a component's state.
#[derive(Clone, Copy)]
pub struct StateIndex {
    pub(crate) array: u32,
    pub(crate) element: u32,
}

/// A model type, the sizes of its port arrays, and its ports if they are given at run time.
type ArrayKey = (TypeId, Vec<Elements>, Option<Arc<Interface>>);

/// The states of atomic components, with one array for each combination of model type and ports.
#[derive(Default)]
pub struct ComponentArrays {
    pub(crate) all: Vec<Box<dyn ComponentArray>>,
    pub(crate) interfaces: Vec<Arc<Interface>>,
    pub(crate) model_types: Vec<ModelType>,
    by_key: HashMap<ArrayKey, u32>,
    /// Consecutive components usually belong to one array, so this saves the look-up.
    latest: Option<(ArrayKey, u32)>,
    sizes: Vec<Elements>,
}

impl ComponentArrays {
    #[inline]
    pub(crate) fn insert<M: Atomic>(&mut self, model: M) -> StateIndex {
        self.find_typed_array(&model).push(model)
    }

    /// Inserts an element of an array of models. Only such types get the loops of the dense path, which take time to
    /// compile, and of those only the ones that are small enough for the kernel's share of a transition to matter.
    #[inline]
    pub(crate) fn insert_element<M: Atomic>(&mut self, model: M) -> StateIndex {
        let array = self.find_typed_array(&model);
        if const { size_of::<M>() <= MAX_DENSE_STATE_SIZE && !M::CHANGES_STRUCTURE } {
            array.as_dense = Some(|array| array);
        }
        array.push(model)
    }

    /// Returns the array for `model`, which is created if necessary.
    #[inline]
    fn find_typed_array<M: Atomic>(&mut self, model: &M) -> &mut TypedComponentArray<M> {
        self.sizes.clear();
        model.array_sizes(&mut self.sizes);
        let array = self.find_array(TypeId::of::<M>(), model.as_dynamic().map(DynamicAtomic::interface));
        if array as usize == self.all.len() {
            let interface = Arc::new(Interface::of(model));
            self.interfaces.push(interface.clone());
            self.all.push(Box::new(TypedComponentArray::<M> {
                index: array,
                interface,
                states: Vec::new(),
                as_dense: None,
            }));
            self.model_types.push(self.all[array as usize].model_type());
        }
        self.get_typed_array(array)
    }

    #[inline]
    pub(super) fn get_typed_array<M: Atomic>(&mut self, array: u32) -> &mut TypedComponentArray<M> {
        let erased: &mut dyn Any = &mut *self.all[array as usize];
        erased.downcast_mut().expect("an array has one type")
    }

    /// Returns the index of the array for a model with `self.sizes`. For a new key it is the number of arrays.
    #[inline]
    fn find_array(&mut self, model_type: TypeId, interface: Option<Arc<Interface>>) -> u32 {
        match &self.latest {
            Some((key, array)) if key.0 == model_type && key.1 == self.sizes && key.2 == interface => *array,
            _ => self.look_up_array((model_type, self.sizes.clone(), interface)),
        }
    }

    #[inline(never)]
    fn look_up_array(&mut self, key: ArrayKey) -> u32 {
        let array = *self.by_key.entry(key.clone()).or_insert(self.all.len() as u32);
        self.latest.insert((key, array)).1
    }

    pub(crate) fn get_type_name(&self, array: u32) -> String {
        short_name(self.all[array as usize].model_type().name)
    }

    /// Returns the name of the type of one state. A dynamic model has its own.
    pub(crate) fn get_state_type_name(&self, StateIndex { array, element }: StateIndex) -> String {
        let dynamic = self.all[array as usize].state(element).as_dynamic();
        dynamic.map_or_else(|| self.get_type_name(array), DynamicAtomic::get_type_name)
    }

    pub(crate) fn iter_model_types(&self) -> impl Iterator<Item = ModelType> {
        self.model_types.iter().copied()
    }
}

/// The records and the states of a partition's components.
#[derive(Default)]
pub(crate) struct ComponentTable {
    /// By local index.
    pub records: Vec<ComponentRecord>,
    pub arrays: ComponentArrays,
}

impl ComponentTable {
    /// Calls the output function of each component in `imminent`.
    #[inline(always)]
    pub fn compute_outputs(&mut self, mut imminent: &[LocalIndex], context: &mut StepContext) {
        while let Some(&index) = imminent.first() {
            let array = &self.arrays.all[self.records[index].array as usize];
            imminent = &imminent[array.compute_outputs(imminent, &mut self.records, context)..];
        }
    }

    /// Applies the transition of each component in `active`, and lists in `context` those that need rescheduling.
    #[inline(always)]
    pub fn apply_transitions(&mut self, mut active: &[LocalIndex], context: &mut StepContext) {
        context.imminent_again.clear();
        context.rescheduled.clear();
        while let Some(&index) = active.first() {
            let array = &mut self.arrays.all[self.records[index].array as usize];
            active = &active[array.apply_transitions(active, &mut self.records, context)..];
        }
    }

    #[inline(always)]
    pub fn prefetch_states(&self, mut indices: &[LocalIndex], depth: PrefetchDepth) {
        while let Some(&index) = indices.first() {
            indices = &indices[self.arrays.all[self.records[index].array as usize].prefetch(
                indices,
                &self.records,
                depth,
            )..];
        }
    }

    #[inline]
    pub fn state(&self, index: LocalIndex) -> &dyn State {
        let record = &self.records[index];
        self.arrays.all[record.array as usize].state(record.element)
    }

    pub fn interface(&self, index: LocalIndex) -> &Interface {
        &self.arrays.interfaces[self.records[index].array as usize]
    }

    /// Returns the target of each of a component's output ports.
    pub fn get_output_targets<'a>(&self, index: LocalIndex, routes: &'a RoutingTable) -> &'a [PackedTarget] {
        &routes.first[self.records[index].first_route as usize..]
            [..self.interface(index).outputs.element_count() as usize]
    }

    /// Returns the phase to which a component's time advance is deferred.
    #[inline]
    pub fn get_deferral(&self, index: LocalIndex) -> Deferral {
        if self.records[index].next_time.is_finite() { Deferral::None } else { self.state(index).deferral() }
    }

    /// Returns whether many types alternate, so that a step is faster with its transitions grouped by array.
    ///
    /// Models in another language often share state, such as a random generator, so their order is left ascending.
    pub fn has_interleaved_types(&self) -> bool {
        let types = &self.arrays.model_types;
        let changes = self.records.windows(2).filter(|pair| pair[0].array != pair[1].array);
        types.len() >= 4
            && types.iter().all(|model_type| !model_type.is_dynamic)
            && changes.count() > self.records.len() / 2
    }

    /// Moves the components so that the one at position `i` is the one that was at `old_indices[i]`.
    pub fn permute(&mut self, old_indices: impl ExactSizeIterator<Item = LocalIndex>) {
        let mut records = Vec::new();
        memory::reserve(&mut records, old_indices.len());
        records.extend(old_indices.map(|index| self.records[index]));
        let arrays = &mut self.arrays.all;
        // The new position of each state, by array and old position.
        let mut destinations = Vec::from_iter(arrays.iter().map(|array| vec![0; array.len() as usize]));
        let mut counts = vec![0; arrays.len()];
        for record in &mut records {
            let count = &mut counts[record.array as usize];
            destinations[record.array as usize][record.element as usize] = *count;
            (record.element, *count) = (*count, *count + 1);
        }
        for (array, mut destinations) in arrays.iter_mut().zip(destinations) {
            for element in 0..destinations.len() {
                while let destination = destinations[element]
                    && destination as usize != element
                {
                    array.swap(element as u32, destination);
                    destinations.swap(element, destination as usize);
                }
            }
        }
        self.records = records;
    }

    /// Undoes `split_off`. Dynamic structure may have added arrays to `other` since.
    pub fn append(&mut self, ComponentTable { mut records, arrays }: ComponentTable) {
        let own = std::mem::replace(&mut self.arrays, arrays).all;
        for record in &mut records {
            record.element += own.get(record.array as usize).map_or(0, |array| array.len());
        }
        memory::append(&mut self.records, records);
        for (array, own) in self.arrays.all.iter_mut().zip(own) {
            let tail = std::mem::replace(array, own);
            array.append(tail);
        }
    }

    /// Moves the components from `first` on to a new table.
    pub fn split_off(&mut self, first: LocalIndex) -> ComponentTable {
        let mut records = memory::split_off(&mut self.records, first.0 as usize);
        // The states of the moved records are the last of their arrays, so each array splits at one position.
        let mut first_moved = Vec::from_iter(self.arrays.all.iter().map(|array| array.len()));
        for record in &records {
            let first = &mut first_moved[record.array as usize];
            *first = record.element.min(*first);
        }
        records.iter_mut().for_each(|record| record.element -= first_moved[record.array as usize]);
        let all = self
            .arrays
            .all
            .iter_mut()
            .zip(first_moved)
            .map(|(array, first)| array.split_off(first))
            .collect();
        let ComponentArrays { interfaces, model_types, by_key, .. } = &self.arrays;
        let (interfaces, model_types, by_key) = (interfaces.clone(), model_types.clone(), by_key.clone());
        let arrays = ComponentArrays { all, interfaces, model_types, by_key, ..ComponentArrays::default() };
        ComponentTable { records, arrays }
    }
}
