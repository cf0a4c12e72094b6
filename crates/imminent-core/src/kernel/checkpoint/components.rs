//! The section `components`, which has a record for each atomic component.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::CheckpointResult;
use super::structure::StructureDigests;
use crate::checkpoint::{
    BlockCache, Checkpoint, CheckpointError, Decoder, Encoder, FixedParameters, ParameterSet, RestoreOptions,
    StateError, StateReader, StateWriter, section,
};
use crate::error::catch_model_error;
use crate::graph::{NodeIndex, PathBuffer};
use crate::index::{ComponentId, LocalIndex};
use crate::kernel::KernelState;
use crate::memory::{self, PrefetchDepth};
use crate::model::{Deferral, PortId};
use crate::time::Time;

/// The fixed parameters of the components that a process has built, which have consecutive identities.
pub(crate) struct InitialParameters {
    first: ComponentId,
    sets: Vec<ParameterSet>,
}

/// The fixed parameters of the components of dynamic models.
#[derive(Default)]
pub(crate) struct DynamicParameters {
    /// By node. The entry of a removed component stays until its node is reused.
    sets: Vec<Option<ParameterSet>>,
    collector: Option<Box<FixedParameters>>,
}

/// Calls into a model, and converts its failure to an error.
fn guard<T>(model_code: impl FnOnce() -> Result<T, StateError>) -> Result<T, StateError> {
    catch_model_error(model_code).unwrap_or_else(|error| Err(error.to_string().into()))
}

/// Returns the path that a record has. It is empty for an added component, which the section `structure` names.
fn format_path<'a>(kernel: &KernelState, id: ComponentId, paths: &'a mut PathBuffer) -> Cow<'a, str> {
    match kernel.dynamic_graph() {
        _ if id.0 < kernel.hierarchy.component_count => paths.format(&kernel.hierarchy, id).into(),
        Some(graph) if graph.find_node(id).is_some_and(|node| graph.has_added_name(node)) => "".into(),
        _ => kernel.get_path(id).into(),
    }
}

fn describe_unsavable(kernel: &KernelState, index: LocalIndex, reason: StateError) -> CheckpointError {
    let components = vec![kernel.get_path(kernel.get_id(index))];
    CheckpointError::Unsavable { components, reason: reason.to_string() }
}

/// Records the fixed parameters of the components, which must not have been initialized.
pub(in crate::kernel) fn record_fixed_parameters(kernel: &mut KernelState) -> CheckpointResult {
    let (mut parameters, first) = (FixedParameters::new(), kernel.range().first.unpermuted());
    let static_count = kernel.range().len.min(kernel.hierarchy.component_count - first.0);
    let sets =
        (0..static_count).map(|index| list_fixed_parameters(kernel, LocalIndex(index), &mut parameters));
    kernel.initial_parameters =
        Some(Arc::new(InitialParameters { first, sets: sets.collect::<Result<_, _>>()? }));
    kernel.record_dynamic_parameters(static_count)
}

fn list_fixed_parameters(
    kernel: &KernelState,
    index: LocalIndex,
    parameters: &mut FixedParameters,
) -> CheckpointResult<ParameterSet> {
    guard(|| {
        if let Some(state) = kernel.components.state(index).as_persistent() {
            state.list_fixed_parameters(parameters);
        }
        parameters.take_set()
    })
    .map_err(|error| describe_unsavable(kernel, index, error))
}

impl KernelState {
    /// Records the fixed parameters of the dynamic components from the local index `first` on.
    pub(in crate::kernel) fn record_dynamic_parameters(&mut self, first: u32) -> CheckpointResult {
        let Some(mut dynamic) = self.dynamic.as_mut().map(|dynamic| std::mem::take(&mut dynamic.parameters))
        else {
            return Ok(());
        };
        let collector = dynamic.collector.get_or_insert_with(|| Box::new(FixedParameters::new()));
        let result = (first..self.range().len).map(LocalIndex).try_for_each(|index| {
            let (id, set) = (self.get_id(index), list_fixed_parameters(self, index, collector)?);
            if let Some(NodeIndex(node)) = self.dynamic_graph().and_then(|graph| graph.find_node(id)) {
                let len = dynamic.sets.len().max(node as usize + 1);
                memory::resize(&mut dynamic.sets, len, None);
                dynamic.sets[node as usize] = Some(set);
            }
            Ok(())
        });
        self.dynamic.as_mut().expect("it had the parameters").parameters = dynamic;
        result
    }

