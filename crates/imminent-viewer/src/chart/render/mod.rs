//! Renders charts as SVG.

mod layer;
mod legend;
mod raster;
mod scale;

use maud::{Html, html};

use crate::chart::data::{Axis, Chart, Layer, Shape, compute_extent};
use crate::chart::record::decimate;
use crate::svg::{SvgDocument, estimate_width, shorten_labels, truncate_text};
use layer::PlotArea;
use scale::Scale;

/// The style sheet of charts.
pub const STYLE: &str = include_str!("chart.css");

const COLOR_COUNT: usize = 8;
/// The number of layers that differ in color, or in dash pattern and marker.
pub const STYLE_COUNT: usize = 4 * COLOR_COUNT;
const MAX_CATEGORY_LENGTH: usize = 36;
const MARGIN: i32 = 16;
const LINE_HEIGHT: i32 = 18;
/// The distance in pixels that marks may extend past the axes, so that a dot on an axis is not clipped.
const CLIP_MARGIN: f64 = 5.0;

/// The part of a chart that is visible. An axis without a range has its default one.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
pub struct ChartView {
    /// The `[low, high]` limits of x. Unless `y` is given, the y axis fits the points within them.
    pub x: Option<[f64; 2]>,
    /// The `[low, high]` limits of y.
    pub y: Option<[f64; 2]>,
}

/// The mapping between the data of a rendered chart and its pixels, for x and for y.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct PlotBounds {
    /// The `[low, high]` limits of each axis.
    pub ranges: [[f64; 2]; 2],
    /// The pixel coordinates of those limits.
    pub pixels: [[f64; 2]; 2],
}

/// Renders `charts` as one standalone SVG file, in one or two columns.
pub fn render_charts(charts: &[Chart]) -> String {
    let is_one_column =
        charts.len() == 1 || charts.len() <= 3 && charts.iter().all(|chart| chart.find_raster().is_none());
    let (columns, width) = if is_one_column { (1, 720) } else { (2, 520) };
    let (mut height, mut elements) = (0, Vec::new());
    for row in charts.chunks(columns) {
        elements.extend(row.iter().zip(0..).map(|(chart, column)| html! {
            g transform={ "translate(" (column * width) " " (height) ")" } { (chart.render(width).content) }
        }));
        height += row.iter().map(|chart| chart.compute_height(width)).max().unwrap_or(0);
    }
    let (size, content) =
        ([width * columns as i32, height.max(1)], html! { @for chart in elements { (chart) } });
    SvgDocument { size, class: "chart", title: "Plots".into(), content }.to_file(STYLE)
}

impl Chart {
    /// Renders the chart `width` pixels wide. The height follows from the width and the kind of chart.
    ///
    /// # Panics
    /// Panics if a layer's `dimmed_count` exceeds its number of points.
    pub fn render(&self, width: i32) -> SvgDocument {
        self.render_view(width, None, ChartView::default()).0
    }

    /// Renders the part of the chart within `view`. Without `height`, it is as high as from [`render`](Self::render).
    ///
    /// # Panics
    /// Panics as `render` does.
    pub fn render_view(&self, width: i32, height: Option<i32>, view: ChartView) -> (SvgDocument, PlotBounds) {
        if self.is_planar() {
            return self.render_visible(width, height, view);
        }
        let layers = self.layers.iter().map(|layer| select_visible(layer, view.x)).collect();
        Chart { title: self.title.clone(), x: self.x.clone(), y: self.y.clone(), layers }
            .render_visible(width, height, view)
    }

    fn render_visible(&self, width: i32, height: Option<i32>, view: ChartView) -> (SvgDocument, PlotBounds) {
        let size = [width, height.unwrap_or_else(|| self.compute_height(width))];
        let (legend, legend_lines) = self.render_legend(size[0]);
        let top = MARGIN + LINE_HEIGHT * (1 + legend_lines) + 12;
        let (x, y) = self.build_scales(size, top, view);
        let ([left, right], [top, bottom]) = (x.pixels, y.pixel_bounds());
        let clip_size = [right - left, bottom - top].map(|length| length + 2.0 * CLIP_MARGIN);
        let clip_rect = [left - CLIP_MARGIN, top - CLIP_MARGIN, clip_size[0], clip_size[1]];
        let image_ranges =
            [(&self.x, &x), (&self.y, &y)].map(|(axis, scale)| axis.range.unwrap_or(scale.get_range()));
        let create_area =
            |index| PlotArea { x: &x, y: &y, image_ranges, index, layer_count: self.layers.len() };
        let content = html! {
            text.title x=(MARGIN) y=(MARGIN + 10) { (truncate_text(&self.title, size[0] as usize / 8)) }
            (legend)
            (self.render_axes(&x, &y))
            // A nested `svg` clips its content without an `id`, which could collide with another chart's.
            svg x=(clip_rect[0]) y=(clip_rect[1]) width=(clip_rect[2]) height=(clip_rect[3])
                viewBox=(clip_rect.map(|it| it.to_string()).join(" ")) {
                @for (index, layer) in self.layers.iter().enumerate() {
                    g class=(format_series_class(index)) { (create_area(index).draw(layer)) }
                }
            }
        };
        let bounds = PlotBounds { ranges: [x.get_range(), y.get_range()], pixels: [x.pixels, y.pixels] };
        (SvgDocument { size, class: "chart", title: self.title.clone(), content }, bounds)
    }

