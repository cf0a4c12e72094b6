//! The data that each kind of plot records.

use imminent_core::{Settings, Time};
use imminent_viewer::chart::{Histogram, Series, Shape, Weighting};

use crate::chart::{build_charts, run_model};

/// Returns a model file with `plots`, whose sources `a` and `b` are coupled to the given ports.
fn format_model(plots: &str, [a, b]: [&str; 2]) -> String {
    format!(
        "[components]
        a = {{ type = 'schedule', events = [[1, 10], [2, 20], [5, 30]] }}
        b = {{ type = 'schedule', events = [[1, 1], [3, 2]] }}
        {plots}
        [couplings]
        a.output = '{a}'
        b.output = '{b}'"
    )
}

#[test]
fn plots_share_a_named_chart_and_dim_old_points() {
    let plots = "p = { type = 'plot', chart = 'both', dim_after = 3 }
        q = { type = 'plot', chart = 'both', kind = 'pulse', title = 'Both', label = 'second' }";
    let charts = build_charts(&format_model(plots, ["p.input", "q.input"]), 6);
    let [chart] = &charts[..] else { panic!("expected one chart") };
    let [first, second] = &chart.layers[..] else { panic!("expected two layers") };
    assert_eq!([&chart.title, &first.label, &second.label], ["Both", "p", "second"]);
    assert_eq!((&first.points[..], first.dimmed_count), (&[[1.0, 10.0], [2.0, 20.0], [5.0, 30.0]][..], 2));
    std::assert_matches!((&first.shape, &second.shape), (Shape::Steps(6.0), Shape::Pulses));
}

#[test]
fn each_coordinate_is_paired_with_the_latest_value_of_the_other() {
    for kind in ["phase", "grid"] {
        let plot = format!("p = {{ type = 'plot', kind = '{kind}' }}");
        let charts = build_charts(&format_model(&plot, ["p.x", "p.y"]), 6);
        assert_eq!(charts[0].layers[0].points, [[10.0, 1.0], [20.0, 1.0], [20.0, 2.0], [30.0, 2.0]]);
    }
}

#[test]
fn a_grid_takes_marks_from_a_generic_block() {
    let model = "[components]
        signs = { type = 'schedule', events = [[1, { x = 2, y = 3, color = 'gold', text = 'home' }]] }
        map = { type = 'plot', kind = 'grid' }
        [couplings]
        signs.output = 'map.mark'";
    let svg = imminent_viewer::chart::render_charts(&build_charts(model, 1));
    assert!(svg.contains(r#"fill="gold""#) && svg.contains(">home<"));
}

#[test]
fn plots_record_nothing_unless_enabled() {
    let (simulation, mut chart_set) =
        run_model(&format_model("p.type = 'plot'", ["p.input"; 2]), 6, Settings::default());
    assert!(chart_set.build_charts(&simulation)[0].layers[0].points.is_empty());
}

#[test]
fn ten_million_points_keep_their_peaks() {
    let mut series = Series::default();
    let peak =
        |time: i32| (time % 99_991 == 7).then(|| f64::from(if time % 2 == 0 { time + 9 } else { -time }));
    for time in 0..10_000_000 {
        series.push(time.into(), peak(time).unwrap_or(f64::from(time % 3)));
    }
    let (points, peaks) = (series.points(), (7..10_000_000).step_by(99_991));
    assert!(points.len() < 5000 && points.is_sorted_by_key(|[time, _]| *time));
    assert!(peaks.into_iter().all(|time| points.contains(&[time.into(), peak(time).unwrap()])));
}

#[test]
fn a_long_trajectory_is_decimated_and_keeps_its_extrema() {
    let model = "[components]
        clock = { type = 'pulse_generator', period = 1 }
        total.type = 'sum'
        spike = { type = 'schedule', events = [[0, 0], [777, -5], [778, 0]] }
        p = { type = 'plot', kind = 'phase' }
        [couplings]
        clock.output = 'total.input'
        total.output = 'p.x'
        spike.output = 'p.y'";
    let points = &build_charts(model, 100_000)[0].layers[0].points;
    assert!(points.len() < 12_000);
    assert!([[0.0, 0.0], [777.0, -5.0], [100_000.0, 0.0]].iter().all(|point| points.contains(point)));
}

#[test]
fn an_unchanged_level_is_a_line_and_a_repeated_value_is_pulses() {
    let mut series = Series::default();
    series.push(0.0, 2.0);
    std::assert_matches!(series.to_chart("", Time::whole(9)).layers[0].shape, Shape::Steps(9.0));
    series.push(1.0, 2.0);
    std::assert_matches!(series.to_chart("", Time::whole(9)).layers[0].shape, Shape::Pulses);
}

#[test]
fn histogram_blocks_start_at_the_warm_up() {
    let plots = "p = { type = 'plot', kind = 'histogram' }\nq = { type = 'plot', kind = 'time_histogram' }";
    let charts = build_charts(&format!("warm_up = 2\n{}", format_model(plots, ["p.input", "q.input"])), 6);
    assert_eq!(charts[0].layers[0].points, [[20.0, 1.0], [30.0, 1.0]]);
    assert_eq!(charts[1].layers[0].points, [[1.0, 0.25], [2.0, 0.75]]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 100, failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_bar_of_a_histogram_counts_the_values_in_its_range(
        numerators in proptest::collection::vec(-5000..50_000_i32, 1..200),
        exponent in -12..12_i32,
    ) {
        let values = Vec::from_iter(numerators.iter().map(|&it| (f64::from(it) + 0.37) * 10_f64.powi(exponent)));
        let mut histogram = Histogram::default();
        values.iter().for_each(|&value| histogram.push(0.0, value));
        let layer = histogram.to_layer("", Weighting::Count, 1.0);
        let Shape::Bars(width) = layer.shape else { panic!("expected bars") };
        assert!(layer.points.len() <= 40);
        assert_eq!(layer.points.iter().map(|[_, count]| count).sum::<f64>(), values.len() as f64);
        for [center, count] in layer.points {
            assert_eq!(values.iter().filter(|value| (*value - center).abs() <= width * 0.500_000_001).count() as f64, count);
        }
    }
}
