//! Runs one program on one workload in a child process.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use wait4::Wait4;

use crate::protocol::{ANNOUNCE_VARIABLE, BUILT_LINE, EXIT_UNSUPPORTED, Report};

#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub path: PathBuf,
    /// The arguments that precede the workload.
    pub arguments: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum RunResult {
    Finished {
        #[serde(flatten)]
        report: Report,
        peak_bytes: u64,
    },
    #[serde(rename = "cut_off")]
    TimedOut {
        /// `None` if the program did not announce the end of the build phase.
        simulate_s_over: Option<f64>,
        peak_bytes_over: u64,
    },
    Unsupported,
}

impl RunResult {
    pub fn keep_best(&mut self, other: &Self) {
        if let Self::Finished { report: best, peak_bytes: min_bytes } = self
            && let Self::Finished { report, peak_bytes } = other
        {
            best.build_s = best.build_s.min(report.build_s);
            best.simulate_s = best.simulate_s.min(report.simulate_s);
            *min_bytes = (*min_bytes).min(*peak_bytes);
        }
    }
}

impl Program {
    pub fn run(&self, workload: &str, cutoff: Duration) -> Result<RunResult> {
        let mut child = Command::new(&self.path)
            .args(&self.arguments)
            .args(workload.split_whitespace())
            .env(ANNOUNCE_VARIABLE, "1")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", self.path.display()))?;
        let lines = read_lines(child.stdout.take().expect("stdout is piped"));
        let mut line = lines.recv_timeout(cutoff.saturating_mul(3));
        let is_built = line.as_deref() == Ok(BUILT_LINE);
        if is_built {
            line = lines.recv_timeout(cutoff);
        }
        if line == Err(RecvTimeoutError::Timeout) {
            child.kill()?;
            let peak_bytes_over = child.wait4()?.rusage.maxrss;
            return Ok(RunResult::TimedOut {
                simulate_s_over: is_built.then_some(cutoff.as_secs_f64()),
                peak_bytes_over,
            });
        }
        let exit = child.wait4()?;
        if exit.status.code() == Some(EXIT_UNSUPPORTED.into()) {
            return Ok(RunResult::Unsupported);
        }
        ensure!(exit.status.success(), "the process failed with {}", exit.status);
        let line = line.ok().context("the process printed no report")?;
        let report = serde_json::from_str(&line).with_context(|| format!("invalid report {line:?}"))?;
        Ok(RunResult::Finished { report, peak_bytes: exit.rusage.maxrss })
    }
}

/// Forwards the lines of `pipe` to a channel, which supports a timeout.
fn read_lines(pipe: ChildStdout) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let lines = BufReader::new(pipe).lines().map_while(Result::ok);
    std::thread::spawn(move || lines.into_iter().try_for_each(|line| sender.send(line)));
    receiver
}
