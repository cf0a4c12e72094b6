//! Steps, and the evaluation of derivatives.

use imminent_core::fail;

use super::compensated_time::TICK;
use super::state::{State, StiffPairing};
use super::{CompensatedTime, Integrator};
use crate::ode::polynomial::{approximate_root, bound_change};
use crate::ode::tape::{Corners, Jet, MAX_SERIES_TERMS, Program, Side, TIME_EPSILON, Tape};

/// The fraction of a quantum that is allowed as truncation error of a derivative's series.
const TRUNCATION_FRACTION: f64 = 0.1;

/// The factor by which the step limit of a non-polynomial formula may exceed its previous step.
pub(super) const STEP_GROWTH_FACTOR: f64 = 4.0;

/// The maximum magnitude of a coefficient. Root finding squares coefficients, which must not overflow.
const MAX_COEFFICIENT: f64 = 1e150;

/// How accurately a derivative's series represents it between switches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Exact,
    /// All truncated terms are known.
    Polynomial,
    /// Only the first truncated term is known.
    Local,
}

impl Tape {
    #[inline(always)]
    pub(super) fn get_fit<const N: usize>(&self) -> Fit {
        match usize::from(self.degree) {
            _ if self.has_nonpolynomial_switch() => Fit::Local,
            degree if degree < N - 1 => Fit::Exact,
            ..MAX_SERIES_TERMS => Fit::Polynomial,
            _ => Fit::Local,
        }
    }

    /// Returns the shortest step that a non-polynomial formula can demand. The rounding error of `t` limits it.
    pub(super) fn get_resolution(&self, now: CompensatedTime) -> f64 {
        if self.reads_time { TIME_EPSILON.max(1e-13 * now.as_f64()) } else { TIME_EPSILON }
    }

    #[inline(always)]
    fn needs_all_terms<const N: usize>(&self) -> bool {
        usize::from(self.switch_degree) >= N || (N..MAX_SERIES_TERMS).contains(&usize::from(self.degree))
    }
}

