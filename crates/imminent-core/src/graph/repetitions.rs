//! Stores consecutive coupled models that have the same structure once, so that a large array of them takes no memory.
//!
//! Instances and sibling runs keep their depth-first indices. Only the first copy in a repetition is stored, and the
//! others are computed from it by adding a multiple of a stride.

use super::hierarchy::{ChildSpan, Hierarchy, Instance, SiblingRun, SpanContent, StoredInstance};
use crate::model::ModelId;

/// A position, or a distance, in each numbering of the hierarchy.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Offsets {
    pub instances: u32,
    pub runs: u32,
    pub components: u32,
    pub routes: u32,
}

type Axis = fn(&Offsets) -> u32;

impl Offsets {
    #[inline]
    fn combine(self, other: Offsets, operation: impl Fn(u32, u32) -> u32) -> Offsets {
        Offsets {
            instances: operation(self.instances, other.instances),
            runs: operation(self.runs, other.runs),
            components: operation(self.components, other.components),
            routes: operation(self.routes, other.routes),
        }
    }
}

/// Sibling coupled models, with all that they contain. Repetitions do not nest.
#[derive(Clone, Copy)]
pub(super) struct Repetition {
    start: Offsets,
    /// The size of one copy.
    stride: Offsets,
    id_stride: u32,
    count: u32,
    /// The size of the copies in earlier repetitions that are not stored.
    omitted_before: Offsets,
}

/// The distance from a stored instance or run to one of its copies.
#[derive(Clone, Copy, Default)]
pub(super) struct Shift {
    pub offsets: Offsets,
    ids: u32,
    copy_index: u32,
    /// The outermost instance of the stored copy.
    root: u32,
}

impl Repetition {
    #[inline]
    fn get_shift(&self, copy_index: u32) -> Shift {
        let offsets = self.stride.combine(self.stride, |stride, _| stride * copy_index);
        Shift {
            offsets,
            ids: self.id_stride.wrapping_mul(copy_index),
            copy_index,
            root: self.start.instances,
        }
    }

    #[inline]
    fn get_end(&self) -> Offsets {
        self.start.combine(self.stride, |start, stride| start + stride * self.count)
    }
}

impl Shift {
    #[inline]
    fn apply_to_instance(self, stored: &StoredInstance) -> Instance<'_> {
        let shift_parent = |(parent, child)| match parent < self.root {
            true => (parent, child + self.copy_index),
            false => (parent + self.offsets.instances, child),
        };
        Instance {
            id: ModelId(stored.id.0.wrapping_add(self.ids)),
            parent: stored.parent.map(shift_parent),
            interface: &stored.interface,
            first_route: stored.first_route + self.offsets.routes,
            names: &stored.names,
            spans: &stored.spans,
            shift: self.offsets,
        }
    }

    #[inline]
    fn apply_to_run(self, stored: SiblingRun) -> SiblingRun {
        SiblingRun {
            instance: stored.instance + self.offsets.instances,
            first_id: stored.first_id + self.offsets.components,
            first_route: stored.first_route + self.offsets.routes,
            ..stored
        }
    }
}

impl Hierarchy {
    /// Returns the shift of the copy that contains `position` on `axis`, and the size of all that is omitted before it.
    #[inline(always)]
    fn find_shift(&self, axis: Axis, position: u32) -> (Shift, Offsets) {
        if self.repetitions.is_empty() { Default::default() } else { self.search_shift(axis, position) }
    }

    #[inline]
    fn search_shift(&self, axis: Axis, position: u32) -> (Shift, Offsets) {
        let earlier = &self.repetitions[..self.repetitions.partition_point(|it| axis(&it.start) <= position)];
        let Some(repetition) = earlier.last() else { return Default::default() };
        let copy_index = (position - axis(&repetition.start)).checked_div(axis(&repetition.stride));
        let copy_index = copy_index.filter(|&index| index < repetition.count);
        let shift = repetition.get_shift(copy_index.unwrap_or(repetition.count - 1));
        let omitted = repetition.omitted_before.combine(shift.offsets, |before, inside| before + inside);
        (if copy_index.is_some() { shift } else { Shift::default() }, omitted)
    }

    /// Returns the size of all copies that are not stored.
    #[inline]
    fn get_omitted(&self) -> Offsets {
        self.find_shift(|it| it.instances, u32::MAX).1
    }

    pub(super) fn instance_count(&self) -> u32 {
        self.instances.len() as u32 + self.get_omitted().instances
    }

    pub(super) fn run_count(&self) -> u32 {
        self.runs.len() as u32 + self.get_omitted().runs
    }

