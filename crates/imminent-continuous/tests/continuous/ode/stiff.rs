//! The linearly implicit methods.

use crate::ode::*;

const IMPLICIT: [Method; 3] = [Method::Liqss1, Method::Liqss2, Method::Liqss3];

#[test]
fn liqss1_takes_a_hundredth_of_the_steps_of_qss1() {
    let system = build_equations(&[("x1", 0.0, "0.01 * x2"), ("x2", 20.0, "-100 * x1 - 100 * x2 + 2020")]);
    let [explicit, implicit] = [Method::Qss1, Method::Liqss1]
        .map(|method| Run::until(&system.clone().method(method).tolerance(0.0).absolute(1.0), 500.0));
    assert_near(explicit.get_result("steps"), 16_000.0, 200.0);
    assert!(implicit.get_result("steps") * 100.0 <= explicit.get_result("steps"));
    let [x1, x2] = integrate_runge_kutta(
        |_, [a, b]| [0.01 * b, 2020.0 - 100.0 * (a + b)],
        [0.0, 20.0],
        [0.0, 500.0, 0.01],
    );
    assert_near(implicit.get_result("x1"), x1, 1.0);
    assert_near(implicit.get_result("x2"), x2, 3.0);
}

#[test]
fn steps_do_not_grow_with_stiffness() {
    for method in IMPLICIT {
        let steps = |rate: f64| {
            let slope = format!("cos(t) - {rate} * (x - sin(t))");
            let system = build_equations(&[("x", 0.0, &slope)]).method(method).tolerance(1e-3);
            // With a relative quantum, the first order resolves each zero crossing down to the fast time constant.
            let run = Run::until(&if method.order() == 1 { system.absolute(1e-3) } else { system }, 10.0);
            assert_near(run.get_result("x"), 10.0_f64.sin(), 2e-3);
            run.get_result("steps")
        };
        assert!(steps(1e8) < 1.5 * steps(1e4), "{method:?}");
    }
}

/// After the first instant the two are equal, and their mean decays at half the rate.
#[test]
fn fast_exchange_between_two_states_does_not_limit_the_step() {
    let system =
        build_equations(&[("a", 1.0, "1e6 * (b - a)"), ("b", 0.0, "1e6 * (a - b) - b")]).tolerance(1e-4);
    for (method, max_steps) in IMPLICIT.into_iter().zip([30_000.0, 1000.0, 200.0]) {
        let run = Run::until(&system.clone().method(method), 4.0);
        assert_near(run.get_result("a"), 0.5 * (-2.0_f64).exp(), 3e-4);
        assert!(run.get_result("steps") < max_steps, "{method:?} takes {}", run.get_result("steps"));
    }
}

#[test]
fn robertson_reactions_conserve_mass() {
    let system = build_equations(&[
        ("a", 1.0, "-0.04 * a + 1e4 * b * c"),
        ("b", 0.0, "0.04 * a - 1e4 * b * c - 3e7 * b^2"),
        ("c", 0.0, "3e7 * b^2"),
    ]);
    let slope =
        |_, [a, b, c]: [f64; 3]| [1e4 * b * c - 0.04 * a, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b];
    let reference = integrate_runge_kutta(slope, [1.0, 0.0, 0.0], [0.0, 40.0, 1e-4]);
    for method in [Method::Liqss2, Method::Liqss3] {
        let mut run = Run::until(&system.clone().method(method).tolerance(1e-5).absolute(1e-11), 40.0);
        assert_all_near(&["a", "b", "c"].map(|name| run.get_result(name)), &reference, 3e-5);
        assert_near(["a", "b", "c"].map(|name| run.advance_and_get_value(name, 1e6)).iter().sum(), 1.0, 1e-4);
        assert!(run.get_result("steps") < 50_000.0, "{method:?} takes {}", run.get_result("steps"));
    }
}

/// For a large μ the period is `(3 − 2 ln 2) μ + 7.014 / ∛μ`.
#[test]
fn a_relaxation_oscillator_keeps_its_period() {
    let system = build_equations(&[("x", 2.0, "v"), ("v", 0.0, "1000 * (1 - x^2) * v - x")]);
    let system = system.event(imminent_continuous::ode::Event::new("fall", "x < 0")).method(Method::Liqss3);
    let falls = record_times(&system, "fall", 3000.0);
    assert_near(falls[1] - falls[0], (3.0 - 2.0 * 2_f64.ln()) * 1000.0 + 0.7014, 0.05);
    assert!(Run::until(&system, 3000.0).get_result("steps") < 10_000.0);
}
