//! The default error control gives the same relative accuracy whatever the unit of each state is.

use std::f64::consts::PI;

use imminent_continuous::ode::Event;

use crate::ode::*;

/// An initial value problem in its natural units.
struct Problem {
    name: &'static str,
    methods: &'static [Method],
    /// The name, the initial value, the derivative and the expected final value of each state.
    states: Vec<(&'static str, f64, &'static str, f64)>,
    end_time: f64,
    max_error: f64,
}

const STIFF_METHODS: &[Method] = &[Method::Liqss2, Method::Liqss3, Method::Bdf, Method::Auto];

/// The references of the stiff problems are SciPy's Radau at `rtol = 1e-11` and `atol = 1e-22`.
fn get_problems() -> Vec<Problem> {
    let problem =
        |name, methods, end_time, max_error, states| Problem { name, methods, states, end_time, max_error };
    let decay = |t: f64| (-t).exp();
    vec![
        problem(
            "charging",
            &HIGHER_ORDERS,
            0.01,
            1e-5,
            vec![("q", 0.0, "1000 * (5 - q)", 5.0 * (1.0 - decay(10.0)))],
        ),
        problem("decay through 26 decades", &HIGHER_ORDERS, 60.0, 1e-4, vec![("x", 1.0, "-x", decay(60.0))]),
        problem("power law", &HIGHER_ORDERS, 1e9, 1e-5, vec![("x", 1.0, "-x^1.5", (1.0 + 5e8_f64).powi(-2))]),
        problem(
            "decay chain",
            &HIGHER_ORDERS,
            40.0,
            1e-4,
            vec![
                ("a", 1.0, "-a", decay(40.0)),
                ("b", 0.0, "a - b", 40.0 * decay(40.0)),
                ("c", 0.0, "b - c", 800.0 * decay(40.0)),
            ],
        ),
        problem(
            "damped oscillator",
            &HIGHER_ORDERS,
            30.0,
            1e-3,
            vec![
                ("x", 0.0, "v", decay(30.0) * 30_f64.sin()),
                ("v", 1.0, "-2 * x - 2 * v", decay(30.0) * (30_f64.cos() - 30_f64.sin())),
            ],
        ),
        problem(
            "logistic growth",
            &HIGHER_ORDERS,
            35.0,
            1e-4,
            vec![("x", 1e-15, "x * (1 - x)", 1.0 / (1.0 + 1e15 * decay(35.0)))],
        ),
        problem("root from zero", &HIGHER_ORDERS, 4.0, 1e-5, vec![("x", 0.0, "sqrt(t)", 16.0 / 3.0)]),
        problem(
            "cancellation at the start",
            &HIGHER_ORDERS,
            1.0,
            1e-5,
            vec![
                ("x", 0.0, "1 - cos(t)", 1.0 - 1_f64.sin()),
                ("y", 1.0, "t", 1.5),
                ("z", 0.0, "y - 1 - z", 0.5 - decay(1.0)),
            ],
        ),
        problem(
            "pulse in a state",
            &[Method::Qss2, Method::Qss3, Method::Tsit45, Method::Bdf],
            100.0,
            1e-5,
            vec![
                ("x", 0.0, "1", 100.0),
                ("area", 0.0, "1 / (1 + (x - 50)^2) / pi", 2.0 * 50_f64.atan() / PI),
            ],
        ),
        problem(
            "Robertson",
            STIFF_METHODS,
            1e9,
            1e-4,
            vec![
                ("a", 1.0, "-0.04 * a + 1e4 * b * c", 2.083_229_472e-6),
                ("b", 0.0, "0.04 * a - 3e7 * b^2 - 1e4 * b * c", 8.332_935_038e-12),
                ("c", 0.0, "3e7 * b^2", 0.999_997_916_8),
            ],
        ),
        problem(
            "Oregonator",
            STIFF_METHODS,
            60.0,
            1e-4,
            vec![
                ("x", 1.0, "77.27 * (y + x * (1 - 8.375e-6 * x - y))", 1.000_874_625),
                ("y", 2.0, "(z - (1 + x) * y) / 77.27", 1_144.336_972),
                ("z", 3.0, "0.161 * (x - z)", 83.721_499_67),
            ],
        ),
    ]
}

/// Solves `problem` with each state multiplied by its entry in `scales`, and checks the final values.
fn check_scaled_problem(problem: &Problem, method: Method, scales: [f64; 3]) {
    let states = || problem.states.iter().zip(scales);
    let system =
        states().fold(Equations::new().method(method), |system, (&(name, initial, slope, _), scale)| {
            system
                .state(&format!("scaled_{name}"), format!("{:e}", initial * scale))
                .define(name, format!("scaled_{name} / {scale:e}"))
                .derivative(&format!("scaled_{name}"), format!("{scale:e} * ({slope})"))
        });
    let run = Run::until(&system, problem.end_time);
    for (&(name, _, _, expected), scale) in states() {
        let context = format!("`{name}` of {}, {method:?}, scales {scales:?}", problem.name);
        assert_relative_error(
            run.get_result(&format!("scaled_{name}")) / scale,
            expected,
            problem.max_error,
            &context,
        );
    }
}

