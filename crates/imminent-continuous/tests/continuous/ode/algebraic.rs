//! Algebraic equations of index 1.

use imminent_continuous::ode::Event;

use crate::ode::*;

/// The reference is SciPy's Radau on the differential form, as in `scaling.rs`.
#[test]
fn robertson_reactions_with_the_conservation_of_mass() {
    let system = build_equations(&[
        ("a", 1.0, "-0.04 * a + 1e4 * b * c"),
        ("b", 0.0, "0.04 * a - 3e7 * b^2 - 1e4 * b * c"),
    ]);
    let run = Run::until(&system.state("c", 0.5).algebraic("c", "a + b + c == 1"), 1e9);
    for (name, expected) in [("a", 2.083_229_472e-6), ("b", 8.332_935_038e-12), ("c", 0.999_997_916_8)] {
        assert_relative_error(run.get_result(name), expected, 1e-4, name);
    }
}

/// Neither equation reads the state that it is listed under. The solution is `p = sin(t)`, and `q = cos(t)`.
#[test]
fn equations_are_solved_together() {
    let system = build_equations(&[("x", 0.0, "q"), ("y", 1.0, "-p")]).state("p", 5).state("q", 5);
    let mut run = Run::new(&system.algebraic("p", "q + q^3 == y + y^3").algebraic("q", "exp(p) - exp(x)"));
    for time in (0..40).map(|k| f64::from(k) / 4.0) {
        assert_all_near(
            &["p", "q"].map(|name| run.advance_and_get_value(name, time)),
            &[time.sin(), time.cos()],
            2e-5,
        );
    }
}

/// A pendulum in Cartesian coordinates, whose constraint is differentiated twice.
#[test]
fn pendulum_matches_its_polar_form() {
    let system =
        build_equations(&[("x", 1.0, "u"), ("y", 0.0, "v"), ("u", 0.0, "-k * x"), ("v", 0.0, "-k * y - 1")]);
    let run = Run::until(&system.state("k", 1).algebraic("k", "k * (x^2 + y^2) == u^2 + v^2 - y"), 5.0);
    let start = [std::f64::consts::FRAC_PI_2, 0.0];
    let [angle, _] = integrate_runge_kutta(|_, [a, w]| [w, -a.sin()], start, [0.0, 5.0, 1e-3]);
    assert_all_near(&[run.get_result("x"), run.get_result("y")], &[angle.sin(), -angle.cos()], 1e-4);
}

/// Undamped, Newton's method overflows the exponential, or needs hundreds of iterations.
#[test]
fn diode_follows_an_input_at_its_time() {
    let system = Equations::new()
        .input("u", 0)
        .state("v", 0)
        .algebraic("v", "(u - v) / 1000 == 1e-14 * (exp(v / 0.025) - 1)");
    let mut run = Run::with_inputs(&system, &[(1.0, 50.0), (2.0, -3.0)]);
    let forward = (0..20).fold(0.7, |v: f64, _| 0.025 * (1.0 + (50.0 - v) / 1e-11).ln());
    assert_all_near(
        &[0.5, 1.0, 2.0].map(|time| run.advance_and_get_value("v", time)),
        &[0.0, forward, -3.0],
        1e-10,
    );
}

#[test]
fn event_on_an_algebraic_state_fires_once_and_reads_the_new_solution() {
    let system =
        build_equations(&[("x", 1.0, "-x")]).state("z", 1).state("seen", 0).algebraic("z", "z^3 == x");
    let system = system
        .event(Event::new("refill", "z < 0.5").set("x", 8))
        .event(Event::new("copy", "z < 0.5").set("seen", "z"))
        .event(Event::new("nudge", "z < 0.75").set("x", "x"));
    let refills: Vec<_> = (0..20).map(|k| 8_f64.ln() * f64::from(2 * k + 1)).collect();
    assert_all_near(&record_times(&system, "refill", 82.0), &refills, 1e-3);
    let run = Run::until(&system, 82.0);
    assert_all_near(&["seen", "nudge"].map(|name| run.get_result(name)), &[2.0, 20.0], 1e-12);
}

/// The capacitor charges while the source is above it, and so ends at the source's peak.
#[test]
fn switch_in_an_equation_acts_at_its_root() {
    let system = build_equations(&[("v", 0.0, "1e4 * current")]).state("current", 0).state("drop", 0);
    let system = system
        .algebraic("drop", "drop == sin(t) - v")
        .algebraic("current", "current == if(drop > 0, drop, 0)");
    assert_near(Run::until(&system, 6.0).get_result("v"), 1.0, 1e-5);
}

/// Two equal halves of a bridge leave only rounding errors between them.
#[test]
fn rounding_errors_of_a_zero_state_are_not_resolved() {
    let system =
        build_equations(&[("a", 1.0, "-a"), ("b", 3.0, "-b")]).state("z", 0).algebraic("z", "z == a - b / 3");
    let run = Run::until(&system, 10.0);
    assert!(run.get_result("z").abs() < 1e-12 && run.get_result("steps") < 300.0);
}

#[test]
fn array_of_equations() {
    let system = Equations::new().states("z", 200, 0).state("x", 0).derivative("x", "z[100] + cos(t)");
    let system =
        system.algebraic("z", "2 * z[i] == if(i > 0, z[i - 1], -101 * x) + if(i < 199, z[i + 1], 100 * x)");
    let mut run = Run::until(&system, 1.0);
    assert_all_near(
        &["x", "z[199]"].map(|name| run.advance_and_get_value(name, 1.0)),
        &[1.0, 99.0].map(|k| k * 1_f64.sin()),
        1e-3,
    );
}

#[test]
fn unsolvable_equation_names_its_state() {
    for (equation, expected_message, time) in [
        ("z^2 + 1", "`z`", 0.0),
        ("z^2 == 2 - t", "`z`", 2.0),
        ("ln(z - 5)", "the algebraic equation of `z` is NaN", 0.0),
        ("z * (t < 3) == 1", "singular at `z`", 3.0),
    ] {
        let error =
            record_output(&Equations::new().state("z", 0.9).algebraic("z", equation), "z", 10.0).unwrap_err();
        let imminent::Error::Model { time: actual_time, cause, .. } = &error else { panic!("{error}") };
        assert!(cause.contains(expected_message), "{equation}: {error}");
        assert_near(actual_time.as_f64(), time, 1e-3);
    }
}
