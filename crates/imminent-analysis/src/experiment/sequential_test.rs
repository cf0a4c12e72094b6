//! A one-sided t-test that stays valid however often it is repeated on a growing sample.

/// Returns the p-value for the hypothesis that the mean of the normal `values` is not positive.
///
/// The two-sided Bayes factor of the t statistic, with a standard normal prior on the effect size, is a martingale if
/// the mean is 0. By Ville's inequality it ever reaches 1/α with a probability of at most α. It is the average of the
/// two one-sided factors, of which the one that the sample contradicts is at most 1.
pub(crate) fn compute_p_value(values: &[f64]) -> f64 {
    let sum: f64 = values.iter().sum();
    if sum.is_nan() || sum <= 0.0 {
        return 1.0;
    }
    if sum == f64::INFINITY {
        return 0.0;
    }
    let (count, scale) = (values.len() as f64, values.iter().fold(0.0, |max, value| value.abs().max(max)));
    let sum_of_squares: f64 = values.iter().map(|value| (value / scale) * (value / scale)).sum();
    let explained = (sum / scale) * (sum / scale) / ((count + 1.0) * sum_of_squares);
    let factor = libm::exp(-0.5 * (libm::log(count + 1.0) + count * libm::log1p(-explained)));
    if factor > 1.0 { 1.0 / (2.0 * factor - 1.0) } else { 1.0 }
}