#[test]
fn defaults_match_references_at_every_scale() {
    let uniform_scales = [1e-12, 1e-6, 1.0, 1e6, 1e12].map(|scale| [scale; 3]);
    for problem in get_problems() {
        for &method in problem.methods {
            for scales in uniform_scales.into_iter().chain([[1e-12, 1e12, 1.0], [3e11, 7e-12, 1e-3]]) {
                check_scaled_problem(&problem, method, scales);
            }
        }
    }
}

#[test]
fn first_order_methods_leave_zero_cross_it_and_decay_at_every_scale() {
    for method in [Method::Qss1, Method::Liqss1] {
        for scale in [1e-12, 1e12] {
            let system = build_equations(&[("x", 0.0, "v"), ("v", scale, "-x"), ("y", scale, "-5 * y")]);
            let run = Run::until(&system.method(method).tolerance(1e-4), 5.0);
            assert_relative_error(run.get_result("x"), scale * 5_f64.sin(), 1e-3, "oscillator");
            assert_relative_error(run.get_result("y"), scale * (-25_f64).exp(), 2e-3, "decay");
        }
    }
}

#[test]
fn array_elements_have_their_own_scales() {
    for method in AUTOMATIC {
        let system = Equations::new().method(method).states("x", 9, 0).derivative("x", "1000^(i - 4) - x[i]");
        let mut run = Run::new(&system);
        for index in 0..9 {
            let expected = 1000_f64.powi(index - 4) * (1.0 - (-2_f64).exp());
            assert_relative_error(
                run.advance_and_get_value(&format!("x[{index}]"), 2.0),
                expected,
                1e-5,
                "array",
            );
        }
    }
}

/// Each element takes thousands of steps within the first microsecond, which is not a step size collapse.
#[test]
fn large_array_leaves_zero() {
    let system = Equations::new().states("x", 150, 0).derivative("x", "t - x[i]").method(Method::Qss2);
    assert_relative_error(Run::new(&system).advance_and_get_value("x[149]", 1e-6), 0.5e-12, 1e-5, "array");
}

#[test]
fn state_that_an_event_resets_gets_a_new_scale() {
    for method in AUTOMATIC {
        let system =
            build_equations(&[("x", 1e12, "-x")]).event(Event::new("reset", "t > 1").set("x", 1e-12));
        assert_relative_error(
            Run::until(&system.method(method), 3.0).get_result("x"),
            1e-12 * (-2_f64).exp(),
            1e-5,
            "reset",
        );
    }
}

/// The body stops at time 2 after a distance of 1, or never moves. From time 3 the force exceeds the friction by 1.
#[test]
fn friction_holds_and_releases_a_body_at_every_scale() {
    for method in QUANTIZED {
        for (scale, initial_speed) in [(1e-12, 1.0), (1e12, 1.0), (1e-12, 0.0), (1e12, 0.0)] {
            let force = format!("{scale:e} * (if(t < 3, 0.5, 2) - sign(v))");
            let system = build_equations(&[("x", 0.0, "v"), ("v", initial_speed * scale, &force)]);
            let mut run = Run::new(&system.method(method).tolerance(1e-3));
            assert_near(run.advance_and_get_value("v", 2.9) / scale, 0.0, 3e-3);
            assert_near(run.advance_and_get_value("x", 2.9) / scale, initial_speed, 1e-2);
            assert_near(run.advance_and_get_value("v", 4.0) / scale, 1.0, 3e-3);
            assert!(
                run.get_result("steps") < 200_000.0,
                "{method:?} takes {} steps",
                run.get_result("steps")
            );
        }
    }
}

/// Each of these converges to zero at an ever higher rate, which would collapse a purely relative quantum.
#[test]
fn state_that_converges_to_a_singular_point_stays_there() {
    let systems = [
        (build_equations(&[("x", 1.0, "-sign(x) * sqrt(abs(x))")]), 3.0),
        (build_equations(&[("x", 1.0, "-cbrt(x)")]), 2.0),
        (build_equations(&[("x", 1.0, "v"), ("v", 0.0, "-sign(x) - v")]), 30.0),
    ];
    for (system, end_time) in systems {
        for method in [Method::Qss3, Method::Auto] {
            assert_near(Run::until(&system.clone().method(method), end_time).get_result("x"), 0.0, 5e-6);
        }
    }
}

/// The quantization of `y` keeps disturbing `v`, whose exact value tends to zero.
#[test]
fn quantization_noise_is_not_resolved() {
    for method in AUTOMATIC {
        let system = build_equations(&[("y", 0.0, "v"), ("v", 0.0, "1 - y - v")]).method(method);
        let count_steps = |system: &Equations| Run::until(system, 2000.0).get_result("steps");
        assert!(count_steps(&system) < 10.0 * count_steps(&system.clone().absolute(1e-6)));
    }
}