    fn get_fixed_parameters(&self, id: ComponentId) -> CheckpointResult<&ParameterSet> {
        let InitialParameters { first, sets } = self.get_initial_parameters()?;
        match self.dynamic.as_ref().filter(|_| id.0 >= self.hierarchy.component_count) {
            Some(dynamic) => (dynamic.graph.find_node(id))
                .and_then(|NodeIndex(node)| dynamic.parameters.sets.get(node as usize)?.as_ref())
                .ok_or_else(|| CheckpointError::Corrupt("its dynamic structure is inconsistent".into())),
            None => Ok(&sets[(id.0 - first.0) as usize]),
        }
    }

    fn iter_existing(&self) -> impl Iterator<Item = LocalIndex> {
        self.range().iter().filter(|&index| self.exists(index))
    }

    /// Returns an error that names the first component that cannot be saved now, and others with the same reason.
    pub fn check_savable(&self) -> CheckpointResult {
        const MAX_NAMED: usize = 10;
        let mut reasons = self.iter_existing().filter_map(|index| Some((index, self.find_obstacle(index)?)));
        let Some((first, reason)) = reasons.next() else { return Ok(()) };
        let others = reasons.filter(|(_, other)| *other == reason).map(|(index, _)| index);
        let indices = std::iter::once(first).chain(others).take(MAX_NAMED);
        let components = indices.map(|index| self.get_path(self.get_id(index))).collect();
        Err(CheckpointError::Unsavable { components, reason: reason.to_string() })
    }

    /// Returns why a component cannot be saved.
    fn find_obstacle(&self, index: LocalIndex) -> Option<StateError> {
        let state = self.components.state(index);
        let check = || {
            state.check_savable()?;
            if state.as_persistent().is_none() {
                let name = self.components.arrays.get_type_name(self.components.records[index].array);
                return Err(format!(
                    "the type `{name}` needs `#[checkpoint]` and `#[derive(Serialize, Deserialize)]`"
                )
                .into());
            }
            match self.neighborhoods().find(self.range().to_storage(index)) {
                Some((buffer, _)) if !buffer.is_savable() => {
                    Err("its neighborhood buffer cannot be saved".into())
                }
                _ => Ok(()),
            }
        };
        guard(check).err()
    }
}

pub(super) fn save(kernel: &KernelState, file: &mut Vec<u8>) -> CheckpointResult {
    kernel.check_restorable()?;
    let mut paths = PathBuffer::default();
    let (mut encoder, mut digests, mut cache) =
        (Encoder::default(), StructureDigests::new(kernel), BlockCache::default());
    for index in kernel.iter_existing() {
        let (id, record) = (kernel.get_id(index), &kernel.components.records[index]);
        prefetch_later_states(kernel, index);
        // A pass of its own would read every state from memory twice.
        if kernel.find_obstacle(index).is_some() {
            kernel.check_savable()?;
        }
        let parameters = kernel.get_fixed_parameters(id)?;
        let mut write = || {
            let state = kernel.components.state(index).as_persistent().ok_or("it has no saved form")?;
            let format = state.get_format();
            encoder.write_varint(id.0.into());
            encoder.write_bytes(format_path(kernel, id, &mut paths).as_bytes());
            encoder.write_static_name(format.name);
            encoder.write_varint(format.version.into());
            encoder.write_u32(digests.compute_component_digest(index));
            encoder.write_varint(record.last_time.ticks());
            encoder.write_varint(record.next_time.ticks());
            encoder.write_cached_block(parameters.get_address(), &mut cache, |encoder| {
                parameters.write(encoder)
            })?;
            encoder.write_block(|encoder| state.save(StateWriter(encoder)))?;
            let buffer = kernel.neighborhoods().find(kernel.range().to_storage(index));
            let published = buffer.and_then(|(buffer, element)| buffer.get_published(element));
            encoder.write_block(|encoder| published.map_or(Ok(()), |message| (*message).serialize(encoder)))
        };
        guard(&mut write).map_err(|error| describe_unsavable(kernel, index, error))?;
        encoder.append_full_section(section::COMPONENTS, file);
    }
    encoder.append_section(section::COMPONENTS, file);
    Ok(())
}