impl Integrator<'_> {
    /// Computes the initial polynomials. Each iteration determines one more coefficient of every `q`.
    pub(super) fn initialize_states<const N: usize>(&mut self) {
        let system = self.system;
        let continuous_states =
            || (0..system.state_count()).filter_map(|state| Some((state, system.get_derivative(state)?)));
        for _ in 1..N {
            for (state, _) in continuous_states() {
                self.begin_step::<N>(state).align_q::<N>();
            }
            continuous_states().for_each(|(state, program)| _ = self.expand_trajectory::<N>(state, program));
        }
        continuous_states().for_each(|(state, _)| self.update_state::<N>(state));
    }

    pub(super) fn process_state<const N: usize>(&mut self, index: usize) {
        let state = &mut self.data.states[index];
        let gap =
            self.data.now.duration_since(if state.is_step_next { state.q_origin } else { state.x_origin });
        let is_exempt =
            gap < TICK && state.is_changing_magnitude(self.data.now, self.system.accuracy.relative);
        if !is_exempt && !self.data.total_backlog.record_update(&mut state.rate_limiter, gap) {
            self.fail_step_rate(index);
        }
        if state.is_step_next { self.step_state::<N>(index) } else { self.update_state::<N>(index) }
    }

    #[cold]
    pub(super) fn fail_step_rate(&self, state: usize) -> ! {
        let value = self.data.get_value_at(self.system, state, self.data.now);
        fail!(
            "`{}` persistently needs more than one step per tick, at the value {value:e}; unless it grows without bound, \
             increase `tolerance` or `absolute`, try another `method`, or use a smaller unit of time",
            self.system.variables.get_label(state)
        )
    }

    #[inline(always)]
    fn step_state<const N: usize>(&mut self, index: usize) {
        let system = self.system;
        let Some(program) = system.get_derivative(index) else { return };
        self.record_step::<N>(index);
        if system.accuracy.method.is_implicit() {
            return self.step_implicitly::<N>(index, program);
        }
        self.begin_step::<N>(index).align_q::<N>();
        self.complete_step::<N>(index, program);
    }

    /// Must be called once before each step of a state.
    #[inline(always)]
    pub(super) fn record_step<const N: usize>(&mut self, index: usize) {
        if self.data.scales.is_rounding_error_stale(index) {
            self.estimate_rounding_error::<N>(index);
        }
        let state = &self.data.states[index];
        self.data.tick_values.preserve_value(index, state);
        self.data.scales.record_step::<N>(index, state, self.data.now, &self.system.accuracy);
    }

    #[cold]
    fn estimate_rounding_error<const N: usize>(&mut self, index: usize) {
        let Some(program) = self.system.get_derivative(index) else { return };
        self.evaluate_series::<N, N>(index, program, self.data.now);
        let (enclosure, _) = self.data.interpreter.compute_enclosure::<N>(
            &self.system.programs,
            program,
            0.0,
            Corners::Located,
        );
        self.data.scales.set_rounding_error(index, enclosure.get_rounding_error());
    }

    #[inline(always)]
    pub(super) fn begin_step<const N: usize>(&mut self, index: usize) -> &mut State {
        let state = &mut self.data.states[index];
        state.begin_step::<N>(
            self.data.now,
            self.system.accuracy.relative,
            self.data.scales.get_min_quantum(index),
        );
        state
    }

    /// Completes a step by updating all states that read the new `q`.
    #[inline(always)]
    pub(super) fn complete_step<const N: usize>(&mut self, index: usize, program: &Program) {
        let (system, tape) = (self.system, self.system.programs.get_tape(program));
        self.data.steps += 1;
        self.data.changes.stepped_states.push(index as u32);
        let mut reads_itself = false;
        for reader in system.readers.get_dependents(index) {
            if reader == index {
                reads_itself = true;
                self.update_state::<N>(reader);
            } else {
                self.update_reader::<N>(reader);
            }
        }
        if !reads_itself {
            if tape.get_fit::<N>() == Fit::Exact && tape.switch_degree == 0 {
                self.schedule_update(index, self.data.states[index].get_step_delay::<N>(), true);
            } else {
                self.update_state::<N>(index);
            }
        }
    }

    /// Updates a state after a step of another, and measures the error that the other's old `q` caused in it.
    #[inline(always)]
    fn update_reader<const N: usize>(&mut self, index: usize) {
        let state = &self.data.states[index];
        let age = self.data.now.duration_since(state.x_origin);
        let old_slope = state.x[1] + age * (2.0 * state.x[2] + 3.0 * age * state.x[3]);
        self.update_state::<N>(index);
        if age > 0.0 {
            let state = &self.data.states[index];
            self.data.scales.record_noise(index, state, state.x[1] - old_slope, self.data.now.as_f64());
        }
    }

    /// Recomputes a state's trajectory, and schedules its next update.
    pub(super) fn update_state<const N: usize>(&mut self, index: usize) {
        let Some(program) = self.system.get_derivative(index) else { return };
        let age = self.data.now.duration_since(self.data.states[index].x_origin);
        let series = self.expand_trajectory::<N>(index, program);
        let state = &self.data.states[index];
        let (step_delay, fit) =
            (state.get_step_delay::<N>(), self.system.programs.get_tape(program).get_fit::<N>());
        let truncation_delay =
            if fit == Fit::Exact { step_delay } else { state.get_truncation_delay::<N>(&series, step_delay) };
        let mut delay = self.data.interpreter.switches.predict_next_evaluation(truncation_delay).delay;
        if fit == Fit::Local && !self.is_constant(program, |state| &state.q) {
            let step_limit = &mut self.data.states[index].step_limit;
            *step_limit = step_limit.max(STEP_GROWTH_FACTOR * age).min(self.system.accuracy.max_step);
            let proposed_delay = delay.min(*step_limit);
            delay = self.limit_to_enclosure::<N>(index, program, &series, proposed_delay);
        }
        let mut is_step =
            delay == step_delay || (delay == truncation_delay && self.needs_full_step(index, delay));
        if delay < step_delay.min(TIME_EPSILON) {
            // Time must advance, and over that interval the divergent series is less accurate than its first term.
            delay = TIME_EPSILON;
            is_step |= step_delay <= TIME_EPSILON;
            self.data.states[index].x[2..].fill(0.0);
        }
        self.schedule_update(index, delay, is_step);
    }

    /// Returns whether a re-evaluation after `delay` should be a full step. A stiff state would need a step soon
    /// afterward, and a step updates all readers simultaneously, so that the truncation errors of a fast exchange
    /// cancel. A very short `delay` indicates a singular point, where that does not apply.
    #[inline(always)]
    fn needs_full_step(&self, index: usize, delay: f64) -> bool {
        let state = &self.data.states[index];
        let is_stiff = self.system.accuracy.method.is_implicit() && -state.partial * delay > 1.0;
        matches!(state.pairing, StiffPairing::Paired)
            || (is_stiff && delay > 0.01 * self.data.now.duration_since(state.q_origin))
    }

    #[inline(always)]
    fn schedule_update(&mut self, index: usize, delay: f64, is_step: bool) {
        self.data.states[index].is_step_next = is_step;
        if self.data.states[index].is_observed {
            self.data.changes.revised_states.push(index as u32);
        }
        self.data.queue.schedule(index, self.data.now, delay);
        let x = &self.data.states[index].x;
        self.invalidate_conditions(index, x[0], bound_change(x, delay + TIME_EPSILON));
    }

    /// Re-expands `x` at the current time from the derivative's series, and returns that series.
    #[inline(always)]
    pub(super) fn expand_trajectory<const N: usize>(&mut self, index: usize, program: &Program) -> Jet {
        let now = self.data.now;
        let mut series = if self.system.programs.get_tape(program).needs_all_terms::<N>() {
            self.evaluate_series::<N, MAX_SERIES_TERMS>(index, program, now)
        } else {
            self.evaluate_series::<N, N>(index, program, now)
        };
        let start = self.data.states[index].value(now);
        if !is_in_range(series.terms.iter().sum::<f64>() + series.partial + start) {
            series = self.replace_singular_series::<N>(index, series, start);
        }
        let state = &mut self.data.states[index];
        self.data.tick_values.preserve_value(index, state);
        let slope = |k: usize| if k < N { series.terms[k - 1] * (k as f64).recip() } else { 0.0 };
        (state.x, state.x_origin, state.partial) =
            ([start, slope(1), slope(2), slope(3)], now, series.partial);
        series
    }

    /// Returns a formula's series on the quantized states, and its partial derivative with respect to the state
    /// `index`.
    #[inline(always)]
    pub(super) fn evaluate_series<const N: usize, const TERMS: usize>(
        &mut self,
        index: usize,
        program: &Program,
        at: CompensatedTime,
    ) -> Jet {
        let (states, interpreter) = (&self.data.states, &mut self.data.interpreter);
        (interpreter.switches.root_override, interpreter.switches.side) = (None, Side::After);
        interpreter.run_program::<TERMS>(&self.system.programs, program, at.as_f64(), |variable| {
            Jet::from_cubic(states[variable as usize].q_at::<N>(at), f64::from(variable as usize == index))
        })
    }

    /// Replaces a non-finite series by its constant term for one minimal step, as `sqrt` requires at zero. Fails if the
    /// value itself is not finite.
    #[cold]
    fn replace_singular_series<const N: usize>(&self, index: usize, series: Jet, start: f64) -> Jet {
        self.check_derivative(index, start, series.value());
        if is_in_range(series.terms.iter().sum()) {
            return Jet { partial: 0.0, ..series };
        }
        let mut replacement = Jet::constant(series.value());
        replacement.terms[N - 1] = f64::MAX;
        replacement
    }

    pub(super) fn check_derivative(&self, state: usize, value: f64, slope: f64) {
        if !slope.is_finite() {
            fail!("the derivative of `{}` is {slope}", self.system.variables.get_label(state));
        }
        if !is_in_range(value) || !is_in_range(slope) {
            self.fail_unbounded(state);
        }
    }

    #[cold]
    pub(super) fn fail_unbounded(&self, state: usize) -> ! {
        fail!("`{}` or its derivative is becoming infinite", self.system.variables.get_label(state))
    }

    /// Halves `delay` until the derivative provably stays close to `series`, which must be its latest evaluation.
    #[inline(never)]
    fn limit_to_enclosure<const N: usize>(
        &mut self,
        index: usize,
        program: &Program,
        series: &Jet,
        mut delay: f64,
    ) -> f64 {
        let (programs, interpreter, state) =
            (&self.system.programs, &mut self.data.interpreter, &mut self.data.states[index]);
        let tape = programs.get_tape(program);
        let mut compute_enclosure = |duration| {
            if tape.needs_all_terms::<N>() {
                interpreter.compute_enclosure::<MAX_SERIES_TERMS>(
                    programs,
                    program,
                    duration,
                    Corners::Located,
                )
            } else {
                interpreter.compute_enclosure::<N>(programs, program, duration, Corners::Located)
            }
        };
        let min_delay = tape.get_resolution(self.data.now);
        while delay > min_delay {
            let (enclosure, are_roots_predicted) = compute_enclosure(delay);
            let allowed =
                4.0 * state.get_allowed_defect::<N>(delay, state.partial) + enclosure.get_rounding_error();
            if are_roots_predicted && enclosure.remainder <= allowed {
                return delay;
            }
            delay = min_delay.max(delay / 2.0);
            state.step_limit = delay;
        }
        // The shortest step is not verified, and must not pass over a pole.
        if series.is_near_pole(min_delay) && !compute_enclosure(2.0 * min_delay).0.range.is_bounded() {
            self.fail_unbounded(index);
        }
        delay
    }

    /// Returns whether every variable that a formula reads is constant.
    pub(super) fn is_constant(
        &self,
        program: &Program,
        get_polynomial: impl Fn(&State) -> &[f64; 4],
    ) -> bool {
        let is_variable_constant =
            |&variable: &u32| get_polynomial(&self.data.states[variable as usize])[1..] == [0.0; 3];
        !self.system.programs.get_tape(program).reads_time
            && self.system.programs.get_reads(program).iter().all(is_variable_constant)
    }
}

