//! Each cell space example gives the result that its comment states.

use crate::support::*;

/// Returns the latest value on `port` at each integer time up to `end`.
fn sample_port(name: &str, port: &str, end: u32) -> Vec<f64> {
    let rows = parse_rows(&run_model(&get_example_path(&format!("cells/{name}")), &["--outputs", "-"]));
    let find_row =
        |time| rows.iter().rfind(|row| row.1 == port && row.0.parse::<f64>().unwrap() <= f64::from(time));
    (0..=end).map(|time| find_row(time).unwrap().2).collect()
}

/// Returns the rows of a Cadmium log, without the model IDs.
fn read_cadmium_log(name: &str, flags: &[&str]) -> Vec<String> {
    let flags = [flags, &["--trace", "-", "--trace-format", "cadmium"]].concat();
    let log = run_model(&get_example_path(&format!("cells/{name}")), &flags);
    let rows = log.lines().skip(2).map(|row| row.splitn(3, ';').collect::<Vec<_>>());
    rows.map(|row| format!("{};{}", row[0], row[2])).collect()
}

#[test]
fn rule_30() {
    let column: String = sample_port("rule30", "center", 15).iter().map(f64::to_string).collect();
    assert_eq!(column, "1101110011000101");
}

#[test]
fn the_log_has_cadmiums_names_for_cells_ports_and_states() {
    let mut log = read_cadmium_log("rule30", &["--until", "1"]);
    log.retain(|row| row.contains("(-1)"));
    let sent = |time, state| format!("{time};(-1);outputNeighborhood;<{state}>");
    let state = |time, state| format!("{time};(-1);;<{state}>");
    assert_eq!(log, [state(0, 0), sent(0, 0), state(0, 1), sent(1, 1), state(1, 1), state(1, 1)]);
}

#[test]
fn life() {
    let population = sample_port("life", "population", 100);
    assert_eq!((&population[..8], population[100]), (&[5.0, 6.0, 7.0, 9.0, 8.0, 9.0, 12.0, 11.0][..], 121.0));
}

#[test]
fn forest_fire() {
    let log = read_cadmium_log("forest_fire", &["--set", "density=1", "--until", "13"]);
    let find_ignition_time = |cell: &str| {
        let row = log.iter().find(|row| row.contains(&format!(";{cell};outputNeighborhood;<2,"))).unwrap();
        row.split(';').next().unwrap().to_string()
    };
    assert_eq!(["(20,0)", "(0,7)", "(-1,0)"].map(find_ignition_time), ["12.5", "7", "2.5"]);
}

#[test]
fn epidemic() {
    let log = read_cadmium_log("epidemic", &[]);
    let people = log.iter().filter(|row| row.contains(";totals;people;"));
    assert_eq!(Vec::from_iter(people), ["0;totals;people;71500"]);
    let island = Vec::from_iter(log.iter().filter(|row| row.contains(";island;;")));
    assert!(!island.is_empty() && island.iter().all(|row| row.ends_with("<500,0,0>")));
    // The final size z of an epidemic with R0 = 0.35 / 0.125 solves z = 1 - exp(-R0 z), which gives 0.925.
    let fraction = sample_port("epidemic", "recovered", 365)[365] / 71_000.0;
    assert!((fraction - 0.925).abs() < 0.01, "{fraction}");
}
