//! Renders one layer of a chart.

use maud::{Html, html};

use super::get_pattern;
use super::scale::Scale;
use crate::chart::data::{GridCell, Layer, Shape};

/// The maximum number of visible points in a layer that has a dot on each point.
const MAX_DOTS: usize = 80;

/// The area of a chart, as one of its layers sees it.
pub(super) struct PlotArea<'a> {
    pub x: &'a Scale,
    pub y: &'a Scale,
    /// The limits of x and of y that a raster fills.
    pub image_ranges: [[f64; 2]; 2],
    /// The index of the layer.
    pub index: usize,
    pub layer_count: usize,
}

impl PlotArea<'_> {
    pub fn draw(&self, layer: &Layer) -> Html {
        let (count, dimmed_count) = (layer.points.len(), layer.dimmed_count);
        html! {
            @if dimmed_count > 0 { g.dim { (self.draw_range(layer, 0, dimmed_count)) } }
            (self.draw_range(layer, dimmed_count, count))
            (self.draw_infinities(&layer.points))
        }
    }

    /// Draws the points `start..end`. Line shapes also connect them to the preceding point.
    fn draw_range(&self, layer: &Layer, start: usize, end: usize) -> Html {
        let (points, connected) = (&layer.points[start..end], &layer.points[start.saturating_sub(1)..end]);
        let (is_last, dotted) =
            (end == layer.points.len(), if layer.points.len() <= MAX_DOTS { points } else { &[] });
        html! {
            @match &layer.shape {
                Shape::Steps(until) => {
                    path.line d=(self.format_steps(connected, is_last.then_some(*until))) {}
                    (self.draw_dots(dotted, "dots"))
                }
                Shape::Line => path.line d=(self.format_polyline(connected)) {},
                Shape::Pulses => {
                    path.line d=(self.format_path(points, |[x, y]| format!("M{x} {}V{y}", self.y.to_pixel(0.0)))) {}
                    (self.draw_dots(dotted, "dots"))
                }
                Shape::Bars(width) => path.bars.shared[self.layer_count > 1] d=(self.format_bars(points, *width)) {},
                Shape::Trajectory(decimated_count) => {
                    @let split = (*decimated_count).clamp(start, end);
                    (self.draw_dots(&layer.points[start..split], "dust"))
                    path.line d=(self.format_polyline(&layer.points[start.saturating_sub(1).max(*decimated_count).min(end)..end])) {}
                    @if is_last { (self.draw_dots(&layer.points[end.saturating_sub(1)..], "dots head")) }
                }
                Shape::Intervals(intervals) => {
                    @if !self.x.is_categorical { path.line d=(self.format_polyline(connected)) {} }
                    @let points = self.dodge(points);
                    path.line.solid d=(self.format_error_bars(&points, &intervals[start..])) {}
                    (draw_markers(self.index, points.iter().map(|point| self.to_pixels(*point))))
                }
                Shape::Raster(raster) => {
                    @let [x, y] = self.image_ranges;
                    (raster.render_image(x.map(|it| self.x.to_pixel(it)), y.map(|it| self.y.to_pixel(it))))
                }
                Shape::Cells(marks) => {
                    @for (point, mark) in points.iter().zip(&marks[start..]) { (self.draw_cell(*point, mark)) }
                }
            }
        }
    }

    fn to_pixels(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.x.to_pixel(x), self.y.to_pixel(y)]
    }

    fn format_path(&self, points: &[[f64; 2]], segment: impl Fn([f64; 2]) -> String) -> String {
        let mut pixels: Vec<_> =
            points.iter().filter(|[_, y]| !y.is_nan()).map(|point| self.to_pixels(*point)).collect();
        pixels.dedup();
        pixels.into_iter().map(segment).collect()
    }

    /// Joins `points` with straight lines. A value that is not finite leaves a gap.
    fn format_polyline(&self, points: &[[f64; 2]]) -> String {
        let format_run = |run: &[[f64; 2]]| {
            let start = self.format_path(&run[..run.len().min(1)], |[x, y]| format!("M{x} {y}"));
            start + &self.format_path(run, |[x, y]| format!("L{x} {y}"))
        };
        points.split(|[_, y]| !y.is_finite()).map(format_run).collect()
    }

    /// Holds each value until the next, and the last until `end`. An infinity leaves the area, and NaN leaves a gap.
    fn format_steps(&self, points: &[[f64; 2]], end: Option<f64>) -> String {
        let format_run = |run: &[[f64; 2]]| {
            let start = self.format_path(&run[..1], |[x, y]| format!("M{x} {y}"));
            let [last_x, last_y] = run[run.len() - 1];
            let run_end = if last_y.is_nan() { Some(last_x) } else { end };
            let tail = run_end.map(|x| format!("H{}", self.x.to_pixel(x))).unwrap_or_default();
            if start.is_empty() {
                start
            } else {
                start + &self.format_path(run, |[x, y]| format!("H{x}V{y}")) + &tail
            }
        };
        points.split_inclusive(|[_, y]| y.is_nan()).map(format_run).collect()
    }

    fn format_bars(&self, points: &[[f64; 2]], width: f64) -> String {
        let format_bar = |[x, y]: &[f64; 2]| {
            let ([left, bottom], [right, top]) =
                (self.to_pixels([x - width / 2.0, 0.0]), self.to_pixels([x + width / 2.0, *y]));
            format!("M{left} {bottom}V{top}H{right}V{bottom}z")
        };
        points.iter().map(format_bar).collect()
    }

    /// Marks each infinite value with an arrowhead at the edge of the area.
    fn draw_infinities(&self, points: &[[f64; 2]]) -> Html {
        let [top, bottom] = self.y.pixel_bounds();
        let format_arrow = |[x, y]: &[f64; 2]| match (self.x.to_pixel(*x).round(), *y > 0.0) {
            (x, true) => format!("M{x} {}l4 7h-8z", top - 4.0),
            (x, false) => format!("M{x} {}l4 -7h-8z", bottom + 4.0),
        };
        let mut arrows: Vec<_> = points.iter().filter(|[_, y]| y.is_infinite()).map(format_arrow).collect();
        arrows.dedup();
        html! { @if !arrows.is_empty() { path.overflow d=(arrows.concat()) {} } }
    }

    /// Shifts `points` within their categories, so that the layers do not cover each other.
    fn dodge(&self, points: &[[f64; 2]]) -> Vec<[f64; 2]> {
        let spacing = if self.x.is_categorical { (0.7 / self.layer_count as f64).min(0.12) } else { 0.0 };
        let shift = (self.index as f64 - (self.layer_count - 1) as f64 / 2.0) * spacing;
        points.iter().map(|[x, y]| [x + shift, *y]).collect()
    }

    fn draw_dots(&self, points: &[[f64; 2]], class: &str) -> Html {
        html! { @if !points.is_empty() { path class=(class) d=(self.format_path(points, |[x, y]| format!("M{x} {y}h0"))) {} } }
    }

    fn format_error_bars(&self, points: &[[f64; 2]], intervals: &[Option<[f64; 2]>]) -> String {
        let error_bar = |([x, _], interval): (&[f64; 2], &Option<[f64; 2]>)| {
            let (x, [low, high]) = (self.x.to_pixel(*x), (*interval)?.map(|end| self.y.to_pixel(end)));
            Some(format!("M{x} {low}m-4 0h8m-4 0V{high}m-4 0h8"))
        };
        points.iter().zip(intervals).filter_map(error_bar).collect()
    }

    fn draw_cell(&self, [x, y]: [f64; 2], mark: &GridCell) -> Html {
        let ([left, top], [right, bottom]) =
            (self.to_pixels([x - 0.5, y + 0.5]), self.to_pixels([x + 0.5, y - 0.5]));
        let is_valid_color = mark.color.chars().all(|it| it.is_ascii_alphanumeric() || it == '#');
        let color = Some(&mark.color).filter(|color| is_valid_color && !color.is_empty());
        html! {
            @if color.is_some() || mark.text.is_empty() {
                path.cell fill=[color] d={ "M" (left) " " (top) "H" (right) "V" (bottom) "H" (left) "z" } {}
            }
            @if !mark.text.is_empty() { text.note x=(self.x.to_pixel(x)) y=(self.y.to_pixel(y)) dy="4" { (mark.text) } }
        }
    }
}

/// Draws the marker of the layer with this `index` at each of `pixels`.
pub(super) fn draw_markers(index: usize, pixels: impl Iterator<Item = [f64; 2]>) -> Html {
    let pattern = get_pattern(index);
    let outline = ["h0", "m-3 -3h6v6h-6z", "m0 -4l4 7h-8z", "m0 -4l4 4l-4 4l-4 -4z"][pattern];
    let path: String = pixels.map(|[x, y]| format!("M{x} {y}{outline}")).collect();
    html! { @if !path.is_empty() { path.dots[pattern == 0] d=(path) {} } }
}
