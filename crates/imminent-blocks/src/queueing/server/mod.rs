//! The server block, which passes each call to the simplest state that can represent it.

mod basic;
mod checkpoint;
mod parameters;
mod registration;
mod station;
mod unused;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use imminent::Bag;
use imminent::prelude::*;
use imminent::statistics::TimeWeightedCount;
use imminent_config::values::{DebugText, Job};

use crate::bag::select_max;
use basic::{BasicServer, push_server_text};
use parameters::Parameters;
pub use parameters::Preempt;
use station::Station;
pub use station::{FailureClock, Failures};
use unused::UnusedServer;

/// The server count that represents infinity in the statistics. It is small enough not to overflow their sums.
const UNLIMITED: usize = usize::MAX >> 2;

/// Serves jobs from one queue.
///
/// ```
/// use imminent_blocks::{Draw, Preempt, QueuePolicy, Server};
///
/// let by_urgency = QueuePolicy::new().priority(Draw::formula("job.urgency")?);
/// Server::new(Draw::formula("exponential(4)")?).servers(3).queue_policy(by_urgency).preempt(Preempt::Resume);
/// # Ok::<(), imminent_formula::Error>(())
/// ```
#[derive(Clone, Ports)]
#[input(servers: f64, input: Job, release: Job, interrupt: Job, inputs[self.parameters.lets.inputs()]: f64)]
#[output(output: Job, dropped: Job, reneged: Job, waiting: f64, present: f64, accepted: Job, interrupted: Job)]
#[checkpoint(custom)]
pub struct Server {
    /// The elements of an array share them.
    parameters: Arc<Parameters>,
    state: State,
}

#[derive(Clone)]
#[repr(u8)]
enum State {
    Basic(Box<BasicServer>),
    Station(Box<Station>),
    /// It becomes `Basic` at the first input.
    Unused(UnusedServer),
    Uninitialized,
}

#[inline]
fn read_server_count(numbers: &Bag<'_, f64>) -> Option<usize> {
    let server_count = select_max(numbers)?;
    if !(server_count >= 0.0 && server_count == server_count.floor()) {
        fail!("`servers` must be a whole number that is not negative, but it got {server_count}");
    }
    Some(server_count as usize)
}

/// Returns the mean of `count` as a fraction of the mean number of `available` servers.
fn compute_share(count: &TimeWeightedCount, available: &TimeWeightedCount, end: Time) -> Option<f64> {
    let (count, available) = count.mean(end).zip(available.mean(end).filter(|&servers| servers > 0.0))?;
    Some(if available >= (UNLIMITED >> 20) as f64 { 0.0 } else { count / available })
}

impl Server {
    /// Returns the number of waiting jobs. It excludes arrivals that are about to be dropped.
    pub fn waiting(&self) -> usize {
        self.count_levels()[0]
    }

    /// Returns the number of jobs that wait or are in service.
    pub fn present(&self) -> usize {
        self.count_levels()[1]
    }

    fn count_levels(&self) -> [usize; 2] {
        match &self.state {
            State::Basic(basic) => basic.count_levels(),
            State::Station(station) => station.count_levels(),
            State::Unused(_) | State::Uninitialized => [0; 2],
        }
    }

