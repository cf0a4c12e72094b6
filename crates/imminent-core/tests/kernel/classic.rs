//! Classic DEVS.

use imminent::Error;
use imminent::parts::Division;
use imminent::prelude::*;
use proptest::prelude::*;

use crate::properties::{Case, SMALL_LIMITS, create_config, generate_cases};
use crate::scripted::{assert_agrees_with_the_reference, mark_models};

proptest! {
    #![proptest_config(create_config(300))]

    #[test]
    fn models_agree_with_the_reference(Case { spec, inputs } in generate_cases(SMALL_LIMITS, true), seed: u64, has_dynamic: bool) {
        assert_agrees_with_the_reference(&mark_models(&spec, seed, has_dynamic, true), &inputs, Settings::classic(), 80);
    }
}

/// Sends once at time 1, unless input arrives first.
#[derive(Debug, Default, Ports)]
#[input(heard: ())]
#[output(said: ())]
struct Buzzer {
    has_finished: bool,
    elapsed: Option<Time>,
}

impl Atomic for Buzzer {
    fn time_advance(&self) -> Time {
        if self.has_finished { Time::INFINITY } else { Time::whole(1) }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.said.send(());
    }

    fn internal(&mut self) {
        self.has_finished = true;
    }

    fn external(&mut self, elapsed: Time, _: &Inputs<Self>) {
        *self = Buzzer { has_finished: true, elapsed: Some(elapsed) };
    }
}

fn create_pair() -> (Coupled, [Handle<Buzzer>; 2]) {
    let mut model = Coupled::new();
    let [first, second] = ["first", "second"].map(|name| model.add(name, Buzzer::default()));
    model.connect(first.said, second.heard);
    model.connect(second.said, first.heard);
    (model, [first, second])
}

#[test]
fn the_selected_component_preempts_an_imminent_receiver() {
    for prefers_second in [false, true] {
        let (mut model, [first, second]) = create_pair();
        if prefers_second {
            model.select(move |candidates| candidates.iter().position(|it| it.is(second)).unwrap());
        }
        let mut simulation = Simulation::with_settings(model, Settings::classic()).unwrap();
        simulation.run().unwrap();
        let expected =
            [prefers_second, !prefers_second].map(|is_receiver| is_receiver.then_some(Time::whole(1)));
        assert_eq!([first, second].map(|it| simulation.state(it).elapsed), expected);
    }
}

#[test]
fn a_select_function_needs_classic_settings_and_a_valid_index() {
    let create = |settings| {
        let (mut model, _) = create_pair();
        model.select(|_| 2);
        Simulation::with_settings(model, settings)
    };
    assert!(create(Settings::default()).unwrap_err().to_string().contains("set `Settings::classic()`"));
    let error = create(Settings::classic()).unwrap().run().unwrap_err().to_string();
    assert!(error.contains("`select`") && error.ends_with("it returned 2 for 2 candidates"), "{error}");
}

#[test]
fn a_classic_run_is_not_partitioned() {
    let mut simulation = Simulation::with_settings(create_pair().0, Settings::classic()).unwrap();
    assert!(
        matches!(simulation.divide(&Division::Even(2)), Err(Error::Partition(message)) if message.contains("Classic"))
    );
}

#[test]
fn a_coupling_to_the_sender_and_a_wrapped_model_are_rejected_before_the_run() {
    let create = |delay| {
        let (mut model, [_, second]) = create_pair();
        model.connect_delayed(second.said, second.heard, delay);
        Simulation::with_settings(model, Settings::classic())
    };
    let error = create(Time::ZERO).unwrap_err().to_string();
    assert!(error.contains("second") && error.contains("coupled to itself"), "{error}");
    create(Time::TICK).unwrap().run().unwrap();

    let error =
        Simulation::with_settings(create_pair().0.into_atomic().unwrap(), Settings::classic()).unwrap_err();
    assert!(error.to_string().contains("a wrapped model"), "{error}");
}
