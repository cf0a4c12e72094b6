//! Takes the steps of a classic method, and divides them into pieces.

use imminent_core::Time;

use super::problem::FormulaProblem;
use super::{Classic, Phase};
use crate::integrator::MIN_STEP;
use crate::ode::solver::Integrator;
use crate::ode::solver::integrate::is_in_range;

/// After this many more steps than ticks, the states that collapse to zero are held. After the second, the run fails.
const HOLD_BACKLOG: f64 = 500.0;
const MAX_BACKLOG: f64 = 20_000.0;

/// A rejected step may have met a corner, beyond which the rounding errors are larger. For this many steps, each attempt
/// then estimates them at its own end. Otherwise the steps could shrink until no state changes any more.
const CORNER_STEP_COUNT: u8 = 4;

/// A cubic differs from the dense output by at most a tenth of its fourth-order term. This bound on that term makes the
/// difference a quarter of the tolerance.
const MAX_QUARTIC_TOLERANCES: f64 = 2.5;
const MAX_PIECE_COUNT: f64 = 64.0;

impl Integrator<'_> {
    /// Continues at the end of a piece.
    pub(in crate::ode::solver) fn process_piece_end(&mut self) {
        self.preserve_tick_values();
        let classic = self.data.split_classic().0;
        match classic.phase {
            Phase::Forced => self.discard_step(),
            Phase::Stepping if classic.started_piece_count < classic.piece_count => self.start_piece(false),
            _ => self.take_step(),
        }
    }

    fn take_step(&mut self) {
        let (system, now) = (self.system, self.data.now);
        let Some(classic) = &mut self.data.classic else { return };
        let is_first = classic.phase != Phase::Stepping;
        if !is_first {
            self.data.changes.stepped_states.extend(&classic.observed_states);
        }
        classic.scales.record_state(
            system,
            &mut classic.evaluator,
            (now.as_f64(), classic.stepper.get_state()),
        );
        let proposed_step = classic.stepper.get_proposed_step().min(system.accuracy.max_step);
        let max_step = self.limit_step(proposed_step);

        let Classic { stepper, evaluator, scales, step_start, corner_step_count, .. } =
            self.data.split_classic().0;
        *step_start = now;
        let problem = &mut FormulaProblem {
            system,
            evaluator,
            scales,
            step_start: now,
            is_near_corner: *corner_step_count > 0,
        };
        let outcome = stepper.step(problem, &system.classic.pattern, max_step);
        let is_rejected = outcome != Ok(max_step) && !system.classic.guarded_rows.is_empty();
        *corner_step_count =
            if is_rejected { CORNER_STEP_COUNT } else { corner_step_count.saturating_sub(1) };
        match outcome {
            Ok(_) => self.divide_step(is_first),
            Err(_) => self.force_step(),
        }
        self.data.steps += 1;
        self.check_progress(outcome.unwrap_or(MIN_STEP));
    }

    /// Crosses a point at which no step meets the tolerances, such as a corner at which a state leaves zero.
    fn force_step(&mut self) {
        let (system, now) = (self.system, self.data.now);
        let (classic, states) = self.data.split_classic();
        for (&state, &value) in system.classic.states.iter().zip(classic.stepper.get_state()) {
            (states[state].x[0], states[state].x_origin) = (value, now);
        }
        classic.phase = Phase::Stale;
        self.restart();
        let (classic, states) = self.data.split_classic();
        system.classic.states.iter().for_each(|&state| states[state].x[2..].fill(0.0));
        classic.phase = Phase::Forced;
        self.publish_trajectories(now, MIN_STEP);
    }

    fn divide_step(&mut self, is_first: bool) {
        let (system, classic) = (self.system, self.data.split_classic().0);
        let (step, mut max_excess) = (classic.stepper.get_step(), 1.0_f64);
        for &row in &system.classic.watched_rows {
            let [start, .., fourth, fifth] = classic.stepper.get_polynomial(row, 0.0);
            let ends = [start, classic.stepper.get_state()[row]];
            let tolerance = classic.scales.get_tolerance(&system.accuracy, row, step, ends);
            let term = (fourth.abs() + 5.0 * step * fifth.abs()) * (step * step) * (step * step);
            max_excess = max_excess.max(term / (MAX_QUARTIC_TOLERANCES * tolerance));
        }
        classic.piece_count = max_excess.sqrt().sqrt().ceil().min(MAX_PIECE_COUNT) as u32;
        (classic.started_piece_count, classic.phase) = (0, Phase::Stepping);
        self.start_piece(is_first);
    }

    /// The first piece after a restart keeps the Taylor series' slope and curvature, on which the conditions have
    /// already been decided.
    fn start_piece(&mut self, is_first: bool) {
        let (system, now) = (self.system, self.data.now);
        let (classic, states) = self.data.split_classic();
        let length = classic.stepper.get_step() / f64::from(classic.piece_count);
        let offset = length * f64::from(classic.started_piece_count);
        classic.started_piece_count += 1;
        for &row in &system.classic.watched_rows {
            let (state, mut cubic) =
                (&mut states[system.classic.states[row]], classic.fit_cubic(row, offset, length));
            if is_first {
                let [_, slope, curvature, _] = state.x;
                let change = ((cubic[1] - slope) / length + cubic[2] - curvature) / length;
                cubic = [state.x[0], slope, curvature, cubic[3] + change];
            }
            (state.x, state.x_origin) = (cubic, now);
        }
        let is_last = classic.started_piece_count == classic.piece_count;
        let (step_start, end) =
            (classic.step_start, if is_last { classic.stepper.get_step() } else { offset + length });
        self.publish_trajectories(step_start, end);
    }

    /// Detects a state that grows without bound, and steps that persistently are shorter than a tick.
    fn check_progress(&mut self, step: f64) {
        let (system, time) = (self.system, self.data.now.add_duration(step).as_f64());
        let Classic { stepper, evaluator, scales, backlog, .. } = self.data.split_classic().0;
        *backlog = (*backlog + 1.0 - step * Time::TICKS_PER_UNIT as f64).max(0.0);
        let values = stepper.get_state();
        if let Some(row) = values.iter().position(|&value| !is_in_range(value)) {
            self.fail_unbounded(system.classic.states[row]);
        }
        if *backlog > HOLD_BACKLOG {
            let slopes = evaluator.evaluate(&system.classic, time, values);
            scales.hold_collapsing_states(system, values, slopes);
            if *backlog > MAX_BACKLOG {
                let get_rate = |row: usize| {
                    slopes[row].abs() / scales.get_tolerance(&system.accuracy, row, 0.0, [values[row]; 2])
                };
                let row = (0..values.len()).max_by(|&a, &b| get_rate(a).total_cmp(&get_rate(b)));
                self.fail_step_rate(system.classic.states[row.unwrap_or(0)]);
            }
        }
    }
}
