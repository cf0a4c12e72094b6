//! Tests of the `plot` block, cell space charts and SVG rendering.

mod block;
mod render;
mod spaces;

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::Recipe;
use imminent_config::model_file::ModelFile;
use imminent_core::{Settings, Simulation, Time};
use imminent_viewer::chart::{Chart, ChartSet, Plot};

fn run_model(model: &str, until: u64, settings: Settings) -> (Simulation, ChartSet) {
    let catalog = Plot::register(Catalog::standard()).with_block(imminent_cells::block_type());
    let file = ModelFile::parse("model.toml", model, &catalog).unwrap();
    let mut simulation = file.build(&Default::default()).unwrap().start(settings).unwrap();
    let mut chart_set = ChartSet::new(&simulation);
    simulation.run_until_with(Time::whole(until), &mut chart_set).unwrap();
    (simulation, chart_set)
}

fn build_charts(model: &str, until: u64) -> Vec<Chart> {
    let (simulation, mut chart_set) = run_model(model, until, Settings::default().record_plots());
    chart_set.build_charts(&simulation)
}
