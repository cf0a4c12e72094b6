//! Errors and numbers of steps.

use proptest::prelude::*;

use crate::ode::*;

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, failure_persistence: None, ..Default::default() })]

    /// For `A = V Λ V⁻¹` with real eigenvalues, the bound is `|V| |V⁻¹|` quanta.
    #[test]
    fn a_stable_linear_system_stays_inside_the_bound(
        slow in 0.1..2.0_f64, ratio in 0.0..2.5_f64, p in -2.0..2.0_f64, q in -0.45..0.45_f64, m in -3.0..3.0_f64,
    ) {
        const QUANTUM: f64 = 0.003;
        // The columns of `V` are (1, p) and (q, 1), and the modes start at 2 and `m`.
        let (a, b, det) = (-slow, -slow * 10f64.powf(ratio), 1.0 - p * q);
        let dx = format!("{} * x + {} * y", (a - p * q * b) / det, q * (b - a) / det);
        let dy = format!("{} * x + {} * y", p * (a - b) / det, (b - p * q * a) / det);
        let system = build_equations(&[("x", 2.0 + q * m, &dx), ("y", 2.0 * p + m, &dy)]).tolerance(0.0).absolute(QUANTUM);
        let bound = |other: f64| QUANTUM * (1.0 + (p * q).abs() + 2.0 * other.abs()) / det.abs();
        for method in QUANTIZED {
            let mut run = Run::new(&system.clone().method(method));
            for t in (1..=60).map(|k| f64::from(k * k) / 400.0) {
                let modes = [2.0 * (a * t).exp(), m * (b * t).exp()];
                prop_assert!((run.advance_and_get_value("x", t) - modes[0] - q * modes[1]).abs() <= bound(q), "{:?}", method);
                prop_assert!((run.advance_and_get_value("y", t) - p * modes[0] - modes[1]).abs() <= bound(p), "{:?}", method);
            }
        }
    }
}

fn build_spiral() -> Equations {
    build_equations(&[("x", 1.0, "-0.5 * x - 2 * y"), ("y", 0.0, "2 * x - 0.5 * y")])
}

/// With complex eigenvalues the bound is `2 |λ| / |Re λ|` quanta.
#[test]
fn a_spiral_stays_inside_the_bound() {
    for method in QUANTIZED {
        let mut run = Run::new(&build_spiral().method(method).tolerance(0.0).absolute(1e-4));
        for t in (0..200).map(|k| f64::from(k) / 10.0) {
            assert_near(
                run.advance_and_get_value("x", t),
                (-0.5 * t).exp() * (2.0 * t).cos(),
                1e-4 * 4.0 * 0.5_f64.hypot(2.0),
            );
        }
    }
}

#[test]
fn steps_grow_as_the_tolerance_to_minus_one_over_the_order() {
    for method in QUANTIZED {
        let order = method.order() as f64;
        let steps = |digits: f64| {
            let tolerance = 0.1_f64.powf(digits);
            Run::until(&build_spiral().method(method).tolerance(tolerance).absolute(tolerance), 5.0)
                .get_result("steps")
        };
        let exponent = (steps(3.0 * order + 1.0) / steps(3.0 * order - 1.0)).log10() / 2.0;
        assert_near(exponent, 1.0 / order, 0.02);
    }
}

/// Each method ends near the reference, at a tolerance that suits its order.
#[track_caller]
fn assert_matches_reference<const N: usize>(
    states: [(&str, f64, &str); N],
    end: f64,
    slope: impl Fn(f64, [f64; N]) -> [f64; N],
) {
    let reference = integrate_runge_kutta(slope, states.map(|state| state.1), [0.0, end, 1e-4]);
    for method in Method::ALL {
        let tolerance = [1e-4, 1e-7, 1e-9][method.order().min(3) - 1];
        let run = Run::until(&build_equations(&states).method(method).tolerance(tolerance), end);
        assert_all_near(&states.map(|state| run.get_result(state.0)), &reference, 300.0 * tolerance);
    }
}

#[test]
fn lotka_volterra() {
    let states = [("x", 3.0, "1.1 * x - 0.4 * x * y"), ("y", 1.0, "0.1 * x * y - 0.4 * y")];
    assert_matches_reference(states, 15.0, |_, [x, y]| [1.1 * x - 0.4 * x * y, 0.1 * x * y - 0.4 * y]);
}

#[test]
fn van_der_pol() {
    assert_matches_reference([("x", 2.0, "v"), ("v", 0.0, "(1 - x^2) * v - x")], 10.0, |_, [x, v]| {
        [v, (1.0 - x * x) * v - x]
    });
}

#[test]
fn a_pendulum_that_starts_at_rest() {
    for start in [0.5, std::f64::consts::FRAC_PI_2, 3.0] {
        assert_matches_reference([("a", start, "w"), ("w", 0.0, "-sin(a)")], 5.0, |_, [a, w]| [w, -a.sin()]);
    }
}

#[test]
fn forcing_terms() {
    assert_matches_reference([("x", 0.0, "sin(t)")], 10.0, |t, _| [t.sin()]);
    assert_matches_reference([("x", 0.0, "sin(t) - x")], 10.0, |t, [x]| [t.sin() - x]);
}

