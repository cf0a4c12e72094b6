//! The state that each cell has last sent.

use std::ops::Range;

use crate::layout::PagedArray;

/// Stores a range of cells contiguously, and the few others that a partition reads in pages.
#[derive(Clone)]
pub(crate) struct SentStates<S> {
    /// The cells of `window`, which is allocated when the first of them sends.
    range: Range<usize>,
    window: Vec<S>,
    others: PagedArray<S>,
}

impl<S: Clone> SentStates<S> {
    pub fn new(cell_count: usize) -> Self {
        SentStates { range: 0..0, window: Vec::new(), others: PagedArray::new(cell_count) }
    }

    /// Makes the window cover `range`, and keeps the stored states.
    pub fn cover(&mut self, range: Range<usize>) {
        let Some(filler) = self.window.first() else { return self.range = range };
        let range = range.start.min(self.range.start)..range.end.max(self.range.end);
        if range != self.range {
            self.allocate_window(range, &filler.clone());
        }
    }

    /// Moves the stored states in `range` to a new window. Its other cells get copies of `filler` until they send.
    fn allocate_window(&mut self, range: Range<usize>, filler: &S) {
        let mut window = Vec::new();
        imminent::hints::resize(&mut window, range.len(), filler.clone());
        for (state, cell) in window.iter_mut().zip(range.clone()) {
            self.view().get(cell).inspect(|stored| state.clone_from(stored));
        }
        self.others.free(range.clone());
        (self.range, self.window) = (range, window);
    }

    #[inline(always)]
    pub fn set(&mut self, cell: usize, state: &S) {
        match self.window.get_mut(cell.wrapping_sub(self.range.start)) {
            Some(sent) => sent.clone_from(state),
            None => self.insert(cell, state),
        }
    }

    #[cold]
    fn insert(&mut self, cell: usize, state: &S) {
        if self.range.contains(&cell) {
            self.allocate_window(self.range.clone(), state);
            self.window[cell - self.range.start].clone_from(state);
        } else {
            self.others.get_mut(cell, state).clone_from(state);
        }
    }

    #[inline(always)]
    pub fn view(&self) -> SentView<'_, S> {
        SentView { first_cell: self.range.start, window: &self.window, others: &self.others }
    }
}

/// A view of [`SentStates`] that a loop can keep in registers.
pub(crate) struct SentView<'a, S> {
    pub first_cell: usize,
    pub window: &'a [S],
    others: &'a PagedArray<S>,
}

impl<'a, S: Clone> SentView<'a, S> {
    /// Returns the state of `cell`, or `None` if no cell near it has sent to this partition.
    pub fn get(self, cell: usize) -> Option<&'a S> {
        self.window.get(cell.wrapping_sub(self.first_cell)).or_else(|| self.others.get(cell))
    }

    /// Returns the state of `cell`, which must have sent. The code is short, so that a loop over it can be inlined.
    #[inline(always)]
    pub fn get_sent(self, cell: usize) -> &'a S {
        #[cold]
        #[inline(never)]
        fn get_other<S: Clone>(others: &PagedArray<S>, cell: usize) -> &S {
            others.get(cell).expect("every cell sends in the first step")
        }
        self.window.get(cell.wrapping_sub(self.first_cell)).unwrap_or_else(|| get_other(self.others, cell))
    }
}

impl<S> Copy for SentView<'_, S> {}

impl<S> Clone for SentView<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}
