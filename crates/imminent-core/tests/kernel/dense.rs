//! Steps with many active components: the dense path for regular arrays, and transitions that are grouped by type.
//!
//! An observed run always takes the general path.

use std::cell::RefCell;

use imminent::Error;
use imminent::observe::Step;
use imminent::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::hashing_model::{HashingState, PORT_COUNT, Timing, mix};
use crate::hierarchy::{CoupledSpec, Coupling, ModelSpec};
use crate::properties::{
    Case, assert_agrees_with_the_reference, collect_states, create_config, create_simulation,
};

/// Generates two arrays with a few single components between them, which form a ring with the same couplings from each
/// component. The first single one also broadcasts, and some couplings leave the model or have a delay.
fn generate_regular_cases() -> impl Strategy<Value = Case> {
    let timing = (0..3_u64, select(&[0, 2, 30, 100]));
    let stencil = vec((select(&[0, 0, 0, 1, 2]), -9..=9_isize, 0..PORT_COUNT), 0..7);
    let lengths = (0..100_usize, 1..4_usize, 130..200_usize);
    let irregular = vec((0..130_usize, 1..PORT_COUNT, any::<bool>()), 0..3);
    let inputs = vec(((0..8_u64).prop_map(Time::whole), 0..1_usize, any::<u64>()), 0..2);
    (any::<u64>(), timing, stencil, lengths, irregular, inputs).prop_map(
        |(seed, (period, noise), stencil, (first, singles, second), irregular, inputs)| {
            let count = first + singles + second;
            let create_child = |index: usize| {
                let timing = if index == first { Timing::Tenths } else { Timing::Clocked { period, noise } };
                ModelSpec::Atomic(HashingState::new(seed ^ index as u64, timing, 6, true))
            };
            let mut couplings = Vec::new();
            let mut connect = |from, to, delay| {
                if !couplings.iter().rev().take(200).any(|it: &Coupling| (it.from, it.to) == (from, to)) {
                    couplings.push(Coupling { from, to, delay, is_mapped: false });
                }
            };
            for sender in (0..count).filter(|&sender| sender != first) {
                for &(from_port, distance, to_port) in &stencil {
                    let receiver = (sender + count).wrapping_add_signed(distance) % count;
                    connect((Some(sender), from_port), (Some(receiver), to_port), Time::ZERO);
                }
                for &(_, port, is_delayed) in irregular.iter().filter(|it| it.0 == sender) {
                    let (to, delay) =
                        if is_delayed { (Some(first), Time::whole(1)) } else { (None, Time::ZERO) };
                    connect((Some(sender), port), (to, 0), delay);
                }
            }
            for receiver in 0..count {
                // The broadcast on port 1 also reaches its sender.
                for port in (0..2).filter(|&port| receiver != first || port == 1) {
                    connect((Some(first), port), (Some(receiver), receiver / 90 % PORT_COUNT), Time::ZERO);
                }
            }
            connect((None, 0), (Some(count - 1), 0), Time::ZERO);
            let arrays = [0..first, first + singles..count].into_iter().filter(|it| !it.is_empty()).collect();
            let children = (0..count).map(create_child).collect();
            Case { spec: CoupledSpec { children, couplings, arrays, ..CoupledSpec::default() }, inputs }
        },
    )
}

proptest! {
    #![proptest_config(create_config(40))]

    #[test]
    fn regular_arrays_agree_with_the_reference(case in generate_regular_cases()) {
        assert_agrees_with_the_reference(&case);

        let [mut interrupted, mut observed] = [(); 2].map(|()| create_simulation(&case.spec, &case.inputs, false));
        for stop_time in [1.0, 1.5, 4.0, 100.0].map(Time::new) {
            prop_assert_eq!(interrupted.run_until(stop_time), observed.run_until_with(stop_time, &mut |_: &Step| {}));
            prop_assert_eq!(collect_states(&interrupted), collect_states(&observed));
            prop_assert_eq!(interrupted.next_time(), observed.next_time());
        }
    }
}

