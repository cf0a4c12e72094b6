//! Instantiates every component in depth-first order, which gives each atomic one its identity.

use std::collections::{HashSet, VecDeque};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use super::couplings::CouplingTable;
use super::hierarchy::{ChildName, ChildSpan, Hierarchy, SiblingRun, SpanContent, StoredInstance};
use super::repetitions::Offsets;
use super::validate::{StructureErrors, validate_names};
use crate::components::{ComponentArrays, ComponentRecord, ComponentTable, StateIndex};
use crate::coupled::{Content, Entry, Instantiated, Model, UntypedCoupled};
use crate::error::catch_model_error;
use crate::memory;
use crate::memory_limit::{MemoryGuard, OutOfMemory, Progress, require_memory};
use crate::messaging::PackedTarget;
use crate::model::Interface;
use crate::settings::Limits;

/// About as many children, or types of coupled model, as an element of a large array has.
const TYPICAL_COUNT: usize = 16;
/// The hierarchy stores the equal elements of an array this long once. Repetitions do not nest, so a shorter array is
/// left for an outer one.
const MIN_REPETITION_COUNT: usize = 32;
/// An array this long is checked against the memory limits before its elements are created.
const MIN_CHECKED_COUNT: usize = 10_000;
/// The bytes that the scheduler and the lists of a step take for each component.
const RUN_BYTES_PER_COMPONENT: usize = 24;

/// A model whose routes still pass through the ports of coupled models.
pub(super) struct UnflattenedModel {
    pub hierarchy: Hierarchy,
    pub components: ComponentTable,
    pub couplings: CouplingTable,
    /// The outermost dynamic models, each with its instance. Their children are not yet instantiated.
    pub dynamic_models: Vec<(u32, UntypedCoupled)>,
    pub errors: StructureErrors,
}

/// A coupled model whose children are being instantiated.
pub(super) struct Level<Parent> {
    /// Its instance or its node.
    pub parent: Parent,
    /// Its entries are reversed, so that `pop` returns the next one.
    pub coupled: UntypedCoupled,
    next_child: u32,
    next_element: usize,
}

impl<Parent> Level<Parent> {
    pub fn new(parent: Parent, mut coupled: UntypedCoupled) -> Self {
        coupled.entries.reverse();
        Level { parent, coupled, next_child: 0, next_element: 0 }
    }

    /// Returns the length of the array whose element was instantiated last, or 0 if that was a single child.
    fn get_array_length(&self) -> usize {
        match self.coupled.entries.last() {
            Some(Entry { content: Content::Array(count, _), .. }) if self.next_element > 0 => *count,
            _ => 0,
        }
    }

    fn count_remaining_elements(&self) -> usize {
        self.get_array_length() - self.next_element
    }

    /// Returns the index of the next child, and that child.
    #[inline]
    pub fn instantiate_next(&mut self, arrays: &mut ComponentArrays) -> Option<(u32, Instantiated)> {
        let instantiated = loop {
            if let Content::Array(count, create_element) = &self.coupled.entries.last()?.content
                && self.next_element < *count
            {
                self.next_element += 1;
                break catch_model_error(|| create_element(self.next_element - 1, arrays));
            }
            self.next_element = 0;
            if let Content::Single(model) = self.coupled.entries.pop()?.content {
                break catch_model_error(|| model.instantiate(arrays));
            }
        };
        self.next_child += 1;
        Some((
            self.next_child - 1,
            instantiated.unwrap_or_else(|error| Instantiated::Invalid(error.to_string())),
        ))
    }
}

/// Moves the names of the children out of `coupled`.
pub(super) fn take_names(coupled: &mut UntypedCoupled) -> Vec<ChildName> {
    let mut next_child = 0_u32;
    let take_name = |Entry { name, content, labels }: &mut Entry| {
        let count = if let Content::Array(count, _) = content { Some(*count as u32) } else { None };
        let first_child = next_child;
        next_child += count.unwrap_or(1);
        ChildName { text: take(name), first_child, count, labels: labels.take() }
    };
    coupled.entries.iter_mut().map(take_name).collect()
}