impl State {
    /// Returns the allowed error in the derivative at the end of `delay`. A stiff state damps it, and allows more.
    #[inline(always)]
    fn get_allowed_defect<const N: usize>(&self, delay: f64, partial: f64) -> f64 {
        TRUNCATION_FRACTION * self.quantum * (N as f64 / delay).max(-partial)
    }

    /// Returns the time until the truncation error of `x` reaches its allowance, or `limit` if that is less.
    #[inline(always)]
    fn get_truncation_delay<const N: usize>(&self, series: &Jet, limit: f64) -> f64 {
        let mut delay = limit;
        for (k, term) in (N - 1..MAX_SERIES_TERMS).zip(&series.terms[N - 1..]) {
            let size = term.abs();
            if size > 0.0
                && (delay == f64::INFINITY
                    || size * power(delay, k) > self.get_allowed_defect::<N>(delay, self.partial))
            {
                let budget = TRUNCATION_FRACTION * self.quantum / size;
                let damped = approximate_root(budget * (-self.partial).max(0.0), k);
                delay = delay.min(approximate_root(budget * N as f64, k + 1).max(damped));
            }
        }
        delay
    }
}

/// Returns false for NaN too.
#[inline(always)]
pub(super) fn is_in_range(value: f64) -> bool {
    value.abs() < MAX_COEFFICIENT
}

/// `powi` may differ between platforms.
#[inline(always)]
fn power(base: f64, exponent: usize) -> f64 {
    (1..exponent).fold(base, |product, _| product * base)
}
