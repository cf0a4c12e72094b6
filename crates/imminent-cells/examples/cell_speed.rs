//! Measures cell spaces for `docs/performance.md`. The argument `sir` or `life` prints that scenario for Cadmium.
//! Any other argument selects the rows whose names contain it, and a second one sets the number of rounds.

use std::error::Error;
use std::fmt::Write;

use cpu_time::ProcessTime;
use imminent_blocks::StandardCatalog;
use imminent_cells::{Cell, CellKind, CellSpace, Grid, Neighborhood, Rule, SpaceView};
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;
use imminent_core::prelude::*;
use rand::SeedableRng;
use serde::{Deserialize, Serialize};
use serde_json::json;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Square {
    alive: u8,
}

#[derive(Clone)]
struct Life;

impl Rule for Life {
    type State = Square;

    fn next(&self, cell: &mut Cell<Square>) -> Square {
        let living: u8 = cell.neighbors().map(|neighbor| neighbor.state.alive).sum();
        Square { alive: u8::from(living == 3 || (living == 4 && cell.state.alive == 1)) }
    }
}

const LIFE: &str = r#"
    let.living = "total(alive)"
    rule.alive = "living == 3 || (living == 4 && alive)""#;

fn life_json() -> String {
    let mut random = imminent_core::Prng::seed_from_u64(1);
    let cells = (0..10_000).filter(|_| random.random_bool(0.3)).map(|cell| [cell % 100, cell / 100]);
    let default = json!({ "state": { "alive": 0 }, "neighborhood": [{ "type": "moore" }] });
    let soup = json!({ "state": { "alive": 1 }, "cell_map": Vec::from_iter(cells) });
    let grid = json!({ "shape": [100, 100], "wrapped": true });
    json!({ "scenario": grid, "cells": { "default": default, "soup": soup } }).to_string()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct District {
    p: f64,
    s: f64,
    i: f64,
    r: f64,
}

#[derive(Deserialize)]
struct Sir {
    rec: f64,
    susc: f64,
    vir: f64,
}

impl Rule for Sir {
    type State = District;

    fn next(&self, cell: &mut Cell<District>) -> District {
        let District { p, s, i, r } = *cell.state;
        let infectious: f64 =
            cell.neighbors().map(|other| other.state.i * other.state.p * other.vicinity).sum();
        let (infected, recovered) = (s * self.susc * (self.vir * infectious / p).min(1.0), i * self.rec);
        let [i, r] = [i + infected - recovered, r + recovered].map(|share| (share * 1000.0).round() / 1000.0);
        District { p, s: 1.0 - i - r, i, r }
    }
}

const SIR: &str = r#"
    let.next_i = "round((i + s * susc * min(vir * total(i * p * vicinity) / p, 1) - i * rec) * 1000) / 1000"
    let.next_r = "round((r + i * rec) * 1000) / 1000"
    rule = { s = "1 - next_i - next_r", i = "next_i", r = "next_r" }"#;

fn sir_json() -> String {
    let default = json!({
        "state": { "p": 100, "s": 1, "i": 0, "r": 0 },
        "config": { "rec": 0.2, "susc": 0.8, "vir": 0.4 },
        "neighborhood": [
            { "type": "von_neumann", "vicinity": 0.25 },
            { "type": "relative", "vicinity": 1, "neighbors": [[0, 0]] },
        ],
    });
    let outbreak = json!({ "state": { "s": 0.9, "i": 0.1 }, "cell_map": [[36, 36]] });
    json!({ "scenario": { "shape": [100, 100] }, "cells": { "default": default, "outbreak": outbreak } })
        .to_string()
}

fn build_with_formulas(scenario: &str, rules: &str) -> Result<Simulation> {
    let directory = tempfile::tempdir()?;
    let (model, block) = (directory.path().join("model.toml"), "[components.space]\ntype = 'cell_space'");
    std::fs::write(directory.path().join("scenario.json"), scenario)?;
    std::fs::write(&model, format!("{block}\nscenario = 'scenario.json'\n{rules}"))?;
    let file = ModelFile::load(model, &Catalog::standard().with_block(imminent_cells::block_type()))?;
    Ok(file.build(&Overrides::new())?.start(Settings::default())?)
}

fn build_glider(side: usize) -> Result<Simulation> {
    let dead = CellKind::new(Life, Square { alive: 0 }).neighbors(Neighborhood::moore(1));
    let glider = dead.clone().state(Square { alive: 1 }).at([[1, 0], [2, 1], [0, 2], [1, 2], [2, 2]]);
    let mut simulation =
        Simulation::new(CellSpace::grid(Grid::new([side; 2])?.wrapped(true), dead, [glider])?)?;
    simulation.run_until(Time::ZERO)?;
    Ok(simulation)
}

/// Prints the minimum CPU time of `rounds` runs, and the sum of each field at the end.
fn measure(name: &str, rounds: usize, until: u64, build: impl Fn() -> Result<Simulation>) -> Result {
    if std::env::args().nth(1).is_some_and(|filter| !name.contains(&filter)) {
        return Ok(());
    }
    let rounds = std::env::args().nth(2).map_or(Ok(rounds), |count| count.parse())?;
    let (mut building, mut running, mut end) = (f64::INFINITY, f64::INFINITY, String::new());
    for _ in 0..rounds {
        let start = ProcessTime::now();
        let mut simulation = build()?;
        building = building.min(start.elapsed().as_secs_f64());
        let (start, before) = (ProcessTime::now(), simulation.transitions());
        simulation.run_until(Time::whole(until))?;
        running = running.min(start.elapsed().as_secs_f64());
        end = format!("{} transitions;{}", simulation.transitions() - before, format_sums(&simulation)?);
    }
    println!("{name:18} built in {building:.4} s, ran in {running:.4} s; {end}");
    Ok(())
}

fn format_sums(simulation: &Simulation) -> Result<String> {
    let (space, mut values, mut text) = (SpaceView::all(simulation).remove(0), Vec::new(), String::new());
    let cells = space.component_indices().filter_map(|index| simulation.component(index));
    cells.for_each(|cell| space.push_state(cell, &mut values));
    for (field, name) in space.fields().iter().enumerate() {
        write!(text, " {name} {:.3}", values.iter().skip(field).step_by(space.fields().len()).sum::<f64>())?;
    }
    Ok(text)
}

fn main() -> Result {
    let (sir, life) = (sir_json(), life_json());
    match std::env::args().nth(1).as_deref() {
        Some("sir") => println!("{sir}"),
        Some("life") => println!("{life}"),
        // This runs alone, so that the peak memory of the process is that of this grid.
        Some("large") => drop(build_glider(2000)?),
        _ => {
            let in_rust =
                || Ok(Simulation::new(CellSpace::parse(&sir, |entry| Ok(entry.config::<Sir>()?))?)?);
            measure("SIR, Rust", 10, 499, in_rust)?;
            measure("SIR, formulas", 10, 499, || build_with_formulas(&sir, SIR))?;
            measure("Life, Rust", 10, 499, || Ok(Simulation::new(CellSpace::parse(&life, |_| Ok(Life))?)?))?;
            measure("Life, formulas", 10, 499, || build_with_formulas(&life, LIFE))?;
            let with_total = format!("{LIFE}\ntotals.population = 'alive'");
            measure("Life with a total", 10, 499, || build_with_formulas(&life, &with_total))?;
            measure("glider, 100²", 5, 40_000, || build_glider(100))?;
            measure("glider, 2000²", 3, 40_000, || build_glider(2000))?;
        }
    }
    Ok(())
}
