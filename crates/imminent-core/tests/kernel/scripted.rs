//! Random hierarchies with dynamic models and select functions.
//!
//! The reference simulator draws valid changes as it runs, and records them in a script that the kernel's models replay.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use imminent::dynamic::{self, AnyModel, ChildId, Interface, PortId, UntypedCoupled};
use imminent::observe::{Component, Step};
use imminent::prelude::*;
use imminent::{Error, Model, Template};

use crate::hashing_model::{Bags, HashingState, PORT_COUNT, mix};
use crate::hierarchy::{CoupledSpec, Coupling, Endpoint, HashingPorts, ModelSpec};
use crate::reference::{Input, Reference, RunRecord, select_by_hash};

/// A child is referred to by its position.
#[derive(Clone, Debug)]
enum Change {
    /// It has the index of a child of the top model, which is copied.
    Add(usize),
    Remove(usize),
    Connect(Coupling),
    Disconnect(Endpoint, Endpoint),
}

struct Script {
    top: CoupledSpec,
    /// The changes that each component requests, by its path and its number of transitions.
    changes: HashMap<(String, usize), Vec<Change>>,
}

/// A model's state holds only an index into this list, so that it can be saved.
static SCRIPTS: Mutex<Vec<Arc<Script>>> = Mutex::new(Vec::new());

fn get_script(index: usize) -> Arc<Script> {
    SCRIPTS.lock().unwrap()[index].clone()
}

/// Returns a copy in which some coupled models are dynamic, or have a select function.
pub fn mark_models(spec: &CoupledSpec, seed: u64, has_dynamic: bool, has_select: bool) -> CoupledSpec {
    let mark_child = |(child, index): (&ModelSpec, u64)| match child {
        ModelSpec::Coupled(inner) => {
            ModelSpec::Coupled(mark_models(inner, mix(seed ^ index), has_dynamic, has_select))
        }
        atomic => atomic.clone(),
    };
    let is_self_coupling =
        |it: &Coupling| it.from.0.is_some() && it.from.0 == it.to.0 && it.delay == Time::ZERO;
    CoupledSpec {
        arrays: Vec::new(),
        children: spec.children.iter().zip(1..).map(mark_child).collect(),
        couplings: spec
            .couplings
            .iter()
            .copied()
            .filter(|it| !(has_select && is_self_coupling(it)))
            .collect(),
        is_dynamic: has_dynamic && seed.is_multiple_of(2),
        select_seed: (has_select && !seed.is_multiple_of(3)).then_some(seed),
    }
}

/// Runs the reference simulator. It adds copies of the top model's children, until it has `max_node_count` nodes.
/// Returns the index of the script.
pub fn record_script(
    reference: &mut Reference,
    spec: &CoupledSpec,
    inputs: &[Input],
    max_node_count: usize,
) -> (usize, RunRecord) {
    let mut script = Script { top: spec.clone(), changes: HashMap::new() };
    let record = reference.run(inputs, |reference, requester| {
        let node = &reference.nodes[requester];
        let Some(scope) = reference.find_scope(requester).filter(|_| !node.is_removed) else { return };
        let state = node.state.as_ref().unwrap();
        let (key, mut seed) = ((node.path.clone(), state.history.len()), state.get_hash());
        let mut draw = |count: usize| {
            seed = mix(seed);
            seed as usize % count
        };
        let mut changes = Vec::new();
        for _ in 0..draw(4) {
            let can_add = reference.nodes.len() < max_node_count;
            changes.extend(apply_random_change(
                reference,
                scope,
                can_add.then_some(&spec.children),
                &mut draw,
            ));
        }
        script.changes.insert(key, changes);
    });
    let mut scripts = SCRIPTS.lock().unwrap();
    scripts.push(Arc::new(script));
    (scripts.len() - 1, record)
}