#[test]
fn derivatives_with_a_vanishing_initial_series() {
    assert_matches_reference([("x", 0.0, "t^7")], 1.5, |t, _| [t.powi(7)]);
    assert_matches_reference([("x", 0.0, "1"), ("y", 0.0, "x^4")], 1.5, |_, [x, _]| [1.0, x.powi(4)]);
    assert_matches_reference([("x", 0.0, "1 + tanh(100 * (t - 5))")], 6.0, |t, _| {
        [1.0 + (100.0 * (t - 5.0)).tanh()]
    });
}

#[test]
fn less_common_functions() {
    let slope = "atan2(x, 2 + t) - hypot(x, t) / 3 + 2^-t + (1 + t)^-1.5 + ln(2 + x^2) * cos(x)";
    assert_matches_reference([("x", 1.0, slope)], 4.0, |t, [x]| {
        [x.atan2(2.0 + t) - x.hypot(t) / 3.0
            + (-t).exp2()
            + (1.0 + t).powf(-1.5)
            + (2.0 + x * x).ln() * x.cos()]
    });
}

#[test]
fn tiny_state_is_resolved_by_default() {
    let decay = build_equations(&[("x", 1e-9, "-x"), ("y", 300.0, "1")]);
    assert_near(Run::until(&decay, 2.0).get_result("x"), 1e-9 * (-2.0_f64).exp(), 1e-13);
}

/// A root has no series at zero, where this tank starts and ends.
#[test]
fn a_tank_fills_from_empty_and_drains_dry() {
    let tank = build_equations(&[("h", 0.0, "if(t < 50, 1, 0) - sqrt(max(h, 0))")]);
    for method in HIGHER_ORDERS {
        for tolerance in [1e-3, 1e-5, 1e-6, 1e-8] {
            let mut run = Run::new(&tank.clone().method(method).tolerance(tolerance));
            let levels = [50.0, 51.0, 53.0, 60.0].map(|t| run.advance_and_get_value("h", t));
            assert_all_near(&levels, &[1.0, 0.25, 0.0, 0.0], 20.0 * tolerance);
        }
    }
}

/// The state approaches the cusp of the root with vanishing speed, and must cross it.
#[test]
fn cusp_does_not_stall_the_run() {
    for method in HIGHER_ORDERS {
        let run = Run::until(&build_equations(&[("x", -1.0, "sqrt(abs(x)) - 2 * x")]).method(method), 30.0);
        assert_near(run.get_result("x"), 0.25, 1e-5);
        assert!(run.get_result("steps") < 100_000.0, "{method:?}");
    }
}

#[test]
fn switches_act_at_their_roots_however_coarse_the_quantum() {
    let areas = [
        ("if(x > 0.55, 1, 0)", 2.45),
        ("max(x - 1, 0)", 2.0),
        ("min(x, 2 - x, 0.5)", 0.25),
        ("abs(x - 1)", 2.5),
        ("sign(x - 1)", 1.0),
        ("floor(x)", 3.0),
        ("ceil(-x)", -3.0),
        ("round(x - 1)", 1.5),
        ("trunc(x - 1.25)", 0.5),
        ("x % 0.4", 0.58),
        ("x > 1 && !(x >= 1.5) || x < 0.25", 0.75),
        ("sin(2 * pi * x) > 0.5", 1.0),
    ];
    for (slope, area) in areas {
        for method in [Method::Qss2, Method::Qss3] {
            let system = build_equations(&[("x", 0.0, "1"), ("y", 0.0, slope)]).method(method).tolerance(0.3);
            assert_near(Run::until(&system, 3.0).get_result("y"), area, 1e-9);
        }
    }
    let square_wave =
        build_equations(&[("y", 0.0, "if(t % 1 < 0.3, 1, 0)")]).method(Method::Qss1).tolerance(0.3);
    assert_near(Run::until(&square_wave, 10.0).get_result("y"), 3.0, 1e-9);
}

#[test]
fn dry_friction_holds_a_body_within_a_quantum_of_rest() {
    for method in QUANTIZED.into_iter().chain([Method::Auto]) {
        let body = build_equations(&[("v", 1.0, "0.5 * sin(t) - sign(v)")]).method(method).tolerance(1e-3);
        assert_near(Run::until(&body, 6.0).get_result("v"), 0.0, 2e-3);
    }
}

#[test]
fn relative_quantum_leaves_zero_and_resolves_a_decay() {
    for method in Method::ALL {
        let system = build_equations(&[("x", 0.0, "1 - x"), ("y", 1.0, "-y")])
            .method(method)
            .tolerance(1e-3)
            .absolute(0.0);
        let mut run = Run::new(&system);
        assert_near(run.advance_and_get_value("x", 1.0), 1.0 - (-1.0_f64).exp(), 1e-3);
        assert_near(run.advance_and_get_value("y", 30.0).ln(), -30.0, 0.05);
    }
}

#[test]
fn constant_states_take_no_steps() {
    let work = |count| {
        let system =
            Equations::new().states("x", count, "i == 0").derivative("x", "if(i > 0, x[i - 1], 0) - x[i]");
        let run = Run::until(&system, 10.0);
        (run.get_result("steps"), run.simulation.transitions())
    };
    assert_eq!(work(100), work(10_000));
}
