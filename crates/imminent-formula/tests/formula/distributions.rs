use std::f64::consts::PI;

use crate::{assert_error, bind, create_prng, evaluate};

const DRAWS: usize = 200_000;

/// Draws with `x` equal to 1.
fn draw_samples(text: &str) -> Vec<f64> {
    let (formula, mut random) = (bind(text).unwrap(), create_prng());
    (0..DRAWS).map(|_| formula.evaluate(&[1.0], &mut random).unwrap()).collect()
}

/// Within 4.5 standard errors.
fn assert_mean(text: &str, values: &[f64], expected: f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let error = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt() / count;
    assert!((mean - expected).abs() <= 4.5 * error, "{text}: {mean} is not {expected}");
}

fn assert_moments(text: &str, mean: f64, variance: f64) {
    let values = draw_samples(text);
    assert_mean(text, &values, mean);
    assert_mean(text, &values.iter().map(|value| (value - mean).powi(2)).collect::<Vec<_>>(), variance);
}

const MOMENTS: [(&str, f64, f64); 25] = [
    ("exponential(2)", 2.0, 4.0),
    ("uniform(1, 4)", 2.5, 0.75),
    ("normal(3, 2)", 3.0, 4.0),
    ("normal(0, 1, 0, inf)", 0.797_884_560_8, 1.0 - 2.0 / PI),
    ("lognormal(3, 2)", 3.0, 4.0),
    ("triangular(1, 2, 6)", 3.0, 21.0 / 18.0),
    ("erlang(3, 6)", 6.0, 12.0),
    ("gamma(2.5, 2)", 5.0, 10.0),
    ("gamma(0.3, 2)", 0.6, 1.2),
    ("weibull(2, 2)", 1.772_453_850_9, 4.0 - PI),
    ("poisson(3)", 3.0, 3.0),
    ("poisson(100)", 100.0, 100.0),
    ("bernoulli(0.25)", 0.25, 0.1875),
    ("randint(1, 6)", 3.5, 35.0 / 12.0),
    ("discrete(1, 3, 100, 0, 5, 1)", 2.0, 3.0),
    ("discrete(100, x - 1, 1, 3 * x, 5, 1)", 2.0, 3.0),
    ("beta(2, 6)", 0.25, 12.0 / 576.0),
    ("beta(0.5, 1.5, 2, 4)", 2.5, 0.25),
    ("beta(1e-300, 3e-300)", 0.25, 0.1875),
    ("pert(1, 2, 9)", 3.0, 12.0 / 7.0),
    ("binomial(10, 0.3)", 3.0, 2.1),
    ("binomial(101, 0.98)", 98.98, 1.9796),
    ("binomial(1000, 0.25)", 250.0, 187.5),
    ("geometric(0.2)", 5.0, 20.0),
    ("geometric(1)", 1.0, 0.0),
];

#[test]
fn moments_agree_with_theory() {
    for (text, mean, variance) in MOMENTS {
        assert_moments(text, mean, variance);
    }
}

#[test]
fn empirical_resamples_its_values() {
    assert_moments("empirical([1, 1, 1, 5])", 2.0, 3.0);
    assert_moments("empirical([100, 1, 5, 100], [0, 3, 1, 0])", 2.0, 3.0);
    assert_moments("empirical([1, 5], [[1, 0], [3, 1]][x])", 2.0, 3.0);
}

#[test]
fn variable_and_constant_arguments_give_the_same_samples() {
    for (text, ..) in MOMENTS {
        assert!(draw_samples(text) == draw_samples(&text.replace('(', "(x * ")), "{text}");
    }
}

#[test]
fn poisson_matches_an_independent_implementation() {
    use rand::RngExt;
    for mean in [1e-3, 0.7, 11.99, 12.0, 13.5, 40.0, 1234.5, 1e9, 1e15] {
        let reference = create_prng().sample_iter(rand_distr::Poisson::new(mean).unwrap());
        assert!(reference.take(DRAWS).eq(draw_samples(&format!("poisson({mean})"))), "mean {mean}");
    }
}

