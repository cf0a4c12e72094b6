//! The environment in which one program is evaluated for a batch of cells.

use imminent::{Prng, Time};
use imminent_formula::{Batch, BatchEnvironment, Binary, EvalError, Expr, Formula, Lanes, Register};
use smallvec::SmallVec;

use super::fields::Fields;
use super::program::{CellEnvironment, Program, Reduction, Slot, SpecialVariable};
use crate::cell::{Cell, SentView, derive_random};
use crate::layout::{CellPosition, Layout, Link};

/// The cell in each lane of a batch.
pub(super) struct CellLanes<'a> {
    pub count: usize,
    pub indices: [u32; Lanes::MAX_COUNT],
    /// The keys of the random streams, before the transition.
    pub keys: [u32; Lanes::MAX_COUNT],
    pub states: [&'a Fields; Lanes::MAX_COUNT],
    pub links: [&'a [Link]; Lanes::MAX_COUNT],
    /// The links that most lanes have, and the lanes that have others.
    pub common_links: &'a [Link],
    pub irregular: Lanes,
}

/// Selects the neighbor that the names inside a reduction refer to.
#[derive(Clone, Copy)]
enum Selector {
    None,
    /// A position among the cell's links.
    Position(usize),
    Offset(u32),
    /// A register that holds a position for each lane.
    Variable(Register),
}

impl Selector {
    #[inline]
    fn find_link<'a>(self, links: &'a [Link], batch: &Batch, lane: usize) -> Option<&'a Link> {
        match self {
            Selector::None => None,
            Selector::Position(position) => links.get(position),
            Selector::Offset(offset) => links.iter().find(|link| link.offset == offset),
            Selector::Variable(register) => links.get(batch.get(register)[lane] as usize),
        }
    }
}

/// Sets each of `values` to `field` of the state that is `step` after its index. Returns whether `states` has them all.
#[inline(never)]
fn gather_field(values: &mut [f64], indices: &[u32], step: usize, states: &[Fields], field: usize) -> bool {
    let mut has_all = true;
    for (value, &index) in values.iter_mut().zip(indices) {
        match states.get((index as usize).wrapping_add(step)) {
            Some(state) => *value = state.get(field),
            None => {
                std::hint::cold_path();
                has_all = false;
            }
        }
    }
    has_all
}

/// The registers hold the cells' own fields first, in order.
pub(super) struct CellBatchEnvironment<'a> {
    program: &'a Program,
    cells: &'a CellLanes<'a>,
    layout: &'a Layout,
    sent: SentView<'a, Fields>,
    now: Time,
    pub lets: SmallVec<Register, 8>,
    selector: Selector,
    /// The random stream of each lane, from its first use on.
    streams: Vec<Option<Prng>>,
}

impl<'a> CellBatchEnvironment<'a> {
    pub fn new(
        program: &'a Program,
        cells: &'a CellLanes<'a>,
        (layout, sent, now): (&'a Layout, SentView<'a, Fields>, Time),
    ) -> Self {
        let (lets, streams) = Default::default();
        CellBatchEnvironment { program, cells, layout, sent, now, lets, selector: Selector::None, streams }
    }

