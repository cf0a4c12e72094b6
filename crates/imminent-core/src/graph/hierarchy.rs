//! The names and the parents of a model's components, which remain after flattening. An array takes one entry.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::IndexPermutation;
use super::repetitions::{Offsets, Repetition};
use crate::coupled::{Candidate, ElementLabels, Select};
use crate::index::ComponentId;
use crate::messaging::{PackedTarget, RouteTarget};
use crate::model::{ChildId, Interface, ModelId, PortId};
use crate::random::PathHash;

/// One coupled model in the hierarchy. The top one has index 0.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub id: ModelId,
    /// Its parent instance, and its index among the children of that one.
    pub parent: Option<(u32, u32)>,
    pub interface: &'a Interface,
    /// The first of the routes from its inputs. Those from its outputs follow.
    pub first_route: u32,
    pub names: &'a [ChildName],
    /// The spans of the stored copy, and the distance from that.
    pub spans: &'a [ChildSpan],
    pub shift: Offsets,
}

/// The data of an [`Instance`], and of its copies in a repetition.
pub(super) struct StoredInstance {
    pub id: ModelId,
    pub parent: Option<(u32, u32)>,
    pub interface: Arc<Interface>,
    pub first_route: u32,
    pub names: Arc<[ChildName]>,
    pub spans: Vec<ChildSpan>,
}

pub(super) struct ChildName {
    pub text: Cow<'static, str>,
    pub first_child: u32,
    /// The number of elements, if this is an array.
    pub count: Option<u32>,
    pub labels: Option<Arc<dyn ElementLabels>>,
}

impl PartialEq for ChildName {
    fn eq(&self, other: &ChildName) -> bool {
        let labels = |name: &ChildName| name.labels.as_ref().map(|labels| Arc::as_ptr(labels).addr());
        (&self.text, self.count, labels(self)) == (&other.text, other.count, labels(other))
    }
}

/// Consecutive children of an instance.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ChildSpan {
    pub first_child: u32,
    pub count: u32,
    /// The content of the first child.
    pub content: SpanContent,
    /// For coupled models, the difference between the instance indices of consecutive children.
    pub stride: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SpanContent {
    /// Atomic components: the sibling run with this index.
    Atomic(u32),
    /// A coupled model: the instance with this index.
    Coupled(u32),
}

/// Atomic siblings in one component array, with consecutive identities and routes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SiblingRun {
    pub instance: u32,
    pub first_child: u32,
    pub first_id: u32,
    pub first_route: u32,
    pub array: u32,
    /// Whether this process keeps the routes from their outputs.
    pub has_routes: bool,
}

/// The component that contains this hierarchy as a wrapped model.
pub(crate) struct WrapperInfo {
    pub path: String,
    pub hash: PathHash,
    pub identity: u64,
}

#[derive(Default)]
pub(crate) struct Hierarchy {
    /// The instances and the runs in depth-first order, without the copies that `repetitions` stands for.
    pub(super) instances: Vec<StoredInstance>,
    pub(super) runs: Vec<SiblingRun>,
    pub(super) repetitions: Vec<Repetition>,
    /// The ports of each component array.
    pub(super) array_interfaces: Vec<Arc<Interface>>,
    /// The outermost dynamic models, in ascending order. They have no children here.
    pub(super) dynamic_instances: Vec<u32>,
    /// The select functions, in ascending order of their instances.
    pub(super) selects: Vec<(u32, Select)>,
    /// The number of atomic components outside dynamic models.
    pub component_count: u32,
    pub wrapper: OnceLock<WrapperInfo>,
    /// The output ports that count as coupled, each with a range of component indices.
    pub observed_outputs: OnceLock<Vec<(std::ops::Range<usize>, crate::model::PortId)>>,
    pub permutation: OnceLock<IndexPermutation>,
    /// The hash of each instance's path, including the dot that follows it.
    hashes: OnceLock<Vec<PathHash>>,
    by_id: OnceLock<HashMap<ModelId, u32, foldhash::fast::FixedState>>,
    /// For each long list of names, by its address: the children that are not in arrays.
    by_name: OnceLock<HashMap<usize, HashMap<Cow<'static, str>, u32>>>,
}