    #[inline(always)]
    pub(super) fn get_instance(&self, index: u32) -> Instance<'_> {
        let (shift, omitted) = self.find_shift(|it| it.instances, index);
        shift.apply_to_instance(&self.instances[(index - omitted.instances) as usize])
    }

    /// Returns the position in `instances` of an instance that is in no repetition.
    pub(super) fn get_stored_index(&self, index: u32) -> usize {
        (index - self.find_shift(|it| it.instances, index).1.instances) as usize
    }

    #[inline(always)]
    pub(super) fn get_run(&self, index: u32) -> SiblingRun {
        let (shift, omitted) = self.find_shift(|it| it.runs, index);
        shift.apply_to_run(self.runs[(index - omitted.runs) as usize])
    }

    /// Returns the run that contains the component with this depth-first position, and the index of that run.
    #[inline]
    pub(super) fn find_run(&self, position: u32) -> (SiblingRun, u32) {
        let (shift, omitted) = self.find_shift(|it| it.components, position);
        let stored = self.runs.partition_point(|run| run.first_id <= position - shift.offsets.components) - 1;
        (shift.apply_to_run(self.runs[stored]), stored as u32 + omitted.runs)
    }

    pub(super) fn iter_instances(&self) -> impl Iterator<Item = Instance<'_>> {
        (0..self.instance_count()).map(|index| self.get_instance(index))
    }

    pub(super) fn iter_runs(&self) -> impl Iterator<Item = SiblingRun> {
        (0..self.run_count()).map(|index| self.get_run(index))
    }

    /// Drops the latest coupled model, which spans from `start` to `end`, if it is a copy of the preceding sibling.
    pub(super) fn merge_repeated_model(&mut self, start: Offsets, end: Offsets) {
        let Some(repetition) = self.extend_repetition(start, end) else { return };
        let stored_index = self.instances.len() - repetition.stride.instances as usize;
        let Some((parent, _)) = self.instances[stored_index].parent else { return };
        let parent = self.get_stored_index(parent);
        self.instances.truncate(stored_index);
        self.runs.truncate(self.runs.len() - repetition.stride.runs as usize);
        self.repetitions.pop_if(|last| last.start == repetition.start);
        self.repetitions.push(repetition);

        let spans = &mut self.instances[parent].spans;
        spans.pop();
        let span = spans.last_mut().expect("the preceding sibling has a span");
        (span.count, span.stride) = (span.count + 1, repetition.stride.instances);
    }

    /// Returns the repetition that ends with the latest coupled model, if that is a copy of the preceding sibling.
    fn extend_repetition(&self, start: Offsets, end: Offsets) -> Option<Repetition> {
        let stride = end.combine(start, |end, start| end - start);
        let previous_start = start.combine(stride, u32::saturating_sub);
        let repetition = match self.repetitions.last() {
            Some(last) if last.get_end() == start && last.stride == stride => {
                Repetition { count: last.count + 1, ..*last }
            }
            Some(last) if last.get_end().instances > previous_start.instances => return None,
            _ if previous_start.combine(stride, |start, stride| start + stride) != start => return None,
            _ => {
                let [first, second] = [previous_start, start].map(|it| self.get_instance(it.instances).id.0);
                let (id_stride, omitted_before) = (second.wrapping_sub(first), self.get_omitted());
                Repetition { start: previous_start, stride, id_stride, count: 2, omitted_before }
            }
        };
        // The stored copy directly precedes the latest model.
        let (instance_count, run_count) = (stride.instances as usize, stride.runs as usize);
        let instances =
            self.instances[self.instances.len().checked_sub(2 * instance_count)?..].split_at(instance_count);
        let runs = self.runs[self.runs.len().checked_sub(2 * run_count)?..].split_at(run_count);
        let shift = repetition.get_shift(repetition.count - 1);
        let is_instance_copy = |(first, latest): (&StoredInstance, &StoredInstance)| {
            shift.apply_to_instance(first).has_same_contents(Shift::default().apply_to_instance(latest))
        };
        let is_copy = instances.0.iter().zip(instances.1).all(is_instance_copy)
            && runs.0.iter().zip(runs.1).all(|(&first, &latest)| shift.apply_to_run(first) == latest);
        is_copy.then_some(repetition)
    }
}

impl Instance<'_> {
    #[inline]
    pub(super) fn shift_span(self, span: ChildSpan) -> ChildSpan {
        let content = match span.content {
            SpanContent::Atomic(run) => SpanContent::Atomic(run + self.shift.runs),
            SpanContent::Coupled(instance) => SpanContent::Coupled(instance + self.shift.instances),
        };
        ChildSpan { content, ..span }
    }

    fn has_same_contents(self, other: Instance<'_>) -> bool {
        (self.id, self.parent, self.first_route) == (other.id, other.parent, other.first_route)
            && std::ptr::eq(self.interface, other.interface)
            && self.names == other.names
            && self
                .spans
                .iter()
                .map(|&it| self.shift_span(it))
                .eq(other.spans.iter().map(|&it| other.shift_span(it)))
    }
}
