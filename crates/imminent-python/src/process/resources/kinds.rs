//! The classes of resources, with their constructors and requests.

use pyo3::PyTypeInfo;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyTuple};

use super::base::{BaseResource, Side};
use super::policy::Policy;
use super::request::{RESOURCE_MODULE, ResourceEvent, create_release, create_request};
use crate::cpython::{BoxedResult, install_shortcut};
use crate::process::classes::EventClass;
use crate::process::environment::Environment;

const CONTAINER_MODULE: &str = "imminent.process.resources.container";
const STORE_MODULE: &str = "imminent.process.resources.store";
static REQUEST: EventClass<ResourceEvent> = EventClass::new(RESOURCE_MODULE, "Request");
static PRIORITY_REQUEST: EventClass<ResourceEvent> = EventClass::new(RESOURCE_MODULE, "PriorityRequest");
static CONTAINER_PUT: EventClass<ResourceEvent> = EventClass::new(CONTAINER_MODULE, "ContainerPut");
static CONTAINER_GET: EventClass<ResourceEvent> = EventClass::new(CONTAINER_MODULE, "ContainerGet");
static STORE_PUT: EventClass<ResourceEvent> = EventClass::new(STORE_MODULE, "StorePut");
static STORE_GET: EventClass<ResourceEvent> = EventClass::new(STORE_MODULE, "StoreGet");

type Object<'py> = Bound<'py, PyAny>;

pub fn add_classes(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    let base = BaseResource::type_object(py);
    Resource::type_object(py).setattr("users", base.getattr("_content")?)?;
    Resource::type_object(py).setattr("queue", base.getattr("put_queue")?)?;
    Container::type_object(py).setattr("_level", base.getattr("_content")?)?;
    Store::type_object(py).setattr("items", base.getattr("_content")?)?;
    Container::type_object(py).setattr("level", base.getattr("_content_view")?)?;
    install_shortcut!(py, Store, method "put", |this, arguments| match arguments {
        [item] => Some(Store::put(this, item)),
        _ => None,
    })?;
    install_shortcut!(py, Container, method "put", |this, arguments| match arguments {
        [amount] => Some(Container::put(this, amount)),
        _ => None,
    })?;
    install_shortcut!(py, Container, method "get", |this, arguments| match arguments {
        [amount] => Some(Container::get(this, amount)),
        _ => None,
    })?;
    install_shortcut!(py, Store, method "get" without arguments, |this| Store::get(this))?;
    install_shortcut!(py, Resource, method "request" without arguments, |this| Resource::request(this))?;
    module.add_class::<Resource>()?;
    module.add_class::<PriorityResource>()?;
    module.add_class::<PreemptiveResource>()?;
    module.add_class::<Container>()?;
    module.add_class::<Store>()
}

/// Initializes a resource whose capacity is infinite by default.
fn initialize<'py>(
    resource: &Bound<'py, BaseResource>,
    env: Bound<'py, Environment>,
    capacity: Option<Object<'py>>,
    content: Object<'py>,
) -> PyResult<()> {
    let capacity = capacity.unwrap_or_else(|| PyFloat::new(env.py(), f64::INFINITY).into_any());
    if capacity.le(0)? {
        return Err(PyValueError::new_err("\"capacity\" must be > 0."));
    }
    resource.get().content.set(content);
    BaseResource::__init__(resource, env, capacity)
}

/// A resource with `capacity` usage slots, which are granted in order of request.
///
/// `users` lists the requests that hold a slot, and `queue` those that wait.
#[pyclass(frozen, subclass, extends = BaseResource, module = "imminent.process.resources.resource")]
pub struct Resource;

#[pymethods]
impl Resource {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, capacity=1)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        BaseResource::with_policy(Policy::Usage).add_subclass(Resource)
    }

    #[pyo3(signature = (env, capacity = None))]
    fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: Bound<'py, Environment>,
        capacity: Option<Object<'py>>,
    ) -> PyResult<()> {
        let capacity = capacity.unwrap_or_else(|| PyInt::new(this.py(), 1).into_any());
        initialize(this.as_super(), env, Some(capacity), PyList::empty(this.py()).into_any())
    }

    /// The number of users.
    #[getter]
    fn count(this: &Bound<'_, Self>) -> PyResult<usize> {
        this.as_super().get().content.require(this.py(), "users")?.len()
    }

    /// Return a request for a slot. In a `with` statement, the end of the block releases or cancels it.
    fn request<'py>(this: &Bound<'py, Self>) -> BoxedResult<Object<'py>> {
        create_request(&REQUEST, this.as_super(), Side::Put, (this,), ResourceEvent::prepare_usage)
    }

    /// Release the slot of `request`, and return an event that has been triggered.
    fn release<'py>(this: &Bound<'py, Self>, request: &Object<'py>) -> BoxedResult<Object<'py>> {
        create_release(this.as_super(), request)
    }
}

/// A resource that grants the request with the lowest `priority` value first.
#[pyclass(frozen, subclass, extends = Resource, module = "imminent.process.resources.resource")]
pub struct PriorityResource;

