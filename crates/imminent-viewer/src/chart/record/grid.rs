//! The record of a grid plot.

use std::collections::BTreeMap;

use imminent_core::Time;

use crate::chart::data::{GridCell, Layer, Shape};
use crate::svg::truncate_text;

/// The latest value of each cell. Above `CAPACITY` cells, the least recently set half is evicted.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Grid {
    marks: BTreeMap<[i32; 2], (Time, GridCell)>,
}

const CAPACITY: usize = 32_768;
const MAX_TEXT_LENGTH: usize = 40;

impl Grid {
    pub fn set_cell(&mut self, time: Time, mark: &GridCell) {
        if !(mark.x.is_finite() && mark.y.is_finite()) {
            return;
        }
        let [color, text] = [&mark.color, &mark.text].map(|text| truncate_text(text, MAX_TEXT_LENGTH));
        self.marks
            .insert([mark.x, mark.y].map(|it| it.round() as i32), (time, GridCell { color, text, ..*mark }));
        if self.marks.len() > CAPACITY {
            let newest = self.sort_by_time().into_iter().skip(CAPACITY / 2);
            self.marks = newest.map(|(cell, entry)| (*cell, entry.clone())).collect();
        }
    }

    fn sort_by_time(&self) -> Vec<(&[i32; 2], &(Time, GridCell))> {
        let mut entries: Vec<_> = self.marks.iter().collect();
        entries.sort_by_key(|(_, (time, _))| *time);
        entries
    }

    pub fn to_layer(&self, label: String, dim_before: Time) -> Layer {
        let entries = self.sort_by_time();
        Layer {
            label,
            shape: Shape::Cells(entries.iter().map(|(_, (_, mark))| mark.clone()).collect()),
            points: entries.iter().map(|(cell, _)| cell.map(f64::from)).collect(),
            is_decimated: false,
            dimmed_count: entries.partition_point(|(_, (time, _))| *time < dim_before),
        }
    }
}
