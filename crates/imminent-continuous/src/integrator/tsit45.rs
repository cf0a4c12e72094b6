//! The Runge-Kutta pair and its interpolant from C. Tsitouras, "Runge–Kutta pairs of order 5(4) satisfying only the
//! first column simplifying assumption", Computers & Mathematics with Applications 62 (2011).
//!
//! Each stage is stored as its difference from the first, which the first column of the tableau would multiply. A
//! constant derivative is then integrated without rounding error in the weights.

use serde::{Deserialize, Serialize};

use super::control::{ErrorNorm, MAX_STEP, StepError};
use super::{Polynomial, Problem};

/// The times of stages 2 to 7, as fractions of the step. The last stage is the first of the next step.
const NODES: [f64; 6] = [0.161, 0.327, 0.9, 0.980_025_540_904_509_7, 1.0, 1.0];

#[rustfmt::skip]
const TABLEAU: [[f64; 5]; 6] = [
    [0.0; 5],
    [0.335_480_655_492_357, 0.0, 0.0, 0.0, 0.0],
    [-6.359_448_489_975_075, 4.362_295_432_869_581, 0.0, 0.0, 0.0],
    [-11.748_883_564_062_83, 7.495_539_342_889_836, -0.092_495_066_361_755_25, 0.0, 0.0],
    [-12.920_969_317_847_11, 8.159_367_898_576_159, -0.071_584_973_281_401, -0.028_269_050_394_068_38, 0.0],
    [0.01, 0.479_889_650_414_499_6, 1.379_008_574_103_742, -3.290_069_515_436_081, 2.324_710_524_099_774],
];

#[rustfmt::skip]
const ERROR_WEIGHTS: [f64; 6] = [
    -0.000_816_434_459_656_746_9, 0.007_880_878_010_261_995, -0.144_711_007_173_262_9, 0.582_357_165_452_555_2,
    -0.458_082_105_929_186_97, 1.0 / 66.0,
];

/// The weights in the coefficients of degrees 2 to 4 of the interpolant.
#[rustfmt::skip]
const INTERPOLANT_WEIGHTS: [[f64; 6]; 3] = [
    [0.1317, 3.930_296_236_894_751_6, -12.411_077_166_933_676, 37.509_313_416_511_04, -27.896_526_289_197_286, 1.5],
    [-0.2234, -5.941_033_872_131_505, 30.338_188_630_282_32, -88.178_904_894_766_4, 65.091_894_674_793_66, -4.0],
    [0.1017, 2.490_627_285_651_253, -16.548_102_889_244_902, 47.379_521_962_819_28, -34.870_657_861_496_61, 2.5],
];

const SAFETY_FACTOR: f64 = 0.7;

/// The system is stiff after `STIFF_STEP_COUNT` steps that exceed `STIFF_STEP_LENGTH` of its shortest time constants,
/// with fewer than `NONSTIFF_STEP_COUNT` others in a row between them. The method is stable up to 3.5.
const STIFF_STEP_LENGTH: f64 = 1.5;
const STIFF_STEP_COUNT: u8 = 15;
const NONSTIFF_STEP_COUNT: u8 = 6;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tsit45 {
    start: Vec<f64>,
    start_derivative: Vec<f64>,
    /// For each state, the differences of stages 2 to 7 from the first.
    stages: Vec<[f64; 6]>,
    end: Vec<f64>,
    end_derivative: Vec<f64>,
    tolerances: Vec<f64>,
    stiff_step_count: u8,
    nonstiff_step_count: u8,
}

impl Tsit45 {
    pub fn restart(&mut self, state: &[f64], derivative: &[f64]) {
        state.clone_into(&mut self.end);
        derivative.clone_into(&mut self.end_derivative);
        self.stages.resize(state.len(), [0.0; 6]);
        for vector in [&mut self.start, &mut self.start_derivative, &mut self.tolerances] {
            vector.resize(state.len(), 0.0);
        }
    }

