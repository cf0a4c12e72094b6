//! A specialized event loop for each workload, which measures the cost of the models without a simulator.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::iter::once;

use crate::model::{INFINITY, Model, mix};
use crate::protocol::{Stopwatch, Totals};
use crate::workload::devstone::{self, Echo, Source, Target};
use crate::workload::queue::{Generator, Server, Sink};
use crate::workload::{Workload, hub, life, phold, pipeline, timeout, tokens, types};

pub fn run(workload: Workload, stopwatch: &mut Stopwatch) -> Option<Totals> {
    Some(match workload {
        Workload::Queue { jobs } => run_queue(jobs, stopwatch),
        Workload::Phold(size) => run_phold::<u64>(size, stopwatch),
        Workload::Life(size) => run_life(size, stopwatch),
        Workload::Devstone(shape) => run_devstone(shape, stopwatch),
        Workload::Hub(size) => run_hub(size, stopwatch),
        Workload::Timeout(size) => run_timeout(size, stopwatch),
        Workload::Types(size) => run_types(size, stopwatch),
        Workload::Large(size) => run_phold::<tokens::LargeToken>(size, stopwatch),
        Workload::Heap(size) => run_phold::<tokens::HeapToken>(size, stopwatch),
        Workload::Spread(size) => run_phold::<tokens::WideRangeToken>(size, stopwatch),
        Workload::Pipeline(size) => run_pipeline(size, stopwatch),
        Workload::Heavy(_) | Workload::Churn(_) | Workload::Lagged(_) | Workload::Cells(_) => return None,
    })
}

/// A model whose events all occur after time 0. All its events at one time count as one transition.
struct Component<M> {
    model: M,
    last_time: u64,
    transitions: u64,
}

impl<M: Model> Component<M> {
    fn new(model: M) -> Self {
        Self { model, last_time: 0, transitions: 0 }
    }

    fn create_many(count: usize, create: impl Fn(usize) -> M) -> Vec<Self> {
        (0..count).map(create).map(Self::new).collect()
    }

    fn next_time(&self) -> u64 {
        self.last_time.saturating_add(self.model.time_advance())
    }

    fn finite_next_time(&self) -> Option<u64> {
        Some(self.next_time()).filter(|&time| time != INFINITY)
    }

    fn execute_internal(&mut self, now: u64, send: impl FnMut(usize, M::Message)) {
        self.model.output(send);
        self.model.internal();
        self.record_transition(now);
    }

    /// Returns whether this is the model's first event at `now`.
    fn execute_external(&mut self, now: u64, message: &M::Message) -> bool {
        self.model.external(now, now - self.last_time, once(message));
        self.record_transition(now)
    }

    fn record_transition(&mut self, now: u64) -> bool {
        let is_first = now != self.last_time;
        self.transitions += u64::from(is_first);
        self.last_time = now;
        is_first
    }

    fn totals(&self) -> Totals {
        Totals { checksum: self.model.checksum(), transitions: self.transitions }
    }
}

/// Event times with model indices, earliest first.
type EventList = BinaryHeap<Reverse<(u64, usize)>>;

fn create_event_list<M: Model>(models: &[Component<M>]) -> EventList {
    models.iter().map(Component::next_time).zip(0..).map(Reverse).collect()
}

fn run_queue(jobs: u64, stopwatch: &mut Stopwatch) -> Totals {
    let mut generator = Component::new(Generator(0..jobs));
    let mut server = Component::new(Server::default());
    let mut sink = Component::new(Sink::default());
    stopwatch.simulate(|| {
        loop {
            let arrival = generator.next_time();
            while let Some(now) = server.finite_next_time()
                && now <= arrival
            {
                server.execute_internal(now, |_, job| _ = sink.execute_external(now, &job));
            }
            if arrival == INFINITY {
                break;
            }
            generator.execute_internal(arrival, |_, job| _ = server.execute_external(arrival, &job));
        }
    });
    generator.totals() + server.totals() + sink.totals()
}

fn run_phold<T: phold::Token>(size: phold::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut nodes = Component::create_many(size.nodes, phold::Node::<T>::new);
    let mut event_list = create_event_list(&nodes);
    stopwatch.simulate(|| {
        while let Some(Reverse((now, sender))) = event_list.pop()
            && now <= size.until
        {
            // Each token has an entry, but tokens with equal times are sent together, which leaves stale entries.
            if nodes[sender].next_time() != now {
                continue;
            }
            let (before, rest) = nodes.split_at_mut(sender);
            let (node, after) = rest.split_at_mut(1);
            node[0].execute_internal(now, |port, token| {
                let target = size.get_target(sender, port);
                let receiver =
                    if target < sender { &mut before[target] } else { &mut after[target - sender - 1] };
                receiver.execute_external(now, &token);
                event_list.push(Reverse((now + T::compute_hold_time(mix(token.value())), target)));
            });
        }
    });
    nodes.iter().map(Component::totals).sum()
}

/// Simulates models that are always either passive or imminent in the next step.
fn run_synchronously<M: Model, R: IntoIterator<Item = usize>>(
    models: &mut [Component<M>],
    steps: u64,
    receivers: impl Fn(usize) -> R,
) {
    let mut active: Vec<usize> = (0..models.len()).collect();
    let mut sent = Vec::new();
    for step in 1..=steps {
        active.retain(|&index| models[index].model.time_advance() != INFINITY);
        if active.is_empty() {
            break;
        }
        for &sender in &active {
            models[sender].execute_internal(step, |_, message| sent.push((sender, message)));
        }
        for (sender, message) in sent.drain(..) {
            for receiver in receivers(sender) {
                if models[receiver].execute_external(step, &message) {
                    active.push(receiver);
                }
            }
        }
    }
}