/// Starts to load states that follow the one at `index`, and what they point to, which is scattered over the heap.
fn prefetch_later_states(kernel: &KernelState, index: LocalIndex) {
    for (distance, depth) in [(8, PrefetchDepth::State), (4, PrefetchDepth::Pointees)] {
        if index.0 + distance < kernel.range().len {
            kernel.components.prefetch_states(&[LocalIndex(index.0 + distance)], depth);
        }
    }
}

struct SavedComponent<'a> {
    id: ComponentId,
    path: &'a str,
    format_name: &'a str,
    version: u32,
    structure_digest: u32,
    last_time: Time,
    next_time: Time,
    parameters: Decoder<'a>,
    state: Decoder<'a>,
    /// Its latest message in a neighborhood buffer. It is empty if there is none.
    published: Decoder<'a>,
}

impl<'a> SavedComponent<'a> {
    fn read(decoder: &mut Decoder<'a>) -> Result<SavedComponent<'a>, StateError> {
        Ok(SavedComponent {
            id: ComponentId(decoder.read_index()?),
            path: decoder.read_text()?,
            format_name: decoder.read_name()?,
            version: decoder.read_index()?,
            structure_digest: decoder.read_u32()?,
            last_time: decoder.read_time()?,
            next_time: decoder.read_time()?,
            parameters: decoder.read_block()?,
            state: decoder.read_block()?,
            published: decoder.read_block()?,
        })
    }

    /// Returns the component's index if this kernel runs it, after verifying that its path has the saved identity.
    fn locate(&self, kernel: &KernelState, paths: &mut PathBuffer) -> CheckpointResult<Option<LocalIndex>> {
        let hierarchy = kernel.hierarchy();
        let index = kernel.range().to_local(hierarchy.get_storage_index(self.id));
        let exists = self.id.0 < hierarchy.component_count
            || kernel.dynamic_graph().map_or(hierarchy.has_dynamic_models(), |graph| graph.exists(self.id));
        if exists && (index.is_none() || format_path(kernel, self.id, paths) == self.path) {
            return Ok(index);
        }
        let path = self.path.escape_debug();
        Err(CheckpointError::Mismatch(match hierarchy.find(self.path) {
            Some(_) if exists => {
                format!("`{}` is new, or has moved before `{path}`", kernel.get_path(self.id))
            }
            _ => format!("it has a component `{path}`, which the model lacks"),
        }))
    }
}

/// Returns whether any component was rescheduled.
pub(super) fn restore(
    kernel: &mut KernelState,
    checkpoint: &Checkpoint,
    options: RestoreOptions,
) -> CheckpointResult<bool> {
    let mut digests = StructureDigests::new(kernel);
    let compute_digest =
        |index| if kernel.exists(index) { digests.compute_component_digest(index) } else { 0 };
    let digests = Vec::from_iter(kernel.range().iter().map(compute_digest));
    let (mut is_loaded, mut is_rescheduled, mut first_error) = (vec![false; digests.len()], false, None);
    let mut paths = PathBuffer::default();
    checkpoint.visit_records(section::COMPONENTS, &mut |decoder| {
        let mut saved = SavedComponent::read(decoder)?;
        let (id, index) = (saved.id, saved.locate(kernel, &mut paths)?);
        if index.is_some_and(|index| std::mem::replace(&mut is_loaded[index], true)) {
            return Err(CheckpointError::Corrupt("a component is saved twice".into()));
        }
        // An added or removed component changes the couplings of others, so a difference in paths is reported first.
        if first_error.is_none() {
            let mut load = || {
                restore_published(kernel, id, &mut saved.published, index.is_some())
                    .map_err(|error| describe_unreadable(kernel, id, error))
            };
            let result = load().and_then(|()| {
                index.map_or(Ok(false), |index| {
                    restore_component(kernel, index, saved, digests[index], options)
                })
            });
            result.map_or_else(|error| first_error = Some(error), |result| is_rescheduled |= result);
        }
        Ok(())
    })?;
    if let Some(index) = kernel.iter_existing().find(|&index| !is_loaded[index]) {
        return Err(CheckpointError::Mismatch(format!("`{}` is new", kernel.get_path(kernel.get_id(index)))));
    }
    first_error.map_or(Ok(is_rescheduled), Err)
}

fn describe_unreadable(kernel: &KernelState, id: ComponentId, error: StateError) -> CheckpointError {
    CheckpointError::Mismatch(format!("`{}` cannot be restored: {error}", kernel.get_path(id)))
}

/// Publishes a component's saved message, if this kernel runs the component or one of its subscribers.
fn restore_published(
    kernel: &mut KernelState,
    id: ComponentId,
    saved: &mut Decoder<'_>,
    is_local: bool,
) -> Result<(), StateError> {
    let (range, sender) = (kernel.range(), id.unpermuted());
    if saved.is_empty()
        || !(is_local || kernel.neighborhoods().list_subscribers(sender).any(|it| range.contains(it)))
    {
        return Ok(());
    }
    let outputs = &kernel.hierarchy.get_interface(id).outputs;
    let message_type =
        kernel.neighborhoods().find(sender).and_then(|_| outputs.message_type(PortId::new(0, 0)));
    guard(|| {
        let message =
            message_type.ok_or("it is no longer a cell")?.deserialize(saved).map_err(|it| it.to_string())?;
        kernel.context.messages.neighborhoods.store(sender, &*message);
        Ok(())
    })
}

/// Returns whether the component was rescheduled.
fn restore_component(
    kernel: &mut KernelState,
    index: LocalIndex,
    mut saved: SavedComponent<'_>,
    structure_digest: u32,
    options: RestoreOptions,
) -> CheckpointResult<bool> {
    let id = saved.id;
    let path = fmt::from_fn(|f| f.write_str(&kernel.get_path(id)));
    let reject = |message: String| Err(CheckpointError::Mismatch(message));
    let format = kernel.components.state(index).as_persistent().map(|state| state.get_format());
    let Some(format) = format.filter(|format| format.name == saved.format_name) else {
        return reject(format!(
            "`{path}` was saved as a `{}`, which it no longer is",
            saved.format_name.escape_debug()
        ));
    };
    if saved.version > format.version {
        let message = format!("the state of `{path}` has version {}, not {}", saved.version, format.version);
        return Err(CheckpointError::Unsupported(message));
    }
    if let Some(name) = kernel.get_fixed_parameters(id)?.find_change(saved.parameters)? {
        let name = name.escape_debug();
        return reject(format!(
            "`{name}` of `{path}` differs from the saved run, and cannot change in a restored one"
        ));
    }
    if saved.structure_digest != structure_digest {
        return reject(format!("the ports of `{path}`, or the couplings from it, have changed"));
    }
    // With initial elapsed time, the last event lies before time 0 and has wrapped around.
    let last_time = if saved.last_time.ticks() > u64::MAX / 2 { Time::ZERO } else { saved.last_time };
    if !(last_time..=saved.next_time).contains(&kernel.context.now) {
        return Err(CheckpointError::Corrupt(format!(
            "the event times of `{path}` do not enclose the clock"
        )));
    }
    saved.state.seed = options.seed;
    let mut reader =
        StateReader { decoder: saved.state, version: saved.version, options, is_rescheduled: false };
    let record = &mut kernel.components.records[index];
    let state = kernel.components.arrays.all[record.array as usize].state_mut(record.element);
    guard(|| {
        state.as_persistent_mut().ok_or("it has no saved form")?.restore(&mut reader)?;
        options.statistics_start.into_iter().for_each(|start| state.restart_statistics(start));
        (record.last_time, record.next_time) = match reader.is_rescheduled {
            false => (saved.last_time, saved.next_time),
            true if state.deferral() != Deferral::None => (options.now, Time::INFINITY),
            true => (options.now, options.now.after(state.time_advance())),
        };
        Ok(reader.is_rescheduled)
    })
    .map_err(|error| describe_unreadable(kernel, id, error))
}
