//! A coupled model as Python code builds it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use imminent::Time;
use imminent::dynamic::{self, AnyModel, UntypedCoupled};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::component::{ModelKind, inspect_model};
use super::coupling::{Couplings, ResolvedEndpoint};
use super::dynamic::DynamicScope;
use super::handle::Owner;
use super::mapping::Mapping;
use super::{Block, BuildContext, Endpoint, Handle};
use crate::error::{BuildError, defer_exception};
use crate::ports::{Direction, Ports};
use crate::time::TimeArgument;

/// Building recurses on the depth, also on threads with small stacks.
const MAX_DEPTH: usize = 200;

/// The base class of `imminent.Coupled`.
#[pyclass(subclass, module = "imminent._native")]
pub struct Coupled {
    id: u64,
    /// The model's own ports, once they have been used.
    ports: Option<Arc<Ports>>,
    pub(super) children: Vec<Child>,
    pub(super) declarations: Vec<Declaration>,
    names: HashSet<String>,
    pub(super) couplings: Couplings,
    pub(super) mappings: Vec<Mapping>,
    is_child: bool,
}

pub(super) struct Child {
    pub(super) model: Py<PyAny>,
    pub(super) kind: ModelKind,
}

/// A named child, or array of children.
#[derive(Clone)]
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) children: Range<usize>,
    pub(super) is_array: bool,
}

#[pymethods]
impl Coupled {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Coupled {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Coupled {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            ports: None,
            children: Vec::new(),
            declarations: Vec::new(),
            names: HashSet::new(),
            couplings: Couplings::default(),
            mappings: Vec::new(),
            is_child: false,
        }
    }

    /// The model's own ports, for `connect`. Its inputs are sources there, and its outputs are targets.
    #[getter]
    pub(super) fn ports(this: &Bound<'_, Self>) -> PyResult<Handle> {
        let ports = Coupled::get_ports(this)?;
        Ok(Handle {
            owner: Owner { model_id: this.try_borrow()?.id, child: None, name: "ports".into(), ports },
        })
    }

    /// Add a component, and return the handle whose attributes are its ports.
    fn add(this: &Bound<'_, Self>, name: String, model: Bound<'_, PyAny>) -> PyResult<Handle> {
        Ok(Coupled::declare(this, name, vec![model], false)?.remove(0))
    }

