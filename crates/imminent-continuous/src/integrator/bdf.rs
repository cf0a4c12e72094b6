//! Backward differentiation formulas with variable step and order, in Nordsieck form.
//!
//! The history of a state is the polynomial through its latest `order + 1` values, in a variable that counts steps
//! from the latest. A step extrapolates it, and adds the multiple of a corrector polynomial that gives it the slope
//! which the equations demand. That multiple is the backward difference of order `order + 1`, and so measures the
//! error.

use serde::{Deserialize, Serialize};

use super::control::{ErrorNorm, MAX_STEP, StepError};
use super::{Factors, Pattern, Polynomial, Problem};

const MAX_ORDER: usize = 5;

/// The coefficients of the product of `1 + x / j` for `j` from 1 to each order.
const CORRECTORS: [Polynomial; MAX_ORDER + 1] = [
    [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [1.0, 1.0, 0.0, 0.0, 0.0, 0.0],
    [1.0, 3.0 / 2.0, 1.0 / 2.0, 0.0, 0.0, 0.0],
    [1.0, 11.0 / 6.0, 1.0, 1.0 / 6.0, 0.0, 0.0],
    [1.0, 25.0 / 12.0, 35.0 / 24.0, 5.0 / 12.0, 1.0 / 24.0, 0.0],
    [1.0, 137.0 / 60.0, 15.0 / 8.0, 17.0 / 24.0, 1.0 / 8.0, 1.0 / 120.0],
];
const FACTORIALS: [f64; MAX_ORDER] = [1.0, 1.0, 2.0, 6.0, 24.0];

/// A step keeps its estimated error in the solution, where a Runge-Kutta pair continues with its better result. This
/// stricter factor gives both about the same global error.
const SAFETY_FACTOR: f64 = 0.6;

/// A smaller gain in step size does not pay for a new factorization.
const MIN_STEP_GAIN: f64 = 1.3;

const MAX_ITERATIONS: usize = 5;
const MAX_JACOBIAN_AGE: u8 = 20;

/// The error that Newton's method may leave, as a fraction of the tolerance.
const NEWTON_TOLERANCE: f64 = 0.05;
const DIVERGENCE_STEP_RATIO: f64 = 0.25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Bdf {
    history: Vec<Polynomial>,
    state: Vec<f64>,
    /// The step that is the unit of the history's variable.
    step: f64,
    order: usize,
    next_order: usize,
    /// The number of steps since the step size or the order changed.
    equal_step_count: usize,
    corrections: Vec<f64>,
    previous_corrections: Vec<f64>,
    jacobian: Vec<f64>,
    /// The number of steps since `jacobian` was computed, or `None` if it is invalid.
    jacobian_age: Option<u8>,
    /// The factors for `jacobian` and the current step size and order. They follow from those, and so are not saved.
    #[serde(skip)]
    factors: Option<Factors>,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Clone, Debug, Default)]
struct Scratch {
    predictions: Vec<Polynomial>,
    state: Vec<f64>,
    updates: Vec<f64>,
    tolerances: Vec<f64>,
}

impl Bdf {
    pub fn restart(&mut self, series: &[&[f64]]) {
        let get_polynomial = |index| std::array::from_fn(|k| series.get(k).map_or(0.0, |terms| terms[index]));
        self.history.clear();
        self.history.extend((0..series[0].len()).map(get_polynomial));
        series[0].clone_into(&mut self.state);
        (self.step, self.order, self.next_order) = (1.0, series.len() - 1, series.len() - 1);
        (self.equal_step_count, self.jacobian_age) = (0, None);
        self.corrections.clear();
    }

