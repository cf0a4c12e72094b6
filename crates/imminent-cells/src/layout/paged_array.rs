//! A sparse array that allocates a page when it is first written.

const PAGE_SIZE: usize = 1024;

#[derive(Clone)]
pub(crate) struct PagedArray<T>(Vec<Option<Box<[T; PAGE_SIZE]>>>);

impl<T: Clone> PagedArray<T> {
    pub fn new(len: usize) -> Self {
        PagedArray(vec![None; len.div_ceil(PAGE_SIZE)])
    }

    /// Returns the element at `index`, or `None` if its page is not allocated.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        Some(&self.0.get(index / PAGE_SIZE)?.as_ref()?[index % PAGE_SIZE])
    }

    /// Frees the pages that lie inside `range`.
    pub fn free(&mut self, range: std::ops::Range<usize>) {
        let pages = self.0.iter_mut().take(range.end / PAGE_SIZE).skip(range.start.div_ceil(PAGE_SIZE));
        pages.for_each(|page| *page = None);
    }

    /// Returns the element at `index`. A newly allocated page is filled with copies of `filler`.
    #[inline]
    pub fn get_mut(&mut self, index: usize, filler: &T) -> &mut T {
        let create_page = || vec![filler.clone(); PAGE_SIZE].try_into().ok().expect("the length is a page");
        &mut self.0[index / PAGE_SIZE].get_or_insert_with(create_page)[index % PAGE_SIZE]
    }
}
