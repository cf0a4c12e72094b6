//! The step of the linearly implicit methods.
//!
//! An equilibrium is found by Newton's method, with one iteration per coefficient of `q`. The residual error eventually
//! causes the next step.

use super::Integrator;
use super::integrate::Fit;
use super::pair::{choose_pair_q, is_pair};
use super::quantize::Mode;
use super::state::StiffPairing;
use crate::ode::tape::Program;

/// The search for a partner costs evaluations, and usually fails.
const STEPS_BETWEEN_SEARCHES: u8 = 32;

/// No partner is sought for a state that reads more variables, because the search would dominate the step's cost.
const MAX_PARTNER_CANDIDATES: usize = 16;

impl Integrator<'_> {
    #[inline(always)]
    pub(super) fn step_implicitly<const N: usize>(&mut self, index: usize, program: &Program) {
        if self.system.programs.get_tape(program).get_fit::<N>() == Fit::Local {
            // The old `q` may end on a singular point, such as the zero of a root, where derivatives are undefined.
            let (state, now) = (&mut self.data.states[index], self.data.now);
            state.q[0] += state.value(now) - state.q_at::<N>(now)[0];
        }
        let mut mode = self.linearize_derivative::<N>(index, program);
        if self.may_have_partner(index) && self.step_as_pair::<N>(index, mode).is_some() {
            return;
        }
        for iteration in 1.. {
            let is_at_equilibrium = mode.choose_q::<N>();
            self.data.states[index].apply_mode(&mode);
            if !is_at_equilibrium
                || iteration == N - 1
                || self.system.programs.get_tape(program).get_fit::<N>() == Fit::Exact
            {
                break;
            }
            mode = self.linearize_derivative::<N>(index, program);
        }
        self.complete_step::<N>(index, program);
    }

    #[inline(always)]
    fn linearize_derivative<const N: usize>(&mut self, index: usize, program: &Program) -> Mode {
        if self.system.programs.get_tape(program).get_fit::<N>() != Fit::Exact {
            self.expand_trajectory::<N>(index, program);
        }
        self.begin_step::<N>(index).get_mode::<N>()
    }

    #[inline(always)]
    fn may_have_partner(&mut self, index: usize) -> bool {
        let state = &mut self.data.states[index];
        match &mut state.pairing {
            StiffPairing::Paired => true,
            // The step length is not limited by stiffness.
            StiffPairing::Unpaired(_)
                if -state.partial * self.data.now.duration_since(state.q_origin) < 0.1 =>
            {
                false
            }
            StiffPairing::Unpaired(0) => true,
            StiffPairing::Unpaired(steps) => {
                *steps -= 1;
                false
            }
        }
    }

    /// Steps a state together with its partner, if it has one and the two are near their equilibrium.
    #[inline(never)]
    fn step_as_pair<const N: usize>(&mut self, index: usize, own: Mode) -> Option<()> {
        self.data.states[index].pairing = StiffPairing::Unpaired(STEPS_BETWEEN_SEARCHES);
        let (partner, coupling) = self.find_partner::<N>(index)?;
        let pair =
            [(index, self.system.get_derivative(index)?), (partner, self.system.get_derivative(partner)?)];
        self.record_step::<N>(partner);
        let mut modes = [own, self.linearize_derivative::<N>(partner, pair[1].1)];
        let Some(mut is_at_equilibrium) = choose_pair_q::<N>(&mut modes, coupling) else {
            self.data.states[index].pairing = StiffPairing::Unpaired(0);
            self.update_state::<N>(partner);
            return None;
        };
        for iteration in 1.. {
            pair.iter().zip(&modes).for_each(|(&(state, _), mode)| self.data.states[state].apply_mode(mode));
            if !is_at_equilibrium || iteration == N - 1 {
                break;
            }
            modes = pair.map(|(state, program)| self.linearize_derivative::<N>(state, program));
            is_at_equilibrium = choose_pair_q::<N>(&mut modes, coupling) == Some(true);
        }
        for (state, program) in pair {
            self.data.states[state].pairing = StiffPairing::Paired;
            self.complete_step::<N>(state, program);
        }
        Some(())
    }

    /// Returns a partner, and the two off-diagonal entries of the pair's Jacobian.
    fn find_partner<const N: usize>(&mut self, index: usize) -> Option<(usize, [f64; 2])> {
        let (system, a) = (self.system, self.data.states[index].partial);
        let reads = system.programs.get_reads(system.get_derivative(index)?);
        if reads.len() > MAX_PARTNER_CANDIDATES {
            return None;
        }
        let mut mutual = system
            .readers
            .get_dependents(index)
            .filter(|&other| other != index && reads.contains(&(other as u32)));
        mutual.find_map(|other| {
            let mut partial = |of, by| {
                Some(self.evaluate_series::<N, 2>(by, system.get_derivative(of)?, self.data.now).partial)
            };
            let (b, c, d) = (partial(index, other)?, partial(other, index)?, partial(other, other)?);
            is_pair([[a, b], [c, d]]).then_some((other, [b, c]))
        })
    }
}