    /// Returns the length of the accepted step, and the length to try next.
    pub fn step(
        &mut self,
        problem: &mut impl Problem,
        pattern: &Pattern,
        mut step: f64,
    ) -> Result<(f64, f64), StepError> {
        self.change_order();
        std::mem::swap(&mut self.corrections, &mut self.previous_corrections);
        for rejection_count in 0.. {
            self.change_step(step);
            let error = match self.solve_corrections(problem, pattern) {
                Ok(()) => self.measure_error(self.corrections.iter().copied(), self.order),
                Err(_) if self.jacobian_age != Some(0) => {
                    self.jacobian_age = None;
                    continue;
                }
                Err(update) => {
                    step = update.shorten_step(step, DIVERGENCE_STEP_RATIO)?;
                    continue;
                }
            };
            if error.value <= 1.0 {
                break;
            }
            step = error.shorten_step(step, error.get_step_ratio(self.order + 1, SAFETY_FACTOR))?;
            // Repeated rejections indicate a corner, across which the old values are of no use. After a restart the
            // history is a Taylor series, which stays valid.
            if rejection_count >= 2 && !self.previous_corrections.is_empty() && self.order > 1 {
                self.history.iter_mut().for_each(|terms| terms[self.order] = 0.0);
                (self.order, self.next_order) = (self.order - 1, self.order - 1);
            }
        }
        self.accept_step();
        Ok((step, MAX_STEP.min(step * self.choose_order_and_step_ratio())))
    }

    fn change_step(&mut self, step: f64) {
        if step != self.step {
            let (ratio, mut power) = (step / self.step, 1.0);
            let powers: Polynomial = std::array::from_fn(|_| {
                power *= ratio;
                power
            });
            for terms in &mut self.history {
                terms[1..].iter_mut().zip(powers).for_each(|(term, power)| *term *= power);
            }
            (self.step, self.equal_step_count, self.jacobian_age) = (step, 0, None);
        }
    }

    /// Makes each polynomial pass through one more or one fewer of the past values.
    fn change_order(&mut self) {
        let (order, next_order) = (self.order, self.next_order);
        if next_order == order {
            return;
        }
        for (terms, correction) in self.history.iter_mut().zip(&self.corrections) {
            let weight = if next_order > order {
                correction / next_order as f64
            } else {
                -terms[order] * FACTORIALS[next_order]
            };
            let corrector = &CORRECTORS[order.min(next_order)];
            terms[1..].iter_mut().zip(corrector).for_each(|(term, factor)| *term += weight * factor);
            terms[next_order + 1..].fill(0.0);
        }
        (self.order, self.equal_step_count, self.jacobian_age) = (next_order, 0, None);
    }

    fn predict_state(&mut self) {
        let Scratch { predictions, state, updates, tolerances } = &mut self.scratch;
        predictions.clone_from(&self.history);
        for terms in predictions.iter_mut() {
            for low in 0..MAX_ORDER {
                for k in (low..MAX_ORDER).rev() {
                    terms[k] += terms[k + 1];
                }
            }
        }
        state.clear();
        state.extend(predictions.iter().map(|terms| terms[0]));
        for vector in [&mut self.corrections, updates, tolerances] {
            vector.clear();
            vector.resize(state.len(), 0.0);
        }
    }

