//! Runs an instance of `imminent.Atomic` as a component.

mod clock;
mod inputs;
mod methods;
mod outputs;
mod port_slots;
mod probe;
mod reporter;
mod setup;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;

use imminent::checkpoint::FixedParameters;
use imminent::dynamic::{AnyModel, DynamicAtomic, DynamicModel, Interface, TestInput, UntypedStructure};
use imminent::testing::is_probing;
use imminent::{Deferral, Model, Results, Time};
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyType};

use crate::cpython::{BoxedError, BoxedResult};
use crate::error::{BuildError, Inspection, call_model, call_model_in_step, get_type_name};
use crate::pickled_state::StatePickler;
use crate::ports::{Direction, Ports};
use crate::time::extract_time;
use crate::tracked::Tracked;
pub use clock::Clock;
pub use inputs::Inputs;
use methods::{StepMethods, call_cached_procedure, create_return_error, expect_none};
use outputs::Outbox;
pub use outputs::{OutputPort, OutputPortArray, Outputs};
use port_slots::explain_missing_port;
use probe::Probe;
pub use reporter::Reporter;
pub use setup::Setup;

/// Returns the class `imminent.Atomic`.
pub fn get_atomic_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "imminent._atomic", "Atomic")
}

/// Installs the direct entry points of `x.port`, `y.port` and `send`.
pub fn install_shortcuts(py: Python<'_>) -> PyResult<()> {
    inputs::install_shortcuts(py)?;
    outputs::install_shortcuts(py)
}

/// Creates the argument of `change_structure`, passes it to the given function, and applies its requests.
pub type StructureCallback = Box<
    dyn for<'py> FnMut(
            Python<'py>,
            &mut UntypedStructure<'_>,
            &dyn Fn(&Bound<'py, PyAny>) -> PyResult<()>,
        ) -> PyResult<()>
        + Send,
>;

/// The adapter from the kernel's calls to the methods of a Python object.
pub struct PythonAtomic {
    /// The instance of `imminent.Atomic`.
    pub model: Tracked,
    ports: Arc<Ports>,
    methods: StepMethods,
    outputs: Py<Outputs>,
    /// That of `outputs`.
    outbox: Arc<Outbox>,
    /// The empty argument of an earlier transition, which the model has not kept.
    spare_inputs: Option<Py<Inputs>>,
    /// The method is called after each transition to a zero time advance, so the default is skipped.
    overrides_deferral: bool,
    /// The result of `time_advance` after the latest transition, until the kernel asks for it.
    next_advance: Cell<Option<Time>>,
    /// The exception in its place.
    advance_error: Cell<Option<BoxedError>>,
    structure_callback: Option<StructureCallback>,
    test_inputs: Vec<TestInput>,
    probe: RefCell<Box<Probe>>,
    pickler: StatePickler,
}

impl PythonAtomic {
    /// Creates the component for `model`, which has `ports`. `is_first` tells that the build has no other in Python yet.
    pub fn create(
        model: &Bound<'_, PyAny>,
        ports: &Arc<Ports>,
        structure_callback: Option<StructureCallback>,
        is_first: bool,
    ) -> PyResult<AnyModel> {
        let (py, deferral) = (model.py(), intern!(model.py(), "deferral"));
        let outputs = Outputs::create(py, ports)?;
        let atomic = PythonAtomic {
            methods: StepMethods::default(),
            model: Tracked::new(model),
            ports: ports.clone(),
            spare_inputs: None,
            next_advance: Cell::new(None),
            advance_error: Cell::new(None),
            structure_callback,
            test_inputs: Vec::new(),
            probe: RefCell::default(),
            pickler: StatePickler::new("imminent._pickling", is_first),
            outbox: outputs.get().outbox.clone(),
            outputs: outputs.unbind(),
            overrides_deferral: !model
                .get_type()
                .getattr(deferral)?
                .is(get_atomic_class(py)?.getattr(deferral)?),
        };
        Ok(DynamicModel(atomic).into_any())
    }

