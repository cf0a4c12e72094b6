//! The description of a chart, in model units.

use serde::{Deserialize, Serialize};

/// What the height of a histogram's bar measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Weighting {
    /// The number of values.
    Count,
    /// The fraction of the time for which a value held.
    Time,
}

/// Layers of data on one pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The data series. A chart with more than one has a legend.
    pub layers: Vec<Layer>,
}

/// One axis of a [`Chart`].
#[derive(Clone, Debug, Default)]
pub struct Axis {
    /// The axis label.
    pub label: String,
    /// The `[low, high]` limits, or `None` to fit the data.
    pub range: Option<[f64; 2]>,
    /// Category names. If not empty, they replace the numeric tick labels at 0, 1, 2 and so on.
    pub names: Vec<String>,
}

/// One series of a [`Chart`].
#[derive(Clone, Debug)]
pub struct Layer {
    /// The name in the legend.
    pub label: String,
    /// How the points are drawn.
    pub shape: Shape,
    /// The `[x, y]` points, oldest first.
    pub points: Vec<[f64; 2]>,
    /// The number of leading points that are drawn dimmed. It must not exceed the number of points.
    pub dimmed_count: usize,
    /// Whether points have been discarded to bound the memory.
    pub is_decimated: bool,
}

/// How the points of a [`Layer`] are drawn.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Each value holds until the next point, and the last holds until the given x.
    Steps(f64),
    /// Straight lines join the points.
    Line,
    /// A stem rises from zero to each point.
    Pulses,
    /// A bar of the given width rises from zero to each point.
    Bars(f64),
    /// A path in the phase plane. The given number of leading points are decimated, and are not connected.
    Trajectory(usize),
    /// Points, each with an optional `[low, high]` error bar. They are connected unless the x axis has names.
    Intervals(Vec<Option<[f64; 2]>>),
    /// Each point is a unit square, styled by the [`GridCell`] with the same index.
    Cells(Vec<GridCell>),
    /// An image that fills both axis ranges, with y increasing downward. The points are unused.
    Raster(Raster),
}

/// The pixels of a [`Shape::Raster`].
#[derive(Clone, Debug)]
pub struct Raster {
    /// The number of pixels per row.
    pub columns: usize,
    /// The RGBA pixels in row-major order, starting at the top.
    pub pixels: Vec<[u8; 4]>,
    /// The color and label of each legend entry.
    pub legend: Vec<([u8; 4], String)>,
    /// Whether both axes have the same scale.
    pub has_square_cells: bool,
}

/// The message that sets one cell of a grid plot. Model files call this type `mark`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GridCell {
    /// The column.
    pub x: f64,
    /// The row.
    pub y: f64,
    /// A CSS color name or hexadecimal code such as `#f80`. If it is empty, the series color is used.
    #[serde(default)]
    pub color: String,
    /// The text in the cell.
    #[serde(default)]
    pub text: String,
}

impl Chart {
    /// Creates a chart whose x axis is time, from 0 to `end`.
    pub fn with_time_axis(title: impl Into<String>, end: f64, layers: Vec<Layer>) -> Chart {
        let x = Axis { label: "time".into(), range: (end > 0.0).then_some([0.0, end]), names: Vec::new() };
        Chart { title: title.into(), x, y: Axis::default(), layers }
    }

    /// Creates a chart whose x axis is the value, for the layers of histograms.
    pub fn with_histogram_axes(title: impl Into<String>, weighting: Weighting, layers: Vec<Layer>) -> Chart {
        let y_label = if weighting == Weighting::Count { "count" } else { "fraction of time" };
        let [x, y] = ["value", y_label].map(|label| Axis { label: label.into(), ..Axis::default() });
        Chart { title: title.into(), x, y, layers }
    }

    /// Returns whether both axes are coordinates, so that a zoom applies to both.
    pub fn is_planar(&self) -> bool {
        let is_planar =
            |shape: &Shape| matches!(shape, Shape::Trajectory(_) | Shape::Cells(_) | Shape::Raster(_));
        self.layers.iter().any(|layer| is_planar(&layer.shape))
    }

    pub(crate) fn find_raster(&self) -> Option<&Raster> {
        self.layers
            .iter()
            .find_map(|layer| if let Shape::Raster(raster) = &layer.shape { Some(raster) } else { None })
    }
}

impl Layer {
    /// Creates a layer with no dimmed points.
    pub fn new(label: impl Into<String>, shape: Shape, points: Vec<[f64; 2]>) -> Layer {
        Layer { label: label.into(), shape, points, dimmed_count: 0, is_decimated: false }
    }

    /// Returns whether its shape has one value for each x, and its points are ordered by x.
    pub(crate) fn is_function_of_x(&self) -> bool {
        matches!(self.shape, Shape::Steps(_) | Shape::Line | Shape::Pulses | Shape::Bars(_))
            && self.points.is_sorted_by(|a, b| a[0] <= b[0])
    }
}

/// Returns the minimum and maximum of the finite `numbers`.
pub(crate) fn compute_extent(numbers: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let finite = numbers.into_iter().filter(|number| number.is_finite());
    finite.map(|number| [number; 2]).reduce(|[low, high], [next, _]| [low.min(next), high.max(next)])
}
