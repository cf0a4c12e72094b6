//! Specifications of random hierarchies of [`HashingModel`]s, and their conversion to coupled models.

use imminent::prelude::*;
use imminent::{Handle, Model, Source, Target};
use proptest::collection::vec;
use proptest::prelude::{BoxedStrategy, Just, Strategy, any, prop_oneof};
use proptest::sample::Index;

use crate::hashing_model::{HashingModel, HashingState, PORT_COUNT, Timing, mix};

#[derive(Clone, Debug)]
pub enum ModelSpec {
    Atomic(HashingState),
    Coupled(CoupledSpec),
}

#[derive(Clone, Debug, Default)]
pub struct CoupledSpec {
    pub children: Vec<ModelSpec>,
    pub couplings: Vec<Coupling>,
    pub is_dynamic: bool,
    /// The argument of `select_by_hash`, if the model has a select function.
    pub select_seed: Option<u64>,
    /// The ranges of atomic children that are added as arrays.
    pub arrays: Vec<std::ops::Range<usize>>,
}

/// A child index, or `None` for the coupled model itself, and a port index.
pub type Endpoint = (Option<usize>, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coupling {
    pub from: Endpoint,
    pub to: Endpoint,
    pub delay: Time,
    /// Whether the coupling applies `mix` to each message.
    pub is_mapped: bool,
}

/// The maximum depth, the maximum children of a coupled model, the mean couplings from a child, and the maximum
/// internal transitions of an atomic model.
pub type SizeLimits = (u32, usize, usize, u32);

/// Generates hierarchies that shrink toward fewer levels, children, couplings and transitions.
pub fn generate_spec(
    limits: SizeLimits,
    timing: Timing,
    is_order_sensitive: bool,
) -> BoxedStrategy<CoupledSpec> {
    let (max_depth, max_children, mean_couplings, max_transitions) = limits;
    let mut child = (any::<u64>(), max_transitions / 2..=max_transitions)
        .prop_map(move |(seed, count)| HashingState::new(seed, timing, count, is_order_sensitive))
        .prop_map(ModelSpec::Atomic)
        .boxed();
    if max_depth > 0 {
        let inner_limits = (max_depth - 1, max_children, mean_couplings, max_transitions);
        let coupled = generate_spec(inner_limits, timing, is_order_sensitive).prop_map(ModelSpec::Coupled);
        child = prop_oneof![2 => child, 1 => coupled].boxed();
    }
    let transform =
        prop_oneof![10 => Just((0, false)), 1 => Just((0, true)), 1 => (1..4_u64, Just(false))].boxed();
    let fan_out = vec((0..PORT_COUNT, any::<Index>(), 0..PORT_COUNT, transform), 0..=2 * mean_couplings);
    let elements = (fan_out.clone(), vec((child, fan_out), 1..=max_children));
    let specs = elements.prop_map(|(input_fan_out, children)| {
        let (children, fan_outs): (Vec<ModelSpec>, Vec<_>) = children.into_iter().unzip();
        let mut couplings: Vec<Coupling> = Vec::new();
        for (source, fan_out) in std::iter::once(input_fan_out).chain(fan_outs).enumerate() {
            for (from_port, target, to_port, (tenths, is_mapped)) in fan_out {
                let from = (source.checked_sub(1), from_port);
                let to = (target.index(children.len() + 1).checked_sub(1), to_port);
                // Pass-through couplings often form cycles, so most are omitted.
                let is_omitted = from.0.is_none() && to.0.is_none() && from_port != to_port;
                if !is_omitted && !couplings.iter().any(|other| (other.from, other.to) == (from, to)) {
                    couplings.push(Coupling { from, to, delay: Time::new(0.1) * tenths, is_mapped });
                }
            }
        }
        CoupledSpec { children, couplings, ..CoupledSpec::default() }
    });
    specs.boxed()
}

impl CoupledSpec {
    /// Returns a copy with a delay on every coupling between its children, which gives its partitions lookahead.
    pub fn add_lookahead(&self) -> CoupledSpec {
        let add_delay = |&coupling: &Coupling| match coupling {
            Coupling { from: (Some(_), _), to: (Some(_), _), delay, .. } => {
                Coupling { delay: delay + Time::new(0.3), is_mapped: false, ..coupling }
            }
            _ => coupling,
        };
        CoupledSpec { couplings: self.couplings.iter().map(add_delay).collect(), ..self.clone() }
    }

    /// Returns a copy in which each child is nested in its own coupled model.
    pub fn nest_children(&self) -> CoupledSpec {
        let wrap = |child: &ModelSpec| {
            let child = match child {
                ModelSpec::Coupled(spec) => ModelSpec::Coupled(spec.nest_children()),
                atomic => atomic.clone(),
            };
            let endpoints = (0..PORT_COUNT)
                .flat_map(|port| [((None, port), (Some(0), port)), ((Some(0), port), (None, port))]);
            let couplings =
                endpoints.map(|(from, to)| Coupling { from, to, delay: Time::ZERO, is_mapped: false });
            ModelSpec::Coupled(CoupledSpec {
                children: vec![child],
                couplings: couplings.collect(),
                ..CoupledSpec::default()
            })
        };
        CoupledSpec { children: self.children.iter().map(wrap).collect(), ..self.clone() }
    }

    /// If `wraps_coupled` is set, wraps each coupled child as an atomic model where that is possible.
    pub fn build(&self, wraps_coupled: bool) -> Coupled<HashingPorts> {
        let mut model = Coupled::with_ports(HashingPorts);
        let ports = model.ports();
        let mut child_ports: Vec<PortHandles> = Vec::new();
        macro_rules! get_ports {
            ($child:expr) => {{
                let child: Handle<_> = $child;
                let sources = [child.single, child.several.at(0), child.several.at(1)];
                (sources, [child.one, child.many.at(0), child.many.at(1)])
            }};
        }
        macro_rules! add {
            ($index:expr, $child:expr) => {
                get_ports!(add_child(&mut model, $index, $child))
            };
        }
        for (index, child) in self.children.iter().enumerate() {
            if let Some(range) = self.arrays.iter().find(|range| range.start == index) {
                let children = self.children[range.clone()].to_vec();
                let array =
                    model.add_many(format!("c{index}"), range.len(), move |offset| match &children[offset] {
                        ModelSpec::Atomic(state) => HashingModel::<0>(state.clone()),
                        ModelSpec::Coupled(_) => panic!("an array holds atomic models"),
                    });
                child_ports.extend(array.iter().map(|element| get_ports!(element)));
            }
            if index < child_ports.len() {
                continue;
            }
            child_ports.push(match child {
                ModelSpec::Atomic(state) if index % 3 == 0 => add!(index, HashingModel::<0>(state.clone())),
                ModelSpec::Atomic(state) => add!(index, HashingModel::<1>(state.clone())),
                ModelSpec::Coupled(spec) => match wraps_coupled.then(|| spec.build(true).into_atomic()) {
                    Some(Ok(wrapped)) => add!(index, wrapped),
                    _ => add!(index, spec.build(wraps_coupled)),
                },
            });
        }
        let own_ports: PortHandles =
            (get_input_ports(&model), [ports.single, ports.several.at(0), ports.several.at(1)]);
        let get_ports = |child: Option<usize>| child.map_or(own_ports, |index| child_ports[index]);
        for &Coupling { from, to, delay, is_mapped } in &self.couplings {
            let (from, to) = (get_ports(from.0).0[from.1], get_ports(to.0).1[to.1]);
            if is_mapped {
                model.connect_with(from, to, |&value| mix(value))
            } else {
                model.connect_delayed(from, to, delay)
            }
        }
        model
    }
}

type PortHandles = ([Source<u64>; PORT_COUNT], [Target<u64>; PORT_COUNT]);

fn add_child<M: Model>(model: &mut Coupled<HashingPorts>, index: usize, child: M) -> Handle<M> {
    model.add(format!("c{index}"), child)
}

#[derive(Ports)]
#[input(one: u64, many[2]: u64)]
#[output(single: u64, several[2]: u64)]
pub struct HashingPorts;

pub fn get_input_ports(model: &Coupled<HashingPorts>) -> [Source<u64>; PORT_COUNT] {
    let ports = model.ports();
    [ports.one, ports.many.at(0), ports.many.at(1)]
}