thread_local! {
    /// The index of each `Relay` that has made a transition, in order.
    static TRANSITION_ORDER: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Sends its value in a message that owns heap memory, and mixes what it receives into that value.
#[derive(Clone, Debug, Ports)]
#[input(input: Vec<u64>)]
#[output(output: Vec<u64>)]
struct Relay<const KIND: u8> {
    index: usize,
    value: u64,
    /// It is passive in half of the states if this is `None`.
    time_advance: Option<Time>,
    /// Whether a transition fails once it has made two.
    fails: bool,
    transition_count: u32,
}

impl<const KIND: u8> Relay<KIND> {
    fn new(index: usize) -> Self {
        Relay { index, value: mix(index as u64), time_advance: None, fails: false, transition_count: 0 }
    }

    fn apply_transition(&mut self, terms: impl Iterator<Item = u64>) {
        if self.fails && self.transition_count >= 2 {
            fail!("relay {} fails", self.index);
        }
        self.value = terms.fold(mix(self.value), |value, term| mix(value ^ term));
        self.transition_count += 1;
        TRANSITION_ORDER.with_borrow_mut(|order| order.push(self.index));
    }
}

impl<const KIND: u8> Atomic for Relay<KIND> {
    fn time_advance(&self) -> Time {
        self.time_advance.unwrap_or(if self.value & 1 == 0 { Time::whole(1) } else { Time::INFINITY })
    }

    fn output(&self, y: &mut Outputs<Self>) {
        let count = if (self.value >> 8).is_multiple_of(500) { 3 } else { 1 };
        y.output.send_all((0..count).map(|offset| vec![self.value, offset]));
    }

    fn internal(&mut self) {
        self.apply_transition([].into_iter());
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.apply_transition(x.input.iter().flatten().copied().chain([elapsed.ticks()]));
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.apply_transition(x.all().map(|(_, message)| message.downcast_ref::<Vec<u64>>().unwrap()[0]));
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("value", self.value);
    }
}

const RELAY_COUNT: usize = 200;
const DISTANCES: [usize; 3] = [1, 7, RELAY_COUNT - 2];

fn create_ring(create_relay: impl Fn(usize) -> Relay<0> + 'static, settings: Settings) -> Simulation {
    let mut model = Coupled::new();
    let relays = model.add_many("relay", RELAY_COUNT, create_relay);
    model.connect_each(0..RELAY_COUNT, move |index| {
        DISTANCES.map(|distance| (relays.at(index).output, relays.at((index + distance) % RELAY_COUNT).input))
    });
    Simulation::with_settings(model, settings).unwrap()
}

/// The final values and the transition count of a run, and whether the transitions of its first step were ascending.
type Outcome = (Result<(Vec<imminent::Value>, u64), Error>, bool);

fn run_relays(mut simulation: Simulation, is_observed: bool) -> Outcome {
    TRANSITION_ORDER.take();
    let until = Time::whole(20);
    let result = if is_observed {
        simulation.run_until_with(until, &mut |_: &Step| {})
    } else {
        simulation.run_until(until)
    };
    let collect_values = || simulation.results().unwrap().iter().map(|(_, value)| value.clone()).collect();
    (result.map(|_| (collect_values(), simulation.transitions())), TRANSITION_ORDER.take()[..100].is_sorted())
}

#[test]
fn the_dense_path_gives_the_results_of_the_general_path() {
    let [dense, general] =
        [false, true].map(|it| run_relays(create_ring(Relay::new, Settings::default()), it));
    assert_eq!(dense.0, general.0);
    assert!(dense.0.unwrap().1 > 3000);
    // Only the dense path orders transitions by the sizes of their bags.
    assert_eq!((dense.1, general.1), (false, true));
}

#[test]
fn the_dense_path_reports_the_failure_of_the_lowest_component() {
    for seed in 0..10 {
        let create_relay = move |index| Relay {
            fails: mix(seed << 32 | index as u64).is_multiple_of(9),
            ..Relay::new(index)
        };
        let [dense, general] =
            [false, true].map(|it| run_relays(create_ring(create_relay, Settings::default()), it).0);
        assert!(matches!(dense, Err(Error::Model { .. })));
        assert_eq!(dense, general);
    }
}

#[test]
fn the_dense_path_detects_a_zero_time_loop() {
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 1000;
    let ring = create_ring(|index| Relay { time_advance: Some(Time::ZERO), ..Relay::new(index) }, settings);
    assert!(matches!(run_relays(ring, false).0, Err(Error::ZeroTimeLoop { .. })));
}

#[test]
fn transitions_that_are_grouped_by_type_give_the_same_results() {
    let mut model = Coupled::new();
    macro_rules! add {
        ($index:expr, $kind:literal) => {{
            let relay = model.add(format!("relay{}", $index), Relay::<$kind>::new($index));
            (relay.output, relay.input)
        }};
    }
    let ports = Vec::from_iter((0..RELAY_COUNT).map(|index| match index % 4 {
        0 => add!(index, 0),
        1 => add!(index, 1),
        2 => add!(index, 2),
        _ => add!(index, 3),
    }));
    for (index, distance) in (0..RELAY_COUNT).flat_map(|index| DISTANCES.map(|distance| (index, distance))) {
        model.connect(ports[index].0, ports[(index + distance) % RELAY_COUNT].1);
    }
    let (results, is_ascending) = run_relays(Simulation::new(model).unwrap(), false);
    assert_eq!(results, run_relays(create_ring(Relay::new, Settings::default()), true).0);
    assert!(!is_ascending);
}
