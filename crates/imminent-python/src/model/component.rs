//! Turns a Python object into a component. [`inspect_model`] lists every kind of model.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use imminent::dynamic::{AnyModel, MessageType};
use imminent_config::arguments::BlockUsage;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::dynamic::{DynamicScope, create_structure_callback};
use super::{Block, Coupled, ModelFile};
use crate::atomic::{PythonAtomic, get_atomic_class};
use crate::cells;
use crate::error::get_type_name;
use crate::ports::Ports;
use crate::process::wrap_environment;

/// The ports of a Python object, and the function that creates a component from it.
#[derive(Clone)]
pub struct ModelKind {
    /// The ports, which are fixed from now on.
    pub ports: Arc<Ports>,
    /// Creates a component with `ports`. It may be called several times, such as for a diagram and for a run.
    pub create: fn(&Bound<'_, PyAny>, &Arc<Ports>, &BuildContext) -> PyResult<AnyModel>,
}

/// Returns the kind of `model`.
///
/// # Errors
/// Raises `TypeError` if `model` is not a model, and the error of an invalid port declaration.
pub fn inspect_model(model: &Bound<'_, PyAny>) -> PyResult<ModelKind> {
    if model.is_instance(get_atomic_class(model.py())?)? {
        Ok(ModelKind {
            ports: Ports::from_declarations(model, true)?.into(),
            create: |model, ports, context| {
                context.tracks_visits.fetch_or(receives_jobs(&ports.interface), Ordering::Relaxed);
                PythonAtomic::create(
                    model,
                    ports,
                    create_structure_callback(model, ports, context)?,
                    context.add_python_component(),
                )
            },
        })
    } else if let Ok(block) = model.cast::<Block>() {
        Ok(ModelKind {
            ports: block.get().ports.clone(),
            create: |model, _, context| {
                let block = model.cast::<Block>()?.get();
                context.tracks_visits.fetch_or(block.reads_waits(), Ordering::Relaxed);
                block.create(model.py(), context.message_type, &context.lock_block_usage())
            },
        })
    } else if let Ok(coupled) = model.cast::<Coupled>() {
        Ok(ModelKind {
            ports: Coupled::get_ports(coupled)?,
            create: |coupled, _, context| {
                Coupled::build(coupled.cast()?, context).map(imminent::Model::into_any)
            },
        })
    } else if let Some(kind) = crate::pypdevs::find_model_kind(model)? {
        Ok(kind)
    } else if let Ok(file) = model.cast::<ModelFile>() {
        Ok(ModelKind {
            ports: file.get().ports.clone(),
            create: |file, _, context| {
                let (scenario, _) = super::build_scenario(file, &Default::default())?;
                context.tracks_visits.fetch_or(scenario.tracks_visits, Ordering::Relaxed);
                Ok(imminent::Model::into_any(scenario.model))
            },
        })
    } else if cells::is_cell_space(model)? {
        Ok(ModelKind {
            ports: Ports::new(model.py(), cells::build_space(model)?.interface().clone()).into(),
            create: |space, _, _| cells::build_space(space).map(imminent::Model::into_any),
        })
    } else if let Some(adapter) = wrap_environment(model)? {
        Ok(ModelKind {
            ports: Ports::from_declarations(&adapter, true)?.into(),
            create: |env, ports, context| {
                context.tracks_visits.fetch_or(receives_jobs(&ports.interface), Ordering::Relaxed);
                PythonAtomic::create(&wrap_environment(env)?.unwrap_or(env.clone()), ports, None, false)
            },
        })
    } else {
        Err(PyTypeError::new_err(match model.cast::<PyType>() {
            Ok(class) => {
                format!("expected a model, not the class {0}; create an instance: `{0}(...)`", class.name()?)
            }
            Err(_) => {
                format!("expected an `im.Atomic`, an `im.Coupled` or a block, not {}", get_type_name(model))
            }
        }))
    }
}

/// Returns whether a Python component with these ports can read a job.
pub(super) fn receives_jobs(interface: &imminent::dynamic::Interface) -> bool {
    interface.inputs.ports().iter().any(|port| port.message_type == Some(crate::message::JOB))
}

/// What the enclosing coupled model tells a component when it is created.
#[derive(Clone, Default)]
pub struct BuildContext {
    /// The number of coupled models around the component.
    pub depth: usize,
    /// The innermost dynamic model around the component.
    pub scope: Option<Arc<DynamicScope>>,
    /// Whether the run has the semantics of Classic DEVS.
    pub is_classic: bool,
    /// The message type that the couplings imply for the component's generic ports.
    pub message_type: Option<&'static MessageType>,
    /// Whether any component of the model may read the waits of jobs. All contexts of one build share it.
    pub tracks_visits: Arc<AtomicBool>,
    /// The tables and texts of the model's blocks. All contexts of one build share it.
    pub block_usage: Arc<Mutex<BlockUsage>>,
    /// Whether a component with a pickled state has been created. All contexts of one build share it.
    pub has_python_component: Arc<AtomicBool>,
}

impl BuildContext {
    pub fn lock_block_usage(&self) -> MutexGuard<'_, BlockUsage> {
        crate::error::lock(&self.block_usage)
    }

    /// Records a component with a pickled state, and returns whether it is the first.
    pub fn add_python_component(&self) -> bool {
        !self.has_python_component.swap(true, Ordering::Relaxed)
    }
}
