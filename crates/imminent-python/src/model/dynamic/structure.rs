//! The argument of `change_structure`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use imminent::dynamic::{ChildId, Children, UntypedStructure};
use imminent::{Clock, Time};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::DynamicScope;
use super::apply::{Request, RequestedEnd};
use crate::error::BuildError;
use crate::model::component::inspect_model;
use crate::model::coupled::validate_component_name;
use crate::model::coupling::ResolvedEndpoint;
use crate::model::handle::Owner;
use crate::model::mapping::Mapping;
use crate::model::{Endpoint, Handle};
use crate::ports::Ports;
use crate::time::TimeArgument;

/// Changes the innermost dynamic model that contains a component. It can be used only while `change_structure` runs.
///
/// The changes are applied in order when that method returns. If it raises an exception, none is.
#[pyclass(module = "imminent")]
pub struct Structure {
    /// The current time.
    #[pyo3(get)]
    now: f64,
    scope: Arc<DynamicScope>,
    /// The components as they were before the call. The reference expires after it.
    children: Weak<Children>,
    /// The requester, if it is a direct child of the dynamic model.
    own: Option<Owner>,
    requests: Vec<Request>,
    /// The number of additions among `requests`, in total and by name.
    added_count: u64,
    added_counts_by_name: HashMap<String, u64>,
    removed: HashSet<usize>,
}

impl DynamicScope {
    pub(super) fn create_owner(&self, position: Option<u64>, name: Arc<str>, ports: Arc<Ports>) -> Owner {
        Owner { model_id: self.model_id, child: position.map(|position| position as usize), name, ports }
    }
}

impl Structure {
    /// Passes a new `Structure` to `call`, and returns its requests.
    pub(super) fn collect_requests<'py>(
        py: Python<'py>,
        kernel: &mut UntypedStructure<'_>,
        scope: &Arc<DynamicScope>,
        own: Option<Owner>,
        call: &dyn Fn(&Bound<'py, PyAny>) -> PyResult<()>,
    ) -> PyResult<Vec<Request>> {
        kernel.share_children(|children| {
            let (requests, added_count, added_counts_by_name, removed) = Default::default();
            let (now, scope) = (Clock::default().now().as_f64(), scope.clone());
            let structure =
                Structure { now, scope, children, own, requests, added_count, added_counts_by_name, removed };
            let structure = Bound::new(py, structure)?;
            let result = call(&structure);
            let requests = std::mem::take(&mut structure.try_borrow_mut()?.requests);
            result.map(|()| requests)
        })
    }

    fn get_children(&self) -> PyResult<Arc<Children>> {
        let message = "`structure` can be used only while `change_structure` runs";
        self.children.upgrade().ok_or_else(|| PyRuntimeError::new_err(message))
    }

    /// Returns why `owner` is neither a current component of the dynamic model nor that model.
    fn find_problem(&self, owner: &Owner) -> PyResult<Option<&'static str>> {
        let children = self.get_children()?;
        let exists = |index: usize| match (index as u64).checked_sub(children.get_created_count()) {
            Some(offset) => offset < self.added_count,
            None => children.contains(ChildId::from(Some(index as u64))),
        };
        Ok(match owner.child {
            _ if !owner.can_belong_to(self.scope.model_id) => Some("belongs to another coupled model"),
            Some(index) if self.removed.contains(&index) || !exists(index) => Some("has been removed"),
            _ => None,
        })
    }

    fn validate_owner(&self, owner: &Owner) -> PyResult<()> {
        let create_error = |problem| Err(BuildError::new_err(format!("`{}` {problem}", owner.name)));
        self.find_problem(owner)?.map_or(Ok(()), create_error)
    }

    /// No borrow of `this` is held while it runs Python code.
    fn resolve_ends(
        this: &Bound<'_, Self>,
        source: &Endpoint,
        target: &Endpoint,
        compares_types: bool,
    ) -> PyResult<[RequestedEnd; 2]> {
        let (py, from, to) =
            (this.py(), ResolvedEndpoint::new(source, true)?, ResolvedEndpoint::new(target, false)?);
        let ends = [&from, &to].map(RequestedEnd::new);
        if compares_types {
            from.validate_classes(py, &to)?;
            if let [Some(sent), Some(taken)] = ends.map(|end| end.declared_type)
                && sent != taken
            {
                return Err(from.create_type_error(&to, [&from, &to].map(|end| end.get_type_name(py))));
            }
        }
        [source, target].iter().try_for_each(|end| this.try_borrow()?.validate_owner(&end.owner))?;
        Ok(ends)
    }
}