    /// Returns the length of the accepted step, and the length to try next.
    pub fn step(&mut self, problem: &mut impl Problem, mut step: f64) -> Result<(f64, f64), StepError> {
        std::mem::swap(&mut self.start, &mut self.end);
        std::mem::swap(&mut self.start_derivative, &mut self.end_derivative);
        let mut max_ratio = f64::INFINITY;
        loop {
            let error = self.attempt_step(problem, step);
            let ratio = error.get_step_ratio(5, SAFETY_FACTOR);
            if error.value <= 1.0 {
                self.detect_stiffness();
                return Ok((step, MAX_STEP.min(step * ratio.min(max_ratio))));
            }
            step = error.shorten_step(step, ratio).inspect_err(|_| self.end.clone_from(&self.start))?;
            max_ratio = 1.0;
        }
    }

    fn attempt_step(&mut self, problem: &mut impl Problem, step: f64) -> ErrorNorm {
        self.compute_stage::<0>(problem, step);
        self.compute_stage::<1>(problem, step);
        self.compute_stage::<2>(problem, step);
        self.compute_stage::<3>(problem, step);
        self.compute_stage::<4>(problem, step);
        self.compute_stage::<5>(problem, step);
        problem.compute_tolerances(step, &self.start, &self.end, &mut self.tolerances);
        let errors = self.stages.iter().map(|stages| step * sum_products(&ERROR_WEIGHTS, stages));
        ErrorNorm::measure(errors, &self.tolerances)
    }

    #[inline(always)]
    fn compute_stage<const STAGE: usize>(&mut self, problem: &mut impl Problem, step: f64) {
        let starts = self.start.iter().zip(&self.start_derivative);
        for ((end, stages), (start, slope)) in self.end.iter_mut().zip(&self.stages).zip(starts) {
            *end = start + step * (NODES[STAGE] * slope + sum_products(&TABLEAU[STAGE][..STAGE], stages));
        }
        problem.evaluate(NODES[STAGE] * step, &self.end, &mut self.end_derivative);
        let slopes = self.end_derivative.iter().zip(&self.start_derivative);
        self.stages.iter_mut().zip(slopes).for_each(|(stages, (slope, first))| stages[STAGE] = slope - first);
    }

    /// The last two stages are at the same time, so their difference estimates the dominant eigenvalue.
    fn detect_stiffness(&mut self) {
        let weights: [f64; 5] = std::array::from_fn(|k| TABLEAU[5][k] - TABLEAU[4][k]);
        let (mut slope_change, mut state_change) = (0.0_f64, 0.0_f64);
        for (stages, tolerance) in self.stages.iter().zip(&self.tolerances) {
            let reciprocal = tolerance.recip();
            slope_change = slope_change.max((stages[5] - stages[4]).abs() * reciprocal);
            state_change = state_change.max(sum_products(&weights, stages).abs() * reciprocal);
        }
        if slope_change > STIFF_STEP_LENGTH * state_change {
            (self.stiff_step_count, self.nonstiff_step_count) = (self.stiff_step_count.saturating_add(1), 0);
        } else if self.nonstiff_step_count < NONSTIFF_STEP_COUNT {
            self.nonstiff_step_count += 1;
        } else {
            self.stiff_step_count = 0;
        }
    }

    pub fn is_stiff(&self) -> bool {
        self.stiff_step_count >= STIFF_STEP_COUNT
    }

    pub fn get_state(&self) -> &[f64] {
        &self.end
    }

    pub fn get_derivative(&self) -> &[f64] {
        &self.end_derivative
    }

    /// Returns the interpolant, in a variable that runs from 0 to 1 over the step.
    pub fn get_polynomial(&self, index: usize, step: f64) -> Polynomial {
        let [second, third, fourth] =
            INTERPOLANT_WEIGHTS.map(|weights| step * sum_products(&weights, &self.stages[index]));
        [self.start[index], step * self.start_derivative[index], second, third, fourth, 0.0]
    }
}

#[inline(always)]
fn sum_products(weights: &[f64], stages: &[f64; 6]) -> f64 {
    weights.iter().zip(stages).map(|(weight, stage)| weight * stage).sum()
}