fn apply_random_change(
    reference: &mut Reference,
    scope: usize,
    templates: Option<&Vec<ModelSpec>>,
    draw: &mut impl FnMut(usize) -> usize,
) -> Option<Change> {
    let children = reference.nodes[scope].children.clone();
    let existing =
        Vec::from_iter((0..children.len()).filter(|&child| !reference.nodes[children[child]].is_removed));
    match draw(10) {
        0..3 => {
            let index = draw(templates?.len());
            let number =
                children.iter().filter(|&&child| reference.nodes[child].name.starts_with('n')).count();
            reference.add(Some(scope), format!("n[{number}]"), &templates?[index]);
            Some(Change::Add(index))
        }
        // Larger models shrink faster, so that none dies out or grows for long.
        3..6 if draw(8) < existing.len().saturating_sub(1) => {
            let position = existing[draw(existing.len())];
            reference.remove(children[position]);
            Some(Change::Remove(position))
        }
        6 => {
            let couplings = &mut reference.nodes[scope].couplings;
            let Coupling { from, to, .. } = *couplings.get(draw(couplings.len() + 1))?;
            couplings.retain(|other| (other.from, other.to) != (from, to));
            Some(Change::Disconnect(from, to))
        }
        _ => {
            let [from, to] =
                [(); 2].map(|()| (existing.get(draw(existing.len() + 1)).copied(), draw(PORT_COUNT)));
            let (delay, is_mapped) =
                [(0, false), (0, false), (0, reference.adds_functions), (1, false), (7, false)][draw(5)];
            let coupling = Coupling { from, to, delay: Time::new(0.1) * delay, is_mapped };
            let is_invalid = reference.nodes[scope].couplings.contains(&coupling)
                || (reference.is_classic && from.0 == to.0)
                || leads_to(reference, scope, to, (scope, from));
            reference.nodes[scope].couplings.extend((!is_invalid).then_some(coupling));
            (!is_invalid).then_some(Change::Connect(coupling))
        }
    }
}

/// Returns whether couplings alone lead from `to` in the coupled model `level` to `goal`.
fn leads_to(reference: &Reference, level: usize, to: Endpoint, goal: (usize, Endpoint)) -> bool {
    reference.find_continuation(level, to).is_some_and(|(level, from)| {
        let mut couplings = reference.nodes[level].couplings.iter().filter(|it| it.from == from);
        (level, from) == goal || couplings.any(|it| leads_to(reference, level, it.to, goal))
    })
}

/// `IS_DYNAMIC` is whether a dynamic model contains it.
#[derive(Ports, serde::Serialize, serde::Deserialize)]
#[checkpoint]
#[input(one: u64, many[2]: u64)]
#[output(single: u64, several[2]: u64)]
struct ScriptedModel<const IS_DYNAMIC: bool> {
    state: HashingState,
    path: String,
    script: usize,
}

impl<const IS_DYNAMIC: bool> std::fmt::Debug for ScriptedModel<IS_DYNAMIC> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.state.get_hash())
    }
}

impl<const IS_DYNAMIC: bool> ScriptedModel<IS_DYNAMIC> {
    fn collect_bags(x: &Inputs<Self>) -> Bags {
        [x.one.iter(), x.many.at(0).iter(), x.many.at(1).iter()].map(|bag| bag.copied().collect())
    }
}

fn get_port(index: usize) -> PortId {
    PortId::new(index.min(1), index.saturating_sub(1))
}

impl<const IS_DYNAMIC: bool> Atomic for ScriptedModel<IS_DYNAMIC> {
    const CHANGES_STRUCTURE: bool = true;

    fn changes_structure(&self) -> bool {
        IS_DYNAMIC
    }

    fn initialize(&mut self, setup: &mut Setup) {
        self.path = setup.path();
    }

    fn time_advance(&self) -> Time {
        self.state.get_time_advance()
    }

    fn deferral(&self) -> Deferral {
        self.state.get_deferral()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.state.get_outputs().for_each(|(port, value)| y.send_any(get_port(port), &value));
    }

    fn internal(&mut self) {
        self.state.apply_transition(true, None, Default::default());
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.state.apply_transition(false, Some(elapsed), Self::collect_bags(x));
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.state.apply_transition(true, None, Self::collect_bags(x));
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("transitions", self.state.history.len());
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        let mut structure = structure.untyped();
        // A deserialized handle refers to a position in the requester's dynamic model.
        let get_handle =
            |position: Option<usize>| serde_json::from_value::<ChildId>(position.into()).unwrap();
        let resolve = |(child, port): Endpoint| get_handle(child).port(get_port(port));
        for change in &get_script(self.script).changes[&(self.path.clone(), self.state.history.len())] {
            match *change {
                Change::Add(index) => {
                    let template: Template<usize, AnyModel> = serde_json::from_value(0.into()).unwrap();
                    structure.add_from(template, None, index);
                }
                Change::Remove(position) => structure.remove(get_handle(Some(position))),
                Change::Connect(Coupling { from, to, is_mapped: true, .. }) => {
                    structure.connect_with(resolve(from), resolve(to), |&value: &u64| mix(value));
                }
                Change::Connect(Coupling { from, to, delay, .. }) => {
                    structure.connect(dynamic::Coupling::new(resolve(from), resolve(to), delay));
                }
                Change::Disconnect(from, to) => structure.disconnect(resolve(from), resolve(to)),
            }
        }
    }
}

fn build_child(script: usize, spec: &ModelSpec, is_dynamic: bool) -> AnyModel {
    let path = String::new();
    match spec.clone() {
        ModelSpec::Atomic(state) if is_dynamic => ScriptedModel::<true> { state, path, script }.into_any(),
        ModelSpec::Atomic(state) => ScriptedModel::<false> { state, path, script }.into_any(),
        ModelSpec::Coupled(spec) => build_coupled(script, &spec, is_dynamic).into_any(),
    }
}