#[pymethods]
impl Structure {
    /// The dynamic model's own ports.
    #[getter]
    fn ports(&self) -> Handle {
        Handle { owner: self.scope.create_owner(None, "ports".into(), self.scope.ports.clone()) }
    }

    /// The handle of the component that makes the change, which must be a direct child of the dynamic model.
    #[getter]
    fn own(&self) -> PyResult<Handle> {
        let message = "the component is no direct child of the dynamic model, so it cannot be coupled there";
        Ok(Handle { owner: self.own.clone().ok_or_else(|| BuildError::new_err(message))? })
    }

    /// Add an atomic model, a block or a coupled model, which starts at the current time, and return its handle.
    ///
    /// The components with one `name` are numbered in order of creation: `name[0]`, `name[1]`, and so on.
    fn add(this: &Bound<'_, Self>, name: String, model: Bound<'_, PyAny>) -> PyResult<Handle> {
        validate_component_name(&name)?;
        let kind = inspect_model(&model)?;
        let mut structure = this.try_borrow_mut()?;
        let children = structure.get_children()?;
        let count = structure.added_counts_by_name.entry(name.clone()).or_default();
        let number = children.get_next_number(&name) + std::mem::replace(count, *count + 1);
        let position = children.get_created_count() + structure.added_count;
        let owner = structure.scope.create_owner(
            Some(position),
            format!("{name}[{number}]").into(),
            kind.ports.clone(),
        );
        structure.added_count += 1;
        structure.requests.push(Request::Add { name, position, model: model.unbind(), kind });
        Ok(Handle { owner })
    }

    /// Remove a component, with its pending event and its couplings. The messages that it has sent still arrive.
    fn remove(&mut self, component: &Handle) -> PyResult<()> {
        self.validate_owner(&component.owner)?;
        let message = "a dynamic model cannot be removed from within";
        let index = component.owner.child.ok_or_else(|| BuildError::new_err(message))?;
        self.removed.insert(index);
        self.requests.push(Request::Remove(Some(index as u64).into()));
        Ok(())
    }

    /// Remove this component or, if it is part of a coupled component of the dynamic model, that component.
    fn remove_self(&mut self) -> PyResult<()> {
        self.get_children()?;
        self.removed.extend(self.own.as_ref().and_then(|owner| owner.child));
        self.requests.push(Request::RemoveSelf);
        Ok(())
    }

    /// Return whether a component belongs to the dynamic model, and has not been removed.
    fn __contains__(&self, component: &Handle) -> PyResult<bool> {
        Ok(self.find_problem(&component.owner)?.is_none() && component.owner.child.is_some())
    }

    /// Couple a source to a target, as `Coupled.connect` does.
    #[pyo3(signature = (source, target, *, delay = TimeArgument(Time::ZERO), map = None))]
    fn connect(
        this: &Bound<'_, Self>,
        source: &Endpoint,
        target: &Endpoint,
        delay: TimeArgument,
        map: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        if !delay.0.is_finite() {
            return Err(BuildError::new_err("`delay` must be finite"));
        }
        let ends = Structure::resolve_ends(this, source, target, map.is_none())?;
        let create_mapping = |function| {
            Mapping::new(
                function,
                &ResolvedEndpoint::new(source, true)?,
                &ResolvedEndpoint::new(target, false)?,
            )
        };
        let mapping = map.map(create_mapping).transpose()?;
        this.try_borrow_mut()?.requests.push(Request::Connect(ends, delay.0, mapping));
        Ok(())
    }

    /// Remove every coupling between two ports. The run fails if there is none. Delayed messages still arrive.
    fn disconnect(this: &Bound<'_, Self>, source: &Endpoint, target: &Endpoint) -> PyResult<()> {
        let ends = Structure::resolve_ends(this, source, target, false)?;
        this.try_borrow_mut()?.requests.push(Request::Disconnect(ends));
        Ok(())
    }
}
