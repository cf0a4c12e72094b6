//! Each example gives the answer that its comment states.

use std::ops::ControlFlow;

use imminent::observe::{Observer, Step};
use imminent_config::factory::Overrides;

use crate::ode::files::start_simulation;
use crate::ode::*;

struct ExampleRun {
    rows: Vec<(String, f64, f64)>,
    results: Results,
}

struct RowRecorder(imminent::dynamic::PortList, Vec<(String, f64, f64)>);

impl Observer for RowRecorder {
    fn observe(&mut self, step: &Step<'_>) -> ControlFlow<()> {
        for output in step.outputs() {
            let value = *output.message.downcast_ref::<f64>().unwrap();
            self.1.push((self.0.label(output.port).into(), step.time().as_f64(), value));
        }
        ControlFlow::Continue(())
    }
}

fn read_example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/ode/{name}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn run_example(text: &str, until: u64) -> ExampleRun {
    let mut simulation = start_simulation(text, &Overrides::new()).unwrap();
    let mut rows = RowRecorder(simulation.interface().outputs.clone(), Vec::new());
    simulation.run_until_with(Time::whole(until), &mut rows).unwrap();
    ExampleRun { rows: rows.1, results: simulation.results().unwrap() }
}

impl ExampleRun {
    /// The times and the values on one port.
    fn get_port_rows(&self, port: &str) -> (Vec<f64>, Vec<f64>) {
        self.rows.iter().filter(|row| row.0 == port).map(|row| (row.1, row.2)).unzip()
    }

    fn get_result(&self, key: &str) -> f64 {
        self.results.number(key).unwrap()
    }
}

/// The example with another method and a fixed quantum.
fn read_with_fixed_quantum(name: &str, method: Method, quantum: f64) -> String {
    let settings = format!("type = 'ode'\nmethod = '{}'\ntolerance = 0\nabsolute = {quantum}", method.name());
    read_example(name).replace("type = \"ode\"", &settings)
}

#[test]
fn bouncing_ball() {
    let others = Method::ALL.map(|method| read_with_fixed_quantum("bouncing_ball", method, 0.001));
    for text in others.iter().chain([&read_example("bouncing_ball")]) {
        let outcome = run_example(text, 15);
        assert_all_near(&outcome.get_port_rows("impact").0[..3], &[2.414, 4.677, 6.487], 0.001);
        assert!(outcome.get_port_rows("height").1.iter().all(|&height| height >= 0.0));
        assert_eq!([outcome.get_result("ball.h"), outcome.get_result("ball.v")], [0.0, 0.0]);
    }
}

#[test]
fn bungee() {
    let outcome = run_example(&read_example("bungee"), 300);
    assert_near(outcome.get_result("jumper.lowest"), 59.1, 0.005);
    assert_near(outcome.get_port_rows("turn").0[0], 12.57, 0.005);
    assert_near(outcome.get_result("jumper.y"), 51.0, 0.02);
    for method in Method::ALL {
        let outcome = run_example(&read_with_fixed_quantum("bungee", method, 0.01), 300);
        assert_all_near(
            &[outcome.get_result("jumper.lowest"), outcome.get_result("jumper.y")],
            &[59.1, 51.0],
            0.3,
        );
    }
}

#[test]
fn oscillator() {
    assert_all_near(
        &run_example(&read_example("oscillator"), 4).get_port_rows("lap").0[..4],
        &[0.0, 1.0, 2.0, 3.0],
        0.0005,
    );
}

#[test]
fn methane_flush() {
    let outcome = run_example(&read_example("methane_flush"), 1000);
    assert_near(outcome.get_result("tank.used"), 100_f64.ln(), 1e-6);
    assert_near(outcome.get_result("frame.time"), 20.0 * 100_f64.ln(), 2e-5);
}