    fn compute_height(&self, width: i32) -> i32 {
        let extra_legend_lines = (self.render_legend(width).1 - 1).max(0);
        self.compute_base_height(width)
            + extra_legend_lines * LINE_HEIGHT
            + self.measure_rotated_labels(width)[1]
    }

    /// Returns the extent of the longest category label if the labels are too wide to be horizontal, and otherwise zero.
    fn measure_rotated_labels(&self, width: i32) -> [i32; 2] {
        let labels = shorten_labels(&self.x.names, MAX_CATEGORY_LENGTH);
        let label_width = labels.iter().map(|label| estimate_width(label, 11)).max().unwrap_or(0);
        let fits = labels.len() as i32 * (label_width + 6) <= width - 110;
        if fits { [0; 2] } else { [label_width * 3 / 4, label_width * 2 / 3] }
    }

    fn compute_base_height(&self, width: i32) -> i32 {
        let side = |axis: &Axis| axis.range.map_or(1.0, |[low, high]| high - low);
        match self.layers.first().map(|layer| &layer.shape) {
            Some(Shape::Raster(raster)) if raster.has_square_cells => {
                110 + (f64::from(width - 70) * (side(&self.y) / side(&self.x)).clamp(0.1, 0.85)) as i32
            }
            Some(Shape::Raster(raster)) if raster.columns > 40 => width * 3 / 4,
            Some(Shape::Cells(_) | Shape::Trajectory(_)) => width * 4 / 5,
            _ => 110 + width / 4,
        }
    }

    fn build_scales(&self, [chart_width, height]: [i32; 2], top: i32, view: ChartView) -> (Scale, Scale) {
        let is_grid = self.find_raster().is_some_and(|raster| raster.has_square_cells)
            || self.layers.iter().any(|layer| matches!(layer.shape, Shape::Cells(_)));
        let data = |axis| compute_extent(self.layers.iter().flat_map(|it| find_bounds(it, axis)).flatten());
        let zoom = |axis: &Axis, range: Option<[f64; 2]>| match range {
            Some(_) => Axis { range, ..Axis::default() },
            None => Axis { names: shorten_labels(&axis.names, MAX_CATEGORY_LENGTH), ..axis.clone() },
        };
        let [overhang, label_height] = self.measure_rotated_labels(chart_width);
        let bottom =
            height - MARGIN - LINE_HEIGHT - label_height - if self.x.label.is_empty() { 0 } else { 12 };
        let bottom = bottom.max(top + 1);
        let mut y =
            Scale::new(&zoom(&self.y, view.y), data(1), ((bottom - top) / 32).max(2) as usize, is_grid);
        let left = (MARGIN + y.measure_labels() + 8 + if self.y.label.is_empty() { 0 } else { LINE_HEIGHT })
            .max(overhang);
        let right = (chart_width - MARGIN - 8).max(left + 1);
        let tick_gap = match (self.x.names.is_empty() || view.x.is_some(), label_height) {
            (true, _) => 64,
            (false, 0) => 1,
            (false, _) => 15,
        };
        let max_ticks = ((right - left) / tick_gap).max(2) as usize;
        // The bars of a histogram fill the axis, whose limits would otherwise be rounded outward.
        let bar_range = data(0).filter(|_| {
            self.x.range.is_none() && self.layers.iter().any(|it| matches!(it.shape, Shape::Bars(_)))
        });
        let is_integer_factor = self.layers.iter().all(|layer| {
            matches!(layer.shape, Shape::Intervals(_)) && layer.points.iter().all(|[x, _]| x.fract() == 0.0)
        }) && data(0).is_some_and(|[low, high]| low < high);
        let mut x = Scale::new(
            &zoom(&self.x, view.x.or(bar_range)),
            data(0),
            max_ticks,
            is_grid || self.find_raster().is_some() || is_integer_factor,
        );
        x.label_height = if x.is_categorical { label_height } else { 0 };
        (x.pixels, y.pixels) = ([left, right].map(f64::from), [bottom, top].map(f64::from));
        if view.x.is_some() {
            x.decimate_ticks((x.measure_labels() + 8).into());
        }
        if is_grid {
            let side = (f64::from(right - left) / x.span()).min(f64::from(bottom - top) / y.span());
            x.pixels[1] = (x.pixels[0] + side * x.span()).round();
            y.pixels[0] = (y.pixels[1] + side * y.span()).round();
            x.decimate_ticks(40.0);
            y.decimate_ticks(16.0);
        }
        if self.find_raster().is_some() {
            y.pixels.reverse();
        }
        (x, y)
    }

