//! Traces and checks of a model whose structure changes.

use std::sync::atomic::{AtomicUsize, Ordering};

use imminent::prelude::*;
use imminent_analysis::check::{Check, FindingKind};
use imminent_analysis::trace::{Format, Selection, Trace};

/// Sends its generation after one unit of time, and replaces itself by as many successors as its function returns.
#[derive(Ports)]
#[output(generation: u32)]
struct Cell(u32, fn() -> usize);

impl std::fmt::Debug for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "generation {}", self.0)
    }
}

impl Atomic for Cell {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.generation.send(self.0);
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        (0..self.1()).for_each(|_| _ = structure.add("cell", Cell(self.0 + 1, self.1)));
        structure.remove_self();
    }
}

fn create_colony(count_successors: fn() -> usize) -> Coupled {
    let mut model = Coupled::new().dynamic();
    model.add("first", Cell(0, count_successors));
    model
}

/// Returns the time, the component and the event of each row of a CSV trace.
fn trace_until(until: u64, patterns: &[&str]) -> Vec<String> {
    let (mut simulation, mut bytes) = (Simulation::new(create_colony(|| 1)).unwrap(), Vec::new());
    let selection = Selection::only(&simulation, patterns).unwrap();
    let mut trace = Trace::new(&mut bytes, Format::Csv, selection, &simulation).unwrap();
    simulation.run_until_with(Time::whole(until), &mut trace).unwrap();
    trace.finish(&simulation).unwrap();
    let rows = csv::Reader::from_reader(&*bytes).into_records().map(Result::unwrap);
    rows.filter(|row| &row[3] != "schema").map(|row| format!("{} {} {}", &row[0], &row[2], &row[3])).collect()
}

#[test]
fn a_step_ends_with_the_added_and_the_removed_components() {
    let expected = [
        "0.0 first initial",
        "1.0 first output",
        "1.0 first internal",
        "1.0 cell[0] added",
        "1.0 first removed",
    ];
    assert_eq!(trace_until(1, &["*"]), expected);
}

#[test]
fn a_pattern_selects_a_component_that_is_added_after_several_compactions() {
    let expected = [
        "901.0 cell[900] added",
        "902.0 cell[900] output",
        "902.0 cell[900] internal",
        "902.0 cell[900] removed",
    ];
    assert_eq!(trace_until(1000, &["cell[900]"]), expected);
}

#[test]
fn a_vcd_trace_is_rejected_before_the_run() {
    let simulation = Simulation::new(create_colony(|| 1)).unwrap();
    let error = Trace::new(Vec::new(), Format::Vcd, Selection::all(&simulation), &simulation).err().unwrap();
    assert!(error.to_string().contains("dynamic structure"), "{error}");
}

#[test]
fn check_finds_a_structure_that_is_not_repeatable() {
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    Check::new(|| create_colony(|| 2)).until(Time::whole(5)).run().assert_passed();
    let count_successors = || CALL_COUNT.fetch_add(1, Ordering::Relaxed) % 2;
    let report = Check::new(|| create_colony(count_successors)).until(Time::whole(1)).run();
    assert_eq!(
        Vec::from_iter(report.findings.iter().map(|it| it.kind)),
        [FindingKind::NotRepeatable],
        "{report}"
    );
}
