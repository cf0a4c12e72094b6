//! A run that cannot continue reports the cause and the time.

use imminent_continuous::ode::Event;

use crate::ode::*;

#[track_caller]
fn assert_fails(system: &Equations, expected_message: &str, at: f64) {
    let error = record_output(system, "x", 1000.0).unwrap_err();
    let imminent::Error::Model { time, cause, .. } = &error else { panic!("{error}") };
    assert!(cause.contains(expected_message), "{error}");
    assert_near(time.as_f64(), at, 0.01);
}

#[test]
fn non_finite_derivative_error_names_its_state() {
    for method in Method::ALL {
        let system =
            |initial, slope| build_equations(&[("x", initial, slope)]).method(method).tolerance(1e-3);
        assert_fails(&system(0.0, "1 / x"), "the derivative of `x` is inf", 0.0);
        assert_fails(&system(0.0, "sqrt(2 - t)"), "the derivative of `x` is NaN", 2.0);
        assert_fails(&system(1.0, "x^2"), "`x`", 1.0);
        assert_fails(&system(1.0, "1 / (3 - t)"), "`x`", 3.0);
    }
    let array = Equations::new().state("x", 0).states("y", 5, "i").derivative("y", "1 / (y[i] - 3)");
    assert_fails(&array, "the derivative of `y[3]` is inf", 0.0);
}

#[test]
fn more_than_one_step_a_tick_names_the_state() {
    let system = build_equations(&[("x", 0.0, "if(t > 2, 1e9, 0)")])
        .method(Method::Qss1)
        .tolerance(0.0)
        .absolute(1e-3);
    assert_fails(&system, "`x` persistently needs more than one step per tick", 2.0);
}

#[test]
fn brief_burst_of_steps_within_a_tick_is_allowed() {
    let system = build_equations(&[("x", 1.0, "-1e11 * x")]).method(Method::Liqss2);
    assert_near(Run::until(&system, 1.0).get_result("x"), 0.0, 2e-6);
}

#[test]
fn chattering_events_fail_as_zeno_behavior() {
    for method in AUTOMATIC {
        let relay = build_equations(&[("x", 0.0, "u")])
            .state("u", 1)
            .event(Event::new("above", "x > 1").set("u", -1))
            .event(Event::new("below", "x < 1").set("u", 1));
        assert_fails(&relay.method(method), "events pile up without end", 1.0);
    }
}

#[test]
fn nan_assignment_error_names_the_state() {
    let system = Equations::new().state("x", 0).event(Event::new("e", "t > 1").set("x", "x / x"));
    assert_fails(&system, "`x` becomes NaN", 1.0);
}
