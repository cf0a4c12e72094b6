//! The formulas of the `cell_space` block.

use imminent::prelude::*;

use crate::{assert_rejected, build, collect_states, compute_first_states};

/// Four cells in a row, whose field `v` is 10, 40, 20, 30.
const ROW: &str = r#"
scenario = { shape = [4], origin = [1] }
cells.default = { model = "air", neighborhood = [{ type = "moore", vicinity = 2 }], config.k = 1 }
cells.wall = { model = "wall", state.v = 40, config.k = 5, cell_map = [[2]] }
state.v = "if(x == 1, 10, 10 * x - 10)"
"#;

#[test]
fn formulas_read_the_cell_and_its_neighbors() {
    for (formula, expected) in [
        ("count(v > self.v)", [1.0, 0.0, 2.0, 0.0]),
        ("total(v * vicinity)", [100.0, 140.0, 180.0, 100.0]),
        ("highest(v)", [40.0, 40.0, 40.0, 30.0]),
        ("lowest(v, x - self.x)", [0.0, -1.0, 0.0, -1.0]),
        ("highest(0, x)", [1.0, 1.0, 2.0, 3.0]),
        ("at(1, v)", [40.0, 20.0, 30.0, 0.0]),
        ("k + 10 * (cell_type == wall)", [1.0, 15.0, 1.0, 1.0]),
        ("count(cell_type != self.cell_type)", [1.0, 2.0, 1.0, 0.0]),
    ] {
        assert_eq!(compute_first_states(&format!("{ROW}rule.v = '{formula}'"), ""), expected, "{formula}");
    }
}

#[test]
fn rules_read_the_state_as_it_was_and_config_overrides_every_entry() {
    let block =
        format!("{ROW}state.w = 0\nconfig.k = 7\nlet.a = 'v + k'\nrule = {{ v = 'w', w = 'count(v < a)' }}");
    assert_eq!(compute_first_states(&block, ""), [0.0, 1.0, 0.0, 3.0, 0.0, 1.0, 0.0, 2.0]);
}

#[test]
fn symbols_and_lists_in_a_file_become_numbers_and_fields() {
    let json = r#"{"cells": {"default": {"state": {"kind": "AIR", "ages": [1, 2]}},
        "a": {"state": {"kind": "WALL"}, "neighborhood": {"a": 1, "b": 1}}, "b": {}}}"#;
    let block = "scenario = 'scenario.json'\nrule.ages = ['count(kind == AIR) + ages[1]', 'kind == WALL']";
    assert_eq!(compute_first_states(block, json)[1..3], [3.0, 1.0]);
}

#[test]
fn quoted_number_is_not_a_symbol() {
    let json =
        r#"{"cells": {"a": {"state": {"n": "7"}, "config": {"rate": "-0.5"}, "neighborhood": {"a": 1}}}}"#;
    assert_eq!(compute_first_states("scenario = 'scenario.json'\nrule.n = 'n * rate'", json), [-3.5]);
}

#[test]
fn the_delay_is_a_formula_on_the_new_state() {
    let block = "cells.a.neighborhood.a = 1\nstate.n = 0\nrule.n = 'min(n + 1, 4)'\noutput_delay = 'n / 10'";
    let mut simulation = build(block, "").unwrap();
    simulation.run().unwrap();
    assert_eq!(simulation.now(), Time::whole(1));
}

#[test]
fn ports_carry_numbers() {
    let block = r#"
        scenario.shape = [2]
        cells.inlet = { cell_map = [[0]], eic = [["pour", "water"]] }
        cells.outlet = { cell_map = [[1]], eoc = ["gauge"], neighborhood = [{ type = "moore" }] }
        state.level = 0
        rule.level = "if(received.water, level + input.water, highest(level))"
        outputs.gauge = "100 * x + level"
        totals.water = "level"
        [components]
        tap = { type = "schedule", events = [[1, 2], [1, 3], [5, 4]] }
        sum = { type = "sum" }
        [couplings]
        "tap.output" = "space.pour"
        "space.gauge" = "sum.input"
    "#;
    let mut simulation = build(block, "").unwrap();
    simulation.run().unwrap();
    assert_eq!((simulation.now(), collect_states(&simulation)), (Time::whole(7), vec![7.0, 7.0]));
    assert_eq!(simulation.results().unwrap().number("space.totals.water"), Some(14.0));
    assert!(simulation.find("sum").unwrap().describe().contains("310"));
}

#[test]
fn each_cell_samples_its_own_initial_state() {
    let alive: f64 =
        collect_states(&build("scenario.shape = [100, 100]\nstate.a = 'bernoulli(0.3)'", "").unwrap())
            .iter()
            .sum();
    // Four standard deviations.
    assert!((alive - 3000.0).abs() < 184.0, "{alive}");
}

#[test]
fn errors_are_reported_with_their_span() {
    for (line, underlined, message) in [
        ("rule.w = 1", "1", "no field `w`"),
        ("rule.v = 'count(vv)'", "vv", "did you mean `v`"),
        ("rule.v = 'y'", "y", "no coordinate `y`"),
        ("rule.v = 'vicinity'", "vicinity", "a neighbor's"),
        ("rule.v = 'at(2, v)'", "at(2, v)", "no cell has a neighbor"),
        ("rule.v = 'at(0, 1, v)'", "at(0, 1, v)", "dimension 2"),
        ("rule.v = 'at(v, v)'", "v", "whole constant"),
        ("rule.v = 'count()'", "count()", "count(condition)"),
        ("rule.v = 'total(count(v))'", "count(v)", "neighbors' neighbors"),
        ("let.a = 'v'\noutput_delay = 'a'", "a", "only a `rule`"),
        ("output_delay = -1", "-1", "a delay is 0 or"),
        ("totals.n = 'count(v)'", "count(v)", "only in"),
        ("totals.n = 'uniform(0, 1)'", "'uniform(0, 1)'", "cannot be random"),
        ("outputs.n = 1", "1", "no `eoc` names `n`"),
        ("cells.b.cell_mop = []", "cell_mop", "did you mean `cell_map`"),
        ("viewer = [{ field = 'u', breaks = [], colors = [] }]", "'u'", "no field `u`"),
    ] {
        assert_rejected(build(&format!("{ROW}{line}"), ""), underlined, message);
    }
}

#[test]
fn invalid_value_fails_the_run_and_names_the_cell() {
    for line in ["rule.v = 'sqrt(30 - v)'", "rule.v = 'v + 1'\noutput_delay = '35 - v'"] {
        let error = build(&format!("{ROW}{line}"), "").unwrap().run().unwrap_err().to_string();
        assert!(error.contains("space.(2)") && error.contains("- v"), "{error}");
    }
}
