//! A naive simulator that follows the hierarchy for each message and scans every component at each step.

use std::collections::HashMap;

use imminent::{Deferral, Time};

use crate::hashing_model::{Bags, HashingState, mix};
use crate::hierarchy::{CoupledSpec, Coupling, Endpoint, ModelSpec};

/// An external input: a time, a port and a message.
pub type Input = (Time, usize, u64);

/// The observable behavior of a run.
#[derive(Debug, Default, PartialEq)]
pub struct RunRecord {
    /// The time, step, port and message of each output.
    pub rows: Vec<(Time, u64, usize, u64)>,
    /// The final states, by component index.
    pub states: Vec<HashingState>,
}

/// An atomic or a coupled model. A removed one keeps its index.
#[derive(Default)]
pub struct Node {
    pub name: String,
    pub path: String,
    /// The node of its parent, and its index among the children there.
    pub parent: Option<(usize, usize)>,
    pub children: Vec<usize>,
    pub couplings: Vec<Coupling>,
    pub is_dynamic: bool,
    select_seed: Option<u64>,
    pub is_removed: bool,
    pub state: Option<HashingState>,
    /// Classic DEVS leaves some components of a deferred phase for later steps, which are ordinary ones.
    is_activated: bool,
    last_time: Time,
    next_time: Time,
}

impl Node {
    fn get_next_step(&self) -> (Time, Deferral) {
        match &self.state {
            Some(state) if !self.is_removed && !self.is_activated && self.next_time == self.last_time => {
                (self.next_time, state.get_deferral())
            }
            Some(_) if !self.is_removed => (self.next_time, Deferral::None),
            _ => (Time::INFINITY, Deferral::None),
        }
    }
}

#[derive(Clone, Copy)]
struct Delivery {
    delivery_time: Time,
    /// The sender's component index. `None` denotes external input, and sorts first.
    sender: Option<usize>,
    /// The node at whose input it arrives, or `None` for an output of the top model.
    receiver: Option<usize>,
    port: usize,
    value: u64,
}

#[derive(Default)]
pub struct Reference {
    /// The top model is the first.
    pub nodes: Vec<Node>,
    /// The atomic nodes, by component index.
    components: Vec<usize>,
    pub now: Time,
    pub is_classic: bool,
    /// Whether random changes include couplings with functions, which a checkpoint cannot hold.
    pub adds_functions: bool,
    /// Whether a component has received its own output, which Classic DEVS forbids.
    pub has_self_coupling: bool,
}

pub fn select_by_hash<'a>(seed: u64, names: impl ExactSizeIterator<Item = &'a str>) -> usize {
    let count = names.len();
    names.flat_map(str::bytes).fold(seed, |hash, byte| mix(hash ^ u64::from(byte))) as usize % count
}

