//! A pursuer and an evader in the plane. Each sends its position, a user-defined message type, to the other.
//!
//! `cargo run --example pursuit -- run --outputs -` shows both tracks. The couplings between the two have a delay,
//! so each steers by an earlier position. The delay is the lookahead when they run on separate nodes.
//!
//! Add `--real-time` to watch it happen, or `--place hound=pursuer --place hare=evader` to run it as two nodes.

use imminent::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    x: f64,
    y: f64,
}

impl Position {
    fn distance_to(self, other: Position) -> f64 {
        let (dx, dy) = (other.x - self.x, other.y - self.y);
        (dx * dx + dy * dy).sqrt()
    }

    /// Returns this position moved by `ahead` toward `other`, and by `aside` to the left of that line.
    fn moved(self, other: Position, ahead: f64, aside: f64) -> Position {
        let distance = self.distance_to(other).max(f64::MIN_POSITIVE);
        let (dx, dy) = ((other.x - self.x) / distance, (other.y - self.y) / distance);
        Position { x: self.x + ahead * dx - aside * dy, y: self.y + ahead * dy + aside * dx }
    }
}

/// Moves once per `step`, steering by the last position that it received from the other runner.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[checkpoint]
#[input(other: Position, halt: Anything)]
#[output(position: Position, caught: Position)]
struct Runner {
    here: Position,
    other: Position,
    /// Its speed toward the other, and to the left of that line.
    velocity: [f64; 2],
    /// The distance within which the other runner counts as caught.
    reach: Option<f64>,
    step: Time,
    running: Phase<()>,
    caught_at: Option<Time>,
}

impl Runner {
    fn new(here: Position, other: Position, velocity: [f64; 2], step: Time) -> Runner {
        Runner {
            here,
            other,
            velocity,
            reach: None,
            step,
            running: Phase::holding_in((), step),
            caught_at: None,
        }
    }

    fn next_position(&self) -> Position {
        let [ahead, aside] = self.velocity.map(|speed| speed * self.step.as_f64());
        self.here.moved(self.other, ahead, aside)
    }
}

impl Atomic for Runner {
    fn time_advance(&self) -> Time {
        self.running.time_left()
    }

    fn output(&self, y: &mut Outputs<Self>) {
        match self.caught_at {
            Some(_) => y.caught.send(self.here),
            None => y.position.send(self.next_position()),
        }
    }

    fn internal(&mut self) {
        if self.caught_at.is_some() {
            return self.running.passivate();
        }
        self.here = self.next_position();
        self.running.hold_in((), self.step);
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        self.running.elapse(elapsed);
        self.other = x.other.iter().last().copied().unwrap_or(self.other);
        if self.caught_at.is_none() && Some(self.here.distance_to(self.other)) <= self.reach {
            self.caught_at = Some(x.now());
            self.running.hold_in((), Time::ZERO);
        }
        if !x.halt.is_empty() {
            self.running.passivate();
        }
    }

    fn results(&self, _: Time, out: &mut Results) {
        out.report("x", self.here.x);
        out.report("y", self.here.y);
        if self.reach.is_some() {
            out.report("caught", self.caught_at);
        }
    }
}

#[derive(Ports)]
#[output(pursuer: Position, evader: Position, caught: Position)]
struct Plane;

fn chase(parameters: &Parameters) -> Scenario {
    let step = parameters.get("step", Time::new(0.1), |step| Ok(step.period()?.rounded()));
    let delay = parameters.time("delay", Time::new(0.05));
    let (origin, start) =
        (Position { x: 0.0, y: 0.0 }, Position { x: parameters.number("gap", 100.0), y: 0.0 });

    let mut plane = Coupled::with_ports(Plane);
    let pursuer =
        plane.add("pursuer", Runner { reach: Some(2.0), ..Runner::new(origin, start, [12.0, 0.0], step) });
    // Its speed of 10 has a radial component of 8 and a tangential component of 6.
    let evader = plane.add("evader", Runner::new(start, origin, [-8.0, 6.0], step));
    plane.connect_delayed(pursuer.position, evader.other, delay);
    plane.connect_delayed(evader.position, pursuer.other, delay);
    plane.connect_delayed(pursuer.caught, evader.halt, delay);

    let tracks = plane.ports();
    plane.connect(pursuer.position, tracks.pursuer);
    plane.connect(evader.position, tracks.evader);
    plane.connect(pursuer.caught, tracks.caught);
    Scenario::new(plane).until(Time::whole(100))
}