    /// Calls a method that must return `None`, and that the steps do not call.
    fn call_procedure<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        arguments: impl PyCallArgs<'py>,
    ) -> PyResult<()> {
        Ok(expect_none(name, &self.model.bind(py).call_method1(name, arguments)?)?)
    }

    #[inline(always)]
    fn call_output(&self, py: Python<'_>) -> BoxedResult<()> {
        let y = self.outputs.bind(py);
        call_cached_procedure(&self.methods.output, [self.model.bind(py), y])
            .map_err(|error| explain_missing_port(error, y, &self.ports, Direction::Output))
    }

    #[inline(always)]
    fn call_time_advance(&self, py: Python<'_>, inspection: Inspection) -> BoxedResult<Time> {
        let model = self.model.bind(py);
        let time_advance =
            extract_time(&self.methods.time_advance.call(model, inspection == Inspection::None)?);
        if inspection == Inspection::Probe {
            self.probe.borrow_mut().end_transition(model);
        }
        time_advance
    }

    /// Makes the call that the kernel requests after each transition, while the thread is known to be attached.
    #[inline(always)]
    fn prepare_time_advance(&self, py: Python<'_>, inspection: Inspection) {
        match self.call_time_advance(py, inspection) {
            Ok(time) => self.next_advance.set(Some(time)),
            Err(error) => self.advance_error.set(Some(error)),
        }
    }

    #[cold]
    #[inline(never)]
    fn compute_time_advance(&self) -> Time {
        call_model_in_step(|py, inspection| {
            self.advance_error.take().map_or_else(|| self.call_time_advance(py, inspection), Err)
        })
    }

    /// Calls `external` with `elapsed`, or else `confluent`.
    #[inline(always)]
    fn apply_input(&mut self, elapsed: Option<Time>, x: &imminent::Inputs<DynamicModel<Self>>) {
        call_model_in_step(
            #[inline(always)]
            move |py, inspection| {
                let inputs = Inputs::create(py, self.spare_inputs.take(), &self.ports, x)?;
                if inspection == Inspection::Probe {
                    self.begin_probed_input(py, x);
                }
                let model = self.model.bind(py);
                let result = match elapsed {
                    Some(elapsed) => call_cached_procedure(
                        &self.methods.external,
                        [model, &inputs.get().convert_elapsed(py, elapsed)?, &inputs],
                    ),
                    None => call_cached_procedure(&self.methods.confluent, [model, &inputs]),
                };
                result
                    .map_err(|error| explain_missing_port(error, &inputs, &self.ports, Direction::Input))?;
                if inputs.get().is_stop_requested(py) {
                    x.stop_run();
                }
                self.spare_inputs = Inputs::recycle(inputs);
                self.prepare_time_advance(py, inspection);
                Ok(())
            },
        );
    }

    fn read_test_inputs(&self, py: Python<'_>) -> PyResult<Vec<TestInput>> {
        let read_input = |item: PyResult<Bound<'_, PyAny>>| {
            let (name, port, message): (String, String, Bound<'_, PyAny>) = item?.extract()?;
            let port = self.ports.find_port(Direction::Input, &port)?;
            Ok(TestInput {
                name,
                port,
                message: self.ports.extract_message(Direction::Input, port, &message)?.as_message().boxed(),
            })
        };
        self.model.bind(py).call_method0(intern!(py, "test_inputs"))?.try_iter()?.map(read_input).collect()
    }

    /// Calls a method that takes no argument and must return a `str`.
    fn call_for_text(&self, name: &Bound<'_, PyString>) -> PyResult<String> {
        let value = self.model.bind(name.py()).call_method0(name)?;
        let text = value
            .cast::<PyString>()
            .map_err(|_| create_return_error(&name.to_string_lossy(), "a str", &value))?;
        Ok(text.to_string_lossy().into())
    }

    /// Rejects an instance that has been initialized before, since it is no longer in its initial state.
    fn mark_as_started(&self, py: Python<'_>) -> PyResult<()> {
        let (model, flag) = (self.model.bind(py), intern!(py, "_imminent_is_started"));
        // These bypass the hooks of the model's class, such as those of a frozen dataclass.
        let object = py.get_type::<PyAny>();
        if object.call_method1(intern!(py, "__getattribute__"), (model, flag)).is_ok() {
            return Err(BuildError::new_err(format!(
                "this {} instance is already a component of a simulation, which changes its state; create a new \
                 instance for each component and each simulation, for example in a function that builds the model",
                get_type_name(model)
            )));
        }
        object.call_method1(intern!(py, "__setattr__"), (model, flag, true)).map(drop)
    }
}

impl DynamicAtomic for PythonAtomic {
    fn interface(&self) -> Arc<Interface> {
        self.ports.interface.clone()
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        self.next_advance.take().unwrap_or_else(|| self.compute_time_advance())
    }

