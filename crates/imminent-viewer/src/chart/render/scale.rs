//! Maps model units to pixels, and chooses the ticks.

use crate::chart::data::Axis;
use crate::svg::estimate_width;

/// A linear scale for one axis.
pub(super) struct Scale {
    low: f64,
    high: f64,
    /// The pixel coordinates of `low` and `high`.
    pub pixels: [f64; 2],
    /// The value and label of each tick.
    pub ticks: Vec<(f64, String)>,
    /// Whether the values are categories, which have no order.
    pub is_categorical: bool,
    /// The additional height of the tick labels if they are rotated, and otherwise zero.
    pub label_height: i32,
}

/// Limits are clamped to this magnitude, so that their difference cannot overflow.
const MAX_MAGNITUDE: f64 = 1e300;

impl Scale {
    /// Creates a scale for `axis`, given the extent `data`. If `is_integer` is true, ticks are at integers only.
    pub fn new(axis: &Axis, data: Option<[f64; 2]>, max_ticks: usize, is_integer: bool) -> Scale {
        if !axis.names.is_empty() {
            let named = axis.names.iter().enumerate().step_by(axis.names.len().div_ceil(max_ticks));
            let ticks = named.map(|(index, name)| (index as f64, name.clone())).collect();
            return Scale {
                low: -0.5,
                high: axis.names.len() as f64 - 0.5,
                pixels: [0.0; 2],
                ticks,
                is_categorical: true,
                label_height: 0,
            };
        }
        let [mut low, mut high] = widen_range(axis.range.or(data).unwrap_or([0.0, 1.0]));
        let (factor, exponent) = round_step(((high - low) / max_ticks as f64).max(f64::from(is_integer)));
        let multiple = |count: i64| format!("{}e{exponent}", count * factor).parse().unwrap_or(f64::NAN);
        let step: f64 = multiple(1);
        if axis.range.is_none() && !is_integer {
            (low, high) = ((low / step + 1e-9).floor() * step, (high / step - 1e-9).ceil() * step);
        }
        let counts = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        let ticks = counts.map(multiple).map(|value| (value, format_tick(value, step))).collect();
        Scale { low, high, pixels: [0.0; 2], ticks, is_categorical: false, label_height: 0 }
    }

    /// Removes ticks so that the rest are at least `gap` pixels apart.
    pub fn decimate_ticks(&mut self, gap: f64) {
        let max_ticks = ((self.pixels[1] - self.pixels[0]).abs() / gap) as usize + 1;
        let stride = self.ticks.len().div_ceil(max_ticks).max(1);
        self.ticks = self.ticks.drain(..).step_by(stride).collect();
    }

    /// Returns `pixels` in ascending order.
    pub fn pixel_bounds(&self) -> [f64; 2] {
        [self.pixels[0].min(self.pixels[1]), self.pixels[0].max(self.pixels[1])]
    }

    /// Returns the width of the widest tick label.
    pub fn measure_labels(&self) -> i32 {
        self.ticks.iter().map(|(_, label)| estimate_width(label, 11)).max().unwrap_or(0)
    }

    pub fn get_range(&self) -> [f64; 2] {
        [self.low, self.high]
    }

    pub fn span(&self) -> f64 {
        self.high - self.low
    }

    /// Maps `value` to a pixel coordinate, rounded to 0.1. Outliers are clamped to what renderers can draw.
    pub fn to_pixel(&self, value: f64) -> f64 {
        let [start, end] = self.pixels;
        let fraction = ((value - self.low) / self.span()).clamp(-1000.0, 1000.0);
        ((start + fraction * (end - start)) * 10.0).round() / 10.0
    }
}

/// Widens `range` if its limits are too close to distinguish.
fn widen_range(range: [f64; 2]) -> [f64; 2] {
    let [low, high] = range.map(|end| end.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE));
    if high - low > (1e-12 * high.abs()).max(1.0 / MAX_MAGNITUDE) {
        return [low, high];
    }
    let margin = if high.abs() > 1.0 / MAX_MAGNITUDE { high.abs() / 10.0 } else { 1.0 };
    [if low == 0.0 { 0.0 } else { low - margin }, high + margin]
}

/// Rounds `min_step` up to 1, 2, 5 or 10 times a power of ten, and returns that factor and exponent.
fn round_step(min_step: f64) -> (i64, i32) {
    let scientific = format!("{min_step:.3e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or(("1", "0"));
    let factor =
        [1, 2, 5].into_iter().find(|&factor| mantissa.parse().is_ok_and(|it: f64| it <= factor as f64));
    (factor.unwrap_or(10), exponent.parse().unwrap_or(0))
}

fn format_tick(value: f64, step: f64) -> String {
    match step {
        _ if value == 0.0 => "0".into(),
        1e5..1e9 => format!("{}M", value / 1e6),
        2e3..1e5 => format!("{}k", value / 1e3),
        1e-5..2e3 => value.to_string(),
        _ => format!("{value:e}"),
    }
}
