//! Dynamic structure. Python code records its requests in a [`Structure`], and they are applied when it returns.

mod apply;
mod structure;

use std::fmt;
use std::sync::{Arc, OnceLock};

use imminent::Template;
use imminent::dynamic::{AnyModel, MessageType, UntypedCoupled};
use pyo3::intern;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::BuildContext;
use super::component::{ModelKind, inspect_model};
use crate::atomic::{StructureCallback, get_atomic_class};
use crate::error::{BuildError, call_model, get_type_name};
use crate::message::{JOB, NUMBER, OBJECT, PAIR, PythonObject, TEXT};
use crate::ports::Ports;
pub use structure::Structure;

/// The message types of generic blocks. A checkpoint stores an index into this list.
const GENERIC_TYPES: [&MessageType; 5] = [NUMBER, JOB, TEXT, PAIR, OBJECT];

/// A dynamic coupled model, as the components inside it see it.
pub struct DynamicScope {
    model_id: u64,
    ports: Arc<Ports>,
    /// The depth of its direct children.
    child_depth: usize,
    /// Creates every component that is added during the run.
    template: OnceLock<Template<Addition, AnyModel>>,
}

/// The argument of a scope's template. A checkpoint holds the pickle of the model as it was when it was added.
#[derive(Clone, Serialize, Deserialize)]
struct Addition {
    model: PythonObject,
    /// An index into [`GENERIC_TYPES`].
    generic_type: Option<usize>,
    #[serde(skip)]
    kind: Option<ModelKind>,
}

impl fmt::Debug for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.model.fmt(f)
    }
}

impl DynamicScope {
    /// Makes `coupled` dynamic if `model.dynamic` is true, and returns the innermost scope of its children.
    pub fn enter(
        model: &Bound<'_, PyAny>,
        (model_id, ports): (u64, Arc<Ports>),
        coupled: &mut UntypedCoupled,
        context: &BuildContext,
    ) -> PyResult<Option<Arc<DynamicScope>>> {
        // A subclass may use the name for something else.
        if !model.getattr(intern!(model.py(), "dynamic")).is_ok_and(|it| it.extract().unwrap_or(false)) {
            return Ok(context.scope.clone());
        }
        let child_depth = context.depth + 1;
        let scope = Arc::new(DynamicScope { model_id, ports, child_depth, template: OnceLock::new() });
        let context = BuildContext { depth: child_depth, scope: Some(scope.clone()), ..context.clone() };
        let create = move |addition: &Addition| {
            call_model(|py| {
                let model = addition.model.bind(py);
                let kind = addition.kind.clone().map_or_else(|| inspect_model(model), Ok)?;
                let message_type = addition.generic_type.and_then(|index| GENERIC_TYPES.get(index).copied());
                (kind.create)(model, &kind.ports, &BuildContext { message_type, ..context.clone() })
            })
        };
        coupled.set_dynamic();
        scope.template.get_or_init(|| coupled.template("python", create));
        Ok(Some(scope))
    }
}

/// Returns the function that calls `model.change_structure`, or `None` if its class does not define that.
///
/// # Errors
/// Raises `BuildError` if it does, and `context` is outside every dynamic model.
pub fn create_structure_callback(
    model: &Bound<'_, PyAny>,
    ports: &Arc<Ports>,
    context: &BuildContext,
) -> PyResult<Option<StructureCallback>> {
    let name = intern!(model.py(), "change_structure");
    if model.get_type().getattr(name)?.is(get_atomic_class(model.py())?.getattr(name)?) {
        return Ok(None);
    }
    let Some(scope) = context.scope.clone() else {
        return Err(BuildError::new_err(format!(
            "{} defines `change_structure`, so it must be inside an `im.Coupled(dynamic=True)`",
            get_type_name(model)
        )));
    };
    let (ports, is_direct_child, mut own) = (ports.clone(), context.depth == scope.child_depth, None);
    Ok(Some(Box::new(move |py, kernel, call| {
        if is_direct_child && own.is_none() {
            let child = kernel.get_requester();
            own = Some(scope.create_owner(
                child.into(),
                kernel.get_name(child).unwrap_or_default().into(),
                ports.clone(),
            ));
        }
        let requests = Structure::collect_requests(py, kernel, &scope, own.clone(), call)?;
        apply::apply_requests(py, kernel, &scope, requests);
        Ok(())
    })))
}
