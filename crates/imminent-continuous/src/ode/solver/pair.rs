//! Two states that are stiff together, such as the sides of a fast reversible reaction.
//!
//! Stepped separately, each would track the equilibrium that the other's last step defined, at the rate of the fast
//! mode. In the eigenbasis of their Jacobian they are two independent modes, one fast and one slow.

use super::quantize::{MAX_APPROACH_QUANTA, Mode, PLANNED_GAP_FRACTION};
use crate::ode::polynomial::Cubic;

/// Two states are a pair if their slow mode is this many times slower than either alone.
const MIN_RATE_RATIO: f64 = 8.0;

type Matrix = [[f64; 2]; 2];

/// Returns whether two states with this Jacobian need fewer steps as a pair.
pub(super) fn is_pair([[a, b], [c, d]]: Matrix) -> bool {
    let slow = (a * d - b * c) / (a + d);
    a < 0.0 && d < 0.0 && slow.abs() * MIN_RATE_RATIO < -a.max(d)
}

/// Chooses `q` for both states, and returns whether the fast mode is at its equilibrium. Returns `None` if it is too
/// far from it. `b` and `c` are the off-diagonal entries of the Jacobian.
pub(super) fn choose_pair_q<const N: usize>(states: &mut [Mode; 2], [b, c]: [f64; 2]) -> Option<bool> {
    let (a, d) = (states[0].a, states[1].a);
    let fast = (a + d - ((a - d) * (a - d) + 4.0 * b * c).sqrt()) / 2.0;
    let slow = (a * d - b * c) / fast;
    // Of the two forms of an eigenvector, these are free of cancellation.
    let vectors = [if a < d { [fast - d, c] } else { [b, fast - a] }, [b, slow - a]];
    let to_states = [[vectors[0][0], vectors[1][0]], [vectors[0][1], vectors[1][1]]];
    let (x, q) = (states.map(|state| state.x), states.map(|state| state.q));
    let [x, q] = [x, q].map(|polynomials| apply_matrix(invert_matrix(to_states), polynomials));
    let mut modes = [0, 1].map(|k| {
        let quantum = (states[0].quantum / vectors[k][0].abs()).min(states[1].quantum / vectors[k][1].abs());
        Mode { x: x[k], q: q[k], a: [fast, slow][k], quantum }
    });
    let distance = modes[0].get_equilibrium_distance::<N>();
    let is_at_equilibrium = match distance.abs() / modes[0].quantum {
        // The sum of the two gaps must stay within one quantum.
        quanta if quanta < 0.9 - PLANNED_GAP_FRACTION => modes.each_mut().map(Mode::choose_q::<N>)[0],
        ..MAX_APPROACH_QUANTA => {
            modes[0].approach_equilibrium::<N>(distance);
            modes[1].set_gap::<N>(&[0.0; 4]);
            false
        }
        _ => return None,
    };
    let [x, q] = [modes.map(|mode| mode.x), modes.map(|mode| mode.q)]
        .map(|polynomials| apply_matrix(to_states, polynomials));
    *states = [0, 1].map(|k| Mode { x: x[k], q: q[k], ..states[k] });
    Some(is_at_equilibrium)
}

fn invert_matrix([[a, b], [c, d]]: Matrix) -> Matrix {
    [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / (a * d - b * c)))
}

fn apply_matrix(matrix: Matrix, [first, second]: [Cubic; 2]) -> [Cubic; 2] {
    matrix.map(|[a, b]| std::array::from_fn(|k| a * first[k] + b * second[k]))
}
