//! A forked process that executes runs.

use std::io::{self, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Sender};
use std::thread;

use imminent::experiment::Run;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

const HELPER_MODULE: &str = "imminent._workers";

/// The process ID of a worker, and its result, or `None` if it has ended.
type Reply<T> = (u32, Option<T>);

/// A forked process. Dropping this kills it.
pub struct Worker<'py> {
    /// The helper module, until the process has been reaped.
    helper: Option<Bound<'py, PyModule>>,
    pub process_id: u32,
    requests: PipeWriter,
    /// The index in the batch of the run that it executes.
    pub run_index: Option<usize>,
}

impl<'py> Worker<'py> {
    /// Starts a process that answers each request with `execute_run`.
    pub fn fork<T: Serialize + DeserializeOwned + Send + 'static>(
        py: Python<'py>,
        siblings: &mut Vec<Worker<'py>>,
        replies: Sender<Reply<T>>,
        execute_run: impl Fn(Run) -> T,
    ) -> PyResult<Worker<'py>> {
        let ((request_reader, requests), (result_reader, result_writer)) = (io::pipe()?, io::pipe()?);
        let helper = py.import(HELPER_MODULE)?;
        let process_id = helper.call_method0("fork_worker")?.extract()?;
        if process_id == 0 {
            // A worker sees the end of its requests only when no other process can write them.
            siblings.drain(..).for_each(|mut sibling| sibling.helper = None);
            drop((requests, result_reader));
            serve_requests(&helper, request_reader, result_writer, execute_run);
        }
        let worker = Worker { helper: Some(helper), process_id, requests, run_index: None };
        thread::Builder::new().spawn(move || {
            let mut reader = BufReader::new(result_reader);
            while let Some(result) = read_frame(&mut reader) {
                let _ = replies.send((process_id, Some(result)));
            }
            replies.send((process_id, None))
        })?;
        Ok(worker)
    }

    /// Sends a run to the process. If that has ended, its reply says so.
    pub fn request_run(&mut self, run: Run) {
        let _ = write_frame(&mut self.requests, &run);
    }

    /// Ends the process, and returns a message on how it ended.
    pub fn terminate(&mut self) -> String {
        let message = self.helper.take().map(|helper| helper.call_method1("reap_worker", (self.process_id,)));
        message
            .map(|it| it.map_or_else(|error| error.to_string(), |text| text.to_string()))
            .unwrap_or_default()
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.terminate();
    }
}

/// The body of a worker. It never returns to the code that the parent was running, and skips all exit handlers.
fn serve_requests<T: Serialize>(
    helper: &Bound<'_, PyModule>,
    requests: PipeReader,
    mut results: PipeWriter,
    execute_run: impl Fn(Run) -> T,
) -> ! {
    let serve = || -> io::Result<()> {
        let (sender, receiver) = mpsc::channel();
        // This thread also ends a run that outlives the parent.
        thread::Builder::new().spawn(move || {
            let mut reader = BufReader::new(requests);
            while read_frame::<Run>(&mut reader).is_some_and(|run| sender.send(run).is_ok()) {}
            signal_hook::low_level::exit(0)
        })?;
        for run in receiver {
            let result = execute_run(run);
            helper.call_method0("flush_streams")?;
            write_frame(&mut results, &result)?;
        }
        Ok(())
    };
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve));
    signal_hook::low_level::exit(1)
}

fn write_frame(pipe: &mut PipeWriter, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_vec(value).map_err(io::Error::other)?;
    pipe.write_all(&[&bytes.len().to_ne_bytes()[..], &bytes].concat())
}

fn read_frame<T: DeserializeOwned>(pipe: &mut impl Read) -> Option<T> {
    let mut length = [0; size_of::<usize>()];
    pipe.read_exact(&mut length).ok()?;
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    pipe.read_exact(&mut bytes).ok()?;
    postcard::from_bytes(&bytes).ok()
}
