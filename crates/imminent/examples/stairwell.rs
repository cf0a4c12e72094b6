//! A stairwell light that switches off after a timeout.

use imminent::prelude::*;

/// An atomic model: on for `hold` after the latest press.
#[derive(Debug, Ports)]
#[input(press: Anything)]
#[output(went_out: f64)]
struct Light {
    hold: Time,
    is_on: bool,
    times_out: u64,
}

impl Light {
    fn new(hold: Time) -> Light {
        Light { hold, is_on: false, times_out: 0 }
    }
}

impl Atomic for Light {
    /// The time advance (ta): how long this state lasts without input.
    fn time_advance(&self) -> Time {
        if self.is_on { self.hold } else { Time::INFINITY }
    }

    /// The output function (λ), which is called just before the internal transition.
    fn output(&self, y: &mut Outputs<Self>) {
        y.went_out.send(1.0);
    }

    /// The internal transition (δint), which occurs when the time advance has elapsed.
    fn internal(&mut self) {
        self.is_on = false;
        self.times_out += 1;
    }

    /// The external transition (δext), which occurs on input. The time advance restarts.
    fn external(&mut self, _elapsed: Time, _x: &Inputs<Self>) {
        self.is_on = true;
    }

    fn results(&self, _end: Time, out: &mut Results) {
        out.report("times_out", self.times_out);
    }
}

/// A coupled model: people arrive at random, and each presses the switch.
fn stairwell(parameters: &Parameters) -> Scenario {
    let gaps = Draw::formula("exponential(10)").expect("the formula is valid");

    let mut model = Coupled::new();
    let people = model.add("people", JobGenerator::every(gaps));
    let light = model.add("light", Light::new(parameters.time("hold", Time::whole(3))));
    model.connect(people.output, light.press);
    Scenario::new(model).until(Time::whole(1000))
}

fn main() -> std::process::ExitCode {
    imminent::main(stairwell)
}

#[cfg(test)]
mod tests {
    use super::*;
    use imminent::testing::Bench;

    #[test]
    fn a_second_press_keeps_the_light_on() {
        let mut bench = Bench::new(Light::new(Time::whole(3)));
        let light = bench.ports();

        bench.input(Time::whole(1), light.press, ()).expect_state(|light| light.is_on, true);
        bench.input(Time::whole(2), light.press, ()).expect_no_output();
        bench.step().expect_time(Time::whole(6)).expect_output(light.went_out, [1.0]).expect_passive();
    }
}
