//! Shows the progress of a sweep, and stops it on a signal.

use imminent_analysis::experiment::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::{interrupt, monitor};

/// Calls `work` while a monitor thread updates the bar, which is visible only on a terminal.
pub fn run_with_progress_bar<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{bar:24} {human_pos} of {human_len} runs, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    let poll = || {
        if interrupt::is_requested() {
            progress.stop();
        }
        bar.set_length(progress.planned_count() as u64);
        bar.set_position(progress.finished_count() as u64);
    };
    let result = monitor::run_with_monitor(poll, work);
    bar.finish_and_clear();
    result
}
