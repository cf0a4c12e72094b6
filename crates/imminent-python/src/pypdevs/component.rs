//! Makes a PythonPDEVS model a component of the kernel, with its hierarchy.

use std::fmt;
use std::sync::Arc;

use imminent::checkpoint::FixedParameters;
use imminent::dynamic::{AnyModel, Coupling, DynamicAtomic, DynamicModel, Interface, PortId, UntypedCoupled};
use imminent::observe::TransitionKind;
use imminent::{Clock, Inputs, Model, Outputs, Results, Setup, Time};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::copy::Copier;
use super::model::{
    EventTimes, apply_transition, compute_output, copy_to_list, get_time_advance, set_elapsed,
};
use super::{DEVSException, select};
use crate::atomic::Reporter;
use crate::error::call_model;
use crate::message::{OBJECT, Payload, convert_message, describe_value};
use crate::model::{BuildContext, ModelKind};
use crate::pickled_state::StatePickler;
use crate::ports::{Direction, Ports};
use crate::time::{extract_time, round_to_tick};
use crate::tracked::Tracked;

/// Returns the module that describes a model, unless no PythonPDEVS model can exist yet.
fn find_helpers(py: Python<'_>) -> PyResult<Option<Bound<'_, PyAny>>> {
    py.import("sys")?.getattr("modules")?.cast_into::<PyDict>()?.get_item("imminent.pypdevs._component")
}

/// Returns the kind of `model`, if it is an `AtomicDEVS` or a `CoupledDEVS`.
pub fn find_model_kind(model: &Bound<'_, PyAny>) -> PyResult<Option<ModelKind>> {
    let Some(helpers) = find_helpers(model.py())? else { return Ok(None) };
    let Some(declarations) =
        helpers.call_method1("declare_ports", (model,))?.extract::<Option<Bound<'_, PyAny>>>()?
    else {
        return Ok(None);
    };
    Ok(Some(ModelKind {
        ports: Ports::from_declarations(&declarations, true)?.into(),
        create: create_component,
    }))
}

/// Returns the `Scenario` with the model and the options of `model`, if that is a `Simulator`.
pub fn read_simulator<'py>(model: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    find_helpers(model.py())?
        .map_or(Ok(None), |helpers| Ok(helpers.call_method1("convert_simulator", (model,))?.extract()?))
}

/// A child's index or `None` for the coupled model, and the index of a port.
type End = (Option<usize>, usize);

fn create_component(
    model: &Bound<'_, PyAny>,
    ports: &Arc<Ports>,
    context: &BuildContext,
) -> PyResult<AnyModel> {
    Ok(match build_coupled(model, ports, context)? {
        Some(coupled) => coupled.into_any(),
        None => DynamicModel(AtomicAdapter::new(model, ports, context)?).into_any(),
    })
}