/// An instance whose children are being instantiated.
#[derive(Clone, Copy)]
struct OpenInstance {
    /// The size of the hierarchy before it. The number of instances is its index.
    start: Offsets,
    stored_index: usize,
}

/// Returns the position in the open array that has the most elements left.
fn find_progress(levels: &[Level<OpenInstance>]) -> Progress {
    let get_progress = |level: &Level<OpenInstance>| Progress {
        sequence_id: u64::from(level.parent.start.instances) << 32 | level.coupled.entries.len() as u64,
        position: level.next_element,
        remaining_count: level.count_remaining_elements(),
    };
    levels.iter().map(get_progress).max_by_key(|progress| progress.remaining_count).unwrap_or_default()
}

struct Instantiator<'a> {
    model: UnflattenedModel,
    kept: Range<u32>,
    keeps_all_routes: bool,
    limits: &'a Limits,
    /// The number of components that the models entered so far declare.
    declared_count: usize,
    /// The bytes that the neighborhood buffers entered so far will allocate when the run starts.
    buffer_bytes: usize,
    /// The instances of one coupled model share their interface through this set.
    interfaces: HashSet<Arc<Interface>>,
    /// The latest valid lists of names, which those instances also share.
    recent_names: VecDeque<Arc<[ChildName]>>,
}

/// The model exceeds a limit, which ends the instantiation.
struct LimitExceeded(String);

impl From<OutOfMemory> for LimitExceeded {
    fn from(error: OutOfMemory) -> LimitExceeded {
        LimitExceeded(error.to_string())
    }
}

pub(super) fn instantiate(
    top: UntypedCoupled,
    kept: Range<u32>,
    keeps_all_routes: bool,
    limits: &Limits,
) -> UnflattenedModel {
    let model = UnflattenedModel {
        hierarchy: Hierarchy::default(),
        components: ComponentTable::default(),
        couplings: CouplingTable::new(limits),
        dynamic_models: Vec::new(),
        errors: StructureErrors::default(),
    };
    let mut instantiator = Instantiator {
        model,
        kept,
        keeps_all_routes,
        limits,
        declared_count: 0,
        buffer_bytes: 0,
        interfaces: HashSet::new(),
        recent_names: VecDeque::new(),
    };
    let mut current = 0;
    if let Err(LimitExceeded(message)) = instantiator.descend(top, &mut current) {
        instantiator.model.errors.add(&instantiator.model.hierarchy, current, || message);
    }
    instantiator.model
}

