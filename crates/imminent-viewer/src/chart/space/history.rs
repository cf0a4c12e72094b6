//! The space-time history of a one-dimensional cell space.

use imminent_core::Time;

/// Snapshots of a row of cells at evenly spaced times. At `MAX_ROWS`, every second snapshot is discarded.
#[derive(Clone)]
pub(super) struct History {
    rows: Vec<Vec<f32>>,
    /// The ticks between snapshots. It is a power of two in time units, so integer times span equally many rows.
    spacing: u64,
}

const MAX_ROWS: u64 = 512;

impl Default for History {
    fn default() -> History {
        History { rows: Vec::new(), spacing: Time::TICKS_PER_UNIT / 512 }
    }
}

impl History {
    pub fn estimate_size(&self) -> usize {
        self.rows.iter().map(|row| size_of_val(&row[..])).sum()
    }

    /// Records `row()` for every snapshot time before `time` that has no snapshot yet.
    pub fn fill_before(&mut self, time: Time, row: impl Fn() -> Vec<f32>) {
        while time.ticks().div_ceil(self.spacing) > MAX_ROWS {
            self.spacing *= 2;
            self.rows = self.rows.drain(..).step_by(2).collect();
        }
        self.rows.resize_with(time.ticks().div_ceil(self.spacing) as usize, row);
    }

    /// Returns the concatenated snapshots, ending with `current`, and the time at the bottom edge of the last.
    pub fn collect_rows(&self, now: Time, current: &[f32]) -> (Vec<f32>, f64) {
        let mut history = self.clone();
        history.fill_before(now, || current.into());
        history.rows.push(current.into());
        (history.rows.concat(), Time::from_ticks(history.spacing).as_f64() * history.rows.len() as f64)
    }

    /// Returns the time at `fraction` of the history and the value of `column` then, if that snapshot exists.
    pub fn sample(&self, now: Time, fraction: f64, column: usize) -> Option<(f64, f32)> {
        let spacing = Time::from_ticks(self.spacing).as_f64();
        let row = (fraction * (now.as_f64() / spacing + 1.0)) as usize;
        Some((row as f64 * spacing, *self.rows.get(row)?.get(column)?))
    }
}
