//! Evaluates the formulas of a cell.

use std::sync::Arc;

use imminent::{Prng, Random, Time, fail};
use imminent_formula::{Environment, EvalError, Formula};
use rand::SeedableRng;
use smallvec::SmallVec;

use super::fields::Fields;
use crate::cell::{Cell, Neighbor, Rule};
use crate::layout::CellPosition;

/// The variable to which a name is bound.
#[derive(Clone)]
pub(super) enum Slot {
    CellField(usize),
    NeighborField(usize),
    Let(usize),
    Vicinity,
    Special(SpecialVariable),
}

#[derive(Clone)]
pub(super) enum SpecialVariable {
    Now,
    Coordinate { axis: usize, is_of_neighbor: bool },
    NeighborType,
    Detail(String),
    Input(String),
    Received(String),
}

/// A reduction over the neighborhood. `ArgMax` gives `value` at the neighbor for which `sign * key` is largest.
pub(super) enum Reduction {
    Count(Formula),
    Total(Formula),
    ArgMax { sign: f64, key: Formula, value: Option<Formula> },
    At { offset: u32, value: Formula },
}

/// The variables and reductions that a set of formulas refers to by index.
#[derive(Default)]
pub(super) struct Bindings {
    pub slots: Vec<Slot>,
    pub reductions: Vec<Reduction>,
    /// The numeric value of each kind's cell type.
    pub types: Arc<[f64]>,
}

/// The formulas of the cells of one type and config.
pub(super) struct Program {
    pub bindings: Bindings,
    pub lets: Vec<Formula>,
    /// The formula for each field that has one, with the field's index.
    pub rules: Vec<(usize, Formula)>,
    pub delay: Delay,
    pub totals: Vec<Formula>,
    /// The formula for each output of the space.
    pub outputs: Vec<Option<Formula>>,
    pub is_random: bool,
    /// A placeholder stream for formulas that are not random.
    pub unused_prng: Prng,
}

pub(super) enum Delay {
    Fixed(Time),
    Varying(Formula),
}

pub(super) fn create_unused_prng() -> Prng {
    Prng::seed_from_u64(0)
}

pub(super) struct FormulaRule {
    pub program: Arc<Program>,
    /// Whether some cells of the space have another program.
    pub has_other_programs: bool,
    /// The formulas for the fields whose initial values differ between cells.
    pub initial_values: Vec<(usize, Formula)>,
    pub initial_bindings: Bindings,
}

impl Rule for FormulaRule {
    type State = Fields;

    #[inline]
    fn next(&self, cell: &mut Cell<'_, Fields>) -> Fields {
        let program = &*self.program;
        let mut random = if program.is_random { cell.random().into() } else { program.unused_prng.clone() };
        let (mut lets, base) = (SmallVec::<f64, 8>::new(), CellEnvironment::new(cell, &program.bindings));
        for formula in &program.lets {
            lets.push(base.with_lets(&lets).evaluate_unchecked(formula, &mut random));
        }
        let mut next = cell.state.clone();
        let environment = base.with_lets(&lets);
        for (field, formula) in &program.rules {
            next[*field] = environment.evaluate(formula, &mut random);
        }
        next
    }

    fn delay(&self, cell: &mut Cell<'_, Fields>) -> Time {
        let formula = match &self.program.delay {
            Delay::Fixed(time) => return *time,
            Delay::Varying(formula) => formula,
        };
        let mut random =
            if formula.is_random() { cell.random().into() } else { self.program.unused_prng.clone() };
        let units = CellEnvironment::new(cell, &self.program.bindings).evaluate(formula, &mut random);
        Time::try_new(units).unwrap_or_else(|error| fail!("in `{formula}`, {error}"))
    }

    fn initialize(&self, state: &mut Fields, position: CellPosition<'_>, random: &mut Random) {
        for (field, formula) in &self.initial_values {
            state[*field] =
                CellEnvironment::local(state, position, &self.initial_bindings).evaluate(formula, random);
        }
    }
}

impl Program {
    /// Evaluates a formula that reads only a cell's own state and position.
    pub fn measure(&self, formula: &Formula, state: &[f64], position: CellPosition<'_>) -> f64 {
        CellEnvironment::local(state, position, &self.bindings)
            .evaluate(formula, &mut self.unused_prng.clone())
    }
}

/// The values that a formula can read. Binding has verified that it reads only those that are present.
#[derive(Clone, Copy)]
pub(super) struct CellEnvironment<'a> {
    bindings: &'a Bindings,
    cell_fields: &'a [f64],
    neighbor_fields: &'a [f64],
    lets: &'a [f64],
    position: CellPosition<'a>,
    cell: Option<&'a Cell<'a, Fields>>,
    neighbor: Option<&'a Neighbor<'a, Fields>>,
}

