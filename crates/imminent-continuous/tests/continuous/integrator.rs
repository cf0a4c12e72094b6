//! The classic steppers on their own, against closed forms.

use imminent_continuous::integrator::{Pattern, Problem, Scheme, StepError, Stepper};

struct Equation<F> {
    compute_slope: F,
    tolerance: f64,
    step_start: f64,
}

impl<F: Fn(f64, f64) -> f64> Problem for Equation<F> {
    fn evaluate(&mut self, offset: f64, state: &[f64], derivative: &mut [f64]) {
        derivative[0] = (self.compute_slope)(self.step_start + offset, state[0]);
    }

    fn compute_tolerances(&mut self, _step: f64, _start: &[f64], _end: &[f64], tolerances: &mut [f64]) {
        tolerances.fill(self.tolerance);
    }
}

/// Solves `y' = cos(t) − rate × (y − sin(t))` to time 10. Returns the largest error of the dense output, and the steps.
fn measure_error(scheme: Scheme, rate: f64, tolerance: f64) -> (f64, f64) {
    let compute_slope = |t: f64, y: f64| t.cos() - rate * (y - t.sin());
    let mut problem = Equation { compute_slope, tolerance, step_start: 0.0 };
    let (mut stepper, mut max_error, mut step_count) = (Stepper::new(scheme), 0.0_f64, 0.0);
    stepper.restart(&[&[0.0], &[1.0]]);
    while problem.step_start < 10.0 {
        let step = stepper.step(&mut problem, &Pattern::dense(1), f64::INFINITY).unwrap();
        let polynomial = stepper.get_polynomial(0, 0.25 * step);
        let expanded = polynomial.iter().rev().fold(0.0, |sum, term| sum * 0.5 * step + term);
        assert!((expanded - stepper.interpolate(0, 0.75 * step)).abs() < 1e-14);
        for offset in [0.0, 0.3 * step, 0.75 * step, step] {
            max_error =
                max_error.max((stepper.interpolate(0, offset) - (problem.step_start + offset).sin()).abs());
        }
        problem.step_start += step;
        step_count += 1.0;
    }
    (max_error, step_count)
}

#[test]
fn error_follows_the_tolerance_and_steps_follow_the_order() {
    for (scheme, exponent) in [(Scheme::Tsit45, 1.0 / 5.0), (Scheme::Bdf, 1.0 / 6.0)] {
        let [loose, tight] = [1e-7, 1e-12].map(|tolerance| {
            let (error, step_count) = measure_error(scheme, 1.0, tolerance);
            assert!(error < 20.0 * tolerance, "{scheme:?}: {error:e} at {tolerance:e}");
            step_count
        });
        assert!(((tight / loose).log10() / 5.0 - exponent).abs() < 0.03, "{scheme:?}: {loose}, {tight}");
    }
}

#[test]
fn stiffness_does_not_limit_an_implicit_step() {
    for scheme in [Scheme::Bdf, Scheme::Auto] {
        for rate in [1e3, 1e6, 1e10] {
            let (error, step_count) = measure_error(scheme, rate, 1e-6);
            assert!(
                error < 1e-5 && step_count < 250.0,
                "{scheme:?} at {rate}: {error:e}, {step_count} steps"
            );
        }
    }
}

#[test]
fn failed_step_keeps_the_state() {
    for scheme in [Scheme::Tsit45, Scheme::Bdf] {
        let mut problem = Equation { compute_slope: |_, _| f64::NAN, tolerance: 1e-6, step_start: 0.0 };
        let mut stepper = Stepper::new(scheme);
        stepper.restart(&[&[3.0], &[1.0]]);
        assert_eq!(stepper.step(&mut problem, &Pattern::dense(1), 1.0), Err(StepError { index: 0 }));
        assert_eq!(stepper.get_state(), [3.0]);
    }
}
