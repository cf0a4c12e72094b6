//! Runs each instant of a simulation when the clock reaches it.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use imminent_analysis::trace::OutputWriter;
use imminent_core::observe::Observer;
use imminent_core::{Simulation, StopReason, Time};

use crate::realtime::clock::{Clock, WallClock};
use crate::realtime::error::Error;
use crate::realtime::input::LiveInput;
use crate::realtime::input_queue::{ControlHandle, InputEvent, InputQueue};
use crate::realtime::notifier::lock;
use crate::realtime::report::{InputCounts, LatencyHistogram, Report};
use crate::realtime::time_mapping::{Speed, TimeMapping};

/// Runs a simulation against a clock. After a stall it catches up without skipping any step.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_runtime::realtime::{RealTime, Speed};
/// #[derive(Ports)]
/// #[input(level: f64)]
/// struct Tank;
///
/// let tank = Coupled::with_ports(Tank);
/// let level = tank.ports().level;
/// let mut simulation = Simulation::new(tank)?;
///
/// let mut real_time = RealTime::new(Speed::ONE);
/// let input = real_time.input(&simulation);
/// std::thread::spawn(move || input.send(level, 0.75));
/// // The run ends when nothing is scheduled and no more input can come.
/// real_time.run(&mut simulation, Time::INFINITY)?;
/// assert_eq!(real_time.report().inputs.delivered, 1);
/// # Ok::<(), imminent_runtime::realtime::Error>(())
/// ```
pub struct RealTime {
    clock: Box<dyn Clock>,
    speed: Speed,
    /// `None` until the first call of `turn`.
    time_mapping: Option<TimeMapping>,
    max_lateness: Duration,
    lateness: LatencyHistogram,
    has_model_stopped: bool,
    queue: Arc<InputQueue>,
    /// Dequeued inputs that wait until all earlier instants have run.
    pending_inputs: VecDeque<InputEvent>,
    dequeue_time: Duration,
    last_timestamp: Time,
    delivered_count: u64,
    recording: Option<OutputWriter<Box<dyn Write + Send>>>,
    on_turn: Option<TurnListener>,
}

type TurnListener = Box<dyn FnMut(&Simulation) + Send>;

/// The result of one call of [`RealTime::turn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// One instant was executed.
    Ran,
    /// No step is scheduled before this clock time, unless input arrives.
    Wait(Duration),
    /// A [`ControlHandle`] or the observer requested a pause.
    Paused,
    /// The model has stopped the run.
    Stopped,
    /// No step remains at or before the end time, and there is nothing to wait for.
    Over,
}

impl RealTime {
    /// Creates a driver that follows the wall clock at `speed`.
    pub fn new(speed: Speed) -> RealTime {
        RealTime::with_clock(speed, WallClock::default())
    }

    /// Creates a driver that follows `clock` at `speed`.
    pub fn with_clock(speed: Speed, clock: impl Clock + 'static) -> RealTime {
        RealTime {
            clock: Box::new(clock),
            speed,
            time_mapping: None,
            max_lateness: Duration::MAX,
            lateness: LatencyHistogram::default(),
            has_model_stopped: false,
            queue: Arc::default(),
            pending_inputs: VecDeque::new(),
            dequeue_time: Duration::ZERO,
            last_timestamp: Time::ZERO,
            delivered_count: 0,
            recording: None,
            on_turn: None,
        }
    }

    /// Makes the run fail with [`Error::TooLate`] when an instant would begin more than `lateness` after its deadline.
    /// By default the run catches up.
    pub fn fail_beyond(&mut self, lateness: Duration) {
        self.max_lateness = lateness;
    }

    /// Writes each live input with its timestamp to `out`, as an input file that replays the run.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Recording`] if the header cannot be written.
    pub fn record(&mut self, out: impl Write + Send + 'static) -> Result<(), Error> {
        self.recording.insert(OutputWriter::new(Box::new(out))).flush().map_err(Error::Recording)
    }

    /// Calls `listener` with the reason for the first few rejected inputs of each kind, on the sender's thread.
    pub fn on_rejection(&mut self, listener: impl Fn(&str) + Send + Sync + 'static) {
        lock(&self.queue.state).on_rejection = Some(Arc::new(listener));
    }

    /// Calls `listener` at the start of each [`turn`](Self::turn), which is between two instants. Another thread can
    /// cause one with [`ControlHandle::wake`].
    pub fn on_turn(&mut self, listener: impl FnMut(&Simulation) + Send + 'static) {
        self.on_turn = Some(Box::new(listener));
    }

    /// Returns a sender for the input ports of `simulation`, which must be the one that this driver runs.
    pub fn input(&self, simulation: &Simulation) -> LiveInput {
        LiveInput::new(self.queue.clone(), Arc::new(simulation.interface().inputs.clone()))
    }

    /// Returns a handle with which another thread can pause or fail the run.
    pub fn remote(&self) -> ControlHandle {
        ControlHandle(self.queue.clone())
    }

    /// Returns the current speed.
    pub fn speed(&self) -> Speed {
        self.speed
    }

    /// Returns the current clock time.
    pub fn now(&self) -> Duration {
        self.clock.now()
    }

    /// Replaces the map between clock time and model time, for example to resume after a pause without catching up. By
    /// default its origin is the first call of [`turn`](Self::turn).
    pub fn set_time_mapping(&mut self, time_mapping: TimeMapping) {
        (self.speed, self.time_mapping) = (time_mapping.speed, Some(time_mapping));
    }