    /// Add the components `name[0]` to `name[count - 1]`, which `create(index)` returns, and return their handles.
    fn add_many(
        this: &Bound<'_, Self>,
        name: String,
        count: usize,
        create: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Handle>> {
        if count > imminent::file::MAX_COMPONENTS {
            let limit = imminent::file::MAX_COMPONENTS;
            return Err(BuildError::new_err(format!(
                "`count` is {count}, but an array has at most {limit} components"
            )));
        }
        let models = (0..count).map(|index| create.call1((index,))).collect::<PyResult<_>>()?;
        Coupled::declare(this, name, models, true)
    }

    /// Couple a source to a target. Each message arrives `delay` after it was sent.
    ///
    /// With `map`, the target receives `map(message)`, which may have another type. It must be a pure function.
    ///
    /// Raises `TypeError` if the message types differ, and `BuildError` for a wrong direction or a duplicate.
    #[pyo3(signature = (source, target, *, delay = TimeArgument(Time::ZERO), map = None))]
    pub(super) fn connect(
        this: &Bound<'_, Self>,
        source: &Endpoint,
        target: &Endpoint,
        delay: TimeArgument,
        map: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        if !delay.0.is_finite() {
            return Err(BuildError::new_err("`delay` must be finite"));
        }
        for endpoint in [source, target] {
            if !this.try_borrow()?.is_own(&endpoint.owner) {
                return Err(BuildError::new_err(format!(
                    "`{endpoint}` belongs to another coupled model; use the handle that this model's `add` returned, or \
                     this model's `ports`"
                )));
            }
        }
        let (source, target) = (ResolvedEndpoint::new(source, true)?, ResolvedEndpoint::new(target, false)?);
        let mapping = map.map(|function| Mapping::new(function, &source, &target)).transpose()?;
        if mapping.is_none() {
            source.validate_classes(this.py(), &target)?;
        }
        let mut coupled = this.try_borrow_mut()?;
        let mapping_index = mapping.is_some().then_some(coupled.mappings.len());
        coupled.mappings.extend(mapping);
        coupled.couplings.insert(this.py(), &source, &target, delay.0, mapping_index)
    }

    /// The copy has copies of the components, and accepts the existing handles.
    fn __deepcopy__<'py>(this: &Bound<'py, Self>, memo: &Bound<'py, PyDict>) -> PyResult<Bound<'py, Self>> {
        let (py, original) = (this.py(), this.try_borrow()?);
        let copy =
            py.get_type::<Coupled>().call_method1("__new__", (this.get_type(),))?.cast_into::<Coupled>()?;
        memo.set_item(this.as_ptr().addr(), &copy)?;
        let deepcopy = py.import("copy")?.getattr("deepcopy")?;
        let copy_child = |Child { model, kind }: &Child| {
            Ok(Child { model: deepcopy.call1((model, memo))?.unbind(), kind: kind.clone() })
        };
        let copy_mapping = |it: &Mapping| Ok(it.with_function(deepcopy.call1((&it.function, memo))?));
        *copy.try_borrow_mut()? = Coupled {
            mappings: original.mappings.iter().map(copy_mapping).collect::<PyResult<_>>()?,
            children: original.children.iter().map(copy_child).collect::<PyResult<_>>()?,
            ports: original.ports.clone(),
            declarations: original.declarations.clone(),
            names: original.names.clone(),
            couplings: original.couplings.clone(),
            ..*original
        };
        copy.setattr("__dict__", deepcopy.call1((this.getattr("__dict__")?, memo))?)?;
        Ok(copy)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.mappings.iter().try_for_each(|mapping| visit.call(&mapping.function))?;
        self.children.iter().try_for_each(|child| visit.call(&child.model))
    }
}

impl Coupled {
    /// Returns the model's own ports. The first call reads `inputs` and `outputs`.
    pub(super) fn get_ports(this: &Bound<'_, Self>) -> PyResult<Arc<Ports>> {
        if let Some(ports) = &this.try_borrow()?.ports {
            return Ok(ports.clone());
        }
        let ports = Ports::from_declarations(this, false)?.into();
        Ok(this.try_borrow_mut()?.ports.get_or_insert(ports).clone())
    }

    /// A copy has the identifier of its original, so the ports are compared too.
    fn is_own(&self, owner: &Owner) -> bool {
        let ports = owner
            .child
            .map_or(self.ports.as_ref(), |child| self.children.get(child).map(|it| &it.kind.ports));
        owner.model_id == self.id && ports.is_some_and(|ports| Arc::ptr_eq(ports, &owner.ports))
    }

    pub(super) fn declare(
        this: &Bound<'_, Self>,
        name: String,
        models: Vec<Bound<'_, PyAny>>,
        is_array: bool,
    ) -> PyResult<Vec<Handle>> {
        validate_component_name(&name)?;
        let kinds = models.iter().map(inspect_model).collect::<PyResult<Vec<_>>>()?;
        for nested in models.iter().filter_map(|model| model.cast::<Coupled>().ok()) {
            if nested.is(this) || this.try_borrow()?.is_child && Coupled::contains(nested, this)? {
                return Err(BuildError::new_err(format!("`{name}` would make the model contain itself")));
            }
            nested.try_borrow_mut()?.is_child = true;
        }
        let mut coupled = this.try_borrow_mut()?;
        if !coupled.names.insert(name.clone()) {
            return Err(BuildError::new_err(format!("the model already has a component `{name}`")));
        }
        let (first, mut handles) = (coupled.children.len(), Vec::new());
        for (element, (model, kind)) in models.into_iter().zip(kinds).enumerate() {
            let name = if is_array { format!("{name}[{element}]").into() } else { name.as_str().into() };
            let owner =
                Owner { model_id: coupled.id, child: Some(first + element), name, ports: kind.ports.clone() };
            handles.push(Handle { owner });
            coupled.children.push(Child { model: model.unbind(), kind });
        }
        coupled.declarations.push(Declaration { name, children: first..first + handles.len(), is_array });
        Ok(handles)
    }