    fn find_link(&self, batch: &Batch, lane: usize) -> Option<&'a Link> {
        self.selector.find_link(self.cells.links[lane], batch, lane)
    }

    /// Returns the selected link that most lanes have, and those of `lanes` that may have another.
    #[inline]
    fn split_lanes(&self, batch: &Batch, lanes: Lanes) -> (Option<&'a Link>, Lanes) {
        match self.selector {
            Selector::Variable(_) => (None, lanes),
            selector => (selector.find_link(self.cells.common_links, batch, 0), lanes & self.cells.irregular),
        }
    }

    fn load_neighbor_field(&self, field: usize, batch: &mut Batch, lanes: Lanes) -> Register {
        let ((common, mut irregular), result) = (self.split_lanes(batch, lanes), batch.allocate());
        if let Some(link) = common {
            let step = (link.step as usize).wrapping_sub(self.sent.first_cell);
            let indices = &self.cells.indices[..self.cells.count];
            if !gather_field(batch.get_mut(result), indices, step, self.sent.window, field) {
                let is_outside = |lane| (indices[lane] as usize).wrapping_add(step) >= self.sent.window.len();
                irregular.0 |= lanes.filter(is_outside).0;
            }
        }
        for lane in irregular.iter() {
            let step = self.find_link(batch, lane).map_or(0, |link| link.step);
            let neighbor = self.sent.get_sent(self.cells.indices[lane].wrapping_add_signed(step) as usize);
            batch.get_mut(result)[lane] = neighbor.get(field);
        }
        result
    }

    fn load_vicinity(&self, batch: &mut Batch, lanes: Lanes) -> Register {
        let (common, irregular) = self.split_lanes(batch, lanes);
        let result = batch.push_constant(common.map_or(0.0, |link| link.weight));
        for lane in irregular.iter() {
            batch.get_mut(result)[lane] = self.find_link(batch, lane).map_or(0.0, |link| link.weight);
        }
        result
    }

    /// Evaluates `formula` at the neighbor that `selector` selects. Returns the values and the lanes that have one.
    fn evaluate_at(
        &mut self,
        selector: Selector,
        formula: &Formula,
        batch: &mut Batch,
        lanes: Lanes,
    ) -> Result<(Register, Lanes), EvalError> {
        self.selector = selector;
        let (common, irregular) = self.split_lanes(batch, lanes);
        let absent = irregular.filter(|lane| self.find_link(batch, lane).is_none());
        let present = if common.is_some() { lanes } else { irregular } - absent;
        let values = formula.evaluate_batch(batch, self, present);
        self.selector = Selector::None;
        Ok((values?, present))
    }

    fn count_links(&self, lanes: Lanes) -> usize {
        let counts = (lanes & self.cells.irregular).iter().map(|lane| self.cells.links[lane].len());
        counts.fold(self.cells.common_links.len(), usize::max)
    }

    fn compute_sum(
        &mut self,
        formula: &Formula,
        is_count: bool,
        batch: &mut Batch,
        lanes: Lanes,
    ) -> Result<Register, EvalError> {
        let (sum, previous) = (batch.push_constant(0.0), batch.allocate());
        for position in 0..self.count_links(lanes) {
            let (term, present) = self.evaluate_at(Selector::Position(position), formula, batch, lanes)?;
            batch.copy(previous, sum, lanes - present);
            match is_count {
                true => batch.compute(sum, [sum, term], |[sum, term]| sum + f64::from(term != 0.0)),
                false => batch.apply_binary(Binary::Add, sum, [sum, term], lanes),
            }
            batch.copy(sum, previous, lanes - present);
            batch.retain(previous);
        }
        Ok(batch.retain(sum))
    }

    /// Returns the key for which `sign * key` is largest, and its position among the links. A lane with no links has 0.
    fn find_best(
        &mut self,
        sign: f64,
        formula: &Formula,
        batch: &mut Batch,
        lanes: Lanes,
    ) -> Result<[Register; 2], EvalError> {
        let [best, best_position, is_better] = [(); 3].map(|()| batch.push_constant(0.0));
        for position in 0..self.count_links(lanes) {
            let (key, present) = self.evaluate_at(Selector::Position(position), formula, batch, lanes)?;
            batch.compute(is_better, [key, best], |[key, best]| {
                f64::from(position == 0 || sign * key > sign * best)
            });
            (lanes - present).iter().for_each(|lane| batch.get_mut(is_better)[lane] = 0.0);
            let select = |is_better: f64, new: f64, old: f64| if is_better != 0.0 { new } else { old };
            batch
                .compute(best, [is_better, key, best], |[is_better, key, best]| select(is_better, key, best));
            batch.compute(best_position, [is_better, best_position], |[is_better, old]| {
                select(is_better, position as f64, old)
            });
            batch.retain(is_better);
        }
        Ok([best, best_position])
    }

    /// Evaluates `formula` at one neighbor. The result is 0 in a lane that does not have it.
    fn evaluate_or_zero(
        &mut self,
        selector: Selector,
        formula: &Formula,
        batch: &mut Batch,
        lanes: Lanes,
    ) -> Result<Register, EvalError> {
        let result = batch.allocate();
        let (values, present) = self.evaluate_at(selector, formula, batch, lanes)?;
        batch.compute(result, [values], |[value]| value);
        (lanes - present).iter().for_each(|lane| batch.get_mut(result)[lane] = 0.0);
        Ok(batch.retain(result))
    }

    /// Calls `evaluate` with the scalar environment of `lane`.
    fn enter_lane<T>(
        &self,
        lane: usize,
        batch: &Batch,
        lets: &[f64],
        evaluate: impl FnOnce(&CellEnvironment) -> T,
    ) -> T {
        let CellLanes { indices, states, links, .. } = self.cells;
        let position = CellPosition { layout: self.layout, index: indices[lane] as usize };
        let (state, links, key) = (states[lane], links[lane], &mut 0);
        let cell = Cell { state, position, now: self.now, links, sent: self.sent, inputs: &[], key };
        let neighbor = self.find_link(batch, lane).map(|link| cell.get_neighbor(link));
        let environment = CellEnvironment::new(&cell, &self.program.bindings).with_lets(lets);
        evaluate(&neighbor.as_ref().map_or(environment, |neighbor| environment.with_neighbor(neighbor)))
    }
}