pub(super) fn format_child_name(names: &[ChildName], child: u32) -> impl fmt::Display {
    let name = &names[names.partition_point(|name| name.first_child <= child) - 1];
    fmt::from_fn(move |f| match (name.count, &name.labels) {
        (None, _) => f.write_str(&name.text),
        (_, Some(labels)) => labels.write((child - name.first_child) as usize, f),
        _ => {
            let mut digits = core::fmt::NumBuffer::new();
            [&name.text, "[", (child - name.first_child).format_into(&mut digits), "]"]
                .into_iter()
                .try_for_each(|text| f.write_str(text))
        }
    })
}

pub(super) fn find_child(names: &[ChildName], requested: &str) -> Option<u32> {
    names.iter().find_map(|name| {
        let index = match (name.count, &name.labels) {
            (None, _) => (name.text == requested).then_some(0)?,
            (_, Some(labels)) => labels.find(requested)?,
            _ => requested.strip_prefix(&*name.text)?.strip_prefix('[')?.strip_suffix(']')?.parse().ok()?,
        };
        (index < name.count.unwrap_or(1) as usize).then(|| name.first_child + index as u32)
    })
}

pub(super) fn validate_name(text: &str) -> Result<(), String> {
    if text.is_empty() || text.contains('.') {
        return Err(format!("`{text}` cannot be a component's name, which is not empty and has no dot"));
    }
    Ok(())
}

impl<'a> Instance<'a> {
    /// Returns the run or the instance of a child, and the child's offset in that. An invalid child has none.
    #[inline]
    pub fn locate(self, child: u32) -> Option<(SpanContent, u32)> {
        let span = *self.spans[..self.spans.partition_point(|span| span.first_child <= child)].last()?;
        let offset = Some(child - span.first_child).filter(|&offset| offset < span.count)?;
        Some(match self.shift_span(span).content {
            SpanContent::Coupled(first) => (SpanContent::Coupled(first + offset * span.stride), 0),
            atomic => (atomic, offset),
        })
    }

    pub fn get_child_name(self, child: u32) -> impl fmt::Display + use<'a> {
        format_child_name(self.names, child)
    }

    pub fn find_atomic_child(self, child: u32, hierarchy: &Hierarchy) -> Option<ComponentId> {
        match self.locate(child)? {
            (SpanContent::Atomic(run), offset) => Some(ComponentId(hierarchy.get_run(run).first_id + offset)),
            (SpanContent::Coupled(_), _) => None,
        }
    }
}

impl Hierarchy {
    /// Returns the ports of the top model.
    pub fn interface(&self) -> &Interface {
        &self.instances[0].interface
    }

    /// Returns whether `child` is the top model itself.
    pub fn is_top(&self, child: ChildId) -> bool {
        child == self.get_top_id()
    }

    pub fn get_top_id(&self) -> ChildId {
        ChildId::own(self.instances[0].id)
    }

    /// Returns the route from an input of the top model.
    pub fn get_input_route(&self, port: PortId) -> Option<u32> {
        Some(self.instances[0].first_route + self.interface().inputs.offset(port)?)
    }

    pub fn iter_ids(&self) -> impl ExactSizeIterator<Item = ComponentId> + use<> {
        (0..self.component_count).map(ComponentId)
    }

    /// Returns a hash of the program version, `context`, and all names, sizes and message types. Processes compare it
    /// to verify that they run the same model.
    pub fn compute_fingerprint(&self, context: impl fmt::Display) -> PathHash {
        let hash = PathHash::EMPTY.then(format_args!("{} {context} ", env!("CARGO_PKG_VERSION")));
        let names = self.iter_instances().flat_map(|instance| instance.names);
        let hash = names.fold(hash, |hash, name| hash.then(format_args!("{} {:?} ", name.text, name.count)));
        hash.then(format_args!("{} {:?}", self.component_count, self.collect_message_types()))
    }

