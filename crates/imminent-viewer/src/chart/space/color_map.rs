//! Maps cell values to colors.

use imminent_cells::Coloring;

use crate::chart::data::{Raster, compute_extent};
use crate::svg::format_number;

#[derive(Clone)]
pub(super) enum ColorMap {
    /// The value ranges and colors of a scenario's `viewer` entry.
    Ranges(Coloring),
    /// This color, with an opacity that increases with the value, so that it suits both color schemes.
    Gradient([u8; 3]),
}

const TRANSPARENT: [u8; 4] = [0; 4];

impl ColorMap {
    pub const VALUES: ColorMap = ColorMap::Gradient([66, 118, 245]);
    pub const ACTIVITY: ColorMap = ColorMap::Gradient([240, 138, 16]);

    pub fn rasterize(&self, columns: usize, values: &[f32], has_square_cells: bool) -> Raster {
        let extent =
            compute_extent(values.iter().map(|&value| f64::from(value)).chain([0.0])).unwrap_or_default();
        let pixels = values.iter().map(|&value| self.map_value(value.into(), extent)).collect();
        Raster { columns, pixels, legend: self.build_legend(extent, values), has_square_cells }
    }

    fn map_value(&self, value: f64, [low, high]: [f64; 2]) -> [u8; 4] {
        match self {
            _ if value.is_nan() => TRANSPARENT,
            // The tolerance keeps a value that equaled a break from falling below it after rounding to `f32`.
            ColorMap::Ranges(coloring) => coloring
                .color(value + value.abs() * 1e-7)
                .map_or(TRANSPARENT, |[red, green, blue]| [red, green, blue, 255]),
            ColorMap::Gradient([red, green, blue]) => {
                [*red, *green, *blue, 18_u8.saturating_add(((value - low) / (high - low) * 237.0) as u8)]
            }
        }
    }

    fn build_legend(&self, extent @ [low, high]: [f64; 2], values: &[f32]) -> Vec<([u8; 4], String)> {
        let entry = |value, label| (self.map_value(value, extent), label);
        match self {
            ColorMap::Ranges(Coloring { breaks, .. }) => {
                let uses_categories = is_categorical(breaks, values);
                let label = |from: f64, to| match uses_categories {
                    true => format_number(from.ceil() + 0.0),
                    false => format!("{} to {}", format_number(from), format_number(to)),
                };
                breaks.array_windows().map(|&[from, to]| entry(from, label(from, to))).collect()
            }
            ColorMap::Gradient(_) if low == high => vec![entry(low, format_number(low))],
            ColorMap::Gradient(_) => extent.map(|end| entry(end, format_number(end))).into(),
        }
    }
}

/// Returns whether each range contains exactly one integer, and all `values` are such integers.
fn is_categorical(breaks: &[f64], values: &[f32]) -> bool {
    let [starts @ .., end] = breaks else { return false };
    let Some(last) = starts.last().map(|start| start.ceil()) else { return false };
    starts.array_windows().all(|[from, to]| to.ceil() - from.ceil() == 1.0)
        && (last..=last + 1.0).contains(end)
        && values.iter().all(|&value| value.fract() == 0.0 && f64::from(value) <= last)
}
