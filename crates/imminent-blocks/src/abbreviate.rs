//! Limits the text of a state. A trace writes it at each transition, so a full list would make the trace quadratic.

use std::fmt;

/// The maximum number of items of a collection that a state lists.
pub const MAX_LISTED_COUNT: usize = 16;

/// Returns the `Debug` text of `items`, or only their `count` if that exceeds [`MAX_LISTED_COUNT`].
pub fn abbreviate(count: usize, items: impl fmt::Debug) -> impl fmt::Debug {
    fmt::from_fn(move |f| if count <= MAX_LISTED_COUNT { items.fmt(f) } else { write!(f, "<{count} items>") })
}
