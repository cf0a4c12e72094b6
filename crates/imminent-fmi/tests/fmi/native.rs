//! Runs of the FMU, compared with closed forms. They cover the binding, and so also run under valgrind.

use imminent_core::prelude::*;
use imminent_fmi::{FmiInterface, Fmu};

use crate::plant::*;

/// Returns the lag's response at `time` to a unit step at `start`.
fn compute_step_response(start: f64, time: f64) -> f64 {
    -(start - time).min(0.0).exp_m1()
}

#[test]
fn an_input_inside_a_step_acts_at_its_own_time() {
    let compute =
        |time| (time, 3.0 * compute_step_response(0.2, time) - 2.0 * compute_step_response(1.0, time));
    for_each_variant(|plant, interface| {
        let rows = plant.run(interface, "", "u [[0.2, 3], [1, 1]]", "x", 2.0);
        assert_rows(rows, &[0.0, 0.5, 1.0, 1.5, 2.0].map(compute), 1e-5);
    });
}

#[test]
fn a_fixed_step_holds_an_input_and_warns() {
    for version in [2, 3] {
        let plant =
            Plant::with_description(&format_description(version).replace("canHandleVariable", "ignored"));
        let text = format_model(
            "co_simulation",
            "step = 0.1\nparameters.fixed_step = 0.1",
            "u [[0.1, 1], [0.25, 2]]",
            "x",
        );
        let mut simulation = plant.start_model(&text, Settings::default()).unwrap();
        let compute = |time| (time, compute_step_response(0.1, time) + compute_step_response(0.3, time));
        assert_rows(
            record_outputs(&mut simulation, 0.5),
            &[0.0, 0.1, 0.2, 0.3, 0.4, 0.5].map(compute),
            1e-12,
        );
        assert!(
            simulation.results().unwrap().warnings()[0].to_string().contains("so 1 of its inputs waited")
        );
    }
}

#[test]
fn state_events_are_at_the_times_of_the_closed_form() {
    // The fall takes 1, and each flight takes half as long as the one before, starting with 1.
    let expected = [(0.0, 0.0), (1.0, 1.0), (2.0, 2.0), (2.5, 3.0), (2.75, 4.0), (2.875, 5.0)];
    for (version, method) in [(2, "tsit45"), (3, "auto"), (2, "bdf"), (3, "bdf")] {
        let arguments =
            format!("method = '{method}'\nstep = 0.7\ntolerance = 1e-9\nparameters.ball.gravity = 2");
        assert_rows(
            Plant::new(version).run("model_exchange", &arguments, "", "bounces", 2.9),
            &expected,
            1e-6,
        );
    }
}

#[test]
fn time_events_are_exact_in_model_exchange_and_sampled_in_co_simulation() {
    for_each_variant(|plant, interface| {
        let expected = match interface {
            "model_exchange" => [(0.0, 0.0), (0.7, 1.0), (1.4, 2.0), (2.1, 3.0)],
            _ => [(0.0, 0.0), (1.0, 1.0), (1.5, 2.0), (2.5, 3.0)],
        };
        assert_rows(plant.run(interface, "parameters.period = 0.7", "", "ticks", 2.5), &expected, 0.0);
    });
}

#[test]
fn a_stiff_system_takes_few_steps() {
    for plant in [2, 3].map(Plant::new) {
        let text = format_model("model_exchange", "parameters = { rate = 1e7, u = 1 }", "", "x");
        let mut simulation = plant.start_model(&text, Settings::default()).unwrap();
        assert_rows(record_outputs(&mut simulation, 1.0), &[(0.0, 0.0), (0.5, 1.0), (1.0, 1.0)], 1e-5);
        // An explicit method would be stable only with three million steps.
        assert!(simulation.transitions() < 1000, "{}", simulation.transitions());
    }
}

#[test]
fn an_input_changes_an_output_at_once_only_in_model_exchange() {
    for_each_variant(|plant, interface| {
        let rows = plant.run(interface, "parameters.u = 2", "gear [[0.2, 3], [0.3, 3]]", "product", 0.5);
        let expected: &[_] = if interface == "model_exchange" {
            &[(0.0, 2.0), (0.2, 6.0), (0.5, 6.0)]
        } else {
            &[(0.0, 2.0), (0.5, 6.0)]
        };
        assert_rows(rows, expected, 0.0);
    });
}

#[test]
fn initialization_has_the_parameters_the_resources_and_the_first_inputs() {
    let arguments = "outputs = ['initial_u', 'resource', 'label_length', 'der(x)', 'ball.speed']
        parameters = { x = '1 + 2', rate = 2, label = 'a + b', is_on = false, 'ball.speed' = 5 }";
    for_each_variant(|plant, interface| {
        let text = format_model(interface, arguments, "u [[0, 7]]", "der_x");
        let mut simulation = plant.start_model(&text, Settings::default()).unwrap();
        assert_rows(record_outputs(&mut simulation, 0.0), &[(0.0, 8.0)], 0.0);
        let results = simulation.results().unwrap();
        let names = ["initial_u", "resource", "label_length", "product", "ball_speed"];
        assert_eq!(
            names.map(|name| results.number(&format!("plant.{name}")).unwrap()),
            [7.0, 42.0, 5.0, 0.0, 5.0]
        );
    });
}

#[test]
fn an_array_has_a_port_for_each_element() {
    let (plant, arguments) = (Plant::new(3), "parameters = { size = 3, vector = [1, 2, 3] }");
    for (output, expected) in [("doubled[2]", [6.0, 6.0]), ("doubled[1]", [4.0, 10.0])] {
        let rows = plant.run("co_simulation", arguments, "vector[1] [[0.1, 5]]", output, 0.5);
        assert_rows(rows, &[(0.0, expected[0]), (0.5, expected[1])], 0.0);
    }
}