    #[inline]
    pub(super) fn get_run_interface(&self, run: SiblingRun) -> &Interface {
        &self.array_interfaces[run.array as usize]
    }

    pub fn get_array(&self, id: ComponentId) -> u32 {
        self.find_run(id.0).0.array
    }

    pub fn get_interface(&self, id: ComponentId) -> &Interface {
        self.get_run_interface(self.find_run(id.0).0)
    }

    /// Returns the indices of the routes from a component's outputs, which this process must have kept.
    pub fn get_output_routes(&self, id: ComponentId) -> Range<usize> {
        let run = self.find_run(id.0).0;
        let element_count = self.get_run_interface(run).outputs.element_count() as usize;
        let first = run.first_route as usize + (id.0 - run.first_id) as usize * element_count;
        first..first + element_count
    }

    /// Returns the instance that contains an atomic component, and the component's child index there.
    pub fn get_parent(&self, id: ComponentId) -> (u32, u32) {
        let run = self.find_run(id.0).0;
        (run.instance, run.first_child + (id.0 - run.first_id))
    }

    pub fn path(&self, id: ComponentId) -> String {
        self.format_path(Some(self.get_parent(id)))
    }

    pub(super) fn get_instance_path(&self, instance: u32) -> String {
        self.format_path(self.get_instance(instance).parent)
    }

    pub fn get_instance_parent(&self, instance: u32) -> Option<(u32, u32)> {
        self.get_instance(instance).parent
    }

    /// Returns `leaf`, which is an instance and a child index, and then the same for each instance that contains it.
    pub fn iter_upward(&self, leaf: Option<(u32, u32)>) -> impl Iterator<Item = (u32, u32)> {
        std::iter::successors(leaf, |&(instance, _)| self.get_instance_parent(instance))
    }

    fn format_path(&self, leaf: Option<(u32, u32)>) -> String {
        let mut names: Vec<String> = self
            .iter_upward(leaf)
            .map(|(instance, child)| self.get_instance(instance).get_child_name(child).to_string())
            .collect();
        names.reverse();
        names.join(".")
    }

    pub fn path_hash(&self, id: ComponentId) -> PathHash {
        self.extend_hash(self.get_instance_hashes(), self.get_parent(id))
    }

    pub(super) fn get_instance_hashes(&self) -> &[PathHash] {
        self.hashes.get_or_init(|| {
            let mut hashes: Vec<PathHash> = Vec::with_capacity(self.instance_count() as usize);
            for instance in self.iter_instances() {
                hashes.push(match instance.parent {
                    None => self.wrapper.get().map_or(PathHash::EMPTY, |wrapper| wrapper.hash.then('.')),
                    Some(parent) => self.extend_hash(&hashes, parent).then('.'),
                });
            }
            hashes
        })
    }

    fn extend_hash(&self, hashes: &[PathHash], (instance, child): (u32, u32)) -> PathHash {
        hashes[instance as usize].then(self.get_instance(instance).get_child_name(child))
    }

    /// Returns the atomic component that a handle refers to, at any depth.
    pub fn find_by_handle(&self, child: ChildId) -> Option<ComponentId> {
        let by_id = self.by_id.get_or_init(|| self.iter_instances().map(|each| each.id).zip(0..).collect());
        self.get_instance(*by_id.get(&child.model)?).find_atomic_child(child.index, self)
    }

    /// Returns the atomic component with this path.
    pub fn find(&self, path: &str) -> Option<ComponentId> {
        match self.resolve(path)? {
            (SpanContent::Atomic(run), offset) => Some(ComponentId(self.get_run(run).first_id + offset)),
            (SpanContent::Coupled(_), _) => None,
        }
    }

    pub(super) fn resolve(&self, path: &str) -> Option<(SpanContent, u32)> {
        path.split('.').try_fold((SpanContent::Coupled(0), 0), |(parent, _), name| {
            let SpanContent::Coupled(instance) = parent else { return None };
            let parent = self.get_instance(instance);
            parent.locate(
                self.find_indexed_child(parent.names, name).or_else(|| find_child(parent.names, name))?,
            )
        })
    }

