//! Comparisons with a text that nothing produces, or that the data spells in another way.

use imminent::prelude::*;
use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::Scenario;
use imminent_config::input::Events;

use super::build;

const DOOR: &str = r#"components.door = { type = "job_generator", interval = 1, attributes.mode = "MODE" }"#;

fn build_scenario(source: &str, condition: &str) -> Scenario {
    let care = format!(r#"components.care = {{ type = "server", service = "1 + ({condition})" }}"#);
    build(&format!("{care}\n{source}"), &Catalog::standard()).unwrap()
}

fn list_warnings(scenario: Scenario) -> Vec<String> {
    let results = scenario.start(Settings::default()).unwrap().results().unwrap();
    results.warnings().iter().map(ToString::to_string).filter(|text| text.contains("ever equals")).collect()
}

#[test]
fn a_misspelled_text_gets_the_nearest_spelling() {
    let door = DOOR.replace("MODE", "discrete('ambulance', 1, 'walk-in', 4)");
    let expected = "`model.toml:1`: no value ever equals 'ambulnce', since nothing in the model or its input files \
                    produces that text; did you mean 'ambulance'?";
    for (parameters, condition) in [
        ("", "job.mode == 'ambulnce' || job.mode == 'walk-in'"),
        ("", "'ambulnce' != job.mode"),
        ("parameters.vip = \"'ambulnce'\"", "job.mode == vip"),
    ] {
        assert_eq!(list_warnings(build_scenario(&format!("{door}\n{parameters}"), condition)), [expected]);
    }
}

#[test]
fn every_source_of_a_text_prevents_the_warning() {
    let nested = format!(
        "components.first.type = 'entrance'
        components.second = {{ type = 'entrance', kind = \"'b'\" }}
        models.entrance.parameters.kind = \"'a'\"\nmodels.entrance.{}",
        DOOR.replace("MODE", "kind")
    );
    let sources = [
        DOOR.replace("MODE", "if(0, 'b', 'a')"),
        DOOR.replace("MODE", "modes[randint(0, 1)]") + "\nparameters.modes = \"['a', 'b']\"",
        nested,
    ];
    for source in sources {
        assert_eq!(list_warnings(build_scenario(&source, "job.mode == 'b'")), [""; 0], "{source}");
        assert_eq!(list_warnings(build_scenario(&source, "job.mode == 'c'")).len(), 1, "{source}");
    }
    let option = build_scenario("parameters.policy = \"'first'\"", "policy == 'last'");
    assert_eq!(list_warnings(option), [""; 0]);
}

#[test]
fn an_input_file_decides_for_the_jobs_from_outside() {
    let build_open =
        || build_scenario("inputs = ['jobs']\ncouplings.jobs = 'care.input'", "job.mode == 'bus'");
    assert_eq!(list_warnings(build_open()), [""; 0]);
    for (table, warning_count) in [("time,mode\n1,car\n2,bus\n", 0), ("time,mode\n1,car\n2,van\n", 1)] {
        let scenario = build_open();
        let events = Events::parse(table.as_bytes(), &scenario.model.interface().inputs, None).unwrap();
        assert_eq!(list_warnings(scenario.inputs(events)).len(), warning_count);
    }
}

#[test]
fn a_comparison_that_misses_another_spelling_is_rejected() {
    let start = |table: &str, condition: &str| {
        let scenario = build_scenario("inputs = ['jobs']\ncouplings.jobs = 'care.input'", condition);
        let events = Events::parse(table.as_bytes(), &scenario.model.interface().inputs, None).unwrap();
        scenario.inputs(events).start(Settings::default()).map_err(|error| error.to_string())
    };
    for (table, expected) in [
        ("time,mode\n1,Walk in\n2,car", "'Walk in'"),
        ("time,mode\n1,walk in\n2,WALK\u{a0}IN\n3,walk-in", "'WALK\\u{a0}IN', 'walk-in'"),
    ] {
        let message = start(table, "job.mode == 'walk in'").unwrap_err();
        assert!(message.contains(&format!("'walk in' does not match the value {expected},")), "{message}");
    }
    assert!(start("time,mode,zone\n1,a,A", "job.mode == 'a'").is_ok());
    assert!(start("time,mode\n1,A\n2,A-", "job.mode == 'A'").is_ok());
    let distinct = start("time,mode\n1,aa\n2,Aa", "job.mode == 'aa' || job.mode == 'Aa'").unwrap();
    let warning = distinct.results().unwrap().warnings()[0].to_string();
    assert!(warning.contains("the column `mode` has both `Aa` and `aa`"), "{warning}");

    let literal = build_scenario(&DOOR.replace("MODE", "'Bus'"), "job.mode == 'bus'");
    assert!(literal.start(Settings::default()).is_err());
}