#[test]
fn a_time_unit_is_converted_to_seconds() {
    for_each_variant(|plant, interface| {
        let text = format_model(interface, "step = 1\nstart_time = 30\nparameters.period = 45", "", "ticks");
        let mut simulation =
            plant.start_model(&format!("time_unit = 'minute'\n{text}"), Settings::default()).unwrap();
        let expected: &[_] = if interface == "model_exchange" {
            &[(0.0, 0.0), (0.25, 1.0), (1.0, 2.0)]
        } else {
            &[(0.0, 0.0), (1.0, 2.0)]
        };
        assert_rows(record_outputs(&mut simulation, 1.0), expected, 0.0);
    });
}

#[test]
fn an_fmu_can_end_the_run() {
    for_each_variant(|plant, interface| {
        let text = format_model(interface, "parameters.stop_time = 1.2", "", "x");
        let mut simulation = plant.start_model(&text, Settings::default()).unwrap();
        assert_eq!(simulation.run().unwrap(), StopReason::StoppedByModel);
        assert_eq!(simulation.now(), Time::new(if interface == "model_exchange" { 1.2 } else { 1.5 }));
    });
}

#[test]
fn a_failure_names_the_function_the_status_and_the_log() {
    for_each_variant(|plant, interface| {
        let function = if interface == "model_exchange" { "CompletedIntegratorStep`" } else { "DoStep`" };
        for (status, name) in [(2, "Discard"), (3, "Error")] {
            let arguments = format!("parameters = {{ fail_time = 1, fail_status = {status} }}");
            let fragments = ["`plant`", "plant.fmu`", function, name, "the valve is stuck"];
            assert_error(plant.run(interface, &arguments, "", "x", 2.0), &fragments);
        }
    });
    for (version, log) in [(2, "wrong token (2.5%)"), (3, "wrong token")] {
        let plant = Plant::with_description(&format_description(version).replace("plant-token", "other"));
        assert_error(plant.run("co_simulation", "", "", "x", 1.0), &["cannot be instantiated", log]);
    }
}

#[test]
fn a_logged_warning_is_in_the_results() {
    let text = format_model("co_simulation", "parameters = { fail_time = 1, fail_status = 1 }", "", "x");
    let mut simulation = Plant::new(3).start_model(&text, Settings::default()).unwrap();
    simulation.run_until(Time::whole(2)).unwrap();
    assert!(simulation.results().unwrap().warnings()[0].to_string().contains("the valve is stuck"));
}

#[test]
fn a_restored_run_continues_bit_for_bit() {
    for_each_variant(|plant, interface| {
        let arguments = "parameters = { period = 0.7, ball.gravity = 2 }";
        let start = |arguments| {
            let text = format_model(interface, arguments, "u [[0, 1], [0.2, 3], [1.3, 1]]", "x");
            plant.start_model(&text, Settings::default().enable_checkpoints()).unwrap()
        };
        let expected = record_outputs(&mut start(arguments), 2.8).unwrap();
        for save_time in [None, Some(0.0), Some(0.3), Some(1.0), Some(2.2)] {
            let (mut first, mut second) = (start(arguments), start(arguments));
            let rows = save_time.map(|time| record_outputs(&mut first, time).unwrap()).unwrap_or_default();
            second.restore(&first.save().unwrap()).unwrap();
            assert_eq!([rows, record_outputs(&mut second, 2.8).unwrap()].concat(), expected, "{save_time:?}");
        }
        let result =
            start("parameters = { period = 1, ball.gravity = 2 }").restore(&start(arguments).save().unwrap());
        assert_error(result.map_err(|error| error.to_string()), &["parameters.period"]);
    });
}

#[test]
fn each_component_has_its_own_instance_and_library() {
    let flag = r#"<CoSimulation canBeInstantiatedOnlyOncePerProcess="true""#;
    let text = "[components.plant]
        type = 'fmu'
        file = 'plant.fmu'
        count = 3
        parameters = { max_instances = 1, u = 'i' }";
    for xml in [format_description(2), format_description(2).replace("<CoSimulation", flag)] {
        let plant = Plant::with_description(&xml);
        let run = || {
            let mut simulation = plant.start_model(text, Settings::default()).unwrap();
            simulation.run_until(Time::whole(1)).unwrap();
            for index in 0..3 {
                let actual = simulation.results().unwrap().number(&format!("plant[{index}].x")).unwrap();
                assert!((actual - f64::from(index) * compute_step_response(0.0, 1.0)).abs() < 1e-12);
            }
        };
        std::thread::scope(|scope| _ = [scope.spawn(run), scope.spawn(run)]);
    }
}

#[test]
fn the_block_is_built_in_rust() {
    let builder = Fmu::open(Plant::new(3).get_path()).unwrap().interface(FmiInterface::ModelExchange);
    let block = builder.step(Time::whole(1)).tolerance(1e-9).parameter("rate", 2).build().unwrap();
    let (input, mut model) = (block.input_index("u").unwrap(), Coupled::new());
    let source = model.add("source", imminent_blocks::Schedule::new([(Time::new(0.5), 1.0)]));
    let plant = model.add("plant", block);
    model.connect(source.output, plant.input.at(input));
    let mut simulation = Simulation::new(model).unwrap();
    simulation.run_until(Time::whole(1)).unwrap();
    assert!(
        (simulation.state(plant).get_output("x").unwrap() - compute_step_response(0.0, 1.0)).abs() < 1e-8
    );
}