fn join_path(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

/// `inputs` must be sorted by time.
pub fn simulate(top: &CoupledSpec, inputs: &[Input]) -> RunRecord {
    Reference::new(top).run(inputs, |_, _| {})
}

impl Reference {
    pub fn new(top: &CoupledSpec) -> Reference {
        let mut reference = Reference::default();
        reference.add(None, String::new(), &ModelSpec::Coupled(top.clone()));
        let mut components = std::mem::take(&mut reference.components);
        components.sort_by_key(|&node| reference.find_scope(node).is_some());
        Reference { components, ..reference }
    }

    pub fn add(&mut self, parent: Option<usize>, name: String, spec: &ModelSpec) {
        let (index, path) =
            (self.nodes.len(), join_path(parent.map_or("", |it| &self.nodes[it].path), &name));
        let parent = parent.map(|parent| {
            self.nodes[parent].children.push(index);
            (parent, self.nodes[parent].children.len() - 1)
        });
        let node = Node { name, path, parent, last_time: self.now, ..Node::default() };
        match spec {
            ModelSpec::Atomic(state) => {
                self.nodes.push(Node {
                    state: Some(state.clone()),
                    next_time: self.now + state.get_time_advance(),
                    ..node
                });
                self.components.push(index);
            }
            &ModelSpec::Coupled(CoupledSpec {
                ref children, ref couplings, is_dynamic, select_seed, ..
            }) => {
                self.nodes.push(Node { couplings: couplings.clone(), is_dynamic, select_seed, ..node });
                for (position, child) in children.iter().enumerate() {
                    self.add(Some(index), format!("c{position}"), child);
                }
            }
        }
    }

    pub fn remove(&mut self, node: usize) {
        self.nodes[node].is_removed = true;
        let (parent, position) = self.nodes[node].parent.unwrap();
        self.nodes[parent].couplings.retain(|it| it.from.0 != Some(position) && it.to.0 != Some(position));
        for child in self.nodes[node].children.clone() {
            self.remove(child);
        }
    }

    /// Returns the innermost dynamic model that contains `node`.
    pub fn find_scope(&self, node: usize) -> Option<usize> {
        let (parent, _) = self.nodes[node].parent?;
        if self.nodes[parent].is_dynamic { Some(parent) } else { self.find_scope(parent) }
    }

    /// Returns the coupled model and the source at which a coupling of `level` that ends at `to` is continued.
    pub fn find_continuation(&self, level: usize, (child, port): Endpoint) -> Option<(usize, Endpoint)> {
        match child.map(|child| self.nodes[level].children[child]) {
            Some(node) => self.nodes[node].state.is_none().then_some((node, (None, port))),
            None => self.nodes[level].parent.map(|(parent, position)| (parent, (Some(position), port))),
        }
    }

    /// Follows the couplings that start at `from`, inside the coupled model `level`.
    fn route(&self, level: usize, from: Endpoint, message: Delivery, out: &mut Vec<Delivery>) {
        // A delayed message waits at the input of a dynamic model, whose couplings can change meanwhile.
        if from.0.is_none() && self.nodes[level].is_dynamic && message.delivery_time > self.now {
            return out.push(Delivery { receiver: Some(level), port: from.1, ..message });
        }
        for coupling in self.nodes[level].couplings.iter().filter(|coupling| coupling.from == from) {
            let message = Delivery {
                delivery_time: message.delivery_time + coupling.delay,
                receiver: coupling.to.0.map(|child| self.nodes[level].children[child]),
                port: coupling.to.1,
                value: if coupling.is_mapped { mix(message.value) } else { message.value },
                ..message
            };
            match self.find_continuation(level, coupling.to) {
                Some((level, from)) => self.route(level, from, message, out),
                None => out.push(message),
            }
        }
    }

    /// Returns the one component inside `node` that Classic DEVS selects for `step`.
    fn select(&self, node: usize, step: (Time, Deferral)) -> Option<usize> {
        let Node { children, select_seed, state, .. } = &self.nodes[node];
        if state.is_some() {
            return (self.nodes[node].get_next_step() == step).then_some(node);
        }
        let candidates =
            Vec::from_iter(children.iter().filter_map(|&child| Some((child, self.select(child, step)?))));
        let names = candidates.iter().map(|&(child, _)| self.nodes[child].name.as_str());
        let choice =
            select_seed.filter(|_| candidates.len() > 1).map_or(0, |seed| select_by_hash(seed, names));
        Some(candidates.get(choice)?.1)
    }

    /// At the end of each step, `change_structure` is called with each component that made a transition.
    pub fn run(
        &mut self,
        inputs: &[Input],
        mut change_structure: impl FnMut(&mut Reference, usize),
    ) -> RunRecord {
        let mut inputs = Vec::from_iter(inputs.iter().map(|&(delivery_time, port, value)| Delivery {
            delivery_time,
            sender: None,
            receiver: Some(0),
            port,
            value,
        }));
        let (mut record, mut previous_step, mut in_flight) =
            (RunRecord::default(), None, Vec::<Delivery>::new());
        loop {
            let arrival_time = in_flight
                .iter()
                .chain(&inputs)
                .map(|entry| entry.delivery_time)
                .min()
                .unwrap_or(Time::INFINITY);
            let steps = self.components.iter().map(|&node| self.nodes[node].get_next_step());
            let step @ (now, _) = steps.fold((arrival_time, Deferral::None), Ord::min);
            if !now.is_finite() {
                let existing =
                    self.components.iter().map(|&node| &self.nodes[node]).filter(|it| !it.is_removed);
                record.states = existing.map(|node| node.state.clone().unwrap()).collect();
                return record;
            }
            let number = previous_step.filter(|&(time, _)| time == now).map_or(0, |(_, number)| number + 1);
            (previous_step, self.now) = (Some((now, number)), now);
            let is_imminent = |&node: &usize| self.nodes[node].get_next_step() == step;
            let mut imminent = Vec::from_iter(self.components.iter().copied().filter(is_imminent));
            if self.is_classic {
                for node in imminent.drain(..) {
                    self.nodes[node].is_activated = true;
                }
                imminent.extend(self.select(0, (now, Deferral::None)).filter(|_| arrival_time > now));
            }

            let mut routed = Vec::new();
            in_flight.extend(inputs.extract_if(.., |entry| entry.delivery_time == now));
            for entry in in_flight.extract_if(.., |entry| entry.delivery_time == now) {
                match entry.receiver.map(|node| (node, &self.nodes[node])) {
                    Some((_, Node { is_removed: true, .. })) => {}
                    Some((level, Node { state: None, .. })) => {
                        self.route(level, (None, entry.port), entry, &mut routed)
                    }
                    _ => routed.push(entry),
                }
            }
            for &node in &imminent {
                let (sender, (level, position)) =
                    (self.components.iter().position(|&it| it == node), self.nodes[node].parent.unwrap());
                for (port, value) in self.nodes[node].state.as_ref().unwrap().get_outputs() {
                    let message = Delivery { delivery_time: now, sender, receiver: None, port, value };
                    self.route(level, (Some(position), port), message, &mut routed);
                }
            }
            in_flight.extend(routed.extract_if(.., |entry| entry.delivery_time > now));
            routed.sort_by_key(|entry| entry.sender);

            let mut bags: HashMap<usize, Bags> = HashMap::new();
            for Delivery { receiver, port, value, .. } in routed {
                match receiver {
                    Some(node) => bags.entry(node).or_default()[port].push(value),
                    None => record.rows.push((now, number, port, value)),
                }
            }
            let active = Vec::from_iter(
                self.components
                    .iter()
                    .copied()
                    .filter(|node| imminent.contains(node) || bags.contains_key(node)),
            );
            for &index in &active {
                let (node, was_imminent) = (&mut self.nodes[index], imminent.contains(&index));
                self.has_self_coupling |= was_imminent && bags.contains_key(&index);
                let (state, elapsed) =
                    (node.state.as_mut().unwrap(), (!was_imminent).then(|| now - node.last_time));
                state.apply_transition(was_imminent, elapsed, bags.remove(&index).unwrap_or_default());
                (node.last_time, node.next_time, node.is_activated) =
                    (now, now + state.get_time_advance(), false);
            }
            active.into_iter().for_each(|node| change_structure(self, node));
        }
    }
}
