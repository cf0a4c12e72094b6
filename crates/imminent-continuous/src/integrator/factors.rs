//! The LU factors of the matrix in Newton's method.

use rsparse::data::{Nmrc, Symb};

use super::Pattern;

/// A diagonal entry is the pivot unless it is below this fraction of the largest in its column. Rows have different
/// units, so a larger entry is not a better pivot, and a shorter step makes a differential row's diagonal dominant.
const DIFFERENTIAL_PIVOT_THRESHOLD: f64 = 1e-100;
const ALGEBRAIC_PIVOT_THRESHOLD: f64 = 1e-6;

#[derive(Clone, Debug)]
pub(crate) struct Factors {
    factors: Nmrc<f64>,
    columns: Vec<isize>,
    scratch: Vec<f64>,
}

impl Factors {
    /// Factors the matrix whose differential rows are those of `I − scale × J`, and whose algebraic rows are those of
    /// `−J`. Returns `None` if it is singular. An entry of `jacobian` that is not finite counts as zero.
    pub fn new(pattern: &Pattern, jacobian: &[f64], scale: f64) -> Option<Factors> {
        let mut values = Vec::with_capacity(pattern.rows.len());
        for column in 0..pattern.get_size() {
            values.extend(pattern.get_column_range(column).map(|cell| {
                let (row, entry) = (pattern.rows[cell], pattern.entries[cell]);
                let partial =
                    entry.map(|entry| jacobian[entry as usize]).filter(|x| x.is_finite()).unwrap_or(0.0);
                if pattern.is_algebraic[row] { -partial } else { f64::from(row == column) - scale * partial }
            }));
        }
        let order = pattern.get_order();
        let capacity = order.factor_entry_count + pattern.get_size();
        let mut analysis =
            Symb { q: Some(order.columns.clone()), lnz: capacity, unz: capacity, ..Symb::new() };
        let has_algebraic_rows = pattern.is_algebraic.contains(&true);
        let threshold =
            if has_algebraic_rows { ALGEBRAIC_PIVOT_THRESHOLD } else { DIFFERENTIAL_PIVOT_THRESHOLD };
        let factors = rsparse::lu(&pattern.create_matrix(values), &mut analysis, threshold).ok()?;
        Some(Factors { factors, columns: analysis.q?, scratch: vec![0.0; pattern.get_size()] })
    }

    /// Replaces the right-hand side in `vector` by the solution.
    pub fn solve(&mut self, vector: &mut [f64]) {
        for (&position, &value) in self.factors.pinv.iter().flatten().zip(&*vector) {
            self.scratch[position as usize] = value;
        }
        rsparse::lsolve(&self.factors.l, &mut self.scratch);
        rsparse::usolve(&self.factors.u, &mut self.scratch);
        for (&column, &value) in self.columns.iter().zip(&self.scratch) {
            vector[column as usize] = value;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, failure_persistence: None, ..Default::default() })]

        #[test]
        fn solution_satisfies_a_random_sparse_system(
            size in 1..60_usize,
            cells in prop::collection::vec((0..60_usize, 0..60_usize, -1.0..1.0_f64), 0..300),
        ) {
            let cells: std::collections::BTreeMap<_, _> =
                cells.iter().map(|&(row, column, value)| ((row % size, column % size), value)).collect();
            let pattern = Pattern::new(vec![false; size], cells.keys().copied());
            let expected: Vec<_> = (0..size).map(|index| index as f64 - 7.5).collect();
            let mut vector = expected.clone();
            cells.iter().for_each(|(&(row, column), value)| vector[row] -= 0.1 * value * expected[column]);
            let jacobian: Vec<_> = cells.into_values().collect();
            Factors::new(&pattern, &jacobian, 0.1).unwrap().solve(&mut vector);
            prop_assert!(vector.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-9));
        }
    }

    /// In the natural order, the factor of a grid with side `n` has `n³` entries.
    #[test]
    fn order_reduces_the_fill_of_a_grid() {
        let pairs = (0..10_000).flat_map(|cell| [(cell, cell + 1), (cell, cell + 100)]);
        let pairs = pairs.filter(|&(cell, other)| other < 10_000 && (other % 100 > 0 || other == cell + 100));
        let pattern = Pattern::new(vec![false; 10_000], pairs);
        assert!((30_000..250_000).contains(&pattern.get_order().factor_entry_count));
    }
}
