//! What is particular to the classic methods, and the choice that `auto` makes.

use std::f64::consts::{PI, TAU};

use imminent_continuous::ode::Event;

use crate::ode::*;

fn build_rod(count: usize) -> Equations {
    let neighbors = format!("if(i > 0, x[i - 1], 0) + if(i < {count} - 1, x[i + 1], 0)");
    Equations::new()
        .states("x", count, format!("sin(pi * (i + 1) / ({count} + 1))"))
        .derivative("x", format!("({count} + 1)^2 / 10 * ({neighbors} - 2 * x[i])"))
}

#[test]
fn steps_of_diffusion_do_not_grow_with_the_grid() {
    for count in [99, 9999] {
        let mut run = Run::new(&build_rod(count));
        let cells = (count + 1) as f64;
        let expected = (-2.0 * cells * cells * (PI / cells / 2.0).sin().powi(2)).exp();
        assert_relative_error(
            run.advance_and_get_value(&format!("x[{}]", count / 2), 5.0),
            expected,
            1e-5,
            "center",
        );
        assert!(run.get_result("steps") < 200.0, "{} steps", run.get_result("steps"));
    }
}

#[test]
fn input_inside_a_step_acts_at_its_own_time() {
    let inputs: Vec<_> = (1..200).map(|k| (f64::from(k * k) / 1000.0, f64::from(k % 7))).collect();
    let (mut expected, mut time, mut level) = (1.0, 0.0_f64, 0.0);
    for &(next_time, next_level) in inputs.iter().chain(&[(40.0, 0.0)]) {
        expected = level + (expected - level) * ((time - next_time) / 20.0).exp();
        (time, level) = (next_time, next_level);
    }
    for method in CLASSIC {
        let system = build_equations(&[("x", 1.0, "(u - x) / 20")]).input("u", 0).method(method);
        assert_relative_error(
            Run::with_inputs(&system, &inputs).advance_and_get_value("x", 40.0),
            expected,
            1e-5,
            "x",
        );
    }
}

#[test]
fn input_that_no_derivative_reads_changes_no_step() {
    let system = build_equations(&[("x", 1.0, "-x")]).input("u", 0);
    let values = [&[][..], &[(0.3, 1.0), (2.0, 5.0)]]
        .map(|inputs| Run::with_inputs(&system, inputs).advance_and_get_value("x", 3.0));
    assert_eq!(values[0], values[1]);
}

/// With linear drag, a flight from the floor at the speed `v` returns when `(v + 10) (1 − exp(−t)) = 10 t`.
#[test]
fn ball_with_drag_bounces_until_its_impacts_pile_up() {
    let (mut speed, mut time) = (10.0_f64, 0.0);
    let impacts = [0; 8].map(|_| {
        let flight = (0..2000).fold(5.0, |t: f64, _| (speed + 10.0) * -(-t).exp_m1() / 10.0);
        (time, speed) = (time + flight, 0.8 * (10.0 * flight - speed));
        time
    });
    for method in CLASSIC {
        let ball = build_equations(&[("h", 0.0, "v"), ("v", 10.0, "-10 - v")]).method(method);
        let ball = ball.event(Event::new("e", "h < 0").set("v", "-0.8 * v"));
        assert_all_near(&record_times(&ball, "e", impacts[7] + 0.01), &impacts, 2e-5);
        assert!(record_output(&ball, "e", 10.0).unwrap_err().to_string().contains("events pile up"));
    }
}

#[test]
fn two_roots_within_one_step_both_fire() {
    for method in CLASSIC {
        let oscillator = build_equations(&[("x", 0.0, "v"), ("v", 1.0, "-x")]).method(method);
        let peaks: Vec<_> = (0..5).map(|k| 0.9998_f64.asin() + TAU * f64::from(k)).collect();
        assert_all_near(
            &record_times(&oscillator.event(Event::new("e", "x > 0.9998")), "e", 30.0),
            &peaks,
            3e-3,
        );
    }
}

#[test]
fn jumps_in_a_derivative_act_at_their_roots() {
    let areas = [
        ("if(x > 0.55, 1, 0)", 2.45),
        ("if(x - 1, 1, 5)", 3.0),
        ("sign(x - 1)", 1.0),
        ("floor(x)", 3.0),
        ("ceil(-x)", -3.0),
        ("round(x - 1)", 1.5),
        ("trunc(x - 1.25)", 0.5),
        ("x % 0.4", 0.58),
        ("x > 1 && !(x >= 1.5) || x < 0.25", 0.75),
        ("sin(2 * pi * x) > 0.5", 1.0),
        ("if(x > 2, floor(sqrt(x - 2) + 0.5), 0)", 0.75),
    ];
    for (slope, area) in areas {
        for method in CLASSIC {
            // The decay keeps the solution from being a polynomial.
            let system = build_equations(&[("x", 0.0, "1"), ("y", 0.0, slope), ("decay", 1.0, "-decay")]);
            let actual = Run::until(&system.method(method).tolerance(1e-3), 3.0).get_result("y");
            assert!((actual - area).abs() < 1e-8, "{slope}, {method:?}: {actual}");
        }
    }
}

