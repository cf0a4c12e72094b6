//! Events that fire when an input arrives.

use imminent_config::factory::Overrides;
use imminent_continuous::ode::Event;

use crate::ode::files::start_simulation;
use crate::ode::*;

fn build_dosing(method: Method, event: Event) -> Equations {
    let system = build_equations(&[("drug", 0.0, "-drug / 4")]).input("amount", 0).method(method);
    system.event(event.set("drug", "drug + amount"))
}

fn sum_remaining_doses(doses: &[(f64, f64)], end: f64) -> f64 {
    doses.iter().map(|(time, amount)| amount * ((time - end) / 4.0).exp()).sum()
}

#[test]
fn each_message_fires_whether_equal_or_simultaneous() {
    let doses = [(0.0, 100.0), (8.0, 100.0), (16.0, 100.0), (16.0, 100.0), (16.0, 30.0)];
    for method in HIGHER_ORDERS {
        let mut run = Run::with_inputs(&build_dosing(method, Event::on_input("dose", "amount")), &doses);
        assert_relative_error(
            run.advance_and_get_value("drug", 24.0),
            sum_remaining_doses(&doses, 24.0),
            1e-5,
            "drug",
        );
        assert_eq!([run.get_result("dose"), run.advance_and_get_value("amount", 24.0)], [5.0, 100.0]);
    }
}

#[test]
fn condition_selects_the_messages_and_does_not_fire_by_itself() {
    for method in AUTOMATIC {
        let system = build_dosing(method, Event::on_input("dose", "amount").when("drug < 50 && amount > 0"));
        let mut run = Run::with_inputs(&system, &[(1.0, 100.0), (2.0, 100.0), (8.0, 0.0), (9.0, 70.0)]);
        let expected = sum_remaining_doses(&[(1.0, 100.0), (9.0, 70.0)], 20.0);
        assert_relative_error(run.advance_and_get_value("drug", 20.0), expected, 1e-5, "drug");
        assert_eq!(run.get_result("dose"), 2.0);
    }
}

/// The level is 10.54 at time 9, and 9.30 at time 9.5. No derivative reads the input, so nothing restarts the method.
#[test]
fn condition_reads_the_current_value_of_a_state() {
    for method in HIGHER_ORDERS {
        let system = build_equations(&[("level", 100.0, "-level / 4")]).input("u", 0).method(method);
        let system = system.event(Event::on_input("e", "u").when("level > 10"));
        for (time, expected_count) in [(9.0, 1.0), (9.5, 0.0)] {
            let mut run = Run::with_inputs(&system, &[(time, 1.0)]);
            run.simulation.run_until(Time::whole(10)).unwrap();
            assert_eq!(run.get_result("e"), expected_count, "{method:?} at {time}");
        }
    }
}

#[test]
fn large_bag_is_not_zeno_behavior() {
    let mut run =
        Run::with_inputs(&build_dosing(Method::Auto, Event::on_input("dose", "amount")), &[(1.0, 2.0); 3000]);
    assert_eq!(run.advance_and_get_value("drug", 1.0), 6000.0);
}

#[test]
fn array_of_events_follows_an_array_of_inputs() {
    let text = r#"
        [components.source]
        type = "ode"
        events.pulse = { count = 3, when = "t % (i + 1) > 0.5" }
        [components.counter]
        type = "ode"
        inputs.u = { count = 3, initial = 0 }
        states = { total = 0 }
        events.arrival = { count = 3, on = "u", set = { total = "total + 100^i * u[i]" } }
        [couplings]
        "source.pulse[i]" = "counter.u[i]"
    "#;
    let mut simulation = start_simulation(text, &Overrides::new()).unwrap();
    simulation.run_until(Time::whole(12)).unwrap();
    assert_eq!(simulation.results().unwrap().number("counter.total"), Some(40_612.0));
}
