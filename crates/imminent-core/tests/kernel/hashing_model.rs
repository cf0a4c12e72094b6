//! An atomic model whose behavior depends on a hash of its history, so that any divergence changes its state.

use imminent::prelude::*;

/// Each model has a single port 0 and an array that holds ports 1 and 2, in both directions.
pub const PORT_COUNT: usize = 3;

pub fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 31).wrapping_add(0x632b_e59b_d9b4_e019).wrapping_mul(0xd6e8_feb8_6659_fd93);
    x ^ x >> 29
}

/// The distribution of a model's time advances.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Timing {
    /// Multiples of 0.1, so that many events are simultaneous.
    Tenths,
    /// From one tick to a thousand units.
    WideRange,
    /// One unit.
    Periodic,
    /// Like `Tenths`, with more zero time advances, most of which are deferred.
    Deferred,
    /// `period` units and one message on port 0, except in `noise` of 256 states, which are like those of `Deferred`.
    /// Few of those send several messages.
    Clocked { period: u64, noise: u64 },
}

/// The input messages of each port.
pub type Bags = [Vec<u64>; PORT_COUNT];

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TransitionRecord {
    pub was_imminent: bool,
    pub elapsed: Option<Time>,
    pub bags: Bags,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HashingState {
    hash: u64,
    timing: Timing,
    /// The number of internal and confluent transitions before it passivates, so that every run terminates.
    transitions_left: u32,
    is_order_sensitive: bool,
    pub history: Vec<TransitionRecord>,
}

impl HashingState {
    pub fn new(seed: u64, timing: Timing, transitions_left: u32, is_order_sensitive: bool) -> Self {
        Self { hash: mix(seed), timing, transitions_left, is_order_sensitive, history: Vec::new() }
    }

    pub fn get_hash(&self) -> u64 {
        self.hash
    }

    /// Returns the timing of the current state.
    fn get_timing(&self) -> Timing {
        match self.timing {
            Timing::Clocked { noise, .. } if self.hash >> 56 < noise => Timing::Deferred,
            timing => timing,
        }
    }

    pub fn get_time_advance(&self) -> Time {
        let random_bits = self.hash >> 8;
        match (self.hash % 8, self.get_timing()) {
            _ if self.transitions_left == 0 => Time::INFINITY,
            (_, Timing::Clocked { period, .. }) => Time::whole(period),
            (0, _) => Time::INFINITY,
            (1, _) | (2..5, Timing::Deferred) => Time::ZERO,
            (_, Timing::Tenths | Timing::Deferred) => Time::new(0.1) * (1 + random_bits % 5),
            (_, Timing::WideRange) => Time::from_ticks(1 + (random_bits >> 16 >> (random_bits % 40))),
            (_, Timing::Periodic) => Time::whole(1),
        }
    }

    /// Also returns a deferral when the time advance is positive, where the kernel must ignore it.
    pub fn get_deferral(&self) -> Deferral {
        let deferrals =
            [Deferral::None, Deferral::Publish, Deferral::Dispatch, Deferral::Grant, Deferral::Expire];
        if self.get_timing() == Timing::Deferred {
            deferrals[(self.hash >> 20) as usize % deferrals.len()]
        } else {
            Deferral::None
        }
    }

    pub fn get_outputs(&self) -> impl Iterator<Item = (usize, u64)> {
        let count = [0, 1, 1, 1, 1, 2, 2, 3][(self.hash >> 40) as usize % 8];
        let (count, port_count) = match (self.timing, self.get_timing()) {
            (_, Timing::Clocked { .. }) => (1, 1),
            (Timing::Clocked { .. }, _) if !(self.hash >> 44).is_multiple_of(64) => {
                (count.min(1), PORT_COUNT)
            }
            _ => (count, PORT_COUNT),
        };
        (0..count).map(|k| mix(self.hash ^ k)).map(move |value| (value as usize % port_count, value))
    }

    pub fn apply_transition(&mut self, was_imminent: bool, elapsed: Option<Time>, mut bags: Bags) {
        if !self.is_order_sensitive {
            bags.iter_mut().for_each(|bag| bag.sort_unstable());
        }
        let values = bags.iter().flat_map(|bag| bag.iter().copied().chain([0]));
        self.hash = values.chain(elapsed.map(Time::ticks)).fold(self.hash, |hash, value| mix(hash ^ value));
        self.transitions_left -= u32::from(was_imminent);
        self.history.push(TransitionRecord { was_imminent, elapsed, bags });
    }
}

/// `KIND` only creates distinct types, which the kernel stores in separate component arrays.
#[derive(Debug, Ports, serde::Serialize, serde::Deserialize)]
#[input(one: u64, many[2]: u64)]
#[output(several[2]: u64, single: u64)]
#[checkpoint]
pub struct HashingModel<const KIND: u8>(pub HashingState);

impl<const KIND: u8> HashingModel<KIND> {
    fn collect_bags(x: &Inputs<Self>) -> Bags {
        let second = x.many.iter().filter(|&(index, _)| index == 1).map(|(_, &value)| value);
        [x.one.iter().copied().collect(), x.many.at(0).iter().copied().collect(), second.collect()]
    }
}

impl<const KIND: u8> Atomic for HashingModel<KIND> {
    fn time_advance(&self) -> Time {
        self.0.get_time_advance()
    }

    fn deferral(&self) -> Deferral {
        self.0.get_deferral()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        for (port, value) in self.0.get_outputs() {
            if port == 0 { y.single.send(value) } else { y.several.send_to(port - 1, value) }
        }
    }

    fn internal(&mut self) {
        self.0.apply_transition(true, None, Default::default());
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.0.apply_transition(false, Some(elapsed), Self::collect_bags(x));
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.0.apply_transition(true, None, Self::collect_bags(x));
    }
}
