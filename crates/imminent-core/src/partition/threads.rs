//! The worker threads. A partition is moved to its thread for a task and moved back, so no state is shared.

use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread;
use std::time::{Duration, Instant};

use super::logical_process::{LogicalProcess, Task};

/// Waking a thread takes tens of microseconds, so a receiver polls for this long before it blocks.
const SPIN_DURATION: Duration = Duration::from_micros(300);
/// A shorter task is faster on the calling thread.
const MIN_DISPATCHED_DURATION: Duration = Duration::from_micros(3);

pub(super) struct WorkerPool {
    /// The calling thread runs the first partition.
    workers: Vec<Worker>,
    /// How long the latest task of each kind took, summed over all partitions.
    latest_durations: [Duration; 4],
}

struct Worker {
    requests: Sender<(Box<LogicalProcess>, Task)>,
    responses: Receiver<Box<LogicalProcess>>,
}

impl WorkerPool {
    /// Uses at most one thread for each core. Further partitions are run in turn.
    pub fn new(partition_count: usize) -> WorkerPool {
        let thread_count = partition_count.min(thread::available_parallelism().map_or(1, usize::from));
        WorkerPool {
            workers: (1..thread_count).map_while(|_| Worker::spawn()).collect(),
            latest_durations: [Duration::MAX; 4],
        }
    }

    /// Lets every partition perform `task`.
    pub fn perform(&mut self, processes: &mut [Option<Box<LogicalProcess>>], task: Task) {
        let latest_duration = &mut self.latest_durations[match task {
            Task::Refresh => 0,
            Task::RunWindow(..) => 1,
            Task::BeginStep(..) => 2,
            Task::FinishStep => 3,
        }];
        for batch in processes.chunks_mut(self.workers.len() + 1) {
            let mut busy = batch
                .iter_mut()
                .enumerate()
                .filter(|(_, slot)| slot.as_ref().is_some_and(|process| process.has_work(task)));
            if *latest_duration >= MIN_DISPATCHED_DURATION && busy.next().is_some() {
                for (index, slot) in busy {
                    let process = slot.take().expect("no worker has the partition");
                    self.workers[index - 1]
                        .requests
                        .send((process, task))
                        .expect("a worker outlives its tasks");
                }
            }
            batch.iter_mut().flatten().for_each(|process| process.perform(task));
            for (slot, worker) in
                batch.iter_mut().skip(1).zip(&self.workers).filter(|(slot, _)| slot.is_none())
            {
                *slot = Some(receive_spinning(&worker.responses).expect("a worker outlives its tasks"));
            }
        }
        *latest_duration = processes.iter().flatten().map(|process| process.status.duration).sum();
    }
}

impl Worker {
    fn spawn() -> Option<Worker> {
        let ((requests, request_receiver), (response_sender, responses)) =
            (channel::<(Box<LogicalProcess>, Task)>(), channel());
        let serve = move || {
            while let Some((mut process, task)) = receive_spinning(&request_receiver) {
                process.perform(task);
                let _ = response_sender.send(process);
            }
        };
        // Models get as much stack as they have on a main thread.
        thread::Builder::new().name("imminent-worker".into()).stack_size(8 << 20).spawn(serve).ok()?;
        Some(Worker { requests, responses })
    }
}

fn receive_spinning<T>(receiver: &Receiver<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match receiver.try_recv() {
            Err(TryRecvError::Empty) if start.elapsed() < SPIN_DURATION => thread::yield_now(),
            Err(TryRecvError::Empty) => return receiver.recv().ok(),
            received => return received.ok(),
        }
    }
}
