//! The block in model files.

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;

use crate::ode::*;

pub fn start_simulation(text: &str, overrides: &Overrides) -> Result<Simulation, String> {
    let catalog = imminent_viewer::chart::Plot::register(Catalog::standard()).with_block(Ode::block_type());
    let file = ModelFile::parse("model.toml", text, &catalog).map_err(|error| error.to_string())?;
    let scenario = file.build(overrides).map_err(|error| error.to_string())?;
    scenario.start(Settings::default()).map_err(|error| error.to_string())
}

#[test]
fn arrays_of_states_and_inputs_are_arrays_of_ports() {
    let text = r#"
        [components.source]
        type = "ode"
        states = { other = 100, x = { count = 3, initial = "i + 1" } }
        [components.sink]
        type = "ode"
        count = 2
        inputs = { other = 0, u = { count = 3, initial = 0 } }
        states.total = "i"
        derivatives.total = "u[0] + 10 * u[1] + 100 * u[2]"
        [couplings]
        "source.x[i]" = "sink[1].u[2 - i]"
        "source.x[1]" = "sink[0].u[0]"
    "#;
    let mut simulation = start_simulation(text, &Overrides::new()).unwrap();
    simulation.run_until(Time::whole(1)).unwrap();
    let results = simulation.results().unwrap();
    assert_eq!(["sink[0].total", "sink[1].total"].map(|key| results.number(key)), [Some(2.0), Some(124.0)]);
}

#[test]
fn each_diagnostic_has_its_source_line() {
    let invalid_lines = [
        (r#"derivatives.hight = "1""#, "there is no state `hight`; did you mean `height`?"),
        (r#"derivatives.height = "-hieght""#, "unknown name `hieght`; did you mean `height`?"),
        (r#"derivatives.height = "normal(0, 1)""#, "cannot be random"),
        (r#"derivatives.x = "x[i + 1]""#, "`x` has no element 3"),
        (r#"derivatives.u = "1""#, "there is no state `u`"),
        (r#"states.t = 0"#, "`t` is the time"),
        (r#"states."y[3]" = 0"#, "`count` for an array"),
        (r#"states.y = "height""#, "an initial value cannot depend on states"),
        (r#"states.y = { count = 1e12, initial = 0 }"#, "at most 10000000"),
        (r#"states.y = { count = 2 }"#, "an array is written"),
        (r#"events.height.when = "t > 1""#, "used twice"),
        (r#"events.e = { set.height = 1 }"#, "an event needs `when` or `on`"),
        (r#"events.e = { on = "height" }"#, "`on` must name an entry of `inputs`"),
        (r#"events.e = { on = "uu" }"#, "unknown name `uu`"),
        (r#"algebraic.height = "height > 1""#, "an algebraic equation is `left == right`"),
        (r#"algebraic.height = "u + t""#, "reads no algebraic state"),
        ("algebraic.height = 'height == 1'\nderivatives.height = 1", "already has a derivative"),
        ("method = 'tsit45'\nalgebraic.height = 'height == 1'", "`algebraic` needs the method `bdf`"),
        (r#"events.e = { when = "t > 1", then = 1 }"#, "the keys of `e` are"),
        (r#"events.e = { when = "t > 1", set.u = 1 }"#, "can set only states"),
        (r#"events.e.when = "x[i] > 1""#, "`i`"),
        (r#"let.a = "b""#, "unknown name `b`"),
        (r#"method = "qs3""#, "did you mean `qss3`?"),
        ("tolerance = 0", "cannot both be 0"),
        ("absolute = -1", "not negative"),
        ("output_tolerance = 0", "`output_tolerance` must be above 0"),
        ("output_tolerance = 0.1\nsample = 1", "no effect when `sample` is set"),
        ("sample = 0", "at least one tick"),
    ];
    for (line, expected_message) in invalid_lines {
        let text = format!(
            "[components.block]\ntype = 'ode'\ninputs.u = 0\nstates.height = 1\nstates.x = {{ count = 3, initial = 0 }}\n{line}"
        );
        let error = start_simulation(&text, &Overrides::new()).unwrap_err();
        assert!(error.contains(expected_message) && error.contains("model.toml:6"), "{line}: {error}");
    }
}

#[test]
fn all_diagnostics_are_reported_together() {
    let error =
        build_equations(&[("x", 0.0, "y"), ("z", 0.0, "1 +")]).tolerance(f64::NAN).build().unwrap_err();
    let messages: Vec<_> = error.diagnostics.iter().map(ToString::to_string).collect();
    let keys: Vec<_> = messages.iter().filter_map(|message| message.split('`').nth(1)).collect();
    assert_eq!(keys, ["tolerance", "derivatives.x", "derivatives.z"]);
}

#[test]
fn exponential_let_expansion_is_rejected_before_allocation() {
    let system = (1..18).fold(Equations::new().states("x", 100_000, 0).define("d0", "x[i]"), |system, k| {
        system.define(&format!("d{k}"), format!("d{0} * d{0}", k - 1))
    });
    assert!(
        system.derivative("x", "d17").build().unwrap_err().to_string().contains("more than 500000000 terms")
    );
}
