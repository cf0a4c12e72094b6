//! Starts a classic method from the current values, with the Taylor series of the solution.

use imminent_core::fail;

use super::Phase;
use super::algebraic::solve_algebraic_equations;
use crate::integrator::Factors;
use crate::ode::solver::Integrator;
use crate::ode::solver::integrate::is_in_range;
use crate::ode::tape::{Jet, MAX_SERIES_TERMS, Side};

/// An algebraic state emits if a restart moves it by more than this many tolerances, as a jump does.
const MIN_JUMP: f64 = 10.0;

impl Integrator<'_> {
    /// Sets the modes from the initial values, and computes the first polynomials.
    pub(in crate::ode::solver) fn start_classic(&mut self) {
        let system = self.system;
        for variable in 0..system.initial.len() {
            if let Some(mode) = variable.checked_sub(system.variables.len) {
                self.data.states[variable].x[0] = self.evaluate_mode(mode);
            }
            let (classic, states) = self.data.split_classic();
            classic.evaluator.set_variable(&system.classic, variable, states[variable].x[0]);
        }
        self.restart();
    }

    /// Gives each continuous state its Taylor polynomial, and schedules the first step. The phase must be `Stale`.
    pub(super) fn restart(&mut self) {
        let (system, now) = (self.system, self.data.now);
        let rows = &system.classic.states;
        let mut values: Vec<_> = rows.iter().map(|&state| self.data.states[state].x[0]).collect();
        let mut factors =
            (!system.classic.algebraic_rows.is_empty()).then(|| self.update_algebraic_states(&mut values));
        let slopes =
            self.data.split_classic().0.evaluator.evaluate(&system.classic, now.as_f64(), &values).to_vec();
        for ((&state, &value), &slope) in rows.iter().zip(&values).zip(&slopes) {
            self.check_derivative(state, value, slope);
            self.data.states[state].x =
                [value, if system.is_algebraic[state] { 0.0 } else { slope }, 0.0, 0.0];
        }

        let term_count =
            1 + (1..4).take_while(|&degree| self.expand_series(degree, factors.as_mut())).count();
        let series: [Vec<f64>; 4] = std::array::from_fn(|degree| {
            rows.iter().map(|&state| self.data.states[state].x[degree]).collect()
        });
        let is_exact = term_count == 4 && self.is_series_exact();
        let classic = self.data.split_classic().0;
        classic.stepper.restart(&series.each_ref().map(Vec::as_slice)[..term_count.max(2)]);
        classic.scales.invalidate_estimates();
        classic.phase = Phase::Restarted;
        if !rows.is_empty() {
            self.publish_trajectories(now, if is_exact { f64::INFINITY } else { 0.0 });
        }
    }

    fn update_algebraic_states(&mut self, values: &mut Vec<f64>) -> Factors {
        let (system, time) = (self.system, self.data.now.as_f64());
        let evaluator = &mut self.data.split_classic().0.evaluator;
        let factors = solve_algebraic_equations(system, evaluator, time, values)
            .unwrap_or_else(|message| fail!("{message}"));
        for &row in &system.classic.algebraic_rows {
            let (state, (classic, states)) = (system.classic.states[row], self.data.split_classic());
            let (old, new) = (states[state].x[0], values[row]);
            if (new - old).abs()
                > MIN_JUMP * classic.scales.get_tolerance(&system.accuracy, row, 0.0, [old, new])
            {
                self.data.tick_values.record_jump(state, new);
                self.data.changes.stepped_states.push(state as u32);
            }
        }
        factors
    }

    /// Computes the coefficient of `degree` of each state from the lower ones. Returns false, and leaves them zero, if
    /// the series diverges, as that of `sqrt(t)` does at 0.
    fn expand_series(&mut self, degree: usize, factors: Option<&mut Factors>) -> bool {
        let system = self.system;
        let rows = &system.classic.states;
        if degree > 1 {
            // A term of a derivative depends on no higher term of a state, so each can be stored at once.
            for &state in rows.iter().filter(|&&state| !system.is_algebraic[state]) {
                self.data.states[state].x[degree] =
                    self.evaluate_taylor_series::<3>(state).terms[degree - 1] / degree as f64;
            }
        }
        if let Some(factors) = factors {
            let mut terms = vec![0.0; rows.len()];
            for &row in &system.classic.algebraic_rows {
                terms[row] = self.evaluate_taylor_series::<4>(rows[row]).terms[degree];
            }
            factors.solve(&mut terms);
            system
                .classic
                .algebraic_rows
                .iter()
                .for_each(|&row| self.data.states[rows[row]].x[degree] = terms[row]);
        }
        let is_regular = rows.iter().all(|&state| is_in_range(self.data.states[state].x[degree]));
        if !is_regular {
            let diverging = rows.iter().filter(|&&state| degree > 1 || system.is_algebraic[state]);
            diverging.for_each(|&state| self.data.states[state].x[degree] = 0.0);
        }
        is_regular
    }

    /// Returns whether the cubics solve the equations for all time, as they do at rest and in free fall.
    fn is_series_exact(&mut self) -> bool {
        let system = self.system;
        system.classic.states.iter().all(|&state| {
            let Some(program) = system.get_derivative(state) else { return true };
            // On cubics, such a formula is at most a cubic.
            let tape = system.programs.get_tape(program);
            let is_linear = tape.degree <= 2 && tape.switch_degree == 0;
            self.is_constant(program, |state| &state.x)
                || (is_linear
                    && (system.is_algebraic[state]
                        || self.evaluate_taylor_series::<MAX_SERIES_TERMS>(state).terms[3] == 0.0))
        })
    }

    fn evaluate_taylor_series<const TERMS: usize>(&mut self, state: usize) -> Jet {
        let Some(program) = self.system.get_derivative(state) else { return Jet::default() };
        let (states, interpreter) = (&self.data.states, &mut self.data.interpreter);
        (interpreter.switches.root_override, interpreter.switches.side) = (None, Side::After);
        let load = |variable: u32| Jet::from_cubic(states[variable as usize].x, 0.0);
        interpreter.run_program::<TERMS>(&self.system.programs, program, self.data.now.as_f64(), load)
    }
}
