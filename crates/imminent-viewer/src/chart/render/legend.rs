//! Renders the legend of a chart.

use maud::{Html, html};

use super::layer::draw_markers;
use super::{COLOR_COUNT, LINE_HEIGHT, MARGIN, format_series_class};
use crate::chart::data::Chart;
use crate::svg::{estimate_width, shorten_labels};

impl Chart {
    /// Returns the legend and its line count.
    pub(super) fn render_legend(&self, chart_width: i32) -> (Html, i32) {
        let (mut x, mut line, mut elements) = (MARGIN, 0, Vec::new());
        let (swatches, labels): (Vec<_>, Vec<_>) = self.list_legend_entries().into_iter().unzip();
        let swatch_width = if self.layers.len() > COLOR_COUNT { 28 } else { 14 };
        let labels = shorten_labels(&labels, ((chart_width - 60) / 7).max(12) as usize);
        for (swatch, label) in swatches.into_iter().zip(labels) {
            let entry_width = estimate_width(&label, 11) + swatch_width + 12;
            if line == 0 || x + entry_width > chart_width {
                (x, line) = (MARGIN, line + 1);
            }
            elements.push(html! {
                g transform={ "translate(" (x) " " (MARGIN + 10 + line * LINE_HEIGHT) ")" } { (swatch) text x=(swatch_width) { (label) } }
            });
            x += entry_width;
        }
        (html! { @for entry in elements { (entry) } }, line)
    }

    fn list_legend_entries(&self) -> Vec<(Html, String)> {
        if let Some(raster) = self.find_raster() {
            let swatch = |[red, green, blue, alpha]: [u8; 4]| {
                html! {
                    rect.swatch y="-9" width="10" height="10" rx="2" fill=(format!("#{red:02x}{green:02x}{blue:02x}"))
                        fill-opacity=(format!("{:.2}", f64::from(alpha) / 255.0)) {}
                }
            };
            return raster.legend.iter().map(|(color, label)| (swatch(*color), label.clone())).collect();
        }
        let swatch = |index| {
            html! {
                g class=(format_series_class(index)) {
                    @if self.layers.len() > COLOR_COUNT {
                        path.line d="M0 -4h24" {}
                        (draw_markers(index, [[12.0, -4.0]].into_iter()))
                    } @else {
                        path.dots.head d="M5 -4h0" {}
                    }
                }
            }
        };
        let layers = self.layers.iter().enumerate().filter(|_| self.layers.len() > 1);
        layers.map(|(index, layer)| (swatch(index), layer.label.clone())).collect()
    }
}
