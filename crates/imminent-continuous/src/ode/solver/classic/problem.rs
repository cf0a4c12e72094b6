//! The formulas as a problem for the steppers.

use serde::{Deserialize, Serialize};

use super::tolerances::ErrorScales;
use crate::integrator::{Pattern, Problem};
use crate::ode::solver::CompensatedTime;
use crate::ode::system::{ClassicSystem, System};

/// The working memory of the flat code. Its slots keep the values of the discrete variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Evaluator {
    slots: Vec<f64>,
    /// All zero between uses.
    partials: Vec<f64>,
}

impl Evaluator {
    pub fn new(classic: &ClassicSystem) -> Evaluator {
        Evaluator { slots: vec![0.0; classic.slot_count], partials: vec![0.0; classic.slot_count] }
    }

    pub fn get_slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn set_variable(&mut self, classic: &ClassicSystem, variable: usize, value: f64) {
        self.slots[classic.layout.variables[variable] as usize] = value;
    }

    #[inline(always)]
    fn set_arguments(&mut self, classic: &ClassicSystem, time: f64, state: &[f64]) {
        self.slots[..state.len()].copy_from_slice(state);
        self.slots[classic.layout.time as usize] = time;
    }

    /// Returns the value of each row's formula.
    #[inline]
    pub fn evaluate(&mut self, classic: &ClassicSystem, time: f64, state: &[f64]) -> &[f64] {
        self.set_arguments(classic, time, state);
        classic.code.run(&mut self.slots);
        let results = classic.get_result_slots();
        if !classic.mode_code.is_empty() && self.slots[results.clone()].iter().any(|value| value.is_nan()) {
            self.evaluate_with_current_modes(classic);
        }
        &self.slots[results]
    }

    /// A step must pass a root to locate it, but a branch may be undefined there, as in `if(h > 0, sqrt(h), 0)`.
    #[cold]
    fn evaluate_with_current_modes(&mut self, classic: &ClassicSystem) {
        let variables = self.slots[..classic.layout.time as usize].to_vec();
        classic.mode_code.run(&mut self.slots);
        classic.code.run(&mut self.slots);
        self.slots[..variables.len()].copy_from_slice(&variables);
    }

    /// Calls `visit_entry` with the row, the column and the value of each entry of the Jacobian, in the order of the
    /// pattern. Calls `visit_row` with each row and the magnitude that its formula's rounding error is relative to.
    pub fn differentiate(
        &mut self,
        system: &System,
        (time, state): (f64, &[f64]),
        mut visit_entry: impl FnMut(usize, usize, f64),
        mut visit_row: impl FnMut(usize, f64),
    ) {
        let classic = &system.classic;
        self.set_arguments(classic, time, state);
        let programs = classic.states.iter().filter_map(|&state| system.get_derivative(state));
        for ((row, program), target) in programs.enumerate().zip(classic.get_result_slots()) {
            let mut sensitivity =
                classic.code.differentiate(row, target as u32, &mut self.slots, &mut self.partials);
            let reads = system.programs.get_reads(program).iter();
            let slots = reads.map(|&variable| classic.layout.variables[variable as usize]);
            for slot in slots.chain([classic.layout.time]).map(|slot| slot as usize) {
                let partial = std::mem::take(&mut self.partials[slot]);
                sensitivity += if partial == 0.0 { 0.0 } else { (partial * self.slots[slot]).abs() };
                if slot < state.len() {
                    visit_entry(row, slot, partial);
                }
            }
            visit_row(row, if sensitivity.is_finite() { sensitivity } else { 0.0 });
        }
    }

    /// Returns the entries of the Jacobian, in the order of the pattern.
    pub fn compute_jacobian(&mut self, system: &System, arguments: (f64, &[f64]), entries: &mut [f64]) {
        let mut entries = entries.iter_mut();
        let store_entry = |_, _, partial| entries.next().into_iter().for_each(|entry| *entry = partial);
        self.differentiate(system, arguments, store_entry, |_, _| {});
    }
}

pub(super) struct FormulaProblem<'a> {
    pub system: &'a System,
    pub evaluator: &'a mut Evaluator,
    pub scales: &'a ErrorScales,
    pub step_start: CompensatedTime,
    /// Whether the tolerances also allow for the rounding errors at the end of each attempt.
    pub is_near_corner: bool,
}

impl Problem for FormulaProblem<'_> {
    #[inline]
    fn evaluate(&mut self, offset: f64, state: &[f64], derivative: &mut [f64]) {
        let time = self.step_start.add_duration(offset).as_f64();
        derivative.copy_from_slice(self.evaluator.evaluate(&self.system.classic, time, state));
    }

    fn compute_tolerances(&mut self, step: f64, start: &[f64], end: &[f64], tolerances: &mut [f64]) {
        for (row, (tolerance, (&start, &end))) in tolerances.iter_mut().zip(start.iter().zip(end)).enumerate()
        {
            *tolerance = self.scales.get_tolerance(&self.system.accuracy, row, step, [start, end]);
        }
        if self.is_near_corner {
            let arguments = (self.step_start.add_duration(step).as_f64(), end);
            let add_error = |row: usize, sensitivity| {
                tolerances[row] += self.scales.get_rounding_error(row, step, sensitivity)
            };
            self.evaluator.differentiate(self.system, arguments, |_, _, _| {}, add_error);
        }
    }

    fn compute_jacobian(&mut self, offset: f64, state: &[f64], _pattern: &Pattern, entries: &mut [f64]) {
        let time = self.step_start.add_duration(offset).as_f64();
        self.evaluator.compute_jacobian(self.system, (time, state), entries);
    }
}
