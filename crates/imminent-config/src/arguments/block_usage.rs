//! What the blocks of a model without a file have read and compared.

use std::cell::RefCell;
use std::collections::BTreeSet;

use imminent_formula::Binding;

use super::{JobUsage, ParameterScope};
use crate::input::TableSummary;

/// A scope without names, which collects what the checks of a model file need. Pass it to
/// [`instantiate_in`](crate::catalog::BlockType::instantiate_in) for each block, and then to
/// [`with_block_usage`](crate::factory::Scenario::with_block_usage).
#[derive(Default)]
pub struct BlockUsage {
    pub(crate) jobs: JobUsage,
    pub(crate) tables: RefCell<BTreeSet<TableSummary>>,
}

impl ParameterScope for BlockUsage {
    fn lookup(&self, _: &str) -> Option<Binding> {
        None
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    fn record_table(&self, summary: TableSummary) {
        self.tables.borrow_mut().insert(summary);
    }

    fn get_job_usage(&self) -> Option<&JobUsage> {
        Some(&self.jobs)
    }
}