    fn render_axes(&self, x: &Scale, y: &Scale) -> Html {
        let ([left, right], [top, bottom]) = (x.pixels, y.pixel_bounds());
        html! {
            @for (value, label) in &y.ticks {
                @if self.find_raster().is_none() { path.rule d={ "M" (left) " " (y.to_pixel(*value)) "H" (right) } {} }
                text.end x=(left - 8.0) y=(y.to_pixel(*value)) dy="4" { (label) }
            }
            @for (value, label) in &x.ticks {
                path.axis d={ "M" (x.to_pixel(*value)) " " (bottom) "v4" } {}
                @if x.label_height > 0 {
                    text.end transform={ "translate(" (x.to_pixel(*value) + 3.0) " " (bottom + 14.0) ") rotate(-40)" } { (label) }
                } @else {
                    text.middle x=(x.to_pixel(*value)) y=(bottom + 17.0) { (label) }
                }
            }
            path.axis d={ "M" (left) " " (bottom) "H" (right) } {}
            text.middle x=((left + right) / 2.0) y=(bottom + 33.0 + f64::from(x.label_height)) { (truncate_text(&self.x.label, 60)) }
            text.middle transform={ "translate(" (left - f64::from(y.measure_labels() + LINE_HEIGHT)) " " ((top + bottom) / 2.0) ") rotate(-90)" } {
                (truncate_text(&self.y.label, 40))
            }
        }
    }
}

/// Returns the points of `layer` whose x is within `range`, and one more on each side, decimated to what a chart resolves.
fn select_visible(layer: &Layer, range: Option<[f64; 2]>) -> Layer {
    if !layer.is_function_of_x() {
        return layer.clone();
    }
    let ([low, high], all) = (range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]), &layer.points);
    let start = all.partition_point(|[x, _]| *x < low).saturating_sub(1);
    let end = (all.partition_point(|[x, _]| *x <= high) + 1).clamp(start, all.len());
    let split = layer.dimmed_count.clamp(start, end);
    let [dimmed, rest] = [&all[start..split], &all[split..end]].map(decimate);
    Layer {
        dimmed_count: dimmed.len(),
        ..Layer::new(&layer.label, layer.shape.clone(), [dimmed, rest].concat())
    }
}

fn format_series_class(layer: usize) -> String {
    match get_pattern(layer) {
        0 => format!("series-{}", layer % COLOR_COUNT),
        pattern => format!("series-{} pattern-{pattern}", layer % COLOR_COUNT),
    }
}

/// Returns the index of the dash pattern and the marker of a layer.
fn get_pattern(layer: usize) -> usize {
    layer % STYLE_COUNT / COLOR_COUNT
}

/// Returns the minimum and maximum coordinate that `layer` covers on `axis`, where 0 is x and 1 is y.
fn find_bounds(layer: &Layer, axis: usize) -> Option<[f64; 2]> {
    let [low, high] = compute_extent(layer.points.iter().map(|point| point[axis]))?;
    match (&layer.shape, axis) {
        (Shape::Pulses | Shape::Bars(_), 1) => compute_extent([low, high, 0.0]),
        (Shape::Bars(width), _) => Some([low - width / 2.0, high + width / 2.0]),
        (Shape::Intervals(bars), 1) => {
            compute_extent(bars.iter().flatten().chain([&[low, high]]).flatten().copied())
        }
        (Shape::Cells(_), _) => Some([low - 0.5, high + 0.5]),
        _ => Some([low, high]),
    }
}
