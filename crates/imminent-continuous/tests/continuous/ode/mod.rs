//! Integration tests. Expected values are closed forms, or come from a Runge-Kutta method or SciPy.

mod accuracy;
mod algebraic;
mod classic;
mod events;
mod examples;
mod failures;
mod files;
mod input_events;
mod ports;
mod pulses;
mod scaling;
mod stiff;

use imminent::Handle;
use imminent::prelude::*;
use imminent_continuous::ode::{Equations, Method, Ode};

const QUANTIZED: [Method; 6] =
    [Method::Qss1, Method::Qss2, Method::Qss3, Method::Liqss1, Method::Liqss2, Method::Liqss3];
const HIGHER_ORDERS: [Method; 6] =
    [Method::Qss2, Method::Qss3, Method::Liqss2, Method::Liqss3, Method::Tsit45, Method::Bdf];
const CLASSIC: [Method; 2] = [Method::Tsit45, Method::Bdf];

/// The methods that `auto` chooses from.
const AUTOMATIC: [Method; 4] = [Method::Qss3, Method::Liqss3, Method::Tsit45, Method::Bdf];

/// States, each with its initial value and its derivative.
fn build_equations(states: &[(&str, f64, &str)]) -> Equations {
    states.iter().fold(Equations::new(), |all, &(name, initial, slope)| {
        all.state(name, initial).derivative(name, slope)
    })
}

#[derive(Ports)]
#[output(recorded: f64)]
struct OutputPorts;

#[derive(Ports)]
#[input(u: f64)]
struct InputPorts;

struct Run {
    simulation: Simulation,
    block: Handle<Ode>,
}

impl Run {
    fn new(equations: &Equations) -> Run {
        let mut model = Coupled::new();
        let block = model.add("block", equations.build().unwrap());
        Run {
            simulation: Simulation::with_settings(model, Settings::default().enable_checkpoints()).unwrap(),
            block,
        }
    }

    /// Schedules each value for the first input, at its time.
    fn with_inputs(equations: &Equations, inputs: &[(f64, f64)]) -> Run {
        let mut model = Coupled::with_ports(InputPorts);
        let (block, ports) = (model.add("block", equations.build().unwrap()), model.ports());
        model.connect(ports.u, block.input.at(0));
        let mut simulation = Simulation::new(model).unwrap();
        inputs.iter().for_each(|&(time, value)| simulation.inject(Time::new(time), ports.u, value).unwrap());
        Run { simulation, block }
    }

    fn until(equations: &Equations, time: f64) -> Run {
        let mut run = Run::new(equations);
        run.simulation.run_until(Time::new(time)).unwrap();
        run
    }

    fn advance_and_get_value(&mut self, name: &str, time: f64) -> f64 {
        self.simulation.run_until(Time::new(time)).unwrap();
        self.simulation.state(self.block).value(name, Time::new(time)).unwrap()
    }

    fn get_result(&self, name: &str) -> f64 {
        self.simulation.results().unwrap().number(&format!("block.{name}")).unwrap()
    }
}

/// Returns the messages of one output port.
fn record_output(
    equations: &Equations,
    output: &str,
    until: f64,
) -> Result<Vec<(Time, f64)>, imminent::Error> {
    let block = equations.build().unwrap();
    let index = block.output_index(output).unwrap();
    let mut model = Coupled::with_ports(OutputPorts);
    let (block, ports) = (model.add("block", block), model.ports());
    model.connect(block.output.at(index), ports.recorded);
    let mut recorder = Recorder::new(ports.recorded);
    Simulation::new(model)?.run_until_with(Time::new(until), &mut recorder)?;
    Ok(recorder.rows().to_vec())
}

fn record_times(equations: &Equations, output: &str, until: f64) -> Vec<f64> {
    record_output(equations, output, until).unwrap().iter().map(|row| row.0.as_f64()).collect()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_relative_error(actual: f64, expected: f64, max_error: f64, context: &str) {
    let error = (actual / expected - 1.0).abs();
    assert!(error <= max_error, "{context}: {actual:e} differs from {expected:e} by {error:.1e}");
}

#[track_caller]
fn assert_all_near(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "{actual:?} is not like {expected:?}");
    actual.iter().zip(expected).for_each(|(&actual, &expected)| assert_near(actual, expected, tolerance));
}

/// The classic Runge-Kutta method, from `start` to `end` in steps of about `step`.
fn integrate_runge_kutta<const N: usize>(
    slope: impl Fn(f64, [f64; N]) -> [f64; N],
    mut x: [f64; N],
    [start, end, step]: [f64; 3],
) -> [f64; N] {
    let count = ((end - start) / step).ceil();
    let h = (end - start) / count;
    let moved = |x: [f64; N], by: [f64; N], h: f64| std::array::from_fn(|i| x[i] + h * by[i]);
    for t in (0..count as u32).map(|k| start + f64::from(k) * h) {
        let a = slope(t, x);
        let b = slope(t + h / 2.0, moved(x, a, h / 2.0));
        let c = slope(t + h / 2.0, moved(x, b, h / 2.0));
        let d = slope(t + h, moved(x, c, h));
        x = std::array::from_fn(|i| x[i] + h * (a[i] + 2.0 * (b[i] + c[i]) + d[i]) / 6.0);
    }
    x
}
