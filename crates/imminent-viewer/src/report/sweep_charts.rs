//! Charts of a sweep's estimates against its first factor, and Welch's plot of a transient.

use imminent_analysis::experiment::{DesignPoint, Estimate, Report, Transient};

use crate::chart::{Axis, Chart, Layer, STYLE_COUNT, Shape};
use crate::svg::format_number;

/// The maximum number of charts for the series of one quantity.
const MAX_CHARTS: usize = 8;

/// Returns the chart of the means of the result `key`, and that of their differences if the sweep has a baseline.
pub fn build_result_charts(report: &Report, key: &str) -> Vec<Chart> {
    let mut values: Vec<&str> = Vec::new();
    let mut series: Vec<(String, Vec<(usize, &DesignPoint)>)> = Vec::new();
    for point in report.points() {
        let (value, label) = split_parameters(point);
        let index = find_or_insert(&mut values, |other| *other == value, || value);
        let series_index =
            find_or_insert(&mut series, |(other, _)| *other == label, || (label.clone(), Vec::new()));
        series[series_index].1.push((index, point));
    }
    let (x, coordinates) = create_x_axis(report, &values);
    for (_, points) in &mut series {
        points.sort_by(|a, b| coordinates[a.0].total_cmp(&coordinates[b.0]));
    }

    let create_chart =
        |title: String, quantity: &str, estimate: &dyn Fn(&DesignPoint) -> Option<Estimate>| {
            let create_layer = |(label, points): &(String, Vec<(usize, &DesignPoint)>)| {
                let estimates = points.iter().filter_map(|(index, point)| {
                    let Estimate { mean, interval, .. } = estimate(point)?;
                    Some(([coordinates[*index], mean?], interval.map(|it| [it.low, it.high])))
                });
                let (means, intervals) = estimates.unzip();
                Layer::new(label, Shape::Intervals(intervals), means)
            };
            let label = format!("{quantity}, {}% interval", format_number(100.0 * report.confidence()));
            let y = Axis { label, ..Axis::default() };
            Chart { title, x: x.clone(), y, layers: series.iter().map(create_layer).collect() }
        };
    let means = create_chart(key.into(), "mean", &|point| Some(report.estimate(point, key)));
    let differences = report.baseline().map(|_| {
        create_chart(format!("{key}, minus the baseline"), "difference", &|it| {
            report.estimate_baseline_difference(it, key)
        })
    });
    [means].into_iter().chain(differences).flat_map(split_chart).collect()
}

/// Splits `chart` so that no two layers of a chart have the same style.
fn split_chart(mut chart: Chart) -> Vec<Chart> {
    if chart.layers.len() <= STYLE_COUNT {
        return vec![chart];
    }
    let layers = std::mem::take(&mut chart.layers);
    let create_chart = |(index, chunk): (usize, &[Layer])| {
        let (first, count) = (index * STYLE_COUNT + 1, layers.len());
        let title = format!("{}, series {first} to {} of {count}", chart.title, first + chunk.len() - 1);
        Chart { title, layers: chunk.into(), ..chart.clone() }
    };
    layers.chunks(STYLE_COUNT).enumerate().take(MAX_CHARTS).map(create_chart).collect()
}

/// Returns Welch's plot: the moving average of `transient` over time, with its steady mean and its warm-up.
pub fn build_welch_chart(transient: &Transient) -> Chart {
    let (average, warm_up) = (transient.compute_moving_average(), transient.warm_up.as_f64());
    let end = transient.interval.as_f64() * transient.series.len() as f64;
    let extent = [f64::min, f64::max]
        .map(|select| average.iter().map(|point| point[1]).fold(transient.steady_mean, select));
    let layers = vec![
        Layer::new("moving average", Shape::Line, average),
        Layer::new(
            "steady mean",
            Shape::Line,
            [warm_up, end].map(|time| [time, transient.steady_mean]).into(),
        ),
        Layer::new(
            format!("warm-up, {}", transient.warm_up),
            Shape::Line,
            extent.map(|value| [warm_up, value]).into(),
        ),
    ];
    Chart::with_time_axis(&transient.key, end, layers)
}

/// Returns the value of the first parameter of `point`, and a series label made of the other parameters.
fn split_parameters(point: &DesignPoint) -> (&str, String) {
    let Some(((_, value), others)) = point.parameters().split_first() else { return ("", String::new()) };
    (value, Vec::from_iter(others.iter().map(|(name, value)| format!("{name}={value}"))).join(" "))
}

/// Returns the index of the matching item, which is appended if absent. A match is usually near the end.
fn find_or_insert<T>(items: &mut Vec<T>, is_match: impl Fn(&T) -> bool, create: impl FnOnce() -> T) -> usize {
    items.iter().rposition(is_match).unwrap_or_else(|| {
        items.push(create());
        items.len() - 1
    })
}

/// Returns the x axis and the coordinate of each value. The axis is categorical unless all values are finite numbers.
fn create_x_axis(report: &Report, values: &[&str]) -> (Axis, Vec<f64>) {
    let label = report.points()[0].parameters().first().map(|(name, _)| name.clone()).unwrap_or_default();
    match values.iter().map(|x| x.parse().ok().filter(|x: &f64| x.is_finite())).collect() {
        Some(numbers) => (Axis { label, ..Axis::default() }, numbers),
        None => {
            let names = values.iter().map(ToString::to_string).collect();
            (Axis { label, range: None, names }, (0..values.len()).map(|index| index as f64).collect())
        }
    }
}