    #[inline(always)]
    fn output(&self, y: &mut imminent::Outputs<DynamicModel<Self>>) {
        call_model_in_step(
            #[inline(always)]
            move |py, inspection| {
                let now = y.now();
                self.outbox.collect(
                    py,
                    y,
                    #[inline(always)]
                    || match inspection {
                        Inspection::Probe => self.call_probed_output(py, now),
                        _ => self.call_output(py),
                    },
                )
            },
        );
    }

    #[inline(always)]
    fn internal(&mut self) {
        call_model_in_step(
            #[inline(always)]
            move |py, inspection| {
                call_cached_procedure(&self.methods.internal, [self.model.bind(py)])?;
                self.prepare_time_advance(py, inspection);
                Ok(())
            },
        );
    }

    #[inline(always)]
    fn external(&mut self, elapsed: Time, x: &imminent::Inputs<DynamicModel<Self>>) {
        self.apply_input(Some(elapsed), x);
    }

    fn confluent(&mut self, x: &imminent::Inputs<DynamicModel<Self>>) {
        self.apply_input(None, x);
    }

    fn deferral(&self) -> Deferral {
        if !self.overrides_deferral {
            return Deferral::None;
        }
        call_model(|py| match self.model.bind(py).call_method0(intern!(py, "deferral"))?.extract()? {
            None => Ok(Deferral::None),
            Some("publish") => Ok(Deferral::Publish),
            Some("dispatch") => Ok(Deferral::Dispatch),
            Some("grant") => Ok(Deferral::Grant),
            Some("expire") => Ok(Deferral::Expire),
            Some(other) => Err(PyValueError::new_err(format!(
                "`deferral` must return None, \"publish\", \"dispatch\", \"grant\" or \"expire\", not \"{other}\""
            ))),
        })
    }

    #[inline(always)]
    fn changes_structure(&self) -> bool {
        self.structure_callback.is_some()
    }

    fn change_structure(&mut self, structure: &mut imminent::Structure<DynamicModel<Self>>) {
        let Some(callback) = &mut self.structure_callback else { return };
        call_model(|py| {
            let (model, name) = (self.model.bind(py), intern!(py, "change_structure"));
            callback(py, &mut structure.untyped(), &|it| {
                Ok(expect_none("change_structure", &model.call_method1(name, (it,))?)?)
            })
        });
    }

    fn initialize(&mut self, setup: &mut imminent::Setup) {
        call_model(|py| {
            self.mark_as_started(py)?;
            let argument = Bound::new(py, Setup::new(setup, &self.ports))?;
            self.probe.get_mut().path.clone_from(&argument.try_borrow()?.path);
            self.call_procedure(py, "initialize", (&argument,))?;
            setup.set_elapsed(argument.try_borrow_mut()?.elapsed.take().unwrap_or_default());
            self.test_inputs = self.read_test_inputs(py)?;
            Ok(())
        });
    }

    fn results(&self, end: Time, out: &mut Results) {
        call_model(|py| {
            if is_probing() {
                self.probe.borrow_mut().begin_call(self.model.bind(py), end);
            }
            Reporter::collect(py, out, |reporter| {
                self.call_procedure(py, "results", (end.as_f64(), reporter))
            })
        });
    }

    fn phase(&self) -> String {
        call_model(|py| self.call_for_text(intern!(py, "phase")))
    }

    fn get_type_name(&self) -> String {
        Python::attach(|py| get_type_name(self.model.bind(py)))
    }

    fn list_test_inputs(&self) -> Vec<TestInput> {
        let clone_input = |input: &TestInput| TestInput {
            name: input.name.clone(),
            port: input.port,
            message: (*input.message).boxed(),
        };
        self.test_inputs.iter().map(clone_input).collect()
    }

    fn restart_statistics(&mut self, start: Time) {
        call_model(|py| self.call_procedure(py, "restart_statistics", (start.as_f64(),)));
    }

    fn check_savable(&self) -> Result<(), String> {
        self.save().map(drop)
    }

    fn save(&self) -> Result<Vec<u8>, String> {
        self.pickler.save(&self.model)
    }

    fn load(&mut self, state: &[u8], new_seed: Option<u64>) -> Result<(), String> {
        self.pickler.load(&self.model, state, new_seed)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.pickler.list_fixed_parameters(&self.model, parameters);
    }
}

impl fmt::Debug for PythonAtomic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&call_model(|py| self.call_for_text(intern!(py, "describe"))))
    }
}
