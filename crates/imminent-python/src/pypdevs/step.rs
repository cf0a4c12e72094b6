//! One step of a `Simulator`: outputs, routing and transitions, in PythonPDEVS's order.

use std::collections::hash_map::{Entry, HashMap};

use imminent::observe::TransitionKind;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::copy::{Copier, CopyMethod};
use super::event_list::{EventList, round_time};
use super::model::{
    EventTimes, Timestamp, apply_transition, compute_output, copy_to_list, get_time_advance, set_elapsed,
};
use super::{DEVSException, select};
use crate::cpython::is_unique;

/// The number of steps at one time that counts as a zero-time loop, on top of 16 for each model.
const MAX_STEPS_PER_INSTANT: usize = 1_000_000;

pub struct Submodel {
    pub object: Py<PyAny>,
    pub times: Py<EventTimes>,
    pub is_imminent: bool,
    /// The messages of the current step, by port.
    pub inputs: Option<Py<PyDict>>,
}

/// The end of a chain of couplings: the index of a model, its port, and the composed transfer function. A listener has
/// no model, and is called with each message.
type Receiver = (Option<usize>, Py<PyAny>, Option<Py<PyAny>>);

#[derive(Default)]
pub struct State {
    /// By `model_id`. A removed model leaves a gap.
    pub models: Vec<Option<Submodel>>,
    pub events: EventList,
    /// By the address of an output port, which the entry keeps alive.
    pub routes: HashMap<usize, (Py<PyAny>, Vec<Receiver>), foldhash::fast::FixedState>,
    /// The models that make a transition in this step, in the order in which they do.
    pub active: Vec<usize>,
    pub copier: Copier,
    pub clock: Timestamp,
    pub step_count_at_time: usize,
    pub is_minimal: bool,
    pub is_classic: bool,
    /// Whether the step delivers input from outside, which is a list of messages even in Classic DEVS.
    pub is_interrupt: bool,
    /// It stays set if a step raises an exception.
    pub is_inside_step: bool,
    /// Called with the name of a tracer's method and the model, after each transition.
    pub trace: Option<Py<PyAny>>,
}

