//! Spaces that are built in Rust.

use std::sync::Arc;

use imminent::prelude::*;
use imminent_blocks::Schedule;
use imminent_cells::{
    Cell, CellKind, CellPosition, CellSpace, Coloring, Grid, Neighborhood, Rule, SpaceView, Update,
};
use serde::{Deserialize, Serialize};

use crate::collect_states;

/// Copies a string from its input, or else from the cell on its left.
#[derive(Clone)]
struct Relay;

impl Rule<String> for Relay {
    type State = String;

    fn next(&self, cell: &mut Cell<String, String>) -> String {
        cell.inputs("in").next().or(cell.at([-1])).unwrap_or(cell.state).clone()
    }
}

#[derive(Debug, Default, Ports)]
#[input(updates: Update<String>, lengths: f64)]
struct Recorder {
    updates: Vec<(Time, usize, String)>,
    lengths: Vec<f64>,
}

impl Atomic for Recorder {
    fn time_advance(&self) -> Time {
        Time::INFINITY
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.updates.extend(x.updates.iter().map(|update| (x.now(), update.cell, update.state.clone())));
        self.lengths.extend(x.lengths.iter());
    }
}

#[test]
fn ordinary_models_exchange_messages_with_cells_through_ports() {
    let kind = CellKind::new(Relay, String::new()).neighbors(Neighborhood::relative([[-1]]));
    let ends = [kind.clone().at([[0]]).input("in"), kind.clone().at([[3]]).output("out")];
    let line = CellSpace::grid(Grid::new([4]).unwrap(), kind, ends).unwrap();
    assert_eq!((line.input_names(), line.find("(3)")), (vec!["in".into()], Some(3)));

    let mut model = Coupled::new();
    let source = model.add("source", Schedule::new([(Time::whole(10), "hi".to_string())]));
    let line = model.add("line", line.total("lengths", |word| word.len() as f64));
    let recorder = model.add("recorder", Recorder::default());
    model.connect(source.output, line.input.at(0));
    model.connect(line.output.at(0), recorder.updates);
    model.connect(line.total.at(0), recorder.lengths);
    let mut simulation = Simulation::new(model).unwrap();
    simulation.run().unwrap();

    let recorded = simulation.state(recorder);
    assert_eq!(recorded.updates, [(Time::ZERO, 3, String::new()), (Time::whole(14), 3, "hi".into())]);
    assert_eq!(recorded.lengths, [0.0, 2.0, 4.0, 6.0, 8.0]);
    assert_eq!(simulation.find("line.(2)").unwrap().describe(), "<hi>");
}

/// A rule whose next state is a function of the current state.
#[derive(Clone)]
struct Apply<S>(fn(&S) -> S);

impl<S: imminent_cells::State> Rule for Apply<S> {
    type State = S;

    fn next(&self, cell: &mut Cell<S>) -> S {
        self.0(cell.state)
    }
}

fn create_isolated_kind<R: Rule>(rule: R, state: R::State) -> CellKind<R> {
    CellKind::new(rule, state).neighbors(Neighborhood::relative([[0]]))
}

#[test]
fn a_total_is_exact_after_huge_terms_have_left_it() {
    let kind = create_isolated_kind(Apply(|&mass: &f64| if mass > 1.0 { 0.0 } else { mass }), 0.1);
    let huge = kind.clone().state(1e300).at([[4]]);
    let space = CellSpace::grid(Grid::new([11]).unwrap(), kind, [huge]).unwrap();
    let mut simulation = Simulation::new(space.total("mass", |mass| *mass)).unwrap();
    simulation.run().unwrap();
    // Adding 0.1 ten times in floats gives 0.9999999999999999.
    assert_eq!(simulation.results().unwrap().number("totals.mass"), Some(1.0));
}

/// Starts with a random bit, and then adds a random digit in each step.
#[derive(Clone)]
struct Dice;

impl Rule for Dice {
    type State = u32;

    fn next(&self, cell: &mut Cell<u32>) -> u32 {
        cell.state + cell.random().random_range(1..=6)
    }

    fn initialize(&self, state: &mut u32, position: CellPosition<'_>, random: &mut Random) {
        *state = 1000 * position.coordinates()[0] as u32 + random.random_range(0..2);
    }
}

