//! No step passes over a pulse, whatever its shape. Expected areas and widths are closed forms.

use std::f64::consts::PI;

use imminent_continuous::ode::Event;

use crate::ode::*;

/// Returns formulas of `u` that have a single peak near 0, with their areas. Each peak is above 0.3.
fn get_shapes() -> [(&'static str, f64); 15] {
    [
        ("exp(-u^2)", PI.sqrt()),
        ("exp(-abs(u))", 2.0),
        ("exp(-u - exp(-u))", 1.0),
        ("2^(-u * u)", (PI / 2_f64.ln()).sqrt()),
        ("1 / (1 + u^4)", PI / 2_f64.sqrt()),
        ("(1 + u^2)^-1.5", 2.0),
        ("hypot(1, u)^-3", 2.0),
        ("1 / cosh(u)", PI),
        ("tanh(u + 1) - tanh(u - 1)", 4.0),
        ("1 / (1 + exp(-u - 1)) - 1 / (1 + exp(1 - u))", 2.0),
        ("if(abs(u) < 1, 1, 0)", 2.0),
        ("max(0, min(1 + u, 1 - u))", 1.0),
        ("sqrt(max(0, 1 - u^2))", PI / 2.0),
        ("if(exp(-u^2) > 0.5, 1, 0)", 2.0 * 2_f64.ln().sqrt()),
        ("floor(1.5 / (1 + u^2))", 2_f64.sqrt()),
    ]
}

#[test]
fn pulse_in_time_or_in_a_state_is_integrated() {
    for (shape, area) in get_shapes() {
        for (variable, center, width) in [("t", 50.0, 1e-3), ("t", 1e6, 60.0), ("x", 77.0, 0.01)] {
            for method in AUTOMATIC {
                let system = build_equations(&[("x", 0.0, "1"), ("area", 0.0, shape)])
                    .define("u", format!("({variable} - {center}) / {width}"))
                    .method(method);
                let actual = Run::until(&system, 2.0 * center).get_result("area");
                assert_relative_error(
                    actual,
                    area * width,
                    1e-4,
                    &format!("{shape} in {variable}, {method:?}"),
                );
            }
        }
    }
}

#[test]
fn pulse_on_a_baseline_is_integrated_by_every_method() {
    for method in Method::ALL {
        for shape in ["exp(-u^2) / sqrt(pi)", "1 / (1 + u^2) / pi", "(tanh(u + 1) - tanh(u - 1)) / 4"] {
            let system = build_equations(&[("x", 1.0, &format!("0.01 + 1000 * {shape}"))])
                .define("u", "1000 * (t - 70)")
                .method(method)
                .tolerance(1e-4);
            assert_relative_error(
                Run::until(&system, 100.0).get_result("x"),
                3.0,
                1e-3,
                &format!("{shape}, {method:?}"),
            );
        }
    }
}

#[test]
fn pulse_in_a_condition_fires_once() {
    for method in AUTOMATIC {
        for (shape, _) in get_shapes() {
            for variable in ["t", "x"] {
                let system = build_equations(&[("x", 0.0, "1")])
                    .method(method)
                    .define("u", format!("({variable} - 7777) / 0.01"))
                    .event(Event::new("peak", format!("{shape} > 0.3")));
                assert_all_near(&record_times(&system, "peak", 1e5), &[7777.0], 0.03);
            }
        }
    }
}

#[test]
fn narrow_distant_polynomial_window_is_found() {
    for method in AUTOMATIC {
        let system = build_equations(&[("x", 0.0, "max(0, 1 - u^2)")])
            .method(method)
            .define("u", "(t - 1e6) / 1e-3")
            .event(Event::new("e", "u^2 < 1"));
        assert_all_near(&record_times(&system, "e", 2e6), &[1e6 - 1e-3], 2e-9);
        assert_relative_error(Run::until(&system, 2e6).get_result("x"), 4e-3 / 3.0, 1e-5, "area");
    }
}

/// The series at time 0 predicts the root at 10, which the pulse precedes.
#[test]
fn small_pulse_just_before_a_predicted_root_fires() {
    let system = Equations::new().event(Event::new("e", "t + 0.05 * exp(-((t - 9.97) / 0.001)^2) > 10"));
    assert_all_near(&record_times(&system, "e", 20.0), &[9.9693, 10.0], 1e-4);
}

/// The mean of `exp(-k sin²)` is `exp(-k / 2) I₀(k / 2)`, which is `(1 + 1 / 4k) / √(πk)` for a large `k`.
#[test]
fn every_pulse_of_a_periodic_train_is_integrated() {
    for method in AUTOMATIC {
        let train = build_equations(&[("x", 0.0, "exp(-1e6 * cos(pi * t)^2)")]).method(method);
        assert_relative_error(
            Run::until(&train, 20.0).get_result("x"),
            20.0 / (1e6 * PI).sqrt(),
            1e-4,
            "smooth",
        );
        let windows = build_equations(&[("x", 0.0, "if(sin(t) > 0.999999, 1, 0)")]).method(method);
        assert_relative_error(
            Run::until(&windows, 62.8).get_result("x"),
            20.0 * 0.999_999_f64.acos(),
            1e-6,
            "windows",
        );
    }
}

#[test]
fn pulse_positioned_by_an_input_is_integrated_in_each_array_element() {
    for method in AUTOMATIC {
        let system = Equations::new()
            .method(method)
            .inputs("center", 4, "1000 * (i + 1)")
            .states("dose", 4, 0)
            .derivative("dose", "exp(-(t - center[i])^2) / sqrt(pi)");
        let mut run = Run::new(&system);
        for index in 0..4 {
            assert_near(run.advance_and_get_value(&format!("dose[{index}]"), 5000.0), 1.0, 1e-5);
        }
    }
}

/// The expected value is `2 Si(50)`.
#[test]
fn removable_singularity_is_not_a_pole() {
    for method in AUTOMATIC {
        let sinc = build_equations(&[("x", 0.0, "sin(t - 50) / (t - 50)")]).method(method);
        assert_near(Run::until(&sinc, 100.0).get_result("x"), 3.103_234_145, 2e-5);
    }
}

/// `max_step` bounds the time between evaluations, each of which is a transition.
#[test]
fn max_step_limits_the_time_between_evaluations() {
    for method in AUTOMATIC {
        let constant = build_equations(&[("x", 0.0, "tanh(t + 100)")]).method(method);
        let count_transitions = |system: &Equations| Run::until(system, 100.0).simulation.transitions();
        assert!(count_transitions(&constant) < 50);
        assert!(count_transitions(&constant.max_step(0.1)) >= 1000);
    }
}