    /// Returns the child called `requested`, if `names` is too long to be searched and the child is in no array.
    fn find_indexed_child(&self, names: &[ChildName], requested: &str) -> Option<u32> {
        const MIN_NAME_COUNT: usize = 64;
        let create_index = || {
            let mut index = HashMap::new();
            for StoredInstance { names, .. } in
                self.instances.iter().filter(|it| it.names.len() >= MIN_NAME_COUNT)
            {
                let singles = names.iter().filter(|name| name.count.is_none());
                let entries = singles.map(|name| (name.text.clone(), name.first_child));
                index.entry(names.as_ptr().addr()).or_insert_with(|| entries.collect());
            }
            index
        };
        let index = (names.len() >= MIN_NAME_COUNT).then(|| self.by_name.get_or_init(create_index))?;
        index.get(&names.as_ptr().addr())?.get(requested).copied()
    }

    pub fn get_select(&self, instance: u32) -> Option<&Select> {
        Some(&self.selects[self.selects.binary_search_by_key(&instance, |entry| entry.0).ok()?].1)
    }

    /// Returns the path of a coupled model that has a select function.
    pub fn find_select(&self) -> Option<String> {
        self.selects.first().map(|&(instance, _)| self.get_instance_path(instance))
    }

    pub fn get_candidate(&self, instance: u32, child: u32) -> Candidate {
        let parent = self.get_instance(instance);
        Candidate {
            id: ChildId::new(parent.id, child.into()),
            name: parent.get_child_name(child).to_string(),
        }
    }

    /// Returns the instance whose couplings start at this route, and the path of the route's port.
    pub(super) fn describe_route(&self, route: u32) -> (u32, String) {
        let index = find_last(self.instance_count(), |index| self.get_instance(index).first_route <= route);
        let Instance { interface, first_route, parent, .. } = self.get_instance(index);
        let (inputs, outputs, offset) = (&interface.inputs, &interface.outputs, route - first_route);
        let own = |label| format_port_path(self.get_instance_path(index), label);
        if offset < inputs.element_count() {
            return (index, own(inputs.label(inputs.id_at(offset))));
        }
        if offset - inputs.element_count() < outputs.element_count() {
            let parent = parent.map_or(0, |(parent, _)| parent);
            return (parent, own(outputs.label(outputs.id_at(offset - inputs.element_count()))));
        }
        let run = self.get_run(find_last(self.run_count(), |index| self.get_run(index).first_route <= route));
        let (outputs, offset) = (&self.get_run_interface(run).outputs, route - run.first_route);
        let path = self.path(ComponentId(run.first_id + offset / outputs.element_count()));
        (run.instance, format_port_path(path, outputs.label(outputs.id_at(offset % outputs.element_count()))))
    }

    /// Returns the path of the port at which a coupling ends.
    pub(super) fn describe_target(&self, target: PackedTarget) -> String {
        match target.unpack() {
            RouteTarget::Input { component, port } => {
                let id = component.unpermuted();
                format_port_path(self.path(id), self.get_interface(id).inputs.label(PortId(port)))
            }
            RouteTarget::Outside { port } => self.interface().outputs.label(PortId(port)).into(),
            RouteTarget::CoupledPort(route) => self.describe_route(route as u32).1,
            RouteTarget::List(_)
            | RouteTarget::Transform(_)
            | RouteTarget::DynamicInput(_)
            | RouteTarget::Neighborhood => {
                unreachable!("a coupling ends at a port")
            }
        }
    }
}

/// Returns the last index below `count` that satisfies `predicate`, which must hold for a prefix that includes 0.
fn find_last(count: u32, predicate: impl Fn(u32) -> bool) -> u32 {
    let try_bit =
        |index: u32, bit: u32| Some(index | 1 << bit).filter(|&next| next < count && predicate(next));
    (0..u32::BITS).rev().fold(0, |index, bit| try_bit(index, bit).unwrap_or(index))
}

pub(super) fn format_port_path(model: String, port: Cow<'_, str>) -> String {
    if model.is_empty() { port.into() } else { format!("{model}.{port}") }
}