fn build_coupled(script: usize, spec: &CoupledSpec, is_dynamic: bool) -> UntypedCoupled {
    let mut model = UntypedCoupled::new(Interface::of(&HashingPorts));
    if spec.is_dynamic {
        model.set_dynamic();
        model.template("n", move |&index: &usize| {
            build_child(script, &get_script(script).top.children[index], true)
        });
    }
    if let Some(seed) = spec.select_seed {
        model.select(move |candidates| select_by_hash(seed, candidates.iter().map(|it| it.name.as_str())));
    }
    let add_child = |(index, child)| {
        model.add(format!("c{index}"), build_child(script, child, is_dynamic || spec.is_dynamic))
    };
    let children = Vec::from_iter(spec.children.iter().enumerate().map(add_child));
    for &Coupling { from, to, delay, is_mapped } in &spec.couplings {
        let [from, to] = [from, to]
            .map(|(child, port)| child.map_or(model.self_id(), |it| children[it]).port(get_port(port)));
        match is_mapped {
            true => model.connect_with(from, to, |&value: &u64| mix(value)),
            false => model.connect(dynamic::Coupling::new(from, to, delay)),
        }
    }
    model
}

pub fn build_model(script: usize) -> UntypedCoupled {
    build_coupled(script, &get_script(script).top, false)
}

pub fn create_simulation(script: usize, inputs: &[Input], settings: Settings) -> Simulation {
    let mut simulation = Simulation::with_settings(build_model(script), settings).unwrap();
    inputs
        .iter()
        .for_each(|&(time, port, value)| simulation.inject_any(time, get_port(port), &value).unwrap());
    simulation
}

fn get_state(component: Component<'_>) -> HashingState {
    let dynamic = component.state::<ScriptedModel<true>>().map(|model| &model.state);
    dynamic.unwrap_or_else(|| &component.state::<ScriptedModel<false>>().unwrap().state).clone()
}

/// Asserts that the kernel agrees with the reference simulator, with an observer and without one.
pub fn assert_agrees_with_the_reference(
    spec: &CoupledSpec,
    inputs: &[Input],
    settings: Settings,
    max_node_count: usize,
) {
    let mut reference = Reference::new(spec);
    (reference.is_classic, reference.adds_functions) = (settings.is_classic, true);
    let (script, expected) = record_script(&mut reference, spec, inputs, max_node_count);
    if let Err(error) = Simulation::with_settings(build_model(script), settings) {
        return assert!(settings.is_classic && error.to_string().contains("coupled to itself"), "{error}");
    }
    let [mut observed, mut unobserved] = [(); 2].map(|()| create_simulation(script, inputs, settings));
    let (mut rows, mut removed, mut count) = (Vec::new(), HashMap::new(), observed.components().len());
    let result = observed.run_with(&mut |step: &Step| {
        for output in step.outputs() {
            let port = output.port.position() + output.port.element();
            rows.push((step.time(), step.number(), port, *output.message.downcast_ref::<u64>().unwrap()));
        }
        removed.extend(step.removed().map(|component| (component.path(), get_state(component))));
        for component in step.added() {
            assert_eq!(component.index(), count);
            count += 1;
        }
    });
    assert_eq!(unobserved.run(), result);
    if reference.is_classic && reference.has_self_coupling {
        return assert!(
            matches!(result, Err(Error::Model { cause, .. }) if cause.contains("back to the sender"))
        );
    }
    assert_eq!(result, Ok(StopReason::NoPendingEvents));
    assert_eq!(RunRecord { rows, states: observed.components().map(get_state).collect() }, expected);
    assert_eq!(Vec::from_iter(unobserved.components().map(get_state)), expected.states);

    let atomic = || reference.nodes.iter().filter_map(|node| Some((node, node.state.clone()?)));
    assert_eq!(
        removed,
        atomic().filter(|it| it.0.is_removed).map(|(node, state)| (node.path.clone(), state)).collect()
    );
    for (node, state) in atomic() {
        let found = unobserved.find(&node.path).and_then(|it| unobserved.component(it.index()));
        assert_eq!(found.map(get_state), (!node.is_removed).then_some(state));
    }
    let transition_count: usize = atomic().map(|(_, state)| state.history.len()).sum();
    let results = unobserved.results().unwrap();
    let totals = results.iter().filter(|(key, _)| key.ends_with("transitions") || key.ends_with(".sum"));
    assert_eq!(totals.map(|(_, value)| value.as_f64().unwrap()).sum::<f64>(), transition_count as f64);
    assert_eq!(unobserved.transitions(), transition_count as u64);
}
