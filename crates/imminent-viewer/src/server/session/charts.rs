//! The charts of a session: their rendering, their readout and their export.

use imminent_analysis::trace::escape_formula;
use imminent_core::Simulation;
use serde_json::{Value, json};

use super::Session;
use super::observer::ViewerObserver;
use super::request::{ChartState, ClientViewState, ExportFormat};
use crate::chart::{self, Chart, Layer, Shape};
use crate::server::target::Target;

const EXPORT_SIZE: [i32; 2] = [960, 540];

/// A chart, and the key by which the page refers to it. That of one of the model's own charts is its index.
pub(super) struct KeyedChart {
    pub key: String,
    pub chart: Chart,
    /// The plotted port, unless the chart is the model's own.
    pub target: Option<Target>,
}

impl KeyedChart {
    fn render(&self, width: u16, height: Option<u16>, view: &ClientViewState) -> Value {
        let (KeyedChart { key, chart, target }, state) =
            (self, view.chart_views.get(&self.key).copied().unwrap_or_default());
        let [width, height] =
            [Some(width), height].map(|length| length.map(|it| i32::from(it.clamp(200, 4000))));
        let (document, bounds) = chart.render_view(width.unwrap_or_default(), height, state.zoom);
        json!({
            "key": key,
            "title": chart.title,
            "svg": document.to_element().into_string(),
            "bounds": bounds,
            "isPlanar": chart.is_planar(),
            "target": target,
            "isEmpty": target.is_some() && chart.layers.iter().all(|layer| layer.points.is_empty()),
        })
    }

    /// Returns the text of a file with the part of the chart that `state` makes visible.
    pub fn export(&self, state: ChartState, format: ExportFormat) -> String {
        match format {
            ExportFormat::Svg => {
                let height = (!self.chart.is_planar()).then_some(EXPORT_SIZE[1]);
                self.chart.render_view(EXPORT_SIZE[0], height, state.zoom).0.to_file(chart::STYLE)
            }
            ExportFormat::Csv => format_csv(list_rows(&self.chart, state.zoom.x)),
        }
    }
}

/// Renders `charts` for the sidebar, and the enlarged one, if any.
pub(super) fn render_charts(charts: &[KeyedChart], view: &ClientViewState) -> (Value, Option<Value>) {
    let enlarged = view.enlarged.as_ref().and_then(|enlarged| {
        let [width, height] = enlarged.size;
        Some(charts.iter().find(|it| it.key == enlarged.key)?.render(width, Some(height), view))
    });
    (charts.iter().map(|it| it.render(view.chart_width, None, view)).collect(), enlarged)
}

impl ViewerObserver {
    /// Builds the model's charts, and then those of the plotted ports.
    pub fn build_charts(
        &mut self,
        simulation: &Simulation,
        get_state: impl Fn(&str) -> Option<ChartState>,
    ) -> Vec<KeyedChart> {
        let ports = self.plotted.iter_mut().map(|port| {
            let target = port.probe.target.clone();
            let key = format!("{} {}", if target.is_input { "input" } else { "output" }, target.name());
            let chart = port.build_chart(simulation.now(), get_state(&key).and_then(|state| state.histogram));
            KeyedChart { key, chart, target: Some(target) }
        });
        let own = self.chart_set.build_charts(simulation).into_iter().enumerate();
        own.map(|(index, chart)| KeyedChart { key: index.to_string(), chart, target: None })
            .chain(ports)
            .collect()
    }

    /// Returns the CSV of the cells that the chart with this `key` shows, if it shows a cell space.
    pub fn export_cells(&self, simulation: &Simulation, key: &str) -> Option<String> {
        self.chart_set.list_cell_rows(simulation, key.parse().ok()?).map(format_csv)
    }
}

pub(super) fn find_chart(charts: Vec<KeyedChart>, key: &str) -> Result<KeyedChart, String> {
    charts.into_iter().find(|chart| chart.key == key).ok_or_else(|| format!("there is no chart `{key}`"))
}

impl Session {
    pub(super) fn find_chart(&mut self, key: &str, state: ChartState) -> Result<KeyedChart, String> {
        find_chart(self.run.observer.build_charts(&self.run.simulation, |_| Some(state)), key)
    }

    pub(super) fn export_chart(
        &mut self,
        key: &str,
        state: ChartState,
        format: ExportFormat,
    ) -> Result<String, String> {
        if let ExportFormat::Csv = format
            && let Some(csv) = self.run.observer.export_cells(&self.run.simulation, key)
        {
            return Ok(csv);
        }
        Ok(self.find_chart(key, state)?.export(state, format))
    }
}

/// Returns a header, and a row for each point whose x is within `range`.
fn list_rows(chart: &Chart, range: Option<[f64; 2]>) -> Vec<Vec<String>> {
    let [low, high] = range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let y_label = if chart.y.label.is_empty() { "value" } else { &chart.y.label };
    let header = match chart.layers.first().map(|layer| &layer.shape) {
        Some(Shape::Bars(_)) => vec!["series", "from", "to", y_label],
        Some(Shape::Cells(_)) => vec!["series", &chart.x.label, y_label, "color", "text"],
        _ => vec!["series", &chart.x.label, y_label],
    };
    let mut rows = vec![Vec::from_iter(header.into_iter().map(String::from))];
    for Layer { label, shape, points, is_decimated, .. } in &chart.layers {
        let label = if *is_decimated { format!("{label} (decimated)") } else { label.clone() };
        for (index, [x, y]) in points.iter().enumerate().filter(|(_, [x, _])| (low..=high).contains(x)) {
            let mut row = vec![label.clone(), x.to_string(), y.to_string()];
            match shape {
                Shape::Bars(width) => {
                    drop(row.splice(1..2, [-0.5, 0.5].map(|side| chart::format_coordinate(x + side * width))))
                }
                Shape::Cells(marks) => row.extend([marks[index].color.clone(), marks[index].text.clone()]),
                _ => {}
            }
            rows.push(row);
        }
    }
    rows
}

fn format_csv(rows: Vec<Vec<String>>) -> String {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(escape_formula)).expect("writing to a `Vec` cannot fail");
    }
    String::from_utf8_lossy_owned(writer.into_inner().unwrap_or_default())
}
