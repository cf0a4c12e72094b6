//! The sending side of live input.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, PoisonError};

use imminent_core::dynamic::{AnyMessage, PortId, PortList};
use imminent_core::{Accepts, Message, Source};

use crate::realtime::input_queue::{InputEvent, InputQueue};
use crate::realtime::notifier::lock;

/// The maximum size in bytes of an input in text form.
pub const MAX_INPUT_SIZE: usize = 1 << 16;
/// The capacity of the queue, and the overhead of one queued event, in bytes.
const QUEUE_CAPACITY: usize = 8 << 20;
const EVENT_OVERHEAD: usize = 64;
/// The number of rejections of each kind that are reported to the listener.
const MAX_REPORT_COUNT: u64 = 10;

/// The reason that a live input was rejected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The input is not a valid message for its port.
    #[error("{0}")]
    Malformed(String),
    /// The input is longer than [`MAX_INPUT_SIZE`].
    #[error("a message has more than {MAX_INPUT_SIZE} bytes")]
    Oversized,
    /// The queue is full.
    #[error("the input queue is full")]
    QueueFull,
    /// The run has ended.
    #[error("the run has ended")]
    Closed,
}

/// Sends messages to the top model's input ports from any thread. While one exists, an idle run waits for input.
///
/// The queue is bounded. When it is full, the `send` methods block and [`offer_text`](Self::offer_text) fails.
pub struct LiveInput {
    queue: Arc<InputQueue>,
    ports: Arc<PortList>,
}

#[derive(PartialEq)]
enum OverflowPolicy {
    Wait,
    Drop,
}

impl LiveInput {
    pub(crate) fn new(queue: Arc<InputQueue>, ports: Arc<PortList>) -> LiveInput {
        lock(&queue.state).sender_count += 1;
        LiveInput { queue, ports }
    }

    /// Returns the top model's input ports.
    pub fn ports(&self) -> &PortList {
        &self.ports
    }

    /// Sends `message` to one of the top model's `ports()`, and blocks while the queue is full.
    ///
    /// # Errors
    ///
    /// Returns [`SendError::Malformed`] if the port is not an input of the model or the message contains NaN, and
    /// [`SendError::Closed`] if the run has ended.
    pub fn send<T: Message, U: Accepts<T>>(&self, port: Source<U>, message: T) -> Result<(), SendError> {
        self.send_any(port.id(), Box::new(message))
    }

    /// Works like [`send`](Self::send), for a port and a message whose types are known only at run time.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`send`](Self::send), and [`SendError::Malformed`] if the port has another message type.
    pub fn send_any(&self, port: PortId, message: Box<dyn AnyMessage>) -> Result<(), SendError> {
        let (actual, size) = (message.message_type(), size_of_val(&*message));
        let event = self.validate_port(port).and_then(|()| match self.ports.message_type(port) {
            Some(expected) if expected != actual => Err(SendError::Malformed(format!(
                "`{}` takes {expected:?}, not {actual:?}",
                self.ports.label(port)
            ))),
            // An input file cannot represent NaN, so the recording could not be replayed.
            _ if message.non_finite().is_some_and(f64::is_nan) => {
                Err(SendError::Malformed(format!("`{}` takes numbers, not NaN", self.ports.label(port))))
            }
            _ => Ok((port, message)),
        });
        self.enqueue(event, size, OverflowPolicy::Wait)
    }

    /// Sends a message in the syntax of an input file (a number, JSON or a bare word), without blocking.
    ///
    /// # Errors
    ///
    /// Returns a [`SendError`] if `text` is malformed or too long, the queue is full, or the run has ended.
    pub fn offer_text(&self, port: PortId, text: &[u8]) -> Result<(), SendError> {
        let parse = |text| {
            imminent_config::input::parse_message(&self.ports, port, text).map_err(SendError::Malformed)
        };
        let message = self.validate_port(port).and_then(|()| decode_text(text)).and_then(parse);
        self.enqueue(message.map(|message| (port, message)), text.len(), OverflowPolicy::Drop)
    }

    /// Sends each line of `stream`, such as `level 2.5`, until the stream or the run ends. The port may be omitted if
    /// the model has only one. Invalid lines are counted and skipped.
    ///
    /// # Errors
    ///
    /// Returns any error from reading `stream`.
    pub fn send_lines(&self, mut stream: impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        loop {
            line.clear();
            // The two extra bytes are for a CRLF.
            if (&mut stream).take(MAX_INPUT_SIZE as u64 + 2).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            let is_truncated = !line.ends_with(b"\n") && line.len() > MAX_INPUT_SIZE;
            let text = if is_truncated { &line } else { line.trim_ascii_end() };
            let parse = |text| {
                imminent_config::input::parse_input_line(&self.ports, text).map_err(SendError::Malformed)
            };
            if !text.is_empty()
                && self.enqueue(decode_text(text).and_then(parse), text.len(), OverflowPolicy::Wait)
                    == Err(SendError::Closed)
            {
                return Ok(());
            }
            if is_truncated {
                stream.skip_until(b'\n')?;
            }
        }
    }

    fn validate_port(&self, port: PortId) -> Result<(), SendError> {
        let declared =
            self.ports.ports().get(port.position()).filter(|declared| port.element() < declared.size());
        declared.map(drop).ok_or_else(|| SendError::Malformed("the model has no such input".into()))
    }

    fn enqueue(
        &self,
        event: Result<InputEvent, SendError>,
        size: usize,
        policy: OverflowPolicy,
    ) -> Result<(), SendError> {
        let mut state = lock(&self.queue.state);
        while policy == OverflowPolicy::Wait && state.size_in_bytes >= QUEUE_CAPACITY && !state.is_closed {
            state = self.queue.has_capacity.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        let error = match event {
            _ if state.is_closed => return Err(SendError::Closed),
            Ok(event) if state.size_in_bytes < QUEUE_CAPACITY => {
                state.events.push_back(event);
                state.size_in_bytes += size + EVENT_OVERHEAD;
                drop(state);
                self.queue.notifier.notify();
                return Ok(());
            }
            Ok(_) => SendError::QueueFull,
            Err(error) => error,
        };
        let (count, max_report_count) = match error {
            SendError::Oversized => (&mut state.counts.oversized, MAX_REPORT_COUNT),
            SendError::QueueFull => (&mut state.counts.dropped, 1),
            _ => (&mut state.counts.malformed, MAX_REPORT_COUNT),
        };
        *count += 1;
        let listener = (*count <= max_report_count).then(|| state.on_rejection.clone()).flatten();
        drop(state);
        if let Some(listener) = listener {
            listener(&error.to_string());
        }
        Err(error)
    }
}

fn decode_text(bytes: &[u8]) -> Result<&str, SendError> {
    if bytes.len() > MAX_INPUT_SIZE {
        return Err(SendError::Oversized);
    }
    let text =
        str::from_utf8(bytes).map_err(|_| SendError::Malformed("a message is not UTF-8 text".into()))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

impl Clone for LiveInput {
    fn clone(&self) -> LiveInput {
        LiveInput::new(self.queue.clone(), self.ports.clone())
    }
}

impl Drop for LiveInput {
    fn drop(&mut self) {
        lock(&self.queue.state).sender_count -= 1;
        self.queue.notifier.notify();
    }
}
