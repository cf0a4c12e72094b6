//! Sums over all the cells of a space.

use std::fmt;
use std::sync::Arc;

use imminent::checkpoint::{Persist, StateError, StateFormat, StateReader, StateWriter};
use imminent::memory_limit::require_memory;
use imminent::prelude::*;
use serde::{Deserialize, Serialize};
use xsum::{Xsum, XsumSmall};

use super::State;

/// The message that a cell sends to ordinary models whenever it sends its state to its neighbors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update<S> {
    /// The cell's index in its space. [`Grid::coordinates`](crate::Grid::coordinates) converts it to coordinates.
    pub cell: usize,
    /// The state that the cell sent.
    pub state: S,
}

/// Computes a cell's term of a total from its index and its state.
pub(crate) type Measure<S> = Arc<dyn Fn(usize, &S) -> f64 + Send + Sync>;

/// Emits each total at time 0 and whenever it changes.
#[derive(Ports)]
#[input(cells: Update<S>)]
#[output(total[self.names]: f64)]
#[checkpoint(custom)]
pub(crate) struct Totals<S> {
    names: Arc<[String]>,
    totals: Vec<Total<S>>,
    cell_count: usize,
    /// The latest state of each cell if checkpoints are enabled, so that a changed measure can take effect.
    states: Vec<Option<S>>,
}

struct Total<S> {
    measure: Measure<S>,
    /// The term of each cell.
    terms: Vec<f64>,
    /// The sum is exact, so that it neither drifts nor depends on the order of changes.
    sum: XsumSmall,
    value: Option<f64>,
    has_output: bool,
}

impl<S> Totals<S> {
    pub fn new(names: Arc<[String]>, measures: &[Measure<S>], cell_count: usize) -> Self {
        let total = |measure: &Measure<S>| {
            let (terms, sum) = (Vec::new(), XsumSmall::new());
            Total { measure: measure.clone(), terms, sum, value: None, has_output: false }
        };
        Totals { names, totals: measures.iter().map(total).collect(), states: Vec::new(), cell_count }
    }

    fn update_totals<'a>(&mut self, updates: impl Iterator<Item = (usize, &'a S)> + Clone)
    where
        S: 'a,
    {
        for (name, total) in self.names.iter().zip(&mut self.totals) {
            for (cell, state) in updates.clone() {
                let term = (total.measure)(cell, state);
                if !term.is_finite() {
                    fail!("the cell with index {cell} adds {term} to the total `{name}`");
                }
                let previous = std::mem::replace(&mut total.terms[cell], term);
                if term != previous {
                    total.sum.add(-previous);
                    total.sum.add(term);
                }
            }
            // Adding zero turns -0 into 0.
            let value = Some(total.sum.sum() + 0.0);
            total.has_output |= std::mem::replace(&mut total.value, value) != value;
        }
    }
}

impl<S: State> Atomic for Totals<S> {
    fn time_advance(&self) -> Time {
        if self.totals.iter().any(|total| total.has_output) { Time::ZERO } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        for (port, total) in self.totals.iter().enumerate() {
            if let (true, Some(value)) = (total.has_output, total.value) {
                y.total.send_to(port, value);
            }
        }
    }

    fn internal(&mut self) {
        self.totals.iter_mut().for_each(|total| total.has_output = false);
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        self.update_totals(x.cells.iter().map(|update| (update.cell, &update.state)));
        if !self.states.is_empty() {
            x.cells.iter().for_each(|update| self.states[update.cell] = Some(update.state.clone()));
        }
    }

    fn initialize(&mut self, setup: &mut Setup) {
        let state_size = if setup.checkpoints_enabled() { size_of::<Option<S>>() } else { 0 };
        require_memory(self.cell_count, self.totals.len() * size_of::<f64>() + state_size)
            .unwrap_or_else(|error| fail!("{error}"));
        self.totals.iter_mut().for_each(|total| total.terms = vec![0.0; self.cell_count]);
        if setup.checkpoints_enabled() {
            self.states = vec![None; self.cell_count];
        }
    }

    fn results(&self, _end: Time, out: &mut Results) {
        self.names.iter().zip(&self.totals).for_each(|(name, total)| out.report(name, total.value));
    }
}

#[derive(Serialize, Deserialize)]
struct SavedTotals<States> {
    states: States,
    /// The value of each total, and whether it has yet to be sent.
    totals: Vec<(Option<f64>, bool)>,
}

impl<S: State> Persist for Totals<S> {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("cell_totals", 1)
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        let totals = self.totals.iter().map(|total| (total.value, total.has_output)).collect();
        writer.write(&SavedTotals { states: &self.states, totals })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let SavedTotals::<Vec<Option<S>>> { states, totals } = reader.read()?;
        self.totals.iter_mut().zip(totals).for_each(|(total, saved)| (total.value, total.has_output) = saved);
        let time_advance = self.time_advance();
        if states.iter().any(Option::is_some) {
            self.update_totals(
                states.iter().enumerate().filter_map(|(cell, state)| Some((cell, state.as_ref()?))),
            );
        }
        if self.time_advance() != time_advance {
            reader.reschedule();
        }
        self.states = states;
        Ok(())
    }
}

impl<S> fmt::Debug for Totals<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = self.totals.iter().map(|total| total.value.unwrap_or(0.0));
        f.debug_map().entries(self.names.iter().zip(values)).finish()
    }
}