fn run_life(size: life::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut cells = Component::create_many(size.cell_count(), life::Cell::new);
    stopwatch.simulate(|| run_synchronously(&mut cells, size.until, |cell| size.neighbors(cell)));
    cells.iter().map(Component::totals).sum()
}

fn run_devstone(shape: devstone::Shape, stopwatch: &mut Stopwatch) -> Totals {
    let routes = flatten_devstone(shape);
    let seed = routes.len() - 1;
    let mut atomics = Component::create_many(seed, |_| Echo::default());
    atomics.push(Component::new(Echo::seed()));
    // The models ignore the time, so the step number can serve as the time.
    stopwatch.simulate(|| run_synchronously(&mut atomics, INFINITY, |sender| routes[sender].iter().copied()));
    atomics[..seed].iter().map(Component::totals).sum()
}

/// Returns the receivers of each atomic model. The last entry is that of the seed.
fn flatten_devstone(shape: devstone::Shape) -> Vec<Vec<usize>> {
    let mut routes: Vec<Vec<usize>> = Vec::new();
    let mut child_inputs: [Vec<usize>; 2] = Default::default();
    for level in shape.levels() {
        let first = routes.len();
        routes.resize(first + level.atomic_count, Vec::new());
        let mut inputs: [Vec<usize>; 2] = Default::default();
        for (source, target) in level.couplings {
            let receivers = match source {
                Source::Input(port) => &mut inputs[port],
                Source::Atomic(index) => &mut routes[first + index],
                Source::Child => continue,
            };
            match target {
                Target::Atomic(index) => receivers.push(first + index),
                Target::Child(port) => receivers.extend(&child_inputs[port]),
                Target::Output(_) => {}
            }
        }
        child_inputs = inputs;
    }
    routes.push(child_inputs.concat());
    routes
}

fn run_hub(size: hub::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut hub = Component::new(hub::Hub::new(size.rounds));
    let mut spokes = Component::create_many(size.spokes, hub::Spoke::new);
    let mut replies: Vec<(u64, usize)> = Vec::new();
    stopwatch.simulate(|| {
        while let Some(now) = hub.finite_next_time() {
            let broadcast = |_, value| spokes.iter_mut().for_each(|it| _ = it.execute_external(now, &value));
            hub.execute_internal(now, broadcast);
            replies.extend(spokes.iter().map(Component::next_time).zip(0..));
            replies.sort_unstable_by_key(|&(time, _)| time);
            for (now, spoke) in replies.drain(..) {
                spokes[spoke].execute_internal(now, |_, reply| _ = hub.execute_external(now, &reply));
            }
        }
    });
    spokes.iter().map(Component::totals).chain([hub.totals()]).sum()
}

fn run_timeout(size: timeout::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut generators = Component::create_many(size.pairs, |index| size.create_generator(index));
    let mut watchdogs = Component::create_many(size.pairs, |_| timeout::Watchdog::default());
    let mut event_list = create_event_list(&generators);
    stopwatch.simulate(|| {
        while let Some(mut next) = event_list.peek_mut() {
            let Reverse((now, pair)) = *next;
            let watchdog = &mut watchdogs[pair];
            if now != INFINITY {
                generators[pair].execute_internal(now, |_, beat| _ = watchdog.execute_external(now, &beat));
                *next = Reverse((generators[pair].next_time(), pair));
                continue;
            }
            PeekMut::pop(next);
            if let Some(expiry) = watchdog.finite_next_time() {
                watchdog.execute_internal(expiry, |_, _| {});
            }
        }
    });
    generators.iter().map(Component::totals).chain(watchdogs.iter().map(Component::totals)).sum()
}

fn run_types(size: types::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut stations =
        Component::create_many(size.stations, |index| types::Station::new(index, index % types::TYPE_COUNT));
    let mut by_period = vec![Vec::new(); types::MAX_PERIOD as usize];
    for (index, station) in stations.iter().enumerate() {
        by_period[station.next_time() as usize - 1].push(index);
    }
    let mut sent = Vec::new();
    stopwatch.simulate(|| {
        for now in 1..=size.until {
            let imminent = by_period.iter().zip(1..).filter(|(_, period)| now.is_multiple_of(*period));
            for &sender in imminent.flat_map(|(senders, _)| senders) {
                stations[sender].execute_internal(now, |_, sum| sent.push((size.get_successor(sender), sum)));
            }
            for (receiver, sum) in sent.drain(..) {
                stations[receiver].execute_external(now, &sum);
            }
        }
    });
    stations.iter().map(Component::totals).sum()
}

fn run_pipeline(size: pipeline::Size, stopwatch: &mut Stopwatch) -> Totals {
    let mut generator = Component::new(Generator(0..size.jobs));
    let mut stages: Vec<_> = (0..size.stages).map(pipeline::Stage::new).collect();
    let mut sink = Component::new(Sink::default());
    let mut stage_totals = Totals::default();
    stopwatch.simulate(|| {
        while let Some(now) = generator.finite_next_time() {
            let mut value = 0;
            generator.execute_internal(now, |_, job| value = job);
            for stage in &mut stages {
                stage.external(now, 0, once(&value));
                stage.output(|_, reply| value = reply);
                stage.internal();
                stage_totals.transitions += 2;
            }
            sink.execute_external(now, &value);
        }
    });
    generator.totals() + stage_totals + sink.totals()
}
