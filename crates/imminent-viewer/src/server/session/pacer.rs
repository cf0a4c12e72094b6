//! Paces a running session against the wall clock.

use std::time::Duration;

use imminent_core::Time;
use imminent_runtime::realtime::{self, Clock};
use serde::{Deserialize, Serialize};

/// The speed of a run in the viewer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Speed {
    /// A number of steps per second, regardless of the model time between them.
    Steps(f64),
    /// A number of model time units per wall-clock second.
    RealTime(f64),
    /// As fast as possible.
    Unpaced,
}

/// Computes the wall-clock deadline of the next step.
pub(super) struct Pacer {
    speed: Speed,
    pub clock: Box<dyn Clock>,
    /// The mapping between model time and wall-clock time, in real-time mode only.
    mapping: Option<realtime::TimeMapping>,
    deadline: Duration,
}

const DEFAULT_SPEED: Speed = Speed::Steps(1.5);
/// A run at a fixed step rate that lags by more than this resets its deadline instead of catching up.
const MAX_LAG: Duration = Duration::from_millis(100);
/// In real-time mode, the interval at which the displayed time advances between steps.
const CLOCK_REFRESH_INTERVAL: Duration = Duration::from_millis(40);

impl Default for Pacer {
    fn default() -> Pacer {
        let clock = Box::new(realtime::WallClock::default());
        Pacer { speed: DEFAULT_SPEED, clock, mapping: None, deadline: Duration::ZERO }
    }
}

impl Pacer {
    pub fn speed(&self) -> Speed {
        self.speed
    }

    /// Changes the speed, starting at model time `time`.
    pub fn set_speed(&mut self, speed: Speed, time: Time) -> Result<(), String> {
        self.mapping = match speed {
            Speed::RealTime(rate) => {
                let speed = realtime::Speed::new(rate).map_err(|error| error.to_string())?;
                Some(realtime::TimeMapping { time, clock_time: Duration::ZERO, speed })
            }
            Speed::Steps(rate) if rate.is_nan() || rate <= 0.0 => {
                return Err(format!("the step rate must be positive, but is {rate}"));
            }
            _ => None,
        };
        self.speed = speed;
        self.start(time);
        Ok(())
    }

    /// Restarts pacing, so that the current wall-clock time corresponds to model time `time`.
    pub fn start(&mut self, time: Time) {
        self.deadline = self.clock.now();
        self.mapping =
            self.mapping.map(|mapping| realtime::TimeMapping { time, clock_time: self.deadline, ..mapping });
    }

    pub fn time_until_deadline(&self) -> Duration {
        self.deadline.saturating_sub(self.clock.now())
    }

    /// Advances the deadline by one step, if the speed is a step rate.
    pub fn record_step(&mut self) {
        if let Speed::Steps(rate) = self.speed {
            let now = self.clock.now();
            let start = if now > self.deadline + MAX_LAG { now } else { self.deadline };
            self.deadline = start + Duration::from_secs_f64(1.0 / rate.clamp(0.1, 1e6));
        }
    }

    /// In real-time mode, returns the model time that corresponds to the current wall-clock time.
    pub fn wall_time(&self) -> Option<Time> {
        Some(self.mapping?.time_at(self.clock.now()))
    }

    /// In real-time mode, returns how late a step at `time` is. It is zero in other modes.
    pub fn lateness(&self, time: Time) -> Duration {
        self.mapping.map_or(Duration::ZERO, |mapping| self.clock.now().saturating_sub(mapping.deadline(time)))
    }

    /// In real-time mode, sets the deadline to that of a step at `time`, or to the next clock refresh if earlier.
    pub fn set_next_event_time(&mut self, time: Time) {
        self.deadline = self.mapping.map_or(self.deadline, |mapping| {
            mapping.deadline(time).min(self.clock.now() + CLOCK_REFRESH_INTERVAL)
        });
    }
}