    /// Returns whether `descendant` is nested in `this` at any depth.
    fn contains(this: &Bound<'_, Self>, descendant: &Bound<'_, Self>) -> PyResult<bool> {
        let (mut pending, mut visited) = (vec![this.clone()], HashSet::new());
        while let Some(model) = pending.pop() {
            let coupled = model.try_borrow()?;
            if visited.insert(model.as_ptr()) {
                let children = coupled.children.iter().map(|child| child.model.bind(this.py()));
                pending.extend(children.filter_map(|child| child.cast::<Coupled>().ok()).cloned());
            }
        }
        Ok(visited.contains(&descendant.as_ptr()))
    }

    /// Describes the model to the kernel.
    pub(super) fn build(this: &Bound<'_, Self>, context: &BuildContext) -> PyResult<UntypedCoupled> {
        if context.depth == MAX_DEPTH {
            return Err(BuildError::new_err(format!(
                "coupled models are nested more than {MAX_DEPTH} levels deep"
            )));
        }
        let (py, own_ports) = (this.py(), Coupled::get_ports(this)?);
        let mut structure = UntypedCoupled::new(own_ports.interface.clone());
        // A model that is added many times at each level can take arbitrarily long.
        py.check_signals()?;
        super::select::attach_select(this, &mut structure);
        let identity = (this.try_borrow().map(|it| it.id)?, own_ports.clone());
        let scope = DynamicScope::enter(this, identity, &mut structure, context)?;
        let coupled = this.try_borrow()?;
        let get_implied_type = |child: &Child| child.model.bind(py).cast::<Block>().ok()?.get().implied_type;
        let message_types =
            coupled.couplings.infer_types(&Vec::from_iter(coupled.children.iter().map(get_implied_type)));
        let mut child_ids = Vec::with_capacity(coupled.children.len());
        for Declaration { name, children, is_array } in coupled.declarations.iter().cloned() {
            let factories = Vec::from_iter(children.map(|index| {
                let Child { model, kind } = &coupled.children[index];
                let (model, kind) = (model.clone_ref(py), kind.clone());
                let context = BuildContext {
                    depth: context.depth + 1,
                    message_type: message_types[index],
                    scope: scope.clone(),
                    ..context.clone()
                };
                move |py: Python<'_>| (kind.create)(model.bind(py), &kind.ports, &context)
            }));
            let count = factories.len();
            let first = match is_array {
                false => structure.add(name, factories[0](py)?),
                true => structure.add_many(name, count, move |element| {
                    Python::attach(|py| {
                        factories[element](py)
                            .unwrap_or_else(|error| AnyModel::invalid(defer_exception(py, error)))
                    })
                }),
            };
            child_ids.extend((0..count).map(|element| first.nth(element)));
        }
        for coupling in &coupled.couplings.list {
            let [from, to] = [coupling.source, coupling.target]
                .map(|(child, port)| child.map_or(structure.self_id(), |child| child_ids[child]).port(port));
            let untyped = dynamic::Coupling::new(from, to, coupling.delay);
            let Some(mapping) = coupling.mapping_index.map(|index| &coupled.mappings[index]) else {
                structure.connect(untyped);
                continue;
            };
            let message_type = match coupling.target {
                (None, port) => own_ports.interface.outputs.message_type(port),
                (Some(child), port) => match &coupled.children[child].kind.ports {
                    ports if ports.is_generic(Direction::Input, port) => message_types[child],
                    ports => ports.interface.inputs.message_type(port),
                },
            };
            structure.connect_with_any(untyped, mapping.create_converter(py, message_type));
        }
        Ok(structure)
    }
}

/// Raises `BuildError` if `name` cannot be the name of a component.
pub(super) fn validate_component_name(name: &str) -> PyResult<()> {
    if name.is_empty() || name.contains(['.', '[', ']']) {
        let message =
            format!("`{name}` cannot be a component's name, which is not empty and has no dot or bracket");
        return Err(BuildError::new_err(message));
    }
    Ok(())
}
