//! Each event fires exactly once, at the right time.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use imminent_continuous::ode::Event;

use crate::ode::*;

fn build_with_event(states: &[(&str, f64, &str)], when: &str) -> Equations {
    build_equations(states).event(Event::new("e", when))
}

fn build_ball(floor: f64, restitution: f64, condition: &str) -> Equations {
    let impact = Event::new("e", format!("h {condition} {floor}")).set("v", format!("-{restitution} * v"));
    build_equations(&[("h", floor + 5.0, "v"), ("v", 10.0, "-10")]).event(impact)
}

#[test]
fn impacts_are_on_the_nearest_tick() {
    let flights = (0..12).map(|k| if k == 0 { 1.0 + 2_f64.sqrt() } else { 8_f64.sqrt() * 0.8_f64.powi(k) });
    let impacts: Vec<_> =
        flights.scan(0.0, |sum, flight| Some(std::mem::replace(sum, *sum + flight) + flight)).collect();
    for method in HIGHER_ORDERS {
        for condition in ["<", "<=", "=="] {
            let system = build_ball(0.0, 0.8, condition).method(method).tolerance(1e-3);
            assert_all_near(&record_times(&system, "e", impacts[11] + 0.01), &impacts, 0.501e-9);
        }
    }
}

#[test]
fn the_ball_never_falls_through_the_floor() {
    for method in Method::ALL {
        for (floor, restitution) in [(0.0, 0.8), (1000.0, 0.8), (-0.3, 0.3), (0.0, 1e-9), (0.0, 0.0)] {
            let mut run = Run::new(&build_ball(floor, restitution, "<").method(method).tolerance(1e-2));
            let end = (1..=1500).find_map(|k| {
                let outcome = run.simulation.run_until(Time::new(0.01) * k);
                assert!(run.get_result("h") >= floor - 1e-7, "{method:?} with {restitution} at {floor}");
                outcome.err()
            });
            // At the first order, the quantization of the speed keeps the ball bouncing.
            let Some(imminent::Error::Model { time, cause, .. }) = end else {
                assert_eq!(method.order(), 1);
                continue;
            };
            assert!(cause.contains("events pile up without end: `e`"), "{cause}");
            if method.order() > 1 {
                assert_near(
                    time.as_f64(),
                    1.0 + 2_f64.sqrt() * (1.0 + restitution) / (1.0 - restitution),
                    1e-6,
                );
            }
        }
    }
}

#[test]
fn a_root_at_time_zero_fires_once_and_what_was_already_true_does_not() {
    for method in Method::ALL {
        let fired = |when| {
            record_times(
                &build_with_event(&[("x", 0.0, "1")], when).method(method).tolerance(1e-2),
                "e",
                0.001,
            )
        };
        for when in ["x > 0", "x >= 0", "x == 0", "t >= 0", "t > 0"] {
            assert_eq!(fired(when), [0.0], "{when}");
        }
        for when in ["x < 0", "x <= 0", "x > -1"] {
            assert_eq!(fired(when), [0.0; 0], "{when}");
        }
    }
}

#[test]
fn a_root_on_the_edge_of_a_quantum_fires_once() {
    for quantum in [0.1, 0.25, 1.0 / 3.0, 1.0] {
        for when in ["x > 1", "x >= 1", "x == 1", "x^2 >= 1", "ln(x + 1) > ln(2)"] {
            let line = build_with_event(&[("x", 0.0, "1")], when).method(Method::Qss1);
            let parabola = build_with_event(&[("x", 0.0, "2 * t")], when);
            let parabolas =
                [Method::Qss2, Method::Tsit45, Method::Bdf].map(|method| parabola.clone().method(method));
            for system in parabolas.into_iter().chain([line]) {
                assert_eq!(
                    record_times(&system.tolerance(0.0).absolute(quantum), "e", 3.0),
                    [1.0],
                    "{when}, {quantum}"
                );
            }
        }
    }
}

#[test]
fn tangency_fires_once_if_the_comparison_includes_equality() {
    for method in AUTOMATIC {
        for at in [1.0, 0.3, 0.7, 123.456] {
            let fired = |when| {
                record_times(
                    &build_with_event(&[("x", at * at, "v"), ("v", -2.0 * at, "2")], when).method(method),
                    "e",
                    200.0,
                )
            };
            assert_all_near(&fired("x <= 0"), &[at], 1e-9);
            assert_eq!(fired("x < 0"), [0.0; 0]);
            assert_all_near(&fired("x < 1e-6"), &[at - 1e-3], 1e-8);
        }
        let peaks = [0.0, 1.0, 2.0].map(|k| FRAC_PI_2 + k * TAU);
        assert_all_near(
            &record_times(&build_with_event(&[], "sin(t) >= 1").method(method), "e", 15.0),
            &peaks,
            1e-9,
        );
        assert_eq!(record_times(&build_with_event(&[], "sin(t) > 1").method(method), "e", 15.0), [0.0; 0]);
    }
}

#[test]
fn two_roots_at_once_both_fire_though_the_first_undoes_the_second() {
    for method in Method::ALL {
        let system = build_equations(&[("x", 0.0, "0.3"), ("y", 0.0, "0.9")])
            .state("n", 0)
            .event(Event::new("a", "x > 0.1").set("x", 0).set("y", 0).set("n", "10 * n + 1"))
            .event(Event::new("b", "y > 0.3").set("x", 0).set("y", 0).set("n", "10 * n + 2"));
        let run = Run::until(&system.method(method).tolerance(1e-2), 1.1);
        assert_eq!(["a", "b", "n"].map(|name| run.get_result(name)), [3.0, 3.0, 121_212.0]);
    }
}