fn main() -> std::process::ExitCode {
    imminent::main(chase)
}

#[cfg(test)]
mod tests {
    use imminent::mqtt::{LocalBroker, Node, Placement, RunName};
    use imminent::parts::Division;
    use imminent::realtime::{RealTime, Speed};
    use imminent::recipe::{Overrides, Recipe};

    use super::*;

    fn start(overrides: &Overrides) -> Simulation {
        chase.build(overrides).unwrap().start(Settings::default()).unwrap()
    }

    /// The gap closes at 12 - 8, from 100 to the reach of 2.
    #[test]
    fn with_short_steps_the_capture_time_matches_the_analytic_solution() {
        let mut simulation = start(&Overrides::new().with("step", 0.001).with("delay", 0.0005));
        simulation.run().unwrap();
        let caught = simulation.results().unwrap().number("pursuer.caught").unwrap();
        assert!((caught - 24.5).abs() < 0.03, "{caught}");
    }

    #[test]
    fn results_are_equal_unpaced_in_real_time_and_on_two_nodes() {
        // A delay of one wall-clock second exceeds the latency even on a heavily loaded machine.
        let (overrides, speed) = (Overrides::new().with("delay", 1).with("gap", 30), Speed::ONE);
        let (until, broker, run) = (Time::whole(3), LocalBroker::start().unwrap(), RunName::unique());
        let results = |simulation: Simulation| {
            Vec::from_iter(simulation.results().unwrap().iter().map(|(key, value)| format!("{key} {value}")))
        };
        let node = |name| {
            let mut simulation = start(&overrides);
            let placement = Placement::new(&simulation, &[("hound", "pursuer"), ("hare", "evader")]).unwrap();
            let node =
                Node::new(&mut simulation, &placement, name, (&broker.broker(), &run), until, "").unwrap();
            assert!(node.run(&mut RealTime::new(speed), &mut simulation).unwrap().1.exact);
            results(simulation)
        };
        let [mut unpaced, mut paced] = [(); 2].map(|()| start(&overrides));
        unpaced.run_until(until).unwrap();
        let distributed = std::thread::scope(|scope| {
            let nodes = ["hound", "hare"].map(|name| scope.spawn(move || node(name)));
            RealTime::new(speed).run(&mut paced, until).unwrap();
            nodes.map(|node| node.join().unwrap()).concat()
        });
        let expected = results(unpaced);
        assert_eq!([&results(paced), &distributed], [&expected; 2]);
    }

    #[test]
    fn a_checkpoint_keeps_the_positions_in_transit() {
        let [mut original, mut restored] = [(); 2].map(|()| {
            chase.build(&Overrides::new()).unwrap().start(Settings::default().enable_checkpoints()).unwrap()
        });
        original.run_until(Time::new(10.02)).unwrap();
        restored.restore(&original.save().unwrap()).unwrap();
        original.run().unwrap();
        restored.run().unwrap();
        assert_eq!(restored.results(), original.results());
    }

    #[test]
    fn results_are_equal_in_one_run_in_slices_step_by_step_and_on_two_threads() {
        let [mut sequential, mut sliced, mut stepped, mut partitioned] =
            [(); 4].map(|()| start(&Overrides::new()));
        sequential.run_until(Time::whole(100)).unwrap();
        (1..=400).for_each(|slice| _ = sliced.run_until(Time::new(0.25) * slice).unwrap());
        while stepped.step().unwrap().is_some() {}
        partitioned.divide(&Division::Even(2)).unwrap();
        partitioned.run().unwrap();
        assert!(sequential.results().unwrap().number("pursuer.caught").is_some());
        for other in [sliced, stepped, partitioned] {
            assert_eq!(other.results(), sequential.results());
        }
    }
}