#[pymethods]
impl PriorityResource {
    #[new]
    #[pyo3(signature = (*arguments, **keywords), text_signature = "(env, capacity=1)")]
    fn new(arguments: &Bound<'_, PyTuple>, keywords: Option<&Bound<'_, PyDict>>) -> PyClassInitializer<Self> {
        Resource::new(arguments, keywords).add_subclass(PriorityResource)
    }

    /// Return a request for a slot. `preempt` allows it to preempt a user of a `PreemptiveResource`.
    #[pyo3(signature = (priority = None, preempt = None), text_signature = "($self, priority=0, preempt=True)")]
    fn request<'py>(
        this: &Bound<'py, Self>,
        priority: Option<Object<'py>>,
        preempt: Option<Object<'py>>,
    ) -> BoxedResult<Object<'py>> {
        let (py, resource) = (this.py(), this.as_super().as_super());
        let priority = priority.unwrap_or_else(|| PyInt::new(py, 0).into_any());
        let preempt = preempt.unwrap_or_else(|| PyBool::new(py, true).to_owned().into_any());
        create_request(&PRIORITY_REQUEST, resource, Side::Put, (this, &priority, &preempt), |request| {
            ResourceEvent::prepare_usage(request)?;
            ResourceEvent::prepare_priority(request, resource, &priority, &preempt)
        })
    }
}

/// A priority resource on which a request takes the slot of a less urgent user.
///
/// That user's process receives an `Interrupt` whose cause is a `Preempted`.
#[pyclass(frozen, subclass, extends = PriorityResource, module = "imminent.process.resources.resource")]
pub struct PreemptiveResource;

#[pymethods]
impl PreemptiveResource {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, capacity=1)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        let resource = BaseResource::with_policy(Policy::PreemptiveUsage).add_subclass(Resource);
        resource.add_subclass(PriorityResource).add_subclass(PreemptiveResource)
    }
}

/// An amount of up to `capacity`, which is `init` at first.
///
/// It raises `ValueError` unless `capacity` is positive and `init` is from 0 to `capacity`.
#[pyclass(frozen, subclass, extends = BaseResource, module = "imminent.process.resources.container")]
pub struct Container;

#[pymethods]
impl Container {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, capacity=..., init=0)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        BaseResource::with_policy(Policy::Container).add_subclass(Container)
    }

    #[pyo3(signature = (env, capacity = None, init = None))]
    fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: Bound<'py, Environment>,
        capacity: Option<Object<'py>>,
        init: Option<Object<'py>>,
    ) -> PyResult<()> {
        let level = init.unwrap_or_else(|| PyInt::new(this.py(), 0).into_any());
        initialize(this.as_super(), env, capacity, level.clone())?;
        if level.lt(0)? {
            Err(PyValueError::new_err("\"init\" must be >= 0."))
        } else if level.gt(this.as_super().get().capacity.require(this.py(), "capacity")?)? {
            Err(PyValueError::new_err("\"init\" must be <= \"capacity\"."))
        } else {
            Ok(())
        }
    }

    /// Return a request that adds `amount` once it fits. It raises `ValueError` unless `amount` is positive.
    fn put<'py>(this: &Bound<'py, Self>, amount: &Object<'py>) -> BoxedResult<Object<'py>> {
        let prepare = |request: &_| ResourceEvent::prepare_amount(request, amount);
        create_request(&CONTAINER_PUT, this.as_super(), Side::Put, (this, amount), prepare)
    }

    /// Return a request that takes `amount` once it is available. It raises `ValueError` unless `amount` is positive.
    fn get<'py>(this: &Bound<'py, Self>, amount: &Object<'py>) -> BoxedResult<Object<'py>> {
        let prepare = |request: &_| ResourceEvent::prepare_amount(request, amount);
        create_request(&CONTAINER_GET, this.as_super(), Side::Get, (this, amount), prepare)
    }
}

/// A first-in, first-out queue of up to `capacity` objects, which `items` lists.
#[pyclass(frozen, subclass, extends = BaseResource, module = "imminent.process.resources.store")]
pub struct Store;

#[pymethods]
impl Store {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords), text_signature = "(env, capacity=...)")]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyClassInitializer<Self> {
        BaseResource::with_policy(Policy::Store).add_subclass(Store)
    }

    #[pyo3(signature = (env, capacity = None))]
    fn __init__<'py>(
        this: &Bound<'py, Self>,
        env: Bound<'py, Environment>,
        capacity: Option<Object<'py>>,
    ) -> PyResult<()> {
        initialize(this.as_super(), env, capacity, PyList::empty(this.py()).into_any())
    }

    /// Return a request that adds `item` once the store has capacity.
    fn put<'py>(this: &Bound<'py, Self>, item: &Object<'py>) -> BoxedResult<Object<'py>> {
        create_request(&STORE_PUT, this.as_super(), Side::Put, (this, item), |request| {
            request.as_super().get().operand.set(item.clone());
            Ok(())
        })
    }

    /// Return a request whose value is the next item, once there is one.
    fn get<'py>(this: &Bound<'py, Self>) -> BoxedResult<Object<'py>> {
        create_request(&STORE_GET, this.as_super(), Side::Get, (this,), |_| Ok(()))
    }
}