impl Instantiator<'_> {
    /// `current` is set to the instance that is being processed.
    fn descend(&mut self, top: UntypedCoupled, current: &mut u32) -> Result<(), LimitExceeded> {
        let (mut levels, mut guard) = (vec![self.enter(top, None)?], MemoryGuard::new());
        while let Some(level) = levels.last_mut() {
            let (open, instance) = (level.parent, level.parent.start.instances);
            *current = instance;
            match level.instantiate_next(&mut self.model.components.arrays) {
                Some((child, Instantiated::Atomic(insert))) => {
                    self.add_atomic(open, child, insert)?;
                    if level.next_element == 1 || self.model.hierarchy.component_count - 1 == self.kept.start
                    {
                        self.reserve_array(insert, level.count_remaining_elements())?;
                    }
                }
                Some((child, Instantiated::Coupled(coupled))) => {
                    *current = self.model.hierarchy.instance_count();
                    let content = SpanContent::Coupled(*current);
                    let span = ChildSpan { first_child: child, count: 1, content, stride: 0 };
                    self.model.hierarchy.instances[open.stored_index].spans.push(span);
                    levels.push(self.enter(*coupled, Some((instance, child)))?);
                }
                Some((child, Instantiated::Invalid(message))) => {
                    let UnflattenedModel { hierarchy, errors, .. } = &mut self.model;
                    let name = hierarchy.get_instance(instance).get_child_name(child);
                    errors.add(hierarchy, instance, || format!("`{name}` could not be created: {message}"));
                }
                None => {
                    let UnflattenedModel { hierarchy, couplings, errors, .. } = &mut self.model;
                    if !self.kept.is_empty() {
                        couplings
                            .add_couplings(&mut level.coupled, level.next_child, instance, hierarchy, errors)
                            .map_err(LimitExceeded)?;
                    }
                    levels.pop();
                    if levels.last().is_some_and(|parent| parent.get_array_length() >= MIN_REPETITION_COUNT) {
                        let end = self.get_size();
                        self.model.hierarchy.merge_repeated_model(open.start, end);
                    }
                }
            }
            guard.check(|| find_progress(&levels)).inspect_err(|_| *current = 0)?;
        }
        Ok(self.require_memory(0, 0)?)
    }

    fn enter(
        &mut self,
        mut coupled: UntypedCoupled,
        parent: Option<(u32, u32)>,
    ) -> Result<Level<OpenInstance>, LimitExceeded> {
        let start = self.get_size();
        let interface = self.interfaces.get(&coupled.interface).cloned().unwrap_or_else(|| {
            self.interfaces.insert(coupled.interface.clone());
            coupled.interface.clone()
        });
        let UnflattenedModel { hierarchy, couplings, dynamic_models, errors, .. } = &mut self.model;
        let (instance, stored_index) = (start.instances, hierarchy.instances.len());
        let ports = interface.inputs.element_count() as usize + interface.outputs.element_count() as usize;
        let check_limits = interface.check_limits();
        let first_route = start.routes;
        memory::push(
            &mut hierarchy.instances,
            StoredInstance {
                id: coupled.id,
                parent,
                interface,
                first_route,
                names: Arc::default(),
                spans: Vec::with_capacity(coupled.entries.len().min(TYPICAL_COUNT)),
            },
        );
        check_limits.map_or_else(|| couplings.add_routes(ports), Err).map_err(LimitExceeded)?;
        if coupled.is_dynamic {
            couplings.add_dynamic_model(instance, hierarchy).map_err(LimitExceeded)?;
            hierarchy.dynamic_instances.push(instance);
            let empty = UntypedCoupled::new(coupled.interface.clone());
            dynamic_models.push((instance, coupled));
            return Ok(Level::new(OpenInstance { start, stored_index }, empty));
        }
        hierarchy.selects.extend(coupled.select.take().map(|select| (instance, select)));

        let limit = self.limits.components.min(PackedTarget::MAX_COMPONENTS);
        for Entry { name, content, .. } in &coupled.entries {
            let count = if let Content::Array(count, _) = content { *count } else { 1 };
            self.declared_count = self.declared_count.saturating_add(count);
            if self.declared_count > limit {
                return Err(LimitExceeded(format!(
                    "`{name}` takes the model past the limit of {limit} components"
                )));
            }
        }
        let names = take_names(&mut coupled);
        let shared = self.recent_names.iter().find(|recent| ***recent == *names).cloned();
        hierarchy.instances[stored_index].names = shared.unwrap_or_else(|| {
            let (messages, names) = (validate_names(&names), Arc::<[ChildName]>::from(names));
            if messages.is_empty() {
                self.recent_names.truncate(TYPICAL_COUNT);
                self.recent_names.push_front(names.clone());
            }
            messages.into_iter().for_each(|message| errors.add(hierarchy, instance, || message));
            names
        });
        for (children, buffer) in &coupled.neighborhoods {
            let end = start.components.saturating_add(children.len() as u32);
            let kept_count = (start.components.max(self.kept.start)..end.min(self.kept.end)).len();
            self.buffer_bytes = self.buffer_bytes.saturating_add(kept_count * buffer.estimate_element_size());
        }
        Ok(Level::new(OpenInstance { start, stored_index }, coupled))
    }

    fn get_size(&self) -> Offsets {
        let UnflattenedModel { hierarchy, couplings, .. } = &self.model;
        let (instances, runs) = (hierarchy.instance_count(), hierarchy.run_count());
        Offsets { instances, runs, components: hierarchy.component_count, routes: couplings.route_count() }
    }

    /// Checks that there is memory for `bytes`, and for what a run needs with `additional_count` more components.
    fn require_memory(&self, bytes: usize, additional_count: usize) -> Result<(), OutOfMemory> {
        let run_bytes = (self.model.components.records.len() + additional_count) * RUN_BYTES_PER_COMPONENT;
        require_memory(bytes.saturating_add(run_bytes).saturating_add(self.buffer_bytes), 1)
    }

    /// Reserves memory on the assumption that the rest of an array is like its `first` element.
    fn reserve_array(&mut self, first: StateIndex, count: usize) -> Result<(), OutOfMemory> {
        let (position, array) = (self.model.hierarchy.component_count, first.array as usize);
        if !self.kept.contains(&position) {
            return Ok(());
        }
        let (count, arrays) = (count.min((self.kept.end - position) as usize), &self.model.components.arrays);
        let route_count = count.saturating_mul(arrays.interfaces[array].outputs.element_count() as usize);
        if count >= MIN_CHECKED_COUNT {
            let component_bytes =
                count.saturating_mul(arrays.model_types[array].size + size_of::<ComponentRecord>());
            let route_bytes = route_count.min(self.limits.couplings) * size_of::<PackedTarget>();
            self.require_memory(component_bytes.saturating_add(route_bytes), count)?;
        }
        let UnflattenedModel { components: ComponentTable { records, arrays }, couplings, .. } =
            &mut self.model;
        arrays.all[array].reserve(count);
        memory::reserve(records, count);
        couplings.reserve_routes(route_count);
        Ok(())
    }

    #[inline]
    fn add_atomic(
        &mut self,
        OpenInstance { start: Offsets { instances: instance, .. }, stored_index }: OpenInstance,
        child: u32,
        StateIndex { array, element }: StateIndex,
    ) -> Result<(), LimitExceeded> {
        let UnflattenedModel { hierarchy, components: ComponentTable { records, arrays }, couplings, .. } =
            &mut self.model;
        let (interface, first_route) = (&arrays.interfaces[array as usize], couplings.route_count());
        let is_absent = !self.kept.contains(&hierarchy.component_count);
        let has_routes = self.keeps_all_routes || !is_absent;
        let continues_run =
            hierarchy.runs.last().is_some_and(|run| run.array == array && run.has_routes == has_routes);
        match hierarchy.instances[stored_index].spans.last_mut() {
            Some(ChildSpan { first_child, count, content: SpanContent::Atomic(_), .. })
                if *first_child + *count == child && continues_run =>
            {
                *count += 1;
            }
            _ => {
                if let Some(message) = interface.check_limits() {
                    let name = hierarchy.get_instance(instance).get_child_name(child);
                    return Err(LimitExceeded(format!("in `{name}`, {message}")));
                }
                let (content, first_id) =
                    (SpanContent::Atomic(hierarchy.run_count()), hierarchy.component_count);
                let span = ChildSpan { first_child: child, count: 1, content, stride: 0 };
                hierarchy.instances[stored_index].spans.push(span);
                let run =
                    SiblingRun { instance, first_child: child, first_id, first_route, array, has_routes };
                memory::push(&mut hierarchy.runs, run);
                hierarchy
                    .array_interfaces
                    .extend_from_slice(&arrays.interfaces[hierarchy.array_interfaces.len()..]);
            }
        }
        hierarchy.component_count += 1;
        if is_absent {
            arrays.all[array as usize].truncate(element);
        } else {
            memory::push(records, ComponentRecord::new(StateIndex { array, element }, first_route));
        }
        couplings
            .add_routes(if has_routes { interface.outputs.element_count() as usize } else { 0 })
            .map_err(LimitExceeded)
    }
}