#[test]
fn branch_may_be_undefined_beyond_its_switch() {
    for method in CLASSIC {
        let mut run = Run::new(&build_equations(&[("h", 1.0, "if(h > 0, -sqrt(h), 0)")]).method(method));
        assert_all_near(&[1.0, 5.0].map(|time| run.advance_and_get_value("h", time)), &[0.25, 0.0], 1e-6);
    }
}

#[test]
fn sliding_along_a_switch_is_an_error_that_names_the_remedy() {
    for method in CLASSIC {
        let error = record_output(&build_equations(&[("v", 1.0, "0.5 - sign(v)")]).method(method), "v", 5.0)
            .unwrap_err();
        let imminent::Error::Model { time, cause, .. } = &error else { panic!("{error}") };
        assert!(cause.contains("a switch in the equation of `v`") && cause.contains("`qss3`"), "{cause}");
        assert_eq!(*time, Time::whole(2));
    }
}

#[test]
fn small_difference_of_large_states_is_resolved_by_default() {
    let system = build_equations(&[("a", 1_000_001.0, "b - a"), ("b", 1e6, "a - b"), ("area", 0.0, "a - b")]);
    assert_near(Run::until(&system, 1.0).get_result("area"), (1.0 - (-2_f64).exp()) / 2.0, 1e-6);
}

#[test]
fn coupled_output_changes_no_result() {
    for method in CLASSIC {
        let system = build_equations(&[("x", 1.0, "v"), ("v", 0.0, "-sin(x)")]).method(method);
        let system = system.event(Event::new("kick", "x < 0").set("v", "v - 0.01"));
        let mut model = Coupled::with_ports(OutputPorts);
        let (block, ports) = (model.add("block", system.build().unwrap()), model.ports());
        model.connect(block.output.at(1), ports.recorded);
        let mut coupled = Run { simulation: Simulation::new(model).unwrap(), block };
        assert_eq!(coupled.advance_and_get_value("x", 30.0), Run::until(&system, 30.0).get_result("x"));
    }
}

#[test]
fn auto_follows_size_sparsity_and_stiffness() {
    let chain = |slope: &str| Equations::new().states("x", 100, "i == 0").derivative("x", slope);
    let cases = [
        (build_equations(&[("x", 1.0, "v"), ("v", 0.0, "-sin(x)")]), Method::Tsit45),
        (build_equations(&[("x", 1.0, "if(t > 1, 1, cos(t))")]), Method::Tsit45),
        (build_equations(&[("x", 2.0, "v"), ("v", 0.0, "1000 * (1 - x^2) * v - x")]), Method::Bdf),
        (build_rod(99), Method::Bdf),
        (Equations::new().state("z", 0).algebraic("z", "z == t"), Method::Bdf),
        (build_equations(&[("v", 1.0, "0.5 - sign(v)")]).tolerance(1e-3), Method::Qss3),
        (build_equations(&[("x", 1.0, "-x")]).tolerance(0.0).absolute(0.1), Method::Qss3),
        (chain("if(i > 0, x[i - 1], 0) - x[i]"), Method::Qss3),
        (chain("(if(i > 0, x[i - 1], 0) - x[i]) * 1000^(i % 2)"), Method::Liqss3),
        (
            Equations::new()
                .states("x", 20_000, "i == 0")
                .derivative("x", "x[abs(i - 1)] + x[min(i + 1, 19999)] - 2 * x[i]")
                .tolerance(1e-2),
            Method::Qss3,
        ),
    ];
    for (index, (system, expected)) in cases.into_iter().enumerate() {
        let run = Run::until(&system, 5.0);
        assert_eq!(run.simulation.state(run.block).method(), Some(expected), "case {index}");
        assert_eq!(
            run.simulation.results().unwrap().get("block.method").unwrap().to_string(),
            format!("{:?}", expected.name())
        );
    }
}

#[test]
fn restored_run_continues_bit_for_bit() {
    let oscillator =
        build_equations(&[("x", 2.0, "v"), ("v", 0.0, "30 * (1 - x^2) * v - sinh(x) + if(t % 4 > 2, 1, 0)")]);
    let oscillator = oscillator.event(Event::new("kick", "x < 0").set("v", "v * uniform(0.9, 1)"));
    let constrained = oscillator.clone().state("z", 0).algebraic("z", "z + z^3 == x");
    let systems =
        CLASSIC.map(|method| oscillator.clone().method(method)).into_iter().chain([oscillator, constrained]);
    for system in systems {
        let expected = Run::until(&system, 60.0).simulation.results().unwrap();
        for time in [0.0, 0.01, 2.0, 17.3, 41.0] {
            let checkpoint = Run::until(&system, time).simulation.save().unwrap();
            let mut run = Run::new(&system);
            run.simulation.restore(&checkpoint).unwrap();
            run.simulation.run_until(Time::whole(60)).unwrap();
            assert_eq!(run.simulation.results().unwrap(), expected, "at {time}");
        }
    }
}
