//! Formulas give the same trajectory whether cells evaluate them in batches or alone.

use std::fmt::Write;

use imminent::parts::Division;
use imminent::prelude::*;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{build, collect_states};

const WIDTH: usize = 13;
const HEIGHT: usize = 7;

fn combine(leaf: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = String> {
    leaf.prop_recursive(3, 10, 3, |inner| {
        let operator = select(&["+", "-", "*", "<", ">=", "==", "!=", "&&", "||"][..]);
        let function =
            select(&["-", "!", "abs", "sign", "round", "sin", "normal(0, 1) * ", "bernoulli(0.5) && "][..]);
        prop_oneof![
            (inner.clone(), operator, inner.clone()).prop_map(|(a, op, b)| format!("({a} {op} {b})")),
            (function, inner.clone()).prop_map(|(name, a)| format!("({name}({a}))")),
            inner.clone().prop_map(|a| format!("normal({a}, 1)")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("discrete({a}, 1, {b}, 2)")),
            inner.clone().prop_map(|a| format!("[3, 0.5][{a} > 0]")),
            (select(&["if", "min", "max"][..]), [inner.clone(), inner.clone(), inner])
                .prop_map(|(name, all)| format!("{name}({})", all.join(", "))),
        ]
    })
}

fn generate_rule() -> impl Strategy<Value = String> {
    let names = |names: &'static [&str]| select(names).prop_map(String::from);
    let term =
        combine(names(&["a", "b", "e", "self.a", "vicinity", "x", "self.y", "cell_type", "gain", "2"]));
    let reduction =
        (0..6, term.boxed(), names(&["a", "x", "uniform(0, b + 9)"])).prop_map(|(form, term, other)| {
            match form {
                0 => format!("count({term})"),
                1 => format!("total({term})"),
                2 => format!("highest({term})"),
                3 => format!("lowest({term}, {other})"),
                4 => format!("at(1, 0, {term})"),
                _ => format!("at(-1, -1, {term})"),
            }
        });
    combine(prop_oneof![names(&["a", "b", "sum", "t", "y", "gain", "0.5", "received.in"]), reduction])
}

/// Returns a space of two types of cell. If `is_scalar`, each cell has its own config, and so its own program.
fn create_block(rules: &[String; 2], options: &str, is_scalar: bool) -> String {
    let [a, b] = rules;
    let mut text = format!(
        "{options}
        scenario.shape = [{WIDTH}, {HEIGHT}]
        state = {{ a = 'randint(0, 3)', b = 0, c = 1, d = 2, e = 'x / 4' }}
        let.sum = 'total(a * vicinity)'
        rule = {{ a = '({a}) % 3', b = 'clamp({b}, -4, 4)' }}
        totals.a = 'a'
        cells.default.config = {{ gain = 1, unused = 0 }}
        cells.default.neighborhood = [{{ type = 'moore', vicinity = 0.5 }}, {{ type = 'von_neumann', vicinity = 2 }}]"
    );
    for cell in 0..WIDTH * HEIGHT {
        let (name, unused) = (format!("\ncells.c{cell}"), if is_scalar { cell } else { 0 });
        write!(
            text,
            "{name}.cell_map = [[{}, {}]]{name}.config.unused = {unused}",
            cell % WIDTH,
            cell / WIDTH
        )
        .unwrap();
        text += &match cell % 11 {
            0 | 3 | 4 => format!("{name}.model = 'other'{name}.config.gain = -2"),
            7 if cell > 60 => {
                format!("{name}.neighborhood = [{{ type = 'relative', neighbors = [[1, 0]] }}]")
            }
            9 if cell < 10 => format!("{name}.eic = [['in', 'in']]"),
            _ => String::new(),
        };
    }
    text
}

/// Returns the transition count and the bits of all fields after each time unit, and then the results or the error.
/// Any partitions are merged at `merge_time`.
fn record_run(mut simulation: Simulation, merge_time: u64) -> (Vec<(u64, Vec<u64>)>, String) {
    let mut trajectory = Vec::new();
    for time in 0..6 {
        if let Err(error) = simulation.run_until(Time::whole(time)) {
            return (trajectory, error.to_string());
        }
        if time == merge_time {
            simulation.merge_partitions().unwrap();
        }
        let bits = collect_states(&simulation).into_iter().map(f64::to_bits).collect();
        trajectory.push((simulation.transitions(), bits));
    }
    (trajectory, format!("{:?}", simulation.results().unwrap().number("space.totals.a")))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, ..Default::default() })]

    #[test]
    fn batches_match_the_scalar_interpreter(
        rules in [generate_rule(), generate_rule()],
        options in select(&[
            "",
            "scenario.wrapped = true",
            "output_delay = 'randint(1, 2)'\ncells.default.delay = 'transport'",
            "output_delay = 2\ncells.default.delay = 'hybrid'\nscenario.wrapped = true",
        ][..]),
        partition_count in 1..4_usize,
        merge_time in 0..8_u64,
    ) {
        let [mut batched, scalar] = [false, true].map(|is_scalar| build(&create_block(&rules, options, is_scalar), "").unwrap());
        if partition_count > 1 {
            batched.divide(&Division::Even(partition_count)).unwrap();
        }
        prop_assert_eq!(record_run(batched, merge_time), record_run(scalar, u64::MAX));
    }
}

#[test]
fn a_batch_reports_the_error_of_its_first_failing_cell() {
    for (rule, cause) in [
        ("if(x >= 5, sqrt(-x), 0) + if(x >= 9, exponential(-x), 0)", "is not a number"),
        ("if(x >= 9, sqrt(-x), 0) + if(x >= 5, exponential(-x), 0)", "but is -5"),
    ] {
        let block = format!(
            "scenario.shape = [20]\ncells.default.neighborhood = [{{ type = 'moore' }}]\nstate.a = 0\nrule.a = '{rule}'"
        );
        let error = build(&block, "").unwrap().run().unwrap_err().to_string();
        assert!(error.contains("space.(5)") && error.contains(cause), "{error}");
    }
}