impl State {
    /// Executes one step, which delivers `input` if there is one. Returns the models that made a transition if
    /// `lists_models`.
    pub fn execute_step<'py>(
        &mut self,
        py: Python<'py>,
        input: Option<(f64, Bound<'py, PyAny>, Bound<'py, PyList>)>,
        lists_models: bool,
    ) -> PyResult<Vec<Py<PyAny>>> {
        if std::mem::replace(&mut self.is_inside_step, true) {
            return Err(DEVSException::new_err(
                "the simulation cannot continue after an exception in a model",
            ));
        }
        let timestamp = input.as_ref().map_or_else(|| self.events.find_next(), |input| (input.0, 1));
        self.advance_clock(timestamp)?;
        self.is_interrupt = input.is_some();
        match input {
            Some((_, port, messages)) => self.route(&port, &messages, &port)?,
            None => self.compute_outputs(py)?,
        }
        let mut models = Vec::new();
        for position in 0..self.active.len() {
            let index = self.active[position];
            self.apply_transition(py, index)?;
            models.extend(lists_models.then(|| self.get_model(index).object.clone_ref(py)));
        }
        self.active.clear();
        self.is_inside_step = false;
        Ok(models)
    }

    fn get_model(&mut self, index: usize) -> &mut Submodel {
        self.models[index].as_mut().expect("a removed model has no event and no input")
    }

    fn advance_clock(&mut self, (time, age): Timestamp) -> PyResult<()> {
        let time = if self.is_minimal { time } else { round_time(time) };
        self.step_count_at_time = if time == self.clock.0 { self.step_count_at_time + 1 } else { 0 };
        self.clock = (time, age);
        if self.step_count_at_time > MAX_STEPS_PER_INSTANT + 16 * self.models.len() {
            return Err(DEVSException::new_err(format!(
                "time cannot advance past {time}: there is a zero-time loop"
            )));
        }
        Ok(())
    }

    fn compute_outputs(&mut self, py: Python<'_>) -> PyResult<()> {
        let mut imminent = smallvec::SmallVec::<usize, 4>::new();
        while let Some(index) = self.events.pop_imminent(self.clock) {
            imminent.push(index);
        }
        if self.is_classic && imminent.len() > 1 {
            let selected = select::select_one(
                imminent
                    .iter()
                    .map(|&index| (index, self.get_model(index).object.bind(py).clone()))
                    .collect(),
            )?;
            // The others wait for the next age.
            for &index in imminent.iter().filter(|&&index| index != selected) {
                let times = self.get_model(index).times.get();
                let next = (times.get_next().0, times.get_next().1 + 1);
                times.set_next(next);
                self.events.schedule(index, next);
            }
            imminent.retain(|index| *index == selected);
        }
        for index in imminent {
            let model = self.get_model(index);
            let (object, is_active) = (model.object.bind(py).clone(), model.inputs.is_some());
            model.is_imminent = true;
            self.active.extend((!is_active).then_some(index));
            let output = compute_output(&object)?;
            if self.trace.is_some() {
                object.setattr(intern!(py, "my_output"), self.convert_to_bags(py, output.as_ref())?)?;
            }
            // A transfer function could change the dictionary, which an iteration of that would not survive.
            let items: smallvec::SmallVec<_, 2> = output.into_iter().flatten().collect();
            for (port, messages) in items {
                self.route(&port, &messages, &object)?;
            }
        }
        Ok(())
    }

    /// Returns a dictionary from port to a list of messages, for tracers.
    fn convert_to_bags<'py>(
        &self,
        py: Python<'py>,
        by_port: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let bags = by_port.map_or_else(|| Ok(PyDict::new(py)), |by_port| by_port.copy())?;
        if self.is_classic && !self.is_interrupt {
            bags.iter().try_for_each(|(port, message)| bags.set_item(port, [message]))?;
        }
        Ok(bags)
    }

    /// Delivers what `sender` has put on `port`.
    fn route<'py>(
        &mut self,
        port: &Bound<'py, PyAny>,
        sent: &Bound<'py, PyAny>,
        sender: &Bound<'py, PyAny>,
    ) -> PyResult<()> {
        let (py, address, is_single) =
            (port.py(), port.as_ptr().addr(), self.is_classic && !self.is_interrupt);
        let (_, receivers) = match self.routes.entry(address) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let receivers =
                    py.import("imminent.pypdevs._routes")?.call_method1("find_receivers", (port,))?;
                entry.insert((port.clone().unbind(), receivers.extract()?))
            }
        };
        for (position, (index, target, function)) in receivers.iter().enumerate() {
            // The last receiver can have the sender's list itself, if the sender has not kept it.
            let is_movable =
                position + 1 == receivers.len() && is_unique(sent) && sent.is_exact_instance_of::<PyList>();
            let mut received =
                if is_single || is_movable { sent.clone() } else { copy_to_list(sender, sent)?.into_any() };
            if let Some(function) = function {
                let mut transfer = |message| function.bind(py).call1((self.copier.copy_deeply(message)?,));
                received = match is_single {
                    true => transfer(received)?,
                    false => PyList::new(
                        py,
                        received.try_iter()?.map(|it| transfer(it?)).collect::<PyResult<Vec<_>>>()?,
                    )?
                    .into_any(),
                };
            }
            let Some(index) = *index else {
                target.call1(py, (received,))?;
                continue;
            };
            let Some(Some(model)) = self.models.get_mut(index) else { continue };
            self.active.extend((model.inputs.is_none() && !model.is_imminent).then_some(index));
            model.is_imminent &= !is_single;
            let is_first = model.inputs.is_none();
            let inputs = model.inputs.get_or_insert_with(|| PyDict::new(py).unbind()).bind(py);
            match if is_first || is_single { None } else { inputs.get_item(target)? } {
                Some(earlier) => drop(earlier.call_method1(intern!(py, "extend"), (received,))?),
                None => inputs.set_item(target, received)?,
            }
        }
        Ok(())
    }

    /// Applies the transition of an active model, and schedules it.
    fn apply_transition(&mut self, py: Python<'_>, index: usize) -> PyResult<()> {
        let model = self.get_model(index);
        let (is_imminent, inputs) =
            (std::mem::take(&mut model.is_imminent), model.inputs.take().map(|it| it.into_bound(py)));
        if let Some(inputs) = inputs.as_ref().filter(|_| self.copier.method != CopyMethod::None) {
            for (port, received) in inputs {
                let copy = match self.is_classic && !self.is_interrupt {
                    true => self.copier.copy_message(received.clone())?,
                    false => self.copier.copy_bag(received.clone().cast_into()?)?,
                };
                if !copy.is(&received) {
                    inputs.set_item(port, copy)?;
                }
            }
        }
        let traced_inputs =
            self.trace.as_ref().map(|_| self.convert_to_bags(py, inputs.as_ref())).transpose()?;
        let Submodel { object, times, .. } = self.models[index].as_ref().expect("an active model exists");
        let (object, times, (now, age)) = (object.bind(py), times.get(), self.clock);
        let (kind, method, elapsed) = match (is_imminent, &inputs) {
            (_, None) => (TransitionKind::Internal, "traceInternal", 0.0),
            (true, _) => (TransitionKind::Confluent, "traceConfluent", 0.0),
            (false, _) => (TransitionKind::External, "traceExternal", now - times.get_last().0),
        };
        if inputs.is_some() || !self.is_minimal {
            set_elapsed(object, inputs.as_ref().map(|_| elapsed))?;
        }
        apply_transition(object, kind, inputs.as_ref())?;
        let advance = get_time_advance(object, now)?;
        let is_new_time = if self.is_minimal { now > times.get_last().0 } else { advance > 0.0 };
        let next = (now + advance, if is_new_time { 1 } else { age + 1 });
        times.set_last(self.clock);
        times.set_next(next);
        self.events.schedule(index, next);
        if let Some((trace, inputs)) = self.trace.as_ref().zip(traced_inputs) {
            object.setattr(intern!(py, "my_input"), inputs)?;
            trace.call1(py, (method, object))?;
        }
        Ok(())
    }
}
