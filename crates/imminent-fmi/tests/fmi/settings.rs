//! Invalid settings and inputs, and FMUs that lack a capability.

use imminent_core::Settings;

use crate::plant::*;

#[test]
fn invalid_arguments_are_rejected() {
    let plant = Plant::new(3);
    for (arguments, expected) in [
        ("parameters.rat = 1", ["has no variable `rat`", "`rate`"]),
        ("parameters.product = 1", ["`product` cannot be set", "calculates it"]),
        (
            "parameters.gear = 1.5",
            ["`gear` cannot be set", "integer from -2147483648 to 2147483647, not 1.5"],
        ),
        ("parameters.label = 1", ["`label`", "expected text"]),
        ("parameters.vector = [1, 2, 3]", ["`vector` cannot be set", "is 2, not 3"]),
        ("parameters.size = 1e7", ["10000003 inputs or outputs", "limit is 1000000"]),
        ("outputs = ['label']", ["`label`", "cannot be a port"]),
        ("step = 0", ["`step`", "cannot be 0"]),
        ("step = 'inf'", ["`step`", "positive and finite"]),
        ("tolerance = 0", ["`tolerance`", "at least 1e-14"]),
        ("method = 'bdf'", ["`method`", "model_exchange"]),
    ] {
        assert_error(plant.run("co_simulation", arguments, "", "x", 1.0), &expected);
    }
    assert_error(plant.run("co_simulation", "", "", "heigth", 1.0), &["`heigth`", "`height`"]);
    assert_error(plant.run("co_simulation", "", "gear [[0.1, 0.5]]", "x", 1.0), &["`gear`", "not 0.5"]);
}

#[test]
fn missing_capabilities_are_named_before_the_run() {
    for (old, new, expected) in [
        ("<CoSimulation", "<Other", "does not support `co_simulation`"),
        ("stepSize", "other", "needs `step`"),
        ("canSerializeFMUState", "other", "plant.fmu` cannot serialize its state"),
        (
            "<ModelVariables>",
            r#"<ModelVariables><Clock name="c" valueReference="99" causality="input"/>"#,
            "clock `c`",
        ),
    ] {
        let plant = Plant::with_description(&format_description(3).replace(old, new));
        let text = format_model("co_simulation", "", "", "x");
        assert_error(plant.start_model(&text, Settings::default().enable_checkpoints()), &[expected]);
    }
}

#[test]
fn converted_port_names_are_distinct() {
    let xml = format_description(2).replace(r#""x""#, r#""y[1]""#).replace(r#""product""#, r#""y_1""#);
    let plant = Plant::with_description(&xml);
    for (port, expected) in [("y_1", 0.0), ("y_1_0", 3.0)] {
        assert_rows(
            plant.run("co_simulation", "parameters.'y[1]' = 3", "", port, 0.0),
            &[(0.0, expected)],
            0.0,
        );
    }
}

/// The FMU must not be called again, so its instance leaks, and this test cannot run under valgrind.
#[test]
fn a_fatal_status_fails_the_run() {
    let rows =
        Plant::new(2).run("co_simulation", "parameters = { fail_time = 1, fail_status = 4 }", "", "x", 2.0);
    assert_error(rows, &["`fmi2DoStep` returned the status Fatal", "the valve is stuck (2.5%)"]);
}

#[test]
fn events_that_accumulate_in_one_tick_fail_the_run() {
    let rows = Plant::new(2).run("model_exchange", "parameters = { period = 1e-15 }", "", "x", 1.0);
    assert_error(rows, &["100000 steps or events in one tick"]);
}

#[test]
fn many_instances_share_libraries_only_if_the_fmu_allows_it() {
    let run = |xml: &str, max_instances| {
        let arguments = format!("count = 300, parameters.max_instances = {max_instances}");
        let text = format!("components.plant = {{ type = 'fmu', file = 'plant.fmu', {arguments} }}");
        record_outputs(&mut Plant::with_description(xml).start_model(&text, Settings::default())?, 0.0)
    };
    let (xml, flag) = (format_description(3), r#"<CoSimulation canBeInstantiatedOnlyOncePerProcess="true""#);
    assert_error(run(&xml, 1), &["fmi3ExitInitializationMode"]);
    assert_eq!(run(&xml, 2), Ok(Vec::new()));
    assert_eq!(run(&xml.replace("<CoSimulation", flag), 1), Ok(Vec::new()));
}
