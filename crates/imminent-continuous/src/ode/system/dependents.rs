//! The dependents of each variable.

use imminent_core::hints::prefetch;

/// One list of dependents per variable, in compressed sparse row format.
#[derive(Clone, Debug, Default)]
pub(crate) struct DependentLists {
    starts: Vec<u32>,
    dependents: Vec<u32>,
}

impl DependentLists {
    /// Transposes the lists of the variables that each dependent reads.
    pub fn new<'a>(variables: usize, reads: impl Iterator<Item = &'a [u32]>) -> DependentLists {
        let pairs =
            reads.zip(0..).flat_map(|(reads, dependent)| reads.iter().map(move |&read| (read, dependent)));
        let mut pairs: Vec<(u32, u32)> = pairs.collect();
        pairs.sort_unstable();
        let start = |variable| pairs.partition_point(|pair| pair.0 < variable) as u32;
        let starts = (0..=variables as u32).map(start).collect();
        DependentLists { starts, dependents: pairs.into_iter().map(|pair| pair.1).collect() }
    }

    /// Prefetches the offset of a variable's list.
    #[inline(always)]
    pub fn prefetch_offset(&self, variable: usize) {
        prefetch(&self.starts[variable]);
    }

    #[inline(always)]
    pub fn prefetch_list(&self, variable: usize) {
        prefetch(self.dependents[self.starts[variable] as usize..].as_ptr());
    }

    #[inline(always)]
    pub fn get_dependents(&self, variable: usize) -> impl Iterator<Item = usize> {
        let range = self.starts[variable] as usize..self.starts[variable + 1] as usize;
        self.dependents[range].iter().map(|&dependent| dependent as usize)
    }
}