/// Describes `model` to the kernel, if it is a `CoupledDEVS`.
pub fn build_coupled(
    model: &Bound<'_, PyAny>,
    ports: &Arc<Ports>,
    context: &BuildContext,
) -> PyResult<Option<UntypedCoupled>> {
    let Some(helpers) = find_helpers(model.py())? else { return Ok(None) };
    type Contents<'py> = (Vec<(String, Bound<'py, PyAny>)>, Vec<(End, End, Option<Bound<'py, PyAny>>)>);
    let Some((children, couplings)): Option<Contents<'_>> =
        helpers.call_method1("list_contents", (model, context.depth))?.extract()?
    else {
        return Ok(None);
    };
    let (mut coupled, mut ends) = (UntypedCoupled::new(ports.interface.clone()), Vec::new());
    for (name, child) in &children {
        let kind = find_model_kind(child)?
            .ok_or_else(|| DEVSException::new_err(format!("'{name}' is not a model")))?;
        let component = create_component(
            child,
            &kind.ports,
            &BuildContext { depth: context.depth + 1, ..context.clone() },
        )?;
        ends.push((coupled.add(name.clone(), component), kind.ports));
    }
    let own = (coupled.self_id(), ports.clone());
    for ((source, source_port), (target, target_port), function) in couplings {
        let [(source, source_ports), (target, target_ports)] =
            [source, target].map(|end| end.and_then(|it| ends.get(it)).unwrap_or(&own));
        let (from, to) = (PortId::new(source_port, 0), PortId::new(target_port, 0));
        let get_type = |ports: &Ports, is_input, port: PortId| {
            ports
                .get_list(if is_input { Direction::Input } else { Direction::Output })
                .ports()
                .get(port.position())?
                .message_type
        };
        let (sent, taken) =
            (get_type(source_ports, *source == own.0, from), get_type(target_ports, *target != own.0, to));
        let coupling = Coupling::new(source.port(from), target.port(to), Time::ZERO);
        if function.is_none() && (taken.is_none() || taken == sent) {
            coupled.connect(coupling);
            continue;
        }
        let function = function.as_ref().map(Tracked::new);
        coupled.connect_with_any(coupling, move |message| {
            call_model(|py| {
                let mut message = convert_message(py, message)?;
                if let Some(function) = &function {
                    message = function.bind(py).call1((Copier::default().copy_deeply(message)?,))?;
                }
                Ok(Payload::extract(&message, taken)?.as_message().boxed())
            })
        });
    }
    if context.is_classic {
        let parent = Tracked::new(model);
        let children = std::collections::HashMap::<_, _>::from_iter(
            ends.iter().zip(children).map(|(end, child)| (end.0, Tracked::new(&child.1))),
        );
        coupled.select(move |candidates| {
            call_model(|py| {
                select::call_select(
                    parent.bind(py),
                    &Vec::from_iter(candidates.iter().map(|it| children[&it.id].bind(py).clone())),
                )
            })
        });
    }
    Ok(Some(coupled))
}

/// The adapter from the kernel's calls to the methods of an `AtomicDEVS`.
pub struct AtomicAdapter {
    pub model: Tracked,
    times: Py<EventTimes>,
    ports: Arc<Ports>,
    /// The `Port` objects of the inputs and of the outputs.
    port_objects: [Tracked; 2],
    is_classic: bool,
    clock: Clock,
    /// `timeAdvance` often draws a random number, so it is called once for each transition.
    advance: Time,
    pickler: StatePickler,
}

impl AtomicAdapter {
    fn new(model: &Bound<'_, PyAny>, ports: &Arc<Ports>, context: &BuildContext) -> PyResult<AtomicAdapter> {
        let port_objects = [Tracked::new(&model.getattr("IPorts")?), Tracked::new(&model.getattr("OPorts")?)];
        let (times, ports, clock) = (EventTimes::of(model)?, ports.clone(), Clock::default());
        Ok(AtomicAdapter {
            model: Tracked::new(model),
            times,
            ports,
            port_objects,
            is_classic: context.is_classic,
            clock,
            advance: Time::INFINITY,
            pickler: StatePickler::new("imminent.pypdevs._pickling", context.add_python_component()),
        })
    }

    fn update_times(&mut self, py: Python<'_>, last_time: f64) -> PyResult<()> {
        let advance = get_time_advance(self.model.bind(py), self.clock.now().as_f64())?;
        self.times.get().set_last((last_time, 1));
        self.times.get().set_next((last_time + advance, 1));
        self.advance = round_to_tick(advance)?;
        Ok(())
    }

    fn apply(&mut self, kind: TransitionKind, elapsed: Time, x: Option<&Inputs<DynamicModel<Self>>>) {
        call_model(|py| {
            let inputs = x.map(|x| self.collect_inputs(py, x)).transpose()?;
            set_elapsed(self.model.bind(py), x.map(|_| elapsed.as_f64()))?;
            apply_transition(self.model.bind(py), kind, inputs.as_ref())?;
            self.update_times(py, self.clock.now().as_f64())
        });
    }