impl<'a> CellEnvironment<'a> {
    #[inline]
    fn local(cell_fields: &'a [f64], position: CellPosition<'a>, bindings: &'a Bindings) -> Self {
        Self { bindings, cell_fields, neighbor_fields: &[], lets: &[], position, cell: None, neighbor: None }
    }

    #[inline]
    pub fn new(cell: &'a Cell<'a, Fields>, bindings: &'a Bindings) -> Self {
        Self { cell: Some(cell), ..Self::local(cell.state, cell.position, bindings) }
    }

    #[inline]
    pub fn with_lets(self, lets: &'a [f64]) -> Self {
        Self { lets, ..self }
    }

    #[inline(always)]
    pub fn with_neighbor(self, neighbor: &'a Neighbor<'a, Fields>) -> Self {
        Self { neighbor_fields: neighbor.state, neighbor: Some(neighbor), ..self }
    }

    #[inline]
    fn evaluate_unchecked(&self, formula: &Formula, random: &mut Prng) -> f64 {
        formula.evaluate(self, random).unwrap_or_else(|error| fail!("in `{formula}`, {error}"))
    }

    /// Evaluates `formula`, and fails on NaN, which differs from itself and so would keep a cell changing forever.
    #[inline]
    fn evaluate(&self, formula: &Formula, random: &mut Prng) -> f64 {
        let value = self.evaluate_unchecked(formula, random);
        if value.is_nan() {
            fail!("`{formula}` is not a number");
        }
        // Adding zero turns -0 into 0.
        value + 0.0
    }

    #[inline(always)]
    fn evaluate_at(
        &self,
        neighbor: &Neighbor<'_, Fields>,
        formula: &Formula,
        random: &mut Prng,
    ) -> Result<f64, EvalError> {
        formula.evaluate(&self.with_neighbor(neighbor), random)
    }

    #[inline(never)]
    pub fn read_special(&self, name: &SpecialVariable) -> f64 {
        let neighbor = || self.neighbor.expect("neighbor variables are bound only inside a reduction");
        let inputs = |port| self.cell.into_iter().flat_map(move |cell| cell.inputs(port));
        match name {
            SpecialVariable::Now => self.cell.map_or(0.0, |cell| cell.now.as_f64()),
            SpecialVariable::Coordinate { axis, is_of_neighbor } => {
                if *is_of_neighbor { neighbor().position } else { self.position }.coordinates()[*axis] as f64
            }
            SpecialVariable::NeighborType => {
                self.bindings.types[self.position.layout.get_kind(neighbor().position.index)]
            }
            SpecialVariable::Detail(name) => neighbor().detail(name).unwrap_or(0.0),
            SpecialVariable::Input(port) => {
                let largest = inputs(port).copied().max_by(f64::total_cmp).unwrap_or(0.0);
                inputs(port).for_each(|&other| imminent::observe::report_discarded(None, largest, other));
                largest
            }
            SpecialVariable::Received(port) => inputs(port).count() as f64,
        }
    }
}

impl Environment for CellEnvironment<'_> {
    #[inline(always)]
    fn variable(&self, slot: usize) -> f64 {
        match &self.bindings.slots[slot] {
            Slot::CellField(field) => self.cell_fields[*field],
            Slot::NeighborField(field) => self.neighbor_fields[*field],
            Slot::Let(index) => self.lets[*index],
            Slot::Vicinity => self.neighbor.map_or(0.0, |neighbor| neighbor.vicinity),
            Slot::Special(name) => self.read_special(name),
        }
    }

    fn call_host_function(&self, id: usize, random: &mut Prng) -> Result<f64, EvalError> {
        let cell = self.cell.expect("reductions are bound only in transitions");
        let mut neighbors = cell.neighbors();
        match &self.bindings.reductions[id] {
            Reduction::Count(condition) => neighbors.try_fold(0.0, |count, neighbor| {
                Ok(count + f64::from(self.evaluate_at(&neighbor, condition, random)? != 0.0))
            }),
            Reduction::Total(value) => neighbors
                .try_fold(0.0, |total, neighbor| Ok(total + self.evaluate_at(&neighbor, value, random)?)),
            Reduction::At { offset, value } => cell
                .find_neighbor(*offset)
                .map_or(Ok(0.0), |neighbor| self.evaluate_at(&neighbor, value, random)),
            Reduction::ArgMax { sign, key, value } => {
                let mut best = None;
                for neighbor in neighbors {
                    let key = self.evaluate_at(&neighbor, key, random)?;
                    if best.as_ref().is_none_or(|(highest, _)| sign * key > sign * highest) {
                        best = Some((key, neighbor));
                    }
                }
                let Some((key, best)) = best else { return Ok(0.0) };
                value.as_ref().map_or(Ok(key), |value| self.evaluate_at(&best, value, random))
            }
        }
    }
}
