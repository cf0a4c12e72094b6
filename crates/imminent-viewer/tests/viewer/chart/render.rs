//! Rendering charts as SVG.

use imminent_viewer::chart::{Axis, Chart, GridCell, Layer, Shape, render_charts};

#[test]
fn extreme_values_render_with_finite_coordinates() {
    let edge_cases = [0.0, -0.0, 1.0, 1.0 + f64::EPSILON, 5e-324, 1e18, f64::MAX, f64::MIN];
    for (&a, &b) in edge_cases.iter().flat_map(|a| edge_cases.iter().map(move |b| (a, b))) {
        let cells = Shape::Cells(vec![GridCell::default(); 2]);
        for shape in [Shape::Steps(1.0), Shape::Line, Shape::Pulses, Shape::Trajectory(1), cells] {
            let layers = vec![Layer::new("", shape, vec![[a, b], [b, a]])];
            let svg = render_charts(&[Chart { layers, ..Chart::default() }]);
            assert!(!svg.contains("NaN") && !svg.contains("inf") && svg.len() < 20_000, "{a} {b}: {svg}");
        }
    }
}

#[test]
fn titles_labels_and_cells_are_escaped() {
    let text = "\"><script>&";
    let mark = GridCell { color: "url(other.svg)".into(), text: text.into(), ..GridCell::default() };
    let axis = Axis { label: text.into(), ..Axis::default() };
    let layers = vec![Layer::new(text, Shape::Cells(vec![mark]), vec![[0.0; 2]]); 2];
    let svg = render_charts(&[Chart { title: text.into(), x: axis.clone(), y: axis, layers }]);
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(document.descendants().filter(|it| it.is_text() && it.text() == Some(text)).count(), 7);
    assert!(!svg.contains("url("));
}

#[test]
fn an_infinite_value_leaves_the_chart_and_nan_leaves_a_gap() {
    let points = vec![[0.0, 1.0], [1.0, f64::INFINITY], [2.0, 2.0], [3.0, f64::NAN], [4.0, 1.0]];
    let svg =
        render_charts(&[Chart::with_time_axis("", 5.0, vec![Layer::new("", Shape::Steps(5.0), points)])]);
    let document = roxmltree::Document::parse(&svg).unwrap();
    let find_path =
        |class| document.descendants().find(|it| it.attribute("class") == Some(class))?.attribute("d");
    let line = find_path("line").unwrap();
    assert!(line.contains("V-") && line.matches('M').count() == 2 && !line.contains("NaN"), "{line}");
    assert_eq!(find_path("overflow").unwrap().matches('M').count(), 1);
}

#[test]
fn every_category_and_series_has_its_own_label_and_style() {
    let names =
        Vec::from_iter((0..9).map(|index| {
            format!("a scenario with a very long name, variant {index}, and a long ending too")
        }));
    let create_layer = |index| {
        Layer::new(
            format!("discipline=shortest_remaining_time servers={index}"),
            Shape::Intervals(vec![None]),
            vec![[0.0, 1.0]],
        )
    };
    let chart = Chart {
        x: Axis { names, ..Axis::default() },
        layers: Vec::from_fn(30, create_layer),
        ..Chart::default()
    };
    let svg = chart.render(490).to_element().into_string();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let count_distinct = |select: fn(roxmltree::Node<'_, '_>) -> Option<String>| {
        std::collections::BTreeSet::from_iter(document.descendants().filter_map(select)).len()
    };
    assert_eq!(
        count_distinct(|it| it.text().filter(|text| text.starts_with("discipline")).map(String::from)),
        30
    );
    assert_eq!(
        count_distinct(|it| it
            .attribute("class")
            .filter(|class| class.starts_with("series"))
            .map(String::from)),
        30
    );
    assert_eq!(
        count_distinct(|it| it
            .text()
            .filter(|_| it.attribute("transform").is_some_and(|it| it.contains("-40")))
            .map(String::from)),
        9
    );
}