    /// Runs every step at or before `until`, each at its deadline. It returns early when nothing is scheduled and no
    /// [`LiveInput`] exists.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`turn`](Self::turn).
    pub fn run(&mut self, simulation: &mut Simulation, until: Time) -> Result<StopReason, Error> {
        self.run_with(simulation, until, &mut Vec::<&mut dyn Observer>::new())
    }

    /// Works like [`run`](Self::run), and passes each step to `observer`.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`turn`](Self::turn).
    pub fn run_with(
        &mut self,
        simulation: &mut Simulation,
        until: Time,
        observer: &mut dyn Observer,
    ) -> Result<StopReason, Error> {
        loop {
            match self.turn(simulation, until, observer)? {
                Turn::Ran => {}
                Turn::Wait(deadline) => self.wait(deadline),
                Turn::Paused => return Ok(StopReason::Paused),
                Turn::Stopped | Turn::Over => return Ok(simulation.run_until(until)?),
            }
        }
    }

    /// Runs the next instant if its deadline has passed, and never blocks. Use it with [`wait`](Self::wait) to write a
    /// custom run loop.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Model`] if the model fails, [`Error::TooLate`] if the lateness limit is exceeded,
    /// [`Error::Recording`] if an input cannot be recorded, or the error passed to [`ControlHandle::fail`].
    pub fn turn(
        &mut self,
        simulation: &mut Simulation,
        until: Time,
        observer: &mut dyn Observer,
    ) -> Result<Turn, Error> {
        self.on_turn.iter_mut().for_each(|listener| listener(simulation));
        if self.take_pause_request()? {
            return Ok(Turn::Paused);
        } else if self.has_model_stopped && simulation.next_time() > simulation.now() {
            return Ok(Turn::Stopped);
        }
        let time_mapping = *self.time_mapping.get_or_insert(TimeMapping {
            time: simulation.now(),
            clock_time: self.clock.now(),
            speed: self.speed,
        });
        let is_input_open = self.dequeue_input();
        self.schedule_input(simulation, until, time_mapping)?;

        let (next, now) = (simulation.next_time(), self.clock.now());
        let deadline = time_mapping.deadline(next.min(until));
        if now < deadline && (next.is_finite() || is_input_open) {
            return Ok(Turn::Wait(deadline));
        } else if next > until || !next.is_finite() {
            return Ok(Turn::Over);
        }
        let lateness = now - deadline;
        self.lateness.add(lateness);
        if lateness > self.max_lateness {
            return Err(Error::TooLate { time: next, lateness, limit: self.max_lateness });
        }
        let ended = simulation.run_until_with(next, observer)?;
        self.has_model_stopped |= ended == StopReason::StoppedByModel;
        Ok(if ended == StopReason::Paused { Turn::Paused } else { Turn::Ran })
    }

    /// Blocks until the clock reaches `deadline`, input arrives, or a [`ControlHandle`] wakes it.
    pub fn wait(&mut self, deadline: Duration) {
        self.clock.wait(deadline, &self.queue.notifier);
    }

    /// Returns whether a [`ControlHandle`] requested a pause, and clears the request. [`turn`](Self::turn) calls it.
    ///
    /// # Errors
    ///
    /// Returns the error passed to [`ControlHandle::fail`], once.
    pub fn take_pause_request(&mut self) -> Result<bool, Error> {
        let mut state = lock(&self.queue.state);
        state.error.take().map_or_else(|| Ok(std::mem::take(&mut state.is_pause_requested)), Err)
    }

    /// Returns the lateness and the input counts so far.
    pub fn report(&self) -> Report {
        let state = lock(&self.queue.state);
        let unused = (state.events.len() + self.pending_inputs.len()) as u64;
        let inputs = InputCounts { delivered: self.delivered_count, unused, ..state.counts };
        Report { lateness: self.lateness.clone(), inputs }
    }

    /// Returns whether more input can still be scheduled.
    fn dequeue_input(&mut self) -> bool {
        let mut state = lock(&self.queue.state);
        if self.pending_inputs.is_empty() && !state.events.is_empty() {
            std::mem::swap(&mut self.pending_inputs, &mut state.events);
            (state.size_in_bytes, self.dequeue_time) = (0, self.clock.now());
            self.queue.has_capacity.notify_all();
        }
        state.sender_count > 0 || !self.pending_inputs.is_empty()
    }

    /// Schedules the oldest input once no instant precedes it. Each input gets a distinct timestamp, since an input
    /// file does not preserve the order within an instant.
    fn schedule_input(
        &mut self,
        simulation: &mut Simulation,
        until: Time,
        time_mapping: TimeMapping,
    ) -> Result<(), Error> {
        let timestamp = time_mapping
            .time_at(self.dequeue_time)
            .max(simulation.now().max(self.last_timestamp) + Time::TICK);
        let is_next = |_: &mut InputEvent| timestamp <= simulation.next_time().min(until).min(Time::MAX);
        let Some((port, message)) = self.pending_inputs.pop_front_if(is_next) else { return Ok(()) };
        simulation.inject_any(timestamp, port, &*message)?;
        (self.last_timestamp, self.delivered_count) = (timestamp, self.delivered_count + 1);
        let Some(recording) = &mut self.recording else { return Ok(()) };
        recording.declare_ports(&simulation.interface().inputs);
        let result = recording.write_row(timestamp, &simulation.interface().inputs.label(port), &*message);
        result.and_then(|()| recording.flush()).map_err(Error::Recording)
    }
}

/// Unblocks the senders that wait for capacity.
impl Drop for RealTime {
    fn drop(&mut self) {
        lock(&self.queue.state).is_closed = true;
        self.queue.has_capacity.notify_all();
    }
}