#[test]
fn tails_have_the_right_weight() {
    assert_mean("exponential", &draw_samples("exponential(1) > 8"), (-8f64).exp());
    assert_mean("normal", &draw_samples("abs(normal(0, 1)) > 3.7"), libm::erfc(3.7 / 2f64.sqrt()));
}

#[test]
fn truncated_normals_agree_with_theory_wherever_the_interval_lies() {
    let density = |z: f64| (-z * z / 2.0).exp() / (2.0 * PI).sqrt();
    let above = |z: f64| libm::erfc(z / 2f64.sqrt()) / 2.0;
    for (a, b) in [(-1.0, 3.0), (-0.2, 1.5), (0.5, 1.0), (-3.0, -1.0), (8.0, 8.1), (20.0, 30.0)] {
        let mass = above(a) - above(b);
        let mean = (density(a) - density(b)) / mass;
        let variance = 1.0 + (a * density(a) - b * density(b)) / mass - mean * mean;
        assert_moments(&format!("normal(0, 1, {a}, {b})"), mean, variance);
    }
    assert_moments("normal(-1e9, 1, 0, inf)", 1e-9, 1e-18);
}

#[test]
fn invalid_arguments_fail_at_binding_if_constant_and_otherwise_at_evaluation() {
    assert_error(
        "1 + exponential(1 - 3)",
        "1 - 3",
        "the mean of `exponential` must be zero or positive, but is -2",
    );
    assert_error("normal(x, -1)", "-1", "sd");
    assert_error("erlang(1.5, 1)", "1.5", "integer");
    assert_error("2 * uniform(5, 1)", "uniform(5, 1)", "low <= high");
    assert_error("discrete(1, 0)", "discrete(1, 0)", "total weight");
    for (text, expected) in [
        ("poisson(x)", "`poisson` must be from 0 to 1e15, but is -2"),
        ("triangular(0, x, 1)", "triangular(0, -2, 1)"),
        ("discrete(1, x)", "-2"),
    ] {
        assert!(evaluate(text, -2.0).unwrap_err().to_string().contains(expected), "{text}");
    }
}

#[test]
fn extreme_arguments_give_a_number_or_an_error() {
    let values = ["-inf", "-1e308", "-1", "0", "5e-324", "1", "1e15", "1e308", "inf", "x"];
    let names = [
        "exponential",
        "uniform",
        "normal",
        "lognormal",
        "triangular",
        "erlang",
        "gamma",
        "weibull",
        "poisson",
        "bernoulli",
        "randint",
        "beta",
        "pert",
        "binomial",
        "geometric",
        "discrete",
    ];
    let mut lists = values.map(String::from).to_vec();
    for _ in 0..4 {
        for text in names.iter().flat_map(|name| lists.iter().map(move |list| format!("{name}({list})"))) {
            let drawn =
                bind(&text).ok().and_then(|formula| formula.evaluate(&[f64::NAN], &mut create_prng()).ok());
            assert!(!drawn.is_some_and(f64::is_nan) || text.starts_with("discrete"), "{text}");
        }
        lists = lists.iter().flat_map(|list| values.map(|value| format!("{list}, {value}"))).collect();
    }
}

/// A snapshot test. If it fails, the results of seeded runs have changed.
#[test]
fn streams_are_pinned() {
    let mix =
        |digest: u64, value: f64| (digest.rotate_left(5) ^ value.to_bits()).wrapping_mul(0x100_0000_01b3);
    let (first, second) = MOMENTS.split_at(16);
    let digests =
        [first, second].map(|cases| cases.iter().flat_map(|(text, ..)| draw_samples(text)).fold(0, mix));
    assert_eq!(digests, [11_615_454_921_214_422_264, 2_134_768_065_524_364_073]);
}