#[test]
fn event_reads_prior_values_and_may_trigger_another() {
    for method in AUTOMATIC {
        let system = Equations::new()
            .method(method)
            .state("a", 1)
            .state("b", 2)
            .event(Event::new("later", "a > b"))
            .event(Event::new("swap", "t > 0.5").set("a", "b").set("b", "a"));
        assert_eq!(record_times(&system, "later", 1.0), [0.5]);
        let run = Run::until(&system, 1.0);
        assert_eq!([run.get_result("a"), run.get_result("b")], [2.0, 1.0]);
    }
}

#[test]
fn rounding_to_ticks_does_not_accumulate() {
    for method in AUTOMATIC {
        let sawtooth = build_equations(&[("x", 0.0, "3")]).event(Event::new("e", "x > 1").set("x", 0));
        let rows = record_output(&sawtooth.method(method), "e", 30_000.0).unwrap();
        assert_eq!(rows.len(), 90_000);
        for (k, (time, _)) in (1..).zip(rows) {
            assert_eq!(time, Time::whole(k) / 3);
        }
    }
}

#[test]
fn late_roots_are_exact_to_the_tick() {
    for method in AUTOMATIC {
        let system = Equations::new()
            .method(method)
            .state("x", 0)
            .state("on", 0)
            .derivative("x", "3 * on")
            .event(Event::new("start", "t >= 1e10").set("on", 1))
            .event(Event::new("e", "x > 1"));
        assert_eq!(record_output(&system, "e", 1.5e10).unwrap()[0].0.to_string(), "10000000000.333333333");
    }
}

#[test]
fn nonpolynomial_conditions_fire_at_every_root() {
    for method in AUTOMATIC {
        let rises: Vec<_> = (0..80).map(|k| f64::from(k) * TAU / 50.0).collect();
        assert_all_near(
            &record_times(&build_with_event(&[], "sin(50 * t) > 0").method(method), "e", 10.0),
            &rises,
            1e-9,
        );
        let chirp: Vec<_> = (0..64).map(|k| (PI / 6.0 + f64::from(k) * TAU).sqrt()).collect();
        assert_all_near(
            &record_times(&build_with_event(&[], "sin(t^2) > 0.5").method(method), "e", 20.0),
            &chirp,
            1e-9,
        );
        assert_eq!(record_times(&build_with_event(&[], "abs(t) > 0.5").method(method), "e", 10.0), [0.5]);
        assert_eq!(
            record_times(&build_with_event(&[], "sqrt(abs(t - 0.3)) > -1").method(method), "e", 10.0),
            [0.0; 0]
        );
        assert_eq!(record_times(&build_with_event(&[], "t^9 > 512").method(method), "e", 10.0), [2.0]);
        assert_eq!(
            record_times(&build_with_event(&[], "tanh(1000 * (t - 7)) > 0").method(method), "e", 100.0),
            [7.0]
        );
        assert_eq!(
            record_times(&build_with_event(&[], "t % 0.25 > 0.1 && t > 0.5").method(method), "e", 1.0),
            [0.6, 0.85]
        );
        let through_a_disc = build_with_event(&[("x", -100.0, "1"), ("y", 0.6, "0")], "hypot(x, y) < 1");
        assert_eq!(record_times(&through_a_disc.method(method), "e", 200.0), [99.2]);
    }
}

#[test]
fn nonpolynomial_condition_on_a_growing_state_fires_at_every_root() {
    let turns: Vec<_> =
        (0..100).map(|k| ((f64::from(2 * k + 1) * PI - 0.999_f64.acos()) / 1.5).ln()).collect();
    for method in HIGHER_ORDERS {
        let growing = build_with_event(&[("x", 0.5, "x")], "cos(3 * x) < -0.999").method(method);
        assert_all_near(&record_times(&growing, "e", turns[99] + 0.001), &turns, 1e-4);
    }
}

/// Each room takes `lag × ln((10.5) / (9.5))` to cross the band, either way.
#[test]
fn an_array_of_thermostats() {
    let system = Equations::new()
        .states("room", 50, 19.5)
        .states("heater", 50, 1)
        .derivative("room", "(10 + 20 * heater[i] - room[i]) / (1 + i)")
        .event(Event::new("on", "room[i] < 19.5").count(50).set("heater", 1))
        .event(Event::new("off", "room[i] > 20.5").count(50).set("heater[i]", 0));
    let crossing = 50.0 * (10.5_f64 / 9.5).ln();
    for method in HIGHER_ORDERS {
        let offs = record_times(&system.clone().method(method), "off[49]", 26.0);
        assert_all_near(&offs, &[crossing, 3.0 * crossing, 5.0 * crossing], 1e-4);
    }
}

#[test]
fn an_event_may_draw_the_time_of_the_next() {
    for method in AUTOMATIC {
        let arrivals = Equations::new().method(method).state("next", "exponential(1)");
        let arrivals =
            arrivals.event(Event::new("e", "t > next").set("next", "if(t < 10000, t + exponential(1), inf)"));
        let mut run = Run::new(&arrivals);
        run.simulation.run().unwrap();
        assert_near(run.get_result("e"), 10_000.0, 400.0);
    }
}
