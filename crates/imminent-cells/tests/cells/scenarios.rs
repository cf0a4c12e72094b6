//! Cadmium's scenario format.

use imminent::prelude::*;
use imminent_cells::{Cell, CellSpace, Rule, SpaceView};
use serde::{Deserialize, Serialize};

use crate::{assert_rejected, build, collect_states, compute_first_states};

const FILE: &str = "scenario = 'scenario.json'\n";

/// Returns a 9 by 9 grid centered at (0,0), whose cells have the field `n`.
fn grid(default: &str, others: &str) -> String {
    let scenario = r#""scenario": {"shape": [9, 9], "origin": [-4, -4]}"#;
    format!(r#"{{{scenario}, "cells": {{"default": {{"state": {{"n": 0}}{default}}}{others}}}}}"#)
}

#[test]
fn each_type_of_neighborhood_has_its_size_and_weights() {
    let at_center = |neighborhood: &str, formula: &str| {
        let json = grid(&format!(r#", "neighborhood": [{neighborhood}]"#), "");
        compute_first_states(&format!("{FILE}rule.n = '{formula}'"), &json)[40]
    };
    for (names, range, size) in [
        (&["moore", "chebyshev", "chessboard"][..], 2.9, 25.0),
        (&["von_neumann", "manhattan", "taxicab", "snake"], 2.9, 13.0),
        (&["euclidean"], 3.0, 29.0),
        (&["minkowski"], 3.0, 29.0),
        (&["minkowski"], 2.6, 25.0),
        (&["moore"], 1e9, 81.0),
    ] {
        for name in names {
            let neighborhood = format!(r#"{{"type": "{name}", "range": {range}, "p": 3}}"#);
            assert_eq!(at_center(&neighborhood, "count(1)"), size, "{neighborhood}");
        }
    }
    let layered = r#"{"type": "absolute", "vicinity": 1000, "neighbors": [[1, 0], [4, 4]]},
        {"type": "moore", "vicinity": 1}, {"type": "relative", "vicinity": 100, "neighbors": [[0, 0], [1, 0]]}"#;
    assert_eq!(at_center(layered, "total(vicinity)"), 2107.0);
    assert_eq!(at_center(r#"{"type": "moore"}"#, "1 + total(vicinity)"), 1.0);
    assert_eq!(at_center(r#"{"type": "moore", "vicinity": {"road": 2}}"#, "total(vicinity.road)"), 18.0);
}

#[test]
fn entries_are_merge_patches_and_other_tools_keys_pass() {
    let json = "\u{feff}{\r\n".to_string()
        + r#""filter": {"port_name": [""]}, "scenario": {"shape": [3], "note": null},
        "viewer": [{"field": "gone", "breaks": [], "colors": []}, 7, {"field": "1", "breaks": [0, 1], "colors": [[1, 2, 3]]}],
        "cells": {
            "left": {"state": {"b": null}, "config": {"k": {"low": 5}}, "cell_map": [[0]], "comment": "a"},
            "default": {"state": {"a": 1, "b": 2}, "config": {"k": {"low": 3, "high": [0, 40]}},
                "neighborhood": [{"type": "moore"}]},
            "right": {"neighborhood": null, "cell_map": [[2]]}}}"#;
    let block = format!("{FILE}state = {{ a = 0, b = 9 }}\nrule.a = 'k.low + k.high[1]'");
    assert_eq!(compute_first_states(&block, &json), [45.0, 9.0, 43.0, 2.0, 1.0, 2.0]);
    let space = SpaceView::all(&build(&block, &json).unwrap()).remove(0);
    assert_eq!(
        Vec::from_iter(space.colorings().iter().map(|each| (each.field, each.colors[0]))),
        [(1, [1, 2, 3])]
    );
}

/// Returns a valid scenario with more keys at its top, in its grid, in an entry and in a neighborhood.
fn create_scenario([top, grid, entry, neighborhood]: [&str; 4]) -> String {
    format!(
        r#"{{{top} "scenario": {{{grid} "shape": [3]}}, "cells": {{"default":
            {{{entry} "state": {{"a": 1}}, "neighborhood": [{{{neighborhood} "type": "moore"}}]}}}}}}"#
    )
}

#[test]
fn misspelled_key_is_rejected_at_every_level() {
    for (level, key, expected) in [
        (0, "senario", "scenario"),
        (0, "Cells", "cells"),
        (1, "wraped", "wrapped"),
        (1, "wrap", "wrapped"),
        (1, "orgin", "origin"),
        (2, "neighbourhood", "neighborhood"),
        (2, "neighbors", "neighborhood"),
        (2, "cellMap", "cell_map"),
        (2, "dealy", "delay"),
        (2, "eci", "eic"),
        (3, "vicinty", "vicinity"),
        (3, "rnage", "range"),
    ] {
        let (mut extra_keys, pair) = ([""; 4], format!(r#""{key}": 1,"#));
        extra_keys[level] = &pair;
        let result = build(FILE, &create_scenario(extra_keys));
        assert_rejected(result, &format!("\"{key}\""), &format!("did you mean `{expected}`"));
    }
    let json = create_scenario([""; 4]).replace("default", "defualt");
    assert_rejected(build(FILE, &json), "\"defualt\"", "did you mean `default`");
}

#[test]
fn repeated_key_is_rejected_at_every_level() {
    for (extra_keys, key) in [
        ([r#""cells": {},"#, "", "", ""], "cells"),
        (["", r#""shape": [4],"#, "", ""], "shape"),
        (["", "", r#""state": {"a": 2},"#, ""], "state"),
        (["", "", r#""config": {"k": {"low": 1, "low": 2}},"#, ""], "low"),
        (["", "", "", r#""type": "moore","#], "type"),
    ] {
        assert_rejected(build(FILE, &create_scenario(extra_keys)), &format!("\"{key}\""), "is repeated");
    }
    let graph = r#"{"cells": {"a": {"neighborhood": {"a": 1, "a": 2}}}}"#;
    assert_rejected(build(FILE, graph), "\"a\"", "is repeated");
}

#[test]
fn keys_of_other_tools_are_ignored_at_every_level() {
    let keys = r#""name": 1, "style": {"shap": 1, "shap": 2}, "id": 1, "x": 1, "doc": 1, "label": 1, "size": 1,
        "default_delay": 1, "//": "a", "//": "b","#;
    assert_eq!(compute_first_states(FILE, &create_scenario([keys; 4])), [1.0; 3]);
}

#[test]
fn a_graph_that_fills_a_shape_can_be_drawn_on_it() {
    let graph = |shape| {
        let cells = r#""(1)": {"state": {"n": 5}}, "(0)": {"state": {"n": 0}, "neighborhood": {"(1)": 2}}"#;
        format!(r#"{{"scenario": {{"shape": [{shape}]}}, "cells": {{{cells}}}}}"#)
    };
    let block = format!("{FILE}rule.n = 'total(n * vicinity)'");
    let is_drawn = |json: &str| SpaceView::all(&build(&block, json).unwrap())[0].grid().is_some();
    assert_eq!((is_drawn(&graph(2)), compute_first_states(&block, &graph(2))), (true, vec![10.0, 5.0]));
    assert_eq!((is_drawn(&graph(3)), compute_first_states(&block, &graph(3))), (false, vec![5.0, 10.0]));
}

#[test]
fn dot_in_a_name_does_not_split_the_path() {
    let json = r#"{"cells": {"505.01": {"state": {"n": 3}, "neighborhood": {"505.01": 1}}}}"#;
    assert_eq!(build(FILE, json).unwrap().find("space.505_01").unwrap().describe(), "<3>");
}

#[test]
fn errors_are_reported_with_their_span() {
    let entry = |body: &str| grid("", &format!(r#", "a": {{{body}}}"#));
    let neighbors = |body: &str| entry(&format!(r#""neighborhood": [{body}]"#));
    let shape = |body: &str| format!(r#"{{"scenario": {{"shape": {body}}}}}"#);
    let huge = r#"{"type": "moore", "range": 600}"#;
    for (json, underlined, message) in [
        (
            entry(r#""cell_map": [[0, 0], [5, 0]]"#),
            "[5, 0]",
            "outside the grid, which runs from (-4,-4) to (4,4)",
        ),
        (entry(r#""cell_map": [[1, 2, 3]]"#), "[1, 2, 3]", "dimension 3, but the grid has dimension 2"),
        (entry(r#""cell_map": [[1, 0.5]]"#), "0.5", "not a whole number"),
        (entry(r#""cell_map": [[1, 1]]}, "b": {"cell_map": [[1,1]]"#), "[1,1]", "already belongs to `a`"),
        (entry(r#""state": {"m": 7}"#), "7", "no field `m`"),
        (entry(r#""delay": "transprt""#), "\"transprt\"", "did you mean `transport`"),
        (neighbors(r#"{"type": "more"}"#), "\"more\"", "did you mean `moore`"),
        (neighbors(r#"{"type": "minkowski"}"#), r#"{"type": "minkowski"}"#, "needs `p`"),
        (neighbors(r#"{"type": "relative", "neighbors": [[1]]}"#), "[1]", "dimension 1"),
        (neighbors(r#"{"type": "relative", "neighbors": [[9, 0]]}"#), "[9, 0]", "longer than the grid"),
        (neighbors(r#"{"type": "absolute", "neighbors": [[9, 0]]}"#), "[9, 0]", "outside the grid"),
        (neighbors(huge).replace("[9, 9]", "[2000, 2000]"), huge, "spans more than"),
        (shape("[100000, 100000]"), "[100000, 100000]", "past the limit"),
        (shape("[4, 0]"), "0", "at least 1"),
        (shape(r#"[4, 4], "origin": [1]"#), "[1]", "dimension 1"),
        (r#"{"cells": {"town": {"neighborhood": {"twon": 1}}}}"#.into(), "\"twon\"", "did you mean `town`"),
        ("{\"cells\": {}}".into(), "{", "no cells"),
        ("{\"a\": 1 2}".into(), "", "invalid JSON"),
        ("[".repeat(100_000), "[", "invalid JSON"),
        (String::new(), "", "empty"),
    ] {
        assert_rejected(build(FILE, &json), underlined, message);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Tank {
    level: u32,
    is_open: bool,
}

#[derive(Deserialize)]
struct Pump {
    rate: u32,
}

impl Rule for Pump {
    type State = Tank;

    fn next(&self, cell: &mut Cell<Tank>) -> Tank {
        Tank { level: cell.state.level + self.rate, ..*cell.state }
    }
}

#[test]
fn rust_rules_read_their_state_and_config() {
    let load = |entry: &str| {
        let default =
            r#"{"config": {"rate": 2, "placeholder_stream": "x"}, "neighborhood": [{"type": "moore"}]}"#;
        let cells = format!(r#"{{"default": {default}, "other": {{"cell_map": [[1]], {entry}}}}}"#);
        CellSpace::parse(&format!(r#"{{"scenario": {{"shape": [2]}}, "cells": {cells}}}"#), |entry| {
            match entry.cell_type() {
                "default" => Ok(entry.config()?),
                "broken" => Ok(Pump { rate: 0 }),
                other => Err(format!("no cell is a {other}").into()),
            }
        })
    };
    let mut simulation =
        Simulation::new(load(r#""model": "broken", "state": {"is_open": true}"#).unwrap()).unwrap();
    simulation.run_until(Time::whole(2)).unwrap();
    assert_eq!(collect_states(&simulation), [6.0, 0.0, 0.0, 1.0]);

    assert_rejected(load(r#""state": {"levle": 4}"#), "4", "did you mean `level`");
    assert_rejected(load(r#""state": {"level": -4}"#), r#"{"level": -4}"#, "expected u32");
    assert_rejected(load(r#""config": {"rate": null}"#), r#"{"rate": null}"#, "missing field `rate`");
    assert_rejected(load(r#""cell_type": "valve""#), "\"other\"", "no cell is a valve");
}