/// Between two readings the room decays exponentially toward where the heater would take it.
#[test]
fn thermostat() {
    let (mut room, mut equilibrium) = (15.0, 10.0);
    let expected = [0; 121].map(|_| {
        let reading = room;
        equilibrium = if room < 19.5 {
            30.0
        } else if room > 20.5 {
            10.0
        } else {
            equilibrium
        };
        room = equilibrium + (room - equilibrium) * (-2.0_f64 / 60.0).exp();
        reading
    });
    assert_all_near(
        &run_example(&read_example("thermostat"), 240).get_port_rows("temperature").1,
        &expected,
        3e-5,
    );
}

#[test]
fn tank() {
    let outcome = run_example(&read_example("tank"), 50_000);
    let [level, drained, loads] =
        ["tank.level", "tank.drained", "tank.load"].map(|key| outcome.get_result(key));
    assert_near(level + drained, 40.0 + 20.0 * loads, 1e-6);
    // Four standard deviations of the number of trucks.
    let levels = outcome.get_port_rows("level").1;
    assert_near(levels.iter().sum::<f64>() / levels.len() as f64, 40.0, 4.0 * 40.0 / 5000_f64.sqrt());
}

#[test]
fn inverters() {
    const COUNT: usize = 21;
    let slope = |t: f64, x: [f64; COUNT]| {
        std::array::from_fn(|i| {
            let gate = if i > 0 { x[i - 1] } else { (t - 5.0).min(2.5 * (17.0 - t)).clamp(0.0, 5.0) };
            5.0 - x[i] - 100.0 * ((gate - 1.0).max(0.0).powi(2) - (gate - x[i] - 1.0).max(0.0).powi(2))
        })
    };
    let mut x = std::array::from_fn(|i| if i % 2 == 0 { 5.0 } else { 0.006247 });
    let (times, last) =
        run_example(&read_example("inverters").replace("n = 501", "n = 21"), 30).get_port_rows("last");
    for (pair, &value) in times.windows(2).zip(&last[1..]) {
        x = integrate_runge_kutta(slope, x, [pair[0], pair[1], 5e-4]);
        assert_near(value, x[COUNT - 1], 0.05);
    }
    let (times, last) = run_example(&read_example("inverters"), 200).get_port_rows("last");
    assert_near(times[last.iter().position(|&value| value < 2.5).unwrap()], 111.6, 0.11);
}

/// The impact speeds are `√200 × 0.8^k`. The first 20 exceed 0.2, and the next impact stops the ball.
#[test]
fn bouncing_ball_has_no_impact_after_it_stops() {
    for method in HIGHER_ORDERS {
        let settings = format!("type = 'ode'\nmethod = '{}'", method.name());
        let outcome = run_example(&read_example("bouncing_ball").replace("type = \"ode\"", &settings), 15);
        assert_eq!(outcome.get_result("ball.impact"), 21.0, "{method:?}");
    }
}

/// The reference finds the diode's voltage by bisection in each evaluation.
#[test]
fn rectifier() {
    let get_current = |diode: f64| 1e-12 * (diode / 0.026).exp_m1();
    let slope = |t: f64, [voltage]: [f64; 1]| {
        let drop = 10.0 * (100.0 * std::f64::consts::PI * t).sin() - voltage;
        let halve = |(low, high): (f64, f64), _| {
            let middle = low.midpoint(high);
            if get_current(middle) + middle > drop { (low, middle) } else { (middle, high) }
        };
        [(get_current((0..50).fold((-30.0, 1.0), halve).0) - voltage / 100.0) / 1e-3]
    };
    let (times, voltages) = run_example(&read_example("rectifier"), 1).get_port_rows("voltage");
    let mut expected = [0.0];
    for (pair, &voltage) in times.windows(2).zip(&voltages[1..500]) {
        expected = integrate_runge_kutta(slope, expected, [pair[0], pair[1], 5e-6]);
        assert_near(voltage, expected[0], 1e-4);
    }
    let extremes = [f64::min, f64::max].map(|choose| voltages[300..].iter().copied().reduce(choose).unwrap());
    assert_all_near(&extremes, &[7.5, 8.9], 0.05);
}