    fn collect_inputs<'py>(
        &self,
        py: Python<'py>,
        x: &Inputs<DynamicModel<Self>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (inputs, mut copier) = (PyDict::new(py), Copier::default());
        for (port, message) in x.all() {
            let (port, mut value) =
                (self.port_objects[0].bind(py).get_item(port.position())?, convert_message(py, message)?);
            if message.message_type() == OBJECT {
                value = copier.copy_deeply(value)?;
            }
            match inputs.get_item(&port)? {
                Some(_) if self.is_classic => {
                    return Err(DEVSException::new_err(format!(
                        "{port} got several messages at once, but Classic DEVS has one"
                    )));
                }
                Some(bag) => bag.cast::<PyList>()?.append(value)?,
                None if self.is_classic => inputs.set_item(port, value)?,
                None => inputs.set_item(port, [value])?,
            }
        }
        Ok(inputs)
    }
}

impl DynamicAtomic for AtomicAdapter {
    fn interface(&self) -> Arc<Interface> {
        self.ports.interface.clone()
    }

    fn initialize(&mut self, setup: &mut Setup) {
        call_model(|py| {
            let elapsed = extract_time(&self.model.bind(py).call_method0("_start_as_component")?)?;
            setup.set_elapsed(elapsed);
            self.update_times(py, setup.now().as_f64() - elapsed.as_f64())
        });
    }

    fn get_type_name(&self) -> String {
        Python::attach(|py| crate::error::get_type_name(self.model.bind(py)))
    }

    fn check_savable(&self) -> Result<(), String> {
        self.save().map(drop)
    }

    fn save(&self) -> Result<Vec<u8>, String> {
        let times = self.times.get();
        let saved = (self.advance, times.get_last(), times.get_next(), self.pickler.save(&self.model)?);
        postcard::to_vec(&saved).map_err(|error| error.to_string())
    }

    fn load(&mut self, state: &[u8], new_seed: Option<u64>) -> Result<(), String> {
        let (advance, last, next, pickle): (_, _, _, Vec<u8>) =
            postcard::from_bytes(state).map_err(|error| error.to_string())?;
        self.advance = advance;
        self.times.get().set_last(last);
        self.times.get().set_next(next);
        self.pickler.load(&self.model, &pickle, new_seed)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        self.pickler.list_fixed_parameters(&self.model, parameters);
    }

    fn restart_statistics(&mut self, start: Time) {
        call_model(|py| self.model.call_method1(py, "restartStatistics", (start.as_f64(),)).map(drop));
    }

    fn time_advance(&self) -> Time {
        self.advance
    }

    fn output(&self, y: &mut Outputs<DynamicModel<Self>>) {
        call_model(|py| {
            let (model, outputs) = (self.model.bind(py), self.port_objects[1].bind(py).cast::<PyList>()?);
            for (port, sent) in Vec::from_iter(compute_output(model)?.iter().flatten()) {
                let position = outputs
                    .iter()
                    .take(self.ports.interface.outputs.ports().len())
                    .position(|own| own.is(&port));
                let position = position.ok_or_else(|| {
                    DEVSException::new_err(format!("{port} is not an output port of the sender"))
                })?;
                let messages =
                    if self.is_classic { PyList::new(py, [sent])? } else { copy_to_list(model, &sent)? };
                for message in messages {
                    let port = PortId::new(position, 0);
                    self.ports.extract_message(Direction::Output, port, &message)?.send(port, y);
                }
            }
            Ok(())
        });
    }

    fn internal(&mut self) {
        self.apply(TransitionKind::Internal, Time::ZERO, None);
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<DynamicModel<Self>>) {
        self.apply(TransitionKind::External, elapsed, Some(x));
    }

    fn confluent(&mut self, x: &Inputs<DynamicModel<Self>>) {
        self.apply(TransitionKind::Confluent, Time::ZERO, Some(x));
    }

    fn results(&self, end: Time, out: &mut Results) {
        call_model(|py| {
            Reporter::collect(py, out, |reporter| {
                self.model.call_method1(py, "reportResults", (end.as_f64(), reporter)).map(drop)
            })
        });
    }
}

impl fmt::Debug for AtomicAdapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&call_model(|py| describe_value(&self.model.bind(py).getattr("state")?)))
    }
}
