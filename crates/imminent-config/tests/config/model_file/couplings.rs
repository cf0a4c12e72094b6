use imminent::prelude::*;
use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;

use crate::model_file::{build, collect_outputs, generate_nested_models};

/// Each `a[k]` of four sends `k` to each `b[n]` of three that it is coupled to, which sends it on at time `n`.
fn list_coupled_pairs(from: &str, to: &str) -> String {
    let rows = collect_outputs(&format!(
        "outputs = ['out']
         components.a = {{ type = 'schedule', count = 4, events = [[0, 'i']] }}
         components.b = {{ type = 'delay', count = 3, delay = 'i' }}
         couplings.'a[{from}].output' = 'b[{to}].input'
         couplings.'b[i].output' = 'out'"
    ));
    rows.iter().map(|row| format!("{}>{}", &row[6..7], &row[..1])).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rule_holds_for_every_i_at_which_both_ends_exist() {
    assert_eq!(list_coupled_pairs("i", "i + 1"), "0>1 1>2");
    assert_eq!(list_coupled_pairs("i", "i - 2"), "2>0 3>1");
    assert_eq!(list_coupled_pairs("2 * i + 1", "i"), "1>0 3>1");
    assert_eq!(list_coupled_pairs("i", "4 - 2 * i"), "2>0 1>2");
    assert_eq!(list_coupled_pairs("i", "(i + 1) % 3"), "2>0 0>1 3>1 1>2");
    assert_eq!(list_coupled_pairs("i", "i / 2"), "0>0 2>1");
    assert_eq!(list_coupled_pairs("i - 10", "i - 9"), "0>1 1>2");
    assert_eq!(list_coupled_pairs("3", "i"), "3>0 3>1 3>2");
    assert_eq!(list_coupled_pairs("i", "i + 7"), "");
}

#[test]
fn delays_may_use_i_and_arrays_may_be_empty() {
    let text = "
        outputs = ['out']
        parameters.gap = 0.5
        components.a = { type = 'schedule', count = 2, events = [[1, 7]] }
        components.none = { type = 'sum', count = 0 }
        couplings.'a[i].output' = [{ to = 'out', delay = 'gap * (i + 1)' }, 'none[i].input']";
    assert_eq!(collect_outputs(text), ["1.5 out 7.0", "2 out 7.0"]);
}

#[test]
fn each_instance_infers_its_own_message_type() {
    let text = "
        outputs = ['job', 'name']
        parameters.base = 1
        [components]
        jobs = { type = 'job_generator', interval = 1, limit = 1 }
        names = { type = 'schedule', events = [[0, 'red']] }
        a = { type = 'pipe', length = 2 }
        b = { type = 'pipe' }
        [couplings]
        jobs.output = ['a.input', 'a.any']
        names.output = ['b.input', 'a.any']
        a.output = 'job'
        b.output = 'name'
        [models.pipe]
        inputs = ['input', 'any']
        outputs = ['output']
        parameters.length = 0
        components.line = { type = 'delay', delay = 'base + length' }
        components.watch.type = 'stopwatch'
        couplings = { input = { to = 'line.input', delay = 10 }, line.output = 'output', any = 'watch.start' }";
    assert_eq!(collect_outputs(text), ["11 name \"red\"", "14 job Job { id: 0:0, created: 1 }"]);
}

#[test]
fn attributes_share_lets_and_reach_later_formulas() {
    let text = "
        outputs = ['out']
        components.line = { type = 'delay', delay = 'job.b - job.a + job.id' }
        couplings = { jobs.output = 'line.input', line.output = 'out' }
        [components.jobs]
        type = 'job_generator'
        interval = 10
        limit = 2
        let.u = 'randint(1, 1000000)'
        attributes = { a = 'u', b = 'u + t' }";
    let rows = collect_outputs(text);
    assert!(rows[0].starts_with("20 out") && rows[1].starts_with("41 out"), "{rows:?}");
}

#[test]
fn the_deepest_nesting_builds_on_a_small_stack() {
    let scenario = build(
        &generate_nested_models(imminent_config::model_file::MAX_NESTING - 1, &["a"]),
        &Catalog::standard(),
    )
    .unwrap();
    assert_eq!(scenario.start(Settings::default()).unwrap().components().len(), 1);
}
