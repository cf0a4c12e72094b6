//! Student's t distribution, computed with `libm`. Statistics crates use platform functions, whose last bits vary.

use std::f64::consts::FRAC_PI_2;

/// Returns the t for which P(-t ≤ T ≤ t) equals `confidence`, with `degrees` degrees of freedom.
pub fn compute_critical_value(confidence: f64, degrees: usize) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..f64::MANTISSA_DIGITS + 8 {
        let middle = (low + high) / 2.0;
        if compute_central_probability(middle, degrees) < confidence { low = middle } else { high = middle }
    }
    (degrees as f64).sqrt() * libm::tan(high)
}

/// Returns P(-t ≤ T ≤ t) for t = √degrees · tan(angle). For integer `degrees` it is a finite series.
fn compute_central_probability(angle: f64, degrees: usize) -> f64 {
    let ((sine, cosine), is_odd) = (libm::sincos(angle), degrees % 2 == 1);
    let (mut term, mut sum) = (if is_odd { cosine } else { 1.0 }, 0.0);
    for power in (degrees % 2..degrees - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * ((power + 1) as f64 / (power + 2) as f64);
    }
    if is_odd { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum }
}
