//! A space behaves exactly like the same cells built as ordinary atomic models, which share no code with it.

use std::collections::BTreeMap;

use imminent::parts::Division;
use imminent::prelude::*;
use imminent_cells::{Cell, CellKind, CellSpace, DelayType, Grid, Neighborhood, Rule, SpaceView};
use proptest::collection::vec;
use proptest::prelude::*;

/// Returns a state that depends on every neighbor's index, state and vicinity.
fn hash_state(salt: u8, own: u8, neighbors: impl Iterator<Item = (usize, u8, f64)>) -> u8 {
    let sum: usize =
        neighbors.map(|(cell, state, weight)| (cell + 1) * usize::from(state) * weight as usize).sum();
    ((sum + usize::from(own) * usize::from(salt)) % 7) as u8
}

/// Returns a varying delay, so that pending outputs are reordered and coincide.
fn compute_delay(state: u8, now: Time) -> Time {
    Time::whole([1, 4, 1, 2, 3, 2, 6][usize::from(state)] + now.whole_units() % 2)
}

#[derive(Clone)]
struct HashRule(u8);

impl Rule for HashRule {
    type State = u8;

    fn next(&self, cell: &mut Cell<u8>) -> u8 {
        hash_state(
            self.0,
            *cell.state,
            cell.neighbors().map(|each| (each.position.index(), *each.state, each.vicinity)),
        )
    }

    fn delay(&self, cell: &mut Cell<u8>) -> Time {
        compute_delay(*cell.state, cell.now)
    }
}

#[derive(Debug, Ports)]
#[input(input: (usize, u8))]
#[output(output: (usize, u8))]
struct ReferenceCell {
    index: usize,
    kind: Kind,
    state: u8,
    /// The state and the vicinity of each neighbor.
    neighbors: BTreeMap<usize, (u8, f64)>,
    clock: Time,
    pending: BTreeMap<Time, u8>,
}

impl Atomic for ReferenceCell {
    fn time_advance(&self) -> Time {
        self.pending.keys().next().map_or(Time::INFINITY, |&output_time| output_time - self.clock)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send((self.index, *self.pending.values().next().unwrap()));
    }

    fn internal(&mut self) {
        self.clock = self.pending.pop_first().unwrap().0;
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.clock = x.now();
        x.input.iter().for_each(|(cell, state)| self.neighbors.get_mut(cell).unwrap().0 = *state);
        let neighbors = self.neighbors.iter().map(|(&cell, &(state, weight))| (cell, state, weight));
        let next = hash_state(self.kind.salt, self.state, neighbors);
        if std::mem::replace(&mut self.state, next) != next {
            let output_time = self.clock + compute_delay(next, self.clock);
            self.pending.retain(|&other, _| match self.kind.delay_type {
                DelayType::Inertial => false,
                DelayType::Transport => true,
                DelayType::Hybrid => other < output_time,
            });
            self.pending.insert(output_time, next);
        }
    }
}

#[derive(Clone, Debug)]
enum Selection {
    Moore(i64),
    VonNeumann(i64),
    Euclidean(f64),
    /// The offset from one cell to another.
    Relative(usize, usize),
    Absolute(usize),
}

#[derive(Clone, Debug)]
struct Kind {
    salt: u8,
    state: u8,
    delay_type: DelayType,
    selections: Vec<(Selection, u8)>,
}

impl Kind {
    fn to_cell_kind(&self) -> CellKind<HashRule> {
        CellKind::new(HashRule(self.salt), self.state).delay(self.delay_type)
    }
}

fn generate_kinds(
    selection: impl Strategy<Value = Selection>,
    max_count: usize,
) -> impl Strategy<Value = Vec<Kind>> {
    let delay_type =
        prop_oneof![Just(DelayType::Inertial), Just(DelayType::Transport), Just(DelayType::Hybrid)];
    let kind = (0..7_u8, 0..7_u8, delay_type, vec((selection, 1..5_u8), 0..4));
    vec(
        kind.prop_map(|(salt, state, delay_type, selections)| Kind { salt, state, delay_type, selections }),
        1..max_count,
    )
}

