//! The metadata with which a viewer draws a space.

/// Specifies how to color the cells by one field, like one entry of a scenario's `viewer`.
#[derive(Clone, Debug, PartialEq)]
pub struct Coloring {
    /// The field's index in [`SpaceView::fields`](crate::SpaceView::fields).
    pub field: usize,
    /// The bounds of the ranges, in ascending order.
    pub breaks: Vec<f64>,
    /// The RGB color of the range that starts at each break.
    pub colors: Vec<[u8; 3]>,
}

impl Coloring {
    /// Returns the color of `value`, or of the nearest range if it is outside all. Returns `None` if `colors` is empty.
    pub fn color(&self, value: f64) -> Option<[u8; 3]> {
        let range = self.breaks.partition_point(|&bound| bound <= value).saturating_sub(1);
        self.colors.get(range).or(self.colors.last()).copied()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DisplayMetadata {
    pub fields: Vec<String>,
    pub colorings: Vec<Coloring>,
}
