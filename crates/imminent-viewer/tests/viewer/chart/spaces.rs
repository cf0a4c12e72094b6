//! Charts of cell spaces.

use imminent_core::Settings;
use imminent_viewer::chart::{Chart, Raster, Shape};

use crate::chart::{build_charts, run_model};

const RED: [u8; 4] = [200, 0, 0, 255];

/// Returns a model file with one live cell, which moves one column right per time unit.
fn format_drift_model(shape: &str, start: &str, left: &str) -> String {
    format!(
        "[components.space]
        type = 'cell_space'
        scenario.shape = {shape}
        cells.default = {{ state.alive = 0, neighborhood = [{{ type = 'moore' }}] }}
        cells.seed = {{ state.alive = 1, cell_map = [{start}] }}
        rule.alive = 'at({left}, alive)'
        viewer = [{{ field = 'alive', breaks = [0, 0.5, 1], colors = [[255, 255, 255], [200, 0, 0]] }}]"
    )
}

fn get_raster(chart: &Chart) -> &Raster {
    let Shape::Raster(raster) = &chart.layers[0].shape else { panic!("expected a raster layer") };
    raster
}

/// Returns the column and row of each red pixel.
fn find_red_pixels(chart: &Chart) -> Vec<[usize; 2]> {
    let Raster { columns, pixels, .. } = get_raster(chart);
    let indices = (0..pixels.len()).filter(|&index| pixels[index] == RED);
    indices.map(|index| [index % columns, index / columns]).collect()
}

#[test]
fn a_grid_uses_its_viewer_colors_and_describes_each_cell() {
    let (simulation, mut chart_set) =
        run_model(&format_drift_model("[10, 8]", "[1, 2]", "-1, 0"), 3, Settings::default().record_plots());
    let charts = chart_set.build_charts(&simulation);
    assert_eq!(find_red_pixels(&charts[0]), [[4, 2]]);
    assert_eq!(get_raster(&charts[0]).legend, [([255; 4], "0".into()), (RED, "1".into())]);
    let (path, state) = chart_set.describe_cell(&simulation, 0, [0.45, 0.3]).unwrap();
    assert!(path.contains("4,2") && state.starts_with("alive: 1 (next: 0)\n"), "{path}: {state}");

    let opacity = |column: usize, row: usize| get_raster(&charts[1]).pixels[row * 10 + column][3];
    assert!(opacity(3, 2) > opacity(9, 7), "expected more transitions on the live cell's path");
}

#[test]
fn downsampling_preserves_a_single_live_cell() {
    assert_eq!(
        find_red_pixels(&build_charts(&format_drift_model("[1200, 3]", "[601, 1]", "-1, 0"), 0)[0]),
        [[200, 1]]
    );
}

#[test]
fn a_row_is_drawn_against_time() {
    let charts = build_charts(&format_drift_model("[900]", "[0]", "-1"), 10);
    let ([_, end], red) = (charts[0].y.range.unwrap(), find_red_pixels(&charts[0]));
    let rows = get_raster(&charts[0]).pixels.len() / 300;
    assert_eq!(red.len(), rows);
    for [column, row] in red {
        assert_eq!(column, (row as f64 * end / rows as f64) as usize / 3);
    }
}