fn generate_selection() -> impl Strategy<Value = Selection> {
    prop_oneof![
        (1..3_i64).prop_map(Selection::Moore),
        (1..3_i64).prop_map(Selection::VonNeumann),
        (1.0..2.5).prop_map(Selection::Euclidean),
        (0..400_usize, 0..400_usize).prop_map(|(from, to)| Selection::Relative(from, to)),
        (0..400_usize).prop_map(Selection::Absolute),
    ]
}

struct ReferenceGrid {
    shape: Vec<usize>,
    is_wrapped: bool,
    cells: Vec<Vec<i64>>,
}

impl ReferenceGrid {
    fn new(shape: Vec<usize>, origin: i32, is_wrapped: bool) -> ReferenceGrid {
        let cells = shape.iter().fold(vec![vec![]], |cells: Vec<Vec<i64>>, &side| {
            let row = |at| cells.iter().map(move |cell| [&cell[..], &[at + i64::from(origin)]].concat());
            (0..side as i64).flat_map(row).collect()
        });
        ReferenceGrid { shape, is_wrapped, cells }
    }

    fn compute_offset(&self, from: usize, to: usize) -> Vec<i64> {
        let [from, to] = [from, to].map(|cell| &self.cells[cell % self.cells.len()]);
        to.iter().zip(from).map(|(to, from)| to - from).collect()
    }

    /// Returns the distance between two offsets along each dimension.
    fn distances(&self, one: &[i64], other: &[i64]) -> Vec<i64> {
        let distance = |axis: usize| {
            let (distance, side) = ((one[axis] - other[axis]).abs(), self.shape[axis] as i64);
            if self.is_wrapped { (distance % side).min(side - distance % side) } else { distance }
        };
        (0..self.shape.len()).map(distance).collect()
    }

    fn is_neighbor(&self, selection: &Selection, from: usize, to: usize) -> bool {
        let offset = self.compute_offset(from, to);
        let distances = self.distances(&offset, &[0; 3]).into_iter();
        match *selection {
            Selection::Moore(range) => distances.max().unwrap() <= range,
            Selection::VonNeumann(range) => distances.sum::<i64>() <= range,
            Selection::Euclidean(range) => {
                distances.map(|distance| distance * distance).sum::<i64>() as f64 <= range * range
            }
            Selection::Relative(a, b) => {
                self.distances(&offset, &self.compute_offset(a, b)).iter().all(|&distance| distance == 0)
            }
            Selection::Absolute(cell) => cell % self.cells.len() == to,
        }
    }

    fn neighborhood(&self, selection: &Selection) -> Neighborhood {
        match *selection {
            Selection::Moore(range) => Neighborhood::moore(range as usize),
            Selection::VonNeumann(range) => Neighborhood::von_neumann(range as usize),
            Selection::Euclidean(range) => Neighborhood::euclidean(range),
            Selection::Relative(from, to) => Neighborhood::relative([self.compute_offset(from, to)]),
            Selection::Absolute(cell) => Neighborhood::absolute([&self.cells[cell % self.cells.len()]]),
        }
    }

    /// Builds the reference model by testing every pair of cells for adjacency.
    fn build_reference(&self, get_kind: impl Fn(usize) -> Kind) -> Simulation {
        let (mut model, count) = (Coupled::new(), self.cells.len());
        let mut cells = Vec::new();
        for index in 0..count {
            let (mut kind, mut neighbors) = (get_kind(index), BTreeMap::new());
            kind.selections.sort_by_key(|(selection, _)| matches!(selection, Selection::Absolute(_)));
            for (selection, weight) in &kind.selections {
                let reached = (0..count).filter(|&other| self.is_neighbor(selection, index, other));
                neighbors.extend(reached.map(|other| (other, (0, f64::from(*weight)))));
            }
            let (sources, pending) =
                (Vec::from_iter(neighbors.keys().copied()), [(Time::ZERO, kind.state)].into());
            let cell =
                ReferenceCell { index, state: kind.state, kind, neighbors, clock: Time::ZERO, pending };
            cells.push((model.add(index.to_string(), cell), sources));
        }
        for (cell, sources) in &cells {
            sources.iter().for_each(|&source| model.connect(cells[source].0.output, cell.input));
        }
        Simulation::new(model).unwrap()
    }
}