impl BatchEnvironment for CellBatchEnvironment<'_> {
    fn load_variable(&mut self, slot: usize, batch: &mut Batch, lanes: Lanes) -> Register {
        match &self.program.bindings.slots[slot] {
            Slot::CellField(field) => Register(*field),
            Slot::Let(index) => self.lets[*index],
            Slot::NeighborField(field) => self.load_neighbor_field(*field, batch, lanes),
            Slot::Vicinity => self.load_vicinity(batch, lanes),
            Slot::Special(SpecialVariable::Now) => batch.push_constant(self.now.as_f64()),
            // The result is not used for a cell that has received a message.
            Slot::Special(SpecialVariable::Input(_) | SpecialVariable::Received(_)) => {
                batch.push_constant(0.0)
            }
            Slot::Special(variable) => {
                let result = batch.allocate();
                for lane in lanes.iter() {
                    batch.get_mut(result)[lane] =
                        self.enter_lane(lane, batch, &[], |it| it.read_special(variable));
                }
                result
            }
        }
    }

    fn call_host_function(
        &mut self,
        id: usize,
        batch: &mut Batch,
        lanes: Lanes,
    ) -> Result<Register, EvalError> {
        match &self.program.bindings.reductions[id] {
            Reduction::Count(condition) => self.compute_sum(condition, true, batch, lanes),
            Reduction::Total(value) => self.compute_sum(value, false, batch, lanes),
            Reduction::At { offset, value } => {
                self.evaluate_or_zero(Selector::Offset(*offset), value, batch, lanes)
            }
            Reduction::ArgMax { sign, key, value } => {
                match (self.find_best(*sign, key, batch, lanes)?, value) {
                    ([best, _], None) => Ok(batch.retain(best)),
                    ([_, position], Some(value)) => {
                        self.evaluate_or_zero(Selector::Variable(position), value, batch, lanes)
                    }
                }
            }
        }
    }

    fn get_random(&mut self, lane: usize) -> &mut Prng {
        let CellLanes { count, indices, keys, .. } = self.cells;
        self.streams.resize(*count, None);
        self.streams[lane].get_or_insert_with(|| {
            derive_random(keys[lane].wrapping_add(1), indices[lane] as usize, self.now)
        })
    }

    fn evaluate_lane(&mut self, expr: &Expr, batch: &Batch, lane: usize) -> Result<f64, EvalError> {
        let lets: SmallVec<f64, 8> = self.lets.iter().map(|&register| batch.get(register)[lane]).collect();
        if !self.program.is_random {
            return self.enter_lane(lane, batch, &lets, |it| {
                expr.evaluate(it, &mut self.program.unused_prng.clone())
            });
        }
        let mut random = self.get_random(lane).clone();
        let value = self.enter_lane(lane, batch, &lets, |it| expr.evaluate(it, &mut random));
        *self.get_random(lane) = random;
        value
    }
}
