//! Solves the algebraic equations for given values of the differential states.

use super::problem::Evaluator;
use crate::integrator::Factors;
use crate::ode::system::System;

const MAX_ITERATIONS: usize = 200;
const MAX_HALVINGS: usize = 60;

/// An equation holds when its residual is below this fraction of the magnitude of its terms.
const MAX_RELATIVE_RESIDUAL: f64 = 4.0 * f64::EPSILON;

/// Updates the algebraic rows of `state` by a damped Newton's method, and returns the factors of their Jacobian. On
/// failure, returns the message of the error.
pub(super) fn solve_algebraic_equations(
    system: &System,
    evaluator: &mut Evaluator,
    time: f64,
    state: &mut Vec<f64>,
) -> Result<Factors, String> {
    let (classic, rows) = (&system.classic, &system.classic.algebraic_rows);
    let get_label = |row: usize| system.variables.get_label(classic.states[row]);
    let compute_residuals = |evaluator: &mut Evaluator, state: &[f64]| {
        let (values, mut residuals) = (evaluator.evaluate(classic, time, state), vec![0.0; state.len()]);
        rows.iter().for_each(|&row| residuals[row] = values[row]);
        residuals
    };
    let mut worst_row = rows[0];
    for _ in 0..MAX_ITERATIONS {
        let mut updates = compute_residuals(evaluator, state);
        if let Some(&row) = rows.iter().find(|&&row| !updates[row].is_finite()) {
            return Err(format!("the algebraic equation of `{}` is {}", get_label(row), updates[row]));
        }
        let (mut jacobian, mut sensitivities) = (Vec::new(), Vec::new());
        let arguments = (time, &state[..]);
        evaluator.differentiate(
            system,
            arguments,
            |_, _, entry| jacobian.push(entry),
            |_, sum| sensitivities.push(sum),
        );
        let get_excess = |row: usize| updates[row].abs() / (sensitivities[row] + f64::MIN_POSITIVE);
        worst_row = rows
            .iter()
            .copied()
            .max_by(|&a, &b| get_excess(a).total_cmp(&get_excess(b)))
            .unwrap_or(worst_row);
        let is_solved = get_excess(worst_row) <= MAX_RELATIVE_RESIDUAL;
        let Some(mut factors) = Factors::new(&classic.pattern, &jacobian, 0.0) else {
            return Err(format!(
                "the algebraic equations are singular at `{}` = {}; each must determine an algebraic state, so \
                 differentiate a constraint that reads none, or try another initial value",
                get_label(worst_row),
                state[worst_row]
            ));
        };
        if is_solved {
            return Ok(factors);
        }
        factors.solve(&mut updates);
        // The step is halved until the next update is smaller, which does not depend on the equations' units.
        let measure = |vector: &[f64]| -> f64 {
            let get_scale = |row: usize| state[row].abs().max(updates[row].abs()) + f64::MIN_POSITIVE;
            rows.iter()
                .filter(|&&row| updates[row] != 0.0)
                .map(|&row| (vector[row] / get_scale(row)).abs())
                .sum()
        };
        let fractions = std::iter::successors(Some(1.0), |fraction| Some(0.5 * fraction));
        let mut trials = fractions.take(MAX_HALVINGS).map(|fraction| {
            let mut trial = state.clone();
            rows.iter().for_each(|&row| trial[row] += fraction * updates[row]);
            trial
        });
        let improved = trials.find(|trial| {
            let mut next_updates = compute_residuals(evaluator, trial);
            factors.solve(&mut next_updates);
            measure(&next_updates) < measure(&updates)
        });
        let Some(improved) = improved else { break };
        *state = improved;
    }
    Err(format!(
        "the algebraic equation of `{}` has no solution that can be reached from {}; check the equation, or try another \
         initial value",
        get_label(worst_row),
        state[worst_row]
    ))
}
