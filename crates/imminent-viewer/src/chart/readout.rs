//! Reads the values of a chart at a position.

use crate::chart::data::{Chart, Layer, Shape};
use crate::svg::format_number;

/// The values of a chart at one position.
#[derive(Debug, Default, serde::Serialize)]
pub struct Readout {
    /// A line of text for each layer that has a value there.
    pub lines: Vec<String>,
    /// The point that each line describes.
    pub points: Vec<[f64; 2]>,
}

impl Chart {
    /// Returns the value of each layer at `position`, or at its nearest point. `pixel_size` is in the units of the axes.
    pub fn read_values(&self, position: [f64; 2], pixel_size: [f64; 2]) -> Readout {
        let read_layer = |layer: &Layer| {
            let (point, text) = self.read_layer(layer, position, pixel_size)?;
            let label = if self.layers.len() > 1 { format!("{}: ", layer.label) } else { String::new() };
            Some((format!("{label}{text}{}", if layer.is_decimated { " (decimated)" } else { "" }), point))
        };
        let (lines, points) = self.layers.iter().filter_map(read_layer).unzip();
        Readout { lines, points }
    }

    fn read_layer(
        &self,
        layer: &Layer,
        [x, y]: [f64; 2],
        pixel_size: [f64; 2],
    ) -> Option<([f64; 2], String)> {
        let compute_distance = |index: &usize| {
            let [dx, dy] = [0, 1].map(|axis| (layer.points[*index][axis] - [x, y][axis]) / pixel_size[axis]);
            if self.is_planar() { dx.hypot(dy) } else { dx.abs() }
        };
        let index = match layer.shape {
            Shape::Steps(end) => layer.points.iter().rposition(|point| point[0] <= x).filter(|_| x <= end)?,
            _ => (0..layer.points.len())
                .rev()
                .min_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)))?,
        };
        let point @ [point_x, point_y] = layer.points[index];
        let (at, value, x_label) = (format_coordinate(point_x), format_number(point_y), &self.x.label);
        Some(match &layer.shape {
            Shape::Steps(_) => ([x, point_y], format!("{value} since {x_label} {at}")),
            Shape::Bars(width) if (x - point_x).abs() > width / 2.0 => return None,
            Shape::Bars(1.0) if point_x.fract() == 0.0 => (point, format!("{value} at {at}")),
            Shape::Bars(width) => {
                let [low, high] = [-0.5, 0.5].map(|side| format_coordinate(point_x + side * width));
                (point, format!("{value} from {low} to {high}"))
            }
            Shape::Trajectory(_) | Shape::Cells(_) => {
                (point, format!("{x_label} {}, {} {value}", format_number(point_x), self.y.label))
            }
            _ => (point, format!("{value} at {}", format!("{x_label} {at}").trim_start())),
        })
    }
}

/// Formats `number` with 12 significant digits, which tell apart the events of a long run.
pub(crate) fn format_coordinate(number: f64) -> String {
    let rounded = format!("{number:.11e}").parse().unwrap_or(number);
    if (1e-9..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format_number(rounded) }
}
