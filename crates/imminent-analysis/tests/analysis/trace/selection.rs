use std::collections::BTreeSet;

use imminent_analysis::trace::{Format, Selection};

use crate::trace::models::{create_chain, trace_text};

/// Returns the sorted names of the components and ports in the trace.
fn list_traced_names(patterns: &[&str]) -> String {
    let text = trace_text(create_chain("e", 11, &[("1", 3)]), Format::Text, patterns);
    let names = BTreeSet::from_iter(text.lines().map(|line| line.split_whitespace().nth(2).unwrap()));
    Vec::from_iter(names).join(" ")
}

#[test]
fn component_pattern_selects_state_and_ports() {
    assert_eq!(list_traced_names(&["e[1]"]), "e[1] e[1].reply e[1].request");
}

#[test]
fn port_pattern_selects_only_that_port() {
    assert_eq!(list_traced_names(&["e[1*].reply", "result"]), "e[10].reply e[1].reply result");
}

#[test]
fn array_pattern_selects_its_elements() {
    assert_eq!(list_traced_names(&["e"]), list_traced_names(&["e[*]"]));
    assert_eq!(list_traced_names(&["e", "result"]), list_traced_names(&[]));
}

#[test]
fn unmatched_pattern_is_rejected() {
    let error = Selection::only(&create_chain::<u8>("e", 2, &[]), &["e[0]", "echo"]).unwrap_err();
    assert_eq!(error.to_string(), "`echo` matches no component or port; paths look like `e[0]`, `e[1]`");
}