#[test]
fn draws_are_independent_and_follow_the_seed_and_the_path() {
    let simulate = |seed, has_other_component| {
        let mut model = Coupled::new();
        if has_other_component {
            model.add("other", Recorder::default());
        }
        model.add(
            "dice",
            CellSpace::grid(Grid::new([2000]).unwrap(), create_isolated_kind(Dice, 0), []).unwrap(),
        );
        let mut simulation = Simulation::with_settings(model, Settings::default().seed(seed)).unwrap();
        simulation.run_until(Time::whole(99)).unwrap();
        Vec::from_iter(
            collect_states(&simulation).into_iter().zip(0..).map(|(sum, x)| sum - f64::from(1000 * x)),
        )
    };
    let sums = simulate(1, false);
    assert_eq!(sums, simulate(1, true));
    assert_ne!(sums, simulate(2, false));
    // A coin and 100 dice have mean 350.5 and variance 291.9. The bounds are four standard errors.
    let mean = sums.iter().sum::<f64>() / 2000.0;
    let variance = sums.iter().map(|sum| (sum - mean).powi(2)).sum::<f64>() / 1999.0;
    assert!((mean - 350.5).abs() < 1.6 && (variance - 291.9).abs() < 37.0, "{mean}, {variance}");
}

#[test]
fn cells_of_several_types_share_a_space() {
    let (dice, still): (Arc<dyn Rule<State = u32>>, Arc<dyn Rule<State = u32>>) =
        (Arc::new(Dice), Arc::new(Apply(|&n| n)));
    let space = CellSpace::grid(
        Grid::new([3]).unwrap(),
        create_isolated_kind(still, 5),
        [create_isolated_kind(dice, 0).at([[1]])],
    );
    let mut simulation = Simulation::new(space.unwrap()).unwrap();
    simulation.step().unwrap();
    assert!(matches!(collect_states(&simulation)[..], [5.0, 1001.0..=1007.0, 5.0]));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Cover {
    Bare,
    Forest { age: u8 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plot {
    cover: Cover,
    is_wet: bool,
    wind: (f32, i8),
}

#[test]
fn a_view_reads_any_state_as_numbers() {
    let grow = Apply(|plot: &Plot| Plot { cover: Cover::Forest { age: 9 }, ..plot.clone() });
    let kind = create_isolated_kind(grow, Plot { cover: Cover::Bare, is_wet: true, wind: (0.5, -2) });
    let coloring = Coloring { field: 1, breaks: vec![0.0, 1.0, 2.0], colors: vec![[1; 3], [2; 3]] };
    let grid = Grid::new([2]).unwrap().with_origin([-7]).unwrap();
    let mut model = Coupled::new();
    model.add("first", Recorder::default());
    model.add_many("farm", 2, move |_| {
        CellSpace::grid(grid.clone(), kind.clone(), []).unwrap().coloring(coloring.clone())
    });
    let mut simulation = Simulation::new(model).unwrap();
    simulation.step().unwrap();

    let [_, farm] = &SpaceView::all(&simulation)[..] else { panic!("there are two spaces") };
    assert_eq!(
        (farm.path(), farm.component_indices(), farm.position(1).to_string()),
        ("farm[1]", 3..5, "(-6)".into())
    );
    assert_eq!(farm.fields(), ["cover", "is_wet", "wind[0]", "wind[1]"]);
    assert_eq!([-1.0, 0.5, 1.0, 9.0].map(|value| farm.colorings()[0].color(value).unwrap()[0]), [1, 1, 2, 2]);
    let (cell, mut values) = (simulation.component(4).unwrap(), Vec::new());
    farm.push_state(cell, &mut values);
    farm.push_sent(cell, &mut values);
    assert_eq!(values, [1.0, 1.0, 0.5, -2.0, 0.0, 1.0, 0.5, -2.0]);
    assert_eq!(cell.describe(), "<1,1,0.5,-2>");
}

#[test]
fn layout_errors_name_their_kind() {
    let kind = create_isolated_kind(Dice, 0);
    let error =
        CellSpace::grid(Grid::new([3]).unwrap(), kind.clone(), [kind.clone().at([[3]])]).err().unwrap();
    assert_eq!(error.to_string(), "in `others[0]`, (3) is outside the grid, which runs from (0) to (2)");
    let duplicates = CellSpace::graph([("a", CellKind::new(Dice, 0)), ("a", CellKind::new(Dice, 0))]);
    assert_eq!(duplicates.err().unwrap().to_string(), "in `a`, two cells are called `a`");
    assert!(Grid::new([usize::MAX; 3]).unwrap_err().to_string().contains("past the limit"));
}
