//! The equations that a stepper solves.

use super::Pattern;

/// A system `y' = f(t, y)`. In an algebraic row of its [`Pattern`], the equation is `0 = f(t, y)`.
///
/// Each `offset` is the time since the start of the step that is being attempted.
pub trait Problem {
    /// Computes `f`. A value that is not finite makes the stepper try a shorter step.
    fn evaluate(&mut self, offset: f64, state: &[f64], derivative: &mut [f64]);

    /// Computes the allowed local error of each state, for a step of length `step` from `start` to `end`. Each must be
    /// above zero.
    fn compute_tolerances(&mut self, step: f64, start: &[f64], end: &[f64], tolerances: &mut [f64]);

    /// Computes the partial derivatives of `f`, in the order of the entries of `pattern`. By default they are forward
    /// differences, with one evaluation for each state.
    fn compute_jacobian(&mut self, offset: f64, state: &[f64], pattern: &Pattern, entries: &mut [f64]) {
        let [mut base, mut perturbed, mut tolerances] = [(); 3].map(|()| vec![0.0; state.len()]);
        self.evaluate(offset, state, &mut base);
        self.compute_tolerances(0.0, state, state, &mut tolerances);
        let mut argument = state.to_vec();
        for (column, &value) in state.iter().enumerate() {
            argument[column] += tolerances[column].max(f64::EPSILON.sqrt() * value.abs());
            self.evaluate(offset, &argument, &mut perturbed);
            let increment = std::mem::replace(&mut argument[column], value) - value;
            for (row, entry) in pattern.iter_column(column) {
                entries[entry] = (perturbed[row] - base[row]) / increment;
            }
        }
    }
}