    /// Runs Newton's method. If it does not converge, returns the norm of its last update.
    fn solve_corrections(&mut self, problem: &mut impl Problem, pattern: &Pattern) -> Result<(), ErrorNorm> {
        self.predict_state();
        let Scratch { predictions, state, updates, tolerances } = &mut self.scratch;
        if self.jacobian_age.is_none() {
            self.jacobian.resize(pattern.get_entry_count(), 0.0);
            problem.compute_jacobian(self.step, state, pattern, &mut self.jacobian);
            (self.jacobian_age, self.factors) = (Some(0), None);
        }
        let slope_weight = CORRECTORS[self.order][1].recip();
        if self.factors.is_none() {
            self.factors = Factors::new(pattern, &self.jacobian, self.step * slope_weight);
        }
        let factors = self.factors.as_mut().ok_or(ErrorNorm::default())?;
        let mut previous = ErrorNorm::default();
        for iteration in 0..MAX_ITERATIONS {
            problem.evaluate(self.step, state, updates);
            for (index, update) in
                updates.iter_mut().enumerate().filter(|(index, _)| !pattern.is_algebraic[*index])
            {
                *update =
                    (self.step * *update - predictions[index][1]) * slope_weight - self.corrections[index];
            }
            factors.solve(updates);
            for (index, update) in updates.iter().enumerate() {
                self.corrections[index] += update;
                state[index] = predictions[index][0] + self.corrections[index];
            }
            if iteration == 0 {
                problem.compute_tolerances(self.step, &self.state, state, tolerances);
            }
            let norm = ErrorNorm::measure(updates.iter().copied(), tolerances);
            // An update at the level of rounding errors has no meaningful rate. With an old Jacobian, however, a small
            // update can also mean very slow convergence.
            let rate = if iteration == 0 { 1.0 } else { norm.value / previous.value };
            let is_negligible =
                iteration > 0 && self.jacobian_age == Some(0) && norm.value <= 4.0 * NEWTON_TOLERANCE;
            if norm.value == 0.0 || is_negligible || norm.value * rate < NEWTON_TOLERANCE * (1.0 - rate) {
                return Ok(());
            }
            if norm.value == f64::INFINITY || (iteration > 0 && rate >= 1.0) {
                return Err(norm);
            }
            previous = norm;
        }
        Err(previous)
    }

    /// Returns the error of a step of `order`, given the backward differences of the next higher order.
    fn measure_error(&self, differences: impl Iterator<Item = f64>, order: usize) -> ErrorNorm {
        let norm = ErrorNorm::measure(differences, &self.scratch.tolerances);
        ErrorNorm { value: norm.value / (order + 1) as f64, ..norm }
    }

    fn accept_step(&mut self) {
        std::mem::swap(&mut self.history, &mut self.scratch.predictions);
        std::mem::swap(&mut self.state, &mut self.scratch.state);
        for (terms, correction) in self.history.iter_mut().zip(&self.corrections) {
            terms
                .iter_mut()
                .zip(&CORRECTORS[self.order])
                .for_each(|(term, factor)| *term += correction * factor);
        }
        self.equal_step_count += 1;
        self.jacobian_age = self.jacobian_age.map(|age| age + 1).filter(|&age| age < MAX_JACOBIAN_AGE);
    }

    /// The formulas are stable only if the history has been renewed since the previous change.
    fn choose_order_and_step_ratio(&mut self) -> f64 {
        let order = self.order;
        if self.equal_step_count <= order {
            return 1.0;
        }
        let rate_order = |order: usize, differences: &mut dyn Iterator<Item = f64>| {
            (self.measure_error(differences, order).get_step_ratio(order + 1, SAFETY_FACTOR), order)
        };
        let lower = (order > 1).then(|| {
            let factorial = FACTORIALS[order - 1] * order as f64;
            rate_order(order - 1, &mut self.history.iter().map(|terms| terms[order] * factorial))
        });
        let higher = (order < MAX_ORDER).then(|| {
            let pairs = self.corrections.iter().zip(&self.previous_corrections);
            rate_order(order + 1, &mut pairs.map(|(latest, previous)| latest - previous))
        });
        let current = rate_order(order, &mut self.corrections.iter().copied());
        let choose_better =
            |best: (f64, usize), other: (f64, usize)| if other.0 > best.0 { other } else { best };
        let (ratio, next_order) = lower.into_iter().chain(higher).fold(current, choose_better);
        if next_order == order && (0.9..MIN_STEP_GAIN).contains(&ratio) {
            return 1.0;
        }
        self.next_order = next_order;
        ratio
    }

    pub fn get_state(&self) -> &[f64] {
        &self.state
    }

    /// Returns the history, in a variable that runs from −1 to 0 over the step.
    pub fn get_polynomial(&self, index: usize) -> Polynomial {
        self.history[index]
    }
}