fn assert_same_trajectory(space: CellSpace<HashRule>, mut reference: Simulation) {
    let mut space = Simulation::new(space).unwrap();
    let view = SpaceView::all(&space).remove(0);
    for step in 0..30 {
        let time = reference.step().unwrap();
        // An observed step sends messages between neighbors, and an unobserved one does not.
        match time {
            Some(time) if step % 3 != 1 => drop(space.run_until(time).unwrap()),
            _ => assert_eq!(space.step().unwrap(), time),
        }
        if step == 20 && reference.transitions().is_multiple_of(4) {
            space.divide(&Division::Even(3)).unwrap();
        }
        assert_eq!(space.transitions(), reference.transitions());
        for (cell, expected) in space.components().zip(reference.components()) {
            let mut state = Vec::new();
            view.push_state(cell, &mut state);
            assert_eq!(state, [f64::from(expected.state::<ReferenceCell>().unwrap().state)], "{cell:?}");
            assert_eq!(
                (cell.last_time(), cell.next_time()),
                (expected.last_time(), expected.next_time()),
                "{cell:?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

    #[test]
    fn grid_matches_ordinary_atomic_models(
        shape in prop_oneof![vec(1..100_usize, 1), vec(1..9_usize, 2), vec(1..5_usize, 3)],
        origin in -3..3,
        is_wrapped: bool,
        mut kinds in generate_kinds(generate_selection(), 4),
        share_neighbors: bool,
        choices in vec(0..12_usize, 64),
    ) {
        if share_neighbors {
            let first = kinds[0].selections.clone();
            kinds.iter_mut().for_each(|kind| kind.selections = first.clone());
        }
        let map = ReferenceGrid::new(shape.clone(), origin, is_wrapped);
        let get_kind = |cell: usize| choices[cell % 64] % kinds.len();
        let mut placed = kinds.iter().enumerate().map(|(index, kind)| {
            let cells = (0..map.cells.len()).filter(|&cell| get_kind(cell) == index).map(|cell| &map.cells[cell]);
            let neighborhoods = kind.selections.iter().map(|(selection, weight)| map.neighborhood(selection).vicinity((*weight).into()));
            neighborhoods.fold(kind.to_cell_kind().at(cells), CellKind::neighbors)
        });
        let grid = Grid::new(shape.clone()).unwrap().with_origin(vec![origin; shape.len()]).unwrap();
        let space = CellSpace::grid(grid.wrapped(is_wrapped), placed.next().unwrap(), placed).unwrap();
        assert_same_trajectory(space, map.build_reference(|cell| kinds[get_kind(cell)].clone()));
    }

    #[test]
    fn graph_matches_ordinary_atomic_models(kinds in generate_kinds((0..400_usize).prop_map(Selection::Absolute), 12)) {
        let cells = kinds.iter().enumerate().map(|(index, kind)| {
            let neighborhoods = kind.selections.iter().map(|(selection, weight)| {
                let Selection::Absolute(cell) = selection else { unreachable!() };
                Neighborhood::named((cell % kinds.len()).to_string()).vicinity((*weight).into())
            });
            (index.to_string(), neighborhoods.fold(kind.to_cell_kind(), CellKind::neighbors))
        });
        let map = ReferenceGrid::new(vec![kinds.len()], 0, false);
        assert_same_trajectory(CellSpace::graph(cells).unwrap(), map.build_reference(|cell| kinds[cell].clone()));
    }
}
