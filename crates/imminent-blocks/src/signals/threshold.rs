use imminent::prelude::*;
use imminent_config::arguments::{Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::{ExactTime, Period};

use crate::bag::select_max;
use crate::persist::persist_fields;
use crate::time_advance::zero_if;

/// The relative tolerance for rounding errors, with which ten inputs of 0.1 add up to a level of 1.
const TOLERANCE: f64 = 1e-9;
const DIRECTIONS: [(&str, Direction); 2] = [("rising", Direction::Rising), ("falling", Direction::Falling)];

/// Emits an input that crosses a level.
#[derive(Clone, Debug, Ports)]
#[input(level: f64, input: f64)]
#[output(output: f64)]
#[checkpoint(custom)]
pub struct Threshold {
    level: f64,
    direction: Direction,
    refractory: Period,
    was_past: bool,
    refractory_end: Time,
    crossing: Option<f64>,
}

/// The direction in which a [`Threshold`] is crossed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Direction {
    /// The input crosses the level from below.
    Rising,
    /// The input crosses the level from above.
    Falling,
}

impl Threshold {
    /// Creates a threshold with no refractory period.
    pub fn new(level: f64, direction: Direction) -> Threshold {
        let (refractory, refractory_end) = (Time::ZERO.into(), Time::ZERO);
        Threshold { level, direction, refractory, was_past: false, refractory_end, crossing: None }
    }

    /// Sets the time after firing during which it cannot fire again.
    #[must_use]
    pub fn refractory(self, refractory: Time) -> Threshold {
        Threshold { refractory: refractory.into(), ..self }
    }

    fn is_past(&self, input: f64) -> bool {
        let tolerance = if self.level.is_finite() { TOLERANCE * self.level.abs() } else { 0.0 };
        match self.direction {
            Direction::Rising => input >= self.level - tolerance,
            Direction::Falling => input <= self.level + tolerance,
        }
    }

    /// Reads `level` and `direction`.
    pub(crate) fn read(arguments: &Arguments<'_>) -> ParseResult<Threshold> {
        let (level, direction) =
            (arguments.get("level").number(), arguments.get("direction").word(&DIRECTIONS));
        Ok(Threshold::new(level?, direction?))
    }

    pub(crate) fn declare_direction(block: BlockType) -> BlockType {
        block.default("direction", "rising", "`rising` or `falling`").one_of(&DIRECTIONS)
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("threshold", |arguments| {
            let (threshold, refractory) = (Threshold::read(arguments), arguments.get("refractory").exact_time());
            Ok(Threshold { refractory: refractory?, ..threshold? })
        })
        .about(
            "Emits an input that crosses a level. It fires in zero time when the input is at or past the level, within \
             a relative 1e-9, and the previous input was not or there was none.",
        )
        .required("level", "The level, until the input `level` changes it")
        .default("refractory", "0", "The time after firing during which it cannot fire again");
        Threshold::declare_direction(block)
    }
}

impl Atomic for Threshold {
    fn time_advance(&self) -> Time {
        zero_if(self.crossing.is_some())
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send_all(self.crossing);
    }

    fn internal(&mut self) {
        self.crossing = None;
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.level = select_max(&x.level).unwrap_or(self.level);
        let Some(input) = select_max(&x.input) else { return };
        let is_past = self.is_past(input);
        if is_past && !self.was_past && x.now() >= self.refractory_end {
            self.crossing = Some(input);
            self.refractory_end = (ExactTime::at(x.now()) + self.refractory.into()).tick;
        }
        self.was_past = is_past;
    }
}

persist_fields! {
    impl for Threshold as "threshold", version 1;
    fixed |block| { "level" => block.level, "direction" => block.direction }
    fields { level, was_past, refractory_end, crossing }
}
