//! Keeps a step from passing over a pulse or a corner, which the evaluations of its stages could miss.

use super::Phase;
use crate::ode::solver::{Integrator, SolverState};
use crate::ode::tape::{Corners, Jet, MAX_SERIES_TERMS, Side};

/// The number of tolerances that the bound on a formula's remainder may add to a state in one step. The bound is far
/// above the method's true error on a smooth formula.
const MAX_REMAINDER_TOLERANCES: f64 = 50.0;

impl Integrator<'_> {
    /// Halves `step` until each formula provably stays close to its Taylor polynomial, along the extrapolated solution.
    pub(super) fn limit_step(&mut self, mut step: f64) -> f64 {
        let (system, now) = (self.system, self.data.now);
        for &row in &system.classic.guarded_rows {
            let state = system.classic.states[row];
            let Some(program) = system.get_derivative(state) else { continue };
            let SolverState { classic: Some(classic), states, interpreter, .. } = &mut *self.data else {
                break;
            };
            let load = |variable: u32| match system.classic.get_row(variable as usize) {
                Some(row) if classic.phase == Phase::Stepping => {
                    let [a, b, c, d, e, _] = classic.stepper.get_polynomial(row, classic.stepper.get_step());
                    Jet { terms: [a, b, c, d, e], partial: 0.0 }
                }
                _ => Jet::from_cubic(states[variable as usize].x, 0.0),
            };
            (interpreter.switches.root_override, interpreter.switches.side) = (None, Side::After);
            let series =
                interpreter.run_program::<MAX_SERIES_TERMS>(&system.programs, program, now.as_f64(), load);
            let trajectory = load(state as u32).terms;
            let time_constant = classic.scales.get_time_constant(row);
            let min_step = system.programs.get_tape(program).get_resolution(now);
            let mut compute_enclosure = |duration| {
                interpreter
                    .compute_enclosure::<MAX_SERIES_TERMS>(
                        &system.programs,
                        program,
                        duration,
                        Corners::Enclosed,
                    )
                    .0
            };
            while step > min_step {
                let end = trajectory.iter().rev().fold(0.0, |sum, term| sum * step + term);
                let tolerance =
                    classic.scales.get_tolerance(&system.accuracy, row, step, [trajectory[0], end]);
                // An error in a derivative accumulates until the state damps it. One in a residual acts at once.
                let lifetime = if system.is_algebraic[state] && time_constant.is_finite() {
                    time_constant
                } else {
                    step.min(time_constant)
                };
                let enclosure = compute_enclosure(step);
                let remainder = enclosure.remainder - enclosure.get_rounding_error();
                if remainder <= 0.0 || remainder * lifetime <= MAX_REMAINDER_TOLERANCES * tolerance {
                    break;
                }
                step = min_step.max(step / 2.0);
            }
            if step <= min_step
                && series.is_near_pole(min_step)
                && !compute_enclosure(2.0 * min_step).range.is_bounded()
            {
                self.fail_unbounded(state);
            }
        }
        step
    }
}
