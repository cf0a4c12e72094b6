//! Inputs and outputs.

use crate::ode::*;

#[test]
fn inputs_act_at_their_time_and_the_largest_of_a_bag_counts() {
    for method in Method::ALL {
        let system = build_equations(&[("x", 0.0, "u")]).input("u", 1).method(method).tolerance(0.1);
        let mut run = Run::with_inputs(&system, &[(0.5, -2.0), (0.75, 4.0), (0.75, 3.0), (2.0, 0.0)]);
        run.simulation.run().unwrap();
        assert_near(run.get_result("x"), 5.0, 1e-12);
    }
}

#[test]
fn a_state_is_emitted_at_the_start_and_at_each_step() {
    let ramp = build_equations(&[("x", 1.0, "2")]).method(Method::Qss1).tolerance(0.0).absolute(0.5);
    let expected = [(0.0, 1.0), (0.25, 1.5), (0.5, 2.0)].map(|(time, value)| (Time::new(time), value));
    assert_eq!(record_output(&ramp.output_tolerance(f64::INFINITY), "x", 0.6).unwrap(), expected);
}

#[test]
fn samples_are_on_their_grid_and_change_no_result() {
    for method in AUTOMATIC {
        let decay = build_equations(&[("x", 1.0, "-x")]).method(method);
        let rows = record_output(&decay.clone().sample("1/60"), "x", 10.0).unwrap();
        assert_eq!(rows.len(), 601);
        for (k, &(time, value)) in (0..).zip(&rows) {
            assert_eq!(time, Time::whole(k) / 60);
            assert_near(value, (-time.as_f64()).exp(), 1e-6);
        }
        assert_eq!(rows[600].1, Run::until(&decay, 10.0).get_result("x"));
    }
}

#[test]
fn system_at_equilibrium_schedules_no_transitions() {
    for method in AUTOMATIC {
        let mut run = Run::new(&build_equations(&[("a", 0.0, "w"), ("w", 0.0, "-sin(a)")]).method(method));
        run.simulation.run().unwrap();
        assert_eq!(run.simulation.transitions(), 0);
    }
}

/// Returns the maximum distance between `solution` and the last emitted value, relative to the running peak.
fn measure_hold_error(rows: &[(Time, f64)], end: f64, solution: impl Fn(f64) -> f64) -> f64 {
    let (mut peak, mut max_error) = (0.0_f64, 0.0_f64);
    for time in (1..=2000).map(|k| end * f64::from(k) / 2000.0) {
        let held_value = rows[rows.partition_point(|row| row.0 <= Time::new(time)) - 1].1;
        peak = peak.max(solution(time).abs());
        max_error = max_error.max((held_value - solution(time)).abs() / peak);
    }
    max_error
}

#[test]
fn coupled_output_follows_a_state_that_takes_no_steps() {
    for scale in [1e-12, 1.0, 1e12] {
        let ball =
            build_equations(&[("h", 5.0 * scale, "v"), ("v", 10.0 * scale, &format!("{}", -10.0 * scale))]);
        let height = |t: f64| scale * (5.0 + 10.0 * t - 5.0 * t * t);
        for (system, tolerance) in [(ball.clone(), 1e-3), (ball.output_tolerance(0.02), 0.02)] {
            let rows = record_output(&system, "h", 3.0).unwrap();
            assert_near(measure_hold_error(&rows, 3.0, height), tolerance, 0.05 * tolerance);
            assert!(rows.len() as f64 <= 12.0 / tolerance, "{} rows", rows.len());
        }
    }
}

#[test]
fn an_offset_does_not_hide_a_change_from_a_coupled_output() {
    for offset in [-300.0, 101_325.0] {
        let rows = record_output(&build_equations(&[("x", offset, "1")]), "x", 100.0).unwrap();
        let gaps = rows.array_windows().map(|[(_, previous), (_, next)]| next - previous);
        assert!(gaps.fold(0.0, f64::max) < 0.102, "{offset}");
        assert!(rows[rows.len() - 1].1 > offset + 99.8 && rows.len() < 8000, "{} rows", rows.len());
    }
}

#[test]
fn coupled_output_follows_a_ramp_and_a_pulse_from_zero() {
    for method in HIGHER_ORDERS {
        let ramp =
            record_output(&build_equations(&[("x", 0.0, "if(t > 2, 1, 0)")]).method(method), "x", 10.0)
                .unwrap();
        assert!(measure_hold_error(&ramp, 10.0, |t| (t - 2.0).max(0.0)) < 1.01e-3, "{method:?}");
        let pulse = build_equations(&[("x", 1.0, "100 / cosh(100 * (t - 5))^2")]).method(method);
        let rows = record_output(&pulse, "x", 10.0).unwrap();
        assert!(
            measure_hold_error(&rows, 10.0, |t| 2.0 + (100.0 * (t - 5.0)).tanh()) < 1.01e-3,
            "{method:?}"
        );
    }
}

/// The time constant is 10 ticks, and the event makes the solver run 0.4 ticks ahead of the clock.
#[test]
fn value_at_a_tick_is_exact_when_steps_are_shorter_than_ticks() {
    for method in HIGHER_ORDERS {
        let decay = build_equations(&[("y", 1.0, "-y / 1e-8")]).method(method);
        let with_event = decay.clone().event(imminent_continuous::ode::Event::new("e", "t > 1.04e-8"));
        assert_eq!(record_times(&with_event, "e", 1e-7), [1e-8]);
        for system in [decay, with_event] {
            assert_near(Run::until(&system, 1e-8).get_result("y"), (-1.0_f64).exp(), 1e-6);
            for system in [system.clone(), system.sample("1e-9")] {
                let rows = record_output(&system, "y", 2e-8).unwrap();
                assert_eq!(rows.len(), 21);
                rows.iter()
                    .for_each(|&(time, value)| assert_near(value, (-time.as_f64() / 1e-8).exp(), 1e-6));
            }
        }
    }
}

#[test]
fn input_acts_at_its_exact_tick_when_steps_are_shorter_than_ticks() {
    for method in AUTOMATIC {
        let system = build_equations(&[("x", 1.0, "(u - x) / 1e-8")]).input("u", 0).method(method);
        let mut run = Run::with_inputs(&system, &[(1e-8, 1.0)]);
        let decay = (-1.0_f64).exp();
        assert_near(run.advance_and_get_value("x", 2e-8), 1.0 + (decay - 1.0) * decay, 2e-6);
    }
}