    /// Returns the state in full, which is a temporary one if the server has had no input.
    fn get_expanded_state(&self) -> Cow<'_, State> {
        match &self.state {
            State::Unused(unused) => {
                Cow::Owned(State::Basic(Box::new(BasicServer::new(&self.parameters, unused))))
            }
            state => Cow::Borrowed(state),
        }
    }

    #[inline]
    fn expand_state(&mut self) -> &mut State {
        if let State::Unused(_) = self.state {
            self.state = self.get_expanded_state().into_owned();
        }
        &mut self.state
    }

    #[inline(never)]
    fn get_other_time_advance(&self) -> Time {
        match &self.state {
            State::Station(station) => station.get_schedule().0,
            State::Unused(unused) => unused.get_time_advance(),
            State::Basic(_) | State::Uninitialized => Time::INFINITY,
        }
    }

    #[inline(never)]
    fn send_in_general(&self, y: &mut Outputs<Self>) {
        match &self.state {
            State::Basic(basic) => basic.send(y),
            State::Station(station) => station.send(y),
            State::Unused(unused) => unused.send(y),
            State::Uninitialized => {}
        }
    }

    #[inline(never)]
    fn apply_other_internal(&mut self) {
        match &mut self.state {
            State::Station(station) => station.apply_transition(true, None),
            State::Unused(unused) => unused.apply_internal(),
            State::Basic(_) | State::Uninitialized => {}
        }
    }

    /// Applies a transition with input, which is confluent if `is_imminent`.
    #[inline(never)]
    fn apply_input(&mut self, is_imminent: bool, x: &Inputs<Self>) {
        match self.expand_state() {
            State::Basic(basic) if is_imminent => basic.apply_confluent(x),
            State::Basic(basic) => basic.apply_external(x),
            State::Station(station) => station.apply_transition(is_imminent, Some(x)),
            State::Unused(_) | State::Uninitialized => {
                fail!("a server must be initialized before its first input")
            }
        }
    }
}

impl Atomic for Server {
    fn initialize(&mut self, setup: &mut Setup) {
        let unused = UnusedServer::new(&self.parameters, setup);
        self.state = match self.parameters.needs_station() {
            true => State::Station(Box::new(Station::new(&self.parameters, &unused, setup))),
            false => State::Unused(unused),
        };
    }

    #[inline(always)]
    fn time_advance(&self) -> Time {
        if let State::Basic(basic) = &self.state { basic.advance } else { self.get_other_time_advance() }
    }

    #[inline(always)]
    fn deferral(&self) -> Deferral {
        match &self.state {
            State::Basic(basic) => basic.deferral,
            State::Station(station) => station.get_schedule().1,
            State::Unused(_) | State::Uninitialized => Deferral::None,
        }
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        match &self.state {
            State::Basic(basic) if basic.uses_fast_path => basic.send_on_fast_path(y),
            _ => self.send_in_general(&mut y.reborrow()),
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        if let State::Basic(basic) = &mut self.state {
            basic.apply_internal()
        } else {
            self.apply_other_internal()
        }
    }

    #[inline(always)]
    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        if let State::Basic(basic) = &mut self.state
            && basic.try_admit_on_fast_path(x)
        {
            return;
        }
        x.with_copy(|x| self.apply_input(false, x));
    }

    fn confluent(&mut self, x: &Inputs<Self>) {
        self.apply_input(true, x);
    }

    fn restart_statistics(&mut self, start: Time) {
        let start = self.parameters.warm_up.map_or(start, |own| own.max(start));
        match self.expand_state() {
            State::Basic(basic) => basic.restart_statistics(start),
            State::Station(station) => station.restart_statistics(start),
            State::Unused(_) | State::Uninitialized => {}
        }
    }

    fn results(&self, end: Time, out: &mut Results) {
        match &*self.get_expanded_state() {
            State::Basic(basic) => basic.report(end, out),
            State::Station(station) => station.report(end, out),
            State::Unused(_) | State::Uninitialized => {}
        }
    }

    fn describe(&self) -> String {
        self.to_debug_text()
    }

    fn phase(&self) -> String {
        match &self.state {
            State::Basic(basic) => basic.get_phase(),
            State::Station(station) => station.get_phase(),
            _ if self.parameters.server_count == 0 => "off",
            _ => "idle",
        }
        .into()
    }
}

impl DebugText for Server {
    fn push_debug(&self, text: &mut String) {
        match &self.state {
            State::Basic(basic) => basic.push_debug(text),
            State::Station(station) => format_args!("{station:?}").push_debug(text),
            State::Unused(_) | State::Uninitialized => push_server_text(text, |text| text.push_str("{}"), 0),
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}
